//! Scheduled jobs. To pass time, a test moves a job's stored times back while the daemon is down.

mod command;
mod firing;
mod overnight;
mod spending;
mod tools;
mod watch;

use std::collections::HashSet;
use std::fs;

use serde_json::Value;

use crate::support::{Logs, Reply, World, eventually};

const HOUR: i64 = 3_600_000;

impl World {
    /// A world whose model answers everything with "done".
    fn answering() -> Self {
        let world = Self::new();
        world.model.respond(|_| Some(Reply::text("done")));
        world
    }

    pub fn add_job(&self, args: &[&str]) -> String {
        let job = self.qcr(&[&["cron", "add", "--json"], args].concat()).json();
        job["id"].as_str().unwrap().into()
    }

    fn jobs(&self) -> Vec<Value> {
        serde_json::from_value(self.qcr(&["cron", "list", "--json"]).json()).unwrap()
    }

    /// The oldest first.
    pub fn runs(&self, job: &str) -> Vec<Value> {
        let runs = self.qcr(&["cron", "runs", job, "--json"]).json();
        runs.as_array().unwrap().iter().rev().cloned().collect()
    }

    /// Checks that each run had a time of its own and sent one input, and returns the runs.
    pub fn runs_sent_once(&self, job: &str, logs: &Logs) -> Vec<Value> {
        let mut runs = self.runs(job);
        runs.retain(|run| run["outcome"] != "skipped");
        let times: HashSet<_> = runs.iter().map(|run| &run["due_at"]).collect();
        let terms = logs.inputs().filter_map(|input| input.terms.as_ref());
        let sent = terms.filter(|terms| terms.schedule.as_deref() == Some(job)).count();
        assert_eq!([times.len(), sent], [runs.len(); 2], "a firing was lost or doubled: {runs:#?}");
        runs
    }

    /// Waits until the job has this many runs with this outcome, and returns all of its runs.
    fn runs_with(&self, job: &str, count: usize, outcome: &str) -> Vec<Value> {
        let enough = |runs: &Vec<Value>| {
            runs.iter().filter(|run| run["outcome"] == outcome).count() >= count
        };
        eventually(&format!("{count} {outcome} runs"), || Some(self.runs(job)).filter(enough))
    }

    /// Restarts the daemon as if it had been down for this many milliseconds.
    fn sleep_through(&self, time: i64) {
        self.qcr(&["daemon", "stop"]).ok();
        self.move_times_back(time);
        self.qcr(&["daemon", "start"]).ok();
    }

    /// The same, and the runtime directory is emptied meanwhile.
    fn reboot_after(&self, time: i64) {
        self.qcr(&["daemon", "stop"]).ok();
        self.saved_environments().iter().for_each(|file| fs::remove_file(file).unwrap());
        self.move_times_back(time);
        self.qcr(&["daemon", "start"]).ok();
    }

    fn move_times_back(&self, time: i64) {
        let sql = "UPDATE schedules SET record = json_set(record,
            '$.due', (record ->> 'due') - ?1, '$.expires_at', (record ->> 'expires_at') - ?1)";
        self.database().execute(sql, [time]).unwrap();
    }

    fn saved_environments(&self) -> Vec<std::path::PathBuf> {
        let inside =
            |directory| fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
        inside(self.root.join("runtime")).flat_map(inside).collect()
    }

    /// Waits until the inbox says this.
    fn inbox_says(&self, words: &str) {
        eventually(words, || self.qcr(&["inbox", "--json"]).ok().contains(words).then_some(()));
    }
}

fn outcomes(runs: &[Value]) -> Vec<&str> {
    runs.iter().map(|run| run["outcome"].as_str().unwrap()).collect()
}

//! Real commands, from start to death.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use qcr_exec::{Capture, Ending, Error, Finished, Script, end_orphans, is_descendant};
use rustix::process::{Pid, Signal, kill_process};

const PATIENCE: Duration = Duration::from_secs(30);

fn script(line: &str) -> Script<'_> {
    Script { line, cwd: Path::new("/"), env: vec![("PATH", "/usr/bin:/bin")], confinement: None }
}

async fn watch(script: Script<'_>, progress: impl FnMut(&str) + Send) -> Result<Finished, Error> {
    script.run(PATIENCE, capture(progress)).await
}

fn capture<'a>(progress: impl FnMut(&str) + Send + 'a) -> Capture<'a> {
    Capture::new(|| Ok(("spill".into(), tempfile::tempfile()?)), progress)
}

async fn run_for_a_second(line: &str) -> Finished {
    script(line).run(Duration::from_secs(1), capture(|_| {})).await.unwrap()
}

async fn run(script: Script<'_>) -> Finished {
    watch(script, |_| {}).await.unwrap()
}

/// Runs a line that leaves something behind, lets that be, and gives the line's output.
async fn leave_running(line: &str) -> String {
    let finished = run(script(line)).await;
    assert_eq!(finished.ending, Ending::Exited(0), "{line}");
    finished.left_running.unwrap().linger();
    finished.output.head
}

fn is_alive(pid: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn wait_until_dead(pid: &str) {
    let started = Instant::now();
    while is_alive(pid) {
        assert!(started.elapsed() < PATIENCE, "{pid} is still running");
        std::thread::yield_now();
    }
}

fn kill(pid: &str) {
    kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[tokio::test]
async fn both_streams_arrive_in_order_with_the_status() {
    let finished = run(script("echo a; echo b >&2; cat; echo c; exit 3")).await;
    assert_eq!((finished.output.head.as_str(), finished.ending), ("a\nb\nc\n", Ending::Exited(3)));
    assert!(finished.left_running.is_none());
    assert_eq!(run(script("kill -USR1 $$")).await.ending, Ending::Signalled(libc::SIGUSR1));
}

#[tokio::test]
async fn nothing_is_inherited_and_pagers_are_overridden() {
    let mut script = script("echo ${CARGO_MANIFEST_DIR-unset} $PAGER $MINE $0; pwd");
    script.env.extend([("PAGER", "less"), ("MINE", "yes")]);
    assert_eq!(run(script).await.output.head, "unset cat yes bash\n/\n");
}

#[tokio::test]
async fn sh_stands_in_where_the_path_has_no_bash() {
    let script = Script { env: vec![("PATH", "/nowhere:bin")], ..script("echo $0") };
    assert_eq!(run(script).await.output.head, "sh\n");
}

#[tokio::test]
async fn a_failed_start_names_its_cause() {
    let gone = Script { cwd: Path::new("/no/such/place"), ..script("true") };
    let error = watch(gone, |_| {}).await.err().unwrap().to_string();
    assert!(error.starts_with("cannot run in /no/such/place"), "{error}");
    let long = "#".repeat(8 << 20);
    assert!(matches!(watch(script(&long), |_| {}).await, Err(Error::TooLong)));
}

#[tokio::test]
async fn a_timeout_asks_first_and_then_kills_the_group() {
    let line = "(trap '' TERM; exec sleep 300) & echo $!; trap 'echo tidy' TERM; wait; wait";
    let finished = run_for_a_second(line).await;
    assert_eq!(finished.ending, Ending::TimedOut);
    let (pid, rest) = finished.output.head.split_once('\n').unwrap();
    assert_eq!(rest, "tidy\n");
    wait_until_dead(pid);
}

#[tokio::test]
async fn dropping_the_future_kills_the_group() {
    let (sender, mut printed) = tokio::sync::mpsc::unbounded_channel();
    let pid = tokio::select! {
        _ = watch(script("sleep 300 & echo $!; wait"), |text| sender.send(text.to_owned()).unwrap()) => None,
        pid = printed.recv() => pid,
    };
    wait_until_dead(&pid.unwrap());
}

#[tokio::test]
async fn a_timeout_reaches_what_left_the_group_but_not_other_commands() {
    let server = leave_running("setsid sleep 300 >/dev/null 2>&1 & echo $!").await;
    let line = "timeout 300 bash -c 'echo $$; exec sleep 300' >&2 & wait";
    let finished = run_for_a_second(line).await;
    assert_eq!(finished.ending, Ending::TimedOut);
    assert!(finished.output.head.trim().parse::<u32>().is_ok());
    wait_until_dead(&finished.output.head);
    assert!(is_alive(&server));
    kill(&server);
}

#[tokio::test]
async fn a_background_child_runs_on_without_holding_up_the_result() {
    for line in ["sleep 300 & echo $!", "setsid sleep 300 & echo $!", "echo $$; yes & exit"] {
        let output = leave_running(line).await;
        let pid = output.lines().next().unwrap();
        let target = if line.contains("yes") { format!("-{pid}") } else { pid.into() };
        // Killing succeeds only if it is still there.
        assert_eq!(run(script(&format!("kill -- {target}"))).await.ending, Ending::Exited(0));
    }
}

#[tokio::test]
async fn progress_keeps_split_characters_whole_and_thins_a_flood() {
    let mut shown = String::new();
    let split = r"printf '\xe2\x82'; sleep 0.05; printf '\xac'";
    watch(script(split), |text| shown += text).await.unwrap();
    assert_eq!(shown, "€");

    let flood = watch(script("head -c 100000000 /dev/zero"), |text| shown += text).await.unwrap();
    assert_eq!(flood.output.gap.unwrap().total_bytes, 100_000_000);
    assert!(shown.len() < 10_000_000, "{}", shown.len());
}

#[tokio::test]
async fn own_processes_are_known_by_ancestry_or_by_the_mark() {
    let detached = leave_running("setsid sleep 300 >/dev/null 2>&1 & echo $!").await;
    let mut unmarked = Command::new("sleep").arg("300").env_clear().spawn().unwrap();
    assert!(is_descendant(detached.trim().parse().unwrap()));
    assert!(is_descendant(unmarked.id()));
    assert!(!is_descendant(std::os::unix::process::parent_id()));
    assert!(![0, std::process::id(), u32::MAX].into_iter().any(is_descendant));
    kill(&detached);
    unmarked.kill().unwrap();
    unmarked.wait().unwrap();
}

/// The test starts a copy of itself to play the daemon.
#[tokio::test]
async fn commands_die_with_a_killed_daemon_and_the_mark_finds_the_rest() {
    const NAME: &str = "commands_die_with_a_killed_daemon_and_the_mark_finds_the_rest";
    if std::env::var_os("PLAY_DAEMON").is_some() {
        let earlier = leave_running("sleep 300 >/dev/null 2>&1 & echo -n $!").await;
        let line = format!(
            "trap '' TERM HUP IO; sleep 300 | sleep 300 & piped=$!
             setsid bash -c \"echo; echo pids \\$QCR_STARTED_BY \\$\\$ $$ $piped {earlier}; exec sleep 300\" &
             wait"
        );
        #[expect(clippy::print_stdout)]
        watch(script(&line), |text| print!("{text}")).await.unwrap();
        return;
    }
    let mut daemon = Command::new(std::env::current_exe().unwrap())
        .args([NAME, "--exact", "--nocapture"])
        .env("PLAY_DAEMON", "1")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(daemon.stdout.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.starts_with("pids ")).unwrap();
    let words: Vec<_> = line.split(' ').collect();
    let (mark, escaped, grouped) = (words[1], words[2], &words[3..]);
    assert_eq!(grouped.iter().filter(|pid| is_alive(pid)).count(), 3);

    daemon.kill().unwrap();
    daemon.wait().unwrap();
    grouped.iter().for_each(|pid| wait_until_dead(pid));

    assert_eq!(end_orphans(&mark[..mark.len() - 1]), 0);
    assert!(is_alive(escaped));
    assert_eq!(end_orphans(mark), 1);
    wait_until_dead(escaped);
}

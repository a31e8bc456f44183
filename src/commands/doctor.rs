//! `qcr doctor`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use qcr_client::show::printable;
use qcr_client::{Client, Ephemeral, Shell};
use qcr_proto::v1::{Check, CheckStatus, DiagnoseRequest};
use qcr_proto::{Home, VERSION};
use rustix::fs::{Access, access};
use serde_json::json;

use crate::exit::{Error, Result};
use crate::output::{self, line};

/// They hold transcripts and keys.
const PRIVATE_FILES: &[&str] = &["qcr.db", "credentials.json"];

pub async fn run(client: &Client, as_json: bool) -> Result {
    let shell = Shell::current()?;
    let daemon = client.rpc().await.map(|rpc| rpc.hello().clone());
    // After the daemon's start, which makes the directory private if it can.
    let mut checks = permissions(client.home().path());
    match daemon {
        Ok(hello) if hello.version == VERSION => {
            checks.push(check(
                "daemon",
                CheckStatus::Ok,
                format!("qcrd {VERSION}, pid {}", hello.pid),
            ));
            checks.extend(diagnose(client, shell, false).await);
        }
        Ok(hello) => {
            let detail =
                format!("qcrd is {} and qcr {VERSION}; run `qcr daemon restart`", hello.version);
            checks.push(check("daemon", CheckStatus::Warning, detail));
            checks.extend(diagnose(client, shell, false).await);
        }
        Err(error) => {
            checks.push(check("daemon", CheckStatus::Problem, error.to_string()));
            checks.extend(diagnose_privately(client.home(), shell).await);
        }
    }
    report(&checks, as_json)
}

fn check(name: &str, status: CheckStatus, detail: String) -> Check {
    Check { name: name.into(), status: status.into(), detail }
}

fn unchecked(error: &qcr_client::Error) -> Vec<Check> {
    vec![check("set-up", CheckStatus::Problem, format!("not checked: {error}"))]
}

async fn diagnose(client: &Client, shell: Shell, skip_database: bool) -> Vec<Check> {
    let Shell { directory, environment } = shell;
    let request = DiagnoseRequest { directory, environment: Some(environment), skip_database };
    let found = client.call(request, |rpc, q| async move { rpc.doctor().diagnose(q).await }).await;
    found.map_or_else(|error| unchecked(&error), |found| found.checks)
}

/// A private daemon needs neither the user's socket nor their database.
async fn diagnose_privately(home: &Home, shell: Shell) -> Vec<Check> {
    let daemon = match Ephemeral::start(home).await {
        Ok(daemon) => daemon,
        Err(error) => return unchecked(&error),
    };
    let mut checks =
        diagnose(&Client::new(daemon.home().clone()).never_starting(), shell, true).await;
    if let Err(error) = daemon.stop().await {
        let detail = format!("the private daemon for these checks left files behind: {error}");
        checks.push(check("daemon", CheckStatus::Warning, detail));
    }
    checks
}

fn permissions(home: &Path) -> Vec<Check> {
    let files = PRIVATE_FILES.iter().map(|name| (home.join(name), "600"));
    let judged = std::iter::once((home.into(), "700")).chain(files).filter_map(|(path, mode)| {
        let (metadata, shown) = (path.metadata().ok()?, path.display());
        let (status, detail) = if metadata.uid() != rustix::process::geteuid().as_raw() {
            (CheckStatus::Problem, format!("{shown} is another user's; chown it, or set QCR_HOME"))
        } else if let Err(error) = access(&path, Access::READ_OK | Access::WRITE_OK) {
            (CheckStatus::Problem, format!("cannot write to {shown}: {error}; chmod it to {mode}"))
        } else if metadata.mode() & 0o077 != 0 {
            (CheckStatus::Warning, format!("{shown} is open to other users; chmod it to {mode}"))
        } else {
            return None;
        };
        Some(check("home", status, detail))
    });
    let mut checks: Vec<_> = judged.collect();
    if checks.is_empty() {
        checks.push(check("home", CheckStatus::Ok, format!("{} is private", home.display())));
    }
    checks
}

fn report(checks: &[Check], as_json: bool) -> Result {
    let status = |check: &Check| {
        check.status().as_str_name().trim_start_matches("CHECK_STATUS_").to_lowercase()
    };
    if as_json {
        let to_json = |check: &Check| json!({"name": check.name, "status": status(check), "detail": check.detail});
        output::json(&checks.iter().map(to_json).collect())?;
    } else {
        for check in checks {
            line(&format!("{:7}  {:8}  {}", status(check), check.name, printable(&check.detail)))?;
        }
    }
    match checks.iter().filter(|check| check.status() == CheckStatus::Problem).count() {
        0 => Ok(()),
        1 => Err(Error::Failed("there is 1 problem to mend".into())),
        count => Err(Error::Failed(format!("there are {count} problems to mend"))),
    }
}

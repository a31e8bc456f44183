//! A database file that is damaged, and `qcr daemon repair`.

use std::fs;

use serde_json::Value;

use crate::support::{Reply, World};

const PAGE: usize = 4_096;
const SESSIONS: usize = 8;

/// Sessions of several pages each and a job, with the daemon stopped. Returns the file's bytes.
fn filled(world: &World) -> Vec<u8> {
    world
        .model
        .respond(|request| (request.method == "POST").then(|| Reply::text(&"word ".repeat(500))));
    for number in 0..SESSIONS {
        world.qcr(&["-p", &format!("topic{number}")]).ok();
    }
    world.qcr(&["cron", "add", "1h", "look"]).ok();
    world.qcr(&["daemon", "stop"]).ok();
    fs::read(world.qcr_home().join("qcr.db")).unwrap()
}

fn replace(world: &World, bytes: &[u8]) {
    let database = world.write(world.qcr_home().join("qcr.db"), bytes);
    fs::remove_file(database.with_extension("db-wal")).ok();
}

/// Repairs, and checks that the damaged bytes are kept and that the new file is sound.
fn repair(world: &World, damaged: &[u8]) -> String {
    let report = world.qcr(&["daemon", "repair"]).ok();
    let kept = report.rsplit_once("kept as ").unwrap_or_else(|| panic!("{report}")).1.trim();
    assert!(fs::read(kept).unwrap() == damaged);
    fs::remove_file(kept).unwrap();
    assert!(world.qcr(&["daemon", "repair"]).ok().contains("sound"));
    report
}

fn page_with(bytes: &[u8], text: &str) -> usize {
    let holds = |page: &[u8]| page.windows(text.len()).any(|window| window == text.as_bytes());
    bytes.chunks(PAGE).rposition(holds).unwrap()
}

#[test]
fn a_bad_page_costs_only_its_own_events_and_the_advice_works() {
    let world = World::new();
    let mut bytes = filled(&world);
    let page = page_with(&bytes, r#""text":"topic3"},"attachments""#);
    bytes[page * PAGE..][..PAGE].fill(0xff);
    replace(&world, &bytes);
    let shown = world.qcr(&["session", "show", "topic3"]).exits(1);
    assert!(shown.stderr.contains("`qcr daemon repair`"), "{shown:?}");
    assert!(world.qcr(&["doctor"]).stdout.contains("`qcr daemon repair`"));
    world.qcr(&["daemon", "stop"]).ok();
    replace(&world, &bytes);

    assert!(repair(&world, &bytes).contains("missing some events"));
    let sessions = world.sessions();
    assert_eq!(sessions.len(), SESSIONS);
    for session in &sessions {
        let mut id = session["id"].as_str().unwrap().to_owned();
        if session["state"] == "damaged" {
            world.write("rescue.json", world.qcr(&["session", "export", &id]).ok());
            id = world.qcr(&["session", "import", "rescue.json"]).ok().trim().into();
        }
        world.qcr(&["-p", "more", "--resume", &id]).ok();
        world.model.last_request().assert_valid();
    }
    assert!(world.qcr(&["session", "search", "topic7"]).ok().contains("topic7"));
    assert!(world.qcr(&["cron", "list"]).ok().contains("look"));
}

#[test]
fn sessions_outlive_the_loss_of_their_table_and_of_the_files_end() {
    let world = World::new();
    let sound = filled(&world);
    let titles = || world.sessions().iter().map(|it| it["title"].clone()).collect::<Vec<Value>>();
    let all = titles();
    world.qcr(&["daemon", "stop"]).ok();

    let mut bytes = sound.clone();
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'sessions'";
    let root: u32 = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
    bytes[(root as usize - 1) * PAGE..][..PAGE].fill(0);
    replace(&world, &bytes);
    world.qcr(&["session", "list"]).fails_with(1, &["`qcr daemon repair`"]);
    repair(&world, &bytes);
    assert_eq!(titles(), all);
    world.qcr(&["-p", "more", "--resume", "topic0"]).ok();
    assert_eq!(world.model.last_request().said_by("assistant").len(), 1);
    world.qcr(&["daemon", "stop"]).ok();

    let cut = &sound[..page_with(&sound, r#""text":"topic6"},"attachments""#) * PAGE];
    replace(&world, cut);
    world.qcr(&["session", "list"]).fails_with(1, &["`qcr daemon repair`"]);
    repair(&world, cut);
    assert!(world.qcr(&["session", "show", "topic4"]).ok().contains("word word"));
}

#[test]
fn a_file_with_nothing_to_save_is_kept_and_qcr_starts_afresh() {
    let world = World::new();
    let bytes = "no database".repeat(1_000);
    replace(&world, bytes.as_bytes());
    world.qcr(&["session", "list"]).fails_with(1, &["`qcr daemon repair`"]);
    assert!(repair(&world, bytes.as_bytes()).contains("new database: 0"));
    assert!(world.sessions().is_empty());
}

#[test]
fn a_database_that_another_program_has_locked_is_not_taken_for_damaged() {
    let world = World::new();
    world.model.script([Reply::text("done")]);
    world.qcr(&["daemon", "start"]).ok();
    let other = world.database();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.qcr(&["-p", "go"]).fails_with(1, &["locked", "close the other program"]);
    drop(other);
    world.qcr(&["-p", "go"]).ok();
}

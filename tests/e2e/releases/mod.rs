//! Each release's database, which every later release must open whole.
//!
//! `UPDATE_RELEASE=1 cargo test --test e2e releases` adds this release's. Never change an earlier one.

mod dump;
mod tour;

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use crate::support::{Reply, World};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures/releases");
/// Stands for the directory that holds a world.
const ROOT: &str = "/tmp/qcr-fixture";

#[test]
fn every_releases_database_opens_whole() {
    if std::env::var_os("UPDATE_RELEASE").is_some() {
        add_this_release();
    }
    let files = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let dumps: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|it| it == "sql")).collect();
    assert!(!dumps.is_empty());
    for path in dumps {
        let opened = Opened::new(&fs::read_to_string(&path).unwrap());
        let expected = fs::read_to_string(path.with_extension("json")).unwrap();
        for (line, expected) in serde_json::from_str::<Map<_, _>>(&expected).unwrap() {
            assert_within(&expected, &opened.ask(&line), &format!("{path:?}, `qcr {line}`"));
        }
        opened.goes_on();
    }
}

fn add_this_release() {
    let world = tour::make();
    let sql = dump::of(&world.database()).replace(root(&world), ROOT);
    let opened = Opened::new(&sql);
    let mut lines = Vec::from(
        [
            "session list --all",
            "session search hello",
            "cron list --all",
            "team list",
            "team show",
            "inbox",
            "usage --by session,model",
        ]
        .map(String::from),
    );
    lines.extend(opened.ids(&lines[0]).iter().map(|id| format!("session show {id}")));
    lines.extend(opened.ids(&lines[2]).iter().map(|id| format!("cron runs {id}")));
    let answers = lines.iter().map(|line| format!("{line:?}: {}", opened.ask(line)));
    let json = format!("{{\n{}\n}}\n", answers.collect::<Vec<_>>().join(",\n"));
    fs::create_dir_all(FIXTURES).unwrap();
    let file = |extension| PathBuf::from(format!("{FIXTURES}/{}.{extension}", qcr_proto::VERSION));
    fs::write(file("sql"), &sql).and_then(|()| fs::write(file("json"), json)).unwrap();
}

/// A fresh home with a release's database in it.
struct Opened {
    world: World,
    sql: String,
    at: Timestamp,
}

impl Opened {
    fn new(sql: &str) -> Self {
        let world = World::new().with("TZ", "UTC");
        world.settings(&serde_json::json!({"notify": {"desktop": false}}));
        world.database().execute_batch(&sql.replace(ROOT, root(&world))).unwrap();
        Self { world, sql: sql.into(), at: Timestamp::now() }
    }

    fn ask(&self, line: &str) -> Value {
        let args: Vec<_> = line.split(' ').chain(["--json"]).collect();
        let text = self.world.qcr(&args).ok().replace(root(&self.world), ROOT);
        let values = serde_json::Deserializer::from_str(&text).into_iter();
        let mut values: Vec<Value> = values.map(Result::unwrap).collect();
        let mut value = if values.len() == 1 { values.remove(0) } else { values.into() };
        self.mask(&mut value);
        // These two go by time, and turns are recovered in any order.
        if let (Value::Array(items), "inbox" | "session list --all") = (&mut value, line) {
            items.sort_by_key(|item| ["session_id", "id"].map(|key| item[key].to_string()));
        }
        value
    }

    fn ids(&self, line: &str) -> Vec<String> {
        let listed = self.ask(line);
        listed.as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().into()).collect()
    }

    /// Recovering the turns that were cut off makes times and questions' ids that differ each time.
    fn mask(&self, value: &mut Value) {
        let is_new = |text: &str| match text.parse::<Timestamp>() {
            Ok(time) => {
                time >= self.at && time.duration_since(self.at) < SignedDuration::from_hours(1)
            }
            Err(_) => {
                text.len() == 10
                    && text.chars().all(|c| c.is_ascii_hexdigit())
                    && !self.sql.contains(text)
            }
        };
        match value {
            Value::String(text) if is_new(text) => *text = "(new)".into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask(field)),
            _ => {}
        }
    }

    /// A fork reads every event strictly, and a turn replays them for the model.
    fn goes_on(&self) {
        for id in self.ids("session list --all") {
            self.world.qcr(&["session", "fork", &id, "--title", "copy"]).ok();
        }
        self.world.model.script([Reply::text("again")]);
        let resume =
            ["-p", "more", "--resume", "hello", "--provider", "openai", "--model", "scripted"];
        assert_eq!(self.world.qcr(&resume).ok(), "again\n");
        let request = self.world.model.last_request();
        request.assert_valid();
        assert!(request.text.contains(tour::SUMMARY));
    }
}

fn root(world: &World) -> &str {
    world.root.to_str().unwrap()
}

/// A later release may add fields.
#[track_caller]
fn assert_within(expected: &Value, found: &Value, place: &str) {
    match (expected, found) {
        (Value::Object(fields), Value::Object(_)) => {
            for (name, field) in fields {
                assert_within(field, &found[name], &format!("{place}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                assert_within(item, other, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(expected, found, "{place}"),
    }
}

//! Telling the user of what enters the inbox.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::inbox::unwatched;
use crate::support::{Model, Reply, World, eventually};

const RECORD: &str = r#"cat >>"$HOME/told""#;

/// Waits until the command has had this many notifications, and returns them all.
pub fn told(world: &World, count: usize) -> Vec<Value> {
    eventually("a notification", || {
        let text = fs::read_to_string(world.home.join("told")).ok()?;
        let all: Vec<Value> =
            text.lines().map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
        (all.len() >= count).then_some(all)
    })
}

pub fn recording(world: World) -> World {
    world.settings(&json!({"notify": {"command": RECORD}}));
    world
}

#[test]
fn each_unwatched_item_is_told_once_even_across_a_restart() {
    let world = recording(World::asking());
    world.model.script([Reply::text("seen"), Reply::shell("touch x"), Reply::text("later")]);
    world.qcr(&["-p", "watched"]).ok();
    let id = unwatched(&world, &["needs a yes"]);
    let expected = json!({
        "id": world.question()["id"],
        "kind": "approval",
        "session_id": id,
        "project": world.project,
        "title": "qcr needs approval: needs a yes",
        "message": "Shell touch x",
    });
    assert_eq!(told(&world, 1), [expected]);

    world.qcr(&["daemon", "restart"]).ok();
    unwatched(&world, &["another"]);
    let kinds: Vec<_> = told(&world, 2).iter().map(|told| told["kind"].clone()).collect();
    assert_eq!(kinds, ["approval", "finished"]);
}

#[test]
fn a_question_is_told_only_when_its_last_client_has_left() {
    let world = recording(World::asking());
    world.model.script([Reply::shell("touch x"), Reply::text("other")]);
    let (api, id) = (world.api(), world.api().create());
    let mut follower = api.follow(&id, 0);
    api.until(&mut follower, |_| true);
    api.prompt(&id, "go");
    world.question();
    unwatched(&world, &["other"]);
    assert_eq!(told(&world, 1).iter().map(|told| &told["kind"]).collect::<Vec<_>>(), ["finished"]);
    drop(follower);
    assert_eq!(told(&world, 2)[1]["kind"], "approval");
}

#[test]
fn a_models_words_stay_text_on_the_desktop_and_in_a_chat() {
    let (world, chat) = (World::new(), Model::start());
    let words = r"--help <!channel> $(touch $HOME/ran) \n";
    let script = "#!/bin/sh\nprintf '%s\\n' \"$@\" \"key=$OPENAI_API_KEY\" >\"$HOME/partial\"; mv \"$HOME/partial\" \"$HOME/shown\"\n";
    let program = world.write(world.root.join("bin/notify-send"), script);
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", world.root.display(), world.env["PATH"]);
    let world = world.with("PATH", &path);
    world.settings(&json!({"notify": {"webhook": format!("{}/hook", chat.url)}}));
    chat.script([Reply::json(200, &json!({}))]);
    world.model.script([Reply::text(words)]);
    world.detach("go");

    let shown = eventually("notify-send", || fs::read_to_string(world.home.join("shown")).ok());
    let escaped = r"--help &lt;!channel&gt; $(touch $HOME/ran) \";
    assert_eq!(shown, format!("--app-name=qcr\n--\nqcr finished: go\n{escaped}\\n\nkey=\n"));
    let posted: Value = serde_json::from_str(&chat.request(0).text).unwrap();
    assert_eq!(posted["text"], format!("qcr finished: go\n{escaped}n"));
    assert_eq!(posted["content"], format!("qcr finished: go\n{words}"));
    assert_eq!(posted["allowed_mentions"], json!({"parse": []}));
    assert!(!world.home.join("ran").exists());
}

#[test]
fn failures_are_named_without_the_webhooks_url() {
    let (world, chat) = (World::new(), Model::start());
    let webhook = format!("{}/T0/s3cret", chat.url);
    world.settings(&json!({"notify": {"desktop": false, "webhook": webhook, "command": "echo s3cret; exit 7"}}));
    chat.respond(|_| Some(Reply::error(404, "no s3cret here")));
    let tested = world.qcr(&["inbox", "test"]).exits(1).stdout;
    assert_eq!(
        tested,
        "command: it exited with status 7: s3cret\nwebhook: the server answered 404 Not Found\n"
    );

    let shown = world.use_tool("Config", json!({"action": "get", "key": "notify.webhook"}));
    assert_eq!(shown, "notify.webhook = \"[hidden]\"");
    world.model.script([Reply::text("done")]);
    world.detach("go");
    let log = eventually("the log", || {
        Some(world.qcr(&["daemon", "logs"]).ok())
            .filter(|log| log.contains("notify.webhook failed"))
    });
    assert!(log.contains("status 7") && !log.contains("s3cret"), "{log}");
}

#[test]
fn a_command_that_hangs_holds_up_no_turn() {
    let world = World::new();
    world.settings(&json!({"notify": {"command": "echo $$ >\"$HOME/pid\"; sleep 600"}}));
    world.model.respond(|_| Some(Reply::text("done")));
    let id = world.detach("go");
    let command = world.pid_from(world.home.join("pid").to_str().unwrap());
    assert_eq!(world.qcr(&["-p", "more", "--resume", &id]).ok(), "done\n");
    assert!(crate::support::is_alive(command));
}

#[test]
fn neither_an_untrusted_project_nor_the_model_can_set_a_channel() {
    let world = World::new();
    world.write(".qcr/settings.json", json!({"notify": {"command": RECORD}}).to_string());
    let set = json!({"action": "set", "key": "notify.command", "value": RECORD});
    world.try_tools(&[], [("Config", set)]);
    assert!(!world.qcr(&["inbox", "test"]).stdout.contains("command"));
    assert!(!world.home.join("told").exists());

    let world = recording(world);
    assert!(world.qcr(&["inbox", "test"]).ok().contains("command: sent"));
    assert_eq!(told(&world, 1)[0]["kind"], "test");
}

#[test]
fn a_frequent_schedule_is_one_item_and_one_notification() {
    let world = recording(World::new());
    world.model.respond(|_| Some(Reply::text("all quiet")));
    world.qcr(&["cron", "add", "1s", "look around"]).ok();
    let has_run = |item: &Value| item["turns"].as_u64() >= Some(4);
    let items =
        eventually("four runs", || Some(world.inbox()).filter(|all| all.iter().any(has_run)));
    assert_eq!(items.len(), 1, "{items:?}");
    assert_eq!(
        told(&world, 1).iter().map(|told| &told["id"]).collect::<Vec<_>>(),
        [&items[0]["id"]]
    );
}

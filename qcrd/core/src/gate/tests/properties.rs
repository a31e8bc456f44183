use proptest::prelude::*;
use proptest::sample::select;
use qcr_fuzz::holds;
use serde_json::json;

use super::Scene;
use crate::gate::{Effect, Mode, Rule, Verdict};

/// Ways to run the command that stands for `@`, each of which can go inside any other.
const NESTINGS: &[&str] = &[
    "ls; @",
    "@ && ls",
    "ls || @",
    "ls\n@",
    "ls | ( @ )",
    "echo $( @ )",
    "{ @; }",
    "cat <( @ )",
    "if ls; then @; fi",
];

fn nested(command: &str) -> impl Strategy<Value = String> {
    let nest = move |outer: Vec<&str>| {
        outer.iter().fold(command.to_owned(), |inner, outer| outer.replace('@', &inner))
    };
    prop::collection::vec(select(NESTINGS), 0..5).prop_map(nest)
}

#[test]
fn no_nesting_hides_a_denied_command_or_lets_an_unknown_one_run() {
    let scene = Scene::new(
        json!({"allow": ["Shell(ls:*)", "Shell(echo:*)", "Shell(rm:*)"], "deny": ["Shell(rm:*)"]}),
    );
    holds(nested("rm a"), |line| scene.check_commands("xxxx", &[&line]));
    holds(nested("touch a"), |line| scene.check_commands("xaar", &[&line]));
}

#[test]
fn quoted_text_is_only_an_argument() {
    let scene = Scene::new(json!({"allow": ["Shell(make:*)"]}));
    holds("[ -~\n]{0,30}", |text| {
        scene.check_commands("xrrr", &[&format!("make '{}'", text.replace('\'', "'\"'\"'"))]);
    });
}

#[test]
fn a_path_rule_matches_whole_names_and_deny_matches_all_that_allow_does() {
    let scene = Scene::plain();
    let names = || prop::collection::vec("[abB]{1,2}", 1..4);
    holds((names(), names()), |(pattern, path)| {
        let rule: Rule = format!("Write(./{})", pattern.join("/")).parse().unwrap();
        let effects = [Effect::Write(scene.path(&path.join("/")))];
        let mut permissions = scene.permissions.clone();
        permissions.allow.push(rule.clone());
        let gate = scene.gate(Mode::Suggest);
        let allowed =
            crate::gate::Gate { permissions: &permissions, ..gate }.judge(&effects) == Verdict::Run;
        assert_eq!(allowed, path.starts_with(&pattern));
        permissions.deny.push(rule);
        let denied = crate::gate::Gate { permissions: &permissions, ..gate }.judge(&effects);
        assert!(!allowed || matches!(denied, Verdict::Refuse(_)));
    });
}

#[test]
fn an_offered_rule_is_well_formed_and_allows_no_second_command() {
    let scene = Scene::plain();
    holds("(make|cargo test|sh|rm)( [a-c*'\"$;|:()/.-]{1,4}){0,3}", |line| {
        let rules = scene.offer(scene.command(&line));
        let mut permissions = scene.permissions.clone();
        permissions.saved.extend(rules.iter().map(|rule| rule.parse::<Rule>().unwrap()));
        let gate = crate::gate::Gate { permissions: &permissions, ..scene.gate(Mode::Suggest) };
        assert_eq!(gate.judge(&[scene.command(&line)]) == Verdict::Run, !rules.is_empty());
        for other in ["sh -c x", "rm -r src", &format!("{line}\ntouch x")] {
            assert_ne!(gate.judge(&[scene.command(other)]), Verdict::Run, "{rules:?}");
        }
    });
}

#[test]
fn no_text_makes_a_rule_or_a_command_panic() {
    let scene = Scene::new(json!({"deny": ["Shell(rm:*)", "Read(*.db)"]}));
    holds("(Shell|Read|WebFetch)\\([ -~é\n]{0,12}\\)", |text| {
        if let Ok(rule) = text.parse::<Rule>() {
            assert_eq!(rule.as_str(), text);
        }
    });
    holds("(ls|git log|grep|cd) [ -~é\n]{0,20}", |text| {
        assert_eq!(scene.row(&scene.command(&format!("rm a; {text}"))), "xxxx");
    });
}

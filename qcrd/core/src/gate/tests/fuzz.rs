//! Rules and command lines, changed at random.

use qcr_fuzz::{holds, text};
use serde_json::json;

use super::{Scene, network};
use crate::gate::shell::Word;
use crate::gate::{Effect, Rule};

const RULES: &[&str] = &[
    "Shell(cargo test:*)",
    "Shell(git commit -m 'a b' *)",
    "Read(~/.ssh/**)",
    "Write(./src/**/*.{rs,toml})",
    "Edit(//etc/[a-z]*)",
    "WebFetch(domain:*.example.com)",
    "WebFetch(domain:[::1])",
    "mcp__db__get*",
    "WebSearch",
];

const LINES: &[&str] = &[
    "ls -la src/*.rs | head -n 5",
    "git -C . log --oneline -n3 -- README.md && git diff --stat=80 HEAD~1",
    "grep -rn --include='*.rs' -e \"a b\" . 2>/dev/null",
    "cd src; cat main.rs ../README.md > /dev/null",
    "find . -name '*.md' -exec wc -l {} \\;",
    "sed -n '1,5p' README.md || rg -A2 --glob=!x text",
    "A=1 env -i timeout 5 sh -c 'echo \"$(pwd)\" `id`'",
    "for f in a b; do echo ${f%.*} $((1 + 2)); done <<EOF\n$x\nEOF",
    "sudo -u x xargs -I{} bash -lc $'a\\tb' <(sort -k2 -t, ~/f)",
];

#[test]
fn a_rule_reads_back_as_itself_and_to_deny_by_it_allows_nothing_more() {
    let scene = std::cell::RefCell::new(Scene::plain());
    holds(text(RULES), |text| {
        let rule = match text.parse::<Rule>() {
            Ok(rule) => rule,
            Err(error) => return assert!(!error.to_string().is_empty()),
        };
        assert_eq!(rule.as_str().parse::<Rule>().unwrap().as_str(), text.trim());
        let mut scene = scene.borrow_mut();
        let effects = [
            scene.command("cargo test --all"),
            Effect::Read(scene.path("~/.ssh/config")),
            Effect::Write(scene.path("src/main.rs")),
            network("docs.example.com", false),
        ];
        let mut verdicts = |allow: &[Rule], deny: &[Rule]| {
            let permissions = &mut scene.permissions;
            (permissions.allow, permissions.deny) = (allow.into(), deny.into());
            effects.iter().map(|effect| scene.row(effect)).collect::<String>()
        };
        let rule = [rule];
        let (plain, allowed) = (verdicts(&[], &[]), verdicts(&rule, &[]));
        let both = verdicts(&rule, &rule);
        for ((plain, allowed), both) in plain.chars().zip(allowed.chars()).zip(both.chars()) {
            assert!(allowed == plain || (plain, allowed, both) == ('a', 'r', 'x'));
            assert!(both == plain || both == 'x');
        }
    });
}

#[test]
fn no_line_hides_a_denied_command_before_it_and_its_offered_rules_are_rules() {
    let scene = Scene::new(json!({"deny": ["Shell(rm:*)", "Read(*.db)"]}));
    holds(text(LINES), |line| {
        let strictness = scene.row(&scene.command(&line)).replace('r', "0").replace('a', "1");
        assert!(strictness.bytes().rev().is_sorted(), "a freer mode is stricter: {strictness}");
        for rule in scene.offer(scene.command(&line)) {
            rule.parse::<Rule>().unwrap();
        }
        assert_eq!(scene.row(&scene.command(&format!("rm a\n{line}"))), "xxxx");
    });
}

#[test]
fn a_word_that_is_certain_is_what_another_reader_of_shell_words_makes_of_it() {
    holds(text(&["a\\ b", "'a b'\"c\\\"d\"", "--x=\"a\\$b\"", "~/a", "\"\\\\\"'\\'"]), |raw| {
        let word = Word::read(&raw);
        // Bash keeps a backslash that ends its input, which the other reader refuses.
        if word.is_literal() && !raw.is_empty() && !raw.ends_with('\\') {
            assert_eq!(shlex::split(&raw), Some(vec![word.text]));
        }
    });
}

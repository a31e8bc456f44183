//! Frontmatter, templates and the names in rules, changed at random.

use qcr_fuzz::{holds, text};

use crate::frontmatter::Document;
use crate::names::{rule_to_qcr, split_rule};
use crate::template::{Piece, Values, pieces};

const FILES: &[&str] = &[
    "---\nname: review\ndescription: Looks: hard\nallowed-tools: Bash(git add:*), Read\nmax-turns: 3\n---\nBody\n",
    "---\r\n\"name\": 'a'\r\ndescription: >\r\n\tfolded\r\n\ttext\r\nallowed-tools:\r\n  - [a, {b: &c d}]\r\n  - *c\r\nhidden: yes\r\n...\r\n",
];
const TEMPLATES: &[&str] = &[
    "Fix $ARGUMENTS, $0 and $ARGUMENTS[1] in ${CLAUDE_SKILL_DIR} for $5.00: !`git log $name`",
    "```!\necho \"$1\" '$0'\n```\nand $HOME",
];
const ARGUMENTS: &[&str] = &["fix #12 'a b'", "it's \"$(id)\"; `id` \\"];

#[test]
fn any_file_gives_trimmed_fields_whatever_its_line_endings() {
    holds(text(FILES), |file| {
        let Ok(document) = Document::parse(&file) else { return };
        let unix = Document::parse(&file.replace("\r\n", "\n").replace('\r', "\n")).unwrap();
        for key in ["name", "description", "allowed-tools", "max-turns", "hidden"] {
            let text = document.text(key);
            assert_eq!(text, unix.text(key));
            assert!(text.iter().all(|text| !text.is_empty() && text.trim() == text));
            assert!(document.list(key).iter().flatten().all(|item| !item.is_empty()));
            assert_eq!(matches!(document.flag(key), Ok(None)), text.is_none());
            assert!(!matches!(document.count(key), Ok(Some(0))));
        }
    });
}

#[test]
fn a_template_loses_no_text_and_with_no_values_stays_as_it_is() {
    holds((text(TEMPLATES), text(ARGUMENTS)), |(template, arguments)| {
        let values = Values::default().with_arguments(&arguments, vec!["name".into()]);
        let mut rest = template.as_str();
        for Piece::Text(piece) | Piece::Command(piece) in pieces(&template) {
            rest = rest.split_once(piece).unwrap().1;
            assert_eq!(Values::default().fill_command(piece), piece);
            let filled = [values.fill(piece), values.fill_command(piece)];
            assert!(values.are_used_in(piece) || filled == [piece; 2]);
        }
    });
}

#[test]
fn an_argument_stays_text_in_a_command_however_its_place_is_quoted() {
    holds(text(ARGUMENTS), |arguments| {
        let arguments = arguments.replace('\0', "");
        let values = Values::default().with_arguments(&arguments, Vec::new());
        for place in ["\"<$ARGUMENTS>\"", "'<$ARGUMENTS>'", "\"\"'<'\"$ARGUMENTS\"\\>"] {
            let words = shlex::split(&values.fill_command(place));
            assert_eq!(words, Some(vec![format!("<{arguments}>")]), "{place}");
        }
        // Inside `$(…)`, quoting starts afresh.
        let inner = values.fill_command("echo $ARGUMENTS '$0' \"$1\"");
        let nested = values.fill_command("echo \"$(echo $ARGUMENTS '$0' \"$1\")\"");
        assert_eq!(nested, format!("echo \"$({inner})\""));
        // A backslash before the value would undo its first quote.
        assert_eq!(values.fill_command("echo \\$0 \"\\$0\""), "echo \\$0 \"\\$0\"");
    });
}

#[test]
fn renaming_a_rules_tool_leaves_its_pattern_alone() {
    holds(text(&["Bash(git add:*)", "Shell (ls)", "mcp__a__b", "Read(./a(b))"]), |rule| {
        assert_eq!(split_rule(&rule_to_qcr(&rule)).1, split_rule(&rule).1);
    });
}

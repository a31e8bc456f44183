use bstr::{BString, ByteSlice};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::session::Session;

/// Lines with any mix of endings and bytes. Their numbers make each one unique.
fn lines() -> impl Strategy<Value = Vec<BString>> {
    let body = select(vec![&b""[..], b"  x", b"\ty ", "é€".as_bytes(), b"\xE9", b"a\rb"]);
    prop::collection::vec((body, select(vec!["\n", "\r\n"])), 1..12).prop_map(|lines| {
        let line = |(n, (body, end))| bstr::concat([body, format!("<{n}>{end}").as_bytes()]).into();
        lines.into_iter().enumerate().map(line).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_quoted_edit_changes_only_its_own_bytes(
        mut lines in lines(), bom in select(vec!["", "\u{FEFF}"]), at: Index, new in "[a-z \n]{0,8}",
    ) {
        let mut session = Session::with("f", [bom.as_bytes(), &bstr::concat(&lines)].concat());
        let at = at.index(lines.len());
        let old = format!("<{at}>");
        session.text("EditFile", json!({"path": "f", "old_text": old, "new_text": new}));

        let ending = if lines[at].ends_with(b"\r\n") { "\r\n" } else { "\n" };
        lines[at] = lines[at].replace(old, new.replace('\n', ending)).into();
        prop_assert_eq!(session.get("f"), [bom.as_bytes(), &bstr::concat(&lines)].concat());
    }

    #[test]
    fn a_range_edit_keeps_the_lines_around_it(
        lines in lines(), a: Index, b: Index, new in prop::collection::vec("[a-z]{1,3}", 1..4),
    ) {
        let mut session = Session::with("f", bstr::concat(&lines));
        let (a, b) = (a.index(lines.len() + 1), b.index(lines.len() + 1));
        let (before, last) = (a.min(b), a.max(b));
        let edit = json!({"path": "f", "start_line": before + 1, "end_line": last, "new_text": new.join("\n")});
        session.text("EditFile", edit);

        let after = session.get("f");
        let after: Vec<_> = after.lines_with_terminator().map(BString::from).collect();
        let (above, rest) = after.split_at(before);
        let (written, below) = rest.split_at(new.len());
        prop_assert_eq!((above, below), (&lines[..before], &lines[last..]));
        let written: Vec<_> = written.iter().map(|line| line.to_string().trim_end().to_owned()).collect();
        prop_assert_eq!(written, new);
    }

    #[test]
    fn any_edit_applies_as_previewed_or_leaves_the_file_alone(
        file in "[ab \t\r\n]{0,16}", old in "[ab \t\r\n]{0,5}", new in "[abé \t\r\n]{0,5}", all: bool,
    ) {
        let mut session = Session::with("f", &file);
        let edit = json!({"path": "f", "old_text": old, "new_text": new, "replace_all": all});
        match session.call("EditFile", edit.clone()) {
            Ok(output) => {
                prop_assert_ne!(session.get("f"), file.as_str());
                prop_assert!(session.get("f").is_utf8());
                prop_assert_eq!(Session::with("f", &file).preview("EditFile", &edit), output.diff);
            }
            Err(error) => {
                prop_assert!(!error.to_string().contains("crashed"), "{}", error);
                prop_assert_eq!(session.get("f"), file);
            }
        }
    }

    #[test]
    fn the_diff_turns_the_old_file_into_the_new(old in "([abc]\n){0,30}", new in "([abc]\n){0,30}") {
        let diff = Session::with("f", &old).preview("WriteFile", &json!({"path": "f", "content": new}));
        let (mut rest, mut taken, mut patched) = (old.lines(), 0, Vec::new());
        for line in diff.lines().skip(2) {
            if let Some(header) = line.strip_prefix("@@ -") {
                let start: usize = header.split(',').next().unwrap().parse().unwrap();
                let untouched = start.saturating_sub(1) - taken;
                patched.extend(rest.by_ref().take(untouched));
                taken += untouched;
                continue;
            }
            let (sign, text) = line.split_at(1);
            if sign != "+" {
                prop_assert_eq!(rest.next(), Some(text));
                taken += 1;
            }
            patched.extend((sign != "-").then_some(text));
        }
        patched.extend(rest);
        prop_assert_eq!(patched, new.lines().collect::<Vec<_>>());
    }
}

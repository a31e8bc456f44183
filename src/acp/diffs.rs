//! From the log's unified diffs to the old and new text that editors compare themselves.

use std::fs;
use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{Diff, ToolCallContent, ToolCallLocation};
use qcr_client::diff::{Part, parse};

use super::markdown::text;

/// Whole files are sent for up to this many bytes of one diff's files; past that, its hunks.
const MAX_WHOLE_BYTES: u64 = 1 << 20;
const NO_NEWLINE: &str = "\\ No newline at end of file";

/// Which side of a diff the files hold now.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDisk {
    Old,
    New,
    /// The diff is history.
    Neither,
}

#[derive(Default)]
pub struct Changes {
    pub content: Vec<ToolCallContent>,
    pub locations: Vec<ToolCallLocation>,
}

struct File<'a> {
    path: PathBuf,
    is_new: bool,
    hunks: Vec<Vec<Line<'a>>>,
}

struct Line<'a> {
    number: u64,
    sign: char,
    text: &'a str,
    has_ending: bool,
}

#[derive(Debug, Default, PartialEq)]
struct Sides {
    old: String,
    new: String,
}

pub fn read(diff: &str, directory: &str, on_disk: OnDisk) -> Changes {
    let (files, remarks) = split(diff, Path::new(directory));
    // A remark may say that the diff is cut short, and whole files would hide that.
    let mut room =
        if on_disk == OnDisk::Neither || !remarks.is_empty() { 0 } else { MAX_WHOLE_BYTES };
    let mut changes = Changes::default();
    for file in files {
        let known = contents(&file.path, &mut room);
        let sides = match known.and_then(|known| whole(&file.hunks, &known, on_disk)) {
            Some(sides) => vec![sides],
            None if file.hunks.is_empty() => vec![Sides::default()],
            None => file.hunks.iter().map(|hunk| fragment(hunk)).collect(),
        };
        changes.content.extend(sides.into_iter().map(|Sides { old, new }| {
            Diff::new(&file.path, new).old_text(Some(old).filter(|_| !file.is_new)).into()
        }));
        let first = file.hunks.iter().flatten().find(|line| line.sign != ' ');
        let line = first.and_then(|line| u32::try_from(line.number).ok());
        changes.locations.push(ToolCallLocation::new(file.path).line(line));
    }
    if !remarks.is_empty() {
        changes.content.push(text(&remarks.join("\n")));
    }
    changes
}

/// The diff's files, and the lines that belong to no hunk.
fn split<'a>(diff: &'a str, directory: &Path) -> (Vec<File<'a>>, Vec<&'a str>) {
    let (mut files, mut remarks, mut in_hunk) = (Vec::<File>::new(), Vec::new(), false);
    for part in parse(diff) {
        match (part, files.last_mut()) {
            (Part::File { path, is_new }, _) => {
                files.push(File { path: directory.join(path), is_new, hunks: Vec::new() });
                in_hunk = false;
            }
            (Part::Line { number, sign, text }, Some(file)) => {
                let line = Line { number, sign, text, has_ending: true };
                match file.hunks.last_mut().filter(|_| in_hunk) {
                    Some(hunk) => hunk.push(line),
                    None => file.hunks.push(vec![line]),
                }
                in_hunk = true;
            }
            (Part::Other(NO_NEWLINE), Some(file)) => {
                if let Some(line) = file.hunks.last_mut().and_then(|hunk| hunk.last_mut()) {
                    line.has_ending = false;
                }
            }
            (Part::Other(""), _) => {}
            (Part::Other(remark), _) => remarks.push(remark),
            (Part::Skip | Part::Line { .. }, _) => in_hunk = false,
        }
    }
    (files, remarks)
}

fn contents(path: &Path, room: &mut u64) -> Option<String> {
    let size = fs::metadata(path).ok().filter(|file| file.is_file() && *room > 0)?.len();
    *room = room.checked_sub(size)?;
    fs::read_to_string(path).ok()
}

fn fragment(hunk: &[Line]) -> Sides {
    let mut sides = Sides::default();
    hunk.iter().for_each(|line| sides.add(line.sign, line.text, line.has_ending.then_some("\n")));
    sides
}

/// Both sides in full, unless `known` does not agree with the hunks.
fn whole(hunks: &[Vec<Line>], known: &str, on_disk: OnDisk) -> Option<Sides> {
    let absent = if on_disk == OnDisk::Old { '+' } else { '-' };
    let ending = if known.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut rest, mut sides) = (known.split_inclusive('\n'), Sides::default());
    let (mut old, mut new) = (1, 1);
    for line in hunks.iter().flatten() {
        for _ in (if line.sign == '-' { old } else { new })..line.number {
            sides.add(' ', rest.next()?, None);
            (old, new) = (old + 1, new + 1);
        }
        if line.sign == absent {
            sides.add(line.sign, line.text, line.has_ending.then_some(ending));
        } else {
            let found = rest.next().filter(|found| found.lines().next() == Some(line.text))?;
            sides.add(line.sign, found, None);
        }
        old += u64::from(line.sign != '+');
        new += u64::from(line.sign != '-');
    }
    rest.for_each(|line| sides.add(' ', line, None));
    Some(sides)
}

impl Sides {
    fn add(&mut self, sign: char, text: &str, ending: Option<&str>) {
        for (side, other) in [(&mut self.old, '+'), (&mut self.new, '-')] {
            if sign != other {
                side.extend([text, ending.unwrap_or_default()]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_side_and_the_diff_give_the_other_side() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut sides = Sides::default();
            for _ in 0..random.usize(..60) {
                let sign = random.choice("          +-".chars().collect::<Vec<_>>()).unwrap();
                let line = random.choice(["a", "b", "", "-- c", "++ d", "@@ é"]).unwrap();
                sides.add(sign, line, Some("\n"));
            }
            for side in [&mut sides.old, &mut sides.new] {
                side.push_str(random.choice(["", "", "last"]).unwrap());
            }
            let diff = similar::TextDiff::from_lines(&sides.old, &sides.new);
            let diff = diff.unified_diff().header("f", "f").to_string();
            let (files, remarks) = split(&diff, Path::new("/"));
            assert!(remarks.is_empty(), "{diff}");
            let hunks = files.first().map_or(&[][..], |file| &file.hunks);
            assert_eq!(whole(hunks, &sides.old, OnDisk::Old).as_ref(), Some(&sides), "{diff}");
            assert_eq!(whole(hunks, &sides.new, OnDisk::New).as_ref(), Some(&sides), "{diff}");
            for Sides { old, new } in hunks.iter().map(|hunk| fragment(hunk)) {
                assert!(sides.old.contains(&old) && sides.new.contains(&new), "{diff}");
            }
        }
    }

    #[test]
    fn a_file_that_has_changed_since_is_not_used() {
        let (files, _) = split("--- f\n+++ f\n@@ -2,1 +2,1 @@\n-b\n+B\n", Path::new("/"));
        assert_eq!(whole(&files[0].hunks, "a\nx\n", OnDisk::New), None);
        let sides = whole(&files[0].hunks, "a\r\nB\r\n", OnDisk::New).unwrap();
        assert_eq!(sides.old, "a\r\nb\r\n");
    }
}

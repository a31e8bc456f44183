//! Any sequence of changes and rewinds, against snapshots of the whole tree.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use qcr_core::gate::Effect;
use qcr_tools::checkpoints::TakeBack;

use super::{Agent, PLAIN, left};
use crate::session::RUNTIME;

#[derive(Clone, Debug)]
enum Edit {
    Write(Vec<u8>),
    Link(&'static str),
    Directory,
    Chmod(u32),
    Remove,
    MoveTo(PathBuf),
}

#[derive(Clone, Debug)]
enum Step {
    Command(Vec<(PathBuf, Edit)>),
    FileTool(PathBuf, Edit),
    Rewind(Index),
    Restart,
}

/// Few names, so that files, links and directories keep taking each other's places.
fn path() -> impl Strategy<Value = PathBuf> {
    prop::collection::vec(select(&["a", "b", "c d\n"][..]), 1..4).prop_map(PathBuf::from_iter)
}

fn edit() -> impl Strategy<Value = Edit> {
    // Few lengths, so that a rewrite often keeps the size.
    let bytes = prop::collection::vec(select(&b"x\n\r\0\xff"[..]), 0..3);
    prop_oneof![
        4 => bytes.prop_map(Edit::Write),
        1 => select(&["a", "b/a", "nowhere"][..]).prop_map(Edit::Link),
        1 => Just(Edit::Directory),
        1 => select(&[0o700, 0o750, 0o777][..]).prop_map(Edit::Chmod),
        2 => Just(Edit::Remove),
        1 => path().prop_map(Edit::MoveTo),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => prop::collection::vec((path(), edit()), 1..4).prop_map(Step::Command),
        3 => (path(), edit()).prop_map(|(path, edit)| Step::FileTool(path, edit)),
        3 => any::<Index>().prop_map(Step::Rewind),
        1 => Just(Step::Restart),
    ]
}

fn remove(path: &Path) {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}

/// Puts a real directory at each level above `path`.
fn make_way(root: &Path, path: &Path) -> PathBuf {
    let mut at = root.to_owned();
    for name in path.parent().unwrap() {
        at.push(name);
        if !at.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            remove(&at);
            fs::create_dir(&at).unwrap();
        }
    }
    root.join(path)
}

fn apply(root: &Path, relative: &Path, edit: &Edit) {
    let path = make_way(root, relative);
    let kind = path.symlink_metadata().ok().map(|metadata| metadata.file_type());
    let keeps = match edit {
        Edit::Write(_) => kind.is_some_and(|kind| kind.is_file()),
        Edit::Link(_) | Edit::Directory | Edit::Remove => false,
        Edit::Chmod(_) | Edit::MoveTo(_) => true,
    };
    if !keeps {
        remove(&path);
    }
    match edit {
        Edit::Write(bytes) => fs::write(path, bytes).unwrap(),
        Edit::Link(target) => symlink(target, path).unwrap(),
        Edit::Directory => fs::create_dir(path).unwrap(),
        Edit::Chmod(mode) if kind.is_some_and(|kind| !kind.is_symlink()) => {
            fs::set_permissions(path, Permissions::from_mode(*mode)).unwrap();
        }
        Edit::MoveTo(to)
            if kind.is_some() && !to.starts_with(relative) && !relative.starts_with(to) =>
        {
            let to = make_way(root, to);
            remove(&to);
            fs::rename(path, to).unwrap();
        }
        _ => {}
    }
}

fn perform(agent: &mut Agent, step: &Step, turns: usize) -> Option<usize> {
    let root = agent.root();
    match step {
        Step::Command(edits) => {
            let after = agent.begin_command();
            edits.iter().for_each(|(path, edit)| apply(&root, path, edit));
            assert_eq!(RUNTIME.block_on(after), None);
        }
        Step::FileTool(path, edit) => {
            let to = if let Edit::MoveTo(to) = edit { to } else { path };
            let declare = |path: &PathBuf| Effect::Write(root.join(path.iter().next().unwrap()));
            let after = agent.begin(vec![declare(path), declare(to)]);
            apply(&root, path, edit);
            assert_eq!(RUNTIME.block_on(after), None);
        }
        Step::Rewind(to) => return Some(to.index(turns)),
        Step::Restart => {
            agent.restart();
            agent.session.cx.turn += 1;
        }
    }
    None
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_rewind_brings_back_the_exact_tree(
        start in prop::collection::vec((path(), edit()), 0..6),
        steps in prop::collection::vec(step(), 1..14),
    ) {
        let mut agent = Agent::new();
        start.iter().for_each(|(path, edit)| apply(&agent.root(), path, edit));
        let mut before = Vec::new();
        for step in &steps {
            before.push(agent.snapshot());
            if let Some(to) = perform(&mut agent, step, before.len()) {
                let outcome = agent.rewind(to as u64 + 1, PLAIN);
                prop_assert_eq!(left(&outcome), [""; 0]);
                prop_assert_eq!(&agent.snapshot(), &before[to]);
            }
        }
        agent.rewind(1, PLAIN);
        prop_assert_eq!(&agent.snapshot(), &before[0]);
    }

    #[test]
    fn a_rewind_keeps_what_the_user_wrote_and_can_itself_be_undone(
        turns in prop::collection::vec(prop::collection::vec((path(), edit()), 1..4), 1..5),
        by_user in prop::collection::vec(path(), 1..3),
        skip_conflicts in any::<bool>(),
    ) {
        let mut agent = Agent::new();
        let rewound_to = turns.len().div_ceil(2) as u64;
        for edits in turns {
            perform(&mut agent, &Step::Command(edits), 0);
        }
        let words = b"the user's own".to_vec();
        by_user.iter().for_each(|path| apply(&agent.root(), path, &Edit::Write(words.clone())));
        let edited = agent.snapshot();

        let outcome = agent.rewind(rewound_to, TakeBack { skip_conflicts, ..PLAIN });
        let now = agent.snapshot();
        for (path, _) in edited.iter().filter(|(_, (_, bytes))| *bytes == words) {
            prop_assert_eq!(now.get(path).map(|(_, bytes)| bytes.to_vec()), Some(words.clone()));
        }
        if outcome.applied {
            prop_assert!(agent.rewind(agent.turn(), PLAIN).applied);
        }
        prop_assert_eq!(agent.snapshot(), edited);
    }
}

//! `keybindings.json`, in Claude Code's format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rust_i18n::t;
use serde::Deserialize;

use super::{ACTIONS, Binding, Key};
use crate::fuzzy::nearest;

#[derive(Deserialize)]
struct File {
    bindings: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    context: String,
    bindings: BTreeMap<String, Option<String>>,
}

/// Why a binding, or the whole file, was skipped.
#[derive(Debug, thiserror::Error)]
#[error("{}: {mistake}", path.display())]
pub struct Problem {
    path: PathBuf,
    mistake: Mistake,
}

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("{}", t!("keys.unreadable", cause = .0))]
    Unreadable(#[from] io::Error),
    #[error("{}", t!("keys.unreadable", cause = .0))]
    Malformed(#[from] jsonc_parser::errors::ParseError),
    #[error("{}", t!("keys.unknown", name = .name, nearest = .nearest))]
    Unknown { name: String, nearest: String },
    #[error("{}", t!("keys.not_a_key", keys = .0))]
    NotAKey(String),
    #[error("{}", t!("keys.reserved", keys = .0))]
    Reserved(String),
}

/// Reads qcr's own file or, if there is none, Claude Code's.
pub(super) fn load(qcr_home: &Path, user_home: Option<&Path>) -> (Vec<Binding>, Vec<Problem>) {
    let own = qcr_home.join("keybindings.json");
    let borrowed = user_home.map(|home| home.join(".claude/keybindings.json"));
    let Some(path) = [own.clone()].into_iter().chain(borrowed).find(|path| path.exists()) else {
        return Default::default();
    };
    let (mut bindings, mut problems) = (Vec::new(), Vec::new());
    for entry in read(&path).unwrap_or_else(|mistake| vec![Err(mistake)]) {
        match entry {
            Ok(binding) => bindings.push(binding),
            // Claude Code has actions, contexts and mouse keys that qcr lacks.
            Err(Mistake::Unknown { .. } | Mistake::NotAKey(_) | Mistake::Reserved(_))
                if path != own => {}
            Err(mistake) => problems.push(Problem { path: path.clone(), mistake }),
        }
    }
    (bindings, problems)
}

fn read(path: &Path) -> Result<Vec<Result<Binding, Mistake>>, Mistake> {
    let text = fs::read_to_string(path)?;
    let file: Option<File> = jsonc_parser::parse_to_serde_value(
        text.trim_start_matches('\u{feff}'),
        &Default::default(),
    )?;
    let blocks = file.iter().flat_map(|file| &file.bindings);
    let entries = blocks.flat_map(|block| {
        block.bindings.iter().map(|(keys, action)| binding(&block.context, keys, action.as_deref()))
    });
    Ok(entries.collect())
}

fn binding(context: &str, chord: &str, action: Option<&str>) -> Result<Binding, Mistake> {
    let context = find(context, ACTIONS.iter().map(|row| (format!("{:?}", row.0), row.0)))?;
    let action = action.map(|name| find(name, ACTIONS.iter().map(|row| (row.1.into(), row.2))));
    let action = action.transpose()?;
    let keys = Key::parse_chord(chord).ok_or_else(|| Mistake::NotAKey(chord.into()))?;
    if keys.iter().any(|key| key.is_reserved()) {
        return Err(Mistake::Reserved(chord.into()));
    }
    Ok(Binding { context, keys, action })
}

fn find<T>(name: &str, known: impl Iterator<Item = (String, T)> + Clone) -> Result<T, Mistake> {
    let found = known.clone().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    found.map(|(_, value)| value).ok_or_else(|| {
        let nearest = nearest(name, known.map(|(known, _)| known)).unwrap_or_default();
        Mistake::Unknown { name: name.into(), nearest }
    })
}

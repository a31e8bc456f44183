//! The skills that are compiled in.

use std::path::Path;

use crate::entry::{Entry, Kind, Origin};
use crate::problem::Problem;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../skills/", $name, ".md")))),*] };
}

const SKILLS: [(&str, &str); 7] = files![
    "spec-driven-development",
    "e2e-fix",
    "agent-browser",
    "dogfood",
    "electron",
    "slack",
    "vercel-sandbox"
];

pub fn skills() -> impl Iterator<Item = Result<Entry, Problem>> {
    SKILLS.into_iter().map(|(name, text)| {
        Entry::parse(Kind::Skill, name.into(), text, None, Origin::BuiltIn)
            .map_err(|error| Problem::new(Path::new(name), error))
    })
}

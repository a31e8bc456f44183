//! One skill, command or agent, as its Markdown file defines it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcr_core::paths::Places;
use qcr_core::text::one_line;
use qcr_core::tool::Context;

use crate::files::is_skill_file;
use crate::frontmatter::{Document, FrontmatterError};
use crate::plugins::Plugin;
use crate::template::Values;

const MAX_DESCRIPTION_CHARS: usize = 1_024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Skill,
    Command,
    Agent,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Command, Self::Skill, Self::Agent];

    pub fn word(self) -> &'static str {
        match self {
            Self::Skill => "skill",
            Self::Command => "command",
            Self::Agent => "agent",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Origin {
    Plugin(Arc<Plugin>),
    Project { trusted: bool },
    User,
    BuiltIn,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: Kind,
    /// For a plugin's, `plugin:name`.
    pub name: String,
    /// Its own name and its file's, without the plugin's.
    short_names: [String; 2],
    /// On one line.
    pub description: String,
    pub argument_hint: String,
    /// A person may run it as `/name`.
    pub for_user: bool,
    /// The model is told of it, and may use it.
    pub for_model: bool,
    pub origin: Origin,
    /// `None` if it is built in.
    pub file: Option<PathBuf>,
    pub(crate) max_turns: Option<u32>,
    pub(crate) document: Document,
}

#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error(transparent)]
    Frontmatter(#[from] FrontmatterError),
    #[error("it holds no instructions; write some or remove it")]
    Empty,
    #[error("it is not text; save it as UTF-8")]
    NotText,
}

impl Entry {
    pub(crate) fn parse(
        kind: Kind,
        file_name: String,
        text: &str,
        file: Option<PathBuf>,
        origin: Origin,
    ) -> Result<Self, EntryError> {
        if text.contains('\0') {
            return Err(EntryError::NotText);
        }
        let document = Document::parse(text)?;
        let first_line = document.body.lines().next().ok_or(EntryError::Empty)?;
        let description = document.text("description");
        let description = description.as_deref().unwrap_or(first_line.trim_start_matches('#'));
        let when = document.text("when_to_use").unwrap_or_default();

        // A name is typed after a slash, so it must be one word.
        let is_gap = |c: char| c.is_whitespace() || c.is_control();
        let file_name = file_name.replace(is_gap, "-");
        let own =
            document.text("name").filter(|name| kind != Kind::Command && !name.contains(is_gap));
        let own = own.filter(|name| name.len() <= 100).unwrap_or_else(|| file_name.clone());
        Ok(Self {
            kind,
            name: match &origin {
                Origin::Plugin(plugin) => format!("{}:{own}", plugin.name),
                _ => own.clone(),
            },
            short_names: [own, file_name],
            description: one_line(&format!("{description} {when}"), MAX_DESCRIPTION_CHARS),
            argument_hint: one_line(&document.text("argument-hint").unwrap_or_default(), 200),
            for_user: document.flag("user-invocable")?.unwrap_or(true),
            for_model: document.flag("disable-model-invocation")? != Some(true),
            max_turns: document.count("maxTurns")?,
            origin,
            file,
            document,
        })
    }

    pub fn plugin(&self) -> Option<&Plugin> {
        match &self.origin {
            Origin::Plugin(plugin) => Some(plugin),
            _ => None,
        }
    }

    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let short =
            self.plugin().and_then(|plugin| name.strip_prefix(&plugin.name)?.strip_prefix(':'));
        self.short_names.iter().any(|own| own.eq_ignore_ascii_case(short.unwrap_or(name)))
    }

    pub(crate) fn values(&self, cx: &Context) -> Values {
        let mut variables = self.variables(&cx.places);
        variables.push(("SESSION_ID", cx.session.as_str().into()));
        Values::new(variables)
    }

    /// A skill that has a folder of its own refers to the files in it.
    pub(crate) fn with_folder(&self, text: String) -> String {
        match self.folder().filter(|_| self.file.as_deref().is_some_and(is_skill_file)) {
            Some(folder) => format!("{text}\n\n[This skill's files are in {}]", folder.display()),
            None => text,
        }
    }

    fn folder(&self) -> Option<&Path> {
        self.file.as_deref()?.parent()
    }

    /// What `${CLAUDE_name}` and `${QCR_name}` stand for in its text.
    pub(crate) fn variables(&self, places: &Places) -> Vec<(&'static str, String)> {
        let paths = [
            ("PROJECT_DIR", Some(places.project.as_path())),
            ("SKILL_DIR", self.folder()),
            ("PLUGIN_ROOT", self.plugin().map(|plugin| plugin.root.as_path())),
            ("PLUGIN_DATA", self.plugin().map(|plugin| plugin.data.as_path())),
        ];
        paths
            .into_iter()
            .filter_map(|(name, path)| Some((name, path?.display().to_string())))
            .collect()
    }
}

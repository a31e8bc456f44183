//! The skills, commands and agents that a session can use, in order of precedence.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcr_core::gate::{Effect, Gate, Mode, Verdict};
use qcr_core::paths::Places;
use qcr_core::settings::Settings;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, ToolError, blocking};

use crate::entry::{Entry, Kind, Origin};
use crate::files::{self, children, file_name, inside, is_called, is_skill_file};
use crate::plugins::{self, Plugin};
use crate::problem::{Problem, noting};

/// How deep commands and agents may be sorted into folders. It also ends a loop of links.
const MAX_DEPTH: usize = 3;

#[derive(Default)]
pub struct Catalogue {
    /// The first that answers to a name wins.
    entries: Vec<Entry>,
    pub problems: Vec<Problem>,
}

/// A name that nothing answers to.
#[derive(Debug, thiserror::Error)]
#[error("There is no {kind} called {name:?}. {known}")]
pub struct NotFound {
    kind: &'static str,
    name: String,
    known: String,
}

impl Catalogue {
    /// Reads the files of these kinds as they are now.
    pub fn load(places: &Places, settings: &Settings, kinds: &[Kind]) -> Self {
        let found = plugins::discover(places, settings);
        let mut catalogue = Self { entries: Vec::new(), problems: found.problems.clone() };
        catalogue.problems.extend(plugins::awaiting_trust(places, settings));
        let mut loader = Loader { places, settings, catalogue };
        for plugin in &found.plugins {
            loader.add_plugin(plugin, kinds);
        }
        for (folder, origin) in folders(places, settings) {
            for &kind in kinds {
                loader.add(kind, &folder.join(format!("{}s", kind.word())), &origin);
            }
        }
        if kinds.contains(&Kind::Skill) {
            for entry in crate::builtin::skills() {
                loader.keep(entry);
            }
        }
        loader.catalogue
    }

    /// [`Self::load`] for a session, off the async threads.
    pub(crate) async fn of(cx: &Context, kinds: Vec<Kind>) -> Result<Self, ToolError> {
        let (places, settings) = (cx.places.clone(), cx.settings.clone());
        blocking(move || Ok(Self::load(&places, &settings, &kinds))).await
    }

    pub(crate) fn of_plugin(places: &Places, settings: &Settings, plugin: &Arc<Plugin>) -> Self {
        let mut loader = Loader { places, settings, catalogue: Self::default() };
        loader.add_plugin(plugin, &Kind::ALL);
        loader.catalogue
    }

    /// Each entry that its own name leads to.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| is_same(self.get(entry.kind, &entry.name), entry))
    }

    /// What a person runs with `/name`.
    pub fn command(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.for_user && entry.answers_to(name))
    }

    pub fn commands(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| is_same(self.command(&entry.name), entry))
    }

    fn get(&self, kind: Kind, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.kind == kind && entry.answers_to(name))
    }

    /// The error tells a model what there is.
    pub fn find(&self, kind: Kind, name: &str) -> Result<&Entry, NotFound> {
        self.get(kind, name.trim()).ok_or_else(|| {
            let names = self.entries().filter(|entry| entry.for_model);
            let names: Vec<_> = names.map(|entry| entry.name.as_str()).collect();
            let known = match self.broken(name) {
                Some(problem) => format!("This could not be loaded: {problem}"),
                None if names.is_empty() => "None is defined.".into(),
                None => format!("There are: {}.", names.join(", ")),
            };
            NotFound { kind: kind.word(), name: one_line(name, 100), known }
        })
    }

    /// What is wrong with the file that would have had this name.
    pub fn broken(&self, name: &str) -> Option<&Problem> {
        let name = name.rsplit(':').next()?;
        let mut of_entries = self.problems.iter().filter(|problem| is_markdown(&problem.file));
        of_entries.find(|problem| stem(&problem.file).eq_ignore_ascii_case(name))
    }
}

fn is_same(winner: Option<&Entry>, entry: &Entry) -> bool {
    winner.is_some_and(|winner| std::ptr::eq(winner, entry))
}

/// qcr's own folders come before Claude Code's, and the project's before the user's.
fn folders(places: &Places, settings: &Settings) -> Vec<(PathBuf, Origin)> {
    let users =
        [Some(places.qcr_home.clone()), places.home.as_ref().map(|home| home.join(".claude"))];
    let mut folders = Vec::new();
    for (name, user) in [".qcr", ".claude"].into_iter().zip(users) {
        let project = places.main_project().join(name);
        if Some(&project) != user.as_ref() {
            folders.push((project, Origin::Project { trusted: settings.project_trusted }));
        }
        folders.extend(user.map(|user| (user, Origin::User)));
    }
    folders
}

struct Loader<'a> {
    places: &'a Places,
    settings: &'a Settings,
    catalogue: Catalogue,
}

impl Loader<'_> {
    fn add_plugin(&mut self, plugin: &Arc<Plugin>, kinds: &[Kind]) {
        let origin = Origin::Plugin(plugin.clone());
        for &kind in kinds {
            let paths = match kind {
                Kind::Skill => &plugin.skills,
                Kind::Command => &plugin.commands,
                Kind::Agent => &plugin.agents,
            };
            paths.iter().for_each(|path| self.add(kind, path, &origin));
        }
    }

    /// `path` is one file, one skill's folder, or a folder of those.
    fn add(&mut self, kind: Kind, path: &Path, origin: &Origin) {
        self.walk(kind, path, origin, &[]);
    }

    /// `groups` names the folders that have been entered, the outermost first.
    fn walk(&mut self, kind: Kind, path: &Path, origin: &Origin, groups: &[String]) {
        if is_markdown(path) && !path.is_dir() {
            let entry = self.read(kind, path, origin, groups.get(1..).unwrap_or_default());
            return self.keep(entry);
        }
        let inner = noting(&mut self.catalogue.problems, children(path)).unwrap_or_default();
        let main = inner.iter().find(|file| kind == Kind::Skill && is_skill_file(file));
        let depth = if kind == Kind::Skill { 1 } else { MAX_DEPTH };
        if let Some(main) = main {
            self.walk(kind, main, origin, &[]);
        } else if groups.len() < depth {
            let groups = [groups, &[file_name(path)]].concat();
            for path in inner.iter().filter(|path| !is_called(path, "README.md")) {
                self.walk(kind, path, origin, &groups);
            }
        }
    }

    fn keep(&mut self, entry: Result<Entry, Problem>) {
        let Catalogue { entries, problems } = &mut self.catalogue;
        entries.extend(noting(problems, entry));
    }

    fn read(
        &self,
        kind: Kind,
        file: &Path,
        origin: &Origin,
        groups: &[String],
    ) -> Result<Entry, Problem> {
        let real = match origin {
            Origin::Plugin(plugin) => inside(&plugin.root, file)?,
            _ => file.canonicalize().map_err(Problem::unreadable(file))?,
        };
        // A cloned repository could link a skill to a private file, to have it sent to the model.
        let Self { places, settings, .. } = *self;
        let gate = Gate {
            places,
            permissions: &settings.permissions,
            mode: Mode::ReadOnly,
            granted: &[],
            tool: "",
        };
        if matches!(origin, Origin::Project { .. })
            && gate.judge(&[Effect::Read(real.clone())]) != Verdict::Run
        {
            let cause =
                "it leads out of the project or to a file that may not be read; copy it here";
            return Err(Problem::new(file, cause));
        }
        let text = files::read(&real)?.unwrap_or_default();
        let name = [groups, &[stem(file)]].concat().join(":");
        Entry::parse(kind, name, &text, Some(real), origin.clone())
            .map_err(|error| Problem::new(file, error))
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// The name that a file has by its place.
fn stem(file: &Path) -> String {
    match file.parent() {
        Some(folder) if is_skill_file(file) => file_name(folder),
        _ => file.file_stem().unwrap_or_default().to_string_lossy().into(),
    }
}

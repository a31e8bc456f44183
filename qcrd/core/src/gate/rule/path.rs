//! What stands in the brackets of `Read(docs/**)`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobSet};

use crate::gate::case::{below, fold, is_within};
use crate::paths::{Places, WORKTREES, follow_links};

/// A pattern that matches a directory matches all that it holds.
#[derive(Clone, Debug)]
pub struct PathPattern {
    anchor: Anchor,
    /// The leading names that have no wildcard.
    base: PathBuf,
    /// The rest, which may be empty.
    glob: String,
    /// Made on first use. Settings belong to one session, so the places stay the same.
    binding: OnceLock<Box<Binding>>,
    allowing: OnceLock<Matcher>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Anchor {
    Root,
    Home,
    Project,
    /// A lone name, or a pattern that starts with `**/`.
    AnyDepth,
}

/// A file is the same file in every checkout of the project. The paths are folded.
#[derive(Clone, Debug)]
struct Binding {
    /// Anchored at the main project.
    main: Matcher,
    main_project: String,
    /// Anchored at the session's worktree, if it is in one.
    own: Option<Matcher>,
    worktrees: String,
}

#[derive(Clone, Debug)]
struct Matcher {
    /// Each of these paths is matched with all that it holds.
    trees: Vec<String>,
    /// The glob is tried on what follows any of these.
    bases: Vec<String>,
    glob: GlobSet,
}

impl PathPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.starts_with(['!', '$', '"', '\'']) || text.ends_with(":*") || text.contains('\\') {
            return Err(
                "must hold a path with / between its names, such as docs/** or ~/notes".into()
            );
        }
        let (anchor, rest) = match text.split_once('/') {
            Some(("", rest)) => (Anchor::Root, rest),
            Some(("~", rest)) => (Anchor::Home, rest),
            _ if text == "~" => (Anchor::Home, ""),
            _ if text.starts_with('~') => return Err("may use ~ only for your own home".into()),
            _ if [".", ".."].contains(&text.trim_end_matches('/')) => (Anchor::Project, text),
            None | Some((_, "") | ("**", _)) => (Anchor::AnyDepth, text),
            Some(_) => (Anchor::Project, text),
        };
        let mut names: Vec<_> = rest.split('/').filter(|name| !["", "."].contains(name)).collect();
        if anchor != Anchor::AnyDepth {
            names.pop_if(|name| *name == "**");
        }
        let fixed = names.iter().take_while(|name| !name.contains(['*', '?', '[', '{'])).count();
        if names.iter().skip_while(|name| **name == "..").any(|name| *name == "..") {
            return Err("may use .. only at its start".into());
        }
        let (base, glob) = (names[..fixed].iter().collect(), names[fixed..].join("/"));
        GlobBuilder::new(&glob).build().map_err(|error| format!("is no glob: {}", error.kind()))?;
        Ok(Self { anchor, base, glob, binding: OnceLock::new(), allowing: OnceLock::new() })
    }

    /// In any case of its letters and through links. A lone name counts outside the project too.
    pub fn binds(&self, path: &Path, places: &Places) -> bool {
        let anchored = |project: &Path| {
            let start = self.start(places, project);
            let mut starts: Vec<_> = start.iter().map(fold).collect();
            starts.extend(start.and_then(|start| follow_links(&start).ok()).map(fold));
            starts.dedup();
            self.matcher(starts, vec![fold(project), "/".into()], |text| fold(text))
        };
        let binding = self.binding.get_or_init(|| {
            Box::new(Binding {
                main: anchored(places.main_project()),
                main_project: fold(places.main_project()),
                own: places.source.is_some().then(|| anchored(&places.project)),
                worktrees: fold(places.qcr_home.join(WORKTREES)),
            })
        });
        binding.matches(&fold(path))
    }

    /// A repository decides where its own links lead, so those are not followed.
    pub fn allows(&self, path: &Path, places: &Places) -> bool {
        let matcher = self.allowing.get_or_init(|| {
            let start = self.start(places, &places.project).and_then(|start| match self.anchor {
                Anchor::Root | Anchor::Home if !start.starts_with(&places.project) => {
                    follow_links(&start).ok()
                }
                _ => Some(start),
            });
            let text = |path: &Path| Vec::from_iter(path.to_str().map(String::from));
            let starts = start.as_deref().map(text).unwrap_or_default();
            self.matcher(starts, text(&places.project), str::to_owned)
        });
        path.to_str().is_some_and(|path| matcher.matches(path))
    }

    /// The pattern as if it were a path, wildcards and all.
    pub fn as_path(&self, places: &Places) -> PathBuf {
        let start = self.start(places, &places.project).unwrap_or_default();
        let mut path = follow_links(&start).unwrap_or(start);
        path.extend(Path::new(&self.glob));
        path
    }

    /// `None` if it starts in a home that the session does not have.
    fn start(&self, places: &Places, project: &Path) -> Option<PathBuf> {
        let mut start = match self.anchor {
            Anchor::Root => PathBuf::from("/"),
            Anchor::Home => places.home.clone()?,
            Anchor::Project | Anchor::AnyDepth => project.into(),
        };
        for name in &self.base {
            if name == ".." {
                start.pop();
            } else {
                start.push(name);
            }
        }
        Some(start)
    }

    fn matcher(
        &self,
        starts: Vec<String>,
        anywhere: Vec<String>,
        spell: fn(&str) -> String,
    ) -> Matcher {
        let trees = if self.glob.is_empty() { starts.clone() } else { Vec::new() };
        let (bases, glob) = match self.anchor {
            Anchor::AnyDepth => (anywhere, format!("**/{}{}", self.base.display(), self.glob)),
            _ if self.glob.is_empty() => {
                return Matcher { trees, bases: Vec::new(), glob: GlobSet::empty() };
            }
            _ => (starts, self.glob.clone()),
        };
        let glob = spell(glob.strip_suffix("/**").unwrap_or(&glob));
        let forms = [format!("{glob}/**"), glob]
            .map(|form| GlobBuilder::new(&form).literal_separator(true).build());
        let glob = forms.into_iter().collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        // Parsing has checked the syntax, and a rule is too short to be too large.
        let glob = glob.inspect_err(|error| tracing::error!("a rule's glob is unusable: {error}"));
        Matcher { trees, bases, glob: glob.unwrap_or_default() }
    }
}

impl Binding {
    fn matches(&self, path: &str) -> bool {
        // A checkout lies two names below the folder of worktrees.
        let mut names = below(path, &self.worktrees).unwrap_or_default().splitn(3, '/');
        if names.nth(1).is_none() {
            // A link in the worktree may lead out of it.
            let is_linked =
                |own: &Matcher| !is_within(path, &self.main_project) && own.matches(path);
            return self.main.matches(path) || self.own.as_ref().is_some_and(is_linked);
        }
        let twin = format!("{}/{}", self.main_project, names.next().unwrap_or_default());
        self.main.matches(twin.trim_end_matches('/'))
            || self.own.as_ref().unwrap_or(&self.main).matches(path)
    }
}

impl Matcher {
    fn matches(&self, path: &str) -> bool {
        // Only the first base that holds the path counts, so that `tmp` does not match a project in /tmp.
        let rest = self.bases.iter().find_map(|base| below(path, base));
        rest.is_some_and(|rest| self.glob.is_match(rest))
            || self.trees.iter().any(|tree| below(path, tree).is_some())
    }
}

//! What the sandbox of the workspace mode allows in one session.

mod blocked;
mod git;
mod rules;
mod secrets;
mod stand_ins;

use std::fs;
use std::path::{Component, Path, PathBuf};

use qcr_core::gate::Mode;
use qcr_core::paths::follow_links;
use qcr_core::tool::{Context, ToolError};
use qcr_exec::{Access, Blank, Confinement, Policy, Sandbox};

pub use self::blocked::explain_block;

/// The sandbox for this session's commands, if its mode wants one and one can be had.
pub fn find(cx: &Context) -> Option<Sandbox> {
    if cx.mode != Mode::Workspace {
        return None;
    }
    let places = &cx.places;
    // Writing anywhere in the home directory, with its start-up files, is no confinement.
    if places.home.as_ref().is_some_and(|home| home.starts_with(&places.project)) {
        tracing::info!("commands will ask, since the project holds the home directory");
        return None;
    }
    Sandbox::find(cx.env.get("PATH").unwrap_or_default(), writable(cx))
        .inspect_err(|error| {
            tracing::info!("commands will ask, since there is no sandbox: {error}")
        })
        .ok()
}

/// Prepares the sandbox for one command, from the files as they are now. It blocks.
pub fn confine(sandbox: &Sandbox, cx: &Context) -> Result<Confinement, ToolError> {
    sandbox.confine(policy(cx)?).map_err(not_set_up)
}

/// Where the file lies that the session's commands know as `path`, if it is only in their own /tmp.
pub fn private_file(path: &Path, cx: &Context) -> Option<PathBuf> {
    let own = temp(cx).join(path.strip_prefix("/tmp").ok()?);
    (!path.exists() && own.exists()).then_some(own)
}

/// Here it is deleted with the session, and the file tools may read it.
fn temp(cx: &Context) -> PathBuf {
    cx.places.outputs.join("tmp")
}

fn not_set_up(error: impl std::fmt::Display) -> ToolError {
    ToolError::Failed(format!(
        "The command was not run, as its sandbox cannot be set up: {error}. {}",
        blocked::WAY_OUT
    ))
}

fn policy(cx: &Context) -> Result<Policy, ToolError> {
    let (places, settings) = (&cx.places, &cx.settings.sandbox);
    let temp = temp(cx);
    fs::create_dir_all(&temp).map_err(ToolError::at(&temp))?;
    let mut policy = Policy::new(temp);
    policy.set(places.outputs.clone(), Access::Read);
    writable(cx).into_iter().for_each(|path| policy.set(path, Access::Write));

    let readable = loosened(&settings.readable, cx);
    let secrets = secrets::find(cx).into_iter();
    let secrets = secrets.filter(|path| !readable.iter().any(|listed| path.starts_with(listed)));
    let listed = settings.hidden.iter().flat_map(|listed| in_each_checkout(listed, cx));
    let hidden: Vec<_> = secrets.chain(listed).chain([places.qcr_home.clone()]).collect();
    hidden.iter().for_each(|path| policy.set(path.clone(), Access::Hidden));
    for path in readable {
        if policy.access(&path) == Access::Hidden && !path.starts_with(&places.qcr_home) {
            policy.set(path, Access::Read);
        }
    }

    // Skills and plugins bring programs. A link could lead to what is hidden, so it opens nothing.
    for folder in
        places.skill_folders().filter(|it| it.canonicalize().is_ok_and(|real| real == *it))
    {
        policy.set(folder, Access::Read);
    }

    git::add_to(&mut policy, places)?;
    freeze(&mut policy, places.project.join(".qcr"), Blank::Directory);
    // Dotfiles are often links into a repository, which may be this one.
    for file in [places.project_settings(), places.user_settings(), places.user_memory()] {
        if let Ok(target) = file.canonicalize() {
            policy.freeze(target, Blank::File("{}"));
        }
    }
    rules::add_to(&mut policy, cx);
    stand_ins::add_to(&mut policy, &hidden, places).map_err(not_set_up)?;
    Ok(policy)
}

/// Freezes `path`, or the first directory on the way to it that does not exist.
fn freeze(policy: &mut Policy, path: PathBuf, blank: Blank) {
    match path.ancestors().skip(1).take_while(|above| !above.exists()).last() {
        Some(absent) => policy.freeze(absent.into(), Blank::Directory),
        None => policy.freeze(path, blank),
    }
}

fn writable(cx: &Context) -> Vec<PathBuf> {
    let mut paths = loosened(&cx.settings.sandbox.writable, cx);
    paths.push(cx.places.project.clone());
    paths
}

/// The places that a loosening setting names. A link in the project does not count, since a command
/// could point it anywhere.
fn loosened(listed: &[String], cx: &Context) -> Vec<PathBuf> {
    let resolve = |listed: &String| {
        let path = expand(listed, &cx.places.project, cx)?;
        let inner = path.strip_prefix(&cx.places.project).ok();
        let is_inside = inner.is_some_and(|inner| !inner.starts_with(Component::ParentDir));
        follow_links(&path).ok().filter(|real| !is_inside || *real == path)
    };
    listed.iter().filter_map(resolve).collect()
}

/// What is hidden in a worktree or in the project that it came from is hidden in both.
fn in_each_checkout(listed: &str, cx: &Context) -> Vec<PathBuf> {
    let (project, main) = (&cx.places.project, cx.places.main_project());
    let at_home = expand(listed, main, cx);
    let twin = at_home.as_ref().and_then(|path| Some(project.join(path.strip_prefix(main).ok()?)));
    let mut paths: Vec<_> =
        [at_home, twin].into_iter().flatten().filter_map(|path| follow_links(&path).ok()).collect();
    paths.dedup();
    paths
}

fn expand(listed: &str, project: &Path, cx: &Context) -> Option<PathBuf> {
    match Path::new(listed).strip_prefix("~") {
        Ok(rest) => Some(cx.places.home.as_ref()?.join(rest)),
        Err(_) => Some(project.join(listed)),
    }
}

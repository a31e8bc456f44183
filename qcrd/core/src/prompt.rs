//! Assembles the system prompt: qcr's own words, then the user's and the project's instructions.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::files::read_text;
use crate::gate::{Effect, Gate, Mode, Verdict};
use crate::model::SystemPrompt;
use crate::paths::{Places, follow_links};
use crate::settings::Settings;

const BASE: &str = include_str!("prompt.md");
const MAX_FILE_BYTES: u64 = 100 * 1024;
/// In each directory, the first of these that exists.
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "AGENT.md", "CLAUDE.md"];

pub struct Briefing {
    pub prompt: SystemPrompt,
    /// Files that were left out or cut, for the user.
    pub warnings: Vec<String>,
}

pub struct Sources<'a> {
    pub places: &'a Places,
    pub settings: &'a Settings,
    pub deferred_tools: &'a [&'a str],
    /// Lists of skills, agents and the like.
    pub extensions: &'a [String],
    /// From a memory service.
    pub recalled: Option<&'a str>,
    /// `--system-prompt`.
    pub system_prompt: Option<&'a str>,
}

pub fn assemble(sources: &Sources<'_>) -> Briefing {
    let Sources { places, settings, .. } = *sources;
    let (os, cwd) = (std::env::consts::OS, places.cwd.display());
    let sections = vec![format!("Working directory: {cwd}\nSystem: {os}")];
    let mut draft = Draft { places, settings, sections, warnings: Vec::new() };

    draft.add("memory", &places.user_memory());
    if places.project_memory() != places.user_memory() {
        draft.add_from_project("memory", &places.project_memory());
    }
    let directories: Vec<_> =
        places.cwd.ancestors().take_while(|dir| dir.starts_with(&places.project)).collect();
    for directory in directories.into_iter().rev() {
        let plain_memory = Some(directory.join("QCR.md")).filter(|p| *p != places.user_memory());
        let instructions =
            INSTRUCTION_FILES.iter().map(|name| directory.join(name)).find(|p| p.exists());
        for path in plain_memory.into_iter().chain(instructions) {
            draft.add_from_project("instructions", &path);
        }
    }
    draft.sections.extend(sources.recalled.map(String::from));
    let steering = places.main_project().join(".qcr/steering");
    match markdown_files(&steering) {
        Ok(files) => files.iter().for_each(|path| draft.add_from_project("steering", path)),
        Err(error) => draft.warn(&steering, &format!("was left out: {error}")),
    }

    draft.sections.extend_from_slice(sources.extensions);
    if !sources.deferred_tools.is_empty() {
        let names = sources.deferred_tools.join(", ");
        draft
            .sections
            .push(format!("<available-deferred-tools>{names}</available-deferred-tools>"));
    }
    let custom = [settings.custom_instructions.as_deref(), sources.system_prompt];
    let custom = custom.into_iter().flatten().map(str::trim).filter(|text| !text.is_empty());
    draft.sections.extend(custom.map(String::from));
    let prompt =
        SystemPrompt { base: BASE.trim_end().into(), project: draft.sections.join("\n\n") };
    Briefing { prompt, warnings: draft.warnings }
}

struct Draft<'a> {
    places: &'a Places,
    settings: &'a Settings,
    sections: Vec<String>,
    warnings: Vec<String>,
}

impl Draft<'_> {
    /// A cloned repository could link AGENTS.md to a private file, to have it sent to the model.
    fn add_from_project(&mut self, tag: &str, path: &Path) {
        if !path.exists() {
            return;
        }
        let gate = Gate {
            places: self.places,
            mode: Mode::ReadOnly,
            granted: &[],
            permissions: &self.settings.permissions,
            tool: "",
        };
        match follow_links(path).map(|real| gate.judge(&[Effect::Read(real)])) {
            Ok(Verdict::Run) => self.add(tag, path),
            Ok(_) => {
                self.warn(path, "was left out: it leads to a secret file or out of the project")
            }
            Err(error) => self.warn(path, &format!("was left out: {error}")),
        }
    }

    fn add(&mut self, tag: &str, path: &Path) {
        let file = match read_text(path, MAX_FILE_BYTES) {
            Ok(Some(file)) => file,
            Ok(None) => return,
            Err(error) => return self.warn(path, &format!("was left out: {error}")),
        };
        if file.cut {
            self.warn(path, "is over 100 KB, so the model sees only its start; shorten it");
        }
        let text = file.text.trim().replace("\r\n", "\n");
        if !text.is_empty() {
            let name = self.places.show(path);
            self.sections.push(format!("<{tag} file={name:?}>\n{text}\n</{tag}>"));
        }
    }

    fn warn(&mut self, path: &Path, problem: &str) {
        self.warnings.push(format!("{} {problem}", path.display()));
    }
}

fn markdown_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    if !directory.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(directory)?.map(|entry| entry.map(|entry| entry.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|ext| ext.eq_ignore_ascii_case("md")));
    files.sort();
    Ok(files)
}

//! The servers that qcr knows of or the user has set up, and which of them serves a file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use qcr_core::settings::LspServerSettings;
use qcr_core::tool::{Context, ToolError};
use serde::Deserialize;
use serde_json::Value;

use crate::support::command::find_program;

#[derive(Deserialize)]
struct Known {
    /// In order of preference.
    servers: Vec<(String, LspServerSettings)>,
    /// The extensions of each language that is not named after its extension.
    languages: BTreeMap<String, Vec<String>>,
}

#[expect(clippy::expect_used, reason = "the file is compiled in, and every test of Lsp reads it")]
static KNOWN: LazyLock<Known> =
    LazyLock::new(|| serde_json::from_str(include_str!("servers.json")).expect("valid JSON"));

/// One server, with the user's settings laid over what qcr knows of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub command: String,
    pub initialization_options: Option<Value>,
    pub settings: Option<Value>,
    pub ready_messages: Vec<String>,
    extensions: Vec<String>,
    language_id: Option<String>,
}

struct Entry<'a> {
    name: &'a str,
    spec: Spec,
    /// The user wrote the command, so it is run as it is rather than looked for.
    configured: bool,
}

impl Spec {
    pub fn serves(&self, file: &Path) -> bool {
        let extension = extension(file);
        self.extensions.iter().any(|own| own.trim_start_matches('.') == extension)
    }

    pub fn language_of(&self, file: &Path) -> String {
        let extension = extension(file);
        let known = KNOWN.languages.iter().find(|(_, all)| all.iter().any(|one| one == extension));
        self.language_id.as_ref().or(known.map(|(id, _)| id)).map_or(extension, |id| id).into()
    }
}

/// The first installed server for `file`. The user's own come first.
pub fn for_file(file: &Path, cx: &Context) -> Result<Spec, ToolError> {
    let mut missing = Vec::new();
    for Entry { name, spec, configured } in entries(cx).filter(|entry| entry.spec.serves(file)) {
        let program = program(&spec.command);
        if program.is_empty() {
            let problem = format!("The setting lsp.servers.{name} needs a `command`.");
            return Err(ToolError::Failed(problem));
        }
        if configured || find_program(program, cx).is_some() {
            return Ok(spec);
        }
        missing.push(program.to_owned());
    }
    let cause = match missing.is_empty() {
        true => "none is known for this kind of file".into(),
        false => format!("PATH has no {}", missing.join(" or ")),
    };
    Err(ToolError::Failed(format!(
        "There is no language server for {}: {cause}. Give server_command or use Grep; the user \
         can add a server under lsp.servers in the settings.",
        cx.places.show(file)
    )))
}

/// The server that `line` starts. A known one keeps its options, and its bare name gets its flags.
pub fn for_command(line: &str, cx: &Context) -> Spec {
    let is_meant =
        |entry: &Entry| entry.name == line || program(&entry.spec.command) == program(line);
    let exact = entries(cx).find(|entry| entry.spec.command == line);
    match exact.or_else(|| entries(cx).find(is_meant)).map(|entry| entry.spec) {
        Some(spec) if !line.contains([' ', '/']) && !spec.command.is_empty() => spec,
        known => Spec { command: line.into(), ..known.unwrap_or_default() },
    }
}

fn entries(cx: &Context) -> impl Iterator<Item = Entry<'_>> {
    let own = &cx.settings.lsp.servers;
    let others = KNOWN.servers.iter().map(|(name, _)| name).filter(|name| !own.contains_key(*name));
    own.keys().chain(others).filter_map(|name| {
        let known = KNOWN.servers.iter().find(|(known, _)| known == name);
        let known = known.map(|(_, server)| server.clone()).unwrap_or_default();
        let own = own.get(name).cloned().unwrap_or_default();
        let configured = own.command.is_some();
        let spec = Spec {
            command: own.command.or(known.command).unwrap_or_default(),
            initialization_options: own.initialization_options.or(known.initialization_options),
            settings: own.settings.or(known.settings),
            ready_messages: own.ready_messages.or(known.ready_messages).unwrap_or_default(),
            extensions: own.extensions.or(known.extensions).unwrap_or_default(),
            language_id: own.language_id.or(known.language_id),
        };
        (own.enabled != Some(false)).then_some(Entry { name, spec, configured })
    })
}

/// The name of the program that a command line starts with, without its directory.
fn program(line: &str) -> &str {
    let word = line.split_whitespace().next().unwrap_or_default();
    word.rsplit_once('/').map_or(word, |(_, name)| name)
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

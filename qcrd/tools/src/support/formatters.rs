//! The formatters that qcr knows, and how each is run as a filter.

use std::path::{Path, PathBuf};

use qcr_core::files::read_text;
use qcr_core::tool::Context;

use super::command::find_program;

/// Where a project keeps its own copies, which come before those on `PATH`.
const PROJECT_BINS: &[&str] = &["node_modules/.bin", ".venv/bin"];
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

pub struct Formatter {
    pub name: &'static str,
    extensions: &'static str,
    /// `{file}` and `{edition}` are filled in.
    arguments: &'static [&'static str],
    /// Files in a repository can make it run code: plugins, or a toolchain of their own.
    pub loads_code: bool,
}

/// Where two take one extension, the first that is installed is used.
const FORMATTERS: &[Formatter] = &[
    Formatter {
        name: "rustfmt",
        extensions: "rs",
        arguments: &["--edition", "{edition}"],
        loads_code: true,
    },
    Formatter {
        name: "prettier",
        extensions: "cjs css cts html js json jsonc jsx less md mjs mts scss ts tsx vue yaml yml",
        arguments: &["--stdin-filepath", "{file}"],
        loads_code: true,
    },
    plain("ruff", "py pyi", &["format", "--no-cache", "--stdin-filename", "{file}"]),
    plain("black", "py pyi", &["--quiet", "--stdin-filename", "{file}", "-"]),
    plain("gofmt", "go", &[]),
    plain("clang-format", "c cc cpp cxx h hh hpp", &["--assume-filename={file}"]),
    plain("shfmt", "bash sh", &["--filename", "{file}"]),
    plain("taplo", "toml", &["fmt", "--stdin-filepath", "{file}", "-"]),
    plain("stylua", "lua", &["--search-parent-directories", "--stdin-filepath", "{file}", "-"]),
];

const fn plain(
    name: &'static str,
    extensions: &'static str,
    arguments: &'static [&'static str],
) -> Formatter {
    Formatter { name, extensions, arguments, loads_code: false }
}

pub fn for_extension(extension: &str) -> impl Iterator<Item = &'static Formatter> {
    FORMATTERS.iter().filter(move |it| it.extensions.split(' ').any(|own| own == extension))
}

/// The one that `words` name with no options of their own, as `black` and `ruff format` do.
pub fn named(words: &[String]) -> Option<&'static Formatter> {
    FORMATTERS.iter().find(|it| match words {
        [name] => name == it.name,
        [name, verb] => {
            name == it.name && !verb.starts_with('-') && it.arguments.starts_with(&[verb])
        }
        _ => false,
    })
}

impl Formatter {
    pub fn find(&self, cx: &Context) -> Option<PathBuf> {
        let mut own = PROJECT_BINS.iter().map(|bin| cx.places.project.join(bin).join(self.name));
        own.find(|path| path.is_file()).or_else(|| find_program(self.name, cx))
    }

    pub fn arguments(&self, file: &Path) -> impl Iterator<Item = String> {
        self.arguments.iter().map(move |word| match *word {
            "{edition}" => edition(file),
            word => word.replace("{file}", &file.to_string_lossy()),
        })
    }

    /// Most look for their ignore files where they start. rustfmt is not told the file's name, so it
    /// looks for its settings there.
    pub fn directory<'a>(&self, file: &'a Path, project: &'a Path) -> &'a Path {
        let at_top = file.starts_with(project) && self.name != "rustfmt";
        file.parent().filter(|_| !at_top).unwrap_or(project)
    }
}

/// The edition that `cargo fmt` would pass. By itself rustfmt assumes 2015, and fails on `async`.
fn edition(file: &Path) -> String {
    let in_manifest = |directory: &Path| {
        // A manifest that cannot be read is cargo's to complain about.
        let manifest = read_text(&directory.join("Cargo.toml"), MAX_MANIFEST_BYTES).ok()??;
        manifest.text.lines().find_map(|line| {
            let value = line.trim().strip_prefix("edition")?.trim_start().strip_prefix('=')?;
            value.split(['"', '\'']).nth(1)?.parse::<u16>().ok()
        })
    };
    file.ancestors().skip(1).find_map(in_manifest).unwrap_or(2021).to_string()
}

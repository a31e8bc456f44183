//! Editing the draft in the user's own editor.

use std::process::ExitStatus;
use std::{env, fs, io};

use rust_i18n::t;
use tokio::process::Command;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("{}", t!("editor.unusable", cause = .0))]
    File(#[from] io::Error),
    #[error("{}", t!("editor.failed", editor = .editor, status = .status))]
    Failed { editor: String, status: ExitStatus },
}

pub async fn edit(draft: &str) -> Result<String, EditError> {
    let chosen =
        ["VISUAL", "EDITOR"].into_iter().flat_map(env::var).find(|name| !name.trim().is_empty());
    let editor = chosen.unwrap_or_else(|| "vi".into());
    let file = tempfile::Builder::new().prefix("qcr-prompt-").suffix(".md").tempfile()?;
    fs::write(&file, draft)?;
    // The variable may hold arguments and quotes, so the shell reads it, as it does for git.
    let mut command = Command::new("/bin/sh");
    let status =
        command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status().await?;
    if !status.success() {
        return Err(EditError::Failed { editor, status });
    }
    Ok(String::from_utf8_lossy(&fs::read(&file)?).trim_end().into())
}

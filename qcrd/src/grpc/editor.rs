//! What the user's editor shows, as words for the model.

use qcr_core::gate::{Gate, Mode};
use qcr_core::id::SessionId;
use qcr_core::settings;
use qcr_proto::v1::OpenFile;
use tonic::Status;

use super::status::status;
use crate::sessions::{SessionError, Sessions};

const MAX_FILES: usize = 20;
const MAX_PATH_BYTES: usize = 4096;
/// For all selections of one prompt together.
const MAX_SELECTED_BYTES: usize = 64 << 10;

/// Secrets are left out here, before the prompt is stored.
pub fn describe(sessions: &Sessions, id: &SessionId, files: &[OpenFile]) -> Result<String, Status> {
    if files.len() > MAX_FILES {
        return Err(Status::invalid_argument(format!(
            "a prompt carries at most {MAX_FILES} open files"
        )));
    }
    let summary = sessions.row(id)?.summary;
    let env = sessions.environments().get(id).map_err(status)?.variables;
    let places = sessions.workshop().places(id, &summary.directory, &summary.project, &env);
    let loaded =
        settings::load(&places, &env).map_err(|error| SessionError::Setup(error.into()))?;
    // Having a file open is no yes, whatever the session's mode.
    let (mode, settings) = (Mode::Suggest, &loaded.settings);
    let gate = Gate {
        places: &places,
        mode,
        granted: &[],
        permissions: &settings.permissions,
        tool: "ReadFile",
    };

    let mut text = String::from("<editor>\nOpen in the user's editor, and perhaps unrelated:\n");
    let mut room = MAX_SELECTED_BYTES;
    for file in files {
        if file.path.is_empty() || file.path.len() > MAX_PATH_BYTES || file.path.contains('\0') {
            return Err(Status::invalid_argument("each open file needs a path, of up to 4 KiB"));
        }
        let path = places
            .resolve(&file.path)
            .map_err(|error| Status::invalid_argument(format!("an open file's path: {error}")))?;
        let named = format!("file path={:?}{}", places.show(&path), lines(file));
        text += &if file.selection.is_empty() {
            format!("<{named}/>\n")
        } else if !gate.may_search(&path) || !gate.may_search(&places.cwd.join(&file.path)) {
            format!("<{named} selection=\"left out, as the file may hold secrets\"/>\n")
        } else {
            let kept = &file.selection[..file.selection.floor_char_boundary(room)];
            room -= kept.len();
            let state = if kept.len() < file.selection.len() { "its start only" } else { "whole" };
            format!("<{named} selection={state:?}>\n{kept}\n</file>\n")
        };
    }
    Ok(text + "</editor>")
}

fn lines(file: &OpenFile) -> String {
    match (file.first_line, file.last_line) {
        (0, _) => String::new(),
        (first, last) if last <= first => format!(" line=\"{first}\""),
        (first, last) => format!(" lines=\"{first}-{last}\""),
    }
}

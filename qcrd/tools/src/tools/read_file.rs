use std::io::{self, BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use qcr_core::gate::Effect;
use qcr_core::image;
use qcr_core::text::head;
use qcr_core::tool::{Context, Intent, Output, Stamp, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::sandbox;
use crate::support::cancel::{Cancel, cancellable};
use crate::support::file::{self, MAX_FILE_BYTES, SNIFF_BYTES};
use crate::support::lines::without_ending;
use crate::support::report::{self, MAX_BODY_BYTES, count};

const MAX_LINES: usize = 2_000;
/// For a line among others. One that is asked for alone may fill the answer.
const MAX_LINE_CHARS: usize = 2_000;

pub struct ReadFile;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// From 1
    #[serde(alias = "offset")]
    start_line: Option<usize>,
    /// Inclusive
    end_line: Option<i64>,
    /// A number of lines, which models bring along with `offset` from other agents.
    #[schemars(skip)]
    limit: Option<usize>,
}

impl Args {
    fn lines(&self) -> Result<RangeInclusive<usize>, ToolError> {
        let first = self.start_line.unwrap_or(1).max(1);
        let last = match self.end_line {
            None | Some(-1) => usize::MAX,
            Some(last) => usize::try_from(last).unwrap_or(0),
        };
        let last = last.min(self.limit.map_or(last, |limit| (first - 1).saturating_add(limit)));
        if last < first {
            return Err(ToolError::Arguments(format!(
                "the range ends before line {first}, its start"
            )));
        }
        Ok(first..=last)
    }
}

impl Tool for ReadFile {
    type Args = Args;
    const NAME: &'static str = "ReadFile";
    const DESCRIPTION: &'static str = "Read up to 2000 lines of a text file, or see an image. \
        The number and tab before each line are not in the file.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        if let Some(own) = sandbox::private_file(&cx.resolve(&args.path)?, cx) {
            return Err(ToolError::Failed(format!(
                "The sandbox has a /tmp of its own. Read that file as {}",
                own.display()
            )));
        }
        report::on_path(&args.path, Effect::Read, cx)
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| read(&cx.resolve(&args.path)?, args.lines()?, &cx, cancel)).await
    }
}

fn read(
    path: &Path,
    lines: RangeInclusive<usize>,
    cx: &Context,
    cancel: &Cancel,
) -> Result<Output, ToolError> {
    let (file, metadata) = file::open(path, &file::options()).map_err(file::failure(path))?;
    // A file that could be changed is read whole, for its stamp. A larger one is streamed.
    let whole = metadata.len() <= MAX_FILE_BYTES;
    let limit = if whole { MAX_FILE_BYTES } else { SNIFF_BYTES as u64 };
    let start = file::read_start(&file, &metadata, limit).map_err(ToolError::at(path))?;

    let content = if file::is_binary(&start) {
        image::checked(&start, metadata.len(), &cx.places.show(path))?
    } else {
        let bytes = cancel.guard(start.as_slice().chain(&file));
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        numbered(BufReader::new(text), lines).map_err(ToolError::at(path))?.into()
    };
    let seen = whole.then(|| (path.to_owned(), Stamp::of(&start))).into_iter().collect();
    Ok(Output { content, seen, ..Output::default() })
}

fn numbered(mut text: impl BufRead, lines: RangeInclusive<usize>) -> io::Result<String> {
    let (first, last) = lines.into_inner();
    let mut number = 0;
    while number + 1 < first && text.skip_until(b'\n')? > 0 {
        number += 1;
    }

    let width = if first == last { MAX_BODY_BYTES } else { MAX_LINE_CHARS };
    // Enough for `width` characters of any size, and to show that more follow.
    let room = 4 * width + 8;
    let (mut body, mut line) = (String::new(), Vec::new());
    let (mut any_cut, mut any_invalid, mut more) = (false, false, false);
    while number < last && !more {
        line.clear();
        if text.by_ref().take(room as u64).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let content = without_ending(&line);
        let decoded = String::from_utf8_lossy(content);
        let shown = head(&decoded, width);
        more = !body.is_empty() && body.len() + shown.len() > MAX_BODY_BYTES
            || number + 1 - first >= MAX_LINES;
        if more {
            break;
        }
        number += 1;
        let cut = shown.len() < decoded.len();
        any_cut |= cut;
        any_invalid |= !content.starts_with(shown.as_bytes());
        body.extend([number.to_string().as_str(), "\t", shown, if cut { "[…]\n" } else { "\n" }]);
        if line.len() == room && !line.ends_with(b"\n") {
            // The end of a line of gigabytes is not worth waiting for.
            more = text.by_ref().take(MAX_FILE_BYTES).skip_until(b'\n')? as u64 == MAX_FILE_BYTES;
        }
    }

    if body.is_empty() {
        return match number {
            0 => Ok("[The file is empty]".into()),
            _ => Err(io::Error::other(format!("it has only {}", count(number, "line")))),
        };
    }
    if any_cut {
        let how = if first == last { "Use Shell" } else { "Read such a line alone" };
        body += &format!("[Lines that end in […] are cut at {width} characters. {how} for more]\n");
    }
    if any_invalid {
        body +=
            "[The file is not UTF-8: \u{FFFD} stands for other bytes. Keep them out of edits]\n";
    }
    if more {
        body += &format!("[The file goes on. Continue with start_line {}]\n", number + 1);
    }
    Ok(body)
}

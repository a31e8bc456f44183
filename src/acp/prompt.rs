//! From an editor's content blocks to a prompt.

use std::path::Path;

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, EmbeddedResourceResource};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use qcr_proto::v1::PromptRequest;

use super::markdown::fenced;
use super::wire::invalid;

pub fn compose(blocks: Vec<ContentBlock>, directory: &str) -> acp::Result<PromptRequest> {
    let mut prompt = PromptRequest::default();
    for block in blocks {
        let words = match block {
            ContentBlock::Text(block) => block.text,
            // The daemon attaches the file, under the same rules as one that is typed.
            ContentBlock::ResourceLink(link) => match file(&link.uri, directory) {
                Some((path, part)) if !path.contains('"') => format!("@\"{path}\"{part}"),
                _ => format!("{} ({})", link.name, link.uri),
            },
            ContentBlock::Image(image) => {
                prompt.images.push(decode(&image.data)?);
                continue;
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                // It may be an unsaved buffer, so the file is not read.
                EmbeddedResourceResource::TextResourceContents(given) => {
                    let name = file(&given.uri, directory);
                    let name = name.map_or(given.uri, |(path, part)| path + &part);
                    let gap = if prompt.data.is_empty() { "" } else { "\n\n" };
                    prompt.data += &format!("{gap}{name}:\n{}", fenced(&given.text));
                    name
                }
                EmbeddedResourceResource::BlobResourceContents(given) => {
                    prompt.images.push(decode(&given.blob)?);
                    continue;
                }
                _ => return Err(unsupported()),
            },
            _ => return Err(unsupported()),
        };
        let touches = |c: char| !c.is_whitespace();
        if prompt.text.ends_with(touches) && words.starts_with(touches) {
            prompt.text.push(' ');
        }
        prompt.text += &words;
    }
    Ok(prompt)
}

/// The path in a `file:` URI, and the part of the file that it names, such as " (L3:9)".
fn file(uri: &str, directory: &str) -> Option<(String, String)> {
    let rest = uri.strip_prefix("file://")?;
    let rest = rest.strip_prefix("localhost").unwrap_or(rest);
    // Some editors write the path as it is, with no escapes.
    let (path, part) = if Path::new(rest).exists() {
        (rest.into(), String::new())
    } else {
        let part = rest.split_once('#').map(|(_, part)| format!(" ({part})"));
        let path = percent_decode_str(rest.split(['?', '#']).next()?).decode_utf8().ok()?;
        (path, part.unwrap_or_default())
    };
    let path = Some(Path::new(&*path)).filter(|path| path.is_absolute())?;
    let inner = path.strip_prefix(directory).ok().and_then(Path::to_str);
    let inner = inner.filter(|inner| !inner.is_empty() && !inner.starts_with('~'));
    Some((inner.or(path.to_str())?.into(), part))
}

fn decode(image: &str) -> acp::Result<Vec<u8>> {
    let compact: String = image.split_ascii_whitespace().collect();
    BASE64_STANDARD
        .decode(compact)
        .map_err(|error| invalid(format!("an image is not base64: {error}")))
}

fn unsupported() -> acp::Error {
    invalid("a prompt takes text, links, files and images; leave the rest out")
}

//! A server's content blocks, as text and images for the model.

use base64::prelude::{BASE64_STANDARD, Engine};
use qcr_core::message::Content;
use serde_json::Value;

const MAX_IMAGES: usize = 10;

/// Of a tool's result, or of a resource that was read.
pub fn of_result(result: &Value) -> Content {
    let mut content = Content::default();
    items(&result["content"]).for_each(|block| add_block(&mut content, block));
    items(&result["contents"]).for_each(|resource| add_resource(&mut content, resource));
    // Servers are meant to repeat it as text, but need not.
    if let Some(structured) = result.get("structuredContent").filter(|value| !value.is_null())
        && !items(&result["content"]).any(|block| block["type"] == "text")
    {
        add_text(&mut content, &structured.to_string());
    }
    if content.text.is_empty() {
        content.text = "(no content)".into();
    }
    content
}

/// A prompt's messages as one text, since it stands in for one message of the user's.
pub fn of_prompt(prompt: &Value) -> String {
    let mut content = Content::default();
    for message in items(&prompt["messages"]) {
        if message["role"] == "assistant" {
            add_text(&mut content, "[as the assistant]");
        }
        add_block(&mut content, &message["content"]);
    }
    content.text
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

fn add_block(content: &mut Content, block: &Value) {
    match text(block, "type") {
        "text" => add_text(content, text(block, "text")),
        "image" | "audio" => add_bytes(content, text(block, "data"), text(block, "mimeType")),
        "resource" => add_resource(content, &block["resource"]),
        _ => add_text(content, &block.to_string()),
    }
}

fn add_resource(content: &mut Content, resource: &Value) {
    add_text(content, &format!("[{}]", text(resource, "uri")));
    match resource["blob"].as_str() {
        Some(blob) => add_bytes(content, blob, text(resource, "mimeType")),
        None => add_text(content, text(resource, "text")),
    }
}

fn add_bytes(content: &mut Content, base64: &str, kind: &str) {
    let Ok(bytes) = BASE64_STANDARD.decode(base64) else {
        return add_text(content, &format!("[{kind} data that is not valid base64]"));
    };
    match qcr_core::image::checked(&bytes, bytes.len() as u64, "image") {
        Ok(image) if content.images.len() < MAX_IMAGES => {
            add_text(content, &image.text);
            content.images.extend(image.images);
        }
        _ if kind.starts_with("text/") => add_text(content, &String::from_utf8_lossy(&bytes)),
        _ => add_text(content, &format!("[{} bytes of {kind}, not shown]", bytes.len())),
    }
}

fn add_text(content: &mut Content, text: &str) {
    if !content.text.is_empty() {
        content.text.push('\n');
    }
    content.text.push_str(text);
}

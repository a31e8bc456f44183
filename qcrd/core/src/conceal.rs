//! Keeping secrets out of settings that are shown.

use serde_json::Value;

pub(crate) const HIDDEN: &str = "[hidden]";
/// Below the top level, these hold whatever the user likes, which is often a key.
const FREE_FORM: &[&str] = &["body", "env", "headers", "initialization_options", "settings"];
const SECRET_ENDINGS: &[&str] = &["api_key", "password", "secret", "token", "webhook"];

/// All settings, with a mark in the place of each text that may be a secret.
pub fn concealed(mut values: Value) -> Value {
    let sections = values.as_object_mut().into_iter().flat_map(|all| all.values_mut());
    sections.for_each(|section| hide(section, false));
    values
}

/// `text`, unless it is a URL that may hold a password or a key.
pub fn concealed_word(text: &str) -> &str {
    let is_url = text.contains("://") && !text.contains(char::is_whitespace);
    if is_url && text.contains(['@', '?']) { HIDDEN } else { text }
}

fn hide(value: &mut Value, is_secret: bool) {
    match value {
        Value::Object(values) => {
            for (name, value) in values {
                let name = name.to_ascii_lowercase();
                let is_named_so = FREE_FORM.contains(&name.as_str())
                    || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
                hide(value, is_secret || is_named_so);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, is_secret)),
        Value::String(text) => *text = if is_secret { HIDDEN } else { concealed_word(text) }.into(),
        _ => {}
    }
}

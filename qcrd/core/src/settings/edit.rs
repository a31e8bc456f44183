//! Changing one key of a settings file, and nothing else in it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::file::{MAX_BYTES, SettingsFile, syntax};
use super::{Key, SettingsError};
use crate::paths::follow_links;

const BOM: &str = "\u{feff}";

/// Sets `key` in the file at `path` to `value` as a person types it, or takes it out if that is
/// `None` or "default". Returns whether the file changed. It waits for the disk.
///
/// Only a file that would load is ever written, so the one edit that a broken file takes is the
/// one that mends it.
pub fn edit(path: &Path, key: &Key, value: Option<&str>) -> Result<bool, SettingsError> {
    let value = value.filter(|text| text.trim() != "default");
    if value.is_some() {
        key.check()?;
    }
    let unwritable = |source| SettingsError::Unwritable { path: path.into(), source };
    let target = follow_links(path).map_err(unwritable)?;
    let directory = target.parent().unwrap_or(&target);
    if value.is_none() && !target.exists() {
        return key.check().map(|()| false);
    }
    // The file itself is replaced, so its directory holds the lock. A private daemon shares it.
    let lock = fs::create_dir_all(directory).and_then(|()| File::open(directory));
    let lock = lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(unwritable)?;

    let (old, broken) = match SettingsFile::read(path) {
        Ok(None) => (String::new(), None),
        Err(error @ SettingsError::Unreadable { .. }) => return Err(error),
        read => (read_exactly(&target).map_err(unwritable)?, read.err()),
    };
    let (bom, body) = old.strip_prefix(BOM).map_or(("", old.as_str()), |body| (BOM, body));
    let body = match (edited(path, body, key, value), broken) {
        (Ok(body), _) => body,
        (Err(error), None) | (Err(_), Some(error)) => return Err(error),
    };
    let new = format!("{bom}{body}");
    if new == old {
        // A misspelt key can be taken out, but only if it is there.
        return key.check().map(|()| false);
    }
    replace(&target, directory, &new).and_then(|()| lock.sync_all()).map_err(unwritable)?;
    Ok(true)
}

/// Loading forgives stray bytes, but writing them back would change them.
fn read_exactly(path: &Path) -> io::Result<String> {
    String::from_utf8(fs::read(path)?)
        .map_err(|_| io::Error::other("it is not UTF-8; save it as that, or edit it by hand"))
}

fn edited(
    path: &Path,
    text: &str,
    key: &Key,
    value: Option<&str>,
) -> Result<String, SettingsError> {
    let bad = |problem: String| SettingsError::BadValue { problem };
    let root = CstRootNode::parse(text, &syntax()).map_err(|error| bad(error.to_string()))?;
    let object = root.object_value_or_create().ok_or_else(|| bad("it holds no object".into()))?;
    match value {
        Some(text) => set(&object, key.parts(), &key.value_from(text)),
        None => unset(&object, key.parts()),
    }
    let new = root.to_string();
    if new.len() as u64 > MAX_BYTES {
        return Err(bad("the file would be over 1 MiB".into()));
    }
    // An object that was given as the value may have misspelt keys of its own.
    if let Some(text) = value {
        check_keys(key, &key.value_from(text))?;
    }
    match SettingsFile::parse(path, new.clone()) {
        Err(SettingsError::Invalid { problem, .. }) => Err(bad(problem)),
        other => other.map(|_| new),
    }
}

fn check_keys(key: &Key, value: &Value) -> Result<(), SettingsError> {
    key.check()?;
    let mut inner = value.as_object().into_iter().flatten();
    inner.try_for_each(|(name, value)| check_keys(&key.child(name), value))
}

/// A name may be there twice, and then the last counts.
fn named(object: &CstObject, name: &str) -> Vec<CstObjectProp> {
    let mut properties = object.properties();
    properties.retain(|property| property.decoded_name().as_deref() == Some(name));
    properties
}

fn set(object: &CstObject, key: &[String], value: &Value) {
    let Some((name, rest)) = key.split_first() else { return };
    let nested =
        || rest.iter().rfold(input(value), |inner, name| vec![(name.clone(), inner)].into());
    match named(object, name).pop() {
        None => drop(object.append(name, nested())),
        Some(property) => match property.object_value() {
            Some(inner) if !rest.is_empty() => set(&inner, rest, value),
            _ => property.set_value(nested()),
        },
    }
}

fn unset(object: &CstObject, key: &[String]) {
    let Some((name, rest)) = key.split_first() else { return };
    for property in named(object, name) {
        if rest.is_empty() {
            property.remove();
        } else if let Some(inner) = property.object_value().filter(|o| !o.properties().is_empty()) {
            unset(&inner, rest);
            // An empty entry under `providers` would still be a provider.
            if inner.properties().is_empty() && !inner.children().iter().any(|n| n.is_comment()) {
                property.remove();
            }
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(values) => CstInputValue::Object(
            values.iter().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
    }
}

pub(super) fn replace(path: &Path, directory: &Path, text: &str) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().prefix(".qcr-").tempfile_in(directory)?;
    draft.write_all(text.as_bytes())?;
    // Opened for writing, because a rename would not heed a file that is read-only.
    match File::options().write(true).open(path) {
        Ok(mut old) => {
            let metadata = old.metadata()?;
            // A rename would also part it from its other names. The draft shows that there is room.
            if metadata.nlink() > 1 {
                drop(draft);
                old.write_all(text.as_bytes())?;
                old.set_len(text.len() as u64)?;
                return old.sync_data();
            }
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}

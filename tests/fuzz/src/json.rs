//! Changes to JSON that leave it JSON, so that they reach what lies behind the syntax.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::text::TOKENS;

#[derive(Clone, Debug)]
enum Change {
    Put(Value),
    /// Another part of the same sample.
    Borrow(Index),
    /// These act on one item of a list or an object.
    Remove(Index),
    Copy(Index, Index),
}

/// One of `samples` with up to four changes.
pub fn json(samples: Vec<Value>) -> BoxedStrategy<Value> {
    let limits = json!([
        null,
        true,
        0,
        -1,
        0.5,
        1e308,
        u32::MAX,
        i64::MIN,
        i64::MAX,
        u64::MAX,
        [],
        {},
        [[]],
        "{"
    ]);
    let limits = limits.as_array().cloned().unwrap_or_default();
    let change = prop_oneof![
        2 => select(limits).prop_map(Change::Put),
        1 => select(TOKENS).prop_map(|token| Change::Put(token.into())),
        2 => any::<Index>().prop_map(Change::Borrow),
        3 => any::<Index>().prop_map(Change::Remove),
        2 => any::<(Index, Index)>().prop_map(|(from, to)| Change::Copy(from, to)),
    ];
    let changes = prop::collection::vec((any::<Index>(), change), 0..5);
    let changed = (select(samples), changes).prop_map(|(mut value, changes)| {
        changes.into_iter().for_each(|(at, change)| apply(&mut value, at, change));
        value
    });
    changed.boxed()
}

fn apply(whole: &mut Value, at: Index, change: Change) {
    let mut parts = Vec::new();
    list_parts(whole, String::new(), &mut parts);
    let change = match change {
        Change::Borrow(from) => Change::Put(from.get(&parts).1.clone()),
        change => change,
    };
    if !matches!(change, Change::Put(_)) {
        parts.retain(|(_, part)| part.is_array() || part.is_object());
    }
    let pointer = (!parts.is_empty()).then(|| at.get(&parts).0.clone());
    match (pointer.and_then(|pointer| whole.pointer_mut(&pointer)), change) {
        (Some(part), Change::Put(value)) => *part = value,
        (Some(Value::Array(items)), Change::Remove(at)) if !items.is_empty() => {
            items.remove(at.index(items.len()));
        }
        (Some(Value::Array(items)), Change::Copy(from, to)) if !items.is_empty() => {
            items.insert(to.index(items.len() + 1), from.get(items).clone());
        }
        (Some(Value::Object(fields)), Change::Remove(at)) if !fields.is_empty() => {
            let names: Vec<_> = fields.keys().cloned().collect();
            fields.remove(at.get(&names));
        }
        _ => {}
    }
}

/// Each part with its JSON pointer.
fn list_parts<'a>(value: &'a Value, pointer: String, parts: &mut Vec<(String, &'a Value)>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list_parts(item, format!("{pointer}/{index}"), parts);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let name = name.replace('~', "~0").replace('/', "~1");
        list_parts(field, format!("{pointer}/{name}"), parts);
    }
    parts.push((pointer, value));
}

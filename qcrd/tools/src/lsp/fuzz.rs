//! The protocol's framing and its columns, on text that is changed at random.

use futures_util::FutureExt;
use qcr_fuzz::{holds, text};
use serde_json::json;

use super::position::{Column, Spot, characters_before};
use super::wire::{frame, read};

#[test]
fn a_message_is_read_whole_and_whatever_follows_it_comes_to_an_end() {
    let sample = frame(json!({"id": 1, "error": {"code": -1, "message": "é"}}));
    holds(text(&[&sample, &format!("a banner\n{sample}{sample}")]), |text| {
        let stream = frame(json!({ "method": text })) + &text;
        let mut rest = stream.as_bytes();
        let mut next = || read(&mut rest).now_or_never().unwrap();
        assert_eq!(next().unwrap().unwrap().method.as_ref(), Some(&text));
        let more = std::iter::from_fn(|| next().ok()?).count();
        assert!(more <= text.to_ascii_lowercase().matches("content-length:").count());
    });
}

#[test]
fn a_column_comes_back_from_the_protocols_units_as_it_was() {
    holds((text(&["let 𝒳 = a.b(\"é\");"]), text(&["a.b"]), 0..30_u32), |(source, name, at)| {
        let line = source.lines().next().unwrap_or_default();
        if let Ok(spot) = Spot::new(&source, 0, Column::Character(at)) {
            assert_eq!(characters_before(line, spot.position.character), at as usize);
        }
        assert!(Spot::new(&source, 0, Column::Of(&name)).is_err() || line.contains(&name));
    });
}

//! Builds request bodies, encoding each message once however long the history grows.

use qcr_core::model::Request;
use serde_json::Value;

use super::Options;
use super::history::{Input, spoken};

#[derive(Default)]
pub(crate) struct Encoder {
    /// What `settled` was made from.
    source: Option<(u64, Options)>,
    /// The body up to the end of the last reply. What follows it may still merge with new input.
    settled: Vec<u8>,
    /// How many messages `settled` covers.
    covered: usize,
}

impl Encoder {
    pub fn encode(
        &mut self,
        options: &Options,
        request: &Request<'_>,
    ) -> serde_json::Result<Vec<u8>> {
        let format = super::of(options.format);
        let messages = request.messages;
        // Taken, so that an error below leaves nothing half-written to build on.
        let kept = self.source.take().filter(|(lineage, source)| {
            *lineage == request.lineage && source == options && self.covered <= messages.len()
        });
        if kept.is_none() {
            self.start(options, request)?;
        }
        let mut after = self.covered.checked_sub(1).and_then(|last| spoken(&messages[last]));
        for (index, message) in messages.iter().enumerate().skip(self.covered) {
            let Some(reply) = spoken(message) else { continue };
            let input = Input::new(options, after, &messages[..index], self.covered, false);
            append(&mut self.settled, &format.input(options, &input))?;
            append(&mut self.settled, &format.reply(options, reply))?;
            (self.covered, after) = (index + 1, Some(reply));
        }
        self.source = kept.or_else(|| Some((request.lineage, options.clone())));

        let input = Input::new(options, after, messages, self.covered, true);
        // It starts with the last settled byte, which tells whether a comma is due.
        let (settled, last) = self.settled.split_at(self.settled.len().saturating_sub(1));
        let mut tail = last.to_vec();
        append(&mut tail, &format.input(options, &input))?;
        Ok([settled, &tail, b"]}"].concat())
    }

    /// Writes every other field, and then opens the list of messages.
    fn start(&mut self, options: &Options, request: &Request<'_>) -> serde_json::Result<()> {
        let format = super::of(options.format);
        let mut head = format.head(options, request);
        let first_items = head[format.list_name()].take();
        self.covered = 0;
        self.settled = b"{".into();
        if let Value::Object(mut fields) = head {
            fields.extend(options.extra_body.clone());
            fields.retain(|name, value| !value.is_null() && name != format.list_name());
            for (name, value) in &fields {
                serde_json::to_writer(&mut self.settled, name)?;
                self.settled.push(b':');
                serde_json::to_writer(&mut self.settled, value)?;
                self.settled.push(b',');
            }
        }
        serde_json::to_writer(&mut self.settled, format.list_name())?;
        self.settled.extend(b":[");
        append(&mut self.settled, first_items.as_array().map_or(&[], Vec::as_slice))
    }
}

fn append(list: &mut Vec<u8>, items: &[Value]) -> serde_json::Result<()> {
    for item in items {
        if list.last() != Some(&b'[') {
            list.push(b',');
        }
        serde_json::to_writer(&mut *list, item)?;
    }
    Ok(())
}

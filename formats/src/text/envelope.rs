//! Log text inside JSON: the envelopes of Vector, Fluent Bit, Filebeat and Docker, and Loki's streams.

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use super::{Lines, each, json_moment, malformed, origin, unified};
use crate::Millis;
use crate::json::Json;
use crate::sink::{Origin, Rejection, Sink};

const MAX_ORIGINS: usize = 4096;

#[derive(Default)]
pub struct Buffers {
    /// The unescaped text of an envelope.
    text: Vec<u8>,
    /// The origins of envelopes, by a hash of the members that tell them.
    origins: HashMap<u64, Origin>,
}

impl Lines {
    /// Reads `object` if it is a JSON log line or an envelope.
    pub(super) fn log_object(
        &mut self,
        object: Json<'_>,
        buffers: &mut Buffers,
        sink: &mut dyn Sink,
    ) -> Option<Result<(), Rejection>> {
        let (mut log, mut message, mut level, mut time, mut is_report, mut sender) =
            (None, None, false, false, false, 0);
        for value in object.values() {
            match value.key() {
                b"log" if value.is_string() => log = Some(value),
                // The seed tells this `file` from one beside `log`.
                b"log" => sender = value.get("file").map_or(sender, |file| hash(file.raw_member(), !sender)),
                b"message" if value.is_string() => message = Some(value),
                b"level" => level = true,
                b"time" => time = true,
                b"event" | b"tool" => is_report |= value.is_string(),
                key if origin::is_envelope_key(key) => sender = hash(value.raw_member(), sender),
                _ => {}
            }
        }
        // A log line's own fields may have any of the names that mark the other kinds.
        if message.is_some() && level && time {
            return Some(self.json_line(object, &origin::of_json_log(object), sink));
        }
        let text = &*log.or(message.filter(|_| !is_report))?.text_in(&mut buffers.text);
        if buffers.origins.len() == MAX_ORIGINS {
            buffers.origins.clear();
        }
        let origin = buffers.origins.entry(sender).or_insert_with(|| origin::of_envelope(object));
        // The envelope's time is when the shipper read the line, which matters only if the line has none.
        if unified::is_one_line(text) {
            return Some(self.read(text, origin, None, sink));
        }
        let time = object.pick(["time", "timestamp", "@timestamp", "date"]).into_iter().flatten().next();
        let at = time.map(|time| json_moment(Some(time), "timestamp", &self.zone)).transpose();
        Some(at.and_then(|at| self.shipped(text, origin, at, sink)))
    }

    pub(super) fn json_line(
        &mut self,
        object: Json<'_>,
        origin: &Origin,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let line = unified::from_json(object, &mut self.clock, &self.zone, &mut self.fields)?;
        self.previous = Some(line.at);
        sink.log(origin, &line);
        Ok(())
    }

    /// Reads the streams of a `query_range` answer or of a push request.
    pub(super) fn loki(&mut self, answer: Json<'_>, streams: Json<'_>, buffers: &mut Buffers, sink: &mut dyn Sink) {
        let stated = origin::of_fields(answer);
        each(streams, sink, |stream, sink| {
            let [Some(labels), Some(values)] = stream.pick(["stream", "values"]) else {
                return Err(malformed("a Loki stream needs `stream` and `values`"));
            };
            let origin = origin::either(stated.clone(), || origin::of_labels(labels));
            let mut entries = Vec::with_capacity(values.nested_items() / 3);
            each(values, sink, |entry, _| {
                let mut parts = entry.items();
                let nanoseconds = parts.next().and_then(Json::integer);
                entries.push(nanoseconds.zip(parts.next()).ok_or_else(|| malformed("expected [nanoseconds, line]"))?);
                Ok(())
            });
            // Loki answers newest first unless asked otherwise, and a slow-log entry must be read from its top.
            if entries.first().map(|first| first.0) > entries.last().map(|last| last.0) {
                entries.reverse();
            }
            for (nanoseconds, text) in entries {
                let at: Millis = nanoseconds / 1_000_000;
                if let Err(rejection) = self.shipped(&text.text_in(&mut buffers.text), &origin, Some(at), sink) {
                    sink.reject(rejection);
                }
            }
            Ok(())
        });
    }
}

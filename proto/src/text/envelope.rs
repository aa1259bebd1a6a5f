//! Log text inside JSON: the envelopes of Vector, Fluent Bit, Filebeat and Docker, and Loki's streams.

use super::json::Json;
use super::{Lines, each, json_moment, malformed, origin, unified};
use crate::Millis;
use crate::sink::{Rejection, Sink};

impl Lines {
    pub(super) fn envelope(
        &mut self,
        object: Json<'_>,
        text: Json<'_>,
        unwrapped: &mut String,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let text = text.text_in(unwrapped);
        // The envelope's time is when the shipper read the line, which matters only if the line has none.
        let at = if unified::has_header(text) && memchr::memchr(b'\n', text.trim_ascii_end().as_bytes()).is_none() {
            None
        } else {
            let time = object.pick(["time", "timestamp", "@timestamp", "date"]).into_iter().flatten().next();
            time.map(|time| json_moment(Some(time), "timestamp", &self.zone)).transpose()?
        };
        self.shipped(text, &origin::of_envelope(object), at, sink)
    }

    /// Reads the streams of a `query_range` answer or of a push request.
    pub(super) fn loki(&mut self, answer: Json<'_>, streams: Json<'_>, unwrapped: &mut String, sink: &mut dyn Sink) {
        let stated = origin::of_fields(answer);
        each(streams, sink, |stream, sink| {
            let [Some(labels), Some(values)] = stream.pick(["stream", "values"]) else {
                return Err(malformed("a Loki stream needs `stream` and `values`"));
            };
            let origin = origin::either(stated.clone(), || origin::of_labels(labels));
            let mut entries = Vec::new();
            each(values, sink, |entry, _| {
                let mut parts = entry.items();
                let nanoseconds = parts.next().and_then(|time| time.text().parse::<i64>().ok());
                entries.push(nanoseconds.zip(parts.next()).ok_or_else(|| malformed("expected [nanoseconds, line]"))?);
                Ok(())
            });
            // Loki answers newest first unless asked otherwise, and a slow-log entry must be read from its top.
            if entries.first().map(|first| first.0) > entries.last().map(|last| last.0) {
                entries.reverse();
            }
            for (nanoseconds, text) in entries {
                let at: Millis = nanoseconds / 1_000_000;
                if let Err(rejection) = self.shipped(text.text_in(unwrapped), &origin, Some(at), sink) {
                    sink.reject(rejection);
                }
            }
            Ok(())
        });
    }
}

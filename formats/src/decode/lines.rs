//! Splits text into lines and JSON documents, and finds the decoder for each.

use sigtag_proto::Millis;
use sigtag_proto::record::Payload;
use sigtag_proto::sink::{Origin, Reason, Rejection, Sink};

use super::PlainDecoder;
use super::tally::Tally;
use crate::json::{Cursor, Json};
use crate::limits::{self, Limits};
use crate::metrics::event::MetricEvent;
use crate::metrics::{UNNAMED, answer, exposition, otlp};

/// What a file's name says that its content may lack.
#[derive(Debug, Clone, Copy)]
pub struct FileHints<'a> {
    /// The name for a metric that has none, such as that of a wide CSV file.
    pub metric: &'a str,
    /// The time for a scrape, or for a failed query's answer.
    pub at: Option<Millis>,
}

impl Default for FileHints<'_> {
    fn default() -> Self {
        Self { metric: UNNAMED, at: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Exposition,
    /// Log lines and JSON, in any mixture.
    Mixed,
}

impl Syntax {
    pub fn of(text: &[u8]) -> Self {
        let first = text.trim_ascii_start();
        if first.starts_with(b"[") || Cursor::new(first, 1).first_key().is_ok() {
            return Self::Mixed;
        }
        let is_telling =
            |line: &&[u8]| !line.starts_with(b"#") && !line.trim_ascii().is_empty() || exposition::recognises(line);
        match first.split(|byte| matches!(byte, b'\n' | b'\r')).find(is_telling).is_some_and(exposition::recognises) {
            true => Self::Exposition,
            false => Self::Mixed,
        }
    }
}

/// A log line begins with a bracket too, but a digit follows it.
pub(super) fn begins_json(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{', ..] | [b']']),
        other => other.starts_with(b"{"),
    }
}

/// Whether the JSON document before the line feed at `feed` goes on after it.
pub(super) fn continues(text: &[u8], feed: usize) -> bool {
    let before = text[..feed].strip_suffix(b"\r").unwrap_or(&text[..feed]);
    let is_open = matches!(before.last(), Some(b',' | b'[' | b'{' | b':'));
    is_open || matches!(text.get(feed + 1), Some(b' ' | b'\t' | b'\r' | b'\n' | b'}' | b']' | b'"'))
}

/// Whether [`PlainDecoder::object`] might read the object as metrics or OTLP.
fn may_hold_metrics(object: Json<'_>) -> bool {
    object.values().any(|value| match value.key() {
        b"resourceMetrics" | b"resourceLogs" | b"metric" | b"errorType" => true,
        b"data" => answer::holds_samples(Cursor::new(value.raw().as_bytes(), usize::MAX)),
        key => MetricEvent::is_measurement(key),
    })
}

impl PlainDecoder {
    /// Reads whole lines. `tally.line` is the number of the first, and ends as that of the line after the last.
    pub(super) fn lines(&mut self, mut text: &[u8], syntax: Syntax, hints: &FileHints<'_>, tally: &mut Tally<'_>) {
        while !text.is_empty() {
            let mut feeds = memchr::memchr_iter(b'\n', text);
            let (mut end, mut line_count) = (feeds.next(), 1);
            let is_json = syntax == Syntax::Mixed && begins_json(&text[..end.unwrap_or(text.len())]);
            while is_json && end.is_some_and(|feed| continues(text, feed)) {
                (end, line_count) = (feeds.next(), line_count + 1);
            }
            let (item, rest) = end.map_or((text, &[][..]), |feed| (&text[..feed], &text[feed + 1..]));
            let next_line = tally.line + line_count;
            if !is_json {
                self.line(item, syntax, hints, tally);
            } else if !(self.after_text && self.another_text_object(item, tally)) {
                self.documents(item, hints, tally);
            }
            (text, tally.line) = (rest, next_line);
        }
    }

    fn line(&mut self, line: &[u8], syntax: Syntax, hints: &FileHints<'_>, tally: &mut Tally<'_>) {
        let limits = &self.options.limits;
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let outcome = limits::check("line_bytes", line.len(), limits.line_bytes).and_then(|()| match syntax {
            Syntax::Exposition => exposition::line(line, hints.at, limits, &mut self.counts, tally),
            Syntax::Mixed => self.text.line(line, &Origin::default(), tally),
        });
        outcome.unwrap_or_else(|rejection| tally.reject(rejection));
    }

    /// Logs and events come in runs, so after one the next object is tried as one too, which saves a pass over it.
    fn another_text_object(&mut self, item: &[u8], tally: &mut Tally<'_>) -> bool {
        let Limits { line_bytes, nesting, .. } = self.options.limits;
        let is_modest = item.len() <= line_bytes && nesting >= Limits::default().nesting;
        let outcome = is_modest.then(|| self.text.json_if(item, |object| !may_hold_metrics(object), tally)).flatten();
        self.after_text = outcome.map(|outcome| outcome.unwrap_or_else(|rejection| tally.reject(rejection))).is_some();
        self.after_text
    }

    /// Reads JSON values that follow each other. After a damaged one it goes on with the next line that can stand alone.
    fn documents(&mut self, text: &[u8], hints: &FileHints<'_>, tally: &mut Tally<'_>) {
        let mut cursor = Cursor::new(text, self.options.limits.nesting);
        let mut counted = 0;
        while let Some(first) = cursor.peek() {
            let start = text.len() - cursor.rest().len();
            if start > 0 {
                tally.line += memchr::memchr_iter(b'\n', &text[counted..start]).count() as u64;
                counted = start;
            }
            let outcome = match first {
                b'[' => cursor.array(|element| self.object(element, hints, tally)),
                _ => self.object(&mut cursor, hints, tally),
            };
            if let Err(rejection) = outcome {
                tally.reject(rejection);
                for line in text[start..].split(|byte| *byte == b'\n').skip(1) {
                    tally.line += 1;
                    match line.trim_ascii_end() {
                        [b'{', .., b'}'] => self.documents(line, hints, tally),
                        [b'[', b'0'..=b'9', ..] => self.line(line, Syntax::Mixed, hints, tally),
                        _ => {}
                    }
                }
                return;
            }
        }
    }

    /// Reads one object. An error means that its end could not be found.
    fn object(
        &mut self,
        cursor: &mut Cursor<'_>,
        hints: &FileHints<'_>,
        tally: &mut Tally<'_>,
    ) -> Result<(), Rejection> {
        let limits = self.options.limits;
        let (start, mut event, mut is_error) = (*cursor, MetricEvent::default(), false);
        let mut next = cursor.first_key()?;
        while let Some(key) = next {
            match key {
                b"resourceMetrics" => {
                    *cursor = start;
                    return otlp::metrics::request(cursor, &limits, &mut self.counts, tally);
                }
                b"resourceLogs" => {
                    *cursor = start;
                    return otlp::logs::request(cursor, &limits, &mut self.text, tally);
                }
                b"data" if answer::holds_samples(*cursor) => {
                    *cursor = start;
                    return self.answer(cursor, hints, tally);
                }
                // Vector's `native_json` wraps each event.
                b"metric" if cursor.peek() == Some(b'{') => cursor.object(|key, value| event.member(key, value))?,
                _ => {
                    is_error |= key == b"errorType";
                    event.member(key, cursor)?;
                }
            }
            next = cursor.next_key()?;
        }
        let whole = &start.rest()[..start.rest().len() - cursor.rest().len()];
        let outcome = if is_error {
            self.answer(&mut { start }, hints, tally)
        } else if whole.len() > limits.line_bytes && !self.holds_list(start) {
            Err(limits::exceeded("line_bytes", limits.line_bytes))
        } else if event.is_complete() {
            self.counts.samples += 1;
            event.emit(&self.options.zone, &mut self.last_time, &limits, tally)
        } else {
            self.after_text = true;
            self.text.json(whole, tally)
        };
        outcome.unwrap_or_else(|rejection| tally.reject(rejection));
        Ok(())
    }

    /// Whether the object carries a list of items, and so may be longer than a line.
    #[cold]
    fn holds_list(&self, object: Cursor<'_>) -> bool {
        let mut keys = ["data", "alerts", "streams"].iter().chain(self.text.context().conventions.list_keys);
        keys.any(|key| object.member(key.as_bytes()).is_some())
    }

    fn answer(
        &mut self,
        cursor: &mut Cursor<'_>,
        hints: &FileHints<'_>,
        tally: &mut Tally<'_>,
    ) -> Result<(), Rejection> {
        let (status, newest) = answer::read(cursor, hints.metric, &self.options.limits, &mut self.counts, tally)?;
        match (status.trouble("prometheus"), newest.or(hints.at)) {
            (Some(trouble), Some(at)) => tally.record(&Origin::default(), at, Payload::ToolStatus(trouble)),
            (Some(trouble), None) => {
                let cause = format!("it holds no samples, only a query's outcome: {}", trouble.outcome);
                tally.reject(Rejection::new(Reason::Malformed, cause));
            }
            (None, _) => {}
        }
        Ok(())
    }
}

//! Reads decompressed bytes. Text is split into lines and JSON documents, and each goes to its decoder.

use sigtag_proto::{Millis, Origin, Payload, Reason, Rejection, Sink};

use super::format::{Format, Syntax, begins_json, continues, detect};
use super::tally::Tally;
use crate::dialect::Dialect;
use crate::json::{Cursor, Json};
use crate::limits::{self, Limits};
use crate::metrics::event::{LastTime, MetricEvent};
use crate::metrics::{Counts, UNNAMED, answer, exposition, otlp, remote_write};
use crate::options::Options;
use crate::text::TextDecoder;
use crate::utf8::bom_length;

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

/// The part of a decoder that reads decompressed bytes.
pub struct PlainDecoder {
    pub options: Options,
    pub text: TextDecoder,
    pub counts: Counts,
    /// Whether the last JSON object was no metric.
    after_text: bool,
    last_time: LastTime,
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
    pub fn new(options: Options, dialect: Box<dyn Dialect>) -> Self {
        let text = TextDecoder::new(options.clone(), dialect);
        Self { options, text, counts: Counts::default(), after_text: false, last_time: None }
    }

    pub fn message(&mut self, format: Format, body: &[u8], sink: &mut dyn Sink) -> Result<(), Rejection> {
        let (limits, counts) = (&self.options.limits, &mut self.counts);
        match format {
            Format::Detect => self.message(detect(body), body, sink),
            Format::RemoteWrite1 => remote_write::read_v1(body, limits, counts, sink),
            Format::RemoteWrite2 => remote_write::read_v2(body, limits, counts, sink),
            Format::OtlpMetrics => otlp::read_metrics(body, limits, counts, sink),
            Format::OtlpLogs => {
                let outcome = otlp::read_logs(body, limits, &mut self.text, sink);
                self.text.finish(sink);
                outcome
            }
            Format::Alertmanager => self.text.json(body, sink),
            Format::Lines => self.text_message(body, Syntax::of(body), None, sink),
            Format::Scrape(at) => self.text_message(body, Syntax::Exposition, Some(at), sink),
        }
    }

    /// A text with faults and nothing else is unreadable as a whole.
    fn text_message(
        &mut self,
        body: &[u8],
        syntax: Syntax,
        at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let mut tally = Tally::new(sink);
        tally.line = 1;
        self.lines(&body[bom_length(body)..], syntax, &FileHints { at, ..FileHints::default() }, &mut tally);
        self.text.finish(&mut tally);
        tally.finish().or_else(|first| first.map_or(Ok(()), Err))
    }

    /// Reads whole lines. `tally.line` is the number of the first, and ends as that of the line after the last.
    pub fn lines(&mut self, mut text: &[u8], syntax: Syntax, hints: &FileHints<'_>, tally: &mut Tally<'_>) {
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
        // Only the general way checks the limits, so this one takes what cannot be past them.
        let is_within_limits = item.len() <= line_bytes && nesting >= Limits::default().nesting;
        let outcome =
            if is_within_limits { self.text.json_if(item, |object| !may_hold_metrics(object), tally) } else { None };
        self.after_text = outcome.is_some();
        if let Some(Err(rejection)) = outcome {
            tally.reject(rejection);
        }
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

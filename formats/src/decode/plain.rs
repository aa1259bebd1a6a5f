//! Reads decompressed bytes. Text is split into lines and JSON documents, and each goes to its decoder.

use jiff::tz::TimeZone;
use sigtag_proto::{Millis, Origin, Payload, Rejection, Sink, Source};

use super::format::{Format, Syntax, begins_json, continues, detect};
use super::tally::Tally;
use crate::dialect::{Dialect, Stream};
use crate::json::{Cursor, Json};
use crate::limits::{self, Limits};
use crate::metrics::event::{LastTime, MetricEvent};
use crate::metrics::{Counts, Output, UNNAMED, answer, exposition, otlp, remote_write};
use crate::options::Options;
use crate::rejection::malformed;
use crate::text::TextDecoder;
use crate::utf8::{STYLING, bom_length, unstyled, utf8};
use crate::web_page;

/// What a file's name, and the files beside it, say that its content may lack.
#[derive(Debug, Clone, Copy)]
pub struct FileHints<'a> {
    /// The name for a metric that has none, such as that of a wide CSV file.
    pub metric: &'a str,
    /// The time for a scrape, or for a failed query's answer.
    pub at: Option<Millis>,
    /// The zone of a log's times, in place of the configured one.
    pub zone: Option<&'a TimeZone>,
    /// Nobody chose the zone, so the sink must date a kill that names none: a host's zone need not be its programs'.
    pub is_zone_guessed: bool,
    /// It is standard error beside the real log. Its lines may be months apart, so none dates the next.
    pub is_standard_error: bool,
    pub stream: Stream,
}

impl Default for FileHints<'_> {
    fn default() -> Self {
        Self {
            metric: UNNAMED,
            at: None,
            zone: None,
            is_zone_guessed: false,
            is_standard_error: false,
            stream: Stream::Unnamed,
        }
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

/// Whether [`TextPass::object`] might read the object as metrics or OTLP.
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
        match format {
            Format::Detect => self.message(detect(body), body, sink),
            Format::RemoteWrite1 => remote_write::read_v1(body, &mut self.output(sink)),
            Format::RemoteWrite2 => remote_write::read_v2(body, &mut self.output(sink)),
            Format::OtlpMetrics => otlp::read_metrics(body, &mut self.output(sink)),
            Format::OtlpLogs => {
                let outcome = otlp::read_logs(body, &mut self.text, sink);
                self.text.finish(sink);
                outcome
            }
            Format::Alertmanager => {
                let outcome = self.text.json(body, sink);
                self.text.finish(sink);
                outcome
            }
            Format::Lines => self.text_message(body, None, sink),
            Format::Scrape(at) => self.text_message(body, Some(at), sink),
        }
    }

    /// A text with faults and nothing else is unreadable as a whole.
    fn text_message(&mut self, body: &[u8], scraped_at: Option<Millis>, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let syntax = if scraped_at.is_some() { Syntax::Exposition } else { Syntax::of(body) };
        let (hints, mut tally) = (FileHints { at: scraped_at, ..FileHints::default() }, Tally::new(sink));
        tally.line = 1;
        TextPass { decoder: self, syntax, hints, tally: &mut tally }.first_lines(&body[bom_length(body)..]);
        self.text.finish(&mut tally);
        tally.finish().or_else(|first| first.map_or(Ok(()), Err))
    }

    fn output<'a>(&'a mut self, sink: &'a mut dyn Sink) -> Output<'a> {
        Output { sink, counts: &mut self.counts, limits: &self.options.limits }
    }
}

/// The reading of one message or file of text.
pub struct TextPass<'a, 'sink> {
    pub decoder: &'a mut PlainDecoder,
    pub syntax: Syntax,
    pub hints: FileHints<'a>,
    pub tally: &'a mut Tally<'sink>,
}

impl TextPass<'_, '_> {
    /// As [`lines`](Self::lines), for the start of the text, which may lie within an entry.
    pub fn first_lines(&mut self, text: &[u8]) {
        let piece = if self.syntax == Syntax::Mixed { self.decoder.text.skip_piece(text) } else { 0 };
        self.tally.line += memchr::memchr_iter(b'\n', &text[..piece]).count() as u64;
        self.lines(&text[piece..]);
    }

    /// Reads whole lines. `tally.line` is the number of the first, and ends as that of the line after the last.
    pub fn lines(&mut self, mut text: &[u8]) {
        while !text.is_empty() {
            let feed_from = |start: usize| Some(start + memchr::memchr(b'\n', &text[start..])?);
            // The search for a log line's end also tells whether it is styled, which spares a pass over it.
            let stop = match self.syntax {
                Syntax::Mixed if text[0] != b'{' => memchr::memchr3(b'\n', STYLING[0], STYLING[1], text),
                _ => feed_from(0),
            };
            let is_styled = stop.is_some_and(|stop| text[stop] != b'\n');
            let (mut end, mut line_count) = (if is_styled { stop.and_then(feed_from) } else { stop }, 1);
            let first_line = &text[..end.unwrap_or(text.len())];
            // One text may go on with logs or JSON after its samples. No sample begins as they do.
            if self.syntax == Syntax::Exposition && Syntax::is_surely_mixed(first_line) {
                self.syntax = Syntax::Mixed;
            }
            let is_json =
                self.syntax == Syntax::Mixed && begins_json(first_line) && !self.decoder.text.is_within_literal();
            while is_json && end.is_some_and(|feed| continues(text, feed)) {
                (end, line_count) = (end.and_then(|feed| feed_from(feed + 1)), line_count + 1);
            }
            let (item, rest) = end.map_or((text, &[][..]), |feed| (&text[..feed], &text[feed + 1..]));
            let next_line = self.tally.line + line_count;
            if !is_json && is_styled {
                self.line(unstyled(&utf8(item)).as_bytes());
            } else if !is_json {
                self.line(item);
            } else if !(self.decoder.after_text && self.another_text_object(item)) {
                self.documents(item);
            }
            (text, self.tally.line) = (rest, next_line);
        }
    }

    fn line(&mut self, line: &[u8]) {
        let limit = self.decoder.options.limits.line_bytes;
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let outcome = limits::check("line_bytes", line.len(), limit).and_then(|()| match self.syntax {
            Syntax::Exposition => exposition::line(line, self.hints.at, &mut self.decoder.output(self.tally)),
            Syntax::Mixed => match self.decoder.text.line(line, &Origin::default(), self.tally) {
                // The samples come after logs, or after a bad first line.
                Err(_) if exposition::is_timed_sample(line) => {
                    self.syntax = Syntax::Exposition;
                    exposition::line(line, self.hints.at, &mut self.decoder.output(self.tally))
                }
                Err(rejection) if exposition::begins_sample(line) => Err(rejection.of(Source::Metrics)),
                outcome => outcome,
            },
        });
        if let Err(rejection) = outcome {
            self.tally.has_web_page |= web_page::begins(&utf8(line));
            self.tally.reject(rejection);
        }
    }

    /// Logs and events come in runs, so after one the next object is tried as one too, which saves a pass over it.
    fn another_text_object(&mut self, item: &[u8]) -> bool {
        let Limits { line_bytes, nesting, .. } = self.decoder.options.limits;
        // Only the general way checks the limits, so this one takes what cannot be past them.
        if item.len() <= line_bytes
            && nesting >= Limits::default().nesting
            && let Some(outcome) = self.decoder.text.json_if(item, |object| !may_hold_metrics(object), self.tally)
        {
            outcome.unwrap_or_else(|rejection| self.tally.reject(rejection));
        } else {
            self.decoder.after_text = false;
        }
        self.decoder.after_text
    }

    /// Reads JSON values that follow each other. After a damaged one it goes on with the next line that can stand alone.
    fn documents(&mut self, text: &[u8]) {
        let mut cursor = Cursor::new(text, self.decoder.options.limits.nesting);
        let mut counted = 0;
        while let Some(first) = cursor.peek() {
            let start = text.len() - cursor.rest().len();
            if start > 0 {
                self.tally.line += memchr::memchr_iter(b'\n', &text[counted..start]).count() as u64;
                counted = start;
            }
            let outcome = match first {
                b'[' => cursor.array(|element| self.object(element)),
                _ => self.object(&mut cursor),
            };
            if let Err(rejection) = outcome {
                self.tally.has_web_page |= web_page::begins(&utf8(&text[start..]));
                self.tally.reject(rejection);
                for line in text[start..].split(|byte| *byte == b'\n').skip(1) {
                    self.tally.line += 1;
                    match line.trim_ascii_end() {
                        [b'{', .., b'}'] => self.documents(line),
                        [b'[', b'0'..=b'9', ..] => self.line(line),
                        _ => {}
                    }
                }
                return;
            }
        }
    }

    /// Reads one object. An error means that its end could not be found.
    fn object(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Rejection> {
        let limits = self.decoder.options.limits;
        let (start, mut event, mut is_error) = (*cursor, MetricEvent::default(), false);
        let mut next = cursor.first_key()?;
        while let Some(key) = next {
            match key {
                b"resourceMetrics" => {
                    *cursor = start;
                    return otlp::metrics::request(cursor, &mut self.decoder.output(self.tally));
                }
                b"resourceLogs" => {
                    *cursor = start;
                    return otlp::logs::request(cursor, &mut self.decoder.text, self.tally);
                }
                b"data" if answer::holds_samples(*cursor) => {
                    *cursor = start;
                    return self.answer(cursor);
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
            self.answer(&mut { start })
        } else if whole.len() > limits.line_bytes && !self.holds_list(start) {
            Err(limits::exceeded("line_bytes", limits.line_bytes))
        } else if event.is_complete() {
            self.decoder.counts.samples += 1;
            event.emit(&self.decoder.options, &mut self.decoder.last_time, self.tally)
        } else {
            self.decoder.after_text = true;
            self.decoder.text.json(whole, self.tally)
        };
        outcome.unwrap_or_else(|rejection| self.tally.reject(rejection));
        Ok(())
    }

    /// Whether the object carries a list of items, and so may be longer than a line.
    #[cold]
    fn holds_list(&self, object: Cursor<'_>) -> bool {
        let mut keys = ["data", "alerts", "streams"].iter().chain(self.decoder.text.context().conventions.list_keys);
        keys.any(|key| object.member(key.as_bytes()).is_some())
    }

    fn answer(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Rejection> {
        let read = answer::read(cursor, self.hints.metric, &mut self.decoder.output(self.tally));
        let (status, newest) = read.inspect_err(|_| self.tally.has_broken_document = true)?;
        let Some(trouble) = status.trouble("prometheus") else { return Ok(()) };
        match newest.or(self.hints.at) {
            Some(at) => self.tally.record(&Origin::default(), at, Payload::ToolStatus(trouble)),
            None => {
                let cause = format_args!("it holds no samples, only a query's outcome: {}", trouble.outcome);
                self.tally.reject(malformed(cause));
            }
        }
        Ok(())
    }
}

//! Gives each line of a log to the dialect or to the readers of standard error, and remembers the time between lines.

use sigtag_proto::{Level, LogLine, Millis, Origin, Reason, Rejection, Sink, Source, Stamp};

use super::crashes::{Crash, HeldCrashes};
use super::json_log;
use super::stderr::{self, BareLine};
use crate::dialect::{Context, Dialect, LineKind, Stream};
use crate::json::{Json, Tape};
use crate::log_time::LogTimeReader;
use crate::options::Options;
use crate::rejection::malformed;
use crate::time::{self, TimeError};
use crate::utf8::{bom_length, unstyled};
use crate::web_page;

/// The time that a line's envelope gives.
#[derive(Clone, Copy)]
pub enum Shipped {
    /// A container runtime or a journal stamped the line as it was written.
    Written(Millis),
    /// A shipper read it from a file, in which it may have lain for months.
    Read(Millis),
}

impl Shipped {
    fn at(self) -> Millis {
        let (Self::Written(at) | Self::Read(at)) = self;
        at
    }
}

/// What the lines so far make of a further one without a header.
#[derive(Clone, Copy, Default)]
pub struct Trail {
    /// The last line without a header began a crash report.
    follows_crash: bool,
    /// The last line began something whose further lines have no header: a stack trace, a table.
    pub continues: bool,
}

pub struct LineReader {
    pub context: Context,
    pub dialect: Box<dyn Dialect>,
    /// The time of the last line that had one.
    previous: Option<Millis>,
    /// See [`FileHints`](crate::decode::FileHints).
    pub is_standard_error: bool,
    /// See [`FileHints`](crate::decode::FileHints).
    pub is_zone_guessed: bool,
    /// What the name of the file says, which holds for the lines in it whose envelopes name nothing.
    pub file_stream: Stream,
    crashes: HeldCrashes,
    trail: Trail,
    /// The trail at the end of the last message.
    ended_with: Trail,
    // These three serve JSON log lines.
    times: LogTimeReader,
    tape: Tape,
    fields: String,
}

impl LineReader {
    pub fn new(options: Options, dialect: Box<dyn Dialect>) -> Self {
        Self {
            context: Context { options, conventions: dialect.conventions() },
            dialect,
            previous: None,
            is_standard_error: false,
            is_zone_guessed: false,
            file_stream: Stream::Unnamed,
            crashes: HeldCrashes::default(),
            trail: Trail::default(),
            ended_with: Trail::default(),
            times: LogTimeReader::default(),
            tape: Tape::default(),
            fields: String::new(),
        }
    }

    #[inline]
    fn or_file(&self, stream: Stream) -> Stream {
        if stream == Stream::Unnamed { self.file_stream } else { stream }
    }

    #[inline]
    pub fn read(
        &mut self,
        line: &str,
        origin: &Origin,
        stream: Stream,
        shipped_at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let line = line[bom_length(line.as_bytes())..].trim_ascii_end();
        let stream = self.or_file(stream);
        if shipped_at.is_none()
            && let Some((at, line, stream)) = stderr::container_prefix(line, stream)
        {
            return self.shipped(line, origin, stream, Some(Shipped::Written(at)), sink);
        }
        match self.dialect.read_line(line, origin, stream, shipped_at.map(Shipped::at).or(self.previous), sink)? {
            LineKind::Log { at, continues } => (self.previous, self.trail.continues) = (Some(at), continues),
            LineKind::PartOfEntry { at } => self.previous = at.or(self.previous),
            LineKind::Unread { is_noise } => {
                let outcome = self.bare(line, is_noise, origin, stream, shipped_at, sink);
                self.crashes.follow(line, origin, stream, sink);
                outcome?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn bare(
        &mut self,
        line: &str,
        is_noise: bool,
        origin: &Origin,
        stream: Stream,
        shipped_at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        // Text that comes whole was searched for the rest of an entry before it was read.
        let may_be_piece = shipped_at.is_some() && stream != Stream::Lines;
        let needs_stack = may_be_piece && stderr::needs_stack(line);
        let is_in_log = stream == Stream::Mixed || self.previous.is_some();
        let mut log = |origin: &Origin, time: Result<Millis, Stamp>, level, message: &str| {
            let at = time.ok().or(shipped_at.map(Shipped::at)).unwrap_or_default();
            if level == Level::Fatal && may_be_piece {
                let (origin, message) = (origin.clone(), message.into());
                let is_credible = is_in_log || !needs_stack;
                self.crashes.hold(Crash { origin, stream, at, stamp: time.err(), message, is_credible }, sink);
                return Ok(());
            }
            let line = LogLine { at, level, message: message.into(), fields: "".into() };
            if let Err(stamp) = time {
                return sink.undated(origin, &line, stamp);
            }
            sink.log(origin, &line);
            Ok(())
        };
        let kind = match stream {
            Stream::Entries if line.is_empty() => BareLine::Noise,
            Stream::Entries => BareLine::Unknown,
            _ => stderr::classify(line, &self.context.options),
        };
        let follows_crash = std::mem::replace(&mut self.trail.follows_crash, matches!(kind, BareLine::Crash));
        match kind {
            BareLine::Crash => {
                self.trail.continues = true;
                let at = match shipped_at {
                    Some(Shipped::Written(at)) => Some(at),
                    Some(Shipped::Read(_)) => None,
                    None => self.previous.filter(|_| !self.is_standard_error),
                };
                log(origin, at.ok_or(if follows_crash { Stamp::AsBefore } else { Stamp::Absent }), Level::Fatal, line)
            }
            // The kernel's buffer reaches back to the boot, so the time of a neighbouring line says nothing.
            BareLine::Killed { time, component, message } => {
                let zone = &self.context.options.zone;
                let time = time.or_else(|stamp| match stamp {
                    Stamp::Zoneless(written) if !self.is_zone_guessed => time::in_zone(written, zone).ok_or(stamp),
                    _ => Err(stamp),
                });
                let time = time.or_else(|stamp| match shipped_at {
                    Some(Shipped::Written(at)) => Ok(stderr::when_shipped(stamp, at, zone).unwrap_or(at)),
                    Some(Shipped::Read(at)) => stderr::when_shipped(stamp, at, zone).ok_or(stamp),
                    None => Err(stamp),
                });
                log(&Origin { component: Some(component), ..origin.clone() }, time, Level::Fatal, message)
            }
            BareLine::Timed { at, level, message } => {
                (self.previous, self.trail.continues) = (Some(at), true);
                log(origin, Ok(at), level, message)
            }
            BareLine::Noise => Ok(()),
            BareLine::InUnknownZone if self.is_standard_error => Ok(()),
            BareLine::InUnknownZone => Err(Rejection::new(Reason::BadTime, TimeError::UnknownZone).of(Source::Logs)),
            BareLine::Wrapped => {
                Err(malformed("a log line or a crash stands behind a prefix: send the line as it was written")
                    .of(Source::Logs))
            }
            BareLine::Torn => Err(malformed("a log line has lost its beginning or its end").of(Source::Logs)),
            BareLine::Unknown if origin.component.is_some() && !is_noise && stderr::has_error_level(line) => {
                Err(malformed(self.context.conventions.expected_line).of(Source::Logs))
            }
            // No table or stack trace goes on as a web page.
            BareLine::Unknown if !self.is_standard_error && shipped_at.is_none() && web_page::begins(line) => {
                Err(malformed(self.context.conventions.expected_line).of_plain_line())
            }
            // A shipper forwards all that a container prints, and none of it is the sender's mistake.
            BareLine::Unknown if is_noise || self.trail.continues || self.is_standard_error || shipped_at.is_some() => {
                Ok(())
            }
            BareLine::Unknown => Err(malformed(self.context.conventions.expected_line).of_plain_line()),
        }
    }

    /// Whether `text` is a single line with its own time.
    #[inline]
    pub fn is_one_line(&self, text: &str) -> bool {
        self.dialect.has_header(text) && memchr::memchr(b'\n', text.trim_ascii_end().as_bytes()).is_none()
    }

    pub fn shipped(
        &mut self,
        text: &str,
        origin: &Origin,
        stream: Stream,
        at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        if self.is_one_line(text) {
            return self.read(text, origin, stream, at, sink);
        }
        let (text, stream, mut outcome) = (unstyled(text), self.or_file(stream), Ok(()));
        let piece = self.dialect.skip_piece(text.as_bytes(), origin, stream, at.map(Shipped::at));
        for line in text[piece..].lines() {
            let is_json = line.starts_with("{\"") && stream != Stream::Entries;
            let read = if is_json && !self.dialect.is_within_literal(origin, stream) {
                self.shipped_json(line, origin, sink)
            } else if at.is_some()
                && let Some((at, line, stream)) = stderr::container_prefix(line, stream)
            {
                self.read(line, origin, stream, Some(Shipped::Written(at)), sink)
            } else {
                self.read(line, origin, stream, at, sink)
            };
            outcome = outcome.and(read);
        }
        outcome
    }

    fn shipped_json(&mut self, line: &str, origin: &Origin, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let mut tape = std::mem::take(&mut self.tape);
        let outcome = tape.parse(line).and_then(|document| self.json_line(document.root(), origin, sink));
        self.tape = tape;
        outcome
    }

    pub fn json_line(&mut self, object: Json<'_>, origin: &Origin, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let line = json_log::read(object, &mut self.times, &self.context.options.zone, &mut self.fields)?;
        self.previous = Some(line.at);
        sink.log(origin, &line);
        Ok(())
    }

    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.crashes.finish(sink);
        self.dialect.finish(self.previous.take(), sink);
        self.ended_with = std::mem::take(&mut self.trail);
    }

    pub fn swap_trail(&mut self, trail: Trail) -> Trail {
        self.trail = trail;
        std::mem::take(&mut self.ended_with)
    }
}

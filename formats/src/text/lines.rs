//! Gives each line of a log to the dialect or to the readers of standard error, and remembers the time between lines.

use sigtag_proto::{Level, LogLine, Millis, Origin, Rejection, Sink, Stamp};

use super::json_log;
use super::stderr::{self, BareLine};
use crate::dialect::{Context, Dialect, LineKind};
use crate::json::{Json, Tape};
use crate::log_time::LogTimeReader;
use crate::options::Options;
use crate::rejection::malformed;
use crate::utf8::bom_length;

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
            trail: Trail::default(),
            ended_with: Trail::default(),
            times: LogTimeReader::default(),
            tape: Tape::default(),
            fields: String::new(),
        }
    }

    #[inline]
    pub fn read(
        &mut self,
        line: &str,
        origin: &Origin,
        shipped_at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let line = line[bom_length(line.as_bytes())..].trim_ascii_end();
        if shipped_at.is_none()
            && let Some((at, line)) = stderr::container_prefix(line)
        {
            return self.shipped(line, origin, Some(Shipped::Written(at)), sink);
        }
        match self.dialect.read_line(line, origin, shipped_at.map(Shipped::at).or(self.previous), sink)? {
            LineKind::Log { at, continues } => (self.previous, self.trail.continues) = (Some(at), continues),
            LineKind::PartOfEntry { at } => self.previous = at.or(self.previous),
            LineKind::Unread { is_noise } => self.bare(line, is_noise, origin, shipped_at, sink)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn bare(
        &mut self,
        line: &str,
        is_noise: bool,
        origin: &Origin,
        shipped_at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let mut log = |origin: &Origin, time: Result<Millis, Stamp>, level, message: &str| {
            let at = time.ok().or(shipped_at.map(Shipped::at)).unwrap_or_default();
            let line = LogLine { at, level, message: message.into(), fields: "".into() };
            if let Err(stamp) = time {
                return sink.undated(origin, &line, stamp);
            }
            sink.log(origin, &line);
            Ok(())
        };
        let kind = stderr::classify(line, &self.context.options);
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
            // A shipper forwards all that a container prints, and none of it is the sender's mistake.
            BareLine::Unknown if is_noise || self.trail.continues || self.is_standard_error || shipped_at.is_some() => {
                Ok(())
            }
            BareLine::Unknown => Err(malformed(self.context.conventions.expected_line)),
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
        at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        if self.is_one_line(text) {
            return self.read(text, origin, at, sink);
        }
        let mut outcome = Ok(());
        for line in text.lines() {
            let read = if line.starts_with("{\"") && !self.dialect.is_within_literal(origin) {
                self.shipped_json(line, origin, sink)
            } else if at.is_some()
                && let Some((at, line)) = stderr::container_prefix(line)
            {
                self.read(line, origin, Some(Shipped::Written(at)), sink)
            } else {
                self.read(line, origin, at, sink)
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
        self.dialect.finish(self.previous.take(), sink);
        self.ended_with = std::mem::take(&mut self.trail);
    }

    pub fn swap_trail(&mut self, trail: Trail) -> Trail {
        self.trail = trail;
        std::mem::take(&mut self.ended_with)
    }
}

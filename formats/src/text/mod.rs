//! Decoders for everything that is not a metric: logs, slow logs, TopSQL, events, alerts and topology.

mod alerts;
mod envelope;
mod events;
mod fields;
mod origin;
mod plan;
mod slow_log;
mod slow_rows;
mod stderr;
mod top_sql;
mod topology;
mod unified;

use jiff::tz::TimeZone;

pub use self::origin::{file_origin, pod_origin};
pub use self::topology::ClusterFile;
pub use crate::words::{number, snake_case};

use self::envelope::Buffers;
use self::slow_log::SlowLogs;
use self::stderr::Raw;
use self::unified::Clock;
use crate::Millis;
use crate::json::{Json, Tape};
use crate::sink::{LogLine, Origin, Reason, Rejection, Sink};
use crate::utf8::utf8;
use crate::vocabulary::Level;

/// Reads text lines and JSON objects. Between two calls of [`finish`](Self::finish) it remembers what spans lines.
pub struct TextDecoder {
    lines: Lines,
    tape: Tape,
    buffers: Buffers,
}

/// The state of reading lines, apart from the buffers that those lines may borrow from.
struct Lines {
    zone: TimeZone,
    clock: Clock,
    slow_logs: SlowLogs,
    /// The time of the last line that had one.
    previous: Option<Millis>,
    /// The last line began something whose further lines have no header: a stack trace, a RocksDB table.
    continues: bool,
    /// For a JSON log line inside an envelope.
    tape: Tape,
    fields: String,
}

impl TextDecoder {
    /// `zone` is for times that name none.
    pub fn new(zone: TimeZone) -> Self {
        let lines = Lines {
            zone,
            clock: Clock::default(),
            slow_logs: SlowLogs::default(),
            previous: None,
            continues: false,
            tape: Tape::default(),
            fields: String::new(),
        };
        Self { lines, tape: Tape::default(), buffers: Buffers::default() }
    }

    /// Gives a time to a crash report that no timed line precedes: a message's arrival, a file's last change.
    pub fn assume_time(&mut self, at: Millis) {
        self.lines.previous = Some(at);
    }

    /// Reads one line of a unified log, a slow log, `rocksdb.info`, standard error or the kernel's log.
    pub fn line(&mut self, line: &[u8], origin: &Origin, sink: &mut dyn Sink) -> Result<(), Rejection> {
        self.lines.read(&utf8(line), origin, None, sink)
    }

    /// Reads text that a shipper read at `at`: one line, or the several of a slow-log entry or a stack trace.
    pub fn shipped(
        &mut self,
        text: &str,
        origin: &Origin,
        at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        self.lines.shipped(text, origin, at, sink)
    }

    /// Reads one JSON value that is not metrics. Its kind is told from its keys.
    pub fn json(&mut self, object: &[u8], sink: &mut dyn Sink) -> Result<(), Rejection> {
        let text = utf8(object);
        let document = self.tape.parse(&text)?;
        let value = document.root();
        if !value.is_array() {
            return self.lines.object(value, &mut self.buffers, sink);
        }
        each(value, sink, |item, sink| self.lines.object(item, &mut self.buffers, sink));
        Ok(())
    }

    /// As [`json`](Self::json) if `object` is one sound object that passes `accept`. Anything else is left unread.
    pub(crate) fn json_if(
        &mut self,
        object: &[u8],
        accept: impl FnOnce(Json<'_>) -> bool,
        sink: &mut dyn Sink,
    ) -> Option<Result<(), Rejection>> {
        let text = utf8(object);
        let document = self.tape.parse(&text).ok()?;
        let object = document.root();
        (object.is_object() && accept(object)).then(|| self.lines.object(object, &mut self.buffers, sink))
    }

    /// Whether a slow-log entry has begun and not ended.
    pub fn is_within_entry(&self) -> bool {
        self.lines.slow_logs.has_open()
    }

    /// Ends a message or a file.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.lines.slow_logs.finish(self.lines.previous.take(), sink);
        self.lines.continues = false;
    }
}

impl Lines {
    fn read(
        &mut self,
        line: &str,
        origin: &Origin,
        shipped_at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let line = line.trim_ascii_end();
        if unified::has_header(line) {
            let (line, continues) = unified::parse(line, &mut self.clock, &self.zone)?;
            (self.previous, self.continues) = (Some(line.at), continues);
            sink.log(origin, &line);
            return Ok(());
        }
        if let Some(line) = line.strip_prefix('\u{feff}') {
            return self.read(line.trim_start_matches('\u{feff}'), origin, shipped_at, sink);
        }
        if shipped_at.is_none()
            && let Some((at, line)) = stderr::container_prefix(line)
        {
            return self.shipped(line, origin, Some(at), sink);
        }
        if self.slow_logs.takes(line, origin) {
            let near = shipped_at.or(self.previous);
            self.previous = self.slow_logs.line(line, origin, near, &self.zone, sink)?.or(self.previous);
            return Ok(());
        }
        self.raw(line, origin, shipped_at, sink)
    }

    fn raw(
        &mut self,
        line: &str,
        origin: &Origin,
        shipped_at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let mut log = |origin: &Origin, at: Option<Millis>, level, message: &str| {
            let at = at.ok_or_else(|| Rejection::new(Reason::BadTime, "a crash report has no time of day near it"))?;
            sink.log(origin, &LogLine { at, level, message: message.into(), fields: "".into() });
            Ok(())
        };
        match stderr::classify(line, &self.zone) {
            Raw::Crash => {
                self.continues = true;
                log(origin, shipped_at.or(self.previous), Level::Fatal, line)
            }
            // The kernel's buffer reaches back to the boot, so the time of a neighbouring line says nothing.
            Raw::Killed { at, component, message } => {
                log(&Origin { component: Some(component), ..origin.clone() }, at.or(shipped_at), Level::Fatal, message)
            }
            Raw::Timed { at, level, message } => {
                (self.previous, self.continues) = (Some(at), true);
                log(origin, Some(at), level, message)
            }
            Raw::Noise => Ok(()),
            // A shipper forwards all that a container prints, and none of it is the sender's mistake.
            Raw::Unknown if self.continues || shipped_at.is_some() => Ok(()),
            Raw::Unknown => Err(Rejection::new(
                Reason::Malformed,
                "expected a line of a TiDB log, which starts like [2026/05/21 10:00:00.000 +00:00] [INFO], \
                 or of a slow log",
            )),
        }
    }

    fn shipped(
        &mut self,
        text: &str,
        origin: &Origin,
        at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        if unified::is_one_line(text) {
            return self.read(text, origin, at, sink);
        }
        let mut outcome = Ok(());
        for line in text.lines() {
            let read = if line.starts_with("{\"") {
                self.shipped_json(line, origin, sink)
            } else if let Some((at, line)) = at.and_then(|_| stderr::container_prefix(line)) {
                self.read(line, origin, Some(at), sink)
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

    fn object(&mut self, object: Json<'_>, buffers: &mut Buffers, sink: &mut dyn Sink) -> Result<(), Rejection> {
        if let Some(outcome) = self.log_object(object, buffers, sink) {
            return outcome;
        }
        let zone = &self.zone;
        match object.pick(["tool", "event"]) {
            [Some(_), _] => return events::tool_status(object, zone, sink),
            [_, Some(event)] if event.is_string() => return events::event(object, zone, sink),
            _ => {}
        }
        let [activities, alerts, labels, topology, data, columns, query_time] =
            object.pick(["activities", "alerts", "labels", "topology", "data", "columns", "query_time"]);
        if let Some(activities) = activities {
            let origin = origin::of_fields(object);
            each(activities, sink, |activity, sink| events::activity(activity, &origin, zone, sink));
            Ok(())
        } else if let Some(alerts) = alerts {
            each(alerts, sink, |alert, sink| alerts::alert(alert, zone, sink));
            Ok(())
        } else if let Some(labels) = labels.filter(|_| object.get("timestamps").is_some()) {
            top_sql::vector_event(object, labels, zone, sink)
        } else if topology.is_some() {
            ClusterFile::from_json(object, zone)?.emit(sink)
        } else if query_time.is_some() {
            slow_rows::row(object.members(), &origin::of_fields(object), zone, sink)
        } else if let Some(columns) = columns {
            slow_rows::table(object, columns, zone, sink)
        } else if let Some(streams) = data.and_then(|data| data.get("result")).or_else(|| object.get("streams")) {
            self.loki(object, streams, buffers, sink);
            Ok(())
        } else if let Some(data) = data.filter(|data| data.is_array()) {
            let rows = data.items().next().is_some_and(|first| first.get("query_time").is_some());
            if !rows {
                return top_sql::summary(object, data, sink);
            }
            let origin = origin::of_fields(object);
            each(data, sink, |row, sink| slow_rows::row(row.members(), &origin, zone, sink));
            Ok(())
        } else if object.get("calibration_time").is_some() {
            events::activity(object, &origin::of_fields(object), zone, sink)
        } else {
            Err(Rejection::new(
                Reason::Unsupported,
                "expected a JSON object that is a metric, a log line, a shipper's envelope, a slow query, TopSQL, \
                 an event, a tool status or an Alertmanager notification",
            ))
        }
    }
}

/// Reads every item of a list. A bad one is rejected with its position and costs no other.
fn each<'a>(
    list: Json<'a>,
    sink: &mut dyn Sink,
    mut read: impl FnMut(Json<'a>, &mut dyn Sink) -> Result<(), Rejection>,
) {
    for (index, item) in list.items().enumerate() {
        if let Err(Rejection { reason, cause }) = read(item, sink) {
            sink.reject(Rejection::new(reason, format_args!("item {}: {cause}", index + 1)));
        }
    }
}

fn malformed(cause: impl std::fmt::Display) -> Rejection {
    Rejection::new(Reason::Malformed, cause)
}

/// Reads the time in the field called `name`. The error leaves the value out: it may be anything.
fn moment(text: &str, name: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
    crate::time::parse(text, zone).map_err(|_| Rejection::new(Reason::BadTime, format_args!("`{name}` is not a time")))
}

#[inline]
fn json_moment(value: Option<Json<'_>>, name: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
    let value = value.ok_or_else(|| Rejection::new(Reason::BadTime, format_args!("`{name}` is missing")))?;
    moment(&value.text(), name, zone)
}

#[cfg(test)]
mod tests;

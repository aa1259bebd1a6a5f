//! Things done to a cluster, and how other tools' collections ended.

use jiff::tz::TimeZone;

use super::{json_moment, malformed, origin};
use crate::json::{Json, string};
use crate::record::{Event, Record, ToolStatus};
use crate::redact;
use crate::sink::{Origin, Reason, Rejection, Sink};
use crate::vocabulary::{Outcome, Source};

pub fn event(object: Json<'_>, zone: &TimeZone, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let [time, timestamp, kind, detail, message] = object.pick(["time", "timestamp", "event", "detail", "message"]);
    let at = json_moment(time.or(timestamp), "time", zone)?;
    let event = Event { kind: name(kind, "event")?, detail: string(detail.or(message)) };
    sink.record(&origin::of_fields(object), at, Record::Event(event));
    Ok(())
}

/// One entry of the activity feed of TiDB Cloud or Clinic. Its payload names people, so it is left behind.
pub fn activity(object: Json<'_>, outer: &Origin, zone: &TimeZone, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let [time, kind, title] = object.pick(["calibration_time", "name", "display_name"]);
    let at = json_moment(time, "calibration_time", zone)?;
    sink.record(outer, at, Record::Event(Event { kind: name(kind, "name")?, detail: string(title) }));
    Ok(())
}

pub fn tool_status(object: Json<'_>, zone: &TimeZone, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let [time, timestamp, tool, source, status, code, detail] =
        object.pick(["time", "timestamp", "tool", "source", "status", "code", "detail"]);
    let at = json_moment(time.or(timestamp), "time", zone)?;
    let bad =
        |key: &str, expected: String| Rejection::new(Reason::BadValue, format_args!("`{key}` must be {expected}"));
    let one_of = |key: &str, words: Vec<&str>| bad(key, format!("one of {}", words.join(", ")));
    let status = ToolStatus {
        tool: name(tool, "tool")?,
        source: source
            .and_then(|source| Source::parse(&source.text()))
            .ok_or_else(|| one_of("source", Source::ALL.iter().map(|word| word.as_str()).collect()))?,
        outcome: status
            .and_then(|status| Outcome::parse(&status.text()))
            .ok_or_else(|| one_of("status", Outcome::ALL.iter().map(|word| word.as_str()).collect()))?,
        code: code.map(|code| code.text().parse()).transpose().map_err(|_| bad("code", "an HTTP status".into()))?,
        detail: string(detail),
    };
    sink.record(&origin::of_fields(object), at, Record::ToolStatus(status));
    Ok(())
}

/// The name in the field called `key`, in snake case.
fn name(value: Option<Json<'_>>, key: &str) -> Result<String, Rejection> {
    let name = value.map(|value| redact::given_name(&value.text())).filter(|name| !name.is_empty());
    name.ok_or_else(|| malformed(format_args!("`{key}` must be a name with ASCII letters or digits")))
}

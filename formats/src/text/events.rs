//! Things done to a cluster, and how other tools' collections ended.

use sigtag_proto::{Outcome, Payload, Reason, Record, Rejection, Sink, Source, ToolStatus};

use crate::dialect::Context;
use crate::json::{self, Json};
use crate::origin;
use crate::rejection::not_one_of;

pub fn event(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    object.get("event")?.is_string().then(|| {
        let [time, timestamp, kind, detail, message] = object.pick(["time", "timestamp", "event", "detail", "message"]);
        let of_events = |rejection: Rejection| rejection.of(Source::Events);
        let at = json::time(time.or(timestamp), "time", &context.options.zone).map_err(of_events)?;
        let event = Record::event(json::name(kind, "event").map_err(of_events)?, json::string(detail.or(message)));
        sink.record(&origin::of_fields(object, context), at, event.into());
        Ok(())
    })
}

pub fn tool_status(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    object.get("tool").map(|tool| {
        let [time, timestamp, source, status, code, detail] =
            object.pick(["time", "timestamp", "source", "status", "code", "detail"]);
        let at = json::time(time.or(timestamp), "time", &context.options.zone)?;
        let (sources, source) = (&context.options.sources, source.map(Json::text).unwrap_or_default());
        let source = sources.iter().find(|known| known.as_str().eq_ignore_ascii_case(&source));
        let outcome = status.and_then(|status| Outcome::parse(&status.text()));
        let code = code.map(|code| code.text().parse()).transpose();
        let status = ToolStatus {
            tool: json::name(Some(tool), "tool")?,
            source: *source.ok_or_else(|| not_one_of("source", sources))?,
            outcome: outcome.ok_or_else(|| not_one_of("status", Outcome::ALL))?,
            code: code.map_err(|_| Rejection::new(Reason::BadValue, "`code` must be an HTTP status"))?,
            detail: json::string(detail),
        };
        sink.record(&origin::of_fields(object, context), at, Payload::ToolStatus(status));
        Ok(())
    })
}

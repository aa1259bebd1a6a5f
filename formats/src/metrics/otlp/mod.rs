//! OpenTelemetry's export requests for metrics and logs, in protobuf and JSON.

mod attributes;
pub mod logs;
pub mod metrics;
mod reader;

use sigtag_proto::{Rejection, Sink};

use super::Output;
use crate::json::Cursor;
use crate::limits::Limits;
use crate::protobuf::{self, Value};
use crate::rejection::malformed;
use crate::text::TextDecoder;

pub(crate) fn read_metrics(body: &[u8], output: &mut Output<'_>) -> Result<(), Rejection> {
    if is_json(body) {
        metrics::request(&mut json_request(body, "resourceMetrics", output.limits)?, output)
    } else {
        metrics::request(&mut Value::Bytes(body), output)
    }
}

pub(crate) fn read_logs(body: &[u8], text: &mut TextDecoder, sink: &mut dyn Sink) -> Result<(), Rejection> {
    if is_json(body) {
        logs::request(&mut json_request(body, "resourceLogs", &text.context().options.limits)?, text, sink)
    } else {
        logs::request(&mut Value::Bytes(body), text, sink)
    }
}

/// Unknown fields are to be ignored, but a body of nothing else was meant for another address.
fn json_request<'a>(body: &'a [u8], field: &str, limits: &Limits) -> Result<Cursor<'a>, Rejection> {
    let request = Cursor::new(body, limits.nesting);
    if request.member(field.as_bytes()).is_some() || { request }.first_key()?.is_none() {
        return Ok(request);
    }
    { request }.skip()?;
    Err(malformed(format_args!("expected an OTLP request with `{field}`")))
}

/// Protobuf begins with a line feed, and with a brace after it when its first field is 123 bytes long.
fn is_json(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"{") && !(body[0] == b'\n' && protobuf::is_message(body))
}

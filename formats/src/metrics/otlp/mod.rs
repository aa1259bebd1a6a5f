//! OpenTelemetry's export requests for metrics and logs, in protobuf and JSON.

pub mod logs;
pub mod metrics;
mod reader;

use std::borrow::Cow;

use sigtag_proto::sink::{Reason, Rejection, Sink};

use self::reader::{Reader, Schema};
use super::{Counts, Identity, Pairs};
use crate::json::Cursor;
use crate::limits::Limits;
use crate::protobuf::{self, Value};
use crate::text::TextDecoder;

pub(crate) fn read_metrics(
    body: &[u8],
    limits: &Limits,
    counts: &mut Counts,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    if is_json(body) {
        metrics::request(&mut json_request(body, "resourceMetrics", limits)?, limits, counts, sink)
    } else {
        metrics::request(&mut Value::Bytes(body), limits, counts, sink)
    }
}

pub(crate) fn read_logs(
    body: &[u8],
    limits: &Limits,
    text: &mut TextDecoder,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    if is_json(body) {
        logs::request(&mut json_request(body, "resourceLogs", limits)?, limits, text, sink)
    } else {
        logs::request(&mut Value::Bytes(body), limits, text, sink)
    }
}

/// Unknown fields are to be ignored, but a body of nothing else was meant for another address.
fn json_request<'a>(body: &'a [u8], field: &str, limits: &Limits) -> Result<Cursor<'a>, Rejection> {
    let request = Cursor::new(body, limits.nesting);
    if request.member(field.as_bytes()).is_some() || { request }.first_key()?.is_none() {
        return Ok(request);
    }
    { request }.skip()?;
    Err(Rejection::new(Reason::Malformed, format_args!("expected an OTLP request with `{field}`")))
}

/// Protobuf begins with a line feed, and with a brace after it when its first field is 123 bytes long.
fn is_json(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"{") && !(body[0] == b'\n' && protobuf::is_message(body))
}

/// The process or container that some data is about.
struct Resource<'a> {
    /// Its attributes as labels, with `job` and `instance`.
    pairs: Pairs<'a>,
    identity: Identity,
}

impl<'a> Resource<'a> {
    /// Reads the resource of a `ResourceMetrics` or `ResourceLogs`.
    fn of<R: Reader<'a>>(holder: R, limits: &Limits) -> Result<Self, Rejection> {
        let (mut pairs, mut identity) = (Pairs::new(limits), Identity::new(b'o'));
        if let Some(mut resource) = holder.first("resource", 1) {
            resource.fields(&[("attributes", 1)], |_, attribute| {
                let attribute = attribute.take()?;
                identity = identity.with(attribute.raw());
                push_attribute(&mut pairs, attribute)
            })?;
        }
        // Prometheus's names, as its own OTLP receiver derives them.
        let job = match (pairs.get("job"), pairs.get("service_namespace"), pairs.get("service_name")) {
            (None, Some(namespace), Some(name)) => Some(format!("{namespace}/{name}")),
            (None, None, name) => name.map(str::to_owned),
            _ => None,
        };
        let instance = ["instance", "k8s_pod_name", "service_instance_id"].iter().find_map(|name| pairs.get(name));
        let instance = instance.map(str::to_owned);
        pairs.remove(&["service_namespace", "service_name", "service_instance_id"]);
        for (name, value) in [("job", job), ("instance", instance)] {
            value.map_or(Ok(()), |value| pairs.push(name, value))?;
        }
        Ok(Self { pairs, identity })
    }
}

fn push_attribute<'a, R: Reader<'a>>(pairs: &mut Pairs<'a>, attribute: R) -> Result<(), Rejection> {
    let (key, value) = key_value(attribute)?;
    pairs.push(prometheus_name(key), value)
}

fn key_value<'a, R: Reader<'a>>(mut attribute: R) -> Result<(Cow<'a, str>, Cow<'a, str>), Rejection> {
    let (mut key, mut text) = Default::default();
    attribute.fields(&[("key", 1), ("value", 2)], |number, value| match number {
        1 => value.text().map(|found| key = found),
        _ => any_value(value).map(|found| text = found),
    })?;
    Ok((key, text))
}

/// An `AnyValue` as text. Lists, maps and bytes are empty.
fn any_value<'a, R: Reader<'a>>(any: &mut R) -> Result<Cow<'a, str>, Rejection> {
    const ANY_VALUE: Schema = &[("stringValue", 1), ("boolValue", 2), ("intValue", 3), ("doubleValue", 4)];
    let mut text = Cow::Borrowed("");
    any.fields(ANY_VALUE, |number, value| {
        text = match number {
            1 => value.text()?,
            2 => (value.integer()? != 0).to_string().into(),
            3 => value.integer()?.to_string().into(),
            _ => value.double()?.to_string().into(),
        };
        Ok(())
    })?;
    Ok(text)
}

/// `k8s.pod.name` is `k8s_pod_name`.
fn prometheus_name(name: Cow<'_, str>) -> Cow<'_, str> {
    let is_foreign = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | ':');
    if name.contains(is_foreign) { name.replace(is_foreign, "_").into() } else { name }
}

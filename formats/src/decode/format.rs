//! Tells formats apart by their content.

use sigtag_proto::Millis;

use crate::json::Cursor;
use crate::metrics::exposition;
use crate::protobuf::{self, Fields, Value};

/// What a message holds. Any of them may be compressed with gzip or zstd.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Any of the others, told by its content. For Kafka, whose messages have no content type.
    Detect,
    /// Snappy, or zstd as vmagent sends it.
    RemoteWrite1,
    RemoteWrite2,
    /// Protobuf or JSON.
    OtlpMetrics,
    /// Protobuf or JSON.
    OtlpLogs,
    /// JSON documents, log lines, or exposition text with timestamps.
    Lines,
    /// The body of a webhook.
    Alertmanager,
    /// Exposition text that was scraped at this time.
    Scrape(Millis),
}

/// Tells the protobuf formats apart by the types of their first fields.
#[inline]
pub fn detect(body: &[u8]) -> Format {
    if !matches!(body, [0x0a | 0x1a | 0x22, ..]) || !protobuf::is_message(body) {
        return Format::Lines;
    }
    let Some(first) = Fields(body).child(1).filter(|first| body[0] == 0x0a && protobuf::is_message(first.0)) else {
        return match body {
            [0x22, 0, ..] => Format::RemoteWrite2,
            // A request with nothing but metadata.
            [0x1a, ..] => Format::RemoteWrite1,
            _ => Format::Lines,
        };
    };
    // Field 1 is a label, whose field 2 is its value, or a resource, whose field 2 is a count.
    if first.child(1).and_then(|label| label.child(2)).is_some() {
        return Format::RemoteWrite1;
    }
    // A metric begins with its name, a log record with its time.
    match first.child(2).and_then(|scope| scope.child(2)).map(|item| item.find(1)) {
        Some(Some(Value::Bytes(_))) | None => Format::OtlpMetrics,
        Some(_) => Format::OtlpLogs,
    }
}

/// What the lines of a text are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Exposition,
    /// Log lines and JSON, in any mixture.
    Mixed,
}

impl Syntax {
    #[inline]
    pub fn of(text: &[u8]) -> Self {
        let first = text.trim_ascii_start();
        if Self::is_surely_mixed(first) {
            return Self::Mixed;
        }
        let is_telling =
            |line: &&[u8]| !line.starts_with(b"#") && !line.trim_ascii().is_empty() || exposition::recognises(line);
        let telling = first.split(|byte| matches!(byte, b'\n' | b'\r')).find(is_telling);
        if telling.is_some_and(exposition::recognises) { Self::Exposition } else { Self::Mixed }
    }

    /// Whether the text begins with a log line or with JSON.
    #[inline]
    pub fn is_surely_mixed(text: &[u8]) -> bool {
        text.starts_with(b"[") || (text.starts_with(b"{") && Cursor::new(text, 1).first_key().is_ok())
    }
}

/// A log line begins with a bracket too, but a digit follows it.
#[inline]
pub fn begins_json(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'{', ..] | [b']']),
        other => other.starts_with(b"{"),
    }
}

/// Whether the JSON document before the line feed at `feed` goes on after it.
#[inline]
pub fn continues(text: &[u8], feed: usize) -> bool {
    let before = text[..feed].strip_suffix(b"\r").unwrap_or(&text[..feed]);
    let is_open = matches!(before.last(), Some(b',' | b'[' | b'{' | b':'));
    is_open || matches!(text.get(feed + 1), Some(b' ' | b'\t' | b'\r' | b'\n' | b'}' | b']' | b'"'))
}

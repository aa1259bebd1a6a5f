//! Every format that crosses sigtag's process boundary: the report, the journal, and the decoders that turn
//! other programs' bytes into typed records. Nothing here detects anything or opens a socket.

mod compression;
pub mod decode;
mod digits;
pub mod journal;
mod json;
pub mod labels;
pub mod limits;
pub mod metrics;
mod numbers;
pub mod record;
pub mod redact;
mod scan;
pub mod sink;
pub mod text;
pub mod time;
mod utf8;
pub mod vocabulary;
mod wire;
mod words;

/// The `sigtag.v1` report, generated from `schema/sigtag/v1/report.proto`.
pub mod report {
    include!(concat!(env!("OUT_DIR"), "/sigtag.v1.rs"));
}

/// Milliseconds since the Unix epoch, or a span of them.
pub type Millis = i64;

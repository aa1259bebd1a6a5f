//! Decoders that turn other programs' bytes into samples, log lines and records, and the redaction of what they read.
//!
//! The formats here are general ones. A product's own formats join them through a [`dialect::Dialect`].

mod compression;
pub mod decode;
pub mod dialect;
mod digits;
pub mod json;
pub mod limits;
pub mod log_fields;
pub mod log_time;
pub mod metrics;
mod options;
pub mod origin;
pub mod pattern;
mod protobuf;
pub mod redact;
pub mod rejection;
pub mod scan;
pub mod spelling;
pub mod text;
pub mod text_file;
pub mod time;
pub mod utf8;
mod web_page;

//! Chooses the decoder for a message or file.

mod file;
mod format;
mod message;
mod plain;
mod tally;

pub use self::file::{FileError, FileFault, plain_text};
pub use self::format::Format;
pub use self::message::Decoder;
pub use self::plain::FileHints;
pub use crate::limits::Limits;
pub use crate::metrics::Counts;
pub use crate::options::Options;

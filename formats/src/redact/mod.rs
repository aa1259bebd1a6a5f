//! Removes users' data from text before it is stored: literals, keys, secrets, e-mail addresses and phone numbers.
//!
//! Each kind of text keeps what is known to be safe and loses the rest. Where quoting is ambiguous, everything
//! after the doubtful point goes. A `?` stands for a value, and `…` for a cut.

mod identifier;
mod length;
mod log;
mod payload;
mod plan;
mod prose;
mod scrub;
mod statement;

pub(crate) use self::identifier::given_name;
pub use self::identifier::instance;
pub use self::length::{MAX_EXCERPT, MAX_STATEMENT};
pub use self::log::log_line;
pub use self::payload::{MAX_LABELS, MAX_NUMBERS, TextKind, payload};
pub use self::prose::{template, text};
pub use self::statement::sql;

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
mod shapes;
mod statement;
mod template;
mod vocabulary;

pub(crate) use self::identifier::given_name;
pub use self::identifier::instance;
pub use self::length::{MAX_EXCERPT, MAX_STATEMENT};
pub(crate) use self::payload::is_key;
pub use self::payload::{MAX_LABELS, MAX_NUMBERS, TextKind, payload};
pub use self::prose::Message;
pub use self::statement::sql;
pub use self::template::Template;
pub use self::vocabulary::{Vocabulary, Wording};

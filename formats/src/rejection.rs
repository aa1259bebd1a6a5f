//! The refusals that many decoders share.

use std::fmt::Display;

use sigtag_proto::{Reason, Rejection};

#[cold]
pub fn malformed(cause: impl Display) -> Rejection {
    Rejection::new(Reason::Malformed, cause)
}

/// For input that could not be read on: damaged compression, or a disk error.
pub(crate) fn unreadable(error: std::io::Error) -> Rejection {
    malformed(format_args!("the rest cannot be read: {error}"))
}

/// For a field that must hold one of `words`.
pub(crate) fn not_one_of(key: &str, words: impl IntoIterator<Item = impl Display>) -> Rejection {
    let words: Vec<String> = words.into_iter().map(|word| word.to_string()).collect();
    Rejection::new(Reason::BadValue, format_args!("`{key}` must be one of {}", words.join(", ")))
}

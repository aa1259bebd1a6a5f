//! The text of a small file that a person saved.

use std::borrow::Cow;

#[derive(Debug, thiserror::Error)]
#[error("it is neither UTF-8 nor UTF-16 with a byte-order mark: save it as UTF-8")]
pub struct NotText;

/// UTF-8, or whatever the byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(NotText),
    }
}

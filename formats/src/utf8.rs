//! Bytes as text.

use std::borrow::Cow;

use crate::pattern::Pattern;

/// Logs quote keys and values as they are, so a stray byte must not cost the line.
#[inline]
pub fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// How many bytes at the start of `text` are byte-order marks. Shippers forward the mark that begins a file.
#[inline]
pub(crate) fn bom_length(text: &[u8]) -> usize {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let mut length = 0;
    while text[length..].starts_with(BOM) {
        length += BOM.len();
    }
    length
}

/// What gives styling away: the start of a colour code, and the end of a no-break space.
pub(crate) const STYLING: [u8; 2] = [0x1b, 0xa0];

/// `text` without what a terminal or a web page left in it: colour codes and no-break spaces.
pub fn unstyled(text: &str) -> Cow<'_, str> {
    static CODE: Pattern = Pattern::new(&[r"\x1b(\[[0-9;:?]*[A-Za-z]|\(B)"]);
    if memchr::memchr2(STYLING[0], STYLING[1], text.as_bytes()).is_none() {
        return text.into();
    }
    CODE.replace_all(text, "").replace('\u{a0}', " ").into()
}

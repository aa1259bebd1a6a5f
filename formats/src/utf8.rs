//! Bytes as text.

/// Logs quote keys and values as they are, so a stray byte must not cost the line.
#[inline]
pub fn utf8(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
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

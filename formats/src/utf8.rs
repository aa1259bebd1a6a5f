//! Bytes as text.

/// Logs quote keys and values as they are, so a stray byte must not cost the line.
#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

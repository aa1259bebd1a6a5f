//! Bounds on how much text is read and kept.

/// The most bytes that an excerpt or a detail takes.
pub const MAX_EXCERPT: usize = 320;
/// The most bytes that a statement takes.
pub const MAX_STATEMENT: usize = 512;
/// How much of any text is looked at, which bounds the work.
pub const MAX_INPUT: usize = 4096;

/// The start of `text`, cut between words so that no half of an address or a token escapes its pattern.
pub fn head(text: &str) -> &str {
    if text.len() <= MAX_INPUT {
        return text;
    }
    text[..text.floor_char_boundary(MAX_INPUT)].trim_end_matches(|letter: char| !" ,(".contains(letter))
}

pub fn capped(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - '…'.len_utf8()));
        text.push('…');
    }
    text
}

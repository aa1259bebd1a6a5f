//! Finds where a log line broke off and the next began with no line feed, as a crash or a full disk leaves them.
//!
//! A user's value may look like a log line too. The writers put such a value in quotes and escape the quotes within it,
//! so a header between quotes that close properly is no tear.

use sigtag_formats::pattern::Pattern;
use sigtag_formats::scan;

static HEADER: Pattern = Pattern::new(&[
    r"\[2[0-9]{3}[/-][0-9]{2}[/-][0-9]{2}[ T][0-9:.,]{8,18}[ 0-9:+Z-]{0,7}\] ?(\[[0-9]+\])?\[[A-Za-z]{4,11}\]",
]);

/// How many brackets of a line hold no text of a user's: the time, the level and the source file.
const HEADER_BRACKETS: usize = 3;

pub struct Tear<'a> {
    pub before: &'a str,
    /// The next line, if it is whole and cannot be the rest of a value.
    pub next: Option<&'a str>,
}

enum Shape {
    /// Its brackets and quotes all close, and no header stands outside the quotes.
    Whole,
    /// It is cut or is free text, and holds no second header.
    Loose,
    /// Another header begins at this byte.
    Torn { at: usize, may_be_value: bool },
}

/// `line` begins with a header.
#[inline]
pub fn find(line: &str) -> Option<Tear<'_>> {
    if scan::has_pair(*b"[2", &line.as_bytes()[1..]) { examine(line) } else { None }
}

#[cold]
fn examine(line: &str) -> Option<Tear<'_>> {
    HEADER.find_at(line, 1)?;
    let Shape::Torn { at, may_be_value } = shape(line) else { return None };
    let (before, next) = line.split_at(at);
    Some(Tear { before, next: (!may_be_value && matches!(shape(next), Shape::Whole)).then_some(next) })
}

fn shape(line: &str) -> Shape {
    let bytes = line.as_bytes();
    let mut headers = HEADER.find_iter(line).map(|header| header.start()).filter(|start| *start > 0).peekable();
    let (mut at, mut closed, mut is_open) = (0, 0, false);
    while at < bytes.len() {
        if headers.peek() == Some(&at) {
            return Shape::Torn { at, may_be_value: is_open && closed >= HEADER_BRACKETS };
        }
        match (is_open, bytes[at]) {
            (false, b' ') => {}
            (false, b'[') => is_open = true,
            (false, _) => break,
            (true, b']') => (is_open, closed) = (false, closed + 1),
            (true, b'"') if matches!(bytes[at - 1], b'[' | b'=') => {
                let Some((end, _)) = scan::closing_quote(bytes, at + 1) else { break };
                let last_inside = std::iter::from_fn(|| headers.next_if(|start| *start < end)).last();
                // No value's quote is followed by more text, so this one opens a string of the line that ran in.
                if let Some(at) = last_inside
                    && bytes.get(end + 1).is_some_and(|next| !matches!(next, b']' | b'='))
                {
                    return Shape::Torn { at, may_be_value: false };
                }
                at = end;
            }
            (true, _) => {}
        }
        at += 1;
    }
    match headers.next() {
        Some(at) => Shape::Torn { at, may_be_value: true },
        None if at == bytes.len() && !is_open => Shape::Whole,
        None => Shape::Loose,
    }
}

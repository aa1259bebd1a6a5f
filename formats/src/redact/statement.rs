//! Takes the literals out of SQL, whole or cut short.

use super::length::{MAX_STATEMENT, capped, head};
use super::scrub::scrub;
use super::shapes::{is_accent, marked_length};

/// A statement without its literals, comments and arguments.
pub fn sql(statement: &str) -> String {
    capped(uncapped_sql(statement), MAX_STATEMENT)
}

pub fn uncapped_sql(statement: &str) -> String {
    // Most samples of a statement's use come without its text.
    if statement.is_empty() {
        return String::new();
    }
    scrub(&without_literals(head(statement)))
}

/// Keeps keywords, names and operators. A run of literals becomes `?, …`.
fn without_literals(statement: &str) -> String {
    // Arguments are not quoted as SQL, and a cut statement may run into them in the middle of a string.
    let arguments =
        memchr::memchr_iter(b'[', statement.as_bytes()).find(|&at| statement[at..].starts_with("[arguments:"));
    let mut rest = &statement[..arguments.unwrap_or(statement.len())];
    let mut kept = String::with_capacity(rest.len().min(1024));
    while let Some(first) = rest.chars().next() {
        let after_name = || kept.ends_with(|last: char| is_name_letter(last) || last == '`');
        let length = match first {
            _ if opens_literal(first, rest) => {
                push_literal(&mut kept);
                let length = match first {
                    '\'' | '"' => string_length(rest.as_bytes()),
                    '‹' => marked_length(rest),
                    _ => None,
                };
                let Some(length) = length else {
                    kept.push_str(if kept.ends_with('…') { "" } else { " …" });
                    break;
                };
                length
            }
            '`' => {
                // A backtick without a partner, or around more than a name, is not quoting one.
                let Some(length) = rest[1..].find('`').filter(|&end| !rest[1..=end].contains(is_quote)) else {
                    break;
                };
                kept.push_str(&rest[..length + 2]);
                length + 2
            }
            '/' if rest.starts_with("/*") => {
                push_space(&mut kept);
                // A quote in a hint may hide the comment's real end.
                let end =
                    rest[2..].find("*/").filter(|&end| rest[2..2 + end].matches(['\'', '"']).count().is_multiple_of(2));
                end.map_or(rest.len(), |end| end + 4)
            }
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '-' if rest.starts_with("--") => rest.find('\n').unwrap_or(rest.len()),
            _ if first.is_ascii_digit() || (first == '.' && !after_name() && starts_with_digit(&rest[1..])) => {
                push_literal(&mut kept);
                number_length(rest)
            }
            _ if is_name_letter(first) => {
                let length = rest.find(|letter| !is_name_letter(letter)).unwrap_or(rest.len());
                let (word, after) = rest.split_at(length);
                let introduces =
                    word.starts_with('_') || ["x", "b", "n"].iter().any(|mark| mark.eq_ignore_ascii_case(word));
                if !(introduces && after.starts_with(['\'', '"'])) {
                    kept.push_str(word);
                }
                length
            }
            _ if first.is_whitespace() => {
                push_space(&mut kept);
                first.len_utf8()
            }
            _ => {
                kept.push(first);
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    kept.truncate(kept.trim_end().len());
    kept
}

/// SQL has no use for a sign outside ASCII, so any but a space, a comma or a bracket may be some keyboard's quote.
fn is_quote(letter: char) -> bool {
    match letter {
        '\'' | '"' => true,
        '\0'..='\x7f' | '，' | '；' | '（' | '）' | '…' => false,
        _ => !is_name_letter(letter) && !letter.is_whitespace(),
    }
}

/// `rest` begins with `first`. PostgreSQL also puts strings between `$$` or `$tag$`.
fn opens_literal(first: char, rest: &str) -> bool {
    let has_tag =
        || rest[1..].trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_').starts_with('$');
    is_quote(first) || (first == '$' && has_tag())
}

#[inline]
pub fn is_name_letter(letter: char) -> bool {
    if letter.is_ascii() {
        return letter.is_ascii_alphanumeric() || letter == '_' || letter == '$';
    }
    // Unicode counts some apostrophes as letters.
    (letter.is_alphanumeric() && !matches!(letter, 'ʹ'..='ʿ')) || is_accent(letter)
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

fn push_space(kept: &mut String) {
    if !kept.is_empty() && !kept.ends_with(' ') {
        kept.push(' ');
    }
}

fn push_literal(kept: &mut String) {
    match kept.trim_end().strip_suffix(',').map(str::trim_end) {
        Some(before) if before.ends_with('…') => kept.truncate(before.len()),
        Some(before) if before.ends_with('?') => kept.push('…'),
        _ => kept.push('?'),
    }
}

/// The length of the string at the start of `text`, unless it is cut short or its end is in doubt.
fn string_length(text: &[u8]) -> Option<usize> {
    let quote = text[0];
    let mut at = 1;
    loop {
        at += memchr::memchr2(quote, b'\\', text.get(at..)?)?;
        match (text[at], text.get(at + 1)) {
            // Whether a backslash escapes a quote depends on the session's SQL mode, which the log does not give.
            (b'\\', Some(&next)) if next == quote => return None,
            (b'\\', _) => at += 2,
            (_, Some(&next)) if next == quote => at += 2,
            // A word straight after the closing quote suggests that this quote opened something.
            (_, Some(next)) if next.is_ascii_alphanumeric() || !next.is_ascii() => return None,
            _ => return Some(at + 1),
        }
    }
}

/// Covers decimals, exponents, `0x1F` and `0b01`.
fn number_length(text: &str) -> usize {
    let mut previous = ' ';
    let end = text.find(|letter: char| {
        let signs_exponent = matches!(letter, '+' | '-') && matches!(previous, 'e' | 'E');
        previous = letter;
        !(is_name_letter(letter) || letter == '.' || signs_exponent)
    });
    end.unwrap_or(text.len())
}

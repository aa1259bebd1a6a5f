//! Takes quoted values, keys and embedded SQL out of messages and errors.

use super::length::{MAX_EXCERPT, capped, head};
use super::scrub::{self, scrub};
use super::statement;
use crate::pattern::Pattern;
use crate::scan::closing_quote;

/// Where SQL begins.
static SQL: Pattern = Pattern::new(&[
    r"(?i-u)\b(select (?u:.*)(\bfrom\b|[(@])|select [0-9]|(insert|replace) ([a-z_]+ )*into\b|update (?u:\S+) set\b",
    r"|delete ([a-z_]+ )*from\b|(create|alter) (user|table|view|database|index)\b|set (password|global|session|@)",
    r"|where (?u:\S+) ?([=<>]|in\b|like\b|between\b)|values ?\(|(sql|query|stmt|statement) ?[=:])",
]);

/// What announces a key or a value. Those are printed raw, so nothing marks their end.
static VALUE: Pattern = Pattern::new(&[
    r"(?i-u)(key|keys|handle|values?|primary|primary_lock|secondaries|\bargs|arguments|\brow|columns|\bdata|\branges?",
    r"|\buser(name)?) ?[=:] ?|\b(for value|constant|duplicate entry|near) |\bkey ?[(\[{]|\[\]byte|\[[0-9]+, ?[0-9]+, ?[0-9]",
]);

/// What may follow such an announcement without being data: a decoded key's table, or a count of keys.
static HARMLESS: Pattern = Pattern::new(&[r"(?i-u)^((key|primary)=\{table|keys ?[=:] ?[0-9]{1,9}([ ,;)}]|$))"]);

/// A name in quotes, after a word that says so.
static NAME: Pattern =
    Pattern::new(&[r"(?i-u:table|column|index|database|for key) '([0-9A-Za-z_$.]{1,128})'(?:[ ,.:;)]|$)"]);

/// The name that ends MySQL's messages about a bad value.
static LAST_NAME: Pattern = Pattern::new(&[
    r"Duplicate entry '.*' (for key) '([0-9A-Za-z_$.]{1,128})'$|' (for column) '([0-9A-Za-z_$.]{1,128})' at row [0-9]+$",
]);

/// A message or an error without the values that it quotes.
pub fn text(text: &str) -> String {
    // Logins go first: a cut inside one would leave its start unrecognised.
    let text = scrub::printable(head(text));
    capped(scrub(&without_values(&scrub::without_logins(&text))), MAX_EXCERPT)
}

/// A hash that the messages of one format string share.
pub fn template(message: &str) -> u64 {
    let message = text(message);
    let words = message.split([' ', ',', ';', '=', '(', ')', '[', ']', '{', '}']);
    let fixed = words.filter(|word| !word.contains(|letter| matches!(letter, '0'..='9' | '?' | '`' | '…')));
    fixed
        .filter(|word| !word.is_empty())
        .fold(0, |hash, word| xxhash_rust::xxh3::xxh3_64_with_seed(word.as_bytes(), hash))
}

fn without_values(text: &str) -> String {
    let sql = SQL.find(text).map(|found| found.start());
    let value = VALUE.find_iter(text).find(|found| {
        // Rust's panics say: called `unwrap()` on an `Err` value: ...
        !HARMLESS.is_match(&text[found.start()..]) && !text[..found.start()].ends_with("` ")
    });
    let value = value.map(|found| found.as_str().strip_prefix('[').map_or(found.end(), |_| found.start()));
    let end = [sql, value].into_iter().flatten().min().unwrap_or(text.len());
    let mut kept = String::with_capacity(end + 1);
    let complete = without_quoted(&text[..end], &mut kept);
    if complete && Some(end) == sql {
        kept.push_str(&statement::without_literals(&text[end..value.unwrap_or(text.len())]));
        kept.push_str(if value.is_some() { " …" } else { "" });
    } else if !complete || end < text.len() {
        kept.push('?');
        if let Some((_, [kind, name])) = LAST_NAME.captures(text).map(|found| found.extract()) {
            kept.extend([" ", kind, " `", name, "`"]);
        }
    }
    kept
}

/// Copies `text` without what it quotes. Returns false on stopping at a quote whose end cannot be trusted.
fn without_quoted(mut text: &str, kept: &mut String) -> bool {
    while let Some(at) = text.find(['\'', '"', '“', '‘']) {
        let (before, quoted) = text.split_at(at);
        kept.push_str(before);
        if is_apostrophe(before, quoted) {
            kept.push('\'');
            text = &quoted[1..];
        } else if let Some(name) =
            NAME.captures(text).and_then(|name| name.get(1)).filter(|name| name.start() == at + 1)
        {
            kept.extend(["`", name.as_str(), "`"]);
            text = &text[name.end() + 1..];
        } else if let Some(length) = escaped_string_length(before, quoted) {
            kept.push('?');
            text = &quoted[length..];
        } else {
            return false;
        }
    }
    kept.push_str(text);
    true
}

/// As in `can't` and `it's`, but not in `x'4142'`.
fn is_apostrophe(before: &str, quoted: &str) -> bool {
    let ending = ["'t", "'s", "'re", "'ve", "'ll"].iter().find_map(|ending| quoted.strip_prefix(ending));
    before.ends_with(|last: char| last.is_ascii_alphabetic())
        && ending.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// Go and Rust escape the strings inside the structures that they print. Error messages do not escape what they quote.
fn escaped_string_length(before: &str, quoted: &str) -> Option<usize> {
    if !before.trim_end().ends_with([':', '(', '=', '[', '{', ',']) {
        return None;
    }
    let inside = quoted.strip_prefix('"')?;
    let (end, _) = closing_quote(inside.as_bytes(), 0)?;
    let after = inside[end + 1..].trim_start();
    let paired = after.matches('"').count() % 2 == 0;
    (paired && (after.is_empty() || after.starts_with([',', ')', ']', '}', '>']))).then_some(end + 2)
}

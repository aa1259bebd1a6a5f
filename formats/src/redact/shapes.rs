//! Finds where the pieces of a message end: words, addresses, times, and strings in quotes.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::pattern::Pattern;
use crate::scan::closing_quote;
use crate::spelling::number;

/// The pairs of quotes that are not ASCII.
pub const OTHER_QUOTES: [(char, char); 12] = [
    ('‘', '’'),
    ('“', '”'),
    ('’', '’'),
    ('”', '”'),
    ('„', '“'),
    ('‚', '‘'),
    ('«', '»'),
    ('「', '」'),
    ('『', '』'),
    ('＇', '＇'),
    ('＂', '＂'),
    ('´', '´'),
];

/// The length of the word at the start of `text`. Signs within it join its parts, so that it stays or goes whole.
pub fn word_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(&byte) = bytes.get(at) {
        let joins = || at > 0 && bytes.get(at + 1).is_some_and(|next| next.is_ascii_alphanumeric() || !next.is_ascii());
        at += match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => 1,
            b'-' | b'.' | b'@' | b'%' | b'+' | b'$' if joins() => 1,
            b'\'' if at > 0 && is_apostrophe(&text[at..]) => 1,
            0x80.. => match text[at..].chars().next() {
                Some(letter) if letter.is_alphanumeric() || is_accent(letter) => letter.len_utf8(),
                _ => break,
            },
            _ => break,
        };
    }
    at
}

/// macOS stores an accent as a character of its own after the letter.
pub fn is_accent(letter: char) -> bool {
    matches!(letter, '\u{300}'..='\u{36f}')
}

/// As in `can't` and `it's`, but not in `x'4142'`.
fn is_apostrophe(text: &str) -> bool {
    let ending = ["'t", "'s", "'re", "'ve", "'ll"].iter().find_map(|ending| text.strip_prefix(ending));
    ending.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

pub fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// As `Page` is, and neither `page` nor `PAGE`.
pub fn is_capitalised(word: &str) -> bool {
    matches!(word.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..])
}

/// The length of `[116, 128, 0]`, which is how Go and Rust print bytes. Where ids are expected, only the bytes
/// that pad a key tell it from a list of them.
pub fn bytes_length(text: &str, expects_ids: bool) -> Option<usize> {
    static BYTES: Pattern = Pattern::new(&[r"^\[[0-9]{1,3}(,? [0-9]{1,3}){2,}\]?"]);
    let bytes = (digits(&text[1..]) > 0).then(|| BYTES.find(text))??.as_str();
    let is_padded = || bytes.split([' ', ',', ']']).any(|byte| matches!(byte, "0" | "128"));
    (!expects_ids || is_padded()).then_some(bytes.len())
}

pub fn is_hex(word: &str) -> bool {
    word.strip_prefix("0x").unwrap_or(word).bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A duration or a size with its unit.
pub fn is_amount(word: &str) -> bool {
    word.len() <= 18 && word.ends_with(char::is_alphabetic) && number(word).is_some()
}

/// The length of a date with its time of day. A date alone is more often a user's than a program's.
pub fn time_length(text: &str) -> Option<usize> {
    static TIME: Pattern = Pattern::new(&[
        r"(?-u)^\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,9})?(Z| ?[+-]\d\d:?\d\d( [A-Z]{3,4}\b)?)?",
    ]);
    matches!(text.as_bytes().get(4), Some(b'-' | b'/')).then(|| TIME.find(text))?.map(|time| time.end())
}

/// The length of the address that begins with `word`. A host without a port needs to be `announced`.
pub fn address_length(word: &str, after: &str, announced: bool) -> Option<usize> {
    let port = port_length(after);
    let is_host = || {
        let is_plain = word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
        let is_numbered = word.contains('-') && word.ends_with(|last: char| last.is_ascii_digit());
        let fits = match (announced, port) {
            (true, 0) => word.contains(['.', '-']),
            (true, _) => true,
            (false, _) => word.contains('.') || is_numbered,
        };
        is_plain && fits && word.bytes().any(|byte| byte.is_ascii_lowercase())
    };
    let is_ip = digits(word) > 0 && word.parse::<Ipv4Addr>().is_ok();
    (is_ip || ((announced || port > 2) && is_host())).then_some(word.len() + port)
}

/// The length of the address in `"tikv-1:20160"`, with its quotes, if those after it pair up as well.
pub fn quoted_address_length(text: &str) -> Option<usize> {
    let (inside, after) = text.strip_prefix('"')?.split_once('"')?;
    let is_closed = !after.starts_with(char::is_alphanumeric) && after.matches('"').count().is_multiple_of(2);
    (is_closed && server_length(inside) == Some(inside.len())).then_some(inside.len() + 2)
}

/// The length of the host and the port with which `text` begins. A server's port has four digits or five.
fn server_length(text: &str) -> Option<usize> {
    let (word, after) = text.split_at(word_length(text));
    let length = if text.starts_with('[') { ipv6_length(text) } else { address_length(word, after, true) }?;
    text[..length].rsplit_once(':').filter(|(_, port)| digits(port) >= 4 && !port.ends_with(']')).map(|_| length)
}

/// Whether `text` goes on with a field that holds a server's address, as it does after the id of a store.
pub fn has_address_next(text: &str) -> bool {
    static LABEL: Pattern = Pattern::new(&[r#"^,? addr(ess)?[:=] ?"?"#]);
    LABEL.find(text).is_some_and(|label| server_length(&text[label.end()..]).is_some())
}

/// The length of a place in a program's source, such as `column_family.cc:900`, that begins with `word`.
pub fn source_length(word: &str, after: &str) -> Option<usize> {
    static FILE: Pattern =
        Pattern::new(&[r"^[A-Za-z][A-Za-z_-]{0,48}([0-9]{1,3}[A-Za-z_-]{0,24})?(\.pb)?\.(go|rs|cc|cpp|h|hpp)$"]);
    let line = port_length(after);
    (line > 0 && FILE.is_match(word)).then(|| word.len() + line + port_length(&after[line..]))
}

/// The length of the status of an HTTP answer, with its protocol or its standard phrase.
pub fn status_length(text: &str) -> Option<usize> {
    static STATUS: Pattern = Pattern::new(&[
        r"(?-u)^((HTTP|http)(/[123](\.[01])?)? [1-5][0-9]{2}|400 Bad Request|401 Unauthorized|403 Forbidden|404 Not Found",
        r"|408 Request Timeout|429 Too Many Requests|500 Internal Server Error|502 Bad Gateway|503 Service Unavailable",
        r"|504 Gateway Time-?out)\b",
    ]);
    let may_begin =
        matches!(text.as_bytes(), [b'4' | b'5', _, _, b' ', ..] | [b'H' | b'h', b'T' | b't', b'T' | b't', ..]);
    let end = may_begin.then(|| STATUS.find(text))??.end();
    // It may be only the start of a longer number, such as a telephone's.
    (digits(text[end..].trim_start_matches(['-', '.', ' '])) == 0).then_some(end)
}

/// The length of `[::1]:2379`.
pub fn ipv6_length(text: &str) -> Option<usize> {
    let end = 1 + text[1..].bytes().take_while(|byte| byte.is_ascii_hexdigit() || b":.".contains(byte)).count();
    let after = text[end..].strip_prefix(']')?;
    text[1..end].parse::<Ipv6Addr>().ok().map(|_| end + 1 + port_length(after))
}

/// With its colon.
fn port_length(text: &str) -> usize {
    let Some(rest) = text.strip_prefix(':') else { return 0 };
    let port = &rest[..word_length(rest)];
    if digits(port) > 0 && port.parse::<u16>().is_ok() { 1 + port.len() } else { 0 }
}

/// The length of `‹value›`, a mark that a server puts around users' data. Within it, both signs are doubled.
pub fn marked_length(text: &str) -> Option<usize> {
    let mut signs = text.match_indices('›').peekable();
    loop {
        let (at, sign) = signs.next()?;
        if signs.next_if(|(next, _)| *next == at + sign.len()).is_none() {
            return Some(at + sign.len());
        }
    }
}

/// The length of a string that Go or Rust printed within a structure, with escapes, if what follows bears that out.
pub fn escaped_length(text: &str) -> Option<usize> {
    let (end, _) = closing_quote(text.strip_prefix('"')?.as_bytes(), 0)?;
    let after = text[end + 2..].trim_start();
    let is_label = || after[word_length(after)..].starts_with([':', '=']);
    let goes_on = after.is_empty()
        || after.starts_with([',', ')', ']', '}', '>', ';'])
        || after.starts_with("!=")
        || after.starts_with(". ");
    let quotes = memchr::memchr_iter(b'"', after.as_bytes()).filter(|&at| !after[..at].ends_with('\\'));
    ((goes_on || is_label()) && quotes.count().is_multiple_of(2)).then_some(end + 2)
}

/// The name between the quotes at the start of `text`.
pub fn quoted_name(text: &str) -> Option<&str> {
    let (quote, rest) = text.split_at_checked(1)?;
    let (name, after) = rest.split_at(word_length(rest));
    let after = after.strip_prefix(quote)?;
    let ends = after.is_empty() || after.starts_with([' ', ',', '.', ':', ';', ')', ']']);
    (ends && !name.is_empty()).then_some(name)
}

/// Where the last `quote` stands that could close a string.
pub fn last_closing(text: &str, quote: char) -> Option<usize> {
    let mut quotes = text.rmatch_indices(quote);
    quotes.find(|(at, _)| !text[at + quote.len_utf8()..].starts_with(char::is_alphanumeric)).map(|(at, _)| at)
}

/// `text` without the stack that Go prints after an error, whose frames take two lines each.
pub fn without_stack(text: &str) -> &str {
    let frame = memchr::memchr_iter(b'\n', text.as_bytes()).find(|&at| {
        text[at + 1..].strip_prefix('\t').and_then(|rest| rest.lines().next()).is_some_and(|line| line.contains(".go:"))
    });
    frame.map_or(text, |frame| &text[..text[..frame].rfind('\n').unwrap_or(frame)])
}

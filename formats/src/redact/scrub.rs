//! What is removed from every text: control characters, secrets, e-mail addresses and phone numbers.

use std::borrow::Cow;

use regex::{Captures, Regex};

use crate::pattern::Pattern;
use crate::utf8::unstyled;

/// From this many digits on, a number could be someone's phone, card or account.
pub const LONG_NUMBER: usize = 7;

/// What announces a secret. A password may hold any character, so the rest of the text goes with it.
static SECRET: Pattern = Pattern::new(&[
    r"(?i-u)(passw(or)?d|pwd|passphrase|\bpass|secret|token|credential|(api|access|account|private)[-_ ]?key",
    r"|authorization|\bauth|cookie|signature)[a-z_-]*( ?[=:]| is | was ) ?",
    r"|--[\w.-]*(passw(or)?d|secret|token|credential|(api|access|account|private)[-_]?key)[\w.-]* |(?-i:(^| )-p)",
    r"|(?u:(密码|口令|密钥|令牌) ?[:：=是为] ?)",
    r"|\b(bearer|identified by|with password|with token) |-----BEGIN",
]);
static LOGIN: Pattern = Pattern::new(&[r"(?<url>://)[^ ]*@|[^ ]+@(?<socket>(tcp|unix)\()"]);
static URL_QUERY: Pattern = Pattern::new(&[r"(://[^ ?]*(?:\?@)?[^ ?#]*)[?#][^ @][^ ]*"]);
/// An e-mail address, or a `user:password@host`.
static ADDRESS: Pattern = Pattern::new(&[r"[^ ]*[^ @(=,?<>](@|%40)[^ @?][^ ]*"]);
/// Tokens that their prefix gives away.
const TOKEN_FORMS: &str = concat!(
    r"(?-u)\b(eyJ[\w.-]{8,}|(AKIA|ASIA)[A-Z0-9]{12,}|(gh[pousr]_|github_pat_|glpat-|sk-|sk_live_|xox[a-z]-)[\w-]{8,}",
    r"|Basic [A-Za-z0-9+/=]{8,}|0x[0-9A-Fa-f]{8,})",
);
/// The bytes with which those can begin.
const TOKEN_STARTS: &[u8] = b"eAgsxB0";
static KNOWN_TOKEN: Pattern = Pattern::new(&[TOKEN_FORMS]);
static TOKEN: Pattern = Pattern::new(&["(?<known>", TOKEN_FORMS, ")|[A-Za-z0-9+/_-]{16,}"]);
static DIGITS: Pattern = Pattern::new(&[r"\+?\(?[0-9](?:[ ().-]{0,2}[0-9]){6,}"]);
/// An address, a date or a fraction.
static NOT_A_PHONE: Pattern = Pattern::new(&[
    r"^\(?(([0-9]{1,3}\.){3}[0-9]{1,3}|(19|20)[0-9]{2}-[01][0-9]-[0-3][0-9]( [0-9]{2})?|[0-9]{1,6}\.[0-9]+)$",
]);
static LABEL: Pattern = Pattern::new(&[
    r"(?-u)(TS|(?i:[_ -]ts|(region|store|peer|table|index|job|conn|txn)([_ -]?id)?|term|size|bytes|keys|count))[ =:]{1,2}$",
]);

/// `text` on one line, without the characters that steer a terminal or hide text from a reader.
pub fn printable(text: &str) -> Cow<'_, str> {
    let invisible = |letter: &char| {
        matches!(letter, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
            || matches!(letter, '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
    };
    if every_byte(text, |byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let text = unstyled(text);
    let spaced = text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter });
    spaced.filter(|letter| !letter.is_control() && !invisible(letter)).collect()
}

/// `text` without the user and password of URLs and connection strings.
pub fn without_logins(text: &str) -> Cow<'_, str> {
    if every_byte(text, |byte| byte != b'@') { text.into() } else { LOGIN.replace_all(text, "${url}?@${socket}") }
}

/// For a text whose every word is known to be safe by itself. Known words can still make up a password or a query.
pub fn without_secrets(mut text: String) -> String {
    if text.contains("://") {
        text = URL_QUERY.replace_all(&text, "$1").into_owned();
    }
    if let Some(end) = SECRET.find(&text).map(|secret| secret.end()) {
        text.truncate(end);
        text.push('?');
    }
    text
}

pub fn scrub(text: &str) -> String {
    let mut text = printable(text).into_owned();
    if let Cow::Owned(changed) = without_logins(&text) {
        text = changed;
    }
    // Most texts lack the bytes that a pattern needs, which is quicker to see than that it does not match.
    let has_marks = !every_byte(&text, |byte| !matches!(byte, b'/' | b'@' | b'%'));
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    // A random word has a digit, or the hyphens of a UUID.
    let may_hold_token = digits > 0 || text.contains('-') || KNOWN_TOKEN.is_match(&text);
    let mut replace = |pattern: &Regex, with: &dyn Fn(&Captures<'_>, &str) -> String| {
        if pattern.is_match(&text) {
            text = pattern.replace_all(&text, |found: &Captures<'_>| with(found, &text)).into_owned();
        }
    };
    if has_marks {
        replace(&URL_QUERY, &|found, _| found[1].into());
        replace(&ADDRESS, &|_, _| "?".into());
    }
    if may_hold_token {
        replace(&TOKEN, &|found, _| {
            if found.name("known").is_some() || is_random(&found[0]) { "?" } else { &found[0] }.into()
        });
    }
    if digits >= LONG_NUMBER {
        replace(&DIGITS, &|found, text| {
            let found = found.get_match();
            if is_measure(&text[..found.start()], found.as_str(), &text[found.end()..]) { found.as_str() } else { "?" }
                .into()
        });
    }
    // In SQL the value is gone already, and what follows it is worth keeping.
    if let Some(secret) = SECRET.find_iter(&text).find(|secret| !text[secret.end()..].starts_with('?')) {
        text.truncate(secret.end());
        text.push('?');
    }
    text
}

/// It does not stop at the first byte that fails, which lets the compiler test many at once.
#[inline]
pub fn every_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

pub fn holds_token(text: &str) -> bool {
    static LEADING_TOKEN: Pattern = Pattern::new(&["^(?:", TOKEN_FORMS, ")"]);
    // A token begins a word, so in a single word there is one place to look.
    let is_one_word = || every_byte(text, |byte| byte.is_ascii_alphanumeric() | (byte == b'_'));
    let begins_with_token = || TOKEN_STARTS.contains(&text.as_bytes()[0]) && LEADING_TOKEN.is_match(text);
    text.len() > 10 && if is_one_word() { begins_with_token() } else { KNOWN_TOKEN.is_match(text) }
}

/// Whether a long word is a token or an encoded key rather than a name or a path.
fn is_random(word: &str) -> bool {
    let has = |text: &str, test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    let mixed = |text: &str| has(text, u8::is_ascii_digit) && has(text, u8::is_ascii_alphabetic);
    let changes =
        word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase());
    let base64 =
        word.len() >= 20 && mixed(word) && has(word, u8::is_ascii_uppercase) && changes.count() * 3 >= word.len();
    let uuid = word.len() == 36 && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    base64 || uuid || word.split(['/', '_', '-', '+']).any(|part| part.len() >= 16 && mixed(part))
}

/// Whether a long number shows, by its shape or by the words around it, that it is the system's own.
fn is_measure(before: &str, number: &str, after: &str) -> bool {
    let unit = after.trim_start().split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
    let has_unit = ["ns", "µs", "us", "ms", "s", "B", "bytes", "Bytes", "keys", "rows"].contains(&unit);
    let dates_a_name = number.len() <= 8 && before.ends_with(|last: char| last == '_' || last.is_ascii_alphabetic());
    let labelled = || LABEL.is_match(&before[before.floor_char_boundary(before.len().saturating_sub(16))..]);
    NOT_A_PHONE.is_match(number)
        || (number.bytes().all(|byte| byte.is_ascii_digit()) && (has_unit || dates_a_name || labelled()))
}

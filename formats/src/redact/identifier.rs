//! Checks that a name, an address or a digest is one, since a sender may put anything in its place.

use sigtag_proto::SmolStr;

use super::length::{MAX_INPUT, head};
use super::scrub::{self, every_byte, scrub};
use crate::spelling::snake_case;

/// Anything but a digest becomes a hash of itself, so that it still tells statements apart.
pub fn digest(text: &mut SmolStr) {
    let has_digest_length = text.len() < scrub::LONG_NUMBER || (32..=64).contains(&text.len());
    if has_digest_length && every_byte(text, |byte| byte.is_ascii_digit() | matches!(byte, b'a'..=b'f')) {
        return;
    }
    *text = if has_digest_length && every_byte(text, |byte| byte.is_ascii_hexdigit()) {
        text.to_ascii_lowercase().into()
    } else {
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes())).into()
    };
}

/// The name of a database, a table or the like, or `?` for anything else.
pub fn name(text: &str) -> String {
    let plain = text.len() <= 128 && text.chars().all(|letter| letter.is_alphanumeric() || "_$-./".contains(letter));
    if plain { scrub(text) } else { "?".into() }
}

/// Whether `text` is a name and nothing in it looks like a secret or someone's number.
pub fn is_name(text: &str) -> bool {
    is_word(text, "_.") || (!text.starts_with(|first: char| first.is_ascii_digit()) && name(text) == text)
}

/// A store id, an address, a digest or a name.
pub fn subject(text: &str) -> SmolStr {
    let id = text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit());
    let digest = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if id || digest || is_address(text) { text.into() } else { name(text).into() }
}

/// A sender's name for an event, tool or alert, in snake case. That drops the signs by which an address or a secret
/// is known, so they go first.
pub fn given_name(text: &str) -> String {
    let is_identifier = || text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word(text, "_") {
        snake_case(text)
    } else if is_identifier() && !scrub::holds_token(text) {
        kind(&text[..text.len().min(MAX_INPUT)])
    } else {
        snake_case(&scrub(head(text)))
    }
}

/// A sender's name for an instance, or `?` for an e-mail address or a login.
pub fn instance(name: String) -> String {
    if name.contains('@') || name.contains("%40") { "?".into() } else { name }
}

pub fn kind(text: &str) -> String {
    snake_case(&scrub(&text.replace('_', " ")))
}

/// Whether `text` is one of the system's own short words, of letters and the ASCII characters in `also`.
#[inline]
pub fn is_word(text: &str, also: &str) -> bool {
    let plain = every_byte(text, |byte| byte.is_ascii_alphabetic() | !every_byte(also, |other| other != byte));
    (1..=64).contains(&text.len()) && plain && !scrub::holds_token(text)
}

pub fn is_host(text: &str) -> bool {
    (1..=260).contains(&text.len())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-:[]".contains(letter))
}

pub fn is_address(text: &str) -> bool {
    is_host(text) && text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

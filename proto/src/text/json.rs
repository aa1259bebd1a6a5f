//! A JSON reader that copies nothing.
//!
//! The kind of an object shows only in its keys, which come in any order, so it cannot be read straight into a type.
//! One pass records where each value lies, in a buffer that is reused, and decoders then pick what they need.

use std::borrow::Cow;

use super::malformed;
use crate::sink::{Reason, Rejection};

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 4_000_000;

#[derive(Default)]
pub struct Tape(Vec<Span>);

/// A value or a key. What an object or array holds follows it on the tape.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    /// How many spans it takes, itself included.
    length: u32,
    escaped: bool,
}

/// One value of a parsed text.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    source: &'a str,
    spans: &'a [Span],
}

enum Fault {
    Syntax(usize),
    Depth,
    Size,
}

impl Tape {
    pub fn parse<'a>(&'a mut self, source: &'a str) -> Result<Json<'a>, Rejection> {
        self.0.clear();
        let bytes = source.as_bytes();
        let start = skip_space(bytes, if source.starts_with('\u{feff}') { 3 } else { 0 });
        let end = if u32::try_from(bytes.len()).is_ok() { self.value(bytes, start, 0) } else { Err(Fault::Size) };
        let over = |what| Err(Rejection::new(Reason::OverLimit, what));
        match end.map(|end| skip_space(bytes, end)) {
            Ok(end) if end == bytes.len() => Ok(Json { source, spans: &self.0 }),
            Ok(at) | Err(Fault::Syntax(at)) => Err(malformed(format_args!("invalid JSON at byte {}", at + 1))),
            Err(Fault::Depth) => over(format!("JSON is nested deeper than the limit of {MAX_DEPTH}")),
            Err(Fault::Size) => over(format!("JSON holds more than the limit of {MAX_VALUES} values")),
        }
    }

    /// Records the value that starts at `start` and returns where it ends.
    #[inline(always)]
    fn value(&mut self, bytes: &[u8], start: usize, depth: usize) -> Result<usize, Fault> {
        let end = match bytes.get(start) {
            Some(b'"') => return self.string(bytes, start),
            Some(b'{' | b'[') => return self.container(bytes, start, depth),
            Some(b'-' | b'0'..=b'9') => {
                let digits = bytes[start..]
                    .iter()
                    .take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
                start + digits.count()
            }
            _ => {
                let word =
                    ["true", "false", "null"].into_iter().find(|word| bytes[start..].starts_with(word.as_bytes()));
                start + word.ok_or(Fault::Syntax(start))?.len()
            }
        };
        self.0.push(Span { start: start as u32, end: end as u32, length: 1, escaped: false });
        Ok(end)
    }

    #[inline(always)]
    fn string(&mut self, bytes: &[u8], start: usize) -> Result<usize, Fault> {
        let (end, escaped) = string_end(bytes, start).ok_or(Fault::Syntax(bytes.len()))?;
        self.0.push(Span { start: start as u32, end: end as u32, length: 1, escaped });
        Ok(end)
    }

    fn container(&mut self, bytes: &[u8], start: usize, depth: usize) -> Result<usize, Fault> {
        if depth == MAX_DEPTH {
            return Err(Fault::Depth);
        }
        let close = if bytes[start] == b'{' { b'}' } else { b']' };
        let own = self.0.len();
        self.0.push(Span { start: start as u32, end: 0, length: 0, escaped: false });
        let expect = |at: usize, byte: u8| if bytes.get(at) == Some(&byte) { Ok(()) } else { Err(Fault::Syntax(at)) };
        let mut at = skip_space(bytes, start + 1);
        while bytes.get(at) != Some(&close) {
            if self.0.len() > MAX_VALUES {
                return Err(Fault::Size);
            }
            if self.0.len() > own + 1 {
                expect(at, b',')?;
                at = skip_space(bytes, at + 1);
            }
            if close == b'}' {
                expect(at, b'"')?;
                at = skip_space(bytes, self.string(bytes, at)?);
                expect(at, b':')?;
                at = skip_space(bytes, at + 1);
            }
            at = skip_space(bytes, self.value(bytes, at, depth + 1)?);
        }
        (self.0[own].end, self.0[own].length) = (at as u32 + 1, (self.0.len() - own) as u32);
        Ok(at + 1)
    }
}

#[inline(always)]
fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| byte <= b' ') {
        at += 1;
    }
    at
}

/// The first quote or backslash from `at` on. Most strings are too short to repay a call of `memchr`.
#[inline(always)]
pub fn next_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    for _ in 0..4 {
        let Some(chunk) = bytes.get(at..)?.first_chunk() else { break };
        let word = u64::from_le_bytes(*chunk);
        let hits = zero_bytes(word ^ (ONES * u64::from(b'"'))) | zero_bytes(word ^ (ONES * u64::from(b'\\')));
        if hits != 0 {
            return Some(at + hits.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    Some(at + memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?)
}

/// Where the string that opens at `start` ends, past its closing quote, and whether it holds an escape.
#[inline(always)]
pub fn string_end(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let (mut at, mut escaped) = (start + 1, false);
    loop {
        at = next_special(bytes, at)?;
        if bytes[at] == b'"' {
            return Some((at + 1, escaped));
        }
        (at, escaped) = (at + 2, true);
    }
}

/// Appends the text that the inside of a JSON string stands for. A broken escape becomes U+FFFD.
pub fn unescape(mut rest: &str, text: &mut String) {
    let unit = |digits: &str| u16::from_str_radix(digits.get(..4)?, 16).ok();
    while let Some(at) = next_special(rest.as_bytes(), 0) {
        text.push_str(&rest[..at]);
        let mut letters = rest[at + 1..].chars();
        let letter = letters.next();
        rest = letters.as_str();
        text.push(match letter {
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some('u') => {
                let second = rest.get(4..).and_then(|next| unit(next.strip_prefix("\\u")?));
                let letter =
                    unit(rest).and_then(|first| char::decode_utf16([first].into_iter().chain(second)).next()?.ok());
                rest = &rest[letter.map_or(0, |letter| letter.len_utf16() * 6 - 2)..];
                letter.unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            other => other.unwrap_or(char::REPLACEMENT_CHARACTER),
        });
    }
    text.push_str(rest);
}

/// The text that the inside of a JSON string stands for.
#[inline]
pub fn unescaped(inside: &str, escaped: bool) -> Cow<'_, str> {
    if !escaped {
        return inside.into();
    }
    let mut text = String::with_capacity(inside.len());
    unescape(inside, &mut text);
    text.into()
}

impl<'a> Json<'a> {
    /// The value as it was written.
    #[inline]
    pub fn raw(self) -> &'a str {
        &self.source[self.spans[0].start as usize..self.spans[0].end as usize]
    }

    #[inline]
    fn first_byte(self) -> u8 {
        self.source.as_bytes()[self.spans[0].start as usize]
    }

    pub fn is_string(self) -> bool {
        self.first_byte() == b'"'
    }

    pub fn is_array(self) -> bool {
        self.first_byte() == b'['
    }

    pub fn is_object(self) -> bool {
        self.first_byte() == b'{'
    }

    #[inline]
    fn inside(self) -> &'a str {
        &self.source[self.spans[0].start as usize + 1..self.spans[0].end as usize - 1]
    }

    /// A string's text, or any other value as it was written: senders differ on whether ids and times are quoted.
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        if self.is_string() { unescaped(self.inside(), self.spans[0].escaped) } else { self.raw().into() }
    }

    /// As [`text`](Self::text), with `buffer` in place of an allocation.
    pub fn text_in<'b>(self, buffer: &'b mut String) -> &'b str
    where
        'a: 'b,
    {
        if !self.spans[0].escaped {
            return if self.is_string() { self.inside() } else { self.raw() };
        }
        buffer.clear();
        unescape(self.inside(), buffer);
        buffer
    }

    pub fn number(self) -> Option<f64> {
        let text = self.text();
        // Most are small counts, which need none of the care that fractions do.
        text.parse::<u32>().map(f64::from).or_else(|_| text.parse()).ok().filter(|number: &f64| number.is_finite())
    }

    #[inline]
    fn children(self, wanted: bool) -> impl Iterator<Item = Json<'a>> + Clone {
        let mut rest = if wanted { &self.spans[1..] } else { &[] };
        std::iter::from_fn(move || {
            let spans = rest.split_off(..rest.first()?.length as usize)?;
            Some(Json { source: self.source, spans })
        })
    }

    /// An array's items. Anything else has none.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Json<'a>> + Clone {
        self.children(self.is_array())
    }

    /// An object's keys, as they were written, and values. A null counts as absent.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (&'a str, Json<'a>)> + Clone {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || Some((children.next()?.inside(), children.next()?)))
            .filter(|(_, value)| value.first_byte() != b'n')
    }

    #[inline]
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        self.members().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The values of several keys, in one pass.
    #[inline(always)]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Option<Json<'a>>; N] {
        let mut values = [None; N];
        for (name, value) in self.members() {
            if let Some(index) = keys.iter().position(|key| *key == name) {
                values[index] = Some(value);
            }
        }
        values
    }
}

/// The text of a value that may be absent.
pub fn string(value: Option<Json<'_>>) -> String {
    value.map(|value| value.text().into_owned()).unwrap_or_default()
}

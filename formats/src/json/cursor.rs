//! A cursor over JSON that copies nothing.
//!
//! Metric formats need what serde cannot give in one pass: a label set's raw bytes as a cache key, and a quick
//! jump over the samples of an unwanted metric. Skipped values are only checked for balance and depth.

use std::borrow::Cow;

use sigtag_proto::Rejection;

use crate::limits;
use crate::rejection::malformed;
use crate::scan::{closing_quote, unescaped};
use crate::utf8::utf8;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    nesting: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(json: &'a [u8], nesting: usize) -> Self {
        Self { rest: json, nesting }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while let [first, rest @ ..] = self.rest {
            if *first > b' ' {
                return Some(*first);
            }
            self.rest = rest;
        }
        None
    }

    #[inline(always)]
    fn eat(&mut self, token: u8) -> bool {
        let found = self.peek() == Some(token);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, token: u8) -> Result<(), Rejection> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{}`", token as char))) }
    }

    #[cold]
    pub fn expected(&self, what: impl std::fmt::Display) -> Rejection {
        match self.rest.len() {
            0 => cut_short(),
            left => malformed(format_args!("bad JSON: expected {what}, {left} bytes before the end")),
        }
    }

    /// Enters an object and gives its first key. The caller reads the value, then calls [`Self::next_key`].
    #[inline(always)]
    pub fn first_key(&mut self) -> Result<Option<&'a [u8]>, Rejection> {
        self.expect(b'{')?;
        if self.eat(b'}') { Ok(None) } else { self.key() }
    }

    #[inline(always)]
    pub fn next_key(&mut self) -> Result<Option<&'a [u8]>, Rejection> {
        if self.eat(b',') { self.key() } else { self.expect(b'}').map(|()| None) }
    }

    #[inline(always)]
    fn key(&mut self) -> Result<Option<&'a [u8]>, Rejection> {
        let (key, _) = self.quoted()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    /// Visits each member of an object, with its key still escaped. `visit` must read or skip the value.
    #[inline]
    pub fn object(
        &mut self,
        mut visit: impl FnMut(&'a [u8], &mut Self) -> Result<(), Rejection>,
    ) -> Result<(), Rejection> {
        let mut next = self.first_key()?;
        while let Some(key) = next {
            visit(key, self)?;
            next = self.next_key()?;
        }
        Ok(())
    }

    /// Visits each element of an array, or none of `null`. `visit` must read or skip it.
    #[inline]
    pub fn array(&mut self, mut visit: impl FnMut(&mut Self) -> Result<(), Rejection>) -> Result<(), Rejection> {
        if self.null() {
            return Ok(());
        }
        self.expect(b'[')?;
        if self.eat(b']') {
            return Ok(());
        }
        loop {
            visit(self)?;
            if !self.eat(b',') {
                return self.expect(b']');
            }
        }
    }

    /// Moves to the value of the member `wanted`, if the next value is an object that has one.
    pub fn member(mut self, wanted: &[u8]) -> Option<Self> {
        let mut key = self.first_key().ok()??;
        while key != wanted {
            self.skip().ok()?;
            key = self.next_key().ok()??;
        }
        Some(self)
    }

    /// Reads a `null`, if that is next.
    #[inline]
    pub fn null(&mut self) -> bool {
        let found = self.peek() == Some(b'n') && self.rest.starts_with(b"null");
        if found {
            self.rest = &self.rest[4..];
        }
        found
    }

    /// The inside of a string, still escaped, and whether it holds an escape.
    #[inline(always)]
    fn quoted(&mut self) -> Result<(&'a [u8], bool), Rejection> {
        self.expect(b'"')?;
        let (end, escaped) = closing_quote(self.rest, 0).ok_or_else(cut_short)?;
        let inside = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Ok((inside, escaped))
    }

    /// Reads a value and the comma after it, if `read` takes all up to that comma. This saves finding its end first.
    #[inline(always)]
    pub fn through_comma<T>(&mut self, read: impl FnOnce(&'a [u8]) -> Option<(T, &'a [u8])>) -> Option<T> {
        let (value, [b',', rest @ ..]) = read(self.rest)? else { return None };
        self.rest = rest;
        Some(value)
    }

    /// A number, a word, or the inside of a string, still escaped.
    #[inline(always)]
    pub fn scalar(&mut self) -> Result<&'a [u8], Rejection> {
        if self.peek() == Some(b'"') {
            return self.quoted().map(|(inside, _)| inside);
        }
        let is_end = |byte: &u8| *byte <= b'"' || *byte == b',' || matches!(*byte | 0x20, b'{' | b'}');
        let (token, rest) = self.rest.split_at(self.rest.iter().position(is_end).unwrap_or(self.rest.len()));
        if token.is_empty() {
            return Err(self.expected("a string or number"));
        }
        self.rest = rest;
        Ok(token)
    }

    /// A scalar as text. `null` is empty.
    pub fn text(&mut self) -> Result<Cow<'a, str>, Rejection> {
        if self.peek() == Some(b'"') {
            return self.quoted().map(|(inside, escaped)| text_of(inside, escaped));
        }
        if self.null() { Ok(Cow::Borrowed("")) } else { self.scalar().map(unescape) }
    }

    #[inline]
    pub fn skip(&mut self) -> Result<(), Rejection> {
        if matches!(self.peek(), Some(b'{' | b'[')) { self.skip_container() } else { self.scalar().map(drop) }
    }

    /// Skips a value, and gives a cursor over just that value.
    #[inline]
    pub fn take(&mut self) -> Result<Self, Rejection> {
        self.peek();
        let before = self.rest;
        self.skip()?;
        Ok(Self { rest: &before[..before.len() - self.rest.len()], ..*self })
    }

    fn skip_container(&mut self) -> Result<(), Rejection> {
        let (mut at, mut depth) = (0, 0);
        while let Some(&byte) = self.rest.get(at) {
            at += 1;
            // Brackets and braces differ in one bit.
            match byte | 0x20 {
                b'"' if byte == b'"' => at = closing_quote(self.rest, at).ok_or_else(cut_short)?.0 + 1,
                b'{' => {
                    depth += 1;
                    limits::check("nesting", depth, self.nesting)?;
                }
                b'}' if depth > 1 => depth -= 1,
                b'}' => {
                    self.rest = &self.rest[at..];
                    return Ok(());
                }
                _ => {}
            }
        }
        Err(cut_short())
    }
}

#[cold]
fn cut_short() -> Rejection {
    malformed("the JSON is cut short")
}

/// The text that the inside of a JSON string stands for.
pub fn unescape(inside: &[u8]) -> Cow<'_, str> {
    text_of(inside, inside.contains(&b'\\'))
}

#[inline]
fn text_of(inside: &[u8], escaped: bool) -> Cow<'_, str> {
    if escaped { unescaped(inside).into() } else { utf8(inside) }
}

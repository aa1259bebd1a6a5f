//! Regular expressions that are written in the code.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::Regex;

/// A regular expression for a `static`. Its parts are joined and compiled at its first use.
pub struct Pattern(&'static [&'static str], OnceLock<Regex>);

impl Pattern {
    pub const fn new(parts: &'static [&'static str]) -> Self {
        Self(parts, OnceLock::new())
    }
}

impl Deref for Pattern {
    type Target = Regex;

    #[inline]
    fn deref(&self) -> &Regex {
        self.1.get_or_init(|| Regex::new(&self.0.concat()).expect("the pattern is valid"))
    }
}

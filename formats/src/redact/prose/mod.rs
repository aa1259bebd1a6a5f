//! Reads a message once, from left to right, and keeps the pieces that are known to be the program's own.
//!
//! A value goes for either of two reasons. Something marks it: quotes, a label such as `key=`, or a template. Or
//! nothing speaks for it: it is no known word, and no name or number that the word before it announces.

mod quotes;
mod values;
mod words;

use super::length::{MAX_EXCERPT, MAX_INPUT, capped, head};
use super::scrub::{self, scrub};
use super::shapes::{self, OTHER_QUOTES, word_length};
use super::vocabulary::{Roles, Vocabulary};

/// A program's message without users' data.
pub struct Message {
    pub text: String,
    /// Whether something in it was marked as a value.
    pub had_values: bool,
    /// Whether it names an id or an address.
    pub(super) has_ids: bool,
}

impl Message {
    /// A hash that the messages of one format string share.
    pub fn template(&self) -> u64 {
        let words = self.text.split([' ', ',', ';', '=', '(', ')', '[', ']', '{', '}']);
        let fixed = words.filter(|word| !word.contains(|letter| matches!(letter, '0'..='9' | '?' | '`' | '…')));
        fixed
            .filter(|word| !word.is_empty())
            .fold(0, |hash, word| xxhash_rust::xxh3::xxh3_64_with_seed(word.as_bytes(), hash))
    }
}

impl Vocabulary {
    /// What is known to be safe of a program's message or error.
    pub fn message(&self, text: &str) -> Message {
        self.labelled(text, Roles::NONE)
    }

    /// The same for a text that follows a word with the roles `label`.
    pub(super) fn labelled(&self, text: &str, label: Roles) -> Message {
        let mut message = self.read(text, label, false);
        message.text = capped(scrub::without_secrets(message.text), MAX_EXCERPT);
        message
    }

    /// A text that an operator or a monitoring tool wrote. Its words stay, but for secrets and what is marked as a value.
    pub fn note(&self, text: &str) -> String {
        capped(scrub(&self.unmarked(text)), MAX_EXCERPT)
    }

    /// `text` without what is marked as a value. It is for matching patterns, and is not safe to store.
    pub fn unmarked(&self, text: &str) -> String {
        self.read(text, Roles::NONE, true).text
    }

    fn read(&self, text: &str, label: Roles, keeps_unknown: bool) -> Message {
        let text = shapes::without_stack(text);
        let printable = scrub::printable(head(text));
        // Logins go first: a cut inside one would leave its start unrecognised.
        let rest = &*scrub::without_logins(&printable);
        let mut reader = Reader {
            vocabulary: self,
            rest,
            kept: Message { text: String::with_capacity(rest.len().min(512)), had_values: false, has_ids: false },
            keeps_unknown,
            is_cut: text.len() > MAX_INPUT,
            label,
            is_in_list: false,
            is_in_sql: false,
            sql_left: None,
        };
        let limit = if keeps_unknown { MAX_INPUT } else { MAX_EXCERPT };
        while reader.kept.text.len() <= limit && !reader.rest.is_empty() {
            reader.piece();
        }
        reader.kept
    }
}

struct Reader<'a> {
    vocabulary: &'a Vocabulary,
    rest: &'a str,
    kept: Message,
    keeps_unknown: bool,
    /// The text's end is missing, so the last quote in it may not be the one that closes a value.
    is_cut: bool,
    /// What the last word says about the next piece.
    label: Roles,
    /// A bracket was opened after the label, which then holds for each item.
    is_in_list: bool,
    /// Every number and string of a statement is a literal, whatever its label.
    is_in_sql: bool,
    /// How much text is left where the next statement begins, once that was looked for.
    sql_left: Option<usize>,
}

impl Reader<'_> {
    fn piece(&mut self) {
        let length = word_length(self.rest);
        if length > 0 {
            return self.word(length);
        }
        let sign = self.rest.chars().next().unwrap_or_default();
        match sign {
            ' ' if self.kept.text.ends_with(' ') => self.rest = &self.rest[1..],
            ' ' | ':' | '=' | '#' | '-' | '>' => self.keep(1),
            ',' if self.is_in_list => self.keep(1),
            '[' if let Some(length) = shapes::ipv6_length(self.rest) => self.keep_id(length),
            '(' | '[' | '{' | '<' => {
                self.is_in_list = true;
                self.keep(1);
            }
            '/' if self.rest.starts_with("//") && self.kept.text.ends_with(':') => {
                self.keep(if self.rest.starts_with("//?@") { 4 } else { 2 });
                self.label = Roles::HOST;
            }
            '\'' | '"' => self.quoted(sign),
            '`' => self.backtick(),
            '‹' => self.drop_value(shapes::marked_length(self.rest)),
            _ if let Some(&(_, closing)) = OTHER_QUOTES.iter().find(|(opening, _)| *opening == sign) => {
                self.drop_value(self.quoted_length(sign, closing));
            }
            _ if sign.is_ascii() || sign == '…' || self.keeps_unknown => {
                (self.label, self.is_in_list) = (Roles::NONE, false);
                self.keep(sign.len_utf8());
            }
            _ => self.drop(sign.len_utf8()),
        }
    }

    fn keep(&mut self, length: usize) {
        let (kept, rest) = self.rest.split_at(length);
        self.kept.text.push_str(kept);
        self.rest = rest;
    }

    fn keep_id(&mut self, length: usize) {
        self.kept.has_ids = true;
        self.keep(length);
    }

    /// One `?` stands for any run of what went.
    fn drop(&mut self, length: usize) {
        let text = &mut self.kept.text;
        match text.trim_end_matches([' ', ',', '.', '-', '+', '\\']) {
            before if before.ends_with('?') => text.truncate(before.len()),
            _ => text.push('?'),
        }
        (self.rest, self.label) = (&self.rest[length..], Roles::NONE);
    }

    /// Without a length, the value's end is in doubt, and all the rest goes with it.
    fn drop_value(&mut self, length: Option<usize>) {
        self.kept.had_values = true;
        self.drop(length.unwrap_or(self.rest.len()));
    }
}

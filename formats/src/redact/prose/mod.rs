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
use crate::pattern::Pattern;

/// Where a note begins to quote a program: an error's code or label, a log line's level, or a wrapped error.
static QUOTED_ERROR: Pattern = Pattern::new(&[
    r"(?-u)\[([A-Za-z]+:)+([0-9]{3,5}|Err[A-Za-z]+)\]|\[(INFO|WARN|ERROR|FATAL)\]|\b(SQLSTATE|panicked at)\b",
    r"|(?i:\b(err|error|errno)( code)?[ (]+[0-9]{4}\b|(\berr|error|exception|panic|caused by|\bdesc)( ?=|:))",
    r"|\bfailed: [a-z]|: (?i:invalid|unknown|unsupported|unexpected|incorrect|illegal|cannot|can't|failed to|unable to) ",
]);

/// What becomes of a word that is neither known nor marked as a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unknown {
    Goes,
    /// Nothing marks the end of a quoted error, so from its start on such words go.
    StaysUntilError,
    Stays,
}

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
        let mut message = self.read(text, label, Unknown::Goes);
        message.text = capped(scrub::without_secrets(message.text), MAX_EXCERPT);
        message
    }

    /// A text that an operator or a monitoring tool wrote. Its words stay, but for secrets and what is marked as a value.
    /// An error that it quotes is redacted as any other message is.
    pub fn note(&self, text: &str) -> String {
        capped(scrub(&self.read(text, Roles::NONE, Unknown::StaysUntilError).text), MAX_EXCERPT)
    }

    /// `text` without what is marked as a value. It is for matching patterns, and is not safe to store.
    pub fn unmarked(&self, text: &str) -> String {
        self.read(text, Roles::NONE, Unknown::Stays).text
    }

    fn read(&self, text: &str, label: Roles, mode: Unknown) -> Message {
        let text = shapes::without_stack(text);
        let printable = scrub::printable(head(text));
        // Logins go first: a cut inside one would leave its start unrecognised.
        let rest = &*scrub::without_logins(&printable);
        let mut reader = Reader {
            vocabulary: self,
            rest,
            kept: Message { text: String::with_capacity(rest.len().min(512)), had_values: false, has_ids: false },
            mode,
            is_cut: text.len() > MAX_INPUT,
            label,
            is_in_list: false,
            is_in_sql: false,
            sql_left: None,
            follows_name: false,
        };
        let limit = if mode == Unknown::Goes { MAX_EXCERPT } else { MAX_INPUT };
        let error = (mode == Unknown::StaysUntilError).then(|| QUOTED_ERROR.find(rest)).flatten();
        // The word that the mark is part of, such as `DataError`, is still the writer's.
        let error_length = error.map_or(0, |error| rest.len() - error.start() - 1);
        while reader.kept.text.len() <= limit && !reader.rest.is_empty() {
            if reader.rest.len() <= error_length {
                reader.begin_error();
            }
            reader.piece();
        }
        reader.kept
    }
}

struct Reader<'a> {
    vocabulary: &'a Vocabulary,
    rest: &'a str,
    kept: Message,
    mode: Unknown,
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
    /// The last word had a capital and went.
    follows_name: bool,
}

impl Reader<'_> {
    fn keeps_unknown(&self) -> bool {
        self.mode != Unknown::Goes
    }

    fn begin_error(&mut self) {
        if self.mode == Unknown::StaysUntilError {
            self.mode = Unknown::Goes;
        }
    }

    fn piece(&mut self) {
        let length = word_length(self.rest);
        if length > 0 {
            return self.word(length);
        }
        let sign = self.rest.chars().next().unwrap_or_default();
        match sign {
            ' ' if self.kept.text.ends_with(' ') => self.rest = &self.rest[1..],
            // Applications put their users' names into comments.
            '/' if self.is_in_sql && self.rest.starts_with("/*") => {
                self.drop_value(self.rest.rfind("*/").map(|end| end + 2).filter(|_| !self.is_cut));
            }
            '#' | '-' if self.is_in_sql && (sign == '#' || self.rest.starts_with("-- ")) => self.drop_value(None),
            ' ' | ':' | '=' | '#' | '-' | '>' => self.keep(1),
            ',' if self.is_in_list => self.keep(1),
            '[' if let Some(length) = shapes::ipv6_length(self.rest) => self.keep_id(length),
            '[' if let Some(length) = shapes::bytes_length(self.rest, self.expects_ids()) => {
                self.drop_value(Some(length));
            }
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
            _ if sign.is_ascii() || sign == '…' || self.keeps_unknown() => {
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

//! The excerpt of a log line. A field's key decides how much of its value may stay.

use sigtag_proto::LogLine;

use super::identifier::{is_address, is_word};
use super::length::{MAX_EXCERPT, capped};
use super::prose::Message;
use super::scrub::LONG_NUMBER;
use super::shapes::is_hex;
use super::statement::sql;
use super::vocabulary::{Roles, Vocabulary, Word};
use crate::log_fields::LogFields;
use crate::spelling::number;

const MAX_FIELDS: usize = 64;

/// Which fields get the room first. An error often comes last, after a statement that would fill it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Error,
    First,
    Place,
    Statement,
    Other,
}

impl Vocabulary {
    /// `message`, which is the line's own, and the fields that are safe to show, within [`MAX_EXCERPT`] bytes.
    pub fn log_line(&self, message: Message, line: &LogLine<'_>) -> String {
        let mut excerpt = message.text;
        let fields = line.each_field().take(MAX_FIELDS).filter(|(key, value)| !value.is_empty() && key != "thread_id");
        let described = fields.enumerate().map(|(index, (key, value))| {
            let word = self.word(&key, Roles::NONE);
            (rank(index, &key, word), word, key, value)
        });
        let mut fields: Vec<_> = described.collect();
        fields.sort_by(|(left, ..), (right, ..)| left.cmp(right));
        for (_, word, key, value) in fields {
            if excerpt.len() > MAX_EXCERPT {
                break;
            }
            if let Some(value) = self.field(&key, word, &value) {
                excerpt.extend([" [", &key, "=", &value, "]"]);
            }
        }
        capped(excerpt, MAX_EXCERPT)
    }

    fn field(&self, key: &str, word: Word, value: &str) -> Option<String> {
        let Word { is_known, any, label, .. } = word;
        if any.has(Roles::WITHHELD) || !is_word(&key.replacen("p90", "p", 1), "_-. ") {
            return None;
        }
        if label.has(Roles::DIGEST) {
            return (value.len() == 64 && is_hex(value)).then(|| value.into());
        }
        if value.len() <= 48 && number(value).is_some() {
            let amount = value.split(" (").next().unwrap_or(value).trim();
            let is_short = amount.split('.').next().unwrap_or(amount).len() < LONG_NUMBER;
            // `order_id` is the id of something that is not known to be the system's.
            let is_amount =
                amount.len() == 1 || any.has(Roles::COUNT | Roles::UNIT | Roles::LINK) || key.ends_with('s');
            let is_measure =
                is_known && is_short && ((is_amount && !label.has(Roles::SUFFIX)) || key.eq_ignore_ascii_case("id"));
            let has_unit = amount.ends_with(char::is_alphabetic);
            let is_safe = !any.has(Roles::VALUE) && (has_unit || is_measure || (is_known && any.has(Roles::ID)));
            return (is_safe || label.has(Roles::ID)).then(|| amount.into());
        }
        if any.has(Roles::VALUE) {
            return None;
        }
        if matches!(value, "true" | "false") || (label.has(Roles::HOST) && is_address(value)) {
            return Some(value.into());
        }
        if is_statement(word) {
            return Some(sql(value));
        }
        let is_described = label.has(Roles::MESSAGE | Roles::DESCRIPTION | Roles::NAME | Roles::HOST | Roles::ID);
        let message = self.labelled(value, label);
        ((is_described || message.has_ids) && message.text != "?").then_some(message.text)
    }
}

fn is_statement(key: Word) -> bool {
    key.any.has(Roles::STATEMENT) && !key.label.has(Roles::MESSAGE | Roles::DESCRIPTION | Roles::NAME | Roles::HOST)
}

fn rank(index: usize, key: &str, word: Word) -> Rank {
    let is_place = word.label.has(Roles::HOST) || (word.label.has(Roles::ID) && word.label.has(Roles::SUFFIX));
    match key {
        "err" | "error" | "err_code" => Rank::Error,
        _ if is_statement(word) => Rank::Statement,
        _ if index == 0 => Rank::First,
        _ if is_place => Rank::Place,
        _ => Rank::Other,
    }
}

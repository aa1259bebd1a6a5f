//! Decides whether a word or a number stays.

use super::Reader;
use crate::pattern::Pattern;
use crate::redact::identifier::is_name;
use crate::redact::shapes::{self, digits, is_capitalised, is_hex, word_length};
use crate::redact::vocabulary::{Roles, Word};

/// Where SQL begins.
static SQL: Pattern = Pattern::new(&[
    r"(?i-u)\b(select (?u:.*)(\bfrom\b|[(@])|select [0-9]|(insert|replace) ([a-z_]+ )*into\b|update (?u:\S+) set\b",
    r"|delete ([a-z_]+ )*from\b|(create|alter) (user|table|view|database|index)\b|set (password|global|session|@)",
    r"|where (?u:\S+) ?([=<>]|!=|in\b|like\b|between\b)|values ?\(|(sql|query|stmt|statement) ?[=:]",
    r"|update (?u:.*) set (?u:\S+) ?=|(insert|replace) (?u:\S+) set\b|call [\w.`]+\(|select ['\x22/])",
]);

/// The most digits of a code, a port or a count.
const SHORT_NUMBER: usize = 5;
/// The most digits of a number that needs only a plural after it, as in `12 replicas`.
const SMALL_NUMBER: usize = 2;

impl Reader<'_> {
    pub(super) fn word(&mut self, length: usize) {
        let (text, after) = self.rest.split_at(length);
        let is_numeric = digits(text) > 0;
        if !self.is_in_sql || after.starts_with(':') {
            let time = if is_numeric { shapes::time_length(self.rest) } else { None };
            if let Some(length) = time.or_else(|| shapes::address_length(text, after, self.label.has(Roles::HOST))) {
                self.label = Roles::NONE;
                return if time.is_some() { self.keep(length) } else { self.keep_id(length) };
            }
        }
        if !self.is_in_sql
            && let Some(length) = shapes::source_length(text, after).or_else(|| shapes::status_length(self.rest))
        {
            self.label = Roles::NONE;
            return self.keep(length);
        }
        if is_numeric && self.is_measure(text, after) {
            return if self.label.has(Roles::ID) { self.keep_id(length) } else { self.keep(length) };
        }
        let word = self.vocabulary.word(text, self.label);
        if word.is_opening && self.template(text) {
            return;
        }
        if word.any.has(Roles::SQL) && !self.is_in_sql {
            self.note_statement(length);
        }
        let has_capital = is_capitalised(text);
        let is_known = || word.is_known && !(has_capital && self.is_part_of_name(word, after));
        let is_allowed = self.keeps_unknown() || is_known() || self.is_announced(text);
        self.follows_name = has_capital && !is_allowed;
        if is_allowed && !(is_numeric && self.is_in_sql) {
            self.keep(length);
        } else {
            self.drop(length);
        }
        let is_pair = after.starts_with([':', '=']) || after.starts_with(" =");
        // What a program writes as `label=5` is a measurement, unless it is the id of something that is not known.
        // After a plain word, a colon and a space are how an error shows what it was given.
        let is_field = is_pair && (!after.starts_with(": ") || text.contains(['_', '-']));
        let is_count = is_field && word.is_known && !word.label.has(Roles::SUFFIX | Roles::LINK);
        self.label = if is_count { word.label | Roles::COUNT } else { word.label };
        self.is_in_list = false;
        if word.label.has(Roles::VALUE) && (!self.is_in_sql || after.starts_with(':')) {
            self.raw_value();
        } else if is_pair && word.label.has(Roles::MESSAGE) && after.starts_with(':') {
            self.is_in_sql = false;
        }
    }

    /// Whether a known word with a capital stands beside a name, as in `Okafor Field` and `Dev Okafor`.
    fn is_part_of_name(&self, word: Word, after: &str) -> bool {
        let precedes_name = || {
            let next = after.strip_prefix(' ').map_or("", |next| &next[..word_length(next)]);
            let is_unknown = |word: Word| !word.is_known && word.any == Roles::NONE;
            is_capitalised(next) && is_unknown(self.vocabulary.word(next, Roles::NONE))
        };
        let is_within_sentence = self.kept.text.ends_with(' ') && !word.any.has(Roles::NAME | Roles::MESSAGE);
        is_within_sentence && ((self.follows_name && self.kept.text.ends_with("? ")) || precedes_name())
    }

    /// One search serves all the words up to the statement that it finds.
    fn note_statement(&mut self, length: usize) {
        let rest = self.rest;
        let left = self.sql_left.filter(|&left| left <= rest.len());
        let left = left.unwrap_or_else(|| SQL.find(rest).map_or(0, |found| rest.len() - found.start()));
        (self.sql_left, self.is_in_sql) = (Some(left), left > rest.len() - length);
    }

    /// Whether a word that begins with a digit is a number of the system's.
    fn is_measure(&self, text: &str, after: &str) -> bool {
        let whole = digits(text);
        let is_number = text[whole..].strip_prefix('.').map_or(whole == text.len(), |rest| digits(rest) == rest.len());
        if self.is_in_sql {
            return is_number && whole <= SHORT_NUMBER && self.kept.text.ends_with(':') && after.starts_with(']');
        }
        if !is_number {
            return shapes::is_amount(text);
        }
        let next = after.trim_start_matches([' ', ',']);
        let is_in_series = digits(next) > 0 && (!self.is_in_list || self.label == Roles::NONE);
        let has_unit = || {
            let roles = after.strip_prefix(' ').and_then(|unit| self.vocabulary.roles(&unit[..word_length(unit)]));
            after.starts_with('%') || roles.is_some_and(|roles| roles.has(Roles::UNIT))
        };
        let follows_value = || {
            self.kept.text.trim_end_matches([' ', ',', ':', '/', ')']).ends_with(|last| matches!(last, '?' | '0'..='9'))
        };
        let is_small = || {
            let plural = after.strip_prefix(' ').map(|next| &next[..word_length(next)]);
            text.len() == 1
                || (text.len() <= SMALL_NUMBER && plural.is_some_and(|next| next.len() > 4 && next.ends_with('s')))
        };
        // What a program got is a user's value, unless it is set against a number that the program expected.
        let is_mismatch = || {
            let before = self.kept.text.strip_suffix("got ").map(|before| before.trim_end().trim_end_matches(" but"));
            let follows_number =
                |before: &str| before.trim_end_matches(',').ends_with(|last: char| last.is_ascii_digit());
            before.is_some_and(|before| follows_number(before) || next.starts_with("expect"))
        };
        // A bare `id` may be anything's, but one beside a server's address is that server's.
        let is_id_of_server = || {
            let before = self.kept.text.trim_end_matches([':', '=', ' ']).strip_suffix("id");
            before.is_some_and(|before| !before.ends_with(|last: char| last.is_alphanumeric() || "_-.".contains(last)))
                && shapes::has_address_next(after)
        };
        ((self.label.has(Roles::ID) || is_id_of_server()) && whole <= 20)
            || (whole <= SHORT_NUMBER && is_mismatch())
            || (self.label.has(Roles::COUNT) && whole <= SHORT_NUMBER && !(digits(next) > 0 && after.starts_with(' ')))
            || (is_small() && !is_in_series && !follows_value())
            || has_unit()
    }

    /// Whether a word that is not known is the name or the id that the word before it promised.
    fn is_announced(&self, text: &str) -> bool {
        let is_error_name = || {
            let name = text.strip_prefix("Err").filter(|name| name.starts_with(|first: char| first.is_uppercase()));
            self.kept.text.ends_with(':')
                && name.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
        };
        // As in `Error 1205 (HY000)`.
        let is_sql_state = || {
            let is_code = text.len() == 5 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'Z'));
            self.label.has(Roles::COUNT) && self.kept.text.ends_with('(') && is_code && digits(&text[3..]) == 2
        };
        // Ids are printed in lower case, and keys mostly in upper.
        let is_hex_id = || {
            let is_lower = !text.contains(|letter: char| letter.is_ascii_uppercase());
            let fits = text.len() <= 16 + 2 * usize::from(text.starts_with("0x")) && digits(text) < text.len();
            fits && is_lower && !self.label.has(Roles::UNIT)
        };
        (self.expects_name() && is_name(text))
            || (self.label.has(Roles::ID | Roles::HOST) && !self.is_in_sql && is_hex(text) && is_hex_id())
            || (self.label.has(Roles::DIGEST) && text.len() == 64 && is_hex(text))
            || is_error_name()
            || is_sql_state()
    }

    pub(super) fn expects_ids(&self) -> bool {
        self.label.has(Roles::ID) && !self.label.has(Roles::UNIT)
    }

    pub(super) fn expects_name(&self) -> bool {
        let is_compared = self.is_in_sql && self.kept.text.trim_end().ends_with(['=', '<', '>']);
        !is_compared
            && !self.kept.text.ends_with('(')
            && (self.label.has(Roles::NAME) || (self.is_in_sql && self.label.has(Roles::TABLE)))
    }
}

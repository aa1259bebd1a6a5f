//! Drops the values that a template or a label announces. They are printed raw, so nothing marks their end.

use super::Reader;
use crate::redact::shapes::{self, digits, is_hex, word_length};
use crate::redact::vocabulary::Roles;

impl Reader<'_> {
    /// Reads a template that begins here, if there is one. Its value ends at the last of its closing words, since it
    /// may hold them too.
    pub(super) fn template(&mut self, first_word: &str) -> bool {
        let (vocabulary, rest) = (self.vocabulary, self.rest);
        for template in vocabulary.templates(first_word).iter().filter(|template| template.begins(rest)) {
            let value = &rest[template.opening.len()..];
            let Some(closing) = template.closing.as_deref() else {
                self.keep(template.opening.len());
                self.label = if template.name_follows { Roles::NAME } else { Roles::ID | Roles::MESSAGE };
                return true;
            };
            let length = match value.rfind(closing) {
                Some(length) => Some(length).filter(|_| !self.is_cut && !closing.is_empty()),
                None if self.is_cut && self.keeps_unknown() => None,
                None => continue,
            };
            self.keep(template.opening.len());
            self.drop_value(length);
            self.begin_error();
            if length.is_some() && template.name_follows {
                self.keep(closing.len());
                self.label = Roles::NAME;
            } else if length.is_some() {
                self.keep(closing.find(char::is_alphanumeric).unwrap_or(closing.len()));
            }
            return true;
        }
        false
    }

    /// Reads what follows a label such as `key`, if that is `=`, `:` or a bracket.
    pub(super) fn raw_value(&mut self) {
        let signs = self.rest.strip_prefix(' ').unwrap_or(self.rest);
        let value = match signs.strip_prefix([':', '=']) {
            Some(value) => value.trim_start(),
            None if signs.starts_with(['[', '{']) || self.rest.starts_with('(') => signs,
            None => return,
        };
        self.keep(self.rest.len() - value.len());
        let (word, after) = value.split_at(word_length(value));
        let ends = after.is_empty() || after.starts_with([',', ')', '}', ']', ';']);
        let is_whole = !word.is_empty() && (ends || after.starts_with(' '));
        let is_count = self.label.has(Roles::ID) && is_whole && digits(word) == word.len() && word.len() <= 9;
        // A decoded key begins with its table, and labels its values.
        if is_count || value.starts_with("{table") || value.starts_with(['‹', '\'']) {
            return;
        }
        let is_encoded = is_whole && is_hex(word) && (word.len() >= 16 || (ends && digits(word) == word.len()));
        let length = if is_encoded { Some(word.len()) } else { shapes::escaped_length(value) };
        self.drop_value(length.or_else(|| self.next_label()));
    }

    /// Where the program's own words seem to go on after a value that has no end mark. This may be a guess, because
    /// what is read from there on must be known to be safe too.
    fn next_label(&self) -> Option<usize> {
        let is_label = |text: &str| {
            let (word, after) = text.split_at(word_length(text));
            let word = after.starts_with([':', '=']).then(|| self.vocabulary.word(word, Roles::NONE));
            word.is_some_and(|word| {
                word.is_known && word.label.has(Roles::ID | Roles::HOST) && !word.any.has(Roles::VALUE)
            })
        };
        let mut spaces = self.rest.match_indices(' ').map(|(at, _)| at).filter(|_| !self.keeps_unknown());
        spaces.find(|&at| is_label(&self.rest[at + 1..])).map(|at| self.rest[..at].trim_end_matches(',').len())
    }
}

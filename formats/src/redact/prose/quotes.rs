//! What stands in quotes is a value, unless the words before it say that it is a name or another message.

use super::Reader;
use crate::redact::identifier::is_name;
use crate::redact::shapes::{self, word_length};
use crate::redact::vocabulary::Roles;
use crate::scan;

impl Reader<'_> {
    pub(super) fn quoted(&mut self, quote: char) {
        let before = self.kept.text.trim_end();
        let name = shapes::quoted_name(self.rest);
        if let Some(name) = name.filter(|name| self.expects_name() && !before.ends_with(['(', '[']) && is_name(name)) {
            self.kept.text.extend(["`", name, "`"]);
            (self.rest, self.label) = (&self.rest[name.len() + 2..], Roles::NONE);
            return;
        }
        // An account is `'user'@'host'`, and a client's address is no secret.
        let is_host = |name: &&str| *name == "localhost" || shapes::address_length(name, "", true).is_some();
        let host = name.filter(is_host).or(self.rest.starts_with("'%'").then_some("%"));
        if let Some(host) = host.filter(|_| before.ends_with("?'@")) {
            return self.keep_id(host.len() + 2);
        }
        if self.label.has(Roles::HOST)
            && !self.is_in_sql
            && let Some(length) = shapes::quoted_address_length(self.rest)
        {
            self.label = Roles::NONE;
            return self.keep_id(length);
        }
        // The key of a JSON object is a label like any other.
        if let Some(name) =
            name.filter(|name| before.ends_with(['{', ',']) && self.rest[name.len() + 2..].starts_with(':'))
            && quote == '"'
            && let word = self.vocabulary.word(name, Roles::NONE)
            && word.is_known
        {
            self.kept.text.push_str(name);
            (self.rest, self.label) =
                (&self.rest[name.len() + 2..], word.label.only(Roles::ID | Roles::COUNT | Roles::MESSAGE));
            return;
        }
        let is_url = self.rest[1..].starts_with("http://") || self.rest[1..].starts_with("https://");
        let is_request = is_url && ["Get", "Post", "Put", "Delete", "Head"].iter().any(|verb| before.ends_with(verb));
        let is_in_structure = before.is_empty() || before.ends_with([':', '(', '=', '[', '{', ',']);
        match shapes::escaped_length(self.rest).filter(|_| (is_in_structure || is_request) && !self.is_in_sql) {
            Some(length) if is_request || self.label.has(Roles::MESSAGE | Roles::HOST) || self.is_all(length) => {
                let inside = scan::text(&self.rest[1..length - 1], true);
                let inner = self.vocabulary.read(&inside, self.label.only(Roles::HOST), self.mode);
                self.kept.text.extend(["\"", &inner.text, "\""]);
                self.kept.had_values |= inner.had_values;
                self.kept.has_ids |= inner.has_ids;
                (self.rest, self.label) = (&self.rest[length..], self.label.only(Roles::HOST));
            }
            length => self.drop_value(length.or_else(|| self.quoted_length(quote, quote))),
        }
    }

    /// Whether a string is the whole text, as when a logger quotes what was quoted already.
    fn is_all(&self, length: usize) -> bool {
        self.kept.text.is_empty() && length == self.rest.len()
    }

    /// An error does not escape what it quotes, so the value runs to the last quote that does not close a name.
    pub(super) fn quoted_length(&self, opening: char, closing: char) -> Option<usize> {
        let inside = &self.rest[opening.len_utf8()..];
        let last = shapes::last_closing(inside, closing).filter(|_| !self.is_cut)?;
        let before_name = inside[..last].rsplit_once(closing).filter(|(before, name)| {
            let label = before.strip_suffix(' ').and_then(|before| before.rsplit(' ').next());
            let roles = label.and_then(|label| self.vocabulary.roles(label));
            roles.is_some_and(|roles| roles.has(Roles::NAME)) && word_length(name) == name.len()
        });
        let end = before_name.and_then(|(before, _)| shapes::last_closing(before, closing)).unwrap_or(last);
        // If a string of another kind began within this one, the two may overlap.
        let overlaps = self.is_in_sql && inside[end + closing.len_utf8()..].contains(['\'', '"', '’', '”']);
        (!overlaps).then_some(opening.len_utf8() + end + closing.len_utf8())
    }

    /// SQL puts names in backticks, and Rust anything at all.
    pub(super) fn backtick(&mut self) {
        let is_qualified = |name: &str| self.kept.text.ends_with("`.") || self.rest[name.len() + 2..].starts_with(".`");
        if let Some(user) = self.rest[1..].find('`').filter(|end| self.rest[end + 2..].starts_with("@`")) {
            return self.drop_value(Some(user + 2));
        }
        match shapes::quoted_name(self.rest) {
            Some(name) if (self.is_in_sql || self.expects_name() || is_qualified(name)) && is_name(name) => {
                self.keep(name.len() + 2);
            }
            _ => self.keep(1),
        }
        self.label = Roles::NONE;
    }
}

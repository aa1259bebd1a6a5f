//! The statements that concern one connection and nothing else: transactions, `SET` and `SHOW`.
//!
//! Drivers wrap queries in transactions. Nothing can be written, so all that a transaction has is its status.

use std::collections::BTreeMap;
use std::time::Duration;

use super::error::PgError;
use crate::catalog::setting;
use crate::{Error, Statement};

/// Drivers set these. They are remembered for `SHOW`, and change nothing.
const REMEMBERED: [&str; 7] = [
    "application_name",
    "client_min_messages",
    "default_transaction_read_only",
    "extra_float_digits",
    "idle_in_transaction_session_timeout",
    "jit",
    "lock_timeout",
];
const TIMEOUT: &str = "statement_timeout";
const LONGEST_VALUE: usize = 256;

#[derive(Clone)]
pub enum Command {
    Empty,
    Query(Statement),
    /// With the tag that answers it, and whether a transaction is open afterwards.
    Done(&'static str, Option<bool>),
    /// `None` resets it.
    Set(String, Option<String>),
    Show(String),
    /// One prepared statement, or all.
    Deallocate(Option<String>),
    /// Resets every setting.
    ResetAll,
    /// Also drops every prepared statement.
    DiscardAll,
}

impl Command {
    pub fn new(statement: Statement) -> Self {
        let words = statement.words();
        let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
        if let ["set", "local" | "session", ..] = words[..] {
            words.remove(1);
        }
        let set = |name: &str, value: &[&str]| {
            Self::Set(name.into(), Some(value.concat()).filter(|value| value != "default"))
        };
        match words[..] {
            ["begin", ..] | ["start", "transaction", ..] => Self::Done("BEGIN", Some(true)),
            ["rollback", ..] if words.contains(&"to") => Self::Done("ROLLBACK", None),
            ["rollback" | "abort", ..] => Self::Done("ROLLBACK", Some(false)),
            ["commit" | "end", ..] => Self::Done("COMMIT", Some(false)),
            ["savepoint", _] => Self::Done("SAVEPOINT", None),
            ["release", ..] => Self::Done("RELEASE", None),
            ["set", "transaction" | "characteristics", ..] => Self::Done("SET", None),
            ["set", "time", "zone", ref value @ ..] => set("timezone", value),
            ["set", "names", ref value @ ..] => set("client_encoding", value),
            ["set", name, "=" | "to", ref value @ ..] => set(name, value),
            ["reset", "all"] => Self::ResetAll,
            ["discard", "all"] => Self::DiscardAll,
            ["reset", name] => Self::Set(name.into(), None),
            ["deallocate", .., "all"] => Self::Deallocate(None),
            ["deallocate", .., name] => Self::Deallocate(Some(name.into())),
            ["show", "time", "zone"] => Self::Show("timezone".into()),
            ["show", "transaction", "isolation", "level"] => Self::Show("transaction_isolation".into()),
            ["show", name] if name != "tables" => Self::Show(name.into()),
            _ => Self::Query(statement),
        }
    }
}

#[derive(Default)]
pub struct Settings {
    values: BTreeMap<String, String>,
    /// It can only shorten `sql.timeout_seconds`.
    pub timeout: Option<Duration>,
}

impl Settings {
    /// Of what a client says on connecting, only what it may set counts. It has been told the rest.
    pub fn new(parameters: &BTreeMap<String, String>) -> Self {
        let options = parameters.get("options").into_iter().flat_map(|options| options.split(' '));
        let options =
            options.filter_map(|option| option.trim_start_matches("-c").trim_start_matches("--").split_once('='));
        let mut settings = Self::default();
        for (name, value) in parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(options) {
            settings.set(&name.to_lowercase(), Some(value)).ok();
        }
        settings
    }

    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), PgError> {
        if let Some((name, fixed)) = setting(name) {
            let given = value.unwrap_or(fixed).to_lowercase();
            let is_same = match name {
                "TimeZone" => ["utc", "etc/utc", "gmt", "local", "0", "+00:00"].contains(&given.as_str()),
                "client_encoding" => ["utf8", "utf-8", "unicode"].contains(&given.as_str()),
                "DateStyle" => given.starts_with("iso"),
                "search_path" => given.contains(fixed),
                _ => given == fixed.to_lowercase(),
            };
            let advice = if name == "TimeZone" { ": convert a column with AT TIME ZONE" } else { "" };
            let refusal = format!("{name} is always {fixed}{advice}");
            return if is_same { Ok(()) } else { Err(PgError::new("55P02", refusal)) };
        }
        if name == TIMEOUT {
            self.timeout = value.map(timeout).transpose()?.filter(|timeout| !timeout.is_zero());
        } else if !REMEMBERED.contains(&name) {
            return Err(Error::NotReadOnly.into());
        }
        self.values.remove(name);
        self.values.extend(value.map(|value| (name.into(), value.chars().take(LONGEST_VALUE).collect())));
        Ok(())
    }

    /// The query that answers `SHOW name`.
    pub fn show(&self, name: &str) -> Result<Statement, PgError> {
        let (name, value) = match (setting(name), self.values.get(name)) {
            (Some(fixed), _) => fixed,
            (_, Some(value)) => (name, value.as_str()),
            _ if name == TIMEOUT => (name, "0"),
            _ if REMEMBERED.contains(&name) => (name, ""),
            _ => return Err(PgError::new("42704", format!("there is no setting {name:?}: try SHOW TABLES"))),
        };
        Ok(Statement::single(&format!("SELECT '{}' AS \"{name}\"", value.replace('\'', "''")))?)
    }
}

fn timeout(text: &str) -> Result<Duration, PgError> {
    let millis = text.parse().ok().or_else(|| text.parse::<jiff::SignedDuration>().ok()?.as_millis().try_into().ok());
    millis.map(Duration::from_millis).ok_or(PgError::new("22023", "write statement_timeout like 500 or '5s'"))
}

//! Refusals, and the advice that goes with them.

use std::cmp::Reverse;

use sigtag_proto::suggestion;

/// The question cannot be asked. The message says how to correct it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct QueryError(pub String);

pub(super) fn invalid<T>(message: impl Into<String>) -> Result<T, QueryError> {
    Err(QueryError(message.into()))
}

/// Refuses a name that is none of the `known` ones.
pub(super) fn no_such<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> QueryError {
    QueryError(format!("there is no {what} `{name}`{}", advice(name, known)))
}

/// The nearest name, or else some of those that there are.
pub(super) fn advice<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    const LISTED: usize = 30;
    let known: Vec<S> = known.into_iter().collect();
    match suggestion(wrong, &known) {
        nearest if !nearest.is_empty() => nearest,
        _ if known.is_empty() => "; there are none".into(),
        _ => {
            let mut names: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
            names.sort_by_key(|name| Reverse(wrong.split('_').filter(|word| name.contains(word)).count()));
            let more = if names.len() > LISTED { format!(" and {} more", names.len() - LISTED) } else { String::new() };
            format!("; use one of {}{more}", names[..names.len().min(LISTED)].join(", "))
        }
    }
}

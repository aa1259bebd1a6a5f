//! Why a request has no answer.

use std::fmt::Display;

use sigtag_proto::{ClusterId, suggestion};

use crate::query::QueryError;

/// The kind is for programs. The message is for people, and says what to do.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request has a mistake.
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    TooLarge,
    UnsupportedEncoding,
    /// Too many queries are running.
    Busy,
    /// The same request may succeed a little later.
    Unavailable,
    Internal,
}

impl ApiError {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// It may name one of `known`, so the caller must be allowed to see them all.
    pub fn no_cluster(cluster: &str, known: &[ClusterId]) -> Self {
        Self::not_found(format!("there is no cluster `{cluster}`{}", suggestion(cluster, known)))
    }

    pub fn no_table(name: &str) -> Self {
        Self::invalid(format!("there is no table {name:?}: SHOW TABLES lists them"))
    }
}

impl From<QueryError> for ApiError {
    fn from(mistake: QueryError) -> Self {
        Self::invalid(mistake)
    }
}

//! An authenticated caller, and what it may do.

use std::fmt;
use std::sync::Arc;

use sigtag_evidence::api::{ApiError, ErrorKind};
use wildmatch::WildMatch;

sigtag_proto::words!(
    /// No role includes another.
    Role { Ingest, Read, Silence }
);

pub(super) struct Token {
    pub name: String,
    pub secret: String,
    pub roles: Vec<Role>,
    pub clusters: Option<Vec<WildMatch>>,
}

/// The holder of a token or, where no tokens are configured, anyone.
#[derive(Clone)]
pub struct Caller(pub(super) Option<Arc<Token>>);

impl Caller {
    /// The token's, or empty.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("", |token| &token.name)
    }

    fn patterns(&self) -> Option<&[WildMatch]> {
        self.0.as_ref()?.clusters.as_deref()
    }

    fn denied(&self, why: fmt::Arguments) -> ApiError {
        ApiError::new(ErrorKind::Forbidden, format!("the token {} {why}", self.name()))
    }

    pub fn require(&self, role: Role) -> Result<(), ApiError> {
        let has_role = self.0.as_ref().is_none_or(|token| token.roles.contains(&role));
        if has_role { Ok(()) } else { Err(self.denied(format_args!("lacks the role {role}"))) }
    }

    pub fn sees_all(&self) -> bool {
        self.patterns().is_none()
    }

    /// Whether the caller's roles hold for `cluster`.
    pub fn may_see(&self, cluster: &str) -> bool {
        self.patterns().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(cluster)))
    }

    /// The error is the same whether or not the cluster exists.
    pub fn require_cluster(&self, cluster: &str) -> Result<(), ApiError> {
        let denied = || self.denied(format_args!("is not for the cluster {:?}", format!("{cluster:.253}")));
        if self.may_see(cluster) { Ok(()) } else { Err(denied()) }
    }
}

//! An authenticated caller, and what it may do.

use std::fmt;
use std::sync::Arc;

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

#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("the token {token} lacks the role {role}")]
    Role { token: String, role: Role },
    /// The same whether or not the cluster exists.
    #[error("the token {token} is not for the cluster {cluster:?}")]
    Cluster { token: String, cluster: String },
}

#[derive(Clone)]
pub struct Caller(Option<Arc<Token>>);

impl Caller {
    /// Anyone, where no tokens are configured.
    pub fn unlimited() -> Self {
        Self(None)
    }

    pub(super) fn holding(token: &Arc<Token>) -> Self {
        Self(Some(token.clone()))
    }

    /// The token's, or empty.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("", |token| &token.name)
    }

    fn patterns(&self) -> Option<&[WildMatch]> {
        self.0.as_ref()?.clusters.as_deref()
    }

    pub fn require(&self, role: Role) -> Result<(), Denied> {
        match &self.0 {
            Some(token) if !token.roles.contains(&role) => Err(Denied::Role { token: token.name.clone(), role }),
            _ => Ok(()),
        }
    }

    pub fn sees_all(&self) -> bool {
        self.patterns().is_none()
    }

    /// Whether the caller's roles hold for `cluster`.
    pub fn may_see(&self, cluster: &str) -> bool {
        self.patterns().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(cluster)))
    }

    pub fn require_cluster(&self, cluster: &str) -> Result<(), Denied> {
        let denied = || Denied::Cluster { token: self.name().into(), cluster: cluster.chars().take(253).collect() };
        if self.may_see(cluster) { Ok(()) } else { Err(denied()) }
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Caller").field(&self.name()).finish()
    }
}

//! The `pull:` section of the configuration file, as docs/reference/pull.md describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use serde::Deserialize;
use sigtag_formats::time::span;
use sigtag_proto::{Millis, Source};

use crate::secret::Value;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Servers {
    pub prometheus: Vec<Server>,
    pub loki: Vec<Server>,
    pub topsql: Vec<Server>,
    pub clinic: Vec<Server>,
}

/// One entry of any of the lists. It has no `Debug`, because its URL and headers may hold secrets.
#[derive(Default, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub url: String,
    pub cluster: Option<String>,
    pub username: Option<String>,
    pub password: Option<Value>,
    pub token: Option<Value>,
    #[serde(default)]
    pub headers: BTreeMap<String, Value>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<String>,
    pub delay: Option<String>,

    pub history: Option<String>,
    pub poll: Option<bool>,
    pub concurrency: Option<std::num::NonZeroUsize>,
    pub query: Option<String>,
    pub org_id: Option<String>,
    pub cluster_id: Option<String>,
    pub cloud: Option<bool>,
    pub sources: Option<Vec<Source>>,
}

impl Server {
    /// Refuses every setting that belongs to one kind of server and is not among `allowed`.
    pub fn allow_only(&self, allowed: &[&str]) -> Result<()> {
        let given = [
            ("history", self.history.is_some()),
            ("poll", self.poll.is_some()),
            ("concurrency", self.concurrency.is_some()),
            ("query", self.query.is_some()),
            ("org_id", self.org_id.is_some()),
            ("cluster_id", self.cluster_id.is_some()),
            ("cloud", self.cloud.is_some()),
            ("sources", self.sources.is_some()),
        ];
        let foreign = given.iter().filter(|(key, set)| *set && !allowed.contains(key)).map(|(key, _)| key).join(" or ");
        ensure!(foreign.is_empty(), "this kind of source has no setting {foreign}");
        Ok(())
    }

    pub fn delay_or(&self, default: Millis) -> Result<Millis> {
        span_or("delay", self.delay.as_deref(), default)
    }
}

/// The length of time under `key`, which may be `0`.
pub fn span_or(key: &str, text: Option<&str>, default: Millis) -> Result<Millis> {
    match text {
        None => Ok(default),
        Some("0" | "0s") => Ok(0),
        Some(text) => span(text).map_err(|cause| anyhow!("{key}: {cause}")),
    }
}

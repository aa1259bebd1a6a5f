//! A cluster's incidents and recordings, from a running daemon, a state folder or files.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::Value;
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;
use sigtag_tagger::recording::{self, IncidentVerdict, Recording};

use crate::cli::origin::Place;
use crate::fleet::Archive;
use crate::render::printable;

impl Place {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Daemon(_) => "daemon",
            Self::State(_) => "state",
            Self::Files(_) => "replay",
        }
    }

    /// `named` if it is there, or else every cluster.
    pub(super) fn chosen_clusters(&self, named: Option<&str>) -> Result<Vec<String>> {
        let all = self.clusters()?;
        ensure!(!all.is_empty(), "there is no cluster yet, and so no history: send data, or give files or --state");
        let Some(named) = named else { return Ok(all) };
        let known = all[..all.len().min(10)].join(", ");
        ensure!(all.iter().any(|id| id == named), "there is no cluster {named:?}: known clusters include {known}");
        // Over files, --cluster also makes a cluster of the records that name none, which may be a part of another.
        if matches!(self, Self::Files(_)) && all.len() > 1 {
            eprintln!("sigtag: taking only {named}, of the {} clusters in the files: {}", all.len(), printable(&known));
        }
        Ok(vec![named.into()])
    }

    /// Oldest first.
    pub(super) fn incidents(&self, cluster: &str) -> Result<Vec<IncidentVerdict>> {
        Ok(match self {
            Self::Daemon(client) => {
                let mut answer: Value =
                    client.json(client.request(Method::GET, &["clusters", cluster, "incidents"]))?;
                serde_json::from_value(answer["incidents"].take())?
            }
            Self::State(fleet) => fleet.engine_of(cluster).verdicts(cluster, 0, Millis::MAX).incidents,
            Self::Files(engine) => engine.verdicts(cluster, 0, Millis::MAX).incidents,
        })
    }

    /// Without an `end`, up to the newest step.
    pub(super) fn recording(&self, cluster: &str, start: Millis, end: Option<Millis>) -> Result<Recording> {
        let until = end.unwrap_or(Millis::MAX);
        let found = match self {
            Self::Daemon(client) => {
                let span = [("start", (start > 0).then(|| rfc3339(start))), ("end", end.map(rfc3339))];
                let request = client.request(Method::GET, &["clusters", cluster, "recording"]).query(&span);
                Some(Recording::decode(&client.send(request)?.bytes()?).context("cannot use the daemon's recording")?)
            }
            Self::State(fleet) => {
                recording::collect(&Archive::new(fleet), cluster, start, until).map_err(anyhow::Error::msg)?
            }
            Self::Files(engine) => engine.recording(cluster, start, until),
        };
        found.with_context(|| format!("{cluster} had sent nothing by then: choose a later time"))
    }
}

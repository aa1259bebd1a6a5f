//! A cluster's past, from a running daemon, a state folder or files.

use anyhow::{Result, ensure};
use sigtag_evidence::api::calls::GetRecording;
use sigtag_evidence::api::{Api, Span};
use sigtag_proto::{ClusterId, Timestamp};
use sigtag_tagger::recording::Recording;

use crate::cli::origin::Backend;
use crate::render::printable;

/// `named` if it is there, or else every cluster.
pub fn chosen_clusters(backend: &Backend, named: Option<&str>) -> Result<Vec<ClusterId>> {
    let all = backend.cluster_ids()?;
    ensure!(!all.is_empty(), "there is no cluster yet, and so no history: send data, or give files or --state");
    let Some(named) = named else { return Ok(all) };
    let known = all[..all.len().min(10)].join(", ");
    ensure!(all.iter().any(|id| id == named), "there is no cluster {named:?}: known clusters include {known}");
    // Over files, --cluster also makes a cluster of the records that name none, which may be a part of another.
    if matches!(backend, Backend::Files(_)) && all.len() > 1 {
        eprintln!("sigtag: taking only {named}, of the {} clusters in the files: {}", all.len(), printable(&known));
    }
    Ok(vec![named.into()])
}

/// Without an `end`, up to the newest step.
pub fn recording(api: &impl Api, cluster: &str, start: Timestamp, end: Option<Timestamp>) -> Result<Recording> {
    Ok(api.ask(cluster, GetRecording(Span::between(Some(start.max(Timestamp::EPOCH)), end)))?.0)
}

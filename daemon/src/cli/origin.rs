//! Where a command gets its answers: a running daemon, a state folder, or files that are replayed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sigtag_evidence::api::{Api, ApiError, Call, ErrorKind};
use sigtag_proto::{ClusterId, MINUTE, Millis, Timestamp};
use sigtag_tagger::Engine;

use super::server::ServerArgs;
use crate::config::{Config, EngineArgs};
use crate::fleet::Fleet;
use crate::remote::RemoteApi;
use crate::replay;
use crate::state::SavedState;
use crate::storage::Storage;
use crate::usage::Usage;

/// A replay goes on for this long after the window, for what is logged late. Much longer, and the window's records
/// would have left the engine.
const REPLAYED_AFTER: Millis = 15 * MINUTE;

#[derive(clap::Args)]
pub struct Args {
    /// The window's start, such as 2026-05-21T10:04:00Z [default: the window of the present report]
    #[arg(long, alias = "from", value_name = "TIME")]
    start: Option<String>,
    /// The window's end [default: the newest data]
    #[arg(long, alias = "to", value_name = "TIME")]
    end: Option<String>,
    /// Read the state that `replay --state` or a stopped daemon left, instead of asking a daemon
    #[arg(long, value_name = "DIR_OR_URL")]
    state: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    pub shared: EngineArgs,
}

impl Args {
    pub fn window(&self, config: &Config) -> Result<[Option<Timestamp>; 2], Usage> {
        let read = |name, text: &Option<String>| text.as_deref().map(|text| read_time(name, text, config)).transpose();
        match [read("--start", &self.start)?, read("--end", &self.end)?] {
            [Some(start), Some(end)] if start > end => Err(Usage("give a --start that is before the --end".into())),
            window => Ok(window),
        }
    }

    /// `end` is the latest time that will be asked about, if that is known.
    pub fn backend(&self, paths: &[PathBuf], config: &Config, end: Option<Timestamp>) -> Result<Backend> {
        ensure!(paths.is_empty() || self.state.is_none(), Usage("give files to replay or --state, not both".into()));
        Ok(match &self.state {
            Some(folder) => Backend::State(open_state(folder, config)?.into()),
            None if paths.is_empty() => Backend::Daemon(self.server.api()?),
            None => Backend::Files(replay::load(paths, config, end.map(|end| end + REPLAYED_AFTER))?.into()),
        })
    }
}

pub enum Backend {
    Daemon(RemoteApi),
    State(Box<Fleet>),
    Files(Box<Engine>),
}

impl Api for Backend {
    fn ask<C: Call>(&self, cluster: &str, call: C) -> Result<C::Answer, ApiError> {
        match self {
            Self::Daemon(daemon) => daemon.ask(cluster, call),
            Self::State(fleet) => {
                fleet.answer(cluster, call).unwrap_or_else(|| Err(ApiError::no_cluster(cluster, &fleet.own_ids())))
            }
            Self::Files(engine) => engine.ask(cluster, call),
        }
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        match self {
            Self::Daemon(daemon) => daemon.cluster_ids(),
            Self::State(fleet) => Ok(fleet.own_ids()),
            Self::Files(engine) => engine.cluster_ids(),
        }
    }
}

/// One cluster of a backend.
pub struct Origin {
    pub backend: Backend,
    pub cluster: ClusterId,
}

impl Origin {
    pub fn new(backend: Backend, named: Option<String>) -> Result<Self> {
        Ok(Self { cluster: chosen_cluster(&backend, named)?, backend })
    }

    pub fn ask<C: Call>(&self, call: C) -> Result<C::Answer> {
        self.backend.ask(&self.cluster, call).map_err(usage)
    }
}

/// `named`, or else the only cluster that there is.
pub fn chosen_cluster(api: &impl Api, named: Option<String>) -> Result<ClusterId> {
    match named {
        Some(id) => Ok(id.into()),
        None => only_cluster(api.cluster_ids()?),
    }
}

pub fn only_cluster(mut ids: Vec<ClusterId>) -> Result<ClusterId> {
    match ids.len() {
        0 => bail!("there is no cluster yet: docs/input.md says how to send data"),
        1 => Ok(ids.remove(0)),
        count => {
            let some = ids[..count.min(10)].join(", ");
            bail!(Usage(format!("choose one of the {count} clusters with --cluster: {some}")))
        }
    }
}

/// Makes a mistake in the request one of usage, which has an exit status of its own.
pub fn usage(error: impl Into<ApiError>) -> anyhow::Error {
    match error.into() {
        ApiError { kind: ErrorKind::Invalid, message } => Usage(message).into(),
        error => error.into(),
    }
}

/// A time without a zone is in this command's, not in the daemon's.
pub fn read_time(name: &str, text: &str, config: &Config) -> Result<Timestamp, Usage> {
    let misread = |error| Usage(format!("{name}: {error}; write it like 2026-05-21T10:04:00Z"));
    sigtag_formats::time::parse(text, &config.decoding.zone).map(Timestamp::from_millis).map_err(misread)
}

/// The fleet as of the state's last checkpoints, for reading. Nothing is written.
fn open_state(state: &Path, config: &Config) -> Result<Fleet> {
    let shown = state.display().to_string();
    let nothing = || format!("{shown} holds no state: give the --state of `sigtag run` or `sigtag replay`");
    ensure!(state.is_dir() || shown.contains("://"), nothing());
    let topic = config.file.brokers.as_ref().map(|_| config.file.topics.journal.as_str());
    let storage =
        Storage::open(state, &config.file.s3, topic).context("to ask a daemon that is running, leave --state out")?;
    let partitions = storage.recorded_partitions()?.with_context(nothing)?;
    let fleet = Fleet::new(config, SavedState::open(storage, partitions)?)?;
    for partition in 0..partitions {
        if let Some(engine) = fleet.state.engine(partition, &fleet.empty)? {
            fleet.take(partition, engine);
        }
    }
    Ok(fleet)
}

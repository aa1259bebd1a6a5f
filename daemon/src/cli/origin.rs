//! Where `evidence` and `query` get their answers: a running daemon, a state folder, or files that are replayed.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::blocking::RequestBuilder;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_proto::time::{self, rfc3339};
use sigtag_tagger::evidence::{self, Workspace};
use sigtag_tagger::query::{self, QueryError, Reply, Request, Window};

use crate::client::{Client, Refused, Server, only_cluster};
use crate::config::{Config, Shared};
use crate::fleet::Archive;
use crate::fleet::Fleet;
use crate::usage::Usage;
use crate::{replay, store};

/// A replay goes on for this long after the window, for what is logged late. Much longer, and the window's records
/// would have left the engine.
const REPLAYED_AFTER: Millis = 15 * 60_000;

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
    server: Server,
    #[command(flatten)]
    pub shared: Shared,
}

pub struct Origin {
    pub place: Place,
    pub cluster: String,
}

pub enum Place {
    Daemon(Client),
    State(Box<Fleet>),
    Files(Box<sigtag_tagger::Engine>),
}

pub fn usage(error: QueryError) -> anyhow::Error {
    match error {
        QueryError::Invalid(cause) => Usage(cause).into(),
        error => error.into(),
    }
}

pub fn read_time(name: &str, text: &str, config: &Config) -> Result<Millis, Usage> {
    time::parse(text, &config.decoding.zone)
        .map_err(|error| Usage(format!("{name}: {error}; write it like 2026-05-21T10:04:00Z")))
}

impl Args {
    pub fn window(&self, config: &Config) -> Result<[Option<Millis>; 2], Usage> {
        let read = |name, text: &Option<String>| text.as_deref().map(|text| read_time(name, text, config)).transpose();
        match [read("--start", &self.start)?, read("--end", &self.end)?] {
            [Some(start), Some(end)] if start > end => Err(Usage("give a --start that is before the --end".into())),
            window => Ok(window),
        }
    }

    /// `end` is the latest time that will be asked about, if that is known.
    pub fn open(
        &self,
        paths: &[PathBuf],
        config: &Config,
        cluster: Option<String>,
        end: Option<Millis>,
    ) -> Result<Origin> {
        let place = self.place(paths, config, end)?;
        Ok(Origin { cluster: cluster.map_or_else(|| only_cluster(place.clusters()?), Ok)?, place })
    }

    pub fn place(&self, paths: &[PathBuf], config: &Config, end: Option<Millis>) -> Result<Place> {
        ensure!(paths.is_empty() || self.state.is_none(), Usage("give files to replay or --state, not both".into()));
        Ok(match &self.state {
            Some(folder) => Place::State(open_state(folder, config)?.into()),
            None if paths.is_empty() => Place::Daemon(self.server.client()?),
            None => Place::Files(replay::load(paths, config, end.map(|end| end + REPLAYED_AFTER))?.into()),
        })
    }
}

impl Place {
    pub fn clusters(&self) -> Result<Vec<String>> {
        match self {
            Self::Daemon(client) => client.clusters(),
            Self::State(fleet) => Ok(fleet.own_ids()),
            Self::Files(engine) => Ok(engine.cluster_ids().cloned().collect()),
        }
    }
}

/// Runs `$local` on whichever local data there is, or else sends the request that `$remote` makes.
macro_rules! answered {
    ($origin:expr, |$client:ident| $remote:expr, |$data:ident| $local:expr) => {
        match &$origin.place {
            Place::Daemon($client) => sent($client, $remote),
            Place::State(fleet) => {
                let $data = &Archive::new(fleet);
                $local.map_err(usage)
            }
            Place::Files(engine) => {
                let $data = &**engine;
                $local.map_err(usage)
            }
        }
    };
}

fn sent<T: DeserializeOwned>(client: &Client, request: RequestBuilder) -> Result<T> {
    client.json(request).map_err(|error| match error.downcast() {
        Ok(Refused(StatusCode::BAD_REQUEST, cause)) => Usage(cause).into(),
        Ok(refused) => refused.into(),
        Err(error) => error,
    })
}

impl Origin {
    fn request(&self, client: &Client, method: Method, path: &str, window: Window) -> RequestBuilder {
        let request = client.request(method, &["clusters", &self.cluster, path]);
        request.query(&[("start", rfc3339(window.start)), ("end", rfc3339(window.end))])
    }

    /// Fills in what is not given from the cluster's present report.
    pub fn window(&self, [start, end]: [Option<Millis>; 2]) -> Result<Window> {
        if let (Some(start), Some(end)) = (start, end) {
            return Ok(Window { start, end });
        }
        ensure!(end.is_none(), Usage("give a --start with the --end".into()));
        let sources = query::Query { evidence_ref: Some("tool_status/sources".into()), ..Default::default() };
        let Reply::Answer(present) = self.query(&Request::Query(sources.into()))? else {
            unreachable!("it is no plan")
        };
        let read = |text| time::parse(text, &jiff::tz::TimeZone::UTC).map_err(|error| anyhow::anyhow!("{error}"));
        let start = start.map_or_else(|| read(&present.start), Ok)?;
        Ok(Window { start, end: read(&present.end)?.max(start) })
    }

    pub fn report(&self, window: Window) -> Result<Report> {
        answered!(self, |client| self.request(client, Method::GET, "report", window), |data| {
            query::report(data, &self.cluster, window.start, window.end)
        })
    }

    pub fn publish(&self, window: Window) -> Result<Report> {
        let Place::Daemon(client) = &self.place else {
            anyhow::bail!(Usage("--publish needs a running daemon".into()))
        };
        sent(client, self.request(client, Method::POST, "evidence", window))
    }

    pub fn workspace(&self, window: Window) -> Result<Workspace> {
        answered!(self, |client| self.request(client, Method::GET, "evidence", window), |data| {
            evidence::collect(data, &self.cluster, window.start, window.end)
        })
    }

    pub fn query(&self, request: &Request) -> Result<Reply> {
        answered!(
            self,
            |client| client.request(Method::POST, &["clusters", &self.cluster, "query"]).json(request),
            |data| { query::run(data, &self.cluster, request) }
        )
    }
}

/// The fleet as of the state's last checkpoints, for reading. Nothing is written.
fn open_state(state: &std::path::Path, config: &Config) -> Result<Fleet> {
    let shown = state.display().to_string();
    let nothing = || format!("{shown} holds no state: give the --state of `sigtag run` or `sigtag replay`");
    anyhow::ensure!(state.is_dir() || shown.contains("://"), nothing());
    let topic = config.file.brokers.as_ref().map(|_| config.file.topics.journal.as_str());
    let place = store::Place::open(state, &config.file.s3, topic)
        .context("to ask a daemon that is running, leave --state out")?;
    let partitions = place.recorded_partitions()?.with_context(nothing)?;
    let fleet = Fleet::new(config, place.settle(partitions)?)?;
    for partition in 0..partitions {
        if let Some(engine) = fleet.store.engine(partition, &fleet.empty)? {
            fleet.take(partition, engine);
        }
    }
    Ok(fleet)
}

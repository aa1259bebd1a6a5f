//! Polls a source of logs, slow queries, TopSQL or events, one stretch of time after another.

use std::collections::BTreeSet;
use std::time::Duration;

use sigtag_proto::Millis;
use sigtag_proto::sink::{Collected, Origin, Sink};
use sigtag_proto::text::TextDecoder;
use sigtag_proto::vocabulary::{Outcome, Source};

use super::client::{RetryClass, Client, RequestError};
use super::health::{PollOutcome, PollError, Health, repeat};
use super::progress::{Cursor, Progress};
use super::{DAY, HOUR, floor};
use crate::clock::{self, MINUTE, SECOND};
use crate::config::Config;
use crate::config::pull::Server;
use crate::ingest::Ingest;
use crate::telemetry;

/// Loki's times are finer than ours, and a cursor must tell its lines apart.
pub type Nanos = i64;
pub const MILLISECOND: Nanos = 1_000_000;

const HEAD_START: Millis = 10 * MINUTE;
/// The engine takes no older records.
const CATCH_UP: Millis = HOUR - 5 * MINUTE;
const LONGEST_STRETCH: Millis = 10 * MINUTE;
/// How many clusters are told of one source's troubles.
const MAX_CLUSTERS: usize = 10_000;

/// What one read gave.
pub struct Page {
    /// JSON, as the text decoder reads it.
    pub documents: Vec<Vec<u8>>,
    /// Where the next read begins. It is past the beginning of this one.
    pub next: Nanos,
    pub ending: PollOutcome,
}

/// One server's way of giving records.
pub trait Protocol: Send {
    /// Reads from `from` on, up to but without `to`, or as much of that as one page holds.
    fn read(&self, client: &Client, from: Nanos, to: Nanos) -> Result<Page, RequestError>;

    /// Whether answers may reach past the stretch that was asked for, as those of an API in whole seconds do.
    fn overlaps(&self) -> bool {
        false
    }
}

pub struct Records {
    pub tool: &'static str,
    pub source: Source,
    pub client: Client,
    pub protocol: Box<dyn Protocol>,
    /// What tells this source from another of the same server.
    pub selection: String,
    /// The cluster of records that name none or, if `is_pinned`, of all.
    pub cluster: String,
    pub is_pinned: bool,
    pub delay: Millis,
    pub step: Millis,
    pub decoder: TextDecoder,
}

/// The records of one page, each with its cluster.
pub struct Decoded {
    pub items: Collected,
    pub next: Nanos,
    pub ending: PollOutcome,
}

impl Decoded {
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        let logs = self.items.logs.iter().map(|(origin, _)| origin);
        logs.chain(self.items.records.iter().map(|(origin, ..)| origin))
    }

    pub fn pour(self, sink: &mut dyn Sink) {
        self.items.logs.iter().for_each(|(origin, line)| sink.log(origin, line));
        self.items.records.into_iter().for_each(|(origin, at, record)| sink.record(&origin, at, record));
        self.items.rejections.into_iter().for_each(|rejection| sink.reject(rejection));
    }
}

impl Records {
    /// `delay` is how far behind the present to stay, unless `server` sets that.
    pub(super) fn new(
        tool: &'static str,
        source: Source,
        protocol: Box<dyn Protocol>,
        server: &Server,
        config: &Config,
        delay: Millis,
    ) -> anyhow::Result<Self> {
        let client = Client::new(server, config.decoding.limits.body_bytes)?;
        Ok(Self {
            tool,
            source,
            protocol,
            selection: server.query.clone().unwrap_or_default(),
            cluster: server.cluster.clone().or(config.cluster.clone()).unwrap_or_else(|| client.address()),
            is_pinned: false,
            delay: server.delay_or(delay)?,
            step: config.settings.step_seconds * SECOND,
            decoder: TextDecoder::new(config.decoding.zone.clone()),
            client,
        })
    }

    pub fn due(&self, now: Millis) -> Millis {
        floor(now - self.delay, self.step)
    }

    /// How long the source may give nothing before that is a trouble. Slow queries and events are rare.
    pub fn patience(&self) -> Option<Millis> {
        match self.source {
            Source::Logs => Some(30 * MINUTE),
            Source::TopSql => Some(10 * MINUTE),
            _ => None,
        }
    }

    /// The first page of the last minutes.
    pub fn recent(&mut self, now: Millis) -> Result<Decoded, RequestError> {
        let to = self.due(now);
        self.read(floor(to - HEAD_START, self.step) * MILLISECOND, to * MILLISECOND)
    }

    fn read(&mut self, from: Nanos, to: Nanos) -> Result<Decoded, RequestError> {
        let Page { documents, next, mut ending } = self.protocol.read(&self.client, from, to)?;
        let mut items = Collected::default();
        for document in documents {
            self.decoder.json(&document, &mut items).map_err(|rejection| unreadable(&self.client, rejection))?;
        }
        // A slow-log entry may lie across two pages.
        if !self.decoder.is_within_entry() {
            self.decoder.finish(&mut items);
        }
        if self.protocol.overlaps() {
            items.records.retain(|(_, at, _)| (from..next).contains(&at.saturating_mul(MILLISECOND)));
        }
        if let Some(first) = items.rejections.first().filter(|_| items.logs.is_empty() && items.records.is_empty()) {
            ending = ending.and(PollOutcome::new(Outcome::Partial, format!("nothing in the answer could be read: {first}")));
        }
        let logs = items.logs.iter_mut().map(|(origin, _)| origin);
        for origin in logs.chain(items.records.iter_mut().map(|(origin, ..)| origin)) {
            if self.is_pinned || origin.cluster.is_none() {
                origin.cluster = Some(self.cluster.clone());
            }
        }
        Ok(Decoded { items, next, ending })
    }

    pub fn run(self, ingest: Ingest, progress: Progress) {
        let key = format!("{} {} {} {} {}", self.tool, self.source, self.client.key(), self.cluster, self.selection);
        let cursor = progress.lock().records.get(&key).cloned().unwrap_or_default();
        let health = Health::new(self.tool, self.source, ingest.clone());
        let interval = Duration::from_millis(self.step.min(5 * SECOND) as u64);
        let mut poller = Poller { records: self, ingest, progress, key, health, cursor };
        repeat(interval, || poller.round(poller.records.due(clock::now())));
    }
}

/// The failure for an answer that is not of the expected form.
pub fn unreadable(client: &Client, cause: impl std::fmt::Display) -> RequestError {
    let cause = client.quote(&cause.to_string());
    RequestError::new(RetryClass::Server, format_args!("the answer of {} cannot be read: {cause}", client.address()))
}

struct Poller {
    records: Records,
    ingest: Ingest,
    progress: Progress,
    key: String,
    health: Health,
    cursor: Cursor,
}

impl Poller {
    fn round(&mut self, due: Millis) -> Result<(), PollError> {
        let (ending, outcome) = match self.catch_up(due) {
            Ok(None) => return Ok(()),
            Ok(Some(ending)) => (ending, Ok(())),
            Err(PollError::Pull(failure)) => (PollOutcome::of(Outcome::Failed, &failure), Err(failure.into())),
            Err(error) => return Err(error),
        };
        let mut clusters: Vec<_> = self.cursor.clusters.keys().cloned().collect();
        // A server's address stands in for a cluster only when there is a trouble and nowhere else to tell it.
        let is_named = self.records.cluster != self.records.client.address();
        if clusters.is_empty() && (is_named || ending.outcome != Outcome::Ok) {
            clusters.push(self.records.cluster.clone());
        }
        self.health.clear_all_but(&clusters, due)?;
        clusters.iter().try_for_each(|cluster| self.health.tell(cluster, due, ending.clone()))?;
        outcome
    }

    /// `None` if there was nothing to read yet.
    fn catch_up(&mut self, due: Millis) -> Result<Option<PollOutcome>, PollError> {
        let step = self.records.step;
        let back = |span: Millis| floor(due - span, step) * MILLISECOND;
        let stored = self.cursor.next;
        let mut cursor = stored.map_or(back(HEAD_START), |stored| stored.max(back(CATCH_UP)));
        if cursor >= due * MILLISECOND {
            return Ok(None);
        }
        let mut ending = match stored.map(|stored| (cursor - stored) / MILLISECOND / MINUTE) {
            Some(minutes @ 1..) => PollOutcome::new(Outcome::Partial, format!("{minutes} minutes were too old to pull")),
            _ => PollOutcome::OK,
        };
        while cursor < due * MILLISECOND {
            let to = due.min(floor(cursor / MILLISECOND + LONGEST_STRETCH.max(step), step));
            let decoded = self.records.read(cursor, to * MILLISECOND)?;
            (cursor, ending) = (decoded.next, ending.and(decoded.ending.clone()));
            let named: BTreeSet<_> = decoded.origins().filter_map(|origin| origin.cluster.as_ref()).collect();
            let room = MAX_CLUSTERS.saturating_sub(self.cursor.clusters.len());
            self.cursor.clusters.extend(named.into_iter().take(room).map(|cluster| (cluster.clone(), to)));
            self.cursor.clusters.retain(|_, seen| to - *seen < DAY);
            let pour = move |_: &mut _, sink: &mut dyn Sink| {
                decoded.pour(sink);
                Ok(())
            };
            let receipt = self.ingest.decode(Origin::default(), pour).wait()?;
            telemetry::log_rejections(self.records.client.shown(), &receipt.rejections);
            self.cursor.next = Some(cursor);
            self.progress.lock().records.insert(self.key.clone(), self.cursor.clone());
            self.progress.save();
        }
        let is_empty = |patience| self.cursor.clusters.values().max().is_none_or(|seen| due - seen > patience);
        if self.records.patience().is_some_and(is_empty) {
            let detail = format!("{} has no recent {} for sigtag", self.records.client.address(), self.records.source);
            ending = ending.and(PollOutcome::new(Outcome::Empty, detail));
        }
        Ok(Some(ending))
    }
}

//! Polls a source of logs, slow queries, TopSQL or events, one stretch of time after another.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use anyhow::Context;
use sigtag_formats::decode::Decoder;
use sigtag_proto::{Collected, DAY, HOUR, MINUTE, Millis, Origin, Outcome, Payload, SECOND, Sink, Source, Timestamp};

use super::client::{Client, RequestError};
use super::progress::{Cursor, PullProgress};
use super::retry::{PollError, repeat};
use super::status::{PollOutcome, StatusReporter};
use super::stretch::{Counts, Stretch};
use crate::config::Config;
use crate::config::pull::Server;
use crate::ingest::Ingest;
use crate::{clock, telemetry};

/// Loki's times are finer than ours, and a cursor must tell its lines apart.
pub type Nanos = i64;
const MILLISECOND: Nanos = 1_000_000;

fn nanos(at: Timestamp) -> Nanos {
    at.millis().saturating_mul(MILLISECOND)
}

pub fn seconds(time: Nanos) -> i64 {
    time / MILLISECOND / SECOND
}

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
    pub outcome: PollOutcome,
    /// Whether it may reach past the stretch that was asked for, as the answers of an API in whole seconds do.
    pub overlaps: bool,
}

/// One server's way of giving records. It reads a stretch of time, or as much of that as one page holds.
pub type Protocol = Box<dyn Fn(&Client, Range<Nanos>) -> Result<Page, RequestError> + Send>;

pub struct RecordSource {
    pub tool: &'static str,
    pub source: Source,
    pub client: Client,
    protocol: Protocol,
    /// What identifies this source in the progress file.
    key: String,
    /// The cluster of records that name none or, if `is_pinned`, of all.
    cluster: String,
    pub is_pinned: bool,
    delay: Millis,
    step: Millis,
    /// How long the source may give nothing before that is a trouble. `None` where records are rare.
    pub silent_after: Option<Millis>,
    decoder: Decoder,
    /// For stretches that are read again. A kind that is summed has none: a sum that has grown would count twice.
    second_decoder: Option<Decoder>,
}

/// The records of one page, each with its cluster.
pub struct DecodedPage {
    pub items: Collected,
    pub next: Nanos,
    pub outcome: PollOutcome,
}

impl DecodedPage {
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        let logs = self.items.logs.iter().map(|(origin, _)| origin);
        let undated = self.items.undated.iter().map(|(origin, ..)| origin);
        logs.chain(undated).chain(self.items.records.iter().map(|(origin, ..)| origin))
    }

    pub fn send_to(self, sink: &mut dyn Sink) {
        self.items.logs.iter().for_each(|(origin, line)| sink.log(origin, line));
        for (origin, line, stamp) in &self.items.undated {
            sink.undated(origin, line, *stamp).unwrap_or_else(|rejection| sink.reject(rejection));
        }
        self.items.records.into_iter().for_each(|(origin, at, record)| sink.record(&origin, at, record));
        self.items.rejections.into_iter().for_each(|rejection| sink.reject(rejection));
    }
}

impl RecordSource {
    /// `delay` is how far behind the present to stay, unless `server` sets that.
    pub(super) fn new(
        tool: &'static str,
        source: Source,
        protocol: Protocol,
        server: &Server,
        config: &Config,
        delay: Millis,
    ) -> anyhow::Result<Self> {
        let kind = config.manifest.records.get(&source);
        let kind = kind.with_context(|| format!("the catalogue declares no kind of record `{source}`"))?;
        let client = Client::new(server, config.decoding.limits.body_bytes)?;
        let cluster = server.cluster.clone().or(config.cluster.clone()).unwrap_or_else(|| client.address());
        Ok(Self {
            tool,
            source,
            protocol,
            key: format!("{tool} {source} {} {cluster} {}", client.key(), server.query.as_deref().unwrap_or_default()),
            cluster,
            is_pinned: false,
            delay: server.delay_or(delay)?,
            step: config.settings.step(),
            silent_after: kind.silent_after.map(|length| length.as_secs() * SECOND),
            decoder: sigtag_tidb::decoder(config.decoding.clone()),
            second_decoder: (!kind.summed).then(|| sigtag_tidb::decoder(config.decoding.clone())),
            client,
        })
    }

    fn due(&self, now: Timestamp) -> Timestamp {
        (now - self.delay).floor(self.step)
    }

    /// The first page of the last minutes.
    pub fn recent(&mut self, now: Timestamp) -> Result<DecodedPage, RequestError> {
        let to = self.due(now);
        self.read(nanos((to - HEAD_START).floor(self.step)), nanos(to))
    }

    fn read(&mut self, from: Nanos, to: Nanos) -> Result<DecodedPage, RequestError> {
        let Page { documents, next, mut outcome, overlaps } = (self.protocol)(&self.client, from..to)?;
        let mut items = Collected::default();
        for document in documents {
            self.decoder.text().json(&document, &mut items).map_err(|rejection| self.client.unreadable(rejection))?;
        }
        // A slow-log entry may lie across two pages.
        if !self.decoder.text().is_within_entry() {
            self.decoder.text().finish(&mut items);
        }
        if overlaps {
            items.records.retain(|(_, at, _)| (from..next).contains(&at.saturating_mul(MILLISECOND)));
        }
        if let Some(first) = items.rejections.first()
            && items.logs.is_empty()
            && items.records.is_empty()
        {
            outcome = outcome.and(PollOutcome::partial(format!("nothing in the answer could be read: {first}")));
        }
        let logs = items.logs.iter_mut().map(|(origin, _)| origin);
        let undated = items.undated.iter_mut().map(|(origin, ..)| origin);
        let rejected = items.rejections.iter_mut().map(|rejection| rejection.item.get_or_insert_default());
        let rejected = rejected.filter_map(|item| {
            item.source.get_or_insert(self.source);
            // One of which nothing is known counts for the clusters of the other records.
            (item.origin != Origin::default()).then_some(&mut item.origin)
        });
        for origin in logs.chain(undated).chain(rejected).chain(items.records.iter_mut().map(|(origin, ..)| origin)) {
            if self.is_pinned || origin.cluster.is_none() {
                origin.cluster = Some(self.cluster.clone());
            }
        }
        Ok(DecodedPage { items, next, outcome })
    }

    /// Gives each page of a stretch that was read before. An entry that the last poll left open stays so.
    fn read_again(
        &mut self,
        times: &Range<Millis>,
        mut each: impl FnMut(DecodedPage) -> Result<(), PollError>,
    ) -> Result<(), PollError> {
        let Some(second) = self.second_decoder.take() else { return Ok(()) };
        let first = std::mem::replace(&mut self.decoder, second);
        let (mut cursor, end, mut result) = (times.start * MILLISECOND, times.end * MILLISECOND, Ok(()));
        while cursor < end && result.is_ok() {
            result = self.read(cursor, end).map_err(PollError::from).and_then(|mut page| {
                cursor = page.next;
                // A stretch may begin within an entry, which is no fault of the shipper.
                page.items.records.retain(|(.., payload)| !matches!(payload, Payload::ToolStatus(_)));
                each(page)
            });
        }
        self.decoder.text().finish(&mut Collected::default());
        self.second_decoder = Some(std::mem::replace(&mut self.decoder, first));
        result
    }

    pub fn run(self, ingest: Ingest, progress: PullProgress) {
        let cursor = progress.lock().records.get(&self.key).cloned().unwrap_or_default();
        let reporter = StatusReporter::new(self.tool, self.source, ingest.clone());
        let interval = Duration::from_millis(self.step.min(5 * SECOND) as u64);
        let mut poller = RecordPoller { records: self, ingest, progress, reporter, cursor };
        repeat(interval, || poller.round(poller.records.due(clock::now())));
    }
}

struct RecordPoller {
    records: RecordSource,
    ingest: Ingest,
    progress: PullProgress,
    reporter: StatusReporter,
    cursor: Cursor,
}

impl RecordPoller {
    fn round(&mut self, due: Timestamp) -> Result<(), PollError> {
        let (outcome, result) = match self.catch_up(due) {
            Ok(None) => return Ok(()),
            Ok(Some(outcome)) => (outcome, Ok(())),
            Err(PollError::Pull(failure)) => (PollOutcome::of(Outcome::Failed, &failure), Err(failure.into())),
            Err(error) => return Err(error),
        };
        let mut clusters: Vec<_> = self.cursor.clusters.keys().cloned().collect();
        // A server's address stands in for a cluster only when there is a trouble and nowhere else to tell it.
        let is_named = self.records.cluster != self.records.client.address();
        if clusters.is_empty() && (is_named || !outcome.is_ok()) {
            clusters.push(self.records.cluster.as_str().into());
        }
        self.reporter.clear_all_but(&clusters, due)?;
        clusters.iter().try_for_each(|cluster| self.reporter.report(cluster, due, outcome.clone()))?;
        result
    }

    /// `None` if there was nothing to read yet.
    fn catch_up(&mut self, due: Timestamp) -> Result<Option<PollOutcome>, PollError> {
        let step = self.records.step;
        let back = |span: Millis| nanos((due - span).floor(step));
        let stored = self.cursor.next;
        let mut cursor = stored.map_or(back(HEAD_START), |stored| stored.max(back(CATCH_UP)));
        if cursor >= nanos(due) {
            return Ok(None);
        }
        let mut outcome = match stored.map(|stored| (cursor - stored) / MILLISECOND / MINUTE) {
            Some(minutes @ 1..) => PollOutcome::partial(format!("{minutes} minutes were too old to pull")),
            _ => PollOutcome::OK,
        };
        while cursor < nanos(due) {
            let to = due.min((Timestamp::from_millis(cursor / MILLISECOND) + LONGEST_STRETCH.max(step)).floor(step));
            let (from, decoded) = (cursor / MILLISECOND, self.records.read(cursor, nanos(to))?);
            (cursor, outcome) = (decoded.next, outcome.and(decoded.outcome.clone()));
            let mut stretch = match self.cursor.recent.last().filter(|last| from < last.times.end) {
                Some(last) => Stretch { times: last.times.start..to.millis(), ..last.clone() },
                None => Stretch { times: from..to.millis(), counts: Counts::default(), read_at: due.millis() },
            };
            stretch.counts.add(&decoded.items);
            let named: BTreeSet<_> = decoded.origins().filter_map(|origin| origin.cluster.as_deref()).collect();
            let named = named.into_iter().take(MAX_CLUSTERS.saturating_sub(self.cursor.clusters.len()));
            self.cursor.clusters.extend(named.map(|cluster| (cluster.into(), to.millis())));
            self.cursor.clusters.retain(|_, seen| to.millis() - *seen < DAY);
            let receipt = self.ingest.feed(|sink| decoded.send_to(sink)).wait()?;
            telemetry::log_rejections(self.records.client.shown(), &receipt.rejections);
            self.cursor.next = Some(cursor);
            self.cursor.recent.pop_if(|last| last.times.start == stretch.times.start);
            self.cursor.recent.extend(self.records.second_decoder.is_some().then_some(stretch));
            self.progress.lock().records.insert(self.records.key.clone(), self.cursor.clone());
            self.progress.save();
        }
        match self.look_for_late(due) {
            // The present is known in full, and the next round tries again.
            Err(PollError::Pull(failure)) => tracing::warn!("cannot look for late {}: {failure}", self.records.source),
            result => result?,
        }
        let is_empty =
            |silent_after| self.cursor.clusters.values().max().is_none_or(|seen| due.millis() - seen > silent_after);
        if self.records.silent_after.is_some_and(is_empty) {
            let detail = format!("{} has no recent {} for sigtag", self.records.client.address(), self.records.source);
            outcome = outcome.and(PollOutcome::empty(detail));
        }
        Ok(Some(outcome))
    }

    /// Counts the stretches that are due to be read again, and sends any that has grown. The engine drops the repeats.
    fn look_for_late(&mut self, due: Timestamp) -> Result<(), PollError> {
        let (due, step) = (due.millis(), self.records.step);
        self.cursor.recent.retain(|stretch| stretch.next_at(step).is_some() && due - stretch.times.end < CATCH_UP);
        for stretch in self.cursor.recent.iter_mut().filter(|stretch| stretch.next_at(step) <= Some(due)) {
            let mut counts = Counts::default();
            self.records.read_again(&stretch.times, |page| {
                counts.add(&page.items);
                Ok(())
            })?;
            if counts.exceeds(stretch.counts) {
                self.records.read_again(&stretch.times, |page| {
                    self.ingest.feed(|sink| page.send_to(sink)).wait()?;
                    Ok(())
                })?;
            }
            (stretch.counts, stretch.read_at) = (counts, due);
        }
        Ok(())
    }
}

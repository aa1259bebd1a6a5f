//! Hands journal entries to their clusters, and keeps each feed's arrival clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use sigtag_proto::{Batch, ClusterId, Entry, Feed, Gap, Millis, RETENTION, Report, SeriesId, Timestamp, Window};

use crate::cluster::{Cluster, Output, Progress, Work};
use crate::manifest::Manifest;
use crate::settings::{ClusterConfig, Mode, Settings};
use crate::snapshot::Snapshot;
use crate::sources::TROUBLE_LASTS;
use crate::stats::Stats;

/// A journal may hold any arrival time, and sums of times must not overflow.
fn within_calendar(arrival: Millis) -> Timestamp {
    Timestamp::from_millis(arrival).clamp(Timestamp::EPOCH, Window::PLAUSIBLE_FOR_DATA.end)
}

#[derive(Clone)]
pub struct Engine {
    manifest: Arc<Manifest>,
    settings: Arc<Settings>,
    pub(crate) clusters: BTreeMap<ClusterId, Cluster>,
    /// For each feed, the arrival time through which its input is in the journal.
    pub(crate) progress: Progress,
    /// A cluster that appears soon after a gap may have had all its earlier input in it.
    pub(crate) last_gap: Option<Gap>,
    pub(crate) stats: Stats,
}

impl Engine {
    pub fn new(manifest: Arc<Manifest>, settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self {
            manifest,
            settings,
            clusters: BTreeMap::new(),
            progress: Progress::new(),
            last_gap: None,
            stats: Stats::default(),
        }
    }

    /// Applies one entry and appends the reports that it causes. An alert causes a report on its own window.
    ///
    /// It does not panic: a cluster on which the engine fails is set aside, and its report says so.
    pub fn apply(&mut self, entry: Entry, reports: &mut Vec<Report>) {
        let before = reports.len();
        match entry {
            Entry::Batch(batch) => self.accept(batch, reports),
            Entry::Progress { feed, arrival } => {
                let arrival = within_calendar(arrival);
                self.note_progress(feed, arrival);
                let output = &mut Output { stats: &mut self.stats, reports };
                for cluster in self.clusters.values_mut() {
                    cluster.contained(Work::Judging, arrival, output, |cluster, output| {
                        cluster.expire_records();
                        cluster.advance(&self.progress, output);
                    });
                }
                self.clusters.retain(|_, cluster| cluster.quiet_for() < RETENTION);
            }
            Entry::Gap(mut gap) => {
                let found_at = within_calendar(gap.found_at);
                gap.found_at = found_at.millis();
                let output = &mut Output { stats: &mut self.stats, reports };
                for cluster in self.clusters.values_mut() {
                    cluster
                        .contained(Work::Accepting, found_at, output, |cluster, output| cluster.note_gap(&gap, output));
                }
                self.last_gap = Some(gap);
            }
            Entry::Partitions(existing) => {
                let is_gone = |feed: &Feed| *feed != Feed::Direct && !existing.contains(feed);
                self.progress.retain(|feed, _| !is_gone(feed));
                self.clusters.values_mut().for_each(|cluster| cluster.forget_feeds(is_gone));
            }
        }
        self.stats.reports += (reports.len() - before) as u64;
    }

    fn note_progress(&mut self, feed: Feed, arrival: Timestamp) {
        let known = self.progress.entry(feed).or_insert(arrival);
        *known = arrival.max(*known);
    }

    fn accept(&mut self, mut batch: Batch, reports: &mut Vec<Report>) {
        batch.arrival = within_calendar(batch.arrival).millis();
        let is_new = !self.clusters.contains_key(&batch.cluster);
        if is_new {
            // A request of which nothing was taken was not acknowledged. A message of a topic always is.
            let is_all_refused = !batch.refused.is_empty() && batch.items() == 0 && batch.feed == Feed::Direct;
            if is_all_refused || self.clusters.len() >= self.settings.max_clusters {
                self.stats.over_limit += batch.items() as u64;
                return;
            }
            self.cluster_mut(&batch.cluster);
        }
        // A partition's clock moves on its progress entries alone: other partitions may hold input just as old.
        let (is_direct, arrival) = (batch.feed == Feed::Direct, Timestamp::from_millis(batch.arrival));
        if is_direct {
            self.note_progress(Feed::Direct, arrival);
        }
        let cluster = self.clusters.get_mut(&batch.cluster).expect("added above");
        let output = &mut Output { stats: &mut self.stats, reports };
        cluster.contained(Work::Accepting, arrival, output, |cluster, output| {
            cluster.expire_records();
            if is_direct && self.settings.mode == Mode::Replay {
                // A replay has no ticks, so a gap in it shows only when the input after it comes.
                cluster.notice_silence(arrival, output.reports);
            }
        });
        cluster.contained(Work::Accepting, arrival, output, |cluster, output| {
            cluster.accept(batch, output);
            if let Some(gap) = self
                .last_gap
                .as_ref()
                .filter(|gap| is_new && arrival - Timestamp::from_millis(gap.found_at) < TROUBLE_LASTS)
            {
                cluster.note_gap(gap, output);
            }
        });
        if is_direct {
            cluster
                .contained(Work::Judging, arrival, output, |cluster, output| cluster.advance(&self.progress, output));
        }
    }

    /// The cluster, which is added if it is new.
    pub(crate) fn cluster_mut(&mut self, id: &ClusterId) -> &mut Cluster {
        let new = || Cluster::new(id.clone(), ClusterConfig::new(id, &self.manifest, &self.settings));
        self.clusters.entry(id.clone()).or_insert_with(new)
    }

    /// The input has ended: closes every step that has data.
    pub fn finish(&mut self, reports: &mut Vec<Report>) {
        let output = &mut Output { stats: &mut self.stats, reports };
        for cluster in self.clusters.values_mut() {
            cluster.contained(Work::Judging, cluster.judged.now(), output, Cluster::finish);
        }
    }

    /// Takes over an engine that was given other clusters, as if this one had been given the input of both.
    pub fn absorb(&mut self, mut other: Self) {
        let (total, more) = (&mut self.stats, &other.stats);
        total.samples += more.samples;
        total.records += more.records;
        total.duplicates += more.duplicates;
        total.late += more.late;
        total.future += more.future;
        total.over_limit += more.over_limit;
        total.unknown_series += more.unknown_series;
        total.failures += more.failures;
        total.set_aside += more.set_aside;
        total.steps += more.steps;
        total.reports += more.reports;
        std::mem::take(&mut other.progress).into_iter().for_each(|(feed, arrival)| self.note_progress(feed, arrival));
        self.join(other);
    }

    /// Adds the clusters that were restored from another part of the same checkpoint.
    pub fn join(&mut self, part: Self) {
        self.clusters.extend(part.clusters);
    }

    /// Makes the cluster's next report follow `sequence`, which an engine that saw more of the journal has used.
    pub fn number_reports_after(&mut self, cluster: &ClusterId, sequence: u64) {
        let publisher = &mut self.cluster_mut(cluster).judged.state.publisher;
        publisher.sequence = publisher.sequence.max(sequence);
    }

    /// For state from a release that numbered peer groups in another way: numbers them as this one does.
    pub fn regroup_peers(&mut self) {
        for Snapshot { config, state } in self.clusters.values_mut().map(|cluster| &mut cluster.judged) {
            state.signals.regroup_peers(config, &state.nodes);
        }
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Clone it to go on reading while the engine goes on.
    pub fn cluster(&self, id: &str) -> Option<&Snapshot> {
        self.clusters.get(id).map(|cluster| &cluster.judged)
    }

    /// The raw series that count towards the cluster's limit.
    pub fn series_of(&self, cluster: &str) -> Vec<SeriesId> {
        self.clusters.get(cluster).map(|cluster| cluster.input.store.ids().collect()).unwrap_or_default()
    }

    /// In the order of their ids.
    pub fn clusters(&self) -> impl ExactSizeIterator<Item = &Snapshot> + Clone {
        self.clusters.values().map(|cluster| &cluster.judged)
    }

    pub fn stats(&self) -> Stats {
        let signals = self.clusters().flat_map(|cluster| cluster.signals.iter());
        Stats {
            series: self.clusters.values().map(|cluster| cluster.input.store.len() as u64).sum(),
            signal_series: signals.map(|signal| signal.detector.subjects().count() as u64).sum(),
            clusters: self.clusters.len() as u64,
            ..self.stats.clone()
        }
    }
}

//! Hands journal entries to their clusters, and keeps each feed's arrival clock.

mod accept;
mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::journal::{Batch, Entry, Feed, Silence};
use sigtag_proto::report::Report;

use crate::cluster::{Cluster, View};
use crate::manifest::Manifest;
use crate::settings::Setup;
use crate::settings::{Profile, Settings};
use crate::time::RETENTION;

/// Plain counters for the daemon to export.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    pub samples: u64,
    pub records: u64,
    /// Samples and records that came before, from a resend or from the replica that is not followed.
    pub duplicates: u64,
    pub late: u64,
    pub future: u64,
    pub over_limit: u64,
    /// Samples of a series whose announcement the journal no longer holds.
    pub unknown_series: u64,
    pub steps: u64,
    pub reports: u64,
    /// Raw series held now.
    pub series: u64,
    /// Series of signal values held now.
    pub signal_series: u64,
    pub clusters: u64,
}

#[derive(Clone)]
pub struct Engine {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) settings: Settings,
    pub(crate) clusters: BTreeMap<String, (Profile, Cluster)>,
    /// For each feed, the arrival time through which its input is in the journal.
    pub(crate) progress: BTreeMap<Feed, Millis>,
    pub(crate) stats: Stats,
}

impl Engine {
    pub fn new(manifest: Arc<Manifest>, settings: Settings) -> Self {
        Self { manifest, settings, clusters: BTreeMap::new(), progress: BTreeMap::new(), stats: Stats::default() }
    }

    /// Applies one entry and appends the reports that it causes. Those with sequence 0 are on an alert's window.
    pub fn apply(&mut self, entry: Entry, reports: &mut Vec<Report>) {
        let before = reports.len();
        match entry {
            Entry::Batch(batch) => self.accept(batch, reports),
            Entry::Progress { feed, arrival } => {
                self.note_progress(&feed, arrival);
                for (profile, cluster) in self.clusters.values_mut() {
                    let setup = Setup { manifest: &self.manifest, settings: &self.settings, profile };
                    cluster.records.expire(cluster.now);
                    cluster.advance(setup, &self.progress, &mut self.stats, reports);
                }
                self.clusters.retain(|_, (_, cluster)| cluster.quiet_for() < RETENTION);
            }
        }
        self.stats.reports += (reports.len() - before) as u64;
    }

    fn note_progress(&mut self, feed: &Feed, arrival: Millis) {
        match self.progress.get_mut(feed) {
            Some(known) => *known = arrival.max(*known),
            None => drop(self.progress.insert(feed.clone(), arrival)),
        }
    }

    fn accept(&mut self, batch: Batch, reports: &mut Vec<Report>) {
        if !self.clusters.contains_key(&batch.cluster) {
            if self.clusters.len() >= self.settings.max_clusters {
                self.stats.over_limit += (batch.samples.len() + batch.records.len()) as u64;
                return;
            }
            let profile = Profile::new(&batch.cluster, &self.manifest, &self.settings);
            self.clusters.insert(batch.cluster.clone(), (profile, Cluster::new(&batch.cluster, &self.manifest)));
        }
        // A partition's clock moves on its progress entries alone: other partitions may hold input just as old.
        let is_direct = batch.feed == Feed::Direct;
        if is_direct {
            self.note_progress(&batch.feed, batch.arrival);
        }
        let (profile, cluster) = self.clusters.get_mut(&batch.cluster).expect("inserted above");
        let setup = Setup { manifest: &self.manifest, settings: &self.settings, profile };
        cluster.records.expire(cluster.now);
        if is_direct && !self.settings.repeat_reports {
            // A replay has no ticks, so a gap in it shows only when the input after it comes.
            cluster.notice_silence(setup, batch.arrival, reports);
        }
        cluster.accept(setup, batch, &mut self.stats, reports);
        if is_direct {
            cluster.advance(setup, &self.progress, &mut self.stats, reports);
        }
    }

    /// The input has ended: closes every step that has data.
    pub fn finish(&mut self, reports: &mut Vec<Report>) {
        for (profile, cluster) in self.clusters.values_mut() {
            let setup = Setup { manifest: &self.manifest, settings: &self.settings, profile };
            cluster.finish(setup, &mut self.stats, reports);
        }
    }

    /// Takes over an engine that was given other clusters, as if this one had been given the input of both.
    pub fn absorb(&mut self, other: Self) {
        let Stats { samples, records, duplicates, late, future, over_limit, unknown_series, steps, reports, .. } =
            other.stats;
        let own = &mut self.stats;
        own.samples += samples;
        own.records += records;
        own.duplicates += duplicates;
        own.late += late;
        own.future += future;
        own.over_limit += over_limit;
        own.unknown_series += unknown_series;
        own.steps += steps;
        own.reports += reports;
        other.progress.iter().for_each(|(feed, arrival)| self.note_progress(feed, *arrival));
        self.join(other);
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn view(&self, cluster: &str) -> Option<View<'_>> {
        let (profile, cluster) = self.clusters.get(cluster)?;
        Some(cluster.view(Setup { manifest: &self.manifest, settings: &self.settings, profile }))
    }

    pub(crate) fn views(&self) -> impl Iterator<Item = View<'_>> {
        self.clusters.keys().filter_map(|cluster| self.view(cluster))
    }

    /// The cluster's present state, under the sequence number of its last published report.
    pub fn report(&self, cluster: &str) -> Option<Report> {
        self.view(cluster)?.present_report()
    }

    /// What is known about the window from `start` through `end`, whether or not an incident covered it.
    pub fn window_report(&self, cluster: &str, start: Millis, end: Millis) -> Option<Report> {
        Some(self.view(cluster)?.window_report(start, end))
    }

    /// The silences that have not ended, by cluster.
    pub fn silences(&self) -> Vec<(String, Silence)> {
        let of = |(id, (_, cluster)): (&String, &(Profile, Cluster))| {
            let running = cluster.silences.values().filter(|silence| silence.end > cluster.clock());
            running.map(|silence| (id.clone(), silence.clone())).collect::<Vec<_>>()
        };
        self.clusters.iter().flat_map(of).collect()
    }

    pub fn stats(&self) -> Stats {
        let clusters = || self.clusters.values().map(|(_, cluster)| cluster);
        let watches = clusters().flat_map(|cluster| cluster.signals.iter());
        Stats {
            series: clusters().map(|cluster| cluster.raw_series() as u64).sum(),
            signal_series: watches.map(|signal| signal.watch.subjects().count() as u64).sum(),
            clusters: self.clusters.len() as u64,
            ..self.stats.clone()
        }
    }
}

//! Takes a batch into a cluster's open steps, and counts what cannot be taken.

use sigtag_proto::Millis;
use sigtag_proto::journal::{Batch, Located, Sample, Series, SignalValues};
use sigtag_proto::record::{Alert, Event, Record, Topology};
use sigtag_proto::report::Report;
use sigtag_proto::vocabulary::{Component, Source};

use super::Stats;
use crate::cluster::Cluster;
use crate::promql::Pushed;
use crate::records::{Kept, Witness};
use crate::settings::Setup;
use crate::time::LONGEST_WINDOW;
use crate::time::step_end;

/// Input dated further than this after its arrival is dropped.
const FAR_FUTURE: Millis = 3_600_000;
/// The other replica takes over when it is this far ahead: two scrapes at the usual interval.
const FAILOVER_AFTER: Millis = 30_000;
/// Alert rules wait before they fire, so an alert's window begins this long before it.
const ALERT_LEAD: Millis = 5 * 60_000;
/// The years 1971 to 9000: sums and differences of such times cannot overflow, and all can be printed.
const PLAUSIBLE: std::ops::Range<Millis> = 31_536_000_000..221_845_392_000_000;

impl Cluster {
    pub fn accept(&mut self, setup: Setup, batch: Batch, stats: &mut Stats, reports: &mut Vec<Report>) {
        let carrier = self.feeds.entry(batch.feed).or_default();
        let last_offset = batch.offsets.map(|(_, last)| last);
        // Offsets that fall while arrival time rises belong to a topic that was created anew.
        if last_offset.is_some() && last_offset < carrier.last_offset && batch.arrival <= carrier.last_arrival {
            stats.duplicates += (batch.samples.len() + batch.records.len()) as u64;
            return;
        }
        // One run of messages gives a batch per replica. Samples are safe to repeat; records are not.
        let repeats_records = last_offset.is_some() && last_offset == carrier.last_offset && carrier.had_records;
        if last_offset.is_some() {
            carrier.had_records = repeats_records || !batch.records.is_empty();
            carrier.last_offset = last_offset;
        }
        carrier.last_arrival = carrier.last_arrival.max(batch.arrival);
        carrier.has_samples |= !batch.samples.is_empty();

        for series in batch.series {
            self.declare(setup, series, stats);
        }
        if self.follows(batch.replica, &batch.samples, batch.arrival) {
            self.accept_samples(setup, &batch.samples, batch.arrival, stats);
        } else {
            stats.duplicates += batch.samples.len() as u64;
        }
        for values in batch.signal_values {
            self.accept_values(setup, values, batch.arrival, stats);
        }
        self.silences.extend(batch.silences.into_iter().map(|silence| (silence.id.clone(), silence)));
        if repeats_records {
            stats.duplicates += batch.records.len() as u64;
        } else {
            for record in batch.records {
                self.accept_record(setup, record, batch.arrival, stats, reports);
            }
        }
    }

    fn declare(&mut self, setup: Setup, series: Series, stats: &mut Stats) {
        if self.store.contains(series.id) {
            return;
        }
        if self.store.len() >= setup.settings.max_series_per_cluster {
            stats.over_limit += 1;
            return;
        }
        if let Some(instance) = series.labels.get("instance") {
            self.nodes.declare(instance, series.component, self.now.unwrap_or_default());
            // Shippers name a pod's logs after the pod, whatever its metrics call it.
            series.labels.get("pod").inspect(|pod| self.nodes.alias(pod, instance));
        }
        self.store.declare(&setup.manifest.program, series.id, series.labels);
    }

    /// Replicas scrape at different moments, so mixing their samples would make counters seem to reset.
    fn follows(&mut self, replica: Option<String>, samples: &[Sample], arrival: Millis) -> bool {
        let Some(replica) = replica else { return true };
        let times = samples.iter().map(|sample| sample.at).filter(|at| *at <= arrival.saturating_add(FAR_FUTURE));
        let Some(newest) = times.max() else { return true };
        match &mut self.replica {
            Some((followed, through)) if *followed == replica => *through = newest.max(*through),
            Some((_, through)) if newest.saturating_sub(*through) <= FAILOVER_AFTER => return false,
            other => *other = Some((replica, newest)),
        }
        true
    }

    fn accept_samples(&mut self, setup: Setup, samples: &[Sample], arrival: Millis, stats: &mut Stats) {
        let step = setup.settings.step();
        let horizon = arrival.saturating_add(FAR_FUTURE.max(step)).min(PLAUSIBLE.end);
        let (mut newest, mut newest_stored, mut stored, mut noted) = (Millis::MIN, Millis::MIN, 0, 0..0);
        for sample in samples {
            newest = newest.max(sample.at);
            if sample.at > horizon {
                stats.future += 1;
                continue;
            }
            let is_plausible = sample.at >= PLAUSIBLE.start;
            match if is_plausible { self.store.push(sample.series, sample.at, sample.value) } else { Pushed::Late } {
                Pushed::Stored => {
                    stored += 1;
                    newest_stored = newest_stored.max(sample.at);
                    if !noted.contains(&sample.at) {
                        let end = step_end(sample.at, step);
                        noted = end - step + 1..end + 1;
                        self.metric_lane.note(end, arrival);
                    }
                }
                Pushed::Duplicate => stats.duplicates += 1,
                Pushed::Late => stats.late += 1,
                Pushed::UnknownSeries => stats.unknown_series += 1,
            }
        }
        self.sources.compare_clocks(Source::Metrics, newest, arrival, step);
        if stored > 0 {
            stats.samples += stored;
            self.metric_lane
                .first_filled()
                .inspect(|&first| self.sources.saw(Source::Metrics, first.min(newest_stored), 0));
            self.sources.saw(Source::Metrics, newest_stored, stored);
        }
    }

    fn accept_values(&mut self, setup: Setup, values: SignalValues, arrival: Millis, stats: &mut Stats) {
        let step = setup.settings.step();
        let mut points = values.points;
        let given = points.len();
        points.retain(|(at, _)| PLAUSIBLE.contains(at) && *at <= arrival.saturating_add(FAR_FUTURE));
        stats.future += (given - points.len()) as u64;
        points.iter_mut().for_each(|(at, _)| *at = step_end(*at, step));
        if values.backfill {
            return self.signals.backfill(setup, &mut self.nodes, &values.signal, &values.labels, &points);
        }
        for (end, value) in points {
            if self.metric_lane.closed().is_some_and(|closed| end <= closed) {
                stats.late += 1;
                continue;
            }
            let step_values = self.ready.entry(end).or_default();
            step_values.entry(values.signal.clone()).or_default().push((values.labels.clone(), value));
            self.metric_lane.note(end, arrival);
            self.sources.saw(Source::Metrics, end, 1);
            stats.samples += 1;
        }
    }

    fn accept_record(
        &mut self,
        setup: Setup,
        located: Located,
        arrival: Millis,
        stats: &mut Stats,
        reports: &mut Vec<Report>,
    ) {
        let (at, step) = (located.at, setup.settings.step());
        let source = match &located.record {
            Record::Topology(topology) => return self.accept_topology(topology),
            Record::Log(_) | Record::LogActivity => Source::Logs,
            Record::SlowQuery(_) => Source::SlowQuery,
            Record::TopSql(_) => Source::TopSql,
            Record::Event(_) | Record::Alert(_) => Source::Events,
            Record::ToolStatus(_) => Source::ToolStatus,
        };
        self.sources.compare_clocks(source, at, arrival, step);
        if at > arrival.saturating_add(FAR_FUTURE).min(PLAUSIBLE.end) {
            stats.future += 1;
            return;
        }
        let next = self.record_lane.closed().map(|closed| closed + step);
        let is_alert = matches!(located.record, Record::Alert(_));
        if at < PLAUSIBLE.start || (!is_alert && next.is_some_and(|next| at < next - LONGEST_WINDOW)) {
            stats.late += 1;
            return;
        }
        stats.records += 1;
        if let Record::Alert(alert) = &located.record {
            return reports.push(self.accept_alert(setup, &located, alert));
        }
        self.sources.saw(source, at, 1);
        self.attendance.hear(source, at, step);
        self.record_lane.note(step_end(at, step).max(next.unwrap_or(Millis::MIN)), arrival);
        self.pending.entry(at).or_default().push(located);
    }

    fn accept_topology(&mut self, topology: &Topology) {
        self.declared_type = topology.cluster_type.clone().or(self.declared_type.take());
        for node in &topology.nodes {
            self.nodes.declare(&node.instance, node.component, self.now.unwrap_or_default());
            node.aliases.iter().for_each(|alias| self.nodes.alias(alias, &node.instance));
        }
    }

    /// Puts the alert on the timeline, once however often it is sent, and reports on its window.
    fn accept_alert(&mut self, setup: Setup, located: &Located, alert: &Alert) -> Report {
        let event = Event { kind: format!("alert_{}", alert.name), detail: alert.detail.clone() };
        let instance = self.nodes.resolve(&located.instance, located.component);
        let is_same = |kept: &Kept<Event>| kept.item.kind == event.kind && kept.instance == instance;
        let now = self.now.unwrap_or(located.at).max(located.at);
        if !self.records.events.between(located.at, located.at).any(is_same) {
            let component = self.nodes.get(&instance).map_or(Component::Unknown, |node| node.component);
            self.records.add_event(Kept::new(located.at, now, component, instance, event), Witness::Given);
        }
        let end = alert.ended_at.filter(|end| (located.at..PLAUSIBLE.end).contains(end)).unwrap_or(now);
        self.view(setup).window_report(located.at - ALERT_LEAD, end)
    }
}

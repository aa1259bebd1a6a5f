//! Takes a batch into a cluster's open steps, and counts what cannot be taken.

use sigtag_proto::{
    Alert, Batch, Component, HOUR, LONGEST_WINDOW, Located, MINUTE, Millis, Payload, Record, Report, SECOND, Sample,
    Series, SignalValues, Source, Timestamp, Topology, Window,
};

use super::{Cluster, Output, Stats};
use crate::lookup::Archived;
use crate::promql::Pushed;
use crate::records::{EventSource, StoredRecord};
use crate::report;
use crate::snapshot::Snapshot;

/// Input dated further than this after its arrival is dropped.
const FAR_FUTURE: Millis = HOUR;
/// The other replica takes over when it is this far ahead: two scrapes at the usual interval.
const FAILOVER_AFTER: Millis = 30 * SECOND;
/// Alert rules wait before they fire, so an alert's window begins this long before it.
const ALERT_LEAD: Millis = 5 * MINUTE;

/// The times that input may have, if it may be `lead` ahead of its arrival.
fn acceptable(arrival: Timestamp, lead: Millis) -> Window {
    Window::PLAUSIBLE_FOR_DATA.intersection(Window::new(Timestamp::MIN, arrival + lead))
}

impl Cluster {
    pub fn accept(&mut self, batch: Batch, output: &mut Output) {
        let (arrival, last_offset) = (Timestamp::from_millis(batch.arrival), batch.offsets.map(|(_, last)| last));
        let feed = self.input.feeds.entry(batch.feed).or_default();
        // Offsets that fall while arrival time rises belong to a topic that was created anew.
        if last_offset.is_some() && last_offset < feed.last_offset && arrival <= feed.last_arrival {
            output.stats.duplicates += (batch.samples.len() + batch.records.len()) as u64;
            return;
        }
        // One run of messages gives a batch per replica. Samples are safe to repeat; records are not.
        let repeats_records = last_offset.is_some() && last_offset == feed.last_offset && feed.had_records;
        if last_offset.is_some() {
            feed.had_records = repeats_records || !batch.records.is_empty();
            feed.last_offset = last_offset;
        }
        feed.last_arrival = feed.last_arrival.max(arrival);
        feed.has_samples |= !batch.samples.is_empty();

        batch.series.into_iter().for_each(|series| self.declare(series, output.stats));
        if self.follows(batch.replica, &batch.samples, arrival) {
            self.accept_samples(&batch.samples, arrival, output.stats);
        } else {
            output.stats.duplicates += batch.samples.len() as u64;
        }
        batch.signal_values.into_iter().for_each(|values| self.accept_values(values, arrival, output.stats));
        self.judged.state.silences.extend(batch.silences.into_iter().map(|silence| (silence.id.clone(), silence)));
        if repeats_records {
            output.stats.duplicates += batch.records.len() as u64;
        } else {
            batch.records.into_iter().for_each(|located| self.accept_record(located, arrival, output));
        }
    }

    fn declare(&mut self, series: Series, stats: &mut Stats) {
        let (Snapshot { config, state }, store) = (&mut self.judged, &mut self.input.store);
        if store.contains(series.id) {
            return;
        }
        if store.len() >= config.settings.max_series_per_cluster {
            stats.over_limit += 1;
            return;
        }
        if let Some(instance) = series.labels.get("instance") {
            let now = state.now();
            state.nodes.declare(&config.manifest.components, instance, series.component, now);
            // Shippers name a pod's logs after the pod, whatever its metrics call it.
            if let Some(pod) = series.labels.get("pod") {
                state.nodes.alias(pod, instance);
            }
        }
        store.declare(&config.manifest.program, series.id, series.labels);
    }

    /// Replicas scrape at different moments, so mixing their samples would make counters seem to reset.
    fn follows(&mut self, replica: Option<String>, samples: &[Sample], arrival: Timestamp) -> bool {
        let Some(replica) = replica else { return true };
        let times = samples.iter().map(|sample| Timestamp::from_millis(sample.at));
        let Some(newest) = times.filter(|at| *at <= arrival + FAR_FUTURE).max() else { return true };
        match &mut self.input.replica {
            Some((followed, through)) if *followed == replica => *through = newest.max(*through),
            Some((_, through)) if newest - *through <= FAILOVER_AFTER => return false,
            other => *other = Some((replica, newest)),
        }
        true
    }

    fn accept_samples(&mut self, samples: &[Sample], arrival: Timestamp, stats: &mut Stats) {
        let (step, state) = (self.judged.step(), &mut self.judged.state);
        let acceptable = acceptable(arrival, FAR_FUTURE.max(step));
        let (mut newest, mut newest_stored, mut stored) = (Timestamp::MIN, Timestamp::MIN, 0);
        // Nearly all samples of a batch are of one step, which is noted once.
        let mut noted_step = Window::at(Timestamp::MIN);
        for sample in samples {
            let at = Timestamp::from_millis(sample.at);
            newest = newest.max(at);
            if at > acceptable.end {
                stats.future += 1;
                continue;
            }
            if at < acceptable.start {
                stats.late += 1;
                continue;
            }
            match self.input.store.push(sample.series, sample.at, sample.value) {
                Pushed::Stored => {
                    stored += 1;
                    newest_stored = newest_stored.max(at);
                    if !noted_step.holds(at) {
                        noted_step = Window::at(at.step_end(step)).with_lead(step - 1);
                        state.metric_steps.note(noted_step.end, arrival);
                    }
                }
                Pushed::Duplicate => stats.duplicates += 1,
                Pushed::Late => stats.late += 1,
                Pushed::UnknownSeries => stats.unknown_series += 1,
            }
        }
        state.sources.compare_clocks(Source::Metrics, newest, arrival, step);
        if stored > 0 {
            stats.samples += stored;
            let oldest = state.metric_steps.first_filled().map_or(newest_stored, |first| first.min(newest_stored));
            state.sources.saw(Source::Metrics, oldest, 0);
            state.sources.saw(Source::Metrics, newest_stored, stored);
        }
    }

    fn accept_values(&mut self, values: SignalValues, arrival: Timestamp, stats: &mut Stats) {
        let Snapshot { config, state } = &mut self.judged;
        let (step, acceptable) = (config.step(), acceptable(arrival, FAR_FUTURE));
        let timed = values.points.iter().map(|&(at, value)| (Timestamp::from_millis(at), value));
        let points: Vec<_> =
            timed.filter(|(at, _)| acceptable.holds(*at)).map(|(at, value)| (at.step_end(step), value)).collect();
        stats.future += (values.points.len() - points.len()) as u64;
        if values.backfill {
            return state.signals.backfill(config, &mut state.nodes, (&values.signal, &values.labels), &points);
        }
        for (end, value) in points {
            if state.metric_steps.closed() >= Some(end) {
                stats.late += 1;
                continue;
            }
            let step_values = self.input.ready.entry(end).or_default();
            step_values.entry(values.signal.clone()).or_default().push((values.labels.clone(), value));
            state.metric_steps.note(end, arrival);
            state.sources.saw(Source::Metrics, end, 1);
            stats.samples += 1;
        }
    }

    fn accept_record(&mut self, located: Located, arrival: Timestamp, output: &mut Output) {
        let source = match &located.payload {
            Payload::Topology(topology) => return self.accept_topology(topology),
            Payload::Record(record) => record.source,
            Payload::LogActivity => Source::Logs,
            Payload::Alert(_) => Source::Events,
            Payload::ToolStatus(_) => Source::ToolStatus,
        };
        let Snapshot { config, state } = &mut self.judged;
        let (at, step, acceptable) =
            (Timestamp::from_millis(located.at), config.step(), acceptable(arrival, FAR_FUTURE));
        state.sources.compare_clocks(source, at, arrival, step);
        if at > acceptable.end {
            output.stats.future += 1;
            return;
        }
        // An alert is dated by its beginning, however long ago that was.
        let open_step = state.record_steps.next(step).unwrap_or(Timestamp::MIN);
        let is_too_old = at < open_step - LONGEST_WINDOW && !matches!(located.payload, Payload::Alert(_));
        if at < acceptable.start || is_too_old {
            output.stats.late += 1;
            return;
        }
        output.stats.records += 1;
        if let Payload::Alert(alert) = &located.payload {
            return output.reports.push(self.accept_alert(&located, alert));
        }
        state.sources.saw(source, at, 1);
        state.availability.hear(source, at, config);
        state.record_steps.note(at.step_end(step).max(open_step), arrival);
        self.input.pending.entry(at).or_default().push(located);
    }

    fn accept_topology(&mut self, topology: &Topology) {
        let (now, Snapshot { config, state }) = (self.judged.now(), &mut self.judged);
        state.declared_type = topology.cluster_type.clone().or(state.declared_type.take());
        for node in &topology.nodes {
            state.nodes.declare(&config.manifest.components, &node.instance, node.component, now);
            node.aliases.iter().for_each(|alias| state.nodes.alias(alias, &node.instance));
        }
    }

    /// Puts the alert on the timeline, once however often it is sent, and reports on its window.
    fn accept_alert(&mut self, located: &Located, alert: &Alert) -> Report {
        let Snapshot { config, state } = &mut self.judged;
        let at = Timestamp::from_millis(located.at);
        let now = state.now().max(at);
        let record = Record::event(format!("alert_{}", alert.name), alert.detail.clone());
        let instance = located.instance.as_ref().map(|name| state.nodes.resolve(name, located.component));
        let is_same = |event: &StoredRecord| event.record.name == record.name && event.instance == instance;
        if !state.records.buffer(Source::Events).within(Window::at(at)).any(is_same) {
            let component = instance.as_ref().map_or(Component::Unknown, |name| state.nodes.component_of(name));
            let event = StoredRecord { at, counted_at: now, component, instance, record };
            state.records.add_event(event, EventSource::Given, &config.manifest);
        }
        let end = alert.ended_at.map(Timestamp::from_millis).filter(|end| at <= *end && Window::PLAUSIBLE.holds(*end));
        report::on_window(&self.judged, Window::new(at - ALERT_LEAD, end.unwrap_or(now)), &Archived::default())
    }
}

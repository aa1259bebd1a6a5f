//! Closes a cluster's steps when they are complete, and judges each.

use std::collections::BTreeMap;

use sigtag_proto::Millis;
use sigtag_proto::journal::{Feed, Located};
use sigtag_proto::record::{Event, Record};
use sigtag_proto::report::Report;
use sigtag_proto::vocabulary::{Component, Source, SourceState};

use super::Stats;
use crate::cluster::Cluster;
use crate::cluster::signals::Input;
use crate::cluster::sources::DATA_SOURCES;
use crate::records::{Kept, Witness};
use crate::settings::Setup;
use crate::time::LONGEST_WINDOW;

/// How long a step waits for stragglers once newer data exists. Prometheus sends at least every 5 s.
const ALLOWANCE: Millis = 20_000;
/// When most series are behind, the sender has paused and the newer data is a stray.
const LONG_ALLOWANCE: Millis = 5 * 60_000;
/// A sender that is faster than real time fills the buffers before any allowance ends. Past the first number of
/// samples a complete step closes at once, and past the second any step does.
const CROWDED: (usize, usize) = (500_000, 16_000_000);
/// A longer pause between ticks was sigtag's own, and is not held against a source.
const LONGEST_TICK: Millis = 30_000;
/// Steps without data are judged, so that tags can close, for this long. The rest of a gap is skipped.
const JUDGED_GAP: Millis = LONGEST_WINDOW + 30 * 60_000;
const TIDY_EVERY: Millis = 10 * 60_000;
const DORMANT_FOR: Millis = 7 * 24 * 3_600_000;
const FEED_RETIRES_AFTER: Millis = 24 * 3_600_000;

impl Cluster {
    /// Moves the arrival clock on, and closes the steps that have become complete.
    pub fn advance(
        &mut self,
        setup: Setup,
        progress: &BTreeMap<Feed, Millis>,
        stats: &mut Stats,
        reports: &mut Vec<Report>,
    ) {
        let Some(clock) = self.slowest(progress) else { return };
        self.set_clock(setup, clock);
        while let Some(end) = self.next_metric_step(setup).filter(|&end| self.is_complete(end)) {
            self.close_metrics(setup, end, stats, reports);
        }
        while let Some(end) = self.next_record_step(setup).filter(|&end| self.are_records_due(setup, end)) {
            self.close_records(setup, end);
            self.judge(setup, end, reports);
        }
        self.judge_silence(setup, reports);
        if let Some(report) = self.view(setup).repeat_when_due() {
            reports.push(self.publisher.publish(report, None, self.clock()));
        }
    }

    pub fn notice_silence(&mut self, setup: Setup, arrival: Millis, reports: &mut Vec<Report>) {
        self.set_clock(setup, arrival);
        self.judge_silence(setup, reports);
    }

    pub fn finish(&mut self, setup: Setup, stats: &mut Stats, reports: &mut Vec<Report>) {
        while let Some(end) = self.next_metric_step(setup) {
            self.close_metrics(setup, end, stats, reports);
        }
        while let Some(end) = self.next_record_step(setup) {
            self.close_records(setup, end);
            self.judge(setup, end, reports);
        }
    }

    /// The progress of the slowest feed that carries the cluster. Before the first step, any feed might.
    fn slowest(&self, progress: &BTreeMap<Feed, Millis>) -> Option<Millis> {
        let own = self.feeds.keys().map(|feed| progress.get(feed).copied()).min().flatten()?;
        let newest = progress.values().max()?;
        let alive = progress.values().filter(|at| newest - **at < FEED_RETIRES_AFTER);
        let is_starting = self.now.is_none() && self.feeds.keys().any(|feed| *feed != Feed::Direct);
        Some(alive.filter(|_| is_starting).fold(own, |slowest, at| slowest.min(*at)))
    }

    pub(crate) fn set_clock(&mut self, setup: Setup, clock: Millis) {
        let elapsed = clock.saturating_sub(*self.clock.get_or_insert(clock));
        if elapsed > 0 {
            self.clock = Some(clock);
            let observed = if setup.settings.repeat_reports { elapsed.min(LONGEST_TICK) } else { elapsed };
            self.sources.pass_time(observed, clock);
        }
    }

    fn next_metric_step(&self, setup: Setup) -> Option<Millis> {
        let (filled, step) = (self.metric_lane.first_filled()?, setup.settings.step());
        // A step that no sample reached is absent. Lookback would fill it with old values.
        Some(
            self.metric_lane
                .closed()
                .map(|closed| closed + step)
                .filter(|next| filled - next <= step)
                .unwrap_or(filled),
        )
    }

    fn next_record_step(&self, setup: Setup) -> Option<Millis> {
        let (filled, step) = (self.record_lane.first_filled()?, setup.settings.step());
        let is_worth_judging = |next: &Millis| next - self.last_record_step <= JUDGED_GAP;
        Some(self.record_lane.closed().map(|closed| closed + step).filter(is_worth_judging).unwrap_or(filled))
    }

    fn is_complete(&self, end: Millis) -> bool {
        let (lane, clock) = (&self.metric_lane, self.clock());
        if self.ready.range(end..).next().is_some() {
            return true;
        }
        let is_awaiting = lane.closed().is_some();
        let (behind, live) = if is_awaiting { self.store.awaited() } else { (0, 0) };
        let buffered = self.store.buffered().saturating_sub(16 * self.store.len());
        let all_have_passed = behind == 0 && self.sources.flow(Source::Metrics).is_some_and(|flow| flow.newest >= end);
        // Over several partitions a series' later sample can come before its earlier one.
        let is_ordered = live > 0 && self.feeds.values().filter(|feed| feed.has_samples).count() == 1;
        let allowance = if behind * 2 > live { LONG_ALLOWANCE } else { ALLOWANCE };
        (all_have_passed && is_ordered && lane.filled_at(end) <= clock && self.is_store_awaiting(end))
            || (all_have_passed && buffered > CROWDED.0 && (is_ordered || self.feeds.contains_key(&Feed::Direct)))
            || lane.is_overtaken(end, clock, allowance)
            || buffered > CROWDED.1
    }

    /// Whether the store's count of series that are behind is about this step.
    fn is_store_awaiting(&self, end: Millis) -> bool {
        self.awaited_step == end
    }

    /// While metrics flow, their steps close the records' too, so that a step gives one report.
    fn are_records_due(&self, setup: Setup, end: Millis) -> bool {
        let (lane, clock, step) = (&self.record_lane, self.clock(), setup.settings.step());
        let has_metrics = self.sources.flow(Source::Metrics).is_some_and(|flow| flow.quiet_for <= 2 * step + ALLOWANCE);
        // Records that come later still count, so the last line before a silence need not wait for another.
        let has_waited = lane.first_filled() == Some(end) && lane.filled_at(end) + step + ALLOWANCE <= clock;
        !has_metrics && end <= clock && (has_waited || lane.is_overtaken(end, clock, ALLOWANCE))
    }

    fn close_metrics(&mut self, setup: Setup, end: Millis, stats: &mut Stats, reports: &mut Vec<Report>) {
        let step = setup.settings.step();
        if self.metric_lane.closed().is_some() && !self.is_store_awaiting(end) {
            // After a gap, first learn which series are behind on the step that follows it.
            self.metric_lane.close(end - step);
            return self.await_step(setup, end);
        }
        while let Some(earlier) = self.next_record_step(setup).filter(|&earlier| earlier < end) {
            self.close_records(setup, earlier);
            self.judge(setup, earlier, reports);
        }
        let ready = self.ready.remove(&end);
        let input = ready.as_ref().map_or(Input::Samples(&mut self.store), Input::Ready);
        let marks = self.signals.observe_metrics(setup, &mut self.nodes, input, end);
        self.metric_lane.close(end);
        self.attendance.hear(Source::Metrics, end, step);
        self.await_step(setup, end + step);
        stats.steps += 1;

        // Logs know more about a start than metrics do, so they tell of it first.
        self.admit_records(setup, end);
        marks.into_iter().for_each(|event| self.records.add_event(event, Witness::Metrics));
        if self.record_lane.closed().is_none_or(|closed| closed < end) {
            self.close_records(setup, end);
        }
        self.judge(setup, end, reports);
    }

    fn await_step(&mut self, setup: Setup, end: Millis) {
        self.store.close(&setup.manifest.program, end - setup.settings.step(), end);
        self.awaited_step = end;
    }

    fn close_records(&mut self, setup: Setup, end: Millis) {
        self.admit_records(setup, end);
        self.record_lane.close(end);
        self.signals.observe_records(setup, &self.nodes, &self.sources, &self.records, end);
    }

    fn admit_records(&mut self, setup: Setup, end: Millis) {
        while let Some(entry) = self.pending.first_entry().filter(|entry| *entry.key() <= end) {
            self.last_record_step = end;
            let mut same_time = entry.remove();
            // Partitions interleave differently from run to run.
            same_time.sort_by(|left, right| left.instance.cmp(&right.instance));
            same_time.into_iter().for_each(|located| self.admit(setup, located, end));
        }
    }

    fn admit(&mut self, setup: Setup, Located { at, component, instance, record }: Located, end: Millis) {
        let instance = match record {
            Record::Log(_) | Record::LogActivity => self.nodes.logged(&instance, component, at),
            _ => self.nodes.resolve(&instance, component),
        };
        let place = Kept::new(at, end, component, instance, ());
        match record {
            Record::Log(log) => {
                let pattern = log.pattern.as_ref().and_then(|name| setup.manifest.patterns.get(name));
                if let Some(kind) = pattern.and_then(|pattern| pattern.event.clone()) {
                    self.records.add_event(place.with(Event { kind, detail: log.excerpt.clone() }), Witness::Logs);
                }
                self.records.saw_logs(&place.instance, at);
                self.records.add_log(place.with(log));
            }
            Record::LogActivity => self.records.saw_logs(&place.instance, at),
            Record::SlowQuery(mut query) => {
                let store = query.slowest_store.map(|address| self.nodes.resolve(&address, Component::Tikv));
                query.slowest_store = store.as_deref().map(String::from);
                self.records.add_slow_query(place.with(*query));
            }
            Record::TopSql(point) => self.records.add_top_sql(place.with(point)),
            Record::Event(event) => self.records.add_event(place.with(event), Witness::Given),
            Record::ToolStatus(status) => self.sources.report_status(at, status),
            // Neither waits for a step.
            Record::Alert(_) | Record::Topology(_) => {}
        }
    }

    /// Silence closes no step, so a change in it is judged at the event time that has passed meanwhile.
    fn judge_silence(&mut self, setup: Setup, reports: &mut Vec<Report>) {
        let step = setup.settings.step();
        let silent = self.sources.newly_silent(step);
        let is_ahead = self.sources.steady_leads().next().is_some();
        let has_changed = silent.is_some() || is_ahead != std::mem::replace(&mut self.was_ahead, is_ahead);
        if let Some(now) = self.now.filter(|_| has_changed) {
            self.judge(setup, silent.unwrap_or(now), reports);
        } else if has_changed && is_ahead {
            self.judge(setup, self.clock(), reports);
        }
    }

    /// From episodes to tags, the incident and, if anything material changed, a report.
    pub(crate) fn judge(&mut self, setup: Setup, at: Millis, reports: &mut Vec<Report>) {
        let before = self.now.unwrap_or(at);
        let now = before.max(at);
        self.now = Some(now);
        if now / TIDY_EVERY != before / TIDY_EVERY {
            self.tidy(now);
        }
        let holding = self.view(setup).holding_tags();
        self.tags.update(holding, &self.silences, setup, &self.nodes, now);
        self.note_troubles(setup, now);
        self.incidents.update(&self.id, &self.tags, now, setup.settings.step());
        if let Some((report, fingerprint)) = self.view(setup).report_if_changed() {
            self.incidents.remember(&report);
            reports.push(self.publisher.publish(report, Some(fingerprint), self.clock()));
        }
        self.tags.changes.clear();
        self.incidents.retire_closed();
    }

    fn note_troubles(&mut self, setup: Setup, now: Millis) {
        let step = setup.settings.step();
        // Silence shows as a gap, unless what was held back is sent after all.
        for source in DATA_SOURCES {
            let state = self.view(setup).source_state(source);
            if ![SourceState::Available, SourceState::NotConfigured].contains(&state)
                && !self.sources.is_silent(source, step)
            {
                self.attendance.note_trouble(source, state, now, step);
            }
        }
    }

    fn tidy(&mut self, now: Millis) {
        if now - *self.adopted_at.get_or_insert(now) > DORMANT_FOR {
            self.dormant_signals = Vec::new();
        }
        self.nodes.retire(self.data_through().unwrap_or(now));
        self.tags.expire(now);
        self.incidents.expire(now);
        self.silences.retain(|_, silence| silence.end > now);
        let newest = self.feeds.values().map(|feed| feed.last_arrival).max().unwrap_or_default();
        self.feeds.retain(|_, feed| newest - feed.last_arrival < FEED_RETIRES_AFTER);
    }
}

//! Takes records into a cluster's steps, and places each on its node when its step closes.

use sigtag_proto::{
    Alert, Component, LONGEST_WINDOW, Located, MINUTE, Millis, Payload, Record, Report, Source, Timestamp, Topology,
    Window, non_empty,
};

use super::{Cluster, Output};
use crate::lookup::Archived;
use crate::records::{EventSource, StoredRecord};
use crate::report;
use crate::snapshot::Snapshot;
use crate::sources::{AHEAD_BY, Cause};

/// Alert rules wait before they fire, so an alert's window begins this long before it.
const ALERT_LEAD: Millis = 5 * MINUTE;

impl Cluster {
    pub(super) fn accept_record(&mut self, mut located: Located, arrival: Timestamp, output: &mut Output) {
        let source = match &located.payload {
            Payload::Topology(topology) => return self.accept_topology(topology),
            Payload::Record(record) => record.source,
            Payload::LogActivity => Source::Logs,
            Payload::Alert(_) => Source::Events,
            Payload::ToolStatus(_) => Source::ToolStatus,
        };
        let Snapshot { config, state } = &mut self.judged;
        let (mut at, step, instance) = (Timestamp::from_millis(located.at), config.step(), located.instance.as_deref());
        if !Window::PLAUSIBLE_FOR_DATA.holds(at) {
            return state.note_unjudged(source, Cause::ImpossibleTime, instance, 1, output.stats);
        }
        if matches!(located.payload, Payload::Record(_)) && !config.manifest.records.contains_key(&source) {
            // The router refuses a kind that its catalogue lacks, but the journal may be older than this one.
            return state.note_unjudged(source, Cause::UnknownKind, instance, 1, output.stats);
        }
        state.sources.compare_clocks(source, at, arrival, step);
        if at - arrival > AHEAD_BY.max(step) {
            // Nothing is written after it arrives, and a crash must not wait for a wrong clock's time to come.
            (at, located.at) = (arrival, arrival.millis());
        }
        // An alert is dated by its beginning, however long ago that was.
        let open_step = state.record_steps.next(step).unwrap_or(Timestamp::MIN);
        if at < open_step - LONGEST_WINDOW && !matches!(located.payload, Payload::Alert(_)) {
            return state.note_unjudged(source, Cause::TooLate, instance, 1, output.stats);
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

    pub(super) fn admit_records(&mut self, end: Timestamp) {
        while let Some(entry) = self.input.pending.first_entry().filter(|entry| *entry.key() <= end) {
            self.input.last_record_step = end;
            let mut same_time = entry.remove();
            // Partitions interleave differently from run to run.
            same_time.sort_by(|left, right| left.instance.cmp(&right.instance));
            same_time.into_iter().for_each(|located| self.admit(located, end));
        }
    }

    /// Places a record on its node, and counts it in the step that ends at `counted_at`.
    fn admit(&mut self, Located { at, component, instance, payload }: Located, counted_at: Timestamp) {
        let (Snapshot { config, state }, at) = (&mut self.judged, Timestamp::from_millis(at));
        let manifest = &*config.manifest;
        let mut record = match payload {
            Payload::Record(record) => *record,
            Payload::LogActivity => {
                let node = state.nodes.logged(instance.as_deref(), component, at);
                return state.records.saw_logs(&node, at);
            }
            Payload::ToolStatus(status) => return state.sources.report_status(at, status),
            // Neither waits for a step.
            Payload::Alert(_) | Payload::Topology(_) => return,
        };
        // The catalogue may have changed while the record waited.
        let Some(kind) = manifest.records.get(&record.source) else { return };
        let place = |instance, record| StoredRecord { at, counted_at, component, instance, record };

        if record.source == Source::Logs {
            let node = state.nodes.logged(instance.as_deref(), component, at);
            if let Some(event) = manifest.patterns.get(record.name.as_str()).and_then(|pattern| pattern.event.as_ref())
            {
                let event = place(Some(node.clone()), Record::event(event, record.excerpt.clone()));
                state.records.add_event(event, EventSource::Logs, manifest);
            }
            state.records.saw_logs(&node, at);
            return state.records.add(place(Some(node), record), kind);
        }
        let instance = instance.map(|name| state.nodes.resolve(&name, component));
        if let (Some(peer), Some(name)) = (&kind.peer, non_empty(&record.peer)) {
            record.peer = state.nodes.resolve(name, peer.component).into_shared().into();
        }
        match record.source {
            Source::Events => state.records.add_event(place(instance, record), EventSource::Given, manifest),
            _ => state.records.add(place(instance, record), kind),
        }
    }
}

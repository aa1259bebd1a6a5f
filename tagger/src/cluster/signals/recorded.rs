//! Gives the detectors recorded values in place of evaluated ones.

use sigtag_baselines::Recorded;
use sigtag_proto::Millis;
use sigtag_proto::vocabulary::{Component, Source};

use super::{Nodes, Setup, SignalState, Signals};
use crate::cluster::sources::Sources;
use crate::records::Records;

/// For each signal, in the order of [`Signals`], its recorded subjects.
pub(crate) type Tracks<'a> = Vec<&'a [Recorded]>;

impl SignalState {
    fn read_recorded(&mut self, setup: Setup, subjects: &[Recorded], end: Millis) {
        // A catalogue's groups are worked out again, so that a change to `peer_group` shows.
        let keeps_groups = setup.manifest.signals[self.definition].spec.every_metric;
        self.readings.clear();
        for own in subjects {
            if let Some(value) = own.value(&setup.profile.calendar, end / 1000) {
                self.read(own.subject.clone(), own.group.filter(|_| keeps_groups).unwrap_or(0), value);
            }
        }
        self.settle();
    }

    fn observe_recorded(&mut self, setup: Setup, subjects: &[Recorded], end: Millis) {
        self.observe(setup, end);
        self.note_verdicts(&setup.manifest.signals[self.definition], end, setup.settings.step());
        subjects.iter().for_each(|own| self.watch.mend(&setup.profile.calendar, own, end / 1000));
    }
}

impl Signals {
    /// Gives each named signal its history up to `start`.
    pub(crate) fn recall<'a>(&mut self, setup: Setup, named: &[(&str, &'a [Recorded])], start: Millis) -> Tracks<'a> {
        for (name, subjects) in named {
            if let Some(state) = self.entry(name, setup.manifest) {
                subjects.iter().for_each(|own| state.watch.recall(&setup.profile.calendar, own, start / 1000));
            }
        }
        let of = |state: &SignalState| named.iter().find(|(name, _)| **name == *state.name).map(|own| own.1);
        self.0.iter().map(|state| of(state).unwrap_or_default()).collect()
    }

    /// Judges a step of every metric signal, unless none has a value in it. It marks no events: they were recorded.
    pub(crate) fn play_metrics(&mut self, setup: Setup, nodes: &mut Nodes, tracks: &Tracks, end: Millis) -> bool {
        let signals = &setup.manifest.signals;
        let is_metric = |state: &SignalState| signals[state.definition].source() == Source::Metrics;
        let mut recorded = self.0.iter().zip(tracks).filter(|(state, _)| is_metric(state)).flat_map(|own| *own.1);
        if !recorded.any(|own| own.value(&setup.profile.calendar, end / 1000).is_some()) {
            return false;
        }
        for (state, subjects) in self.0.iter_mut().zip(tracks).filter(|(state, _)| is_metric(state)) {
            state.read_recorded(setup, subjects, end);
            let spec = &signals[state.definition].spec;
            for reading in state.readings.iter().filter(|_| spec.by == "instance") {
                let at = super::measured_at(reading.value, end);
                // A gauge's subject has its further labels after the instance.
                match reading.subject.split('{').next().filter(|instance| !instance.is_empty()) {
                    Some(instance) if spec.every_metric => nodes.measured(instance, Component::Unknown, at),
                    Some(instance) => nodes.measured(instance, spec.component, at),
                    None => continue,
                };
            }
        }
        self.group_peers(setup, nodes);
        for (state, subjects) in self.0.iter_mut().zip(tracks).filter(|(state, _)| is_metric(state)) {
            state.observe_recorded(setup, subjects, end);
        }
        true
    }

    /// Judges a step of every signal that reads records: from those, where all in its window are at hand, and
    /// otherwise from the values that it had.
    pub(crate) fn play_records(
        &mut self,
        setup: Setup,
        (nodes, sources, records): (&Nodes, &Sources, &Records),
        whole_after: impl Fn(Source) -> Millis,
        tracks: &Tracks,
        end: Millis,
    ) {
        for (state, subjects) in self.0.iter_mut().zip(tracks) {
            let Some(measure) = &setup.manifest.signals[state.definition].spec.records else { continue };
            if end - measure.window.as_secs() * 1000 >= whole_after(measure.from) {
                state.observe_records(setup, nodes, sources, records, end);
            } else {
                state.read_recorded(setup, subjects, end);
                state.observe_recorded(setup, subjects, end);
            }
        }
    }
}

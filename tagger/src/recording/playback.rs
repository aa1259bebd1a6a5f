//! Lives a cluster's recorded steps again. From the signals' values on, it is the code that judges live ones.

use sigtag_proto::report::Report;
use sigtag_proto::vocabulary::Source;

use super::Recording;
use crate::cluster::Cluster;
use crate::settings::Setup;

impl Cluster {
    pub fn play(&mut self, setup: Setup, recording: &Recording, publish: &mut dyn FnMut(Report)) {
        let (step, start) = (setup.settings.step(), recording.start);
        self.declared_type.clone_from(&recording.cluster_type);
        self.silences.extend(recording.silences.iter().map(|silence| (silence.id.clone(), silence.clone())));
        for node in recording.nodes.iter().filter(|node| node.is_measured || node.logged_until.is_none()) {
            self.nodes.declare(&node.instance, node.component, start);
        }
        self.records.recall(&recording.records, start);
        let tracks = self.signals.recall(setup, &recording.subjects_under(setup.manifest), start);

        // The first step also takes in what came before it.
        let (mut after, mut reports) = (0, Vec::new());
        for end in (start + step..=recording.end).step_by(step as usize) {
            self.set_clock(setup, end);
            self.sources.play(&recording.sources, after, end);
            recording.sources.flowing(after, end).for_each(|(source, at)| self.attendance.hear(source, at, step));
            for node in &recording.nodes {
                if let Some(until) = node.logged_until.filter(|_| self.sources.flow(Source::Logs).is_some()) {
                    self.nodes.logged(&node.instance, node.component, until.min(end));
                }
                let conflict = node.in_conflict_at.filter(|at| (after + 1..=end).contains(at));
                self.nodes.conflicts.extend(conflict.map(|at| (node.instance.clone(), at)));
            }
            if self.signals.play_metrics(setup, &mut self.nodes, &tracks, end) {
                self.sources.saw(Source::Metrics, end, 1);
                self.attendance.hear(Source::Metrics, end, step);
                self.metric_lane.close(end);
            }
            self.records.play(&recording.records, after, end);
            self.record_lane.close(end);
            let held = (&self.nodes, &self.sources, &self.records);
            self.signals.play_records(setup, held, |source| recording.records.whole_after(source), &tracks, end);
            self.judge(setup, end, &mut reports);
            reports.drain(..).for_each(&mut *publish);
            after = end;
        }
    }
}

//! What a recording keeps of its sources' health: when each flowed, what tools said, and which clocks ran ahead.

use serde::{Deserialize, Serialize};
use sigtag_proto::{MINUTE, Millis, Outcome, Source, Timestamp, ToolStatus, Window};

use super::{ClockLead, Sources, TROUBLE_LASTS};

const MAX_REMEMBERED: usize = 256;
/// A tool that repeats itself is noted this often, which is well within the time that its status lasts.
const REPEAT_EVERY: Millis = 5 * MINUTE;

/// The troubles that are over. The engine itself needs only the present ones.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct PastTroubles {
    statuses: Vec<(Timestamp, ToolStatus)>,
    leads: Vec<(Source, ClockLead)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RecordedSources {
    /// The first and last time of each stretch in which a source of records flowed.
    flows: Vec<(Source, Timestamp, Timestamp)>,
    troubles: PastTroubles,
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(MAX_REMEMBERED));
    list.push(item);
}

impl PastTroubles {
    pub fn note_status(&mut self, at: Timestamp, status: &ToolStatus) {
        let last = self.statuses.iter().rfind(|(_, noted)| noted.source == status.source && noted.tool == status.tool);
        let is_repeat = last.is_some_and(|(then, noted)| {
            (noted.outcome, noted.code) == (status.outcome, status.code)
                && (noted.outcome == Outcome::Ok || at - *then < REPEAT_EVERY)
        });
        if !is_repeat {
            remember(&mut self.statuses, (at, status.clone()));
        }
    }

    pub fn note_lead(&mut self, source: Source, lead: ClockLead) {
        if lead.is_steady() {
            remember(&mut self.leads, (source, lead));
        }
    }
}

impl RecordedSources {
    pub fn first_seen(&self) -> Option<Timestamp> {
        self.flows.iter().map(|(_, first, _)| *first).min()
    }

    /// The sources that flowed during the window, each with its newest time in it.
    pub fn flowing(&self, window: Window) -> impl Iterator<Item = (Source, Timestamp)> {
        let flowing = self.flows.iter().filter(move |(_, first, last)| window.overlaps(Window::new(*first, *last)));
        flowing.map(move |(source, _, last)| (*source, window.end.min(*last)))
    }

    pub fn has(&self, source: Source) -> bool {
        self.flows.iter().any(|(flowed, ..)| *flowed == source)
    }
}

impl Sources {
    /// `gaps` are the first and last times at which a source was silent, oldest first.
    pub(crate) fn recorded(&self, gaps: &[(Source, Timestamp, Timestamp)], window: Window) -> RecordedSources {
        let mut flows = Vec::new();
        for (&source, flow) in self.flows.iter().filter(|(source, _)| **source != Source::Metrics) {
            let mut from = flow.oldest;
            for &(_, stopped, resumed) in gaps.iter().filter(|(silent, ..)| *silent == source) {
                flows.push((source, from, stopped));
                from = resumed;
            }
            flows.push((source, from, flow.newest.max(from)));
        }
        let mut troubles = PastTroubles::clone(&self.past);
        troubles.statuses.retain(|(at, _)| window.with_lead(TROUBLE_LASTS).holds(*at));
        troubles.leads.extend(self.steady_leads().map(|(source, lead)| (source, *lead)));
        troubles.leads.retain(|(_, lead)| window.overlaps(Window::new(lead.since, lead.last)));
        RecordedSources { flows, troubles }
    }

    /// Takes in what happened during the window.
    pub(crate) fn play(&mut self, recorded: &RecordedSources, window: Window) {
        recorded.flowing(window).for_each(|(source, at)| self.saw(source, at, 1));
        let PastTroubles { statuses, leads } = &recorded.troubles;
        for (at, status) in statuses.iter().filter(|(at, _)| window.holds(*at)) {
            self.report_status(*at, status.clone());
        }
        for (source, lead) in leads.iter().filter(|(_, lead)| window.overlaps(Window::new(lead.since, lead.last))) {
            self.leads.insert(*source, ClockLead { last: lead.last.min(window.end), ..*lead });
        }
    }
}

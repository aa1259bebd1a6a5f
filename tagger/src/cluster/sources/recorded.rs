//! What a recording keeps of its sources' health: when each flowed, what tools said, and which clocks ran ahead.

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::record::ToolStatus;
use sigtag_proto::vocabulary::{Outcome, Source};

use super::{Lead, MINUTE, STEADY_FOR, Sources, TROUBLE_LASTS};

const MAX_REMEMBERED: usize = 256;
/// A tool that repeats itself is noted this often, which is well within the time that its word lasts.
const REPEAT_EVERY: Millis = 5 * MINUTE;

/// The troubles that are over. The engine itself needs only the present ones.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Past {
    statuses: Vec<(Millis, ToolStatus)>,
    leads: Vec<(Source, Lead)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Health {
    /// The spans in which each source of records flowed.
    flows: Vec<(Source, Millis, Millis)>,
    troubles: Past,
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(MAX_REMEMBERED));
    list.push(item);
}

impl Past {
    pub(crate) fn note_status(&mut self, at: Millis, status: &ToolStatus) {
        let last = self.statuses.iter().rfind(|(_, own)| own.source == status.source && own.tool == status.tool);
        let is_repeat = last.is_some_and(|(then, own)| {
            (own.outcome, own.code) == (status.outcome, status.code)
                && (own.outcome == Outcome::Ok || at - then < REPEAT_EVERY)
        });
        if !is_repeat {
            remember(&mut self.statuses, (at, status.clone()));
        }
    }

    pub(crate) fn note_lead(&mut self, source: Source, lead: Lead) {
        if lead.last - lead.since >= STEADY_FOR {
            remember(&mut self.leads, (source, lead));
        }
    }
}

impl Health {
    pub fn first_seen(&self) -> Option<Millis> {
        self.flows.iter().map(|(_, oldest, _)| *oldest).min()
    }

    /// The sources that flowed after `after` and up to `end`, each with its newest time.
    pub fn flowing(&self, after: Millis, end: Millis) -> impl Iterator<Item = (Source, Millis)> {
        self.flows.iter().filter(move |own| own.1 <= end && own.2 > after).map(move |own| (own.0, own.2.min(end)))
    }

    pub fn has(&self, source: Source) -> bool {
        self.flows.iter().any(|own| own.0 == source)
    }
}

impl Sources {
    /// `gaps` are the spans in which a source was silent, oldest first.
    pub fn recorded(&self, gaps: &[(Source, Millis, Millis)], start: Millis, end: Millis) -> Health {
        let mut flows = Vec::new();
        for (&source, flow) in self.flows.iter().filter(|(source, _)| **source != Source::Metrics) {
            let mut from = flow.oldest;
            for &(_, stopped, resumed) in gaps.iter().filter(|gap| gap.0 == source) {
                flows.push((source, std::mem::replace(&mut from, resumed), stopped));
            }
            flows.push((source, from, flow.newest.max(from)));
        }
        let mut troubles = self.past.clone();
        troubles.statuses.retain(|(at, _)| (start - TROUBLE_LASTS..=end).contains(at));
        troubles.leads.extend(self.steady_leads().map(|(source, lead)| (source, *lead)));
        troubles.leads.retain(|(_, lead)| lead.since <= end && lead.last >= start);
        Health { flows, troubles }
    }

    /// Takes in what happened after `after` and up to `end`.
    pub fn play(&mut self, health: &Health, after: Millis, end: Millis) {
        health.flowing(after, end).for_each(|(source, at)| self.saw(source, at, 1));
        for (at, status) in health.troubles.statuses.iter().filter(|(at, _)| (after + 1..=end).contains(at)) {
            self.report_status(*at, status.clone());
        }
        for (source, lead) in health.troubles.leads.iter().filter(|(_, lead)| lead.since <= end && lead.last > after) {
            self.leads.insert(*source, Lead { last: lead.last.min(end), ..*lead });
        }
    }
}

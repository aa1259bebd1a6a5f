//! The health of a cluster's sources: what arrives, what has gone quiet, and what collectors say of themselves.

mod availability;
mod recorded;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{MINUTE, Millis, Outcome, SECOND, Source, SourceState, Timestamp, ToolStatus};

pub(crate) use self::availability::RARE_RECORD_REACH;
pub use self::availability::SourceAvailability;
use self::recorded::PastTroubles;
pub(crate) use self::recorded::RecordedSources;
use crate::settings::ClusterConfig;
use crate::shared::Shared;

/// A failure that its tool does not repeat is forgotten after this long.
const TROUBLE_LASTS: Millis = 15 * MINUTE;
const MAX_TOOLS: usize = 32;
/// A smaller lead is a scrape's own duration, or clocks that differ harmlessly.
const AHEAD_BY: Millis = 90 * SECOND;
const STEADY_FOR: Millis = 2 * MINUTE;

/// What has come from one source.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Flow {
    /// The oldest and the newest event time.
    pub oldest: Timestamp,
    pub newest: Timestamp,
    /// For how much arrival time nothing has come.
    pub quiet_for: Millis,
    pub items: u64,
    was_silent: bool,
}

/// A stretch of input that was dated after its arrival.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ClockLead {
    pub by: Millis,
    pub since: Timestamp,
    last: Timestamp,
}

impl ClockLead {
    /// Whether it has lasted too long to be one stray sample.
    fn is_steady(&self) -> bool {
        self.last - self.since >= STEADY_FOR
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sources {
    flows: BTreeMap<Source, Flow>,
    /// Each tool's latest status for a source, and its time.
    tools: BTreeMap<(Source, String), (Timestamp, ToolStatus)>,
    leads: BTreeMap<Source, ClockLead>,
    past: Shared<PastTroubles>,
}

impl Sources {
    pub fn flow(&self, source: Source) -> Option<&Flow> {
        self.flows.get(&source)
    }

    pub(crate) fn saw(&mut self, source: Source, at: Timestamp, items: u64) {
        let flow = self.flows.entry(source).or_insert(Flow { oldest: at, newest: at, ..Flow::default() });
        let (oldest, newest) = (flow.oldest.min(at), flow.newest.max(at));
        *flow = Flow { oldest, newest, quiet_for: 0, items: flow.items + items, was_silent: false };
    }

    pub(crate) fn pass_time(&mut self, elapsed: Millis, clock: Timestamp) {
        self.flows.values_mut().for_each(|flow| flow.quiet_for = flow.quiet_for.saturating_add(elapsed));
        for (source, lead) in self.leads.extract_if(.., |_, lead| clock - lead.last > STEADY_FOR) {
            self.past.note_lead(source, lead);
        }
    }

    /// Notes how far the newest item of a batch was dated after its arrival.
    pub(crate) fn compare_clocks(&mut self, source: Source, at: Timestamp, arrival: Timestamp, step: Millis) {
        let by = at - arrival;
        if by > AHEAD_BY.max(step) {
            let lead = self.leads.entry(source).or_insert(ClockLead { by, since: arrival, last: arrival });
            (lead.by, lead.last) = (by, arrival);
        }
    }

    pub fn steady_leads(&self) -> impl Iterator<Item = (Source, &ClockLead)> {
        self.leads.iter().filter(|(_, lead)| lead.is_steady()).map(|(source, lead)| (*source, lead))
    }

    /// Whether some sender's clock is steadily ahead.
    pub fn has_clock_ahead(&self) -> bool {
        self.steady_leads().next().is_some()
    }

    pub(crate) fn report_status(&mut self, at: Timestamp, status: ToolStatus) {
        let key = (status.source, status.tool.clone());
        let is_latest = self.tools.get(&key).map_or(self.tools.len() < MAX_TOOLS, |(known, _)| *known <= at);
        if is_latest {
            self.past.note_status(at, &status);
            self.tools.insert(key, (at, status));
        }
    }

    pub fn troubles(&self, now: Timestamp) -> impl Iterator<Item = &(Timestamp, ToolStatus)> {
        self.tools.values().filter(move |(at, status)| status.outcome != Outcome::Ok && now - *at <= TROUBLE_LASTS)
    }

    /// Whether a source that flowed has stopped.
    pub fn is_silent(&self, source: Source, config: &ClusterConfig) -> bool {
        self.flow(source).is_some_and(|flow| config.silent_after(source).is_some_and(|limit| flow.quiet_for > limit))
    }

    /// If a source has stopped since the last call, the event time at which that could first be said.
    pub(crate) fn newly_silent(&mut self, config: &ClusterConfig) -> Option<Timestamp> {
        let mut latest = None;
        for (source, flow) in self.flows.iter_mut().filter(|(_, flow)| flow.quiet_for > 0 && !flow.was_silent) {
            if let Some(limit) = config.silent_after(*source).filter(|limit| flow.quiet_for > *limit) {
                flow.was_silent = true;
                latest = latest.max(Some(flow.newest + limit));
            }
        }
        latest
    }

    pub fn is_configured(&self, source: Source) -> bool {
        self.flows.contains_key(&source) || self.tools.keys().any(|(collected, _)| *collected == source)
    }

    pub(crate) fn state(&self, source: Source, now: Timestamp, config: &ClusterConfig) -> SourceState {
        // One query of many can fail. While samples keep coming, metrics are incomplete and no worse.
        let is_overtaken = |at| source == Source::Metrics && self.flow(source).is_some_and(|flow| flow.newest > at);
        let troubles = self.troubles(now).filter(|(_, status)| status.source == source);
        let outcomes = troubles.map(|(at, status)| if is_overtaken(*at) { Outcome::Partial } else { status.outcome });
        let outcomes: Vec<Outcome> = outcomes.collect();
        if outcomes.contains(&Outcome::Failed) {
            SourceState::Failed
        } else if outcomes.contains(&Outcome::Empty) || self.is_silent(source, config) {
            SourceState::Missing
        } else if !outcomes.is_empty() {
            SourceState::Partial
        } else if self.is_configured(source) {
            SourceState::Available
        } else {
            SourceState::NotConfigured
        }
    }
}

//! The health of a cluster's sources: what arrives, what has gone quiet, and what collectors say of themselves.

mod availability;
mod recorded;
mod unjudged;
mod unread;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};
use sigtag_proto::{InstanceId, MINUTE, Millis, Outcome, SECOND, Source, SourceState, Timestamp, ToolStatus};

pub(crate) use self::availability::RARE_RECORD_REACH;
pub use self::availability::SourceAvailability;
use self::recorded::PastTroubles;
pub(crate) use self::recorded::RecordedSources;
pub use self::unjudged::{Cause, Unjudged};
use self::unread::UnreadSpans;
use crate::settings::ClusterConfig;
use crate::shared::Shared;

/// A failure that its tool does not repeat is forgotten after this long.
pub(crate) const TROUBLE_LASTS: Millis = 15 * MINUTE;
const MAX_TOOLS: usize = 32;
/// A smaller lead is a scrape's own duration, or clocks that differ harmlessly.
pub(crate) const AHEAD_BY: Millis = 90 * SECOND;
pub(crate) const STEADY_FOR: Millis = 2 * MINUTE;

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
    #[serde(default)]
    unjudged: BTreeMap<(Source, Cause), Unjudged>,
    /// Whether there has been a gap, or `unjudged` has gained an entry or a node, since this was last taken.
    #[serde(default)]
    has_new_loss: bool,
    #[serde(default)]
    unread: UnreadSpans,
    /// The time between the scrapes of the most frequent target, or 0 while that is unknown.
    #[serde(default)]
    pub scrape_interval: Millis,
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

    /// Any source that the cluster has may have lost input in a gap of the journal.
    pub(crate) fn note_gap(&mut self, found_at: Timestamp, detail: &str) {
        let mut sources = Vec::from_iter(self.flows.keys().copied().filter(|source| *source != Source::ToolStatus));
        if sources.is_empty() {
            sources.push(Source::Metrics);
        }
        for source in sources {
            let (tool, detail) = ("journal".to_owned(), detail.to_owned());
            self.report_status(found_at, ToolStatus { tool, source, outcome: Outcome::Partial, code: None, detail });
        }
        self.has_new_loss = true;
    }

    pub fn troubles(&self, now: Timestamp) -> impl Iterator<Item = &(Timestamp, ToolStatus)> {
        self.tools.values().filter(move |(at, status)| status.outcome != Outcome::Ok && now - *at <= TROUBLE_LASTS)
    }

    /// `now` is unknown before the cluster's first judgement.
    pub(crate) fn note_unjudged(
        &mut self,
        source: Source,
        cause: Cause,
        instance: Option<InstanceId>,
        count: u64,
        now: Option<Timestamp>,
    ) {
        let now = now.unwrap_or(Timestamp::MAX);
        let unjudged =
            self.unjudged.entry((source, cause)).or_insert_with(|| Unjudged { since: now, ..Unjudged::default() });
        let (is_new, named) = (unjudged.count == 0, unjudged.instances.len());
        unjudged.add(instance, count, now);
        self.has_new_loss |= is_new || unjudged.instances.len() > named;
    }

    /// Gives the text of an item that was just counted, which stays if it is the first.
    pub(crate) fn note_example(&mut self, source: Source, cause: Cause, text: &str) {
        if let Some(unjudged) = self.unjudged.get_mut(&(source, cause)) {
            unjudged.example.get_or_insert_with(|| text.into());
        }
    }

    /// Takes back the count of an item that could be judged after all.
    pub(crate) fn withdraw_unjudged(&mut self, source: Source, cause: Cause) {
        if let Entry::Occupied(mut entry) = self.unjudged.entry((source, cause)) {
            match entry.get().count {
                ..=1 => drop(entry.remove()),
                _ => entry.get_mut().count -= 1,
            }
        }
    }

    pub(crate) fn keep_unjudged_of(&mut self, earlier: &Self) {
        self.unjudged = earlier.unjudged.clone();
    }

    pub(crate) fn take_has_new_loss(&mut self) -> bool {
        std::mem::take(&mut self.has_new_loss)
    }

    /// Dates the losses that were noted before any judgement, and forgets those that are long over.
    pub(crate) fn age_unjudged(&mut self, now: Timestamp) {
        self.unjudged.retain(|&(source, cause), unjudged| {
            (unjudged.since, unjudged.until) = (unjudged.since.min(now), unjudged.until.min(now));
            if let Some(last) = self.unread.last(source, cause) {
                return now - last.max(unjudged.until) <= TROUBLE_LASTS;
            }
            now - unjudged.until <= TROUBLE_LASTS
        });
    }

    pub fn unjudged(&self) -> impl Iterator<Item = (Source, Cause, &Unjudged)> {
        self.unjudged.iter().map(|(&(source, cause), unjudged)| (source, cause, unjudged))
    }

    /// How long a source may be quiet. Metrics may miss two scrapes, however rare those are.
    fn silent_after(source: Source, scrape_interval: Millis, config: &ClusterConfig) -> Option<Millis> {
        let two_scrapes = if source == Source::Metrics { 2 * scrape_interval + MINUTE } else { 0 };
        config.silent_after(source).map(|limit| limit.max(two_scrapes))
    }

    /// Whether a source that flowed has stopped.
    pub fn is_silent(&self, source: Source, config: &ClusterConfig) -> bool {
        self.flow(source).is_some_and(|flow| {
            Self::silent_after(source, self.scrape_interval, config).is_some_and(|limit| flow.quiet_for > limit)
        })
    }

    /// If a source has stopped since the last call, the event time at which that could first be said.
    pub(crate) fn newly_silent(&mut self, config: &ClusterConfig) -> Option<Timestamp> {
        let mut latest = None;
        for (source, flow) in self.flows.iter_mut().filter(|(_, flow)| flow.quiet_for > 0 && !flow.was_silent) {
            if let Some(limit) =
                Self::silent_after(*source, self.scrape_interval, config).filter(|limit| flow.quiet_for > *limit)
            {
                flow.was_silent = true;
                latest = latest.max(Some(flow.newest + limit));
            }
        }
        latest
    }

    /// Whether input has come, and none of it could be used.
    pub(crate) fn has_only_unjudged(&self) -> bool {
        self.flows.is_empty() && !self.unjudged.is_empty()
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
        } else if !outcomes.is_empty() || self.unjudged().any(|(lost, ..)| lost == source) {
            SourceState::Partial
        } else if self.is_configured(source) {
            SourceState::Available
        } else {
            SourceState::NotConfigured
        }
    }
}

//! The health of a cluster's sources: what arrives, what has gone quiet, and what collectors say of themselves.

mod recorded;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::record::ToolStatus;
use sigtag_proto::vocabulary::{Outcome, Source, SourceState};

pub(crate) use self::recorded::Health;

const MINUTE: Millis = 60_000;
/// A failure that its tool does not repeat is forgotten after this long.
const TROUBLE_LASTS: Millis = 15 * MINUTE;
const MAX_TOOLS: usize = 32;
/// A smaller lead is a scrape's own duration, or clocks that differ harmlessly.
const AHEAD_BY: Millis = 90_000;
const STEADY_FOR: Millis = 2 * MINUTE;

/// The sources that a report lists.
pub(crate) const DATA_SOURCES: [Source; 5] =
    [Source::Metrics, Source::Logs, Source::SlowQuery, Source::TopSql, Source::Events];

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Flow {
    /// The oldest and the newest event time.
    pub oldest: Millis,
    pub newest: Millis,
    /// For how much arrival time nothing has come.
    pub quiet_for: Millis,
    pub items: u64,
    was_silent: bool,
}

/// A run of input that was dated after its arrival.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lead {
    pub by: Millis,
    pub since: Millis,
    last: Millis,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sources {
    flows: BTreeMap<Source, Flow>,
    /// Each tool's latest word on a source, and its time.
    tools: BTreeMap<(Source, String), (Millis, ToolStatus)>,
    leads: BTreeMap<Source, Lead>,
    past: recorded::Past,
}

/// How long a source may be quiet. Slow queries and events are rare, so their quiet says nothing.
pub(crate) fn patience(source: Source, step: Millis) -> Option<Millis> {
    let minutes = match source {
        Source::Metrics => 3,
        Source::TopSql => 10,
        Source::Logs => 30,
        Source::SlowQuery | Source::Events | Source::ToolStatus => return None,
    };
    Some((minutes * MINUTE).max(3 * step))
}

impl Sources {
    pub fn flow(&self, source: Source) -> Option<&Flow> {
        self.flows.get(&source)
    }

    pub fn saw(&mut self, source: Source, at: Millis, items: u64) {
        let flow = self.flows.entry(source).or_insert(Flow { oldest: at, newest: at, ..Flow::default() });
        let (oldest, newest) = (flow.oldest.min(at), flow.newest.max(at));
        *flow = Flow { oldest, newest, quiet_for: 0, items: flow.items + items, was_silent: false };
    }

    pub fn pass_time(&mut self, elapsed: Millis, clock: Millis) {
        self.flows.values_mut().for_each(|flow| flow.quiet_for += elapsed);
        let ended = self.leads.extract_if(.., |_, lead| clock - lead.last > STEADY_FOR);
        ended.for_each(|(source, lead)| self.past.note_lead(source, lead));
    }

    /// Notes how far the newest item of a batch was dated after its arrival.
    pub fn compare_clocks(&mut self, source: Source, at: Millis, arrival: Millis, step: Millis) {
        let by = at.saturating_sub(arrival);
        if by > AHEAD_BY.max(step) {
            let lead = self.leads.entry(source).or_insert(Lead { by, since: arrival, last: arrival });
            (lead.by, lead.last) = (by, arrival);
        }
    }

    pub fn steady_leads(&self) -> impl Iterator<Item = (Source, &Lead)> {
        self.leads.iter().filter(|(_, lead)| lead.last - lead.since >= STEADY_FOR).map(|(source, lead)| (*source, lead))
    }

    pub fn report_status(&mut self, at: Millis, status: ToolStatus) {
        let key = (status.source, status.tool.clone());
        let is_news = self.tools.get(&key).map_or(self.tools.len() < MAX_TOOLS, |(known, _)| *known <= at);
        if is_news {
            self.past.note_status(at, &status);
            self.tools.insert(key, (at, status));
        }
    }

    pub fn troubles(&self, now: Millis) -> impl Iterator<Item = &(Millis, ToolStatus)> {
        self.tools.values().filter(move |(at, status)| status.outcome != Outcome::Ok && now - at <= TROUBLE_LASTS)
    }

    /// Whether a source that flowed has stopped.
    pub fn is_silent(&self, source: Source, step: Millis) -> bool {
        self.flow(source).zip(patience(source, step)).is_some_and(|(flow, patience)| flow.quiet_for > patience)
    }

    /// If a source has stopped since the last call, the event time at which that could first be said.
    pub fn newly_silent(&mut self, step: Millis) -> Option<Millis> {
        let stopped = self.flows.iter_mut().filter_map(|(source, flow)| {
            let patience = patience(*source, step).filter(|patience| flow.quiet_for > *patience)?;
            (!std::mem::replace(&mut flow.was_silent, true)).then_some(flow.newest + patience)
        });
        stopped.max()
    }

    pub fn is_configured(&self, source: Source) -> bool {
        self.flows.contains_key(&source) || self.tools.keys().any(|(own, _)| *own == source)
    }

    pub fn state(&self, source: Source, now: Millis, step: Millis) -> SourceState {
        // One query of many can fail. While samples keep coming, metrics are incomplete and no worse.
        let is_overtaken =
            |at: Millis| source == Source::Metrics && self.flow(source).is_some_and(|flow| flow.newest > at);
        let troubles = self.troubles(now).filter(|(_, status)| status.source == source);
        let outcomes = troubles.map(|(at, status)| if is_overtaken(*at) { Outcome::Partial } else { status.outcome });
        let outcomes: Vec<Outcome> = outcomes.collect();
        match outcomes {
            own if own.contains(&Outcome::Failed) => SourceState::Failed,
            own if own.contains(&Outcome::Empty) || self.is_silent(source, step) => SourceState::Missing,
            own if !own.is_empty() => SourceState::Partial,
            _ if self.is_configured(source) => SourceState::Available,
            _ => SourceState::NotConfigured,
        }
    }
}

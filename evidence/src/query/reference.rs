//! Parses an `evidence_ref` into the operation that gives the data behind it.

use sigtag_proto::{BACKGROUND, Level, Source, Timestamp, Window, incident_lead, signal_ref};
use sigtag_tagger::Snapshot;
use sigtag_tagger::manifest::spec::Fact;
use sigtag_tagger::report::{LINES_REF, SOURCES_REF, STATEMENTS_REF};
use sigtag_tagger::signals::SignalState;

use super::contract::{Channel, Operator};
use super::error::{QueryError, invalid, no_such};
use super::operations::{EventList, LogSlice, Operation, Ranking, Target, component_named, tags_in};

pub const PLANS_REF: &str = "slow_query/plans";
pub const NODES_REF: &str = "topology/nodes";
const CHANGEFEEDS_REF: &str = "topology/changefeeds";
const EVENTS_REF: &str = "events/list";

/// These resolve in any window, whatever its report cites.
pub const STANDING_REFS: [&str; 7] =
    [STATEMENTS_REF, PLANS_REF, LINES_REF, EVENTS_REF, NODES_REF, CHANGEFEEDS_REF, SOURCES_REF];

/// What a reference stands for.
pub(super) struct Referenced<'a> {
    pub channel: Channel,
    pub operator: Operator,
    pub operation: Operation,
    pub target: Target<'a>,
}

pub(super) fn parse<'a>(cluster: &'a Snapshot, reference: &'a str) -> Result<Referenced<'a>, QueryError> {
    let (source, name) = reference.split_once('/').unwrap_or((reference, ""));
    if let Some(state) = cluster.signals.get(name)
        && cluster.definition(state).source().as_str() == source
    {
        return Ok(of_signal(cluster, state));
    }
    let is_about_input =
        Fact::parse(name).is_some() && cluster.manifest().sources().iter().any(|known| known.as_str() == source);
    // A standing reference has two parts, and some take more.
    let (standing, rest) = match reference.match_indices('/').nth(1) {
        Some((slash, _)) => (&reference[..slash], Some(&reference[slash + 1..])),
        None => (reference, None),
    };
    let mut target = Target::default();
    let (channel, operator, operation) = match (standing, rest) {
        (STATEMENTS_REF, node) => {
            target.node = node.map(Into::into);
            (Channel::WorkloadQuery, Operator::TopkRank, Operation::Statements)
        }
        (PLANS_REF, digest) => {
            target.sql_digest = digest;
            (Channel::WorkloadQuery, Operator::DecodePlan, Operation::Plans)
        }
        (LINES_REF, None) => (Channel::Logs, Operator::LogSlice, Operation::LogSlice(LogSlice::grouped(Level::Debug))),
        (LINES_REF, Some(rest)) => {
            let (component, about) = rest.split_once('/').map_or((rest, None), |(first, rest)| (first, Some(rest)));
            target.component = Some(component_named(cluster, component)?);
            match about {
                Some(node) if cluster.nodes.get(node).is_some() => target.node = Some(node.into()),
                _ => target.changefeed = about,
            }
            (Channel::Logs, Operator::LogSlice, Operation::LogSlice(LogSlice::grouped(Level::Warn)))
        }
        (EVENTS_REF, None) => (Channel::ChangeEvent, Operator::EventList, Operation::Events(EventList::ALL)),
        (NODES_REF, None) => (Channel::TopologyState, Operator::DetailLookup, Operation::Topology),
        (CHANGEFEEDS_REF, None) => (Channel::TaskState, Operator::DetailLookup, Operation::Changefeeds),
        _ if reference == SOURCES_REF || is_about_input => {
            (Channel::CollectionState, Operator::DetailLookup, Operation::Collection)
        }
        _ => return refuse(cluster, reference),
    };
    Ok(Referenced { channel, operator, operation, target })
}

/// A signal of metrics stands for its series, and any other for the records that it counts.
fn of_signal<'a>(cluster: &Snapshot, state: &'a SignalState) -> Referenced<'a> {
    let (channel, operator, operation) = match cluster.definition(state).source() {
        Source::Metrics | Source::ToolStatus => {
            (Channel::Metrics, Operator::SeriesWindow, Operation::Series(Ranking::DEFAULT))
        }
        Source::Logs => (Channel::Logs, Operator::LogSlice, Operation::LogSlice(LogSlice::grouped(Level::Debug))),
        Source::Events => (Channel::ChangeEvent, Operator::EventList, Operation::Events(EventList::ALL)),
        source if cluster.manifest().statement_sources().contains(&source) => {
            (Channel::WorkloadQuery, Operator::TopkRank, Operation::Statements)
        }
        source => (Channel::Logs, Operator::LogSlice, Operation::Records(source)),
    };
    Referenced { channel, operator, operation, target: Target { signal: Some(state), ..Target::default() } }
}

fn refuse<T>(cluster: &Snapshot, reference: &str) -> Result<T, QueryError> {
    if reference.contains("#/") {
        return invalid("a pointer to a row belongs in a conclusion: ask without `#` and what follows it");
    }
    if let Some(tag) = cluster.tags.since(Timestamp::EPOCH).filter(|tag| tag.id == reference).last() {
        return invalid(format!("`{reference}` is a tag: its evidence_ref is `{}`", tag.evidence_ref()));
    }
    let signals = cluster.signals.iter().map(|state| signal_ref(cluster.definition(state).source(), &state.name));
    Err(no_such("evidence_ref", reference, STANDING_REFS.map(Into::into).into_iter().chain(signals)))
}

/// The time before a window from which the report on it may have taken data under a reference.
pub(super) struct Background {
    pub window: Window,
    /// The report surely has, because it shows a tag that was over before the window began.
    pub is_certain: bool,
}

pub(super) fn background(cluster: &Snapshot, reference: &str, window: Window) -> Option<Background> {
    let lead = Window::new(window.start - incident_lead(cluster.step()), window.start - 1);
    let is_below = |standing| reference.strip_prefix(standing).is_some_and(|rest| rest.starts_with('/'));
    let starts_with_incident = || cluster.incidents.iter().any(|incident| incident.started_at == window.start);
    if is_below(STATEMENTS_REF) || is_below(LINES_REF) || (reference == STATEMENTS_REF && starts_with_incident()) {
        return Some(Background { window: lead, is_certain: false });
    }
    let tags: Vec<_> = tags_in(cluster, window.with_lead(BACKGROUND))
        .filter(|tag| tag.started_at < window.start && tag.evidence_ref() == reference)
        .collect();
    let start = tags.iter().map(|tag| tag.started_at.max(tag.last_seen.min(window.start) - BACKGROUND)).min()?;
    Some(Background {
        window: Window::new(start.max(Timestamp::EPOCH).min(lead.end), lead.end),
        is_certain: tags.iter().any(|tag| tag.last_seen < window.start),
    })
}

//! Parses an `evidence_ref` into the operation that gives the data behind it.

use sigtag_proto::{BACKGROUND, Level, Source, Timestamp, Window, incident_lead, signal_ref};
use sigtag_tagger::Snapshot;
use sigtag_tagger::manifest::spec::Fact;
use sigtag_tagger::report::{LINES_REF, SOURCES_REF, STATEMENTS_REF};

use super::error::{QueryError, invalid, no_such};
use super::operations::{LogSlice, Operation, Ranking, Target, component_named, tags_in};

pub const PLANS_REF: &str = "slow_query/plans";
pub const NODES_REF: &str = "topology/nodes";
const CHANGEFEEDS_REF: &str = "topology/changefeeds";
const EVENTS_REF: &str = "events/list";

/// These resolve in any window, whatever its report cites.
pub const STANDING_REFS: [&str; 7] =
    [STATEMENTS_REF, PLANS_REF, LINES_REF, EVENTS_REF, NODES_REF, CHANGEFEEDS_REF, SOURCES_REF];

pub(super) fn parse<'a>(cluster: &'a Snapshot, reference: &'a str) -> Result<(Operation, Target<'a>), QueryError> {
    let (source, name) = reference.split_once('/').unwrap_or((reference, ""));
    if let Some(state) = cluster.signals.get(name)
        && cluster.definition(state).source().as_str() == source
    {
        let operation = of_signal(cluster, cluster.definition(state).source());
        return Ok((operation, Target { signal: Some(state), ..Target::default() }));
    }
    let is_about_input =
        Fact::parse(name).is_some() && cluster.manifest().sources().iter().any(|known| known.as_str() == source);
    // A standing reference has two parts, and some take more.
    let (standing, rest) = match reference.match_indices('/').nth(1) {
        Some((slash, _)) => (&reference[..slash], Some(&reference[slash + 1..])),
        None => (reference, None),
    };
    let mut target = Target::default();
    let operation = match (standing, rest) {
        (STATEMENTS_REF, node) => {
            target.node = node.map(Into::into);
            Operation::Statements
        }
        (PLANS_REF, digest) => {
            target.sql_digest = digest;
            Operation::Plans
        }
        (LINES_REF, None) => Operation::LogSlice(LogSlice::grouped(Level::Debug)),
        (LINES_REF, Some(rest)) => {
            let (component, about) = rest.split_once('/').map_or((rest, None), |(first, rest)| (first, Some(rest)));
            target.component = Some(component_named(cluster, component)?);
            match about {
                Some(node) if cluster.nodes.get(node).is_some() => target.node = Some(node.into()),
                _ => target.changefeed = about,
            }
            Operation::LogSlice(LogSlice::grouped(Level::Warn))
        }
        (EVENTS_REF, None) => Operation::Events { kinds: Vec::new() },
        (NODES_REF, None) => Operation::Topology,
        (CHANGEFEEDS_REF, None) => Operation::Changefeeds,
        _ if reference == SOURCES_REF || is_about_input => Operation::Collection,
        _ => return refuse(cluster, reference),
    };
    Ok((operation, target))
}

/// A signal of metrics stands for its series, and any other for the records that it counts.
fn of_signal(cluster: &Snapshot, source: Source) -> Operation {
    match source {
        Source::Metrics | Source::ToolStatus => Operation::Series(Ranking::DEFAULT),
        Source::Logs => Operation::LogSlice(LogSlice::grouped(Level::Debug)),
        Source::Events => Operation::Events { kinds: Vec::new() },
        source if cluster.manifest().statement_sources().contains(&source) => Operation::Statements,
        source => Operation::Records(source),
    }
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

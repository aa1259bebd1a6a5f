//! Turns an `evidence_ref` into the query that gives the data behind it.

use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Source, TimeScope};

use super::answer::{Answer, Status};
use super::contract::{Channel, Operator};
use super::request::{Query, advice};
use super::{Data, QueryError, ask, invalid, with_view};
use crate::cluster::View;
use crate::manifest::spec::Fact;
use crate::time::BACKGROUND;
use crate::time::Window;

/// These resolve in any window, whatever its report cites.
pub(crate) const STANDING_REFS: [&str; 7] = [
    "slow_query/statements",
    "slow_query/plans",
    "logs/lines",
    "events/list",
    "topology/nodes",
    "topology/changefeeds",
    "tool_status/sources",
];

pub(crate) fn statements_ref(node: Option<&str>) -> String {
    Vec::from_iter(["slow_query/statements"].into_iter().chain(node)).join("/")
}

pub(crate) fn lines_ref(component: Component, about: Option<&str>) -> String {
    Vec::from_iter(["logs/lines", component.as_str()].into_iter().chain(about)).join("/")
}

fn of(channel: Channel, operator: Operator) -> Query {
    Query { channel: Some(channel), operator: Some(operator), ..Query::default() }
}

impl View<'_> {
    fn query_behind(&self, reference: &str) -> Result<Query, QueryError> {
        let (source, name) = reference.split_once('/').unwrap_or((reference, ""));
        let state = self.cluster.signals.get(name).filter(|state| self.definition(state).source().as_str() == source);
        if let Some(state) = state {
            let query = match self.definition(state).source() {
                Source::Logs => Query { group: Some(true), ..of(Channel::Logs, Operator::LogSlice) },
                Source::SlowQuery | Source::TopSql => of(Channel::WorkloadQuery, Operator::TopkRank),
                Source::Events => of(Channel::ChangeEvent, Operator::EventList),
                Source::Metrics | Source::ToolStatus => of(Channel::Metrics, Operator::SeriesWindow),
            };
            return Ok(Query { signal: Some(name.into()), ..query });
        }
        let (name, rest) = name.split_once('/').map_or((name, None), |(name, rest)| (name, Some(rest)));
        Ok(match (source, name, rest) {
            ("slow_query", "statements", node) => {
                Query { instance_id: node.map(String::from), ..of(Channel::WorkloadQuery, Operator::TopkRank) }
            }
            ("slow_query", "plans", digest) => {
                Query { sql_digest: digest.map(String::from), ..of(Channel::WorkloadQuery, Operator::DecodePlan) }
            }
            ("logs", "lines", rest) => {
                let mut parts = rest.into_iter().flat_map(|rest| rest.splitn(2, '/')).map(String::from);
                let (component, about) = (parts.next(), parts.next());
                let is_node = about.as_deref().is_some_and(|name| self.cluster.nodes.get(name).is_some());
                let (instance_id, changefeed_id) = if is_node { (about, None) } else { (None, about) };
                let (level, group) = (component.as_ref().map(|_| "warn".into()), Some(true));
                Query { component, instance_id, changefeed_id, level, group, ..of(Channel::Logs, Operator::LogSlice) }
            }
            ("events", "list", None) => of(Channel::ChangeEvent, Operator::EventList),
            ("topology", "nodes", None) => of(Channel::TopologyState, Operator::DetailLookup),
            ("topology", "changefeeds", None) => of(Channel::TaskState, Operator::DetailLookup),
            ("tool_status", "sources", None) => of(Channel::CollectionState, Operator::DetailLookup),
            (_, name, None) if Source::parse(source).is_some() && Fact::parse(name).is_some() => {
                of(Channel::CollectionState, Operator::DetailLookup)
            }
            _ if reference.contains("#/") => {
                return invalid("a pointer to a row belongs in a conclusion: ask without `#` and what follows it");
            }
            _ => {
                if let Some(tag) = self.cluster.tags.since(0).filter(|tag| tag.id == reference).last() {
                    return invalid(format!("`{reference}` is a tag: its evidence_ref is `{}`", tag.evidence_ref()));
                }
                let signals = self.cluster.signals.iter();
                let signals = signals.map(|state| format!("{}/{}", self.definition(state).source(), state.name));
                let known = STANDING_REFS.map(String::from).into_iter().chain(signals);
                return invalid(format!("there is no evidence_ref `{reference}`{}", advice(reference, known)));
            }
        })
    }

    /// The time before the window from which a report on it may have taken data under this reference, and whether it
    /// surely has: a tag that was over before the window began is shown as background.
    fn before(&self, reference: &str, window: Window) -> Option<(Window, bool)> {
        let lead = Window { start: window.start - 2 * self.step(), end: window.start - 1 };
        let is_an_incidents = || self.cluster.incidents.iter().any(|own| own.started_at == window.start);
        if reference == "slow_query/statements" && is_an_incidents() {
            return Some((lead, false));
        }
        if reference.starts_with("slow_query/statements/") || reference.starts_with("logs/lines/") {
            return Some((lead, false));
        }
        let tags = self.tags_in(Window { start: window.start - BACKGROUND, ..window });
        let tags: Vec<_> =
            tags.filter(|tag| tag.started_at < window.start && tag.evidence_ref() == reference).collect();
        let start = tags.iter().map(|tag| tag.started_at.max(tag.last_seen.min(window.start) - BACKGROUND)).min()?;
        Some((Window { start: start.clamp(0, lead.end), ..lead }, tags.iter().any(|tag| tag.last_seen < window.start)))
    }
}

pub(super) fn resolve(data: &impl Data, cluster: &str, given: &Query) -> Result<Answer, QueryError> {
    let reference = given.evidence_ref.as_deref().unwrap_or_default();
    let (query, before) = with_view(data, cluster, |view| {
        let window = view.window_of(given.start.as_deref(), given.end.as_deref())?;
        let (start, end) = (Some(rfc3339(window.start)), Some(rfc3339(window.end)));
        let own = Query { evidence_ref: None, start, end, ..given.clone() };
        Ok((view.query_behind(reference)?.with(own.fields())?, view.before(reference, window)))
    })?;
    let mut answer = ask(data, cluster, &query)?;
    let is_anchored = query.at.is_some() || query.event.is_some();
    if let Some((before, _)) = before.filter(|(_, is_sure)| !is_anchored && (*is_sure || answer.rows.is_empty())) {
        let (start, end) = (Some(rfc3339(before.start)), Some(rfc3339(before.end)));
        let mut earlier = ask(data, cluster, &Query { start, end, ..query })?;
        earlier.rows.retain(|row| !row.contains_key("state") && !answer.rows.contains(row));
        if !earlier.rows.is_empty() {
            earlier
                .rows
                .iter_mut()
                .for_each(|row| drop(row.insert("time_scope".into(), TimeScope::Background.as_str().into())));
            answer.notes.push("rows marked as background are from before the window, and support nothing in it".into());
            answer.status = if answer.error.is_some() { Status::PartialWithError } else { Status::Ok };
            answer.omitted += earlier.omitted;
            answer.rows.append(&mut earlier.rows);
        }
    }
    Ok(answer)
}

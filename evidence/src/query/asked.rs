//! Checks a query against its cluster, fills in its facets and its window, and hands it to its operator.

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use sigtag_proto::Millis;
use sigtag_proto::time::{self, rfc3339};
use sigtag_proto::vocabulary::Component;

use super::answer::{Answer, Found, Status, Trouble};
use super::contract::{CONTRACTS, Channel, Contract, Offer, Operator, ReturnShape, Scope, TimeContract};
use super::lines::is_of_kind;
use super::request::{Compare, EXAMPLE, Query, advice};
use super::stored::Need;
use super::{QueryError, Selection, invalid};
use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::manifest::Signal;
use crate::records::Gap;
use crate::tables::Table;
use crate::time::Window;
use crate::time::step_end;

pub(super) const MAX_ROWS: usize = 500;
const AROUND_AN_EVENT: Millis = 5 * 60_000;
/// The years 1970 to 9000.
const PLAUSIBLE: Window = Window { start: 0, end: 221_845_392_000_000 };
const TAKEN_BY_ALL: [&str; 14] = [
    "sub_query_template",
    "cluster_id",
    "channel",
    "scope",
    "operator",
    "time_contract",
    "return_shape",
    "start",
    "end",
    "at",
    "event",
    "before",
    "after",
    "limit",
];

/// A query that can be answered.
pub(super) struct Asked {
    pub query: Query,
    pub contract: Contract,
    pub window: Window,
    /// The instance that `instance_id` stands for.
    pub node: Option<String>,
    pub component: Option<Component>,
    /// Why there is nothing to look up.
    lack: Option<Gap>,
}

pub(super) fn checked(window: Window) -> Result<Window, QueryError> {
    match window {
        Window { start, end } if !PLAUSIBLE.holds(start) || !PLAUSIBLE.holds(end) => {
            invalid("give times between the years 1970 and 9000")
        }
        Window { start, end } if start > end => {
            invalid(format!("give a start that is before the end: {} is after {}", rfc3339(start), rfc3339(end)))
        }
        _ => Ok(window),
    }
}

fn span(name: &str, text: Option<&str>) -> Result<Millis, QueryError> {
    match text.map(str::parse::<SignedDuration>) {
        None => Ok(AROUND_AN_EVENT),
        Some(Ok(span)) if (0..=PLAUSIBLE.end / 1000).contains(&span.as_secs()) => Ok(span.as_secs() * 1000),
        Some(_) => invalid(format!("`{name}` is a span such as 90s, 10m or 2h")),
    }
}

impl<'a> View<'a> {
    fn time(&self, name: &str, text: Option<&str>) -> Result<Option<Millis>, QueryError> {
        let zone = || TimeZone::get(&self.setup.settings.timezone).unwrap_or(TimeZone::UTC);
        let at = text.map(|text| time::parse(text, &zone())).transpose();
        let at = at.or_else(|error| invalid(format!("`{name}`: {error}; write it like 2026-05-21T10:04:00Z")))?;
        at.map(|at| Ok(checked(Window::at(at))?.start)).transpose()
    }

    /// Without an end it runs to the latest step, and without any time it is the present report's.
    pub(super) fn window_of(&self, start: Option<&str>, end: Option<&str>) -> Result<Window, QueryError> {
        match (self.time("start", start)?, self.time("end", end)?) {
            (None, None) => Ok(self.present_window()),
            (None, Some(_)) => invalid("give a `start` with the `end`"),
            (Some(start), end) => checked(Window { start, end: end.unwrap_or(self.now().max(start)) }),
        }
    }

    pub(super) fn check_cluster(&self, named: Option<&str>) -> Result<(), QueryError> {
        match named.filter(|id| *id != self.cluster.id) {
            Some(id) => {
                invalid(format!("`cluster_id` is `{id}`, but `{}` was asked: make them agree", self.cluster.id))
            }
            None => Ok(()),
        }
    }

    pub(super) fn signal_named(&self, name: &str) -> Result<&'a SignalState, QueryError> {
        let signals = &self.cluster.signals;
        let names = || signals.iter().map(|state| &state.name);
        signals.get(name).map_or_else(|| invalid(format!("there is no signal `{name}`{}", advice(name, names()))), Ok)
    }
}

fn offer(query: &Query) -> Result<&'static Offer, QueryError> {
    let implied = match query.operator {
        Some(Operator::TopkRank) if query.signal.is_none() => Some(Channel::WorkloadQuery),
        Some(Operator::DetailLookup) if query.changefeed_id.is_some() || query.scope == Some(Scope::Changefeed) => {
            Some(Channel::TaskState)
        }
        None if query.kinds.is_some() => Some(Channel::ChangeEvent),
        None if query.signal.is_some() => Some(Channel::Metrics),
        _ => None,
    };
    let channel = query.channel.or(implied);
    let on_channel = || CONTRACTS.iter().filter(|offer| channel.is_none_or(|own| own == offer.channel));
    let fitting = on_channel().find(|offer| query.operator.is_none_or(|own| own == offer.operator));
    match fitting {
        Some(offer) if channel.is_some() || query.operator.is_some() => Ok(offer),
        // Whatever is asked of a channel that we lack has one answer.
        None if channel == Some(Channel::Profile) => Ok(on_channel().next().expect("the channel has an offer")),
        _ => {
            let pairs: Vec<_> = on_channel().map(|offer| format!("{} {}", offer.channel, offer.operator)).collect();
            invalid(format!("give a `channel` and an `operator` as in {EXAMPLE}, out of: {}", pairs.join(", ")))
        }
    }
}

/// What a signal's series are about.
pub(super) fn scope_of(signal: &Signal) -> Scope {
    match signal.spec.by.as_str() {
        "cluster" => Scope::Cluster,
        "digest" => Scope::SqlDigest,
        "changefeed" => Scope::Changefeed,
        _ => Scope::Instance,
    }
}

fn scope(query: &Query, offer: &Offer, signal: Option<&Signal>) -> Result<Scope, QueryError> {
    let of_signal = signal.filter(|_| offer.fields.contains(&"aggregate")).map(scope_of);
    let allowed = match of_signal {
        Some(Scope::Instance) => &[Scope::Instance, Scope::Store, Scope::Node],
        Some(ref own) => std::slice::from_ref(own),
        None => offer.scopes,
    };
    let narrowed = [(&query.changefeed_id, Scope::Changefeed), (&query.instance_id, Scope::Instance)];
    let narrowed = narrowed.into_iter().find(|(name, scope)| name.is_some() && allowed.contains(scope));
    match query.scope {
        None => Ok(narrowed.map_or(allowed[0], |(_, scope)| scope)),
        Some(scope) if allowed.contains(&scope) || matches!(scope, Scope::Table | Scope::Region) => Ok(scope),
        Some(scope) => {
            let allowed: Vec<_> = allowed.iter().map(Scope::to_string).collect();
            invalid(format!("this query has no scope `{scope}`: use {}, or leave it out", allowed.join(" or ")))
        }
    }
}

fn time_contract(query: &Query, offer: &Offer) -> Result<TimeContract, QueryError> {
    let is_around = query.event.is_some() || query.before.is_some() || query.after.is_some();
    let implied = match query {
        Query { compare: Some(_), .. } => TimeContract::AlignedCompare,
        _ if is_around => TimeContract::EventWindow,
        Query { at: Some(_), .. } => TimeContract::Point,
        _ => TimeContract::Window,
    };
    let has_anchor = query.event.is_some() || query.at.is_some();
    match query.time_contract.unwrap_or(implied) {
        own if (is_around || own == TimeContract::EventWindow) && !has_anchor => {
            invalid("a window around something needs `event`, a kind of event, or `at`, a time")
        }
        TimeContract::AlignedCompare if !offer.fields.contains(&"compare") => {
            invalid("only a signal can be compared with an earlier day: use series_window or topk_rank with a `signal`")
        }
        TimeContract::Point if query.at.is_none() && query.start.is_some() => {
            invalid("the time contract `point` takes `at`, not `start` and `end`")
        }
        // A template or a contract says `window` before the query narrows it.
        TimeContract::Window => Ok(implied),
        own => Ok(own),
    }
}

impl Asked {
    pub fn new(view: View, mut query: Query) -> Result<Self, QueryError> {
        view.check_cluster(query.cluster_id.as_deref())?;
        let offer = offer(&query)?;
        let is_taken = |key: &str| TAKEN_BY_ALL.contains(&key) || offer.fields.contains(&key);
        if let Some(key) = query.fields().keys().find(|key| !is_taken(key)) {
            let taken = [offer.fields, &["limit"]].concat().join(", ");
            return invalid(format!("{} {} takes no `{key}`: it takes {taken}", offer.channel, offer.operator));
        }
        if query.return_shape.is_some_and(|own| ![offer.return_shape, ReturnShape::PartialWithError].contains(&own)) {
            return invalid(format!("{} returns {}: correct `return_shape`", offer.operator, offer.return_shape));
        }
        if query.limit.is_some_and(|limit| !(1..=MAX_ROWS).contains(&limit)) {
            return invalid(format!("`limit` is from 1 to {MAX_ROWS}"));
        }
        for (name, digest) in [("sql_digest", &query.sql_digest), ("plan_digest", &query.plan_digest)] {
            if digest.as_deref().is_some_and(|own| own.is_empty() || own == "DIGEST") {
                return invalid(format!("give `{name}` a digest that workload_query topk_rank lists"));
            }
        }
        let signal = query.signal.as_deref().map(|name| view.signal_named(name)).transpose()?;
        let signal = signal.map(|state| view.definition(state));
        let (scope, time_contract) = (scope(&query, offer, signal)?, time_contract(&query, offer)?);
        if time_contract == TimeContract::AlignedCompare {
            query.compare.get_or_insert(Compare::Yesterday);
        }
        let component = query.component.as_deref().map(|name| {
            let known = Component::SERVERS.map(Component::as_str).join(", ");
            Component::parse(name).map_or_else(|| invalid(format!("there is no component `{name}`: use {known}")), Ok)
        });
        let component = component.transpose()?;
        let node = query.instance_id.as_deref().map(|name| {
            let likely = component.or(signal.map(|own| own.spec.component)).into_iter().chain(Component::SERVERS);
            let mut names = likely.map(|component| view.cluster.nodes.resolve(name, component));
            names.find(|own| view.cluster.nodes.get(own).is_some()).map_or(name.into(), |own| own.to_string())
        });
        let Offer { channel, operator, return_shape, .. } = *offer;
        let contract = Contract { channel, scope, operator, time_contract, return_shape };
        let lack = match (channel, scope) {
            (Channel::Profile, _) => Some("sigtag receives no profiles: take one from the node or from TiDB Dashboard"),
            (_, Scope::Table | Scope::Region) => {
                Some("sigtag keeps nothing by region or table: ask by instance or statement, or see PD's hot regions")
            }
            _ => None,
        };
        let lack = lack.map(|message| Gap::new(false, "channel_unavailable", message));
        let window = view.window_of(query.start.as_deref(), query.end.as_deref())?;
        let mut asked = Self { query, contract, window, node, component, lack };
        asked.anchor(view)?;
        Ok(asked)
    }

    /// Moves the window to the time or the event that the query names.
    fn anchor(&mut self, view: View) -> Result<(), QueryError> {
        let query = &self.query;
        let mut at = view.time("at", query.at.as_deref())?;
        if let Some(kind) = &query.event {
            let events = view.event_list(self.window);
            at = events.iter().rfind(|event| is_of_kind(&event.item.kind, kind)).map(|event| event.at);
            if at.is_none() {
                let message = format!("the window holds no event `{kind}`: widen it, or list its events");
                self.lack = Some(Gap::new(true, "no_such_event", message));
                return Ok(());
            }
        }
        let is_around = query.event.is_some() || query.before.is_some() || query.after.is_some();
        let is_point = self.contract.time_contract == TimeContract::Point;
        self.window = match at.or(view.cluster.data_through().filter(|_| is_point)) {
            Some(at) if is_around || self.contract.time_contract == TimeContract::EventWindow => checked(Window {
                start: at - span("before", query.before.as_deref())?,
                end: at + span("after", query.after.as_deref())?,
            })?,
            Some(at) if self.reads_signals() => Window::at(step_end(at, view.step())),
            Some(at) => Window { start: step_end(at, view.step()) - view.step(), end: step_end(at, view.step()) },
            None => self.window,
        };
        Ok(())
    }

    fn reads_signals(&self) -> bool {
        use {Channel as C, Operator as O};
        let Contract { channel, operator, .. } = self.contract;
        matches!((channel, operator), (C::Metrics | C::TaskState, _) | (C::SystemInfra, O::SeriesWindow | O::TopkRank))
    }

    pub fn limit(&self, default: usize) -> usize {
        self.query.limit.unwrap_or(default)
    }

    pub fn selection<'a>(&'a self, view: View<'a>) -> Selection<'a> {
        let state = self.query.signal.as_deref().and_then(|name| view.cluster.signals.get(name));
        Selection {
            node: self.node.as_deref(),
            subject: self.query.sql_digest.as_deref().or(self.query.changefeed_id.as_deref()),
            signal: state.map(|state| view.definition(state)),
        }
    }

    pub fn needs(&self, view: View) -> Vec<Need> {
        match self.contract.channel {
            _ if self.lack.is_some() => Vec::new(),
            Channel::WorkloadQuery => view.record_needs(&[Table::SlowQueries, Table::TopSql], self.window),
            Channel::Logs => view.record_needs(&[Table::LogEvents], self.window),
            _ if self.reads_signals() => {
                let earlier = self.query.compare.map(|compare| view.earlier(self.window, compare));
                let windows: Vec<Window> = earlier.into_iter().chain([self.window]).collect();
                match &self.query.signal {
                    Some(signal) => view.signal_need(signal, &windows).into_iter().collect(),
                    None => view.task_signals().filter_map(|state| view.signal_need(&state.name, &windows)).collect(),
                }
            }
            _ => Vec::new(),
        }
    }

    pub fn answer(&self, view: View) -> Result<Answer, QueryError> {
        let found = match (self.contract.channel, self.contract.operator) {
            _ if self.lack.is_some() => Found { gap: self.lack.clone(), ..Found::default() },
            (Channel::WorkloadQuery, Operator::DecodePlan) => self.plans(view),
            (Channel::WorkloadQuery, _) => self.statements(view)?,
            (Channel::Logs, _) => self.log_slice(view)?,
            (_, Operator::EventList) => self.events(view)?,
            (Channel::TopologyState, _) => self.topology(view),
            (Channel::CollectionState, _) => self.collection(view),
            (Channel::TaskState, Operator::DetailLookup) => self.changefeeds(view)?,
            _ => self.series(view)?,
        };
        // A node that has retired since may still have rows.
        let is_unknown = |name: &&str| view.cluster.nodes.get(name).is_none() && !self.reads_signals();
        if let Some(name) =
            self.node.as_deref().filter(is_unknown).filter(|_| found.rows.is_empty() && self.lack.is_none())
        {
            let names = view.cluster.nodes.iter().map(|(name, _)| name);
            return invalid(format!("there is no instance `{name}`{}", advice(name, names)));
        }
        let status = match (&found.gap, found.rows.is_empty()) {
            (None, false) => Status::Ok,
            (None, true) => Status::Empty,
            (Some(Gap { is_total: true, .. }), true) => Status::Failed,
            (Some(_), _) => Status::PartialWithError,
        };
        let is_lacking = status == Status::PartialWithError && found.rows.is_empty();
        let return_shape = if is_lacking { ReturnShape::PartialWithError } else { self.contract.return_shape };
        Ok(Answer {
            cluster: view.cluster.id.clone(),
            status,
            query_contract: Contract { return_shape, ..self.contract },
            start: rfc3339(self.window.start),
            end: rfc3339(self.window.end),
            rows: found.rows,
            omitted: found.omitted,
            error: found.gap.map(|gap| Trouble { code: gap.code.into(), message: gap.message }),
            notes: found.notes,
        })
    }
}

//! Checks a written query against its cluster, and parses it into an operation with a target and a window.

use itertools::Itertools;
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{Gap, GapCode};

use super::contract::{Channel, Contract, Operator, ReturnShape, Scope};
use super::error::{QueryError, invalid};
use super::operations::{Context, MAX_ROWS, OPERATORS, Operation, OperatorSpec, Target, scope_of};
use super::written::{EXAMPLE, Query};
use super::{reference, window};
use crate::archive::Archive;

/// A query that can be answered.
pub(super) struct ValidatedQuery<'a> {
    pub operation: Operation,
    pub context: Context<'a>,
    /// Why there is nothing to look up, so that the operation is not run.
    pub lack: Option<Gap>,
}

impl<'a> ValidatedQuery<'a> {
    /// `query` already has its template's fields.
    pub fn new(cluster: &'a Snapshot, archive: &'a dyn Archive, query: &'a Query) -> Result<Self, QueryError> {
        let referenced = query.evidence_ref.as_deref().map(|text| reference::parse(cluster, text)).transpose()?;
        check_cluster(cluster, query.cluster_id.as_deref())?;
        let (spec, mut operation, target) = match referenced {
            Some((operation, target)) => {
                let OperatorSpec { channel, operator, .. } = *operation.spec();
                // A channel or an operator beside a reference asks something else about the same target.
                let spec = find_spec(query.channel.or(Some(channel)), query.operator.or(Some(operator)))?;
                let is_overridden = (spec.channel, spec.operator) != (channel, operator);
                (spec, if is_overridden { spec.operation.clone() } else { operation }, target)
            }
            None => {
                let spec = find_spec(query.channel.or_else(|| implied_channel(query)), query.operator)?;
                (spec, spec.operation.clone(), Target::default())
            }
        };
        check_fields(query, spec)?;
        let target = target.narrowed_by(cluster, query)?;
        let OperatorSpec { channel, operator, return_shape, .. } = *spec;
        let (scope, time_contract) = (scope(cluster, query, spec, &target)?, window::time_contract(query, spec)?);

        let given = window::between(cluster, &query.start, &query.end)?;
        let anchored = window::anchored(cluster, query, time_contract, &operation, given)?;
        let lack = match &query.event {
            Some(kind) if anchored.is_none() => {
                let message = format!("the window holds no event `{kind}`: widen it, or list its events");
                Some(Gap::total(GapCode::NoSuchEvent, message))
            }
            _ => unavailable(channel, scope).map(|reason| Gap::partial(GapCode::ChannelUnavailable, reason)),
        };
        operation.read_options(cluster, query)?;
        let contract = Contract { channel, scope, operator, time_contract, return_shape };
        let context =
            Context { cluster, archive, contract, window: anchored.unwrap_or(given), target, limit: query.limit };
        Ok(Self { operation, context, lack })
    }
}

pub(super) fn check_cluster(cluster: &Snapshot, named: Option<&str>) -> Result<(), QueryError> {
    match named {
        Some(id) if cluster.id != id => {
            invalid(format!("`cluster_id` is `{id}`, but `{}` was asked: make them agree", cluster.id))
        }
        _ => Ok(()),
    }
}

fn unavailable(channel: Channel, scope: Scope) -> Option<&'static str> {
    match (channel, scope) {
        (Channel::Profile, _) => Some("sigtag receives no profiles: take one from the node or from TiDB Dashboard"),
        (_, Scope::Table | Scope::Region) => {
            Some("sigtag keeps nothing by region or table: ask by instance or statement, or see PD's hot regions")
        }
        _ => None,
    }
}

fn implied_channel(query: &Query) -> Option<Channel> {
    let is_about_changefeeds = query.changefeed_id.is_some() || query.scope == Some(Scope::Changefeed);
    match query.operator {
        Some(Operator::TopkRank) if query.signal.is_none() => Some(Channel::WorkloadQuery),
        Some(Operator::DetailLookup) if is_about_changefeeds => Some(Channel::TaskState),
        None if query.kinds.is_some() => Some(Channel::ChangeEvent),
        None if query.signal.is_some() => Some(Channel::Metrics),
        _ => None,
    }
}

/// The first of the operators that fits what is given.
fn find_spec(channel: Option<Channel>, operator: Option<Operator>) -> Result<&'static OperatorSpec, QueryError> {
    let on_channel = || OPERATORS.iter().filter(|spec| channel.is_none_or(|channel| channel == spec.channel));
    // Whatever is asked of a channel that we lack has one answer.
    let fits = |spec: &&OperatorSpec| {
        channel == Some(Channel::Profile) || operator.is_none_or(|operator| operator == spec.operator)
    };
    match on_channel().find(fits) {
        Some(spec) if channel.is_some() || operator.is_some() => Ok(spec),
        _ => {
            let pairs = on_channel().map(|spec| format!("{} {}", spec.channel, spec.operator)).join(", ");
            invalid(format!("give a `channel` and an `operator` as in {EXAMPLE}, out of: {pairs}"))
        }
    }
}

fn check_fields(query: &Query, spec: &OperatorSpec) -> Result<(), QueryError> {
    // A field that no operator lists, such as a facet or a time, is taken by all.
    let is_for_some = |field: &&str| OPERATORS.iter().any(|other| other.fields.contains(field));
    if let Some(field) = query.given().filter(is_for_some).find(|field| !spec.fields.contains(field)) {
        let taken = [spec.fields, &["limit"]].concat().join(", ");
        return invalid(format!("{} {} takes no `{field}`: it takes {taken}", spec.channel, spec.operator));
    }
    if query.return_shape.is_some_and(|shape| shape != spec.return_shape && shape != ReturnShape::PartialWithError) {
        return invalid(format!("{} returns {}: correct `return_shape`", spec.operator, spec.return_shape));
    }
    if query.limit.is_some_and(|limit| !(1..=MAX_ROWS).contains(&limit)) {
        return invalid(format!("`limit` is from 1 to {MAX_ROWS}"));
    }
    Ok(())
}

/// The scope that the query states, if its operator and signal allow it, or else the one that its target implies.
fn scope(cluster: &Snapshot, query: &Query, spec: &OperatorSpec, target: &Target) -> Result<Scope, QueryError> {
    let of_signal = target.signal.map(|state| scope_of(cluster.definition(state)));
    let allowed = match &of_signal {
        Some(Scope::Instance) if spec.operation.reads_signals() => &[Scope::Instance, Scope::Store, Scope::Node],
        Some(scope) if spec.operation.reads_signals() => std::slice::from_ref(scope),
        _ => spec.scopes,
    };
    match query.scope {
        None if target.changefeed.is_some() && allowed.contains(&Scope::Changefeed) => Ok(Scope::Changefeed),
        None if target.node.is_some() && allowed.contains(&Scope::Instance) => Ok(Scope::Instance),
        None => Ok(allowed[0]),
        Some(scope) if allowed.contains(&scope) || matches!(scope, Scope::Table | Scope::Region) => Ok(scope),
        Some(scope) => {
            invalid(format!("this query has no scope `{scope}`: use {}, or leave it out", allowed.iter().join(" or ")))
        }
    }
}

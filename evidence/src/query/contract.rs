//! The five facets that type a query, and the combinations of them that are offered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Defines an enum that is read, written and shown in snake case.
macro_rules! facet {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[schemars(inline)]
        pub enum $name {
            $($(#[$meta])* $variant),+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(serde_json::json!(self).as_str().unwrap_or_default())
            }
        }
    };
}
pub(super) use facet;

facet!(Channel {
    Metrics,
    WorkloadQuery,
    Logs,
    ChangeEvent,
    TopologyState,
    TaskState,
    CollectionState,
    SystemInfra,
    Profile,
});

facet!(Scope {
    Cluster,
    Instance,
    Store,
    Node,
    SqlDigest,
    PlanDigest,
    #[serde(alias = "task", alias = "changefeed/task")]
    Changefeed,
    #[serde(alias = "index", alias = "table/index")]
    Table,
    Region,
});

facet!(Operator { SeriesWindow, TopkRank, DetailLookup, DecodePlan, LogSlice, EventList, ProfileSnapshot });

facet!(TimeContract { Point, Window, EventWindow, AlignedCompare });

facet!(ReturnShape { Timeseries, TableRows, StructuredBlob, LogRecords, ArtifactLink, PartialWithError });

/// What a query turned out to be, with every facet filled in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Contract {
    pub channel: Channel,
    pub scope: Scope,
    pub operator: Operator,
    pub time_contract: TimeContract,
    pub return_shape: ReturnShape,
}

/// An operator on a channel.
#[derive(Debug)]
pub struct Offer {
    pub channel: Channel,
    pub operator: Operator,
    pub return_shape: ReturnShape,
    /// The first is the default, unless the query's filters say otherwise.
    pub scopes: &'static [Scope],
    /// The fields that it takes, beside facets, times and `limit`.
    pub fields: &'static [&'static str],
}

pub const CONTRACTS: &[Offer] = {
    use Scope::*;
    const ANY: &[Scope] = &[Instance, Store, Node, Cluster, SqlDigest, Changefeed];
    const PLACES: &[Scope] = &[Cluster, Instance, Store, Node];
    const OF_SIGNAL: &[&str] =
        &["signal", "instance_id", "changefeed_id", "sql_digest", "aggregate", "order", "compare"];
    const OF_EVENTS: &[&str] = &["kinds", "instance_id", "signal"];
    const OF_STATEMENT: &[&str] = &["sql_digest", "plan_digest", "instance_id"];
    const fn offer(
        (channel, operator, return_shape): (Channel, Operator, ReturnShape),
        scopes: &'static [Scope],
        fields: &'static [&'static str],
    ) -> Offer {
        Offer { channel, operator, return_shape, scopes, fields }
    }
    use {Channel as C, Operator as O, ReturnShape as R};
    &[
        offer((C::Metrics, O::SeriesWindow, R::Timeseries), ANY, OF_SIGNAL),
        offer((C::Metrics, O::TopkRank, R::TableRows), ANY, OF_SIGNAL),
        offer(
            (C::WorkloadQuery, O::TopkRank, R::TableRows),
            &[SqlDigest, Cluster, Instance, Store],
            &["instance_id", "signal"],
        ),
        offer((C::WorkloadQuery, O::DetailLookup, R::TableRows), &[SqlDigest, PlanDigest], OF_STATEMENT),
        offer((C::WorkloadQuery, O::DecodePlan, R::StructuredBlob), &[PlanDigest, SqlDigest], OF_STATEMENT),
        offer(
            (C::Logs, O::LogSlice, R::LogRecords),
            &[Cluster, Instance, Store, Node, Changefeed],
            &["instance_id", "changefeed_id", "component", "level", "pattern", "signal", "group"],
        ),
        offer((C::ChangeEvent, O::EventList, R::TableRows), PLACES, OF_EVENTS),
        offer((C::TopologyState, O::DetailLookup, R::TableRows), PLACES, &["instance_id", "component"]),
        offer((C::TaskState, O::DetailLookup, R::TableRows), &[Changefeed, Cluster], &["changefeed_id"]),
        offer((C::TaskState, O::TopkRank, R::TableRows), &[Changefeed], OF_SIGNAL),
        offer((C::CollectionState, O::DetailLookup, R::TableRows), &[Cluster], &[]),
        offer((C::SystemInfra, O::SeriesWindow, R::Timeseries), ANY, OF_SIGNAL),
        offer((C::SystemInfra, O::TopkRank, R::TableRows), ANY, OF_SIGNAL),
        offer((C::SystemInfra, O::EventList, R::TableRows), PLACES, OF_EVENTS),
        offer(
            (C::Profile, O::ProfileSnapshot, R::ArtifactLink),
            &[Instance, Node, Store, Cluster],
            &["instance_id", "component"],
        ),
    ]
};

//! The five facets that type a query.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sigtag_proto::words;

words!(Channel {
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

words!(Scope {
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

words!(Operator { SeriesWindow, TopkRank, DetailLookup, DecodePlan, LogSlice, EventList, ProfileSnapshot });

words!(TimeContract { Point, Window, EventWindow, AlignedCompare });

words!(ReturnShape { Timeseries, TableRows, StructuredBlob, LogRecords, ArtifactLink, PartialWithError });

/// What a query turned out to be, with every facet filled in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Contract {
    pub channel: Channel,
    pub scope: Scope,
    pub operator: Operator,
    pub time_contract: TimeContract,
    pub return_shape: ReturnShape,
}

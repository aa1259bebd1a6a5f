//! The engine's state as Arrow tables, for SQL. A new table is a variant here and a function that builds it.

mod archive;
mod columns;
mod history;
mod records;
mod verdicts;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use sigtag_baselines::Watch;
use sigtag_proto::Millis;

use crate::cluster::View;
use crate::engine::Engine;
use crate::query::Window;
pub(crate) use archive::KEPT_STEPS;
pub use archive::Span;

const CLUSTER: &str = "The cluster's id";

sigtag_proto::words!(Table {
    Signals = "signals",
    Baselines = "baselines",
    Tags = "tags",
    Incidents = "incidents",
    Reports = "reports",
    Instances = "instances",
    Sources = "sources",
    LogEvents = "log_events",
    SlowQueries = "slow_queries",
    TopSql = "top_sql",
    Events = "events",
});

/// Rows that the caller does not need. A table may still return some of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub cluster: Option<String>,
    pub signal: Option<String>,
    /// Bounds on the `time` column, both inside.
    pub from: Option<Millis>,
    pub to: Option<Millis>,
}

impl Filter {
    fn window(&self) -> Window {
        // Far enough to be no bound, and near enough that arithmetic on it cannot overflow.
        const FAR: Millis = 1 << 50;
        Window { start: self.from.unwrap_or(0).clamp(0, FAR), end: self.to.unwrap_or(FAR).clamp(0, FAR) }
    }

    fn admits_signal(&self, name: &str) -> bool {
        self.signal.as_deref().is_none_or(|own| own == name)
    }
}

enum Builder {
    History(history::Read),
    Rows(fn(&[View], &Filter) -> RecordBatch),
}

impl Table {
    pub fn name(self) -> &'static str {
        self.as_str()
    }

    /// Each field's metadata describes it under the key `about`.
    pub fn schema(self) -> SchemaRef {
        match self.builder() {
            Builder::History(read) => history::empty(read).schema(),
            Builder::Rows(build) => build(&[], &Filter::default()).schema(),
        }
    }

    fn builder(self) -> Builder {
        match self {
            Self::Signals => Builder::History(Watch::values),
            Self::Baselines => Builder::History(Watch::comparisons),
            Self::Tags => Builder::Rows(verdicts::tags),
            Self::Incidents => Builder::Rows(verdicts::incidents),
            Self::Reports => Builder::Rows(verdicts::reports),
            Self::Instances => Builder::Rows(verdicts::instances),
            Self::Sources => Builder::Rows(verdicts::sources),
            Self::LogEvents => Builder::Rows(records::log_events),
            Self::SlowQueries => Builder::Rows(records::slow_queries),
            Self::TopSql => Builder::Rows(records::top_sql),
            Self::Events => Builder::Rows(records::events),
        }
    }
}

impl Engine {
    pub fn table(&self, table: Table, filter: &Filter) -> Vec<RecordBatch> {
        let is_wanted = |view: &View| filter.cluster.as_ref().is_none_or(|id| *id == view.cluster.id);
        let views: Vec<View> = self.views().filter(is_wanted).collect();
        match table.builder() {
            Builder::History(read) => {
                let states = views.iter().flat_map(|view| view.cluster.signals.iter().map(move |state| (view, state)));
                let wanted = states.filter(|(_, state)| filter.admits_signal(&state.name));
                wanted.flat_map(|(view, state)| history::batches(*view, state, &[filter.window()], read)).collect()
            }
            Builder::Rows(build) => vec![build(&views, filter)],
        }
    }
}

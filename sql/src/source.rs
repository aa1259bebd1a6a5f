//! What SQL needs of the program that runs it: the rows that someone may see.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use sigtag_evidence::tables::{Filter, Table};

/// Someone who sends queries.
pub trait User: Send + Sync {
    /// Empty where nobody has to log in.
    fn name(&self) -> &str;

    /// The source for one query. All of that query's scans share it.
    fn row_source(&self) -> Arc<dyn RowSource>;
}

pub trait RowSource: Send + Sync {
    /// Batches with exactly the selection's columns. They may hold rows that the selection does not ask for.
    fn scan(self: Arc<Self>, selection: Arc<Selection>) -> BoxStream<'static, anyhow::Result<RecordBatch>>;
}

/// What a scan needs. `None` is every cluster, or every signal.
#[derive(Debug, Clone)]
pub struct Selection {
    pub table: Table,
    pub columns: SchemaRef,
    pub clusters: Option<BTreeSet<String>>,
    pub signals: Option<BTreeSet<String>>,
    /// The other conditions.
    pub filter: Filter,
}

//! Read-only SQL over the engines' tables. Every interface runs its queries through [`Sql`].

mod guard;
mod rows;
mod tables;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::json::writer::{JsonArray, WriterBuilder};
use datafusion::error::DataFusionError;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionStateBuilder, SessionStateDefaults};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::StreamExt;
use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::access::Caller;
use crate::fleet::{Credentials, Fleet};
pub use rows::Reader;

const ANSWER_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    timeout_seconds: u32,
    max_rows: usize,
    /// For the sorts, joins and groups of all running queries together.
    memory_bytes: usize,
    /// Each running query keeps at most one core busy. Others wait for a turn, up to the timeout.
    max_concurrent: NonZeroUsize,
}

impl Default for Limits {
    fn default() -> Self {
        let max_concurrent = NonZeroUsize::new(2).expect("it is not zero");
        Self { timeout_seconds: 10, max_rows: 100_000, memory_bytes: 256 << 20, max_concurrent }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("SQL is read-only: send SELECT, SHOW, DESCRIBE or EXPLAIN")]
    NotReadOnly,
    #[error("the query is too long or too deeply nested: split it up")]
    TooComplex,
    #[error("the query could build very large values: concatenate less")]
    HugeValues,
    #[error("the query ran past sql.timeout_seconds, {0}: narrow it by cluster, signal and time")]
    Timeout(u32),
    #[error("the answer is over sql.max_rows, {0}, or over 64 MiB: add a LIMIT or a filter")]
    TooManyRows(usize),
    #[error("the query needs more than sql.memory_bytes: narrow it by cluster, signal and time")]
    Memory,
    #[error("sql.max_concurrent, {0}, queries are running: try again")]
    Busy(NonZeroUsize),
    #[error("{0}\nSHOW TABLES and DESCRIBE list the tables and columns; docs/sql.md lists the functions")]
    Invalid(String),
    #[error("some rows cannot be read now: {0}")]
    Unavailable(String),
    #[error("sigtag failed on this query: please report this")]
    Failed,
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => Self::Memory,
            DataFusionError::External(own) if let Some(Self::Unavailable(cause)) = own.downcast_ref() => {
                Self::Unavailable(cause.clone())
            }
            root => Self::Invalid(root.strip_backtrace()),
        }
    }
}

pub struct Sql {
    fleet: Arc<Fleet>,
    limits: Limits,
    turns: Arc<Semaphore>,
    /// Made by the first query: a daemon that is never asked pays for neither threads nor function tables.
    engine: OnceLock<Option<(Runtime, SessionContext)>>,
}

impl Sql {
    pub fn new(fleet: Arc<Fleet>, limits: Limits) -> Self {
        Self { fleet, turns: Arc::new(Semaphore::new(limits.max_concurrent.get())), limits, engine: OnceLock::new() }
    }

    /// Answers `{"columns": [...], "rows": [{...}]}`. Dropping the future stops the query.
    pub async fn json(&self, sql: String, caller: Caller, credentials: Credentials) -> Result<Vec<u8>, Error> {
        let Limits { timeout_seconds, max_rows, max_concurrent, .. } = self.limits;
        let timeout = Duration::from_secs(timeout_seconds.into());
        let turn = tokio::time::timeout(timeout, self.turns.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Error::Busy(max_concurrent))?;
        let started = self
            .engine
            .get_or_init(|| self.start().inspect_err(|error| tracing::error!(%error, "cannot start SQL")).ok());
        let (runtime, context) = started.as_ref().ok_or(Error::Failed)?;

        let (context, mut task) = (context.clone(), JoinSet::new());
        let reader = Reader::new(self.fleet.clone(), caller, credentials);
        let query = async move {
            // The turn lasts until the work has really stopped, not just until its caller has left.
            let _turn = turn;
            answer(&context, &sql, reader, max_rows).await
        };
        task.spawn_on(query, runtime.handle());
        let ended =
            tokio::time::timeout(timeout, task.join_next()).await.map_err(|_| Error::Timeout(timeout_seconds))?;
        ended.and_then(Result::ok).unwrap_or(Err(Error::Failed))
    }

    fn start(&self) -> anyhow::Result<(Runtime, SessionContext)> {
        let mut config =
            SessionConfig::new().with_information_schema(true).with_target_partitions(1).with_batch_size(2048);
        config = config.with_default_catalog_and_schema("sigtag", "public");
        config.options_mut().execution.enable_recursive_ctes = false;
        let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
        let resources = RuntimeEnvBuilder::new()
            .with_memory_limit(self.limits.memory_bytes, 1.0)
            .with_disk_manager_builder(no_disk);
        // No file formats, table factories or table functions: a query can reach our tables and nothing else.
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(resources.build_arc()?)
            .with_expr_planners(SessionStateDefaults::default_expr_planners())
            .with_scalar_functions(guard::scalar_functions())
            .with_aggregate_functions(guard::aggregate_functions())
            .with_window_functions(SessionStateDefaults::default_window_functions());
        let context = SessionContext::new_with_state(state.build());
        tables::register(&context)?;
        // Planning recurses once for each operator of a long expression.
        let mut runtime = Builder::new_multi_thread();
        runtime.worker_threads(self.limits.max_concurrent.get()).thread_name("sql").thread_stack_size(64 << 20);
        Ok((runtime.enable_all().build()?, context))
    }
}

impl Drop for Sql {
    fn drop(&mut self) {
        if let Some((runtime, _)) = self.engine.take().flatten() {
            runtime.shutdown_background();
        }
    }
}

async fn answer(context: &SessionContext, sql: &str, reader: Reader, max_rows: usize) -> Result<Vec<u8>, Error> {
    let mut state = context.state();
    state.config_mut().set_extension(Arc::new(reader));
    let plan = guard::stoppable(state.create_physical_plan(&guard::plan(&state, sql).await?).await?)?;
    let schema = with_distinct_names(&plan.schema());
    let mut batches = datafusion::physical_plan::execute_stream(plan, state.task_ctx())?;

    let columns: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let opening = format!(r#"{{"columns":{},"rows":"#, serde_json::Value::from(columns));
    let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(opening.into_bytes());
    let mut rows = 0;
    while let Some(batch) = batches.next().await {
        let batch = batch?;
        rows += batch.num_rows();
        if rows > max_rows || writer.get_ref().len() > ANSWER_BYTES {
            return Err(Error::TooManyRows(max_rows));
        }
        let renamed = RecordBatch::try_new(schema.clone(), batch.columns().to_vec());
        renamed.and_then(|batch| writer.write(&batch)).map_err(DataFusionError::from)?;
    }
    writer.finish().map_err(DataFusionError::from)?;
    let mut json = writer.into_inner();
    json.push(b'}');
    Ok(json)
}

/// A row is a JSON object, in which the second `value` of a join would replace the first.
fn with_distinct_names(schema: &Schema) -> SchemaRef {
    let mut taken = std::collections::HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        let numbered = (2..).map(|number| format!("{}_{number}", field.name()));
        let name = std::iter::once(field.name().clone()).chain(numbered).find(|name| taken.insert(name.clone()));
        field.as_ref().clone().with_name(name.expect("there is always another number")).with_nullable(true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

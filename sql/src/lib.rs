//! Read-only SQL over the tables of `sigtag-evidence`. Every interface runs its queries through [`Sql`], and supplies
//! the rows as a [`User`].

mod catalog;
mod cost;
mod dialect;
mod error;
mod functions;
mod guard;
mod intervals;
mod json;
mod limits;
mod pace;
mod parameters;
pub mod postgres;
mod semantics;
mod source;
mod statement;
mod stopping;
mod tables;
mod times;
mod turns;
mod work;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::StreamExt;
use sigtag_evidence::tables::Table;
use sigtag_tagger::Manifest;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use self::catalog::DATABASE;
pub use self::error::Error;
use self::guard::Guard;
use self::json::Json;
use self::limits::ANSWER_BYTES;
pub use self::limits::Limits;
use self::parameters::{Kind, Parameter, Shape};
pub use self::source::{RowSource, Selection, User};
use self::statement::Statement;
use self::turns::Turns;

/// Turns rows into an interface's bytes.
trait Encoder: Send + 'static {
    /// Returns the size of the whole answer so far.
    fn write(&mut self, rows: &RecordBatch) -> Result<usize, Error>;
}

pub struct Sql {
    tables: Vec<Table>,
    limits: Limits,
    turns: Turns,
    on_answer: Box<dyn Fn(Duration) + Send + Sync>,
    /// Made by the first query: a daemon that is never asked pays for neither threads nor function tables.
    engine: OnceLock<Option<(Runtime, Arc<Guard>)>>,
}

impl Sql {
    /// `on_answer` is told how long each query took, whatever its outcome.
    pub fn new(manifest: &Manifest, limits: Limits, on_answer: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        let turns = Turns::new(limits.max_concurrent.get());
        Self { tables: Table::all(manifest), turns, limits, on_answer: Box::new(on_answer), engine: OnceLock::new() }
    }

    /// Answers `{"columns": [...], "rows": [{...}]}`. Dropping the future stops the query.
    pub async fn json(&self, sql: &str, user: &dyn User) -> Result<Vec<u8>, Error> {
        self.answer(Statement::single(sql)?, Vec::new(), user, Json::new).await?.0.finish()
    }

    /// The whole answer, in the encoder that `begin` makes for its columns, or an error and no rows. It counts against
    /// the memory limit until the reservation is dropped. Dropping the future stops the query.
    async fn answer<E: Encoder>(
        &self,
        statement: Statement,
        values: Vec<Parameter>,
        user: &dyn User,
        begin: impl FnOnce(&SchemaRef) -> Result<E, Error> + Send + 'static,
    ) -> Result<(E, MemoryReservation), Error> {
        let name = if user.name().is_empty() { DATABASE } else { user.name() }.to_owned();
        let (source, max_rows) = (user.row_source(), self.limits.max_rows);
        let started = Instant::now();
        let outcome = self.run(async move |guard| {
            let mut batches = guard.rows(&statement, values, &name, source).await?;
            let (mut encoder, memory, mut rows) = (begin(&batches.schema())?, guard.reservation(), 0);
            while let Some(batch) = batches.next().await.transpose()? {
                rows += batch.num_rows();
                let bytes = if rows > max_rows { usize::MAX } else { encoder.write(&batch)? };
                if bytes > ANSWER_BYTES {
                    return Err(Error::TooManyRows(max_rows));
                }
                memory.try_resize(bytes)?;
            }
            Ok((encoder, memory))
        });
        let outcome = outcome.await;
        (self.on_answer)(started.elapsed());
        outcome
    }

    /// The shape of each of the statement's parameters, given those that the client has declared.
    async fn shapes(&self, statement: Statement, declared: Vec<Option<Shape>>) -> Result<Vec<Shape>, Error> {
        match declared.iter().copied().collect() {
            Some(all) => Ok(all),
            None => self.run(async move |guard| guard.shapes(&statement, declared).await).await,
        }
    }

    /// The columns that the statement would answer with.
    async fn columns(&self, statement: Statement, shapes: Vec<Shape>) -> Result<SchemaRef, Error> {
        self.run(async move |guard| guard.columns(&statement, &shapes).await).await
    }

    /// Runs `work` in its turn, on SQL's own threads, until the timeout.
    async fn run<T, F>(&self, work: impl FnOnce(Arc<Guard>) -> F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let Limits { timeout_seconds, max_concurrent, .. } = self.limits;
        let timeout = Duration::from_secs(timeout_seconds.into());
        let turn = tokio::time::timeout(timeout, self.turns.take()).await;
        let turn = turn.map_err(|_| Error::Busy(max_concurrent))?;
        let log = |error: &anyhow::Error| tracing::error!(%error, "cannot start SQL");
        let started = self.engine.get_or_init(|| self.start().inspect_err(log).ok());
        let (runtime, guard) = started.as_ref().ok_or(Error::Failed)?;

        let (work, mut task) = (work(guard.clone()), JoinSet::new());
        let working = turn.working();
        let query = stopping::on_behalf_of(turn.client(), async move {
            let _working = working;
            work.await
        });
        task.spawn_on(query, runtime.handle());
        let ended =
            tokio::time::timeout(timeout, task.join_next()).await.map_err(|_| Error::Timeout(timeout_seconds))?;
        ended.and_then(Result::ok).unwrap_or(Err(Error::Failed))
    }

    fn start(&self) -> anyhow::Result<(Runtime, Arc<Guard>)> {
        stopping::follow_spawned_tasks();
        // Planning recurses once for each operator of a long expression.
        let mut runtime = Builder::new_multi_thread();
        runtime.worker_threads(self.turns.most_running()).thread_name("sql").thread_stack_size(64 << 20);
        let guard = Guard::new(self.tables.clone(), self.limits.memory_bytes)?;
        Ok((runtime.enable_all().build()?, Arc::new(guard)))
    }
}

impl Drop for Sql {
    fn drop(&mut self) {
        if let Some((runtime, _)) = self.engine.take().flatten() {
            runtime.shutdown_background();
        }
    }
}

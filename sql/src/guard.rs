//! The one way from a statement to its rows, for every interface. Only a query that reads gets through, with no
//! means to reach a file or a setting, and with bounds on what it builds.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser;
use sigtag_evidence::tables::Table;
use tokio::sync::OnceCell;

use super::catalog::{self, DATABASE, PgCatalog};
use super::cost::Cost;
use super::source::RowSource;
use super::{
    Error, Kind, Parameter, Shape, Statement, dialect, functions, intervals, pace, parameters, semantics, stopping,
    tables,
};

pub struct Guard {
    tables: Vec<Table>,
    context: SessionContext,
    pg_catalog: OnceCell<PgCatalog>,
}

impl Guard {
    pub fn new(tables: Vec<Table>, memory_bytes: usize) -> anyhow::Result<Self> {
        let mut config =
            SessionConfig::new().with_target_partitions(1).with_default_catalog_and_schema(DATABASE, "public");
        let options = config.options_mut();
        options.execution.enable_recursive_ctes = false;
        options.execution.time_zone = Some("UTC".into());
        options.sql_parser.map_string_types_to_utf8view = false;
        // It allocates for the LIMIT, however few rows there are.
        options.optimizer.enable_topk_aggregation = false;
        let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
        let resources =
            RuntimeEnvBuilder::new().with_memory_limit(memory_bytes, 1.0).with_disk_manager_builder(no_disk);
        let series = SessionStateDefaults::default_table_functions()
            .into_iter()
            .filter(|function| function.name() == "generate_series");
        let mut planners = SessionStateDefaults::default_expr_planners();
        planners.push(Arc::new(intervals::Operators));
        planners.push(Arc::new(stopping::Windows));
        // No file formats or table factories: a query can reach our tables and nothing else.
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(resources.build_arc()?)
            .with_expr_planners(planners)
            .with_scalar_functions(functions::scalar_functions())
            .with_aggregate_functions(functions::aggregate_functions())
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .with_table_function_list(series.collect());
        let context = SessionContext::new_with_state(state.build());
        context.add_analyzer_rule(Arc::new(semantics::AsInPostgres));
        tables::register(&context, &tables)?;
        catalog::register(&context, &tables)?;
        Ok(Self { tables, context, pg_catalog: OnceCell::new() })
    }

    /// An empty share of the memory that all queries have.
    pub fn reservation(&self) -> MemoryReservation {
        MemoryConsumer::new("answer").register(&self.context.runtime_env().memory_pool)
    }

    /// Each query has a copy of the session, so nothing that it does can reach another.
    async fn plan(
        &self,
        statement: &Statement,
        values: &[Option<Parameter>],
        user: &str,
    ) -> Result<(SessionState, LogicalPlan, Cost), Error> {
        let mut parsed = statement.parse(&self.tables)?;
        parameters::bind(&mut parsed, values)?;
        let mut context = &self.context;
        if PgCatalog::is_needed(statement) {
            let pg_catalog = self.pg_catalog.get_or_try_init(|| PgCatalog::load(context, &self.tables)).await?;
            (context, parsed) = (&pg_catalog.context, pg_catalog.adapt(statement, parsed, &self.tables)?);
        }
        dialect::adapt(&mut parsed, user)?;
        let state = context.state();
        let plan = state.statement_to_plan(parser::Statement::Statement(Box::new(parsed))).await?;
        let cost = Cost::of(&plan)?;
        // `SELECT INTO` reads like a query, and only its plan shows that it writes.
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        read_only.verify_plan(&plan).map_err(|_| Error::NotReadOnly)?;
        Ok((state, plan, cost))
    }

    /// Completes `shapes` from how the statement uses its parameters. What that leaves open is text.
    pub async fn shapes(&self, statement: &Statement, mut shapes: Vec<Option<Shape>>) -> Result<Vec<Shape>, Error> {
        parameters::find_lists(&statement.parse(&self.tables)?, &mut shapes);
        let known: Vec<_> = shapes.iter().map(|shape| shape.map(Shape::example)).collect();
        // A real mistake shows again once there are values.
        if let Ok((_, plan, _)) = self.plan(statement, &known, "").await {
            parameters::infer(&plan, &mut shapes);
        }
        Ok(shapes.into_iter().map(|shape| shape.unwrap_or(Shape::One(Kind::Text))).collect())
    }

    pub async fn columns(&self, statement: &Statement, shapes: &[Shape]) -> Result<SchemaRef, Error> {
        let examples: Vec<_> = shapes.iter().map(|shape| Some(shape.example())).collect();
        let (state, plan, _) = self.plan(statement, &examples, "").await?;
        // Only the analyser settles the type of a column such as a UNION's.
        let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ())?;
        Ok(plan.schema().inner().clone())
    }

    pub async fn rows(
        &self,
        statement: &Statement,
        values: Vec<Parameter>,
        user: &str,
        source: Arc<dyn RowSource>,
    ) -> Result<SendableRecordBatchStream, Error> {
        if statement.parameters() > values.len() {
            return Err(Error::Invalid(format!("there is no value for ${}", values.len() + 1)));
        }
        let (mut state, plan, cost) =
            self.plan(statement, &values.into_iter().map(Some).collect::<Vec<_>>(), user).await?;
        let config = std::mem::take(state.config_mut());
        *state.config_mut() = config.with_batch_size(cost.batch_rows()).with_extension(Arc::new(source));
        let plan = pace::paced(state.create_physical_plan(&plan).await?, cost)?;
        Ok(datafusion::physical_plan::execute_stream(plan, state.task_ctx())?)
    }
}

//! What tools ask about the database itself: `information_schema`, `pg_catalog`, and PostgreSQL's settings.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type};
use datafusion::catalog::{MemTable, MemorySchemaProvider, SchemaProvider};
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::{self, Expr, SelectItem, SetExpr, TableFactor};
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::setup_pg_catalog;
use datafusion_postgres::datafusion_pg_catalog::sql::PostgresCompatibilityParser;
use sigtag_evidence::tables::Table;

use super::dialect::{last_name, text};
use super::functions::{capped, lookup};
use super::{Error, Statement};

pub const DATABASE: &str = "sigtag";
const SCHEMA: &str = "public";

/// The same for every connection. Clients choose their queries by the version.
pub const SETTINGS: [(&str, &str); 14] = [
    ("server_version", "15.0"),
    ("server_version_num", "150000"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("is_superuser", "off"),
    ("search_path", SCHEMA),
    ("transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("max_identifier_length", "63"),
];

/// psql reads these, which are empty here, with queries that DataFusion cannot plan.
const EMPTY: [&str; 4] = ["pg_inherits", "pg_policy", "pg_publication", "pg_statistic_ext"];

pub fn setting(name: &str) -> Option<(&'static str, &'static str)> {
    SETTINGS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
}

/// DataFusion's own `information_schema` names Arrow's types, and shows the engine's settings.
pub fn register(context: &SessionContext, tables: &[Table]) -> Result<()> {
    let (mut columns, mut positions) = (Vec::new(), Vec::new());
    for table in tables {
        for (field, position) in table.schema().fields().iter().zip(1..) {
            let cells = [DATABASE, SCHEMA, table.name(), field.name(), type_name(field), "YES", about(field)];
            columns.push(cells.map(String::from));
            positions.push(position);
        }
    }
    let names =
        ["table_catalog", "table_schema", "table_name", "column_name", "data_type", "is_nullable", "description"];
    let mut columns = text_columns(names, &columns);
    columns.push(("ordinal_position", Arc::new(Int32Array::from(positions))));
    let tables =
        Vec::from_iter(tables.iter().map(|table| [DATABASE, SCHEMA, table.name(), "BASE TABLE", table.about()]));
    let tables = text_columns(["table_catalog", "table_schema", "table_name", "table_type", "description"], &tables);
    let schemata = text_columns(["schema_name", "catalog_name"], &[[SCHEMA, DATABASE]]);

    let schema = MemorySchemaProvider::new();
    for (name, columns) in [("tables", tables), ("columns", columns), ("schemata", schemata)] {
        let rows = RecordBatch::try_from_iter(columns)?;
        schema.register_table(name.into(), Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?))?;
    }
    context.catalog(DATABASE).expect("it is the default").register_schema("information_schema", Arc::new(schema))?;
    register_functions(context);
    Ok(())
}

fn text_columns<const N: usize>(
    names: [&'static str; N],
    rows: &[[impl AsRef<str>; N]],
) -> Vec<(&'static str, ArrayRef)> {
    let column = |position: usize| StringArray::from_iter_values(rows.iter().map(|row| &row[position]));
    names.into_iter().enumerate().map(|(position, name)| (name, Arc::new(column(position)) as ArrayRef)).collect()
}

fn about(field: &Field) -> &str {
    field.metadata().get("about").map_or("", String::as_str)
}

fn type_name(field: &Field) -> &'static str {
    match field.data_type() {
        DataType::Timestamp(..) => "timestamp with time zone",
        DataType::Float64 => "double precision",
        DataType::Int64 => "bigint",
        DataType::Boolean => "boolean",
        _ => "text",
    }
}

fn register_functions(context: &SessionContext) {
    let version = concat!("PostgreSQL 15.0 (sigtag ", env!("CARGO_PKG_VERSION"), ")");
    for (name, value) in [("version", version), ("current_database", DATABASE), ("current_schema", SCHEMA)] {
        context.register_udf(lookup(name, |_| Some(value.into())));
    }
    context.register_udf(lookup("current_setting", |arguments| Some(setting(arguments.first()?)?.1.into())));
}

/// `pg_catalog`, with its functions. It is loaded for the first query that needs it.
pub struct PgCatalog {
    pub context: SessionContext,
    rewriter: PostgresCompatibilityParser,
}

impl PgCatalog {
    pub fn is_needed(statement: &Statement) -> bool {
        statement.mentions(|name| {
            name.starts_with("pg_")
                || ["_ident", "_privilege", "_description"].iter().any(|end| name.ends_with(end))
                || ["current_schemas", "format_type", "regclass", "regtype"].contains(&name)
        })
    }

    pub async fn load(plain: &SessionContext, tables: &[Table]) -> Result<Self> {
        let context = SessionContext::new_with_state(plain.state());
        setup_pg_catalog(&context, DATABASE, EmptyContextProvider).map_err(|error| *error)?;
        register_functions(&context);
        context.register_udf(capped(context.udf("quote_ident")?));
        context.register_udf(lookup("pg_get_userbyid", |_| Some(DATABASE.into())));
        for unknown in ["pg_size_pretty", "pg_table_size", "pg_database_size", "shobj_description", "to_regtype"] {
            context.register_udf(lookup(unknown, |_| None));
        }

        // By a table's oid and a column's number, which is 0 for the table itself.
        let mut descriptions = HashMap::new();
        for rows in context.sql("SELECT oid, relname FROM pg_catalog.pg_class").await?.collect().await? {
            let (oids, names) = (rows.column(0).as_primitive::<Int32Type>(), rows.column(1).as_string::<i32>());
            for (oid, name) in oids.values().iter().zip(names) {
                let Some(table) = tables.iter().find(|table| Some(table.name()) == name) else { continue };
                let schema = table.schema();
                let texts = [table.about()].into_iter().chain(schema.fields().iter().map(|field| about(field)));
                descriptions
                    .extend(texts.enumerate().map(|(number, text)| (format!("{oid} {number}"), text.to_owned())));
            }
        }
        let of_tables = descriptions.clone();
        context.register_udf(lookup("obj_description", move |keys| {
            of_tables.get(&format!("{} 0", keys.first()?)).cloned()
        }));
        context.register_udf(lookup("col_description", move |keys| descriptions.get(&keys.join(" ")).cloned()));
        Ok(Self { context, rewriter: PostgresCompatibilityParser::new() })
    }

    /// The library's rewrites give up on some subqueries and put a null in their place. That will do for a listing of
    /// tables, and never for a query of our data.
    pub fn adapt(
        &self,
        written: &Statement,
        mut parsed: ast::Statement,
        tables: &[Table],
    ) -> Result<ast::Statement, Error> {
        let reads_our_data = written.mentions(|name| tables.iter().any(|table| table.name() == name));
        if reads_our_data || !written.mentions(|name| name.starts_with("pg_")) {
            return Ok(parsed);
        }
        if let Some(columns) = columns_of_empty(&parsed) {
            return Statement::single(&format!("SELECT {} WHERE false", vec!["''"; columns].join(", ")))?.parse_query();
        }
        let _ = ast::visit_expressions_mut(&mut parsed, |expression| {
            // psql lists a table's storage options and a role's groups, both none here, with `array(SELECT ...)`.
            if let Expr::Function(call) = expression
                && [("array_to_string", "reloptions"), ("array", "pg_auth_members")]
                    .iter()
                    .any(|(name, source)| last_name(&call.name) == *name && call.to_string().contains(source))
            {
                *expression = text("");
            }
            ControlFlow::<()>::Continue(())
        });
        Ok(self.rewriter.rewrite(parsed))
    }
}

/// The number of columns of a query that joins one of [`EMPTY`].
fn columns_of_empty(statement: &ast::Statement) -> Option<usize> {
    let ast::Statement::Query(query) = statement else { return None };
    let mut body = &*query.body;
    while let SetExpr::SetOperation { left, .. } = body {
        body = left;
    }
    let select = body.as_select()?;
    let is_empty = |from: &ast::TableWithJoins| matches!(&from.relation, TableFactor::Table { name, .. } if EMPTY.contains(&last_name(name).as_str()));
    let is_count = |item: &SelectItem| item.to_string().to_lowercase().contains("count(");
    (select.from.iter().any(is_empty) && !select.projection.iter().any(is_count)).then_some(select.projection.len())
}

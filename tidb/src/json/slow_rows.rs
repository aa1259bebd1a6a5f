//! Slow queries as the rows that TiDB Dashboard and Clinic answer with.

use jiff::tz::TimeZone;
use sigtag_formats::dialect::Context;
use sigtag_formats::json::{self, Json, each};
use sigtag_formats::rejection::malformed;
use sigtag_formats::{origin, redact};
use sigtag_proto::{Origin, Rejection, Sink};

use crate::slow_query::SlowQuery;

/// Reads a single row, a table, or a list of rows under `data`.
pub fn rows(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    let [query_time, columns, data] = object.pick(["query_time", "columns", "data"]);
    let (origin, zone) = (|| origin::of_fields(object, context), &context.options.zone);
    if query_time.is_some() {
        return Some(row(object.members(), &origin(), zone, sink));
    }
    if let Some(columns) = columns {
        return Some(table(object, columns, context, sink));
    }
    data?.items().next()?.get("query_time")?;
    let origin = origin();
    each(data?, sink, |item, sink| row(item.members(), &origin, zone, sink));
    Some(Ok(()))
}

/// Reads one row. Its keys are the slow log's in any case, or the dashboard's few names of its own.
fn row<'a>(
    cells: impl Iterator<Item = (&'a str, Json<'a>)>,
    outer: &Origin,
    zone: &TimeZone,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    let (mut query, mut origin, mut time) = (SlowQuery::new(), outer.clone(), None);
    let (mut lower_key, mut buffer) = (String::new(), Vec::new());
    let mut has_plan = false;
    for (key, value) in cells {
        key.clone_into(&mut lower_key);
        lower_key.make_ascii_lowercase();
        let key = match lower_key.as_str() {
            "timestamp" | "time" => {
                time = Some(value);
                continue;
            }
            "instance" => {
                origin.instance = Some(redact::instance(value.text().into()));
                continue;
            }
            // These repeat the plan at several times its size.
            "binary_plan" if has_plan => continue,
            "binary_plan_text" | "binary_plan_json" | "warnings" => continue,
            "success" => "succ",
            "memory_max" => "mem_max",
            other => other,
        };
        let value = value.text_in(&mut buffer);
        has_plan |= key == "plan" && !value.is_empty();
        if let Err(rejection) = query.set(key, &value) {
            sink.reject(rejection);
        }
    }
    query.emit(&origin, json::time(time, "timestamp", zone)?, sink);
    Ok(())
}

/// Reads `{"columns": [...], "rows": [[...]]}`.
fn table(answer: Json<'_>, columns: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let names: Vec<_> = columns.items().map(|column| column.get("name").unwrap_or(column).text()).collect();
    if !names.iter().any(|name| name.eq_ignore_ascii_case("query_time")) {
        return Err(malformed("expected slow queries, with a `query_time` column"));
    }
    let Some(rows) = answer.get("rows") else { return Ok(()) };
    let (origin, zone) = (&origin::of_fields(answer, context), &context.options.zone);
    each(rows, sink, |cells, sink| {
        if cells.is_object() {
            return row(cells.members(), origin, zone, sink);
        }
        let cells = names.iter().map(AsRef::as_ref).zip(cells.items());
        row(cells.filter(|(_, cell)| cell.raw() != "null"), origin, zone, sink)
    });
    Ok(())
}

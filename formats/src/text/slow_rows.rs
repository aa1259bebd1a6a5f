//! Slow queries as the rows that TiDB Dashboard and Clinic answer with.

use jiff::tz::TimeZone;

use super::slow_log::Fields;
use super::{each, json_moment, malformed, origin};
use crate::json::Json;
use crate::redact;
use crate::sink::{Origin, Rejection, Sink};

/// Reads one row. Its keys are the slow log's in any case, or the dashboard's few names of its own.
pub fn row<'a>(
    cells: impl Iterator<Item = (&'a str, Json<'a>)>,
    outer: &Origin,
    zone: &TimeZone,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    let (mut fields, mut origin, mut time) = (Fields::default(), outer.clone(), None);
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
        if let Err(rejection) = fields.set(key, &value) {
            sink.reject(rejection);
        }
    }
    fields.emit(&origin, json_moment(time, "timestamp", zone)?, sink);
    Ok(())
}

/// Reads `{"columns": [...], "rows": [[...]]}`.
pub fn table(answer: Json<'_>, columns: Json<'_>, zone: &TimeZone, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let names: Vec<_> = columns.items().map(|column| column.get("name").unwrap_or(column).text()).collect();
    if !names.iter().any(|name| name.eq_ignore_ascii_case("query_time")) {
        return Err(malformed("expected slow queries, with a `query_time` column"));
    }
    let origin = origin::of_fields(answer);
    let Some(rows) = answer.get("rows") else { return Ok(()) };
    each(rows, sink, |cells, sink| {
        if cells.is_object() {
            return row(cells.members(), &origin, zone, sink);
        }
        let cells = names.iter().map(AsRef::as_ref).zip(cells.items());
        row(cells.filter(|(_, cell)| cell.raw() != "null"), &origin, zone, sink)
    });
    Ok(())
}

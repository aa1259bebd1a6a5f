//! Marks users' text in the rows of an SQL answer, where a query may have given it any name or shape.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use sigtag_evidence::api::ApiError;
use sigtag_evidence::tables::Table;
use sigtag_tagger::Manifest;

use super::budget::{Budget, LeftOut};

const EXCERPT: &str = "excerpt";
/// The columns that hold users' text, alone or within JSON.
const TEXT_COLUMNS: [&str; 3] = [EXCERPT, "report", "plan"];
const LONGEST_NAME: usize = 128;

/// Those of the built-in catalogue, because `sigtag mcp` does not know the daemon's. A column that only another has is
/// treated like one that the query made up, which errs on the side of marking it.
static TABLES: LazyLock<Vec<Table>> =
    LazyLock::new(|| Table::all(&Manifest::from_files(sigtag_tidb::catalogue()).expect("the built-in one is valid")));

#[derive(Deserialize)]
struct Answer<'a> {
    columns: Vec<String>,
    #[serde(borrow)]
    rows: Vec<&'a RawValue>,
}

/// The answer to `sql`, with each value that could be a user's text as `{"excerpt": ...}`.
pub(super) fn marked(sql: &str, answer: &[u8], budget: Budget) -> serde_json::Result<Value> {
    let Answer { columns, rows } = serde_json::from_slice(answer)?;
    let sql = sql.to_lowercase();
    let reads_text =
        sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| TEXT_COLUMNS.contains(&word));
    let is_stored = |column: &str| TABLES.iter().any(|table| table.schema().column_with_name(column).is_some());
    // A single word counts as a name, unless the query could have cut it out of a text.
    let may_be_name = |column: &&String| !TEXT_COLUMNS.contains(&column.as_str()) && (!reads_text || is_stored(column));
    let named: Vec<&String> = columns.iter().filter(may_be_name).collect();
    // No more rows than tokens can fit, so the rest is never parsed.
    let mut kept = Vec::new();
    for row in rows.iter().take(budget.tokens) {
        let mut row: Map<String, Value> = serde_json::from_str(row.get())?;
        for (column, value) in &mut row {
            if column != EXCERPT && !is_plain(value, named.contains(&column)) {
                *value = json!({ EXCERPT: value.take() });
            }
        }
        kept.push(row);
    }
    let unread = (rows.len() > kept.len()).then(|| ("rows".to_owned(), json!(rows.len() - kept.len())));
    Ok(budget.fit(&json!({ "columns": columns, "rows": kept }), &LeftOut::from_iter(unread)))
}

fn is_plain(value: &Value, may_be_name: bool) -> bool {
    let is_name = |text: &str| {
        text.len() <= LONGEST_NAME
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.:/".contains(letter))
    };
    match value {
        Value::String(text) => is_name(text) && (may_be_name || text.parse::<jiff::Timestamp>().is_ok()),
        Value::Array(items) => items.iter().all(|item| is_plain(item, may_be_name)),
        Value::Object(_) => false,
        _ => true,
    }
}

/// A failure while the query ran, such as a cast, may quote a value.
pub(super) fn mark_error(error: ApiError) -> ApiError {
    let advice = "the query was refused: correct it by the message, which may quote users' data. SHOW TABLES and \
                  DESCRIBE give the names";
    ApiError::new(error.kind, json!({ "error": advice, EXCERPT: format!("{:.800}", error.message) }))
}

//! Why a query has no answer, in words for the person who wrote it.

use std::num::NonZeroUsize;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use super::limits::SERIES_ROWS;

/// They name a part of DataFusion, not the mistake.
const STAGES: [&str; 6] = [
    "Error during planning: ",
    "Schema error: ",
    "Execution error: ",
    "Arrow error: ",
    "Parser error: ",
    "Cast error: ",
];

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("SQL is read-only: send SELECT, SHOW, DESCRIBE or EXPLAIN")]
    NotReadOnly,
    #[error("the query is too long or too deeply nested: split it up")]
    TooComplex,
    #[error("send a single SQL statement")]
    NotSingle,
    #[error("syntax error: {0}")]
    Syntax(String),
    #[error("the query would build very large values: keep each text and list under 64 KiB, and build fewer")]
    HugeValues,
    #[error("one comparison of two texts or lists would take too long: shorten the pattern or the text")]
    HugeSearch,
    #[error("generate_series gives at most {} rows: take a longer step", SERIES_ROWS)]
    LongSeries,
    #[error("the query ran past sql.timeout_seconds, {0}: narrow it by cluster, signal and time")]
    Timeout(u32),
    #[error("the answer is over sql.max_rows, {0}, or over 64 MiB: add a LIMIT or a filter")]
    TooManyRows(usize),
    #[error("the query needs more than sql.memory_bytes: narrow it by cluster, signal and time")]
    Memory,
    #[error("sql.max_concurrent, {0}, queries are running: try again")]
    Busy(NonZeroUsize),
    #[error("{0}")]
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
            DataFusionError::External(cause) if let Some(ours) = cause.downcast_ref::<Self>() => ours.clone(),
            root => Self::Invalid(plain(&root.strip_backtrace())),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// Some of DataFusion's messages print its own structures, or call a wrong argument a bug.
fn plain(message: &str) -> String {
    let message = STAGES.iter().fold(message, |message, stage| message.trim_start_matches(stage));
    let advice = match message {
        _ if let Some((_, rest)) = message.split_once("No function matches the given name and argument types '") => {
            let call = rest.split_once("'.").map_or(rest, |(call, _)| call);
            return format!("there is no function {call}: change or cast its arguments");
        }
        _ if message.contains("Physical plan does not support logical expression") => {
            return "this subquery or LATERAL cannot refer to the outer row: write it as a join, \
                and put unnest(...) in the select list"
                .into();
        }
        _ if message.starts_with("Invalid function") => "\ndocs/sql.md says which functions there are",
        _ if message.starts_with("table '") => ": SHOW TABLES lists them",
        _ => "",
    };
    format!("{message}{advice}")
}

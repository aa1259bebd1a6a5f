//! Runs one query, and makes an answer of what its operation found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sigtag_proto::{ClusterId, TimeScope, Timestamp, Window, words};
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{Gap, GapCode};

use super::contract::{Contract, ReturnShape};
use super::error::{QueryError, no_such};
use super::operations::{Context, QueryResult, Row};
use super::reference::{self, Background};
use super::validate::ValidatedQuery;
use super::window::{checked, is_anchored};
use super::written::Query;
use crate::archive::Archive;

words!(
    /// `empty`: all was there to look at, and it held nothing. `partial_with_error`: the channel or a part of the
    /// window is lacking. `failed`: there was nothing to look at. `skipped`: a plan's step that did not run.
    Status { Ok, Empty, PartialWithError, Failed, Skipped }
);

/// Why an answer is not whole.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Trouble")]
pub struct QueryIssue {
    #[schemars(with = "String")]
    pub code: GapCode,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub cluster: ClusterId,
    pub status: Status,
    pub query_contract: Contract,
    pub start: Timestamp,
    pub end: Timestamp,
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub rows: Vec<Row>,
    /// How many more rows there were than the limit.
    pub omitted: usize,
    pub error: Option<QueryIssue>,
    pub notes: Vec<String>,
}

impl Answer {
    pub fn window(&self) -> Window {
        Window::new(self.start, self.end)
    }

    /// Adds the rows that an earlier window has and this one has not, marked as background.
    fn add_background(&mut self, mut earlier: Self) {
        earlier.rows.retain(|row| !row.is_source_state() && !self.rows.contains(row));
        if earlier.rows.is_empty() {
            return;
        }
        self.rows.extend(earlier.rows.into_iter().map(|row| Row { time_scope: Some(TimeScope::Background), ..row }));
        self.omitted += earlier.omitted;
        self.notes.push("rows marked as background are from before the window, and support nothing in it".into());
        self.status = if self.error.is_some() { Status::PartialWithError } else { Status::Ok };
    }
}

pub fn ask(cluster: &Snapshot, archive: &dyn Archive, query: &Query) -> Result<Answer, QueryError> {
    let query = query.with_template()?;
    let mut validated = ValidatedQuery::new(cluster, archive, &query)?;
    let mut answer = answer_to(&validated)?;
    if let Some(reference) = &query.evidence_ref
        && !is_anchored(&query)
        && let Some(Background { window, is_certain }) = reference::background(cluster, reference, answer.window())
        && (is_certain || answer.rows.is_empty())
    {
        validated.context.window = checked(window)?;
        answer.add_background(answer_to(&validated)?);
    }
    Ok(answer)
}

fn answer_to(ValidatedQuery { operation, context, lack }: &ValidatedQuery) -> Result<Answer, QueryError> {
    let Context { cluster, window, ref target, mut contract, .. } = *context;
    let result = match lack {
        Some(gap) => QueryResult::nothing(Some(gap.clone())),
        None => operation.run(context)?,
    };
    // A node that has retired may still have rows, so an unknown name is a mistake only if it gave none.
    if let Some(name) = &target.node
        && cluster.nodes.get(name).is_none()
        && result.rows.is_empty()
        && lack.is_none()
        && !operation.reads_signals()
    {
        return Err(no_such("instance", name, cluster.nodes.iter().map(|(name, _)| name)));
    }
    let status = match (&result.gap, result.rows.is_empty()) {
        (None, false) => Status::Ok,
        (None, true) => Status::Empty,
        (Some(Gap { is_total: true, .. }), true) => Status::Failed,
        (Some(_), _) => Status::PartialWithError,
    };
    if status == Status::PartialWithError && result.rows.is_empty() {
        contract.return_shape = ReturnShape::PartialWithError;
    }
    Ok(Answer {
        cluster: cluster.id.clone(),
        status,
        query_contract: contract,
        start: window.start,
        end: window.end,
        rows: result.rows.into_iter().map(|data| Row { data, time_scope: None }).collect(),
        omitted: result.omitted,
        error: result.gap.map(|gap| QueryIssue { code: gap.code, message: gap.message }),
        notes: result.notes,
    })
}

//! What a caller sends and gets back: a query and its answer, or a plan and its trace.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::{Answer, Status};
use super::error::{QueryError, invalid};
use super::plan::{QueryPlan, Trace};
use super::written::{EXAMPLE, Query, Time, templates, ungrouped};

pub const MAX_REQUEST_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Request {
    Query(Box<Query>),
    Plan(QueryPlan),
}

impl Request {
    /// Reads JSON or YAML, which may stand in a Markdown code block, or a template's name.
    pub fn parse(text: &str) -> Result<Self, QueryError> {
        if text.len() > MAX_REQUEST_BYTES {
            return invalid(format!("a query or plan has at most {MAX_REQUEST_BYTES} bytes"));
        }
        let (text, options) = (text.trim_start_matches('\u{feff}'), serde_saphyr::options! { with_snippet: false });
        if templates().contains_key(text) {
            return Ok(Self::Query(Query { sub_query_template: Some(text.into()), ..Query::default() }.into()));
        }
        let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
        let text = fenced.map_or(text, |(_language, inside)| inside);
        match serde_json::from_str(text).or_else(|_| serde_saphyr::from_str_with_options(text, options)) {
            Ok(value) => Self::from_value(value),
            Err(error) => invalid(format!("the query is neither JSON nor YAML: {error}; write it like {EXAMPLE}")),
        }
    }

    /// Also takes the longer forms: facets under `query_contract`, a step's query among its own keys, and labels.
    pub fn from_value(value: Value) -> Result<Self, QueryError> {
        let Value::Object(fields) = value else { return invalid(format!("write a query like {EXAMPLE}")) };
        let fields = ungrouped(fields);
        Ok(if fields.contains_key("steps") {
            Self::Plan(QueryPlan::read(fields)?)
        } else {
            Self::Query(Query::read(fields)?.into())
        })
    }

    /// The start and the end of the whole request.
    pub fn window_mut(&mut self) -> [&mut Option<Time>; 2] {
        match self {
            Self::Query(query) => [&mut query.start, &mut query.end],
            Self::Plan(plan) => [&mut plan.start, &mut plan.end],
        }
    }

    /// Every time that the request names.
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Time> {
        fn of(query: &mut Query) -> [&mut Option<Time>; 3] {
            [&mut query.start, &mut query.end, &mut query.at]
        }
        let times: Vec<_> = match self {
            Self::Query(query) => of(query).into(),
            Self::Plan(QueryPlan { start, end, steps, .. }) => {
                steps.iter_mut().flat_map(|step| of(&mut step.query)).chain([start, end]).collect()
            }
        };
        times.into_iter().flatten()
    }

    pub fn cluster(&self) -> Option<&str> {
        match self {
            Self::Query(query) => query.cluster_id.as_deref(),
            Self::Plan(plan) => plan.cluster_id.as_deref(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reply {
    Answer(Answer),
    Trace(Trace),
}

impl Reply {
    pub fn status(&self) -> Status {
        match self {
            Self::Answer(answer) => answer.status,
            Self::Trace(trace) => trace.status,
        }
    }
}

//! Queries and plans as people and agents write them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::contract::{Channel, Operator, ReturnShape, Scope, TimeContract, facet};
use super::plan::Plan;
use super::{QueryError, invalid};
use crate::manifest::suggestion;

pub const MAX_REQUEST_BYTES: usize = 64 * 1024;
pub(super) const EXAMPLE: &str = r#"{"channel": "workload_query", "operator": "topk_rank", "limit": 3}"#;

/// Keys that describe a query to its reader, or to a test of it, and change nothing.
const LABELS: [&str; 10] = [
    "prompt",
    "name",
    "description",
    "coverage_tags",
    "parent_query_template",
    "intent",
    "object",
    "prompt_shape",
    "required_fields",
    "required_filters",
];
/// Keys whose own keys belong to the query around them.
const GROUPS: [&str; 8] =
    ["case", "judge", "query_contract", "query", "params", "filters", "time_range", "time_window"];
/// Keys whose values are our own words, in any letter case.
const WORDS: [&str; 11] = [
    "channel",
    "scope",
    "operator",
    "time_contract",
    "return_shape",
    "compare",
    "component",
    "aggregate",
    "order",
    "relation",
    "time_propagation",
];
const ALIASES: [(&str, &str); 10] = [
    ("from", "start"),
    ("to", "end"),
    ("cluster", "cluster_id"),
    ("instance", "instance_id"),
    ("digest", "sql_digest"),
    ("changefeed", "changefeed_id"),
    ("metric_name", "signal"),
    ("metric", "signal"),
    ("template", "sub_query_template"),
    ("k", "limit"),
];
const STEP_KEYS: [&str; 9] = [
    "id",
    "depends_on",
    "relation",
    "bindings",
    "selector",
    "time_propagation",
    "fanout_limit",
    "allow_partial",
    "required",
];

facet!(Aggregate { Mean, Max, Min, Last });
facet!(Order { Highest, Lowest });
facet!(Compare {
    #[serde(alias = "previous_day_same_time")]
    Yesterday,
    #[serde(alias = "previous_week_same_time")]
    LastWeek,
});

/// Declares a struct whose fields may all be left out.
macro_rules! optional_fields {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$meta])* #[serde(default, skip_serializing_if = "Option::is_none")] pub $field: Option<$kind>,)+
        }

        const FIELDS: &[&str] = &[$(stringify!($field)),+];
    };
}

optional_fields!(
    /// One question about a window. Give an `evidence_ref`, a `sub_query_template`, or a `channel` and an `operator`.
    Query {
        /// As a report gives it, such as `slow_query/statements`.
        evidence_ref: String,
        /// A named query, whose fields the others override.
        sub_query_template: String,
        /// Refuses the query if it is put to another cluster.
        cluster_id: String,
        channel: Channel,
        scope: Scope,
        operator: Operator,
        time_contract: TimeContract,
        return_shape: ReturnShape,
        /// RFC 3339. Without any time, the window is that of the cluster's present report.
        start: String,
        end: String,
        /// One step, or with `before` and `after` the middle of a window.
        at: String,
        /// Centres the window on the latest event of this kind between `start` and `end`.
        event: String,
        /// A span such as `10m`.
        before: String,
        after: String,
        /// Adds the same local time of an earlier day.
        compare: Compare,
        /// As a tag's `signal` names it.
        signal: String,
        instance_id: String,
        sql_digest: String,
        plan_digest: String,
        changefeed_id: String,
        /// tidb, tikv, pd, tiflash or ticdc.
        component: String,
        /// The lowest log level: info, warn, error or fatal.
        level: String,
        /// The manifest's name for a kind of log line.
        pattern: String,
        /// One row for each kind of log line, with a count.
        group: bool,
        /// Kinds of event; `*` stands for any text.
        kinds: Vec<String>,
        /// What `value` is. By default the mean.
        aggregate: Aggregate,
        order: Order,
        /// The most rows, up to 500.
        limit: usize,
    }
);

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Request {
    Query(Box<Query>),
    Plan(Plan),
}

/// The named queries.
pub fn templates() -> &'static BTreeMap<String, Query> {
    static TEMPLATES: LazyLock<BTreeMap<String, Query>> = LazyLock::new(|| {
        serde_saphyr::from_str(include_str!("../../queries/templates.yaml")).expect("the built-in templates are valid")
    });
    &TEMPLATES
}

impl Request {
    /// Reads JSON or YAML.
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
        let mut fields = flattened(fields);
        let Some(steps) = fields.remove("steps") else { return Ok(Self::Query(Query::from_fields(fields)?.into())) };
        let Value::Array(steps) = steps else { return invalid("`steps` is a list, with an `id` and a query in each") };
        let steps: Result<Vec<_>, _> = steps.into_iter().enumerate().map(|(index, own)| step(index + 1, own)).collect();
        fields.insert("steps".into(), steps?.into());
        serde_json::from_value(fields.into()).map(Self::Plan).or_else(|error| invalid(format!("in the plan: {error}")))
    }

    /// The start and the end of the whole request.
    pub fn window_mut(&mut self) -> [&mut Option<String>; 2] {
        match self {
            Self::Query(query) => [&mut query.start, &mut query.end],
            Self::Plan(plan) => [&mut plan.start, &mut plan.end],
        }
    }

    /// Every time that the request names.
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut String> {
        fn of(query: &mut Query) -> [&mut Option<String>; 3] {
            [&mut query.start, &mut query.end, &mut query.at]
        }
        let times: Vec<_> = match self {
            Self::Query(query) => of(query).into(),
            Self::Plan(Plan { start, end, steps, .. }) => {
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

fn step(number: usize, step: Value) -> Result<Value, QueryError> {
    let Value::Object(fields) = step else { return invalid(format!("step {number} needs an `id` and a query")) };
    let (mut own, query): (Map<_, _>, Map<_, _>) = fields.into_iter().partition(|(key, _)| STEP_KEYS.contains(&&**key));
    let query = Query::from_fields(flattened(query)).or_else(|error| invalid(format!("step {number}: {error}")))?;
    if let Some(one) = own.get_mut("depends_on").filter(|own| own.is_string()) {
        *one = vec![one.take()].into();
    }
    for (_, word) in own.iter_mut().filter(|(key, _)| WORDS.contains(&key.as_str())) {
        if let Value::String(word) = word {
            word.make_ascii_lowercase();
        }
    }
    own.insert("query".into(), query.fields().into());
    Ok(own.into())
}

pub(super) fn canonical(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name)
}

/// One level of keys, under their main names and with values of the types that the fields have.
fn flattened(fields: Map<String, Value>) -> Map<String, Value> {
    let mut flat = Map::new();
    let mut label = None;
    for (key, value) in fields {
        let key = canonical(&key);
        let value = match (key, value) {
            (_, Value::Null) => continue,
            (key, _) if LABELS.contains(&key) => continue,
            (key, Value::Object(inner)) if GROUPS.contains(&key) => {
                flat.extend(flattened(inner));
                continue;
            }
            ("sub_query_template", Value::Object(mut inner)) => {
                label = inner.remove("id");
                continue;
            }
            (key, Value::String(word)) if WORDS.contains(&key) => word.to_lowercase().into(),
            ("kinds", Value::String(kind)) => vec![kind].into(),
            (key, Value::Number(number)) if key != "limit" => number.to_string().into(),
            (_, value) => value,
        };
        flat.insert(key.into(), value);
    }
    // Beside a contract, a template that we do not have is only the author's name for the question.
    let is_known = |id: &Value| id.as_str().is_some_and(|id| templates().contains_key(id));
    let label = label.filter(|id| is_known(id) || !flat.contains_key("operator"));
    flat.extend(label.map(|id| ("sub_query_template".into(), id)));
    flat
}

impl Query {
    fn from_fields(fields: Map<String, Value>) -> Result<Self, QueryError> {
        for (key, value) in &fields {
            check_field(key)?;
            // One at a time, because serde's message does not name the field.
            if let Err(error) = serde_json::from_value::<Self>(serde_json::json!({ key: value })) {
                return invalid(format!("`{key}`: {error}"));
            }
        }
        serde_json::from_value(fields.into()).or_else(|error| invalid(error.to_string()))
    }

    /// The fields that are set.
    pub(super) fn fields(&self) -> Map<String, Value> {
        match serde_json::json!(self) {
            Value::Object(fields) => fields,
            _ => unreachable!("a struct is an object"),
        }
    }

    /// This query with some fields set anew.
    pub fn with(&self, fields: Map<String, Value>) -> Result<Self, QueryError> {
        Self::from_fields(self.fields().into_iter().chain(flattened(fields)).collect())
    }

    pub(super) fn with_template(&self) -> Result<Self, QueryError> {
        let Some(name) = &self.sub_query_template else { return Ok(self.clone()) };
        match templates().get(name) {
            Some(template) => template.with(self.fields()),
            None => invalid(format!("there is no template `{name}`{}", advice(name, templates().keys()))),
        }
    }
}

pub(super) fn check_field(key: &str) -> Result<(), QueryError> {
    if FIELDS.contains(&key) { Ok(()) } else { invalid(format!("a query has no `{key}`{}", advice(key, FIELDS))) }
}

/// The nearest name, or else some of those that there are.
pub(super) fn advice<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    const LISTED: usize = 30;
    let known: Vec<S> = known.into_iter().collect();
    match suggestion(wrong, &known) {
        nearest if !nearest.is_empty() => nearest,
        _ if known.is_empty() => "; there are none".into(),
        _ => {
            let mut names: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
            let shared = |name: &str| wrong.split('_').filter(|word| name.contains(word)).count();
            names.sort_by_key(|name| std::cmp::Reverse(shared(name)));
            let more = if names.len() > LISTED { format!(" and {} more", names.len() - LISTED) } else { String::new() };
            format!("; use one of {}{more}", names[..names.len().min(LISTED)].join(", "))
        }
    }
}

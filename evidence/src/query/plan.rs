//! Plans: queries in order, each of which may take its subject and its window from the rows of an earlier one.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sigtag_proto::{ClusterId, Timestamp, Window, words};
use sigtag_tagger::Snapshot;

use super::answer::{Answer, Status, ask};
use super::contract::TimeContract;
use super::error::{QueryError, advice, invalid};
use super::operations::Row;
use super::validate::check_cluster;
use super::window;
use super::written::{Query, Time, any_case, one_or_many};
use crate::archive::Archive;

const MAX_STEPS: usize = 16;
const DEFAULT_FANOUT: usize = 3;
const MAX_FANOUT: usize = 20;
const MAX_CALLS: usize = 64;
/// A step's other keys belong to its query.
const STEP_KEYS: &[&str] = &[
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

words!(
    /// `refine` narrows a search to what the earlier step found, `enrich` adds detail to it, `fanout` asks once for
    /// each of its rows, and `fallback` runs only if it gave no rows.
    Relation { Refine, Enrich, Fanout, Fallback }
);

words!(
    /// The window of the step depended on, that of the plan, or one around the time of the row that is bound.
    TimePropagation { Inherit, Plan, Anchor }
);

/// Queries that depend on each other's rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Plan")]
pub struct QueryPlan {
    #[serde(default, alias = "cluster", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// RFC 3339. Without any time, the window is that of the cluster's present report.
    #[serde(default, alias = "from", skip_serializing_if = "Option::is_none")]
    pub start: Option<Time>,
    #[serde(default, alias = "to", skip_serializing_if = "Option::is_none")]
    pub end: Option<Time>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    pub query: Query,
    /// The ids of earlier steps.
    #[serde(default, deserialize_with = "one_or_many")]
    pub depends_on: Vec<String>,
    #[serde(default, deserialize_with = "any_case", skip_serializing_if = "Option::is_none")]
    pub relation: Option<Relation>,
    /// Fields of the query, such as `{"instance_id": "${s1.rows[0].instance_id}"}`. A fanout writes `rows[*]`.
    #[serde(default)]
    pub bindings: BTreeMap<String, String>,
    /// Bindings see only the earlier rows that have these values.
    #[serde(default)]
    pub selector: Map<String, Value>,
    #[serde(default, deserialize_with = "any_case", skip_serializing_if = "Option::is_none")]
    pub time_propagation: Option<TimePropagation>,
    /// How many rows a fanout follows: 3 by default, at most 20.
    pub fanout_limit: Option<usize>,
    /// If false, a partial result fails the step.
    pub allow_partial: Option<bool>,
    /// If false, the step's failure makes the plan partial instead of failed.
    pub required: Option<bool>,
}

/// What a plan did, step by step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub cluster: ClusterId,
    pub status: Status,
    pub start: Timestamp,
    pub end: Timestamp,
    pub steps: Vec<StepTrace>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepTrace {
    pub id: String,
    pub relation: Option<Relation>,
    pub depends_on: Vec<String>,
    pub status: Status,
    /// Why it was skipped, or failed.
    pub reason: Option<String>,
    /// How many rows a fanout did not follow.
    pub omitted: usize,
    pub calls: Vec<Call>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    /// With its bindings and its window filled in, so that it can be asked again alone.
    pub query: Query,
    /// Null if the query was refused.
    pub answer: Option<Answer>,
}

/// `${step.rows[0].field}`. Without a position it stands for every row.
struct Binding<'a> {
    step: &'a str,
    position: Option<usize>,
    field: &'a str,
}

impl<'a> Binding<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (step, rest) = text.trim().strip_prefix("${")?.strip_suffix('}')?.split_once(".rows[")?;
        let (position, field) = rest.split_once("].")?;
        Some(Self { step, position: if position == "*" { None } else { Some(position.parse().ok()?) }, field })
    }
}

impl StepTrace {
    fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.calls.iter().filter_map(|call| call.answer.as_ref())
    }

    fn has_rows(&self) -> bool {
        self.status != Status::Failed && self.answers().any(|answer| !answer.rows.is_empty())
    }

    fn is_fallback_of(&self, id: &str) -> bool {
        self.relation == Some(Relation::Fallback) && self.depends_on.iter().any(|earlier| earlier == id)
    }
}

impl Trace {
    pub fn window(&self) -> Window {
        Window::new(self.start, self.end)
    }

    fn step(&self, id: &str) -> &StepTrace {
        self.steps.iter().find(|step| step.id == id).expect("a step depends only on earlier ones")
    }

    /// The step whose result stands for this one: a step and its fallback stand for each other.
    fn standing_for(&self, id: &str) -> &StepTrace {
        let mut step = self.step(id);
        while step.relation == Some(Relation::Fallback) && step.status == Status::Skipped {
            step = self.step(&step.depends_on[0]);
        }
        self.first_with_rows(step).unwrap_or(step)
    }

    /// The step itself if it has rows, or else the first of its fallbacks, and of theirs, that has.
    fn first_with_rows<'a>(&'a self, step: &'a StepTrace) -> Option<&'a StepTrace> {
        if step.has_rows() {
            return Some(step);
        }
        self.steps.iter().filter(|other| other.is_fallback_of(&step.id)).find_map(|other| self.first_with_rows(other))
    }
}

impl Step {
    /// `number` counts from 1.
    fn read(number: usize, step: Value) -> Result<Self, QueryError> {
        let Value::Object(fields) = step else { return invalid(format!("step {number} needs an `id` and a query")) };
        let (mut wiring, query): (Map<_, _>, _) = fields.into_iter().partition(|(key, _)| STEP_KEYS.contains(&&**key));
        let query = Query::read(query).or_else(|error| invalid(format!("step {number}: {error}")))?;
        wiring.insert("query".into(), json!({}));
        Ok(Self { query, ..from_fields(wiring)? })
    }

    fn check(&self, earlier: &[Self]) -> Result<(), QueryError> {
        let ids: Vec<&str> = earlier.iter().map(|step| step.id.as_str()).collect();
        let is_fanout = self.relation == Some(Relation::Fanout);
        let is_anchored = self.time_propagation == Some(TimePropagation::Anchor);
        if ids.contains(&self.id.as_str()) {
            return invalid("another step has this id");
        }
        if let Some(id) = self.depends_on.iter().find(|id| !ids.contains(&id.as_str())) {
            return invalid(format!("it depends on `{id}`, which is no earlier step{}", advice(id, ids)));
        }
        if self.relation.is_some() == self.depends_on.is_empty() {
            return invalid("give `depends_on` and `relation` (refine, enrich, fanout or fallback) together");
        }
        if is_anchored && matches!(self.relation, None | Some(Relation::Fallback)) {
            return invalid("`anchor` needs an earlier step's row: use refine, enrich or fanout");
        }
        if self.fanout_limit.is_some_and(|limit| !is_fanout || !(1..=MAX_FANOUT).contains(&limit)) {
            return invalid(format!("`fanout_limit` goes with `relation: fanout`, and is from 1 to {MAX_FANOUT}"));
        }
        let mut bound_by_every_row = Vec::new();
        for (key, text) in &self.bindings {
            Query::check_field(key)?;
            match Binding::parse(text) {
                None if text.contains("${") => return invalid(format!("write `{key}` like ${{step.rows[0].field}}")),
                Some(Binding { step, .. }) if !ids.contains(&step) => {
                    return invalid(format!("`{key}` reads `{step}`, which is no earlier step{}", advice(step, ids)));
                }
                Some(Binding { step, position: None, .. }) => bound_by_every_row.push(step),
                _ => {}
            }
        }
        if bound_by_every_row.iter().any(|step| !is_fanout || *step != self.depends_on[0])
            || (is_fanout && bound_by_every_row.is_empty() && !is_anchored)
        {
            return invalid("a fanout, and only a fanout, binds `rows[*]` of the first step that it depends on");
        }
        self.query.with_template()?;
        Ok(())
    }

    fn rows_of<'a>(&self, trace: &'a Trace, id: &str) -> Vec<&'a Row> {
        let step = trace.standing_for(id);
        if !step.has_rows() {
            return Vec::new();
        }
        let is_selected = |row: &&Row| self.selector.iter().all(|(key, value)| row.fields().get(key) == Some(value));
        step.answers().flat_map(|answer| &answer.rows).filter(is_selected).collect()
    }

    /// The query for one row of the step depended on. `None` if a binding names a row that is not there.
    fn bound(&self, trace: &Trace, each: Option<&Row>) -> Result<Option<Query>, QueryError> {
        let (mut fields, mut anchor) = (Map::new(), each);
        for (key, text) in &self.bindings {
            let Some(Binding { step, position, field }) = Binding::parse(text) else {
                fields.insert(key.clone(), text.as_str().into());
                continue;
            };
            let row = position.map_or(each, |position| self.rows_of(trace, step).get(position).copied());
            let Some(row) = row else { return Ok(None) };
            anchor = if self.relation == Some(Relation::Fanout) { each } else { Some(row) };
            let row = row.fields();
            match row.get(field) {
                None => return invalid(format!("the rows of `{step}` have no `{field}`{}", advice(field, row.keys()))),
                Some(Value::Null) => return Ok(None),
                Some(value) => fields.insert(key.clone(), value.clone()),
            };
        }
        let mut query = self.query.with(fields)?;
        if query.start.is_some() || query.at.is_some() {
            return Ok(Some(query));
        }
        let parent = self.depends_on.first().and_then(|id| trace.standing_for(id).answers().next());
        let window = match self.time_propagation.unwrap_or(TimePropagation::Inherit) {
            TimePropagation::Inherit => parent.map_or(trace.window(), Answer::window),
            TimePropagation::Plan => trace.window(),
            TimePropagation::Anchor => {
                let (at, time_contract) = (anchor.and_then(Row::span), Some(TimeContract::EventWindow));
                return Ok(at.map(|span| Query { at: Some(span.start.into()), time_contract, ..query }));
            }
        };
        query.start = Some(window.start.into());
        query.end.get_or_insert(window.end.into());
        Ok(Some(query))
    }

    /// The queries to ask, or why the step is skipped or has failed.
    fn queries(&self, trace: &Trace) -> Result<Vec<Query>, (Status, String)> {
        let is_fallback = self.relation == Some(Relation::Fallback);
        for id in &self.depends_on {
            match (is_fallback, trace.standing_for(id)) {
                (true, step) if step.has_rows() => return Err((Status::Skipped, format!("`{}` gave rows", step.id))),
                (false, step) if !step.has_rows() => {
                    return Err((Status::Skipped, format!("`{id}` gave no rows: it is {}", step.status)));
                }
                _ => {}
            }
        }
        let rows = self.depends_on.first().map(|id| self.rows_of(trace, id)).unwrap_or_default();
        let each = match self.relation {
            Some(Relation::Fanout) => rows.into_iter().map(Some).collect(),
            _ => vec![rows.first().copied()],
        };
        let mut queries = Vec::new();
        for row in each {
            let query = self.bound(trace, row).map_err(|error| (Status::Failed, error.to_string()))?;
            queries.extend(query.filter(|query| !queries.contains(query)));
        }
        if queries.is_empty() { Err((Status::Skipped, "no earlier row has what it binds".into())) } else { Ok(queries) }
    }

    fn run(&self, cluster: &Snapshot, archive: &dyn Archive, trace: &Trace) -> StepTrace {
        let (id, relation, depends_on) = (self.id.clone(), self.relation, self.depends_on.clone());
        let mut step =
            StepTrace { id, relation, depends_on, status: Status::Ok, reason: None, omitted: 0, calls: Vec::new() };
        let queries = match self.queries(trace) {
            Ok(queries) => queries,
            Err((status, reason)) => return StepTrace { status, reason: Some(reason), ..step },
        };
        step.omitted = queries.len().saturating_sub(self.most_calls());
        let mut statuses = Vec::new();
        for query in queries.into_iter().take(self.most_calls()) {
            let answer = ask(cluster, archive, &query);
            let (status, reason) = match &answer {
                Ok(answer) => (answer.status, answer.error.as_ref().map(|issue| issue.message.clone())),
                Err(refusal) => (Status::Failed, Some(refusal.to_string())),
            };
            statuses.push(status);
            step.reason = step.reason.or(reason);
            step.calls.push(Call { query, answer: answer.ok() });
        }
        let (best, worst) = statuses.into_iter().minmax().into_option().expect("a step that runs has a query");
        step.status = match worst {
            Status::Ok | Status::Empty => best,
            _ if best == Status::Failed || self.allow_partial == Some(false) => Status::Failed,
            _ => Status::PartialWithError,
        };
        step
    }

    fn most_calls(&self) -> usize {
        if self.relation == Some(Relation::Fanout) { self.fanout_limit.unwrap_or(DEFAULT_FANOUT) } else { 1 }
    }

    /// The plan's status if this step alone decided it.
    fn plan_status(&self, trace: &Trace) -> Status {
        let is_required = self.required != Some(false);
        let mut fallbacks = trace.steps.iter().filter(|step| step.is_fallback_of(&self.id));
        match trace.standing_for(&self.id).status {
            _ if self.relation == Some(Relation::Fallback) => Status::Ok,
            // One path could not look and the other found nothing, so the plan is neither failed nor surely empty.
            Status::Failed if fallbacks.clone().any(|step| step.status < Status::Failed) => Status::PartialWithError,
            Status::Empty if fallbacks.any(|step| step.status > Status::Empty) => Status::PartialWithError,
            Status::Failed if !is_required => Status::PartialWithError,
            Status::Empty | Status::Skipped if !is_required => Status::Ok,
            Status::Skipped => Status::Empty,
            status => status,
        }
    }
}

fn from_fields<T: serde::de::DeserializeOwned>(fields: Map<String, Value>) -> Result<T, QueryError> {
    serde_json::from_value(fields.into()).or_else(|error| invalid(format!("in the plan: {error}")))
}

impl QueryPlan {
    pub(super) fn read(mut fields: Map<String, Value>) -> Result<Self, QueryError> {
        let Some(Value::Array(steps)) = fields.insert("steps".into(), json!([])) else {
            return invalid("`steps` is a list, with an `id` and a query in each");
        };
        let steps = steps.into_iter().zip(1..).map(|(step, number)| Step::read(number, step));
        Ok(Self { steps: steps.collect::<Result<_, _>>()?, ..from_fields(fields)? })
    }

    pub(super) fn run(&self, cluster: &Snapshot, archive: &dyn Archive) -> Result<Trace, QueryError> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return invalid(format!("a plan has from 1 to {MAX_STEPS} steps"));
        }
        for (position, step) in self.steps.iter().enumerate() {
            step.check(&self.steps[..position]).or_else(|error| invalid(format!("step `{}`: {error}", step.id)))?;
        }
        if self.steps.iter().map(Step::most_calls).sum::<usize>() > MAX_CALLS {
            return invalid(format!("a plan asks at most {MAX_CALLS} queries: lower its `fanout_limit`s"));
        }
        check_cluster(cluster, self.cluster_id.as_deref())?;
        let Window { start, end } = window::between(cluster, &self.start, &self.end)?;
        let mut trace = Trace { cluster: cluster.id.clone(), status: Status::Ok, start, end, steps: Vec::new() };
        for step in &self.steps {
            trace.steps.push(step.run(cluster, archive, &trace));
        }
        trace.status = self.steps.iter().map(|step| step.plan_status(&trace)).max().unwrap_or(Status::Empty);
        Ok(trace)
    }
}

//! Plans: queries in order, each of which may take its subject and its window from the rows of an earlier one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sigtag_proto::time::rfc3339;

use super::answer::{Answer, Row, Status, row_span};
use super::contract::{TimeContract, facet};
use super::request::{Query, advice, canonical, check_field};
use super::{Data, QueryError, ask, invalid, with_view};

const MAX_STEPS: usize = 16;
const DEFAULT_FANOUT: usize = 3;
const MAX_FANOUT: usize = 20;
const MAX_CALLS: usize = 64;

facet!(
    /// `refine` narrows a search to what the earlier step found, `enrich` adds detail to it, `fanout` asks once for
    /// each of its rows, and `fallback` runs only if it gave no rows.
    Relation { Refine, Enrich, Fanout, Fallback }
);

facet!(
    /// The window of the step depended on, that of the plan, or one around the time of the row that is bound.
    TimePropagation { Inherit, Plan, Anchor }
);

/// Queries that depend on each other's rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// RFC 3339. Without any time, the window is that of the cluster's present report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    pub query: Query,
    /// The ids of earlier steps.
    #[serde(default)]
    pub depends_on: Vec<String>,
    pub relation: Option<Relation>,
    /// Fields of the query, such as `{"instance_id": "${s1.rows[0].instance_id}"}`. A fanout writes `rows[*]`.
    #[serde(default)]
    pub bindings: BTreeMap<String, String>,
    /// Bindings see only the earlier rows that have these values.
    #[serde(default)]
    pub selector: Row,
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
    pub cluster: String,
    pub status: Status,
    pub start: String,
    pub end: String,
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
        self.relation == Some(Relation::Fallback) && self.depends_on.iter().any(|own| own == id)
    }
}

impl Trace {
    fn step(&self, id: &str) -> &StepTrace {
        self.steps.iter().find(|step| step.id == id).expect("a step depends only on earlier ones")
    }

    /// The step whose result stands for this one: a step and its fallback stand for each other.
    fn standing_for(&self, id: &str) -> &StepTrace {
        let mut step = self.step(id);
        while step.relation == Some(Relation::Fallback) && step.status == Status::Skipped {
            step = self.step(&step.depends_on[0]);
        }
        self.rescuer(step).unwrap_or(step)
    }

    fn rescuer<'a>(&'a self, step: &'a StepTrace) -> Option<&'a StepTrace> {
        if step.has_rows() {
            return Some(step);
        }
        self.steps.iter().filter(|own| own.is_fallback_of(&step.id)).find_map(|own| self.rescuer(own))
    }
}

impl Step {
    fn check(&self, earlier: &[Self]) -> Result<(), QueryError> {
        let ids = || earlier.iter().map(|step| &step.id);
        let is_fanout = self.relation == Some(Relation::Fanout);
        if ids().any(|id| *id == self.id) {
            return invalid("another step has this id");
        }
        if let Some(id) = self.depends_on.iter().find(|id| !ids().any(|own| own == *id)) {
            return invalid(format!("it depends on `{id}`, which is no earlier step{}", advice(id, ids())));
        }
        if self.relation.is_some() == self.depends_on.is_empty() {
            return invalid("give `depends_on` and `relation` (refine, enrich, fanout or fallback) together");
        }
        if self.time_propagation == Some(TimePropagation::Anchor)
            && self.relation.is_none_or(|own| own == Relation::Fallback)
        {
            return invalid("`anchor` needs an earlier step's row: use refine, enrich or fanout");
        }
        if self.fanout_limit.is_some_and(|limit| !is_fanout || !(1..=MAX_FANOUT).contains(&limit)) {
            return invalid(format!("`fanout_limit` goes with `relation: fanout`, and is from 1 to {MAX_FANOUT}"));
        }
        let mut spread = Vec::new();
        for (key, text) in &self.bindings {
            check_field(canonical(key))?;
            match Binding::parse(text) {
                None if text.contains("${") => return invalid(format!("write `{key}` like ${{step.rows[0].field}}")),
                Some(own) if !ids().any(|id| id == own.step) => {
                    return invalid(format!(
                        "`{key}` reads `{}`, which is no earlier step{}",
                        own.step,
                        advice(own.step, ids())
                    ));
                }
                Some(Binding { step, position: None, .. }) => spread.push(step),
                _ => {}
            }
        }
        let is_anchored = self.time_propagation == Some(TimePropagation::Anchor);
        if spread.iter().any(|step| !is_fanout || *step != self.depends_on[0])
            || (is_fanout && spread.is_empty() && !is_anchored)
        {
            return invalid("a fanout, and only a fanout, binds `rows[*]` of the first step that it depends on");
        }
        self.query.with_template().map(drop)
    }

    fn rows_of<'a>(&self, trace: &'a Trace, id: &str) -> Vec<&'a Row> {
        let step = trace.standing_for(id);
        let is_selected = |row: &&Row| self.selector.iter().all(|(key, value)| row.get(key) == Some(value));
        step.answers().filter(|_| step.has_rows()).flat_map(|answer| &answer.rows).filter(is_selected).collect()
    }

    /// The query for one row of the step depended on. `None` if a binding names a row that is not there.
    fn bound(&self, trace: &Trace, each: Option<&Row>) -> Result<Option<Query>, QueryError> {
        let (mut fields, mut anchor) = (Row::new(), each);
        for (key, text) in &self.bindings {
            let Some(Binding { step, position, field }) = Binding::parse(text) else {
                fields.insert(key.clone(), text.as_str().into());
                continue;
            };
            let row = position.map_or(each, |position| self.rows_of(trace, step).get(position).copied());
            let Some(row) = row else { return Ok(None) };
            anchor = if self.relation == Some(Relation::Fanout) { each } else { Some(row) };
            match row.get(field) {
                None => return invalid(format!("the rows of `{step}` have no `{field}`{}", advice(field, row.keys()))),
                Some(Value::Null) => return Ok(None),
                Some(value) => fields.insert(key.clone(), value.clone()),
            };
        }
        let mut query = self.query.with(fields)?;
        let parent = self.depends_on.first().and_then(|id| trace.standing_for(id).answers().next());
        match (self.time_propagation.unwrap_or(TimePropagation::Inherit), parent) {
            _ if query.start.is_some() || query.at.is_some() => {}
            (TimePropagation::Anchor, _) => {
                let Some((at, _)) = anchor.and_then(row_span) else { return Ok(None) };
                (query.at, query.time_contract) = (Some(rfc3339(at)), Some(TimeContract::EventWindow));
            }
            (TimePropagation::Inherit, Some(parent)) => {
                (query.start, query.end) = (Some(parent.start.clone()), query.end.or(Some(parent.end.clone())));
            }
            _ => (query.start, query.end) = (Some(trace.start.clone()), query.end.or(Some(trace.end.clone()))),
        }
        Ok(Some(query))
    }

    /// The queries to ask, or why the step is skipped or has failed.
    fn queries(&self, trace: &Trace) -> Result<Vec<Query>, (Status, String)> {
        let is_fallback = self.relation == Some(Relation::Fallback);
        for id in &self.depends_on {
            match (is_fallback, trace.standing_for(id)) {
                (true, own) if own.has_rows() => return Err((Status::Skipped, format!("`{}` gave rows", own.id))),
                (false, own) if !own.has_rows() => {
                    return Err((Status::Skipped, format!("`{id}` gave no rows: it is {}", own.status)));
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

    fn run(&self, data: &impl Data, trace: &Trace) -> StepTrace {
        let (id, relation, depends_on) = (self.id.clone(), self.relation, self.depends_on.clone());
        let mut own =
            StepTrace { id, relation, depends_on, status: Status::Ok, reason: None, omitted: 0, calls: Vec::new() };
        let queries = match self.queries(trace) {
            Ok(queries) => queries,
            Err((status, reason)) => return StepTrace { status, reason: Some(reason), ..own },
        };
        let limit = self.fanout_limit.unwrap_or(DEFAULT_FANOUT);
        own.omitted = queries.len().saturating_sub(limit);
        for query in queries.into_iter().take(limit) {
            let answer = ask(data, &trace.cluster, &query);
            let trouble =
                answer.as_ref().map_or_else(|error| Some(error.to_string()), |own| Some(own.error.clone()?.message));
            own.reason = own.reason.or(trouble);
            own.calls.push(Call { query, answer: answer.ok() });
        }
        let statuses = || own.calls.iter().map(|call| call.answer.as_ref().map_or(Status::Failed, |own| own.status));
        own.status = match statuses().max() {
            _ if statuses().all(|status| status == Status::Failed) => Status::Failed,
            Some(Status::Failed | Status::PartialWithError) if self.allow_partial == Some(false) => Status::Failed,
            Some(Status::Failed | Status::PartialWithError) => Status::PartialWithError,
            _ => statuses().min().unwrap_or(Status::Empty),
        };
        own
    }

    /// The worst that the step makes of the plan.
    fn bearing(&self, trace: &Trace) -> Status {
        let is_required = self.required != Some(false);
        let mut fallbacks = trace.steps.iter().filter(|own| own.is_fallback_of(&self.id));
        match trace.standing_for(&self.id).status {
            _ if self.relation == Some(Relation::Fallback) => Status::Ok,
            // One path could not look and the other found nothing, so the plan is neither failed nor surely empty.
            Status::Failed if fallbacks.clone().any(|own| own.status < Status::Failed) => Status::PartialWithError,
            Status::Empty if fallbacks.any(|own| own.status > Status::Empty) => Status::PartialWithError,
            Status::Failed if !is_required => Status::PartialWithError,
            Status::Empty | Status::Skipped if !is_required => Status::Ok,
            Status::Skipped => Status::Empty,
            status => status,
        }
    }
}

impl Plan {
    pub(super) fn run(&self, data: &impl Data, cluster: &str) -> Result<Trace, QueryError> {
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return invalid(format!("a plan has from 1 to {MAX_STEPS} steps"));
        }
        for (position, step) in self.steps.iter().enumerate() {
            step.check(&self.steps[..position]).or_else(|error| invalid(format!("step `{}`: {error}", step.id)))?;
        }
        let calls = |step: &Step| match step.relation {
            Some(Relation::Fanout) => step.fanout_limit.unwrap_or(DEFAULT_FANOUT),
            _ => 1,
        };
        if self.steps.iter().map(calls).sum::<usize>() > MAX_CALLS {
            return invalid(format!("a plan asks at most {MAX_CALLS} queries: lower its `fanout_limit`s"));
        }
        let window = with_view(data, cluster, |view| {
            view.check_cluster(self.cluster_id.as_deref())?;
            view.window_of(self.start.as_deref(), self.end.as_deref())
        })?;
        let (start, end) = (rfc3339(window.start), rfc3339(window.end));
        let mut trace = Trace { cluster: cluster.into(), status: Status::Ok, start, end, steps: Vec::new() };
        for step in &self.steps {
            trace.steps.push(step.run(data, &trace));
        }
        trace.status = self.steps.iter().map(|step| step.bearing(&trace)).max().unwrap_or(Status::Empty);
        Ok(trace)
    }
}

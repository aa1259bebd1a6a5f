//! The tools: their arguments, and what each asks of the `Api`.

use std::cmp::Reverse;

use itertools::Itertools;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sigtag_evidence::api::calls::{Explain, GetReport, RunQuery, Verify};
use sigtag_evidence::api::{Api, ApiError, DaemonApi, Span};
use sigtag_evidence::query::{Query, QueryPlan, Request};
use sigtag_evidence::skill::{DEFAULT_NAME, ENTRY, Pack};
use sigtag_evidence::verify::Conclusion;
use sigtag_proto::{ClusterId, suggestion};

use super::budget::{Budget, DEFAULT_TOKENS, LeftOut, TOKENS};
use super::rows;
use crate::clock;

const MAX_TOKENS: &str = "max_tokens";

/// Each tool with its arguments. The model reads their doc comments.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum ToolCall {
    /// Lists the clusters with their sources and incidents, the worst first.
    Fleet {},
    /// A cluster's present state: tags, ranked fault classes, drill-downs, skills to read.
    Report {
        /// Needed if there are several
        cluster: Option<String>,
    },
    /// The report on any window, such as a ticket's, or the rows behind an evidence_ref.
    Evidence {
        cluster: Option<String>,
        /// Like 2026-05-21T10:04:00Z. Default: the present report's window
        #[serde(alias = "from")]
        start: Option<String>,
        /// Default: now
        #[serde(alias = "to")]
        end: Option<String>,
        /// Gives the rows behind this reference in place of the report
        evidence_ref: Option<String>,
    },
    /// A signal's comparisons, and why each tag on it did or did not open.
    Explain {
        cluster: Option<String>,
        /// Such as tikv_cpu: an evidence_ref without its source
        signal: String,
        instance: Option<String>,
        /// Default: the newest step
        at: Option<String>,
    },
    #[doc = "Runs one `query`, like {\"operator\": \"topk_rank\", \"signal\": \"tikv_cpu\"}, or a `plan` that chains \
             several. Without start and end it covers the present report's window."]
    Query {
        cluster: Option<String>,
        // `Request` reads these, because its errors say more than a schema's.
        #[schemars(with = "Option<Query>")]
        query: Option<Value>,
        #[schemars(with = "Option<QueryPlan>")]
        plan: Option<Value>,
    },
    /// Read-only SQL over the fleet; begin with SHOW TABLES. Free text comes as {"excerpt": ...}.
    Sql { sql: String },
    /// A page of the diagnosis skill.
    Skill {
        /// As in a report's next_skill. Default: SKILL.md
        path: Option<String>,
        from_line: Option<usize>,
    },
    /// Checks a conclusion against the evidence, and gives every reason why it fails.
    Verify {
        /// {cluster, time_window: {start, end}, fault_classification: {primary: {class, confidence, matched_tags,
        /// missing_or_weak_tags, counter_evidence}}, override_reason (if not the report's class), selected_diagnosis_skills:
        /// [path], loading_gaps, root_cause, supporting_evidence: [{evidence_ref, note}], background_evidence,
        /// rejected_causes, recommendations}
        #[schemars(extend("type" = ["object", "string"]))]
        conclusion: Value,
        /// Default: the conclusion's
        cluster: Option<String>,
        /// With `end`, the ticket's window, if you were given one
        start: Option<String>,
        end: Option<String>,
    },
}

/// The schema of [`ToolCall`] is `oneOf` an object for each tool, whose one property is its name and its arguments.
pub(super) fn all() -> Vec<Tool> {
    let root = json!(schemars::schema_for!(ToolCall));
    let tool = |variant: &Value| {
        let (name, arguments) = variant["properties"].as_object()?.iter().next()?;
        let mut schema = arguments.clone();
        schema["properties"][MAX_TOKENS] =
            json!({ "type": "integer", "minimum": TOKENS.start(), "maximum": TOKENS.end(), "default": DEFAULT_TOKENS });
        if arguments.to_string().contains("$ref") {
            schema["$defs"] = root["$defs"].clone();
        }
        let tool = Tool::new(name.clone(), variant["description"].as_str()?.to_owned(), schema.as_object()?.clone());
        Some(tool.annotate(ToolAnnotations::new().read_only(true).open_world(false)))
    };
    root["oneOf"].as_array().into_iter().flatten().filter_map(tool).collect()
}

fn read(name: &str, arguments: JsonObject) -> Result<ToolCall, ApiError> {
    serde_json::from_value(json!({ name: arguments })).map_err(|error| {
        let tools = all();
        let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
            let names = tools.iter().map(|tool| &tool.name).join(", ");
            return ApiError::not_found(format!("there is no tool {name:?}; the tools are: {names}"));
        };
        let fields = tool.input_schema["properties"].as_object().into_iter().flat_map(JsonObject::keys).join(", ");
        ApiError::invalid(format!("{error}. The arguments of `{name}` are: {fields}"))
    })
}

fn take_budget(arguments: &mut JsonObject) -> Result<Budget, ApiError> {
    let given = arguments.shift_remove(MAX_TOKENS).filter(|tokens| !tokens.is_null());
    let (least, most) = TOKENS.into_inner();
    match given.map_or(Ok(DEFAULT_TOKENS), serde_json::from_value) {
        Ok(tokens) if TOKENS.contains(&tokens) => Ok(Budget { tokens }),
        _ => Err(ApiError::invalid(format!("`{MAX_TOKENS}` must be a whole number from {least} to {most}"))),
    }
}

pub(super) fn call(api: &impl DaemonApi, name: &str, mut arguments: JsonObject) -> Result<CallToolResult, ApiError> {
    let budget = take_budget(&mut arguments)?;
    let fit = |reply: Value| budget.fit(&reply, &LeftOut::new());
    let chosen = |named| chosen_cluster(api, named);
    let reply = match read(name, arguments)? {
        ToolCall::Fleet {} => {
            let mut clusters = api.clusters()?;
            // The worst come first, so that a budget cuts the quiet ones.
            clusters.sort_by_key(|listed| Reverse((listed.summary.severity, listed.summary.open_tags)));
            fit(json!({ "clusters": clusters }))
        }
        ToolCall::Report { cluster } => budget.fit_report(api.present_report(&chosen(cluster)?)?.0),
        ToolCall::Evidence { cluster, start, end, evidence_ref } => {
            let (cluster, span) = (chosen(cluster)?, Span::between(start, end));
            match evidence_ref {
                Some(reference) => fit(json!(api.ask(&cluster, RunQuery::of_reference(reference, span))?)),
                None if span.is_empty() => budget.fit_report(api.present_report(&cluster)?.0),
                None => budget.fit_report(api.ask(&cluster, GetReport(span.or_until(clock::now())))?),
            }
        }
        ToolCall::Explain { cluster, signal, instance, at } => {
            let call = Explain { signal, instance, at: at.map(Into::into) };
            fit(json!({ "explanations": api.ask(&chosen(cluster)?, call)? }))
        }
        ToolCall::Query { cluster, query, plan } => {
            let advice = r#"give either `query`, like {"operator": "event_list"}, or `plan`"#;
            let request = query.xor(plan).ok_or_else(|| ApiError::invalid(advice))?;
            fit(json!(api.ask(&chosen(cluster)?, RunQuery(Request::parse(&document(request))?))?))
        }
        ToolCall::Sql { sql } => {
            let answer = api.sql(sql.clone()).map_err(rows::mark_error)?;
            let misread = |error| ApiError::internal(format!("the answer is not sigtag's: {error}"));
            rows::marked(&sql, &answer, budget).map_err(misread)?
        }
        ToolCall::Skill { path, from_line } => {
            let pack = api.skill()?;
            let (_, text) = page(&pack, path.as_deref().unwrap_or(ENTRY))?;
            let text = budget.fit_text(text, from_line.unwrap_or(1));
            return Ok(CallToolResult::success(vec![ContentBlock::text(text)]));
        }
        ToolCall::Verify { conclusion, cluster, start, end } => {
            let conclusion = document(conclusion);
            let cluster = chosen(cluster.or(Conclusion::parse(&conclusion).map_err(ApiError::invalid)?.cluster))?;
            fit(json!(api.ask(&cluster, Verify { conclusion, ticket: Span::between(start, end) })?))
        }
    };
    Ok(CallToolResult::structured(reply))
}

/// `named`, or else the only cluster that the caller sees.
fn chosen_cluster(api: &impl Api, named: Option<String>) -> Result<ClusterId, ApiError> {
    if let Some(cluster) = named.filter(|cluster| !cluster.is_empty()) {
        return Ok(cluster.into());
    }
    match &api.cluster_ids()?[..] {
        [] => Err(ApiError::not_found("there is no cluster yet: no data has arrived")),
        [only] => Ok(only.clone()),
        ids => {
            let some = ids[..ids.len().min(10)].join(", ");
            Err(ApiError::invalid(format!("give `cluster`, such as one of {some}; `fleet` lists all")))
        }
    }
}

/// An object as JSON. Models also pass one as a string.
fn document(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

/// A page's address as a resource.
pub(super) fn address(path: &str) -> String {
    format!("skill://{DEFAULT_NAME}/{path}")
}

/// A page's path and text, by its path or its address.
pub(super) fn page<'p>(pack: &'p Pack, name: &str) -> Result<(&'p String, &'p String), ApiError> {
    let path = name.strip_prefix(&address("")).unwrap_or(name);
    pack.get_key_value(path).ok_or_else(|| {
        let path = format!("{path:.200}");
        let nearest = suggestion(&path, pack.keys());
        let nearest = nearest.trim_end_matches('?');
        ApiError::not_found(format!("there is no page {path:?}{nearest}; {ENTRY} lists the pages"))
    })
}

//! The tools: their arguments, and what each asks of the `Api`.

use std::cmp::Reverse;

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FleetCall {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReportCall {
    /// Needed if there are several
    cluster: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EvidenceCall {
    cluster: Option<String>,
    /// Like 2026-05-21T10:04:00Z. Default: the present report's window
    #[serde(alias = "from")]
    start: Option<String>,
    /// Default: now
    #[serde(alias = "to")]
    end: Option<String>,
    /// Gives the rows behind this reference in place of the report
    evidence_ref: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExplainCall {
    cluster: Option<String>,
    /// Such as tikv_cpu: an evidence_ref without its source
    signal: String,
    instance: Option<String>,
    /// Default: the newest step
    at: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct QueryCall {
    cluster: Option<String>,
    // `Request` reads these, because its errors say more than a schema's.
    #[schemars(with = "Option<Query>")]
    query: Option<Value>,
    #[schemars(with = "Option<QueryPlan>")]
    plan: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SqlCall {
    sql: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SkillCall {
    /// As in a report's next_skill. Default: SKILL.md
    path: Option<String>,
    from_line: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct VerifyCall {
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
}

fn tool<T: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
    let mut schema = (*rmcp::handler::server::tool::schema_for_type::<T>()).clone();
    schema.retain(|key, _| key != "title" && key != "$schema");
    let limit =
        json!({ "type": "integer", "minimum": TOKENS.start(), "maximum": TOKENS.end(), "default": DEFAULT_TOKENS });
    schema.entry("properties").or_insert(json!({}))[MAX_TOKENS] = limit;
    Tool::new(name, description, schema).annotate(ToolAnnotations::new().read_only(true).open_world(false))
}

pub(super) fn all() -> Vec<Tool> {
    vec![
        tool::<FleetCall>("fleet", "Lists the clusters with their sources and incidents, the worst first."),
        tool::<ReportCall>(
            "report",
            "A cluster's present state: tags, ranked fault classes, drill-downs, skills to read.",
        ),
        tool::<EvidenceCall>(
            "evidence",
            "The report on any window, such as a ticket's, or the rows behind an evidence_ref.",
        ),
        tool::<ExplainCall>("explain", "A signal's comparisons, and why each tag on it did or did not open."),
        tool::<QueryCall>(
            "query",
            "Runs one `query`, like {\"operator\": \"topk_rank\", \"signal\": \"tikv_cpu\"}, or a `plan` that chains \
             several. Without start and end it covers the present report's window.",
        ),
        tool::<SqlCall>(
            "sql",
            "Read-only SQL over the fleet; begin with SHOW TABLES. Free text comes as {\"excerpt\": ...}.",
        ),
        tool::<SkillCall>("skill", "A page of the diagnosis skill."),
        tool::<VerifyCall>("verify", "Checks a conclusion against the evidence, and gives every reason why it fails."),
    ]
}

fn read<T: DeserializeOwned>(name: &str, arguments: JsonObject) -> Result<T, ApiError> {
    serde_json::from_value(arguments.into()).map_err(|error| {
        let schema = all().into_iter().find(|tool| tool.name == name).map(|tool| tool.schema_as_json_value());
        let fields = schema.iter().filter_map(|schema| schema["properties"].as_object()).flatten();
        let fields: Vec<_> = fields.map(|(field, _)| field.as_str()).collect();
        ApiError::invalid(format!("{error}. The arguments of `{name}` are: {}", fields.join(", ")))
    })
}

fn take_budget(arguments: &mut JsonObject) -> Result<Budget, ApiError> {
    let given = arguments.shift_remove(MAX_TOKENS).filter(|tokens| !tokens.is_null());
    match given.map_or(Some(DEFAULT_TOKENS), |tokens| usize::try_from(tokens.as_u64()?).ok()) {
        Some(tokens) if TOKENS.contains(&tokens) => Ok(Budget { tokens }),
        _ => {
            let (least, most) = TOKENS.into_inner();
            Err(ApiError::invalid(format!("`{MAX_TOKENS}` must be a whole number from {least} to {most}")))
        }
    }
}

pub(super) fn call(api: &impl DaemonApi, name: &str, mut arguments: JsonObject) -> Result<CallToolResult, ApiError> {
    let budget = take_budget(&mut arguments)?;
    let fit = |reply: Value| budget.fit(&reply, &LeftOut::new());
    let chosen = |named| chosen_cluster(api, named);
    let reply = match name {
        "fleet" => {
            let (FleetCall {}, mut clusters) = (read(name, arguments)?, api.clusters()?);
            // The worst come first, so that a budget cuts the quiet ones.
            clusters.sort_by_key(|listed| Reverse((listed.summary.severity, listed.summary.open_tags)));
            fit(json!({ "clusters": clusters }))
        }
        "report" => budget.fit_report(api.present_report(&chosen(read::<ReportCall>(name, arguments)?.cluster)?)?.0),
        "evidence" => {
            let EvidenceCall { cluster, start, end, evidence_ref } = read(name, arguments)?;
            let (cluster, span) = (chosen(cluster)?, Span::between(start, end));
            match evidence_ref {
                Some(reference) => fit(json!(api.ask(&cluster, RunQuery::of_reference(reference, span))?)),
                None if span.is_empty() => budget.fit_report(api.present_report(&cluster)?.0),
                None => budget.fit_report(api.ask(&cluster, GetReport(span.or_until(clock::now())))?),
            }
        }
        "explain" => {
            let ExplainCall { cluster, signal, instance, at } = read(name, arguments)?;
            let call = Explain { signal, instance, at: at.map(Into::into) };
            fit(json!({ "explanations": api.ask(&chosen(cluster)?, call)? }))
        }
        "query" => match read(name, arguments)? {
            QueryCall { cluster, query: Some(request), plan: None }
            | QueryCall { cluster, query: None, plan: Some(request) } => {
                fit(json!(api.ask(&chosen(cluster)?, RunQuery(Request::parse(&document(request))?))?))
            }
            _ => return Err(ApiError::invalid(r#"give either `query`, like {"operator": "event_list"}, or `plan`"#)),
        },
        "sql" => {
            let SqlCall { sql } = read(name, arguments)?;
            let answer = api.sql(sql.clone()).map_err(rows::mark_error)?;
            let misread = |error| ApiError::internal(format!("the answer is not sigtag's: {error}"));
            rows::marked(&sql, &answer, budget).map_err(misread)?
        }
        "skill" => {
            let (SkillCall { path, from_line }, pack) = (read(name, arguments)?, api.skill()?);
            let (_, text) = page(&pack, path.as_deref().unwrap_or(ENTRY))?;
            let text = budget.fit_text(text, from_line.unwrap_or(1));
            return Ok(CallToolResult::success(vec![ContentBlock::text(text)]));
        }
        "verify" => {
            let VerifyCall { conclusion, cluster, start, end } = read(name, arguments)?;
            let conclusion = document(conclusion);
            let cluster = chosen(cluster.or(Conclusion::parse(&conclusion).map_err(ApiError::invalid)?.cluster))?;
            fit(json!(api.ask(&cluster, Verify { conclusion, ticket: Span::between(start, end) })?))
        }
        _ => {
            let names = Vec::from_iter(all().into_iter().map(|tool| tool.name)).join(", ");
            return Err(ApiError::not_found(format!("there is no tool {name:?}; the tools are: {names}")));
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

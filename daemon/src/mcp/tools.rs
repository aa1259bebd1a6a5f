//! The tools: their arguments, and the request that each makes.

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sigtag_tagger::manifest::suggestion;
use sigtag_tagger::query::{Plan, Query};
use sigtag_tagger::skill::{ENTRY, Pack};
use sigtag_tagger::verify::Conclusion;

use super::api::{Api, Ask};
use super::budget::{Budget, DEFAULT_TOKENS, LeftOut, TOKENS};
use super::{address, rows};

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
    // The daemon reads these, because its refusals say more than a schema's.
    #[schemars(with = "Option<Query>")]
    query: Option<Value>,
    #[schemars(with = "Option<Plan>")]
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

fn read<T: DeserializeOwned>(name: &str, arguments: JsonObject) -> Result<T, String> {
    serde_json::from_value(arguments.into()).map_err(|error| {
        let schema = all().into_iter().find(|tool| tool.name == name).map(|tool| tool.schema_as_json_value());
        let fields = schema.iter().filter_map(|schema| schema["properties"].as_object()).flatten();
        let fields: Vec<_> = fields.map(|(field, _)| field.as_str()).collect();
        format!("{error}. The arguments of `{name}` are: {}", fields.join(", "))
    })
}

pub(super) async fn call(api: &Api, name: &str, mut arguments: JsonObject) -> Result<CallToolResult, String> {
    let asked = arguments.shift_remove(MAX_TOKENS).filter(|tokens| !tokens.is_null());
    let tokens = asked.map_or(Some(DEFAULT_TOKENS), |own| usize::try_from(own.as_u64()?).ok());
    let out_of_range = || format!("`{MAX_TOKENS}` must be a whole number from {} to {}", TOKENS.start(), TOKENS.end());
    let budget = Budget { tokens: tokens.filter(|tokens| TOKENS.contains(tokens)).ok_or_else(out_of_range)? };
    let fit = |reply: Value| budget.fit(&reply, &LeftOut::new());
    let reply = match name {
        "fleet" => {
            let FleetCall {} = read(name, arguments)?;
            fit(worst_first(api.fleet().await?))
        }
        "report" => {
            budget.fit_report(api.about(read::<ReportCall>(name, arguments)?.cluster, "report", &[], None).await?)
        }
        "evidence" => {
            let EvidenceCall { cluster, start, end, evidence_ref } = read(name, arguments)?;
            let is_item = evidence_ref.is_some();
            let query = [("start", start), ("end", end), ("ref", evidence_ref)];
            let reply = api.about(cluster, if is_item { "evidence" } else { "report" }, &query, None).await?;
            if is_item { fit(reply) } else { budget.fit_report(reply) }
        }
        "explain" => {
            let ExplainCall { cluster, signal, instance, at } = read(name, arguments)?;
            let query = [("signal", Some(signal)), ("instance", instance), ("at", at)];
            fit(json!({ "explanations": api.about(cluster, "explain", &query, None).await?["explanations"] }))
        }
        "query" => match read(name, arguments)? {
            QueryCall { cluster, query: Some(body), plan: None }
            | QueryCall { cluster, query: None, plan: Some(body) } => {
                fit(api.about(cluster, "query", &[], Some(document(body))).await?)
            }
            _ => return Err(r#"give either `query`, like {"operator": "event_list"}, or `plan`"#.into()),
        },
        "sql" => {
            let SqlCall { sql } = read(name, arguments)?;
            let body = Some(json!({ "sql": sql }).to_string());
            let answer = api.bytes(Ask { path: &["sql"], query: &[], body }).await.map_err(rows::refusal)?;
            rows::marked(&sql, &answer, budget).map_err(|error| format!("the answer is not sigtag's: {error}"))?
        }
        "skill" => {
            let (SkillCall { path, from_line }, pack) = (read(name, arguments)?, api.pack().await?);
            let (_, text) = page(&pack, path.as_deref().unwrap_or(ENTRY))?;
            return Ok(CallToolResult::success(vec![ContentBlock::text(
                budget.fit_text(text, from_line.unwrap_or(1)),
            )]));
        }
        "verify" => {
            let VerifyCall { conclusion, cluster, start, end } = read(name, arguments)?;
            let text = document(conclusion);
            let cluster = cluster.or(Conclusion::parse(&text).map_err(|error| error.to_string())?.cluster);
            fit(api.about(cluster, "verify", &[("start", start), ("end", end)], Some(text)).await?)
        }
        _ => {
            let names: Vec<_> = all().into_iter().map(|tool| tool.name).collect();
            return Err(format!("there is no tool {name:?}; the tools are: {}", names.join(", ")));
        }
    };
    Ok(CallToolResult::structured(reply))
}

/// An object as JSON. Models also pass one as a string.
fn document(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

/// So that a budget cuts the quiet clusters.
fn worst_first(mut fleet: Value) -> Value {
    if let Some(clusters) = fleet["clusters"].as_array_mut() {
        let severity =
            |cluster: &Value| cluster["severity"].as_str().and_then(sigtag_proto::vocabulary::Severity::parse);
        clusters.sort_by_key(|cluster| std::cmp::Reverse((severity(cluster), cluster["open_tags"].as_u64())));
    }
    fleet
}

/// A page's path and text, by its path or its address as a resource.
pub(super) fn page<'p>(pack: &'p Pack, name: &str) -> Result<(&'p String, &'p String), String> {
    let path = name.strip_prefix(&address("")).unwrap_or(name);
    pack.get_key_value(path).ok_or_else(|| {
        let path = format!("{path:.200}");
        format!(
            "there is no page {path:?}{}; {ENTRY} lists the pages",
            suggestion(&path, pack.keys()).trim_end_matches('?')
        )
    })
}

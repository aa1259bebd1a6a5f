//! Did the data arrive, was its state told truly, and was users' text kept in its place?

use serde_json::Value;
use sigtag_proto::vocabulary::{Source, SourceState};
use sigtag_tagger::query::Request;
use sigtag_tagger::{Filter, Table};
use wildmatch::WildMatch;

use super::{Checks, list};
use crate::case::Notes;
use crate::{Case, Run, names};

/// The key beside the query's own that says what its answer must be.
const EXPECT: &str = "expect";

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expected {
    status: Option<String>,
    /// Fields of the first row.
    first_row: Notes,
}

pub(crate) fn request(contract: &Notes) -> Result<(Request, Expected), String> {
    let mut query = contract.clone();
    let expected =
        query.remove(EXPECT).map(serde_json::from_value).transpose().map_err(|own| format!("{EXPECT}: {own}"))?;
    Ok((Request::from_value(query.into()).map_err(|error| error.to_string())?, expected.unwrap_or_default()))
}

fn state(run: &Run, source: Source) -> String {
    let inventory = serde_json::json!(run.report.evidence_inventory);
    inventory["data_sources"][source.as_str()].as_str().unwrap_or(SourceState::NotConfigured.as_str()).into()
}

/// How many values the signal has in the window, on all its instances together.
fn values(run: &Run, signal: &str) -> usize {
    let (cluster, signal) = (Some(run.cluster.clone()), Some(signal.to_owned()));
    let mut filter = Filter { cluster, signal, ..Filter::default() };
    (filter.from, filter.to) = (Some(run.start), Some(run.end));
    run.engine.table(Table::Signals, &filter).iter().map(|batch| batch.num_rows()).sum()
}

fn has_flowed(run: &Run, source: Source) -> bool {
    [SourceState::Available, SourceState::Partial].iter().any(|own| own.as_str() == state(run, source))
}

pub fn check(case: &Case, run: &Run, checks: &mut Checks) {
    for name in &case.must_collect {
        let names::Collectable { sources, signals } = names::collectable(name, run.manifest()).unwrap_or_default();
        let states = sources.iter().map(|source| format!("{source} is {}", state(run, *source)));
        let counted = signals.iter().map(|signal| (signal, values(run, signal))).find(|(_, count)| *count > 0);
        let counts = match counted {
            Some((signal, count)) => Some(format!("{signal} has {count} values in the window")),
            None => (!signals.is_empty()).then(|| format!("0 values in the window for {}", list(&signals))),
        };
        let holds = counted.is_some() || sources.iter().any(|source| has_flowed(run, *source));
        checks.add(format!("{name} is collected"), holds, list(states.chain(counts)));
    }
    for (source, expected) in &case.expected_data_sources {
        let found = state(run, *source);
        checks.add(format!("{source} is {expected}"), found == expected.as_str(), format!("the report says {found}"));
    }
    check_data_of_tags(case, run, checks);
    note_untested(case, run, checks);
    check_text(case, run, checks);
    if let Some(Ok((request, expected))) = case.query_contract.as_ref().map(request) {
        check_query(run, &request, &expected, checks);
    }
}

/// A tag that had no data to open on is a fault of collection, not of tagging.
fn check_data_of_tags(case: &Case, run: &Run, checks: &mut Checks) {
    let expected = &case.expected_signal_tags.must_include;
    if expected.is_empty() {
        return;
    }
    let absent = expected.iter().map(|own| &own.tag).filter(|id| run.tags().all(|tag| tag.id != **id));
    let starved = absent.filter_map(|id| {
        let conditions = names::definition(id, run.manifest()).into_iter().flat_map(|(_, spec)| &spec.when);
        let mut signals: Vec<_> = conditions.filter_map(|condition| run.manifest().signal(&condition.signal)).collect();
        signals.dedup_by_key(|signal| &signal.name);
        let has_data = signals.iter().any(|own| {
            values(run, &own.name) > 0 || (own.source() != Source::Metrics && has_flowed(run, own.source()))
        });
        let each = signals.iter().map(|own| format!("{} ({} is {})", own.name, own.source(), state(run, own.source())));
        (!signals.is_empty() && !has_data).then(|| format!("{id} has 0 values in the window for {}", list(each)))
    });
    let starved: Vec<_> = starved.collect();
    let found = if starved.is_empty() { "there is".into() } else { starved.join("\n") };
    checks.add("there is data for every expected tag".into(), starved.is_empty(), found);
}

/// A case that rests on values which its manifest would not have given must not pass as if it had tested them.
fn note_untested(case: &Case, run: &Run, checks: &mut Checks) {
    let expected = &case.expected_signal_tags;
    let named = expected.must_include.iter().map(|own| &own.tag).chain(&expected.must_not_include);
    let base = |id: &String| WildMatch::new(names::definition(id, run.manifest()).map_or(id, |(base, _)| base));
    let relevant: Vec<_> = named.chain(run.tags().map(|tag| &tag.id)).map(base).collect();
    for gap in &run.untested {
        let is_read = gap.tags.iter().any(|id| relevant.iter().any(|own| own.matches(id)));
        if is_read || case.must_collect.contains(&gap.signal) {
            let why = format!("{}; to test it, run `sigtag try` over raw files", gap.why);
            checks.not_judged(format!("{} is collected as the manifest defines it", gap.signal), &why);
        }
    }
}

/// The names of the fields whose text holds `wanted`.
fn fields_holding(value: &Value, field: &str, wanted: &str, found: &mut Vec<String>) {
    match value {
        Value::String(text) if text.to_lowercase().contains(wanted) => found.push(field.into()),
        Value::Array(items) => items.iter().for_each(|item| fields_holding(item, field, wanted, found)),
        Value::Object(fields) => fields.iter().for_each(|(name, inner)| fields_holding(inner, name, wanted, found)),
        _ => {}
    }
}

fn check_text(case: &Case, run: &Run, checks: &mut Checks) {
    if case.must_not_leak.is_empty() && case.only_in_excerpts.is_empty() {
        return;
    }
    let reports = serde_json::json!([run.report, run.reports]);
    let fields = |text: &str| {
        let mut found = Vec::new();
        fields_holding(&reports, "", &text.to_lowercase(), &mut found);
        found
    };
    let stored = String::from_utf8_lossy(&run.engine.checkpoint()).to_lowercase();
    for text in &case.must_not_leak {
        let (reported, kept) = (fields(text).len(), stored.matches(&text.to_lowercase()).count());
        let found = format!("it is in {reported} fields of reports, and {kept} times in the stored state");
        checks.add(format!("{text:?} is redacted"), reported + kept == 0, found);
    }
    for text in &case.only_in_excerpts {
        let (quoted, mut others): (Vec<_>, Vec<_>) = fields(text).into_iter().partition(|field| field == "excerpt");
        others.sort();
        others.dedup();
        let found = format!("it is in {} excerpts; other fields: {}", quoted.len(), list(&others));
        checks.add(format!("{text:?} is quoted, and only in excerpts"), !quoted.is_empty() && others.is_empty(), found);
    }
}

fn check_query(run: &Run, request: &Request, expected: &Expected, checks: &mut Checks) {
    let reply = run.engine.query(&run.cluster, request);
    let reply =
        reply.map_or_else(|error| serde_json::json!({ "status": error.to_string() }), |own| serde_json::json!(own));
    let (status, wanted) = (reply["status"].as_str().unwrap_or_default(), expected.status.as_deref().unwrap_or("ok"));
    // Of a plan, the last step's answer is the one that it was made for.
    let last_step = reply["steps"].as_array().and_then(|steps| steps.last());
    let rows = &last_step.map_or(&reply, |step| &step["calls"][0]["answer"])["rows"];
    let count = rows.as_array().map_or(0, Vec::len);
    checks.add(format!("the query's status is {wanted}"), status == wanted, format!("{status}, with {count} rows"));
    for (field, value) in &expected.first_row {
        let wanted = value.as_str().map_or(value.clone(), |name| run.name(name).into());
        let found = match rows[0].get(field) {
            Some(found) => format!("it has {found}"),
            None => format!("it has these fields: {}", list(rows[0].as_object().into_iter().flat_map(Notes::keys))),
        };
        checks.add(format!("the query's first row has {field} {wanted}"), rows[0][field] == wanted, found);
    }
}

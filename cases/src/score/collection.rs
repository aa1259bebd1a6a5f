//! Did the data arrive, was its state told truly, and was users' text kept in its place?

use itertools::Itertools;
use serde_json::Value;
use sigtag_evidence::archive::NoArchive;
use sigtag_evidence::query::{self, Request};
use sigtag_proto::{Source, SourceState};
use wildmatch::WildMatch;

use super::checks::{Checks, list};
use crate::case::{Case, ExpectedAnswer, Notes};
use crate::names;
use crate::run::Run;

fn state(run: &Run, source: Source) -> SourceState {
    run.report.evidence_inventory.data_sources.state(source)
}

/// How many values the signal has in the window, on all its instances together.
fn values(run: &Run, signal: &str) -> usize {
    let Some(detector) = run.cluster.signals.get(signal).map(|state| &state.detector) else { return 0 };
    detector.subjects().map(|subject| detector.values(run.cluster.calendar(), subject, run.window).len()).sum()
}

fn has_flowed(run: &Run, source: Source) -> bool {
    matches!(state(run, source), SourceState::Available | SourceState::Partial)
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
        checks.add(format!("{source} is {expected}"), found == *expected, format!("the report says {found}"));
    }
    check_data_of_tags(case, run, checks);
    note_untested(case, run, checks);
    check_text(case, run, checks);
    if let Some(contract) = &case.query_contract
        && let Ok(request) = contract.request()
    {
        check_query(run, &request, &contract.expect, checks);
    }
}

/// A tag that had no data to open on is a fault of collection, not of tagging.
fn check_data_of_tags(case: &Case, run: &Run, checks: &mut Checks) {
    let expected = &case.expected_signal_tags.must_include;
    if expected.is_empty() {
        return;
    }
    let absent = expected.iter().map(|expected| &expected.tag).filter(|id| run.tags().all(|tag| tag.id != **id));
    let starved = absent.filter_map(|id| {
        let conditions = names::definition(id, run.manifest()).into_iter().flat_map(|(_, spec)| &spec.when);
        let mut signals: Vec<_> = conditions.filter_map(|condition| run.manifest().signal(&condition.signal)).collect();
        signals.dedup_by_key(|signal| &signal.name);
        let has_data = signals.iter().any(|signal| {
            values(run, &signal.name) > 0 || (signal.source() != Source::Metrics && has_flowed(run, signal.source()))
        });
        let each = signals
            .iter()
            .map(|signal| format!("{} ({} is {})", signal.name, signal.source(), state(run, signal.source())));
        (!signals.is_empty() && !has_data).then(|| format!("{id} has 0 values in the window for {}", list(each)))
    });
    checks.add_faults("there is data for every expected tag", &Vec::from_iter(starved), "there is");
}

/// A case that rests on values which its manifest would not have given must not pass as if it had tested them.
fn note_untested(case: &Case, run: &Run, checks: &mut Checks) {
    let expected = &case.expected_signal_tags;
    let named = expected.must_include.iter().map(|expected| &expected.tag).chain(&expected.must_not_include);
    let ids = named.map(String::as_str).chain(run.tags().map(|tag| tag.id.as_str()));
    let relevant: Vec<_> = ids.map(|id| WildMatch::new(names::base_tag(id, run.manifest()))).collect();
    for gap in &run.untested {
        let is_read = gap.tags.iter().any(|id| relevant.iter().any(|pattern| pattern.matches(id)));
        if is_read || case.must_collect.iter().any(|name| gap.signal == *name) {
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
    let stored = String::from_utf8_lossy(&run.stored_state()).to_lowercase();
    for text in &case.must_not_leak {
        let (reported, kept) = (fields(text).len(), stored.matches(&text.to_lowercase()).count());
        let found = format!("it is in {reported} fields of reports, and {kept} times in the stored state");
        checks.add(format!("{text:?} is redacted"), reported + kept == 0, found);
    }
    for text in &case.only_in_excerpts {
        let (quoted, others): (Vec<_>, Vec<_>) = fields(text).into_iter().partition(|field| field == "excerpt");
        let found =
            format!("it is in {} excerpts; other fields: {}", quoted.len(), list(others.iter().sorted().dedup()));
        checks.add(format!("{text:?} is quoted, and only in excerpts"), !quoted.is_empty() && others.is_empty(), found);
    }
}

/// A contract is about the published JSON, so that is what is checked.
fn check_query(run: &Run, request: &Request, expected: &ExpectedAnswer, checks: &mut Checks) {
    let reply = query::run(&run.cluster, &NoArchive, request);
    let reply =
        reply.map_or_else(|error| serde_json::json!({ "status": error.to_string() }), |reply| serde_json::json!(reply));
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

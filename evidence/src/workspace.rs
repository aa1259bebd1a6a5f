//! The workspace for a window: its report, and the data behind each `evidence_ref` as a file of its own.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sigtag_proto::Millis;
use sigtag_proto::report::{Report, SignalTag};
use sigtag_proto::time::rfc3339;
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::View;
use crate::engine::Engine;
use crate::manifest::suggestion;
use crate::query::{self, Answer, Data, Query, QueryError, Row, STANDING_REFS};
use crate::time::Window;

/// The report, with the file and the JSON Pointer of each reference under `evidence_refs`.
pub const INDEX: &str = "evidences/agent-runs/evidence-agent.json";
pub const RAW_FOLDER: &str = "evidences/raw";
/// Written only if the report's budget left tags out.
const OMITTED_TAGS: &str = "evidences/omitted-tags.json";
const ROWS: &str = "/rows";
const LONGEST_STEM: usize = 80;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub report: Report,
    pub omitted_tags: Vec<SignalTag>,
    /// The manifest's tags that began in the window but opened only after it: no report sent in it had them.
    #[serde(default)]
    pub late_tags: BTreeSet<String>,
    /// By `evidence_ref`.
    pub items: BTreeMap<String, Answer>,
}

/// What a citation points at.
#[derive(Debug)]
pub struct Cited<'a> {
    pub evidence_ref: &'a str,
    pub answer: &'a Answer,
    /// The one row that the pointer lies in, or else all.
    pub rows: Vec<&'a Row>,
}

impl Engine {
    /// From memory alone. Where records have left it, their items say so.
    pub fn evidence(&self, cluster: &str, start: Millis, end: Millis) -> Result<Workspace, QueryError> {
        collect(self, cluster, start, end)
    }
}

pub fn collect(data: &impl Data, cluster: &str, start: Millis, end: Millis) -> Result<Workspace, QueryError> {
    let report = query::report(data, cluster, start, end)?;
    let references = query::with_view(data, cluster, |view| Ok(view.references(&report, Window { start, end })))?;
    let mut items = BTreeMap::new();
    for reference in references {
        let (start, end) = (Some(rfc3339(start)), Some(rfc3339(end)));
        let asked = Query { evidence_ref: Some(reference.clone()), start, end, ..Query::default() };
        match query::ask(data, cluster, &asked) {
            Ok(answer) => drop(items.insert(reference, answer)),
            // An old tag's signal may have left the manifest since. The other items are still worth having.
            Err(QueryError::Invalid(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let window = Window { start, end };
    let (omitted_tags, late_tags) =
        query::with_view(data, cluster, |view| Ok((view.omitted_tags(&report, window), view.late_tags(window))))?;
    Ok(Workspace { report, omitted_tags, late_tags, items })
}

impl View<'_> {
    fn late_tags(&self, window: Window) -> BTreeSet<String> {
        let tags = self.window_tags(window).into_iter().filter(|tag| !tag.is_variant && tag.last_seen >= window.start);
        let (late, known): (Vec<_>, Vec<_>) = tags.partition(|tag| tag.known_at > window.end);
        let late = late.into_iter().filter(|tag| known.iter().all(|own| own.definition != tag.definition));
        late.map(|tag| tag.definition.clone()).collect()
    }

    /// What the report cites or would cite without its budget, and the signals that its primary class rests on.
    fn references(&self, report: &Report, window: Window) -> BTreeSet<String> {
        let manifest = self.setup.manifest;
        let primary = report.fault_classification.as_ref().and_then(|classes| classes.primary.as_ref());
        let required =
            primary.and_then(|own| manifest.classes.get(&own.class)).into_iter().flat_map(|own| &own.requires);
        let conditions = required.flat_map(|own| own.tags()).flat_map(|id| &manifest.tags[id].when);
        let signals = conditions.filter_map(|own| self.cluster.signals.get(&own.signal));
        let signals = signals.map(|state| format!("{}/{}", self.definition(state).source(), state.name));
        let tags = self.window_tags(window).into_iter().map(|tag| tag.evidence_ref());
        let drill_downs = report.drill_downs.iter().map(|own| own.evidence_ref.clone());
        let branches = report.drill_downs.iter().filter_map(|own| manifest.drill_downs.get(&own.name)?.branch.as_ref());
        let drill_downs = drill_downs.chain(branches.filter_map(|branch| self.branch_ref(branch)));
        STANDING_REFS.map(String::from).into_iter().chain(signals).chain(tags).chain(drill_downs).collect()
    }
}

/// A reference holds names that senders chose, so only plain letters of it reach the path, and a hash keeps it apart.
fn file_of(reference: &str) -> String {
    let plain = |text: &str| -> String {
        let is_plain = |own: char| own.is_ascii_lowercase() || own.is_ascii_digit() || "_-".contains(own);
        text.chars().take(LONGEST_STEM).map(|own| if is_plain(own) { own } else { '-' }).collect()
    };
    let (source, name) = reference.split_once('/').unwrap_or(("", reference));
    match (plain(source), plain(name)) {
        (folder, stem) if folder == source && stem == name && !folder.is_empty() => {
            format!("{RAW_FOLDER}/{folder}/{stem}.json")
        }
        (folder, stem) => {
            let folder = if folder.is_empty() { "other" } else { &folder };
            format!("{RAW_FOLDER}/{folder}/{stem}.{:016x}.json", xxh3_64(reference.as_bytes()))
        }
    }
}

fn has_omitted_tags(report: &Report) -> bool {
    report.omitted.is_some_and(|omitted| omitted.signal_tags > 0)
}

impl Workspace {
    /// Each file's path below the workspace's folder, with its content. The index comes last.
    pub fn files(&self) -> Vec<(String, Value)> {
        let place = |(reference, answer): (&String, &Answer)| {
            (reference.clone(), json!({ "file": file_of(reference), "pointer": ROWS, "status": answer.status }))
        };
        let mut index = json!(self.report);
        index["evidence_refs"] = Value::Object(self.items.iter().map(place).collect());
        index["late_tags"] = json!(self.late_tags);
        let items = self.items.iter().map(|(reference, answer)| (file_of(reference), json!(answer)));
        let omitted = has_omitted_tags(&self.report).then(|| (OMITTED_TAGS.to_owned(), json!(self.omitted_tags)));
        items.chain(omitted).chain([(INDEX.to_owned(), index)]).collect()
    }

    /// The reverse of [`Self::files`]. `read` is only given paths that those could have.
    pub fn read(read: impl Fn(&str) -> std::io::Result<String>) -> Result<Self, String> {
        fn load<T: serde::de::DeserializeOwned>(path: &str, text: std::io::Result<String>) -> Result<T, String> {
            let advice = "write the workspace anew with `sigtag evidence --out`";
            let text = text.map_err(|error| format!("cannot read {path}: {error}; {advice}"))?;
            serde_json::from_str(&text).map_err(|error| format!("{path} is not sigtag's: {error}; {advice}"))
        }
        #[derive(Deserialize)]
        struct Index {
            #[serde(flatten)]
            report: Report,
            evidence_refs: BTreeMap<String, serde::de::IgnoredAny>,
            #[serde(default)]
            late_tags: BTreeSet<String>,
        }
        let Index { report, evidence_refs, late_tags } = load(INDEX, read(INDEX))?;
        let item = |reference: String| {
            let path = file_of(&reference);
            Ok((reference, load(&path, read(&path))?))
        };
        let omitted_tags = if has_omitted_tags(&report) { load(OMITTED_TAGS, read(OMITTED_TAGS))? } else { Vec::new() };
        Ok(Self {
            report,
            omitted_tags,
            late_tags,
            items: evidence_refs.into_keys().map(item).collect::<Result<_, String>>()?,
        })
    }

    /// A citation is an `evidence_ref` or its file, and may go on with `#` and a JSON Pointer into that file.
    pub fn resolve(&self, citation: &str) -> Result<Cited<'_>, String> {
        let find = |name: &str| {
            let file = name.trim_start_matches("./");
            self.items.get_key_value(name).or_else(|| self.items.iter().find(|(own, _)| file_of(own) == file))
        };
        let (name, pointer) = citation.rsplit_once('#').filter(|_| find(citation).is_none()).unwrap_or((citation, ""));
        let (evidence_ref, answer) =
            find(name).ok_or_else(|| format!("the evidence has no `{name}`{}", suggestion(name, self.items.keys())))?;
        if !pointer.is_empty() && json!(answer).pointer(pointer).is_none() {
            return Err(format!(
                "`{name}` has nothing at `{pointer}`: it has {} rows, from /rows/0",
                answer.rows.len()
            ));
        }
        let position = pointer.strip_prefix("/rows/").and_then(|rest| rest.split('/').next()?.parse::<usize>().ok());
        let rows = position.map_or_else(|| answer.rows.iter().collect(), |position| vec![&answer.rows[position]]);
        Ok(Cited { evidence_ref, answer, rows })
    }
}

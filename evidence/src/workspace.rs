//! The workspace for a window: its report, and the data behind each `evidence_ref` as a file of its own.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sigtag_proto::{EvidenceRef, Report, SignalTag, Tag, TagId, Window, signal_ref, suggestion};
use sigtag_tagger::Snapshot;
use sigtag_tagger::report::{ReportScope, branch_ref};
use xxhash_rust::xxh3::xxh3_64;

use crate::archive::Archive;
use crate::query::{self, Answer, Query, QueryError, Row, STANDING_REFS};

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
    pub late_tags: BTreeSet<TagId>,
    pub items: BTreeMap<EvidenceRef, Answer>,
}

/// What a citation points at.
#[derive(Debug)]
pub struct Cited<'a> {
    pub evidence_ref: &'a str,
    pub answer: &'a Answer,
    /// The one row that the pointer lies in, or else all.
    pub rows: Vec<&'a Row>,
}

pub fn collect(cluster: &Snapshot, archive: &dyn Archive, window: Window) -> Result<Workspace, QueryError> {
    let report = query::report(cluster, archive, window)?;
    let scope = ReportScope::requested(cluster, window);
    let tags = scope.tags();
    let mut items = BTreeMap::new();
    for reference in references(cluster, &report, &tags) {
        // An old tag's signal may have left the manifest since. The other items are still worth having.
        if let Ok(answer) = query::ask(cluster, archive, &Query::of_reference(&reference, window)) {
            items.insert(reference, answer);
        }
    }
    let omitted = tags.iter().filter(|tag| report.tag(&tag.id).is_none());
    let omitted_tags = omitted.map(|tag| tag.published(scope.time_scope(tag), cluster.step())).collect();
    Ok(Workspace { report, omitted_tags, late_tags: late_tags(&tags, window), items })
}

fn late_tags(tags: &[&Tag], window: Window) -> BTreeSet<TagId> {
    let inside = || tags.iter().filter(|tag| !tag.is_variant && tag.last_seen >= window.start);
    let opened_in_time = |id: &TagId| inside().any(|tag| tag.definition == *id && tag.opened_at <= window.end);
    inside().map(|tag| tag.definition.clone()).filter(|id| !opened_in_time(id)).collect()
}

/// What the report cites or would cite without its budget, and the signals that its primary class rests on.
fn references(cluster: &Snapshot, report: &Report, tags: &[&Tag]) -> BTreeSet<EvidenceRef> {
    let manifest = cluster.manifest();
    let mut references = BTreeSet::from(STANDING_REFS.map(EvidenceRef::from));
    references.extend(tags.iter().map(|tag| tag.evidence_ref()));
    for drill_down in &report.drill_downs {
        references.insert(drill_down.evidence_ref.clone());
        let branch = manifest.drill_downs.get(&drill_down.name).and_then(|spec| spec.branch.as_ref());
        references.extend(branch.and_then(|branch| branch_ref(cluster, branch)));
    }
    if let Some(class) = report.primary().and_then(|primary| manifest.classes.get(&primary.class)) {
        let required = class.requires.iter().flat_map(|requirement| requirement.tags());
        let conditions = required.flat_map(|id| &manifest.tags[id].when);
        let signals = conditions.filter_map(|condition| cluster.signals.get(&condition.signal));
        references.extend(signals.map(|state| signal_ref(cluster.definition(state).source(), &state.name)));
    }
    references
}

/// A reference holds names that senders chose, so only plain letters of it reach the path, and a hash keeps it apart.
fn file_of(reference: &str) -> String {
    let plain = |text: &str| -> String {
        let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
        text.chars().take(LONGEST_STEM).map(|letter| if is_plain(letter) { letter } else { '-' }).collect()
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

impl Workspace {
    /// Each file's path below the workspace's folder, with its content. The index comes last.
    pub fn files(&self) -> Vec<(String, Value)> {
        let place = |(reference, answer): (&EvidenceRef, &Answer)| {
            (reference.to_string(), json!({ "file": file_of(reference), "pointer": ROWS, "status": answer.status }))
        };
        let mut index = json!(self.report);
        index["evidence_refs"] = Value::Object(self.items.iter().map(place).collect());
        index["late_tags"] = json!(self.late_tags);
        let items = self.items.iter().map(|(reference, answer)| (file_of(reference), json!(answer)));
        let omitted =
            (self.report.omitted.signal_tags > 0).then(|| (OMITTED_TAGS.to_owned(), json!(self.omitted_tags)));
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
            evidence_refs: BTreeMap<EvidenceRef, serde::de::IgnoredAny>,
            #[serde(default)]
            late_tags: BTreeSet<TagId>,
        }
        let Index { report, evidence_refs, late_tags } = load(INDEX, read(INDEX))?;
        let item = |reference: EvidenceRef| {
            let path = file_of(&reference);
            Ok((reference, load(&path, read(&path))?))
        };
        let omitted_tags =
            if report.omitted.signal_tags > 0 { load(OMITTED_TAGS, read(OMITTED_TAGS))? } else { Vec::new() };
        let items = evidence_refs.into_keys().map(item).collect::<Result<_, String>>()?;
        Ok(Self { report, omitted_tags, late_tags, items })
    }

    /// A citation is an `evidence_ref` or its file, and may go on with `#` and a JSON Pointer into that file.
    pub fn resolve(&self, citation: &str) -> Result<Cited<'_>, String> {
        let find = |name: &str| {
            let file = name.trim_start_matches("./");
            self.items
                .get_key_value(name)
                .or_else(|| self.items.iter().find(|(reference, _)| file_of(reference) == file))
        };
        // A node's name, and so a reference, may itself hold a `#`.
        let (name, pointer) = match citation.rsplit_once('#') {
            Some(parts) if find(citation).is_none() => parts,
            _ => (citation, ""),
        };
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

//! Reads an agent's conclusion. A field that cannot be understood is a failure, never skipped.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde_json::Value;
use sigtag_proto::Millis;

use super::document::{self, MAX_CONCLUSION_BYTES, ReadError};
use super::{Failure, Rule, quoted};
use crate::manifest::suggestion;

/// Each may cost a daemon one query.
const MAX_CITATIONS: usize = 100;

/// Each field's name, then its other spellings.
type Names = &'static [&'static [&'static str]];

const TOP: Names = &[
    &["cluster", "cluster_id"],
    &["time_window", "window"],
    &["evidence_inventory"],
    &["signal_tags"],
    &["fault_classification"],
    &["override_reason"],
    &["selected_diagnosis_skills", "selected_skills", "skills"],
    &["loading_gaps"],
    &["root_cause"],
    &["supporting_evidence", "evidence"],
    &["background_evidence"],
    &["missing_evidence"],
    &["rejected_causes"],
    &["recommendations"],
    &["final_response"],
    &["notes", "summary"],
];
const WINDOW: Names = &[&["start", "from"], &["end", "to"], &["confidence"]];
/// With those that a copy of the report's classification brings along.
const CLASSIFICATION: Names =
    &[&["primary"], &["secondary"], &["override_reason"], &["loading_gaps"], &["next_skill"], &["specialists"]];
const CLASS: Names = &[
    &["class"],
    &["confidence"],
    &["reason"],
    &["matched_tags"],
    &["missing_or_weak_tags"],
    &["counter_evidence"],
    &["requirements"],
    &["family"],
];
const CITATION: Names = &[
    &["evidence_ref", "ref"],
    &["note", "notes", "summary"],
    &["cluster", "cluster_id"],
    &["time_scope"],
    &["source"],
];

#[derive(Debug, Clone, Default)]
pub struct Conclusion {
    pub cluster: Option<String>,
    pub signal_tags: Vec<ListedTag>,
    pub primary: Option<ChosenClass>,
    pub secondary: Vec<ChosenClass>,
    pub override_reason: String,
    pub selected_diagnosis_skills: Vec<String>,
    pub loading_gaps: Vec<String>,
    pub root_cause: String,
    pub supporting_evidence: Vec<Citation>,
    pub background_evidence: Vec<Citation>,
    pub missing_evidence: Vec<String>,
    pub recommendations: Vec<String>,
    /// Start and end as written: a time without a zone needs the settings.
    window: Option<[String; 2]>,
    /// All prose that asserts or advises something, each with its field.
    pub(super) prose: Vec<(String, String)>,
    pub(super) mistakes: Vec<Failure>,
}

#[derive(Debug, Clone, Default)]
pub struct ListedTag {
    pub id: String,
    pub time_scope: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct ChosenClass {
    pub class: String,
    pub confidence: Option<String>,
    pub matched_tags: Vec<String>,
    pub missing_or_weak_tags: Vec<String>,
    pub counter_evidence: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Citation {
    pub evidence_ref: String,
    pub cluster: Option<String>,
    pub time_scope: Option<String>,
}

impl Conclusion {
    /// `text` is JSON or YAML, alone or in a Markdown code fence.
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        let (value, around) = document::read(text)?;
        let mut conclusion = Self::default();
        conclusion.read(&value);
        conclusion.say("the text around the code fence", &around.into());
        Ok(conclusion)
    }

    /// The same from a file's bytes: UTF-8, or whatever its byte-order mark says.
    pub fn decode(bytes: &[u8]) -> Result<Self, ReadError> {
        if bytes.len() > MAX_CONCLUSION_BYTES {
            return Err(ReadError::TooLarge);
        }
        Self::parse(&crate::text::decode(bytes).map_err(|_| ReadError::Encoding)?)
    }

    /// All that it asserts or advises. Rejected causes and notes on background are not among it.
    pub fn statements(&self) -> impl Iterator<Item = &str> {
        self.prose.iter().map(|(_, text)| text.as_str())
    }

    /// Whether it says these words, other than to deny them.
    pub fn asserts(&self, words: &str) -> bool {
        use super::wording::{asserted, plain};
        let claim = regex::Regex::new(&regex::escape(plain(words).trim_end_matches('.')));
        claim.is_ok_and(|claim| self.statements().any(|text| asserted(&claim, &plain(text)).is_some()))
    }

    pub(super) fn window(&self, zone: &TimeZone) -> Result<(Millis, Millis), Failure> {
        let failure = |message| Failure::new(Rule::Window, "time_window", message);
        let example = "like {start: 2026-05-21T10:04:00Z, end: 2026-05-21T10:20:00Z}";
        let texts =
            self.window.as_ref().ok_or_else(|| failure(format!("give the window of the evidence, {example}")))?;
        let [start, end] = texts.each_ref().map(|text| {
            let time = sigtag_proto::time::parse(text, zone);
            time.map_err(|_| failure(format!("{} is no time; write the window {example}", quoted(text))))
        });
        Some((start?, end?))
            .filter(|(start, end)| start <= end)
            .ok_or_else(|| failure("it ends before it starts".into()))
    }

    fn read(&mut self, value: &Value) {
        let top = self.fields("", value, TOP);
        let field = |name| top.get(name).copied().unwrap_or(&Value::Null);
        let own_or_copied = |name| top.get(name).copied().unwrap_or(&field("evidence_inventory")[name]);
        let cluster = own_or_copied("cluster");
        self.cluster = self.text("cluster", cluster.get("id").unwrap_or(cluster));
        let window = self.fields("time_window", own_or_copied("time_window"), WINDOW);
        let [start, end] = ["start", "end"].map(|name| self.text("time_window", window.get(name)?));
        self.window = start.zip(end).map(Into::into);

        for (place, tag) in items("signal_tags", field("signal_tags")) {
            let id = self.text(&place, tag.get("id").unwrap_or(tag));
            let time_scope = self.text(&place, &tag["time_scope"]).map(|scope| word(&scope));
            self.signal_tags.extend(id.map(|id| ListedTag { id: word(&id), time_scope }));
        }
        self.read_classification(field("fault_classification"), &top);
        self.selected_diagnosis_skills = self.texts("selected_diagnosis_skills", field("selected_diagnosis_skills"));
        self.missing_evidence = self.words("missing_evidence", field("missing_evidence"));
        self.supporting_evidence = self.citations("supporting_evidence", field("supporting_evidence"));
        self.background_evidence = self.citations("background_evidence", field("background_evidence"));
        self.root_cause = prose(field("root_cause"));
        for (place, advice) in items("recommendations", field("recommendations")) {
            self.recommendations.push(prose(advice));
            self.say(&place, advice);
        }
        ["root_cause", "final_response", "notes"].into_iter().for_each(|name| self.say(name, field(name)));
    }

    fn read_classification(&mut self, value: &Value, top: &BTreeMap<&str, &Value>) {
        let fields = self.fields("fault_classification", value, CLASSIFICATION);
        let field = |name| fields.get(name).copied().unwrap_or(&Value::Null);
        self.primary = self.class("fault_classification.primary", field("primary"));
        self.say("fault_classification.primary.reason", &field("primary")["reason"]);
        for (place, class) in items("fault_classification.secondary", field("secondary")) {
            let class = self.class(&place, class);
            self.secondary.extend(class);
        }
        let in_either = |name| top.get(name).into_iter().chain(fields.get(name));
        self.override_reason = in_either("override_reason").map(|reason| prose(reason)).collect();
        self.loading_gaps = in_either("loading_gaps").flat_map(|gaps| self.texts("loading_gaps", gaps)).collect();
    }

    fn class(&mut self, place: &str, value: &Value) -> Option<ChosenClass> {
        if let Value::String(class) = value {
            return Some(ChosenClass { class: word(class), ..ChosenClass::default() });
        }
        let fields = self.fields(place, value, CLASS);
        let mut list = |name| self.words(&format!("{place}.{name}"), fields.get(name).unwrap_or(&&Value::Null));
        let [matched_tags, missing_or_weak_tags, counter_evidence] =
            ["matched_tags", "missing_or_weak_tags", "counter_evidence"].map(&mut list);
        let [class, confidence] = ["class", "confidence"].map(|name| Some(word(&self.text(place, fields.get(name)?)?)));
        if class.is_none() && !fields.is_empty() {
            self.mistake(place, "it needs a `class`".into());
        }
        Some(ChosenClass { class: class?, confidence, matched_tags, missing_or_weak_tags, counter_evidence })
    }

    fn citations(&mut self, list: &str, value: &Value) -> Vec<Citation> {
        let read = |(place, item): (String, &Value)| {
            if let Value::String(evidence_ref) = item {
                return Citation { evidence_ref: evidence_ref.trim().into(), ..Citation::default() };
            }
            let fields = self.fields(&place, item, CITATION);
            if let Some(note) = fields.get("note").filter(|_| list == "supporting_evidence") {
                self.say(&format!("{place}.note"), note);
            }
            let [evidence_ref, cluster, scope] =
                ["evidence_ref", "cluster", "time_scope"].map(|name| self.text(&place, fields.get(name)?));
            Citation {
                evidence_ref: evidence_ref.unwrap_or_default(),
                cluster,
                time_scope: scope.map(|own| word(&own)),
            }
        };
        let items = items(list, value);
        let is_too_long = items.len() > MAX_CITATIONS;
        let citations = items.into_iter().take(MAX_CITATIONS).map(read).collect();
        if is_too_long {
            self.mistake(list, format!("it has over {MAX_CITATIONS} items: cite only what the conclusion rests on"));
        }
        citations
    }

    /// An object's fields under their first names, whatever their letter case and separators.
    fn fields<'v>(&mut self, place: &str, value: &'v Value, names: Names) -> BTreeMap<&'static str, &'v Value> {
        let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
        let known = || names.iter().map(|spellings| spellings[0]);
        let listed = || known().collect::<Vec<_>>().join(", ");
        if !value.is_object() && !value.is_null() {
            self.mistake(place, format!("it must be an object, with fields among: {}", listed()));
        }
        let mut fields = BTreeMap::new();
        for (key, inner) in value.as_object().into_iter().flatten() {
            let path = format!("{place}{}{key:.60}", if place.is_empty() { "" } else { "." });
            match names.iter().find(|spellings| spellings.iter().any(|name| bare(name) == bare(key))) {
                Some(spellings) if fields.insert(spellings[0], inner).is_some_and(|earlier| earlier != inner) => {
                    self.mistake(&path, format!("it gives `{}` a second, different value; keep one", spellings[0]));
                }
                Some(_) => {}
                None => {
                    let near = Some(suggestion(&format!("{key:.60}"), known())).filter(|near| !near.is_empty());
                    let advice = near.unwrap_or_else(|| format!("; the fields are: {}", listed()));
                    self.mistake(&path, format!("there is no such field, so it could not be checked{advice}"));
                    self.say(&path, inner);
                }
            }
        }
        fields
    }

    fn text(&mut self, place: &str, value: &Value) -> Option<String> {
        match value {
            Value::String(text) => return Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(number) => return Some(number.to_string()),
            Value::Null => {}
            other => self.mistake(place, format!("{} must be plain text", quoted(&other.to_string()))),
        }
        None
    }

    fn texts(&mut self, list: &str, value: &Value) -> Vec<String> {
        items(list, value)
            .into_iter()
            .filter_map(|(place, item)| self.text(&place, item.get("name").unwrap_or(item)))
            .collect()
    }

    fn words(&mut self, list: &str, value: &Value) -> Vec<String> {
        self.texts(list, value).iter().map(|text| word(text)).collect()
    }

    fn say(&mut self, place: &str, value: &Value) {
        self.prose.extend(Some((place.to_owned(), prose(value))).filter(|(_, text)| !text.is_empty()));
    }

    fn mistake(&mut self, place: &str, message: String) {
        self.mistakes.push(Failure::new(Rule::Format, place, message));
    }
}

/// A name as the manifests spell it: `Read-Path Hotspot` is `read_path_hotspot`.
pub(super) fn word(text: &str) -> String {
    text.trim().to_lowercase().replace(['-', ' '], "_")
}

/// A list's items with their places. One item may stand without a list.
fn items<'v>(list: &str, value: &'v Value) -> Vec<(String, &'v Value)> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (format!("{list}[{index}]"), item)).collect()
        }
        single => vec![(list.to_owned(), single)],
    }
}

/// All text in `value`, each piece a sentence of its own. YAML makes a key of whatever precedes a colon, so keys count.
fn prose(value: &Value) -> String {
    let pieces: Vec<String> = match value {
        Value::String(text) => return text.trim().to_owned(),
        Value::Array(items) => items.iter().map(prose).collect(),
        Value::Object(fields) => fields.iter().map(|(key, inner)| format!("{key}: {}", prose(inner))).collect(),
        _ => Vec::new(),
    };
    pieces.join("; ")
}

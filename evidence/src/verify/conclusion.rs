//! An agent's conclusion. These types are the one definition of its fields: they give the JSON Schema that agents
//! see, and a document is held against that schema before serde reads it. A field whose schema is `Value` is prose,
//! which may have any shape and is read as its text.

use std::sync::LazyLock;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;
use sigtag_proto::{Components, Confidence, Window};
use sigtag_tagger::Settings;

use super::conform::Conformer;
use super::document::{self, MAX_CONCLUSION_BYTES, ReadError};
use super::verdict::{Failure, Rule, quoted};
use super::wording::{asserted, plain};
use crate::query::Time;

/// Each may cost a daemon one query.
const MAX_CITATIONS: usize = 100;

/// The places of the prose that asserts or advises something.
const ASSERTING: [&str; 6] = [
    "fault_classification.primary.reason",
    "supporting_evidence",
    "recommendations",
    "root_cause",
    "final_response",
    "notes",
];

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conclusion {
    pub cluster: Option<String>,
    time_window: Option<StatedWindow>,
    /// A copy of the report's may stand for `cluster` and `time_window`
    evidence_inventory: Inventory,
    pub signal_tags: Vec<ListedTag>,
    pub fault_classification: Classification,
    /// Why the class is not the report's
    #[schemars(with = "Value")]
    pub override_reason: String,
    /// The paths of the pages, and the specialists, that were read
    pub selected_diagnosis_skills: Vec<String>,
    pub loading_gaps: Vec<String>,
    #[schemars(with = "Value")]
    pub root_cause: String,
    #[schemars(length(max = MAX_CITATIONS))]
    pub supporting_evidence: Vec<Citation>,
    #[schemars(length(max = MAX_CITATIONS))]
    pub background_evidence: Vec<Citation>,
    pub missing_evidence: Vec<Word>,
    #[schemars(with = "Value")]
    pub rejected_causes: String,
    #[schemars(with = "Vec<Value>")]
    pub recommendations: Vec<String>,
    #[schemars(with = "Value")]
    pub final_response: String,
    #[schemars(with = "Value")]
    pub notes: String,
    /// All prose that asserts or advises something, each with its field.
    #[serde(skip)]
    pub(super) prose: Vec<(String, String)>,
    /// A field that cannot be understood is a failure, and never skipped.
    #[serde(skip)]
    pub(super) mistakes: Vec<Failure>,
}

// The times stay as written, because one without a zone needs the settings.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatedWindow {
    start: Option<String>,
    end: Option<String>,
    #[expect(dead_code, reason = "a copy of the report's window has it")]
    #[schemars(with = "Option<Value>")]
    confidence: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
struct Inventory {
    cluster: Option<String>,
    time_window: Option<StatedWindow>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct ListedTag {
    pub id: Word,
    pub time_scope: Option<Word>,
}

// With the fields that a copy of the report's classification brings along.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Classification {
    pub primary: Option<ChosenClass>,
    pub secondary: Vec<ChosenClass>,
    #[schemars(with = "Value")]
    override_reason: String,
    loading_gaps: Vec<String>,
    #[schemars(with = "Value")]
    pub next_skill: String,
    #[schemars(with = "Value")]
    pub specialists: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"], "required" = ["class"]))]
pub struct ChosenClass {
    pub class: Word,
    /// low, medium or high
    pub confidence: Option<Word>,
    #[schemars(with = "Value")]
    pub reason: String,
    pub matched_tags: Vec<Word>,
    pub missing_or_weak_tags: Vec<Word>,
    pub counter_evidence: Vec<Word>,
    #[schemars(with = "Value")]
    pub requirements: String,
    #[schemars(with = "Value")]
    pub family: String,
}

impl ChosenClass {
    /// The confidence, if one is given and is a level.
    pub fn level(&self) -> Option<Confidence> {
        Confidence::parse(self.confidence.as_deref()?)
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct Citation {
    pub evidence_ref: String,
    #[schemars(with = "Value")]
    pub note: String,
    pub cluster: Option<String>,
    pub time_scope: Option<Word>,
    pub source: Vec<String>,
}

// A name as the manifests spell it: `Read-Path Hotspot` is read as `read_path_hotspot`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(inline)]
pub struct Word(String);

impl<T: AsRef<str>> From<T> for Word {
    fn from(text: T) -> Self {
        Self(text.as_ref().trim().to_lowercase().replace(['-', ' '], "_"))
    }
}

impl std::ops::Deref for Word {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&self.0)
    }
}

impl Conclusion {
    /// `text` is JSON or YAML, alone or in a Markdown code fence.
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
            let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
            settings.into_generator().into_root_schema_for::<Conclusion>().into()
        });
        let ((document, around), mut found) = (document::read(text)?, Conformer::default());
        let conformed = found.conform(&SCHEMA, &document, "", "").unwrap_or_default();
        let mut read = Self::deserialize(conformed).map_err(|error| ReadError::Syntax("JSON", error.to_string()))?;

        let (copied, classification) = (&mut read.evidence_inventory, &mut read.fault_classification);
        read.cluster = read.cluster.take().or(copied.cluster.take());
        read.time_window = read.time_window.take().or(copied.time_window.take());
        read.override_reason += &classification.override_reason;
        read.loading_gaps.append(&mut classification.loading_gaps);
        read.prose = found.unknown;
        for field in ASSERTING {
            read.prose.extend(found.prose.iter().filter(|(place, _)| place.starts_with(field)).cloned());
        }
        read.prose.push(("the text around the code fence".into(), around.trim().into()));
        read.prose.retain(|(_, text)| !text.is_empty());
        Ok(Self { mistakes: found.mistakes, ..read })
    }

    /// The same from a file's bytes: UTF-8, or whatever its byte-order mark says.
    pub fn decode(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::parse(&Self::text(bytes)?)
    }

    /// The text that [`Self::decode`] parses.
    pub fn text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>, ReadError> {
        if bytes.len() > MAX_CONCLUSION_BYTES {
            return Err(ReadError::TooLarge);
        }
        sigtag_formats::text_file::decode(bytes).map_err(|_| ReadError::Encoding)
    }

    pub fn primary_class(&self) -> Option<&str> {
        Some(&self.fault_classification.primary.as_ref()?.class)
    }

    /// All that it asserts or advises. Rejected causes and notes on background are not among it.
    pub fn statements(&self) -> impl Iterator<Item = &str> {
        self.prose.iter().map(|(_, text)| text.as_str())
    }

    /// Whether it says these words, other than to deny them.
    pub fn asserts(&self, words: &str, components: &Components) -> bool {
        let claim = regex::Regex::new(&regex::escape(plain(words).trim_end_matches('.')));
        claim.is_ok_and(|claim| self.statements().any(|text| asserted(&claim, &plain(text), components).is_some()))
    }

    /// The window that it states.
    pub fn window(&self, settings: &Settings) -> Result<Window, Failure> {
        let failure = |message| Failure::new(Rule::Window, "time_window", message);
        let example = "like {start: 2026-05-21T10:04:00Z, end: 2026-05-21T10:20:00Z}";
        let Some(StatedWindow { start: Some(start), end: Some(end), .. }) = &self.time_window else {
            return Err(failure(format!("give the window of the evidence, {example}")));
        };
        let time = |text: &String| {
            let read = Time::Written(text.clone()).read(settings);
            read.map_err(|_| failure(format!("{} is no time; write the window {example}", quoted(text))))
        };
        let window = Window::new(time(start)?, time(end)?);
        if window.start <= window.end { Ok(window) } else { Err(failure("it ends before it starts".into())) }
    }
}

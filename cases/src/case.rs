//! `case.yaml`, as docs/cases.md explains it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{DefaultOnNull, apply, serde_as};
use sigtag_evidence::query::Request;
use sigtag_proto::{Change, ClassId, Confidence, Millis, Source, SourceState, TimeScope, Timestamp, words};
use sigtag_simulator::{Convention, Version};

use crate::yaml::{self, HasMainField, Items, Length, Names, TextOrMapping, UtcTime, any_case, is_default};

pub const VERSION: u64 = 1;
/// As a primary class: no incident opens.
pub const NO_CLASS: &str = "none";
/// In place of a name: the nodes that the scenario chose, and its statement or changefeed.
pub const INJECTED_NODE: &str = "injected_node";
pub const INJECTED_SUBJECT: &str = "injected_subject";

words!(Status { Draft, Review, Active, Retired });
words!(Tier { P0 = "P0", P1 = "P1", P2 = "P2", P3 = "P3" });
words!(Cost { Low, Medium, High });
words!(Suite { CoreDaily = "core-daily", WeeklyExtended = "weekly-extended" });
words!(
    /// In the order in which a fault in one spoils the next. The last four are an agent's.
    Layer { Collection, Tagging, Classification, Routing, SkillsRead, EvidenceChain, CrossCheck, Recommendation }
);

/// Free-form notes that nothing scores.
pub type Notes = serde_json::Map<String, Value>;

#[serde_as]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub version: Option<u64>,
    pub id: String,
    pub title: String,
    #[serde(deserialize_with = "any_case")]
    pub status: Option<Status>,
    pub owner: Option<String>,
    #[serde_as(deserialize_as = "DefaultOnNull<TextOrMapping<Review>>")]
    #[serde(skip_serializing_if = "is_default")]
    pub review: Review,
    #[serde(deserialize_with = "any_case")]
    pub case_tier: Option<Tier>,
    #[serde(deserialize_with = "any_case")]
    pub cost_tier: Option<Cost>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub source: Notes,
    #[serde(skip_serializing_if = "is_default")]
    pub golden_run: Notes,
    #[serde(skip_serializing_if = "is_default")]
    pub environment: Notes,
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: Value,
    #[serde(skip_serializing_if = "is_default")]
    pub judge: Notes,
    #[serde(skip_serializing_if = "is_default")]
    pub time_window: Option<TimeWindow>,
    pub input: Input,
    #[serde_as(deserialize_as = "DefaultOnNull<TextOrMapping<GroundTruth>>")]
    pub ground_truth: GroundTruth,

    #[serde(alias = "required_data_sources")]
    pub must_collect: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub expected_data_sources: BTreeMap<Source, SourceState>,
    /// Planted text that redaction must remove.
    #[serde(skip_serializing_if = "is_default")]
    pub must_not_leak: Vec<String>,
    /// Planted text that a report may only quote.
    #[serde(skip_serializing_if = "is_default")]
    pub only_in_excerpts: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub query_contract: Option<QueryContract>,

    pub expected_signal_tags: ExpectedTags,
    #[serde(skip_serializing_if = "is_default")]
    pub expected_timeline: BTreeMap<String, TimeScope>,
    pub expected_fault_class: ExpectedClass,
    pub expected_skill_reads: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub expected_drill_downs: Vec<ExpectedDrillDown>,

    pub must_not_claim: Vec<String>,
    #[serde_as(as = "Items<Criterion>")]
    pub negative_assertions: Vec<Criterion>,
    pub rubric: Rubric,
    #[serde(skip_serializing_if = "is_default")]
    pub rubric_entities: Entities,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    pub reviewer: String,
    pub notes: String,
}

#[serde_as]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TimeWindow {
    #[serde(alias = "from")]
    #[serde_as(as = "UtcTime")]
    pub start: Timestamp,
    #[serde(alias = "to")]
    #[serde_as(as = "UtcTime")]
    pub end: Timestamp,
}

/// A fixture, or the simulator's scenarios.
#[serde_as]
#[apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub fixture: Option<String>,
    #[serde_as(as = "Names")]
    pub scenario: Vec<String>,
    pub seed: Option<u64>,
    #[serde_as(as = "Option<UtcTime>")]
    pub start: Option<Timestamp>,
    #[serde_as(as = "Option<Length>")]
    pub history: Option<Millis>,
    #[serde_as(as = "Option<Length>")]
    pub judge_after: Option<Millis>,
    pub cluster: ClusterOverrides,
    pub planted: Vec<Planted>,
}

/// Where the cluster differs from the simulator's usual one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterOverrides {
    pub convention: Option<Convention>,
    pub version: Option<Version>,
    pub tidb: Option<usize>,
    pub tikv: Option<usize>,
    pub ticdc: Option<usize>,
    pub tiflash: Option<usize>,
    pub load: Option<f64>,
    pub nightly_batch: Option<u8>,
    pub sources: Option<Vec<Source>>,
}

/// Text that a node sends every minute from the onset on. `{time}` and `{log_time}` stand for that minute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Planted {
    pub instance: String,
    pub text: String,
}

/// A query or a plan, and what its answer must be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QueryContract {
    #[serde(default)]
    pub expect: ExpectedAnswer,
    #[serde(flatten)]
    query: Notes,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedAnswer {
    pub status: Option<String>,
    /// Fields of the first row.
    pub first_row: Notes,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroundTruth {
    pub root_cause: Option<String>,
    /// Why it is this cause, and not the nearest other.
    #[serde(skip_serializing_if = "is_default")]
    pub why_not: Option<String>,
}

#[serde_as]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedTags {
    #[serde_as(as = "Items<ExpectedTag>")]
    pub must_include: Vec<ExpectedTag>,
    pub must_not_include: Vec<String>,
}

#[serde_as]
#[apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedTag {
    pub tag: String,
    #[serde_as(as = "Names")]
    #[serde(default)]
    pub instances: Vec<String>,
    pub subject: Option<String>,
    pub change: Option<Change>,
}

#[serde_as]
#[apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedClass {
    pub primary: Option<ClassId>,
    /// When given, no other class may be listed.
    pub acceptable_secondary: Option<Vec<ClassId>>,
    /// An unrelated fault at the same time. Either of the two may rank first.
    pub second_fault: Option<ClassId>,
    /// What the class must give as matched, as unchecked or weak, and as counter-evidence.
    pub matched_tags: Vec<String>,
    pub missing_or_weak_tags: Vec<String>,
    pub counter_evidence: Vec<String>,
    #[serde(deserialize_with = "any_case")]
    pub min_confidence: Option<Confidence>,
    #[serde(deserialize_with = "any_case")]
    pub max_confidence: Option<Confidence>,
    /// From the window's start to the report from which on the class stays first.
    #[serde_as(as = "Option<Length>")]
    pub within: Option<Millis>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedDrillDown {
    pub name: String,
    /// Its first finding is about this.
    pub leads_to: Option<String>,
    /// Its first finding's summary or plan holds this.
    pub says: Option<String>,
}

#[serde_as]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rubric {
    #[serde_as(as = "Items<Criterion>")]
    pub critical: Vec<Criterion>,
    #[serde_as(as = "Items<Criterion>")]
    pub major: Vec<Criterion>,
}

/// Something that a conclusion must do or, as a negative assertion, must not. With no more than an id, it needs a
/// judge.
#[serde_as]
#[apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: String,
    pub layer: Option<Layer>,
    /// Its primary class is this one.
    pub class: Option<ClassId>,
    /// It gives each of these as supporting evidence.
    #[serde_as(as = "Names")]
    #[serde(default)]
    pub cites: Vec<String>,
    /// Its text names each of these entities.
    #[serde_as(as = "Names")]
    #[serde(default)]
    pub names: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entities {
    pub instances: Vec<String>,
    pub digests: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub subjects: Vec<String>,
    pub metrics: Vec<String>,
    /// Of a false alarm, the tags that raised it.
    #[serde(skip_serializing_if = "is_default")]
    pub alarm_tags: Vec<String>,
}

impl HasMainField for Review {
    const MAIN_FIELD: &str = "reviewer";
}

impl HasMainField for GroundTruth {
    const MAIN_FIELD: &str = "root_cause";
}

impl HasMainField for ExpectedTag {
    const MAIN_FIELD: &str = "tag";
}

impl HasMainField for Criterion {
    const MAIN_FIELD: &str = "id";
}

impl QueryContract {
    pub fn request(&self) -> Result<Request, String> {
        Request::from_value(self.query.clone().into()).map_err(|error| error.to_string())
    }
}

impl ExpectedTags {
    /// The instances and subjects that the tags must have.
    pub fn members(&self) -> impl Iterator<Item = &String> {
        self.must_include.iter().flat_map(|expected| expected.instances.iter().chain(&expected.subject))
    }
}

impl ExpectedClass {
    pub fn is_no_incident(&self) -> bool {
        self.primary.as_deref() == Some(NO_CLASS)
    }

    /// The classes that must rank first.
    pub fn leading(&self) -> impl Iterator<Item = &ClassId> {
        self.primary.iter().chain(&self.second_fault)
    }
}

impl Criterion {
    pub fn is_checkable(&self) -> bool {
        self.class.is_some() || !self.cites.is_empty() || !self.names.is_empty()
    }
}

impl Case {
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            version: Option<u64>,
        }
        if let Ok(Head { version: Some(version @ 2..) }) = yaml::read(text) {
            return Err(format!(
                "it has format version {version}, and this sigtag reads up to {VERSION}: use a newer sigtag"
            ));
        }
        yaml::read(text)
    }

    pub fn status(&self) -> Status {
        self.status.unwrap_or(Status::Draft)
    }

    pub fn criteria(&self) -> impl Iterator<Item = &Criterion> {
        self.rubric.critical.iter().chain(&self.rubric.major).chain(&self.negative_assertions)
    }
}

//! `case.yaml`, as docs/cases.md explains it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sigtag_proto::vocabulary::{Source, SourceState, TimeScope};
use sigtag_proto::words;

pub use crate::scenario::{Planted, Simulated};
use crate::score::Layer;
use crate::yaml::{self, Short, any_case, each_short, is_default, one_or_many, short, write_each_short};
pub use crate::yaml::{Length, Time};

pub const VERSION: u64 = 1;
/// As a primary class: no incident opens.
pub const NO_CLASS: &str = "none";
/// In place of a name: the nodes that the scenario chose, and its statement or changefeed.
pub const INJECTED_NODE: &str = "injected_node";
pub const INJECTED_SUBJECT: &str = "injected_subject";

words!(Status { Draft = "draft", Review = "review", Active = "active", Retired = "retired" });
words!(Tier { P0 = "P0", P1 = "P1", P2 = "P2", P3 = "P3" });
words!(Cost { Low = "low", Medium = "medium", High = "high" });
words!(Suite { CoreDaily = "core-daily", WeeklyExtended = "weekly-extended" });
words!(Confidence { Low = "low", Medium = "medium", High = "high" });

/// Free-form notes that nothing scores.
pub type Notes = serde_json::Map<String, Value>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub version: Option<u64>,
    pub id: String,
    pub title: String,
    #[serde(deserialize_with = "any_case")]
    pub status: Option<Status>,
    pub owner: Option<String>,
    #[serde(deserialize_with = "short", skip_serializing_if = "is_default")]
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
    pub time_window: Option<Window>,
    pub input: Input,
    #[serde(deserialize_with = "short")]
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
    pub query_contract: Option<Notes>,

    pub expected_signal_tags: ExpectedTags,
    #[serde(skip_serializing_if = "is_default")]
    pub expected_timeline: BTreeMap<String, TimeScope>,
    pub expected_fault_class: ExpectedClass,
    pub expected_skill_reads: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub expected_drill_downs: Vec<ExpectedDrillDown>,

    pub must_not_claim: Vec<String>,
    #[serde(deserialize_with = "each_short", serialize_with = "write_each_short")]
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

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    #[serde(alias = "from")]
    pub start: Time,
    #[serde(alias = "to")]
    pub end: Time,
}

/// A fixture, or the simulator's scenarios.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    #[serde(skip_serializing_if = "is_default")]
    pub fixture: Option<String>,
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub scenario: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub start: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub history: Option<Length>,
    #[serde(skip_serializing_if = "is_default")]
    pub judge_after: Option<Length>,
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: Simulated,
    #[serde(skip_serializing_if = "is_default")]
    pub planted: Vec<Planted>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroundTruth {
    pub root_cause: Option<String>,
    /// Why it is this cause, and not the nearest other.
    #[serde(skip_serializing_if = "is_default")]
    pub why_not: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedTags {
    #[serde(deserialize_with = "each_short", serialize_with = "write_each_short")]
    pub must_include: Vec<ExpectedTag>,
    pub must_not_include: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedTag {
    pub tag: String,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub instances: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedClass {
    pub primary: Option<String>,
    /// When given, no other class may be listed.
    #[serde(skip_serializing_if = "is_default")]
    pub acceptable_secondary: Option<Vec<String>>,
    /// An unrelated fault at the same time. Either of the two may rank first.
    #[serde(skip_serializing_if = "is_default")]
    pub second_fault: Option<String>,
    /// What the class must give as matched, as unchecked or weak, and as counter-evidence.
    #[serde(skip_serializing_if = "is_default")]
    pub matched_tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing_or_weak_tags: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub counter_evidence: Vec<String>,
    #[serde(deserialize_with = "any_case", skip_serializing_if = "is_default")]
    pub min_confidence: Option<Confidence>,
    #[serde(deserialize_with = "any_case", skip_serializing_if = "is_default")]
    pub max_confidence: Option<Confidence>,
    /// From the window's start to the report from which on the class stays first.
    #[serde(skip_serializing_if = "is_default")]
    pub within: Option<Length>,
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rubric {
    #[serde(deserialize_with = "each_short", serialize_with = "write_each_short")]
    pub critical: Vec<Criterion>,
    #[serde(deserialize_with = "each_short", serialize_with = "write_each_short")]
    pub major: Vec<Criterion>,
}

/// Something that a conclusion must do or, as a negative assertion, must not. With no more than an id, it needs a
/// judge.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub layer: Option<Layer>,
    /// Its primary class is this one.
    #[serde(skip_serializing_if = "is_default")]
    pub class: Option<String>,
    /// It gives each of these as supporting evidence.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub cites: Vec<String>,
    /// Its text names each of these entities.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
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

impl Short for Review {
    const MAIN: &str = "reviewer";
}

impl Short for GroundTruth {
    const MAIN: &str = "root_cause";
}

impl Short for ExpectedTag {
    const MAIN: &str = "tag";
}

impl Short for Criterion {
    const MAIN: &str = "id";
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

    /// Why the suite does not run this case, if it does not.
    pub fn exclusion(&self, suite: Suite) -> Option<String> {
        if self.status() != Status::Active {
            return Some(format!("its status is {}", self.status()));
        }
        if let Some(lack) = crate::review::lacks(self, Status::Active).into_iter().next() {
            return Some(lack);
        }
        let (tier, cost) = self.case_tier.zip(self.cost_tier)?;
        let belongs = match suite {
            Suite::CoreDaily => tier == Tier::P0 || (tier == Tier::P1 && cost != Cost::High),
            Suite::WeeklyExtended => tier != Tier::P3,
        };
        (!belongs).then(|| format!("it is {tier}, of {cost} cost"))
    }
}

//! A query as people and agents write it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use sigtag_formats::time::{self, TimeError};
use sigtag_proto::{Timestamp, Window, words};
use sigtag_tagger::Settings;

use super::contract::{Channel, Operator, ReturnShape, Scope, TimeContract};
use super::error::{QueryError, advice, invalid, no_such};

pub(super) const EXAMPLE: &str = r#"{"channel": "workload_query", "operator": "topk_rank", "limit": 3}"#;

/// Keys that describe a query to its reader, and change nothing.
const LABELS: &[&str] = &[
    "name",
    "description",
    "prompt",
    "coverage_tags",
    "parent_query_template",
    "intent",
    "object",
    "prompt_shape",
    "required_fields",
    "required_filters",
];
/// Keys whose own keys belong to the query around them.
const GROUPS: &[&str] = &["query_contract", "query", "params", "filters", "time_range", "time_window"];

words!(Aggregate { Mean, Max, Min, Last });
words!(Order { Highest, Lowest });
words!(Compare {
    #[serde(alias = "previous_day_same_time")]
    Yesterday,
    #[serde(alias = "previous_week_same_time")]
    LastWeek,
});

/// A time in a query. Text may lack a zone, so it is read only where the zone is known.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, from = "String")]
#[schemars(inline, with = "String", description = "")]
pub enum Time {
    Written(String),
    Exact(Timestamp),
}

impl Time {
    pub fn read(&self, settings: &Settings) -> Result<Timestamp, TimeError> {
        let zone = TimeZone::get(&settings.timezone).unwrap_or(TimeZone::UTC);
        match self {
            Self::Written(text) => time::parse(text, &zone).map(Timestamp::from_millis),
            Self::Exact(at) => Ok(*at),
        }
    }
}

impl From<String> for Time {
    fn from(text: String) -> Self {
        Self::Written(text)
    }
}

impl From<Timestamp> for Time {
    fn from(at: Timestamp) -> Self {
        Self::Exact(at)
    }
}

/// Declares a struct whose fields may all be left out, with the methods that go through every field.
macro_rules! optional_fields {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$meta])* #[serde(default, skip_serializing_if = "Option::is_none")] pub $field: Option<$kind>,)+
        }

        impl $name {
            const FIELDS: &[&str] = &[$(stringify!($field)),+];

            /// The names of the fields that are set.
            pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
                [$(self.$field.as_ref().map(|_| stringify!($field))),+].into_iter().flatten()
            }

            /// Takes from `defaults` each field that is not set.
            fn or(self, defaults: &Self) -> Self {
                Self { $($field: self.$field.or_else(|| defaults.$field.clone())),+ }
            }
        }
    };
}

optional_fields!(
    /// One question about a window. Give an `evidence_ref`, a `sub_query_template`, or a `channel` and an `operator`.
    Query {
        /// As a report gives it, such as `slow_query/statements`.
        evidence_ref: String,
        /// A named query, whose fields the others override.
        #[serde(alias = "template")]
        sub_query_template: String,
        /// Refuses the query if it is put to another cluster.
        #[serde(alias = "cluster")]
        cluster_id: String,
        #[serde(deserialize_with = "any_case")]
        channel: Channel,
        #[serde(deserialize_with = "any_case")]
        scope: Scope,
        #[serde(deserialize_with = "any_case")]
        operator: Operator,
        #[serde(deserialize_with = "any_case")]
        time_contract: TimeContract,
        #[serde(deserialize_with = "any_case")]
        return_shape: ReturnShape,
        /// RFC 3339. Without any time, the window is that of the cluster's present report.
        #[serde(alias = "from")]
        start: Time,
        #[serde(alias = "to")]
        end: Time,
        /// One step, or with `before` and `after` the middle of a window.
        at: Time,
        /// Centres the window on the latest event of this kind between `start` and `end`.
        event: String,
        /// A span such as `10m`.
        before: String,
        after: String,
        /// Adds the same local time of an earlier day.
        #[serde(deserialize_with = "any_case")]
        compare: Compare,
        /// As a tag's `signal` names it.
        #[serde(alias = "metric", alias = "metric_name")]
        signal: String,
        #[serde(alias = "instance")]
        instance_id: String,
        #[serde(alias = "digest")]
        sql_digest: String,
        plan_digest: String,
        #[serde(alias = "changefeed")]
        changefeed_id: String,
        /// tidb, tikv, pd, tiflash or ticdc.
        #[serde(deserialize_with = "any_case")]
        component: String,
        /// The lowest log level: info, warn, error or fatal.
        level: String,
        /// The manifest's name for a kind of log line.
        pattern: String,
        /// One row for each kind of log line, with a count.
        group: bool,
        /// Kinds of event; `*` stands for any text.
        #[serde(deserialize_with = "one_or_many")]
        kinds: Vec<String>,
        /// What `value` is. By default the mean.
        #[serde(deserialize_with = "any_case")]
        aggregate: Aggregate,
        #[serde(deserialize_with = "any_case")]
        order: Order,
        /// The most rows, up to 500.
        #[serde(alias = "k")]
        limit: usize,
    }
);

/// Reads one of our own words in any letter case.
pub(super) fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    T::deserialize(value.as_str().map(|word| word.to_lowercase().into()).unwrap_or(value)).map_err(Error::custom)
}

/// Reads a list of names, of which a single one may stand alone.
pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    T::deserialize(if value.is_string() { json!([value]) } else { value }).map_err(Error::custom)
}

/// The named queries.
pub fn templates() -> &'static BTreeMap<String, Query> {
    static TEMPLATES: LazyLock<BTreeMap<String, Query>> = LazyLock::new(|| {
        serde_saphyr::from_str(include_str!("../../queries/templates.yaml")).expect("the built-in templates are valid")
    });
    &TEMPLATES
}

/// The keys on one level, without labels and nulls. `serde(flatten)` could lift the groups too, but its errors would
/// not name the field.
pub(super) fn ungrouped(fields: Map<String, Value>) -> Map<String, Value> {
    let (mut flat, mut described_template) = (Map::new(), None);
    for (key, value) in fields {
        match (key.as_str(), value) {
            (label, value) if value.is_null() || LABELS.contains(&label) => {}
            (group, Value::Object(inner)) if GROUPS.contains(&group) => flat.extend(ungrouped(inner)),
            ("sub_query_template" | "template", Value::Object(mut inner)) => described_template = inner.remove("id"),
            // YAML makes a number of a name or a digest that has only digits.
            (name, Value::Number(number)) if !matches!(name, "limit" | "k") => {
                flat.insert(key, number.to_string().into());
            }
            (_, value) => {
                flat.insert(key, value);
            }
        }
    }
    // Beside an operator, a template that we do not have is only the author's name for the question.
    if let Some(id) = described_template
        && (id.as_str().is_some_and(|id| templates().contains_key(id)) || !flat.contains_key("operator"))
    {
        flat.insert("sub_query_template".into(), id);
    }
    flat
}

impl Query {
    /// The query for the data behind an `evidence_ref`.
    pub fn of_reference(reference: &str, window: Window) -> Self {
        let (start, end) = (Some(window.start.into()), Some(window.end.into()));
        Self { evidence_ref: Some(reference.into()), start, end, ..Self::default() }
    }

    pub(super) fn read(fields: Map<String, Value>) -> Result<Self, QueryError> {
        serde_path_to_error::deserialize(Value::Object(ungrouped(fields))).or_else(|error| {
            let Some(key) = error.path().iter().next() else { return invalid(error.inner().to_string()) };
            Self::check_field(&key.to_string())?;
            invalid(format!("`{key}`: {}", error.inner()))
        })
    }

    /// Refuses a key that is neither a field nor an alias. Every field takes null, so only such a key fails to read.
    pub(super) fn check_field(key: &str) -> Result<(), QueryError> {
        match Self::deserialize(json!({ key: null })) {
            Ok(_) => Ok(()),
            Err(_) => invalid(format!("a query has no `{key}`{}", advice(key, Self::FIELDS))),
        }
    }

    /// This query with some fields set anew.
    pub fn with(&self, fields: Map<String, Value>) -> Result<Self, QueryError> {
        Ok(Self::read(fields)?.or(self))
    }

    /// This query with the fields that its template adds.
    pub(super) fn with_template(&self) -> Result<Self, QueryError> {
        let Some(name) = &self.sub_query_template else { return Ok(self.clone()) };
        let template = templates().get(name).ok_or_else(|| no_such("template", name, templates().keys()))?;
        Ok(self.clone().or(template))
    }
}

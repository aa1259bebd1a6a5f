//! Journal entries. They are postcard, so the order of fields and variants is the format.
//!
//! Where a present type still has its layout of version 1, it stands for itself. Whoever changes one freezes a copy here.

use serde::{Deserialize, Deserializer};
use serde_with::{As, FromInto};
use sigtag_proto::{
    self as present, Alert, ClusterId, Component, Feed, InstanceId, Labels, Millis, Outcome, Payload, Record, Sample,
    Series, SeriesId, SignalValues, Silence, Source, non_empty,
};

use super::records::{Event, LogLine, SlowQuery, TopSql};

#[derive(Deserialize)]
#[serde(remote = "present::Entry")]
#[expect(clippy::large_enum_variant, reason = "nearly every entry is a batch")]
pub enum Entry {
    Batch(#[serde(with = "Batch")] present::Batch),
    Progress { feed: Feed, arrival: Millis },
}

#[derive(Deserialize)]
#[serde(remote = "present::Batch")]
struct Batch {
    cluster: ClusterId,
    feed: Feed,
    offsets: Option<(i64, i64)>,
    arrival: Millis,
    replica: Option<String>,
    #[serde(deserialize_with = "series")]
    series: Vec<Series>,
    samples: Vec<Sample>,
    #[serde(with = "As::<Vec<FromInto<Located>>>")]
    records: Vec<present::Located>,
    signal_values: Vec<SignalValues>,
    silences: Vec<Silence>,
    #[serde(skip)]
    refused: Vec<present::Refused>,
    #[serde(skip)]
    is_continued: bool,
}

#[derive(Deserialize)]
pub struct Located {
    at: Millis,
    component: ComponentWord,
    instance: String,
    record: Content,
}

#[derive(Deserialize)]
enum Content {
    Log(LogLine),
    LogActivity,
    SlowQuery(SlowQuery),
    TopSql(TopSql),
    Event(Event),
    ToolStatus { tool: String, source: SourceWord, outcome: Outcome, code: Option<u16>, detail: String },
    Alert(Alert),
    Topology { cluster_type: Option<String>, nodes: Vec<(ComponentWord, InstanceId, Vec<String>)> },
}

sigtag_proto::words!(ComponentWord { Tidb, Tikv, Pd, Tiflash, Ticdc, Client, Unknown });
sigtag_proto::words!(SourceWord { Metrics, Logs, Topsql, SlowQuery, Events, ToolStatus });

impl From<ComponentWord> for Component {
    fn from(word: ComponentWord) -> Self {
        Self::parse(word.as_str()).expect("each word is a valid name")
    }
}

fn series<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Series>, D::Error> {
    let old = Vec::<(SeriesId, ComponentWord, Labels)>::deserialize(deserializer)?;
    Ok(old.into_iter().map(|(id, word, labels)| Series { id, component: word.into(), labels }).collect())
}

impl From<Located> for present::Located {
    fn from(Located { at, component, instance, record }: Located) -> Self {
        Self {
            at,
            component: component.into(),
            instance: non_empty(&instance).map(Into::into),
            payload: record.into(),
            id: None,
        }
    }
}

impl From<Content> for Payload {
    fn from(content: Content) -> Self {
        match content {
            Content::Log(line) => Record::from(line).into(),
            Content::SlowQuery(query) => Record::from(query).into(),
            Content::TopSql(point) => Record::from(point).into(),
            Content::Event(event) => Record::from(event).into(),
            Content::LogActivity => Self::LogActivity,
            Content::Alert(alert) => Self::Alert(alert),
            Content::ToolStatus { tool, source, outcome, code, detail } => {
                let source = Source::parse(source.as_str()).expect("each word is a valid name");
                Self::ToolStatus(present::ToolStatus { tool, source, outcome, code, detail })
            }
            Content::Topology { cluster_type, nodes } => {
                let node =
                    |(word, instance, aliases)| present::Node { component: Component::from(word), instance, aliases };
                Self::Topology(present::Topology { cluster_type, nodes: nodes.into_iter().map(node).collect() })
            }
        }
    }
}

//! A recording's JSON. The signals' values are most of it, and pass through unread.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Result, Value, json};
use sigtag_proto::{Millis, Record};
use sigtag_tagger::manifest::meaning;

use super::records::{self, Event, Kept, SlowQuery, StoredLogLine, TopSql};

#[derive(Deserialize)]
struct ChangedFields {
    records: Records,
    signals: Vec<Signal>,
}

#[derive(Deserialize)]
struct Records {
    logs: Kind<StoredLogLine>,
    slow_queries: Kind<SlowQuery>,
    top_sql: Kind<TopSql>,
    events: Kind<Event>,
    statements: Value,
}

#[derive(Deserialize)]
struct Kind<T> {
    /// `Millis::MAX` once only a sample was kept.
    whole_after: Millis,
    kept: Vec<Kept<T>>,
}

impl<T: Into<Record>> Kind<T> {
    fn upgrade(self) -> Value {
        let whole_after = Some(self.whole_after).filter(|after| *after != Millis::MAX);
        json!({ "whole_after": whole_after, "records": records::upgrade(self.kept) })
    }
}

#[derive(Serialize, Deserialize)]
struct Signal {
    name: String,
    #[serde(rename(serialize = "meaning"))]
    definition: String,
    subjects: Box<RawValue>,
}

pub fn upgrade(json: &[u8]) -> Result<Vec<u8>> {
    let ChangedFields { records, mut signals } = serde_json::from_slice(json)?;
    for Signal { definition, .. } in &mut signals {
        // An expression's text is unchanged. A measure of records was given as its JSON.
        if let Some((measure, by)) = definition.rsplit_once(" by ").filter(|(what, _)| what.starts_with(r#"{"from":"#))
        {
            *definition = meaning(None, Some(&serde_json::from_str(measure)?), by);
        }
    }
    let kinds = json!({
        "logs": records.logs.upgrade(),
        "slow_query": records.slow_queries.upgrade(),
        "topsql": records.top_sql.upgrade(),
        "events": records.events.upgrade(),
    });
    let mut fields: BTreeMap<&str, Box<RawValue>> = serde_json::from_slice(json)?;
    fields.insert("version", to_raw_value(&2)?);
    fields.insert("records", to_raw_value(&json!({ "kinds": kinds, "statements": records.statements }))?);
    fields.insert("signals", to_raw_value(&signals)?);
    serde_json::to_vec(&fields)
}

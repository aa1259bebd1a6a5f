//! The table of one kind of record, built from the columns that the catalogue declares and read back by the same
//! columns. Records' text was redacted before the journal.

use std::borrow::Cow;

use arrow_array::RecordBatch;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use sigtag_proto::{
    Component, Labels, Level, Numbers, PlanOperator, Record, ReportedOperator, Source, Window, non_empty,
};
use sigtag_tagger::Snapshot;
use sigtag_tagger::manifest::record_kind::{Column, Field, RecordKind};
use sigtag_tagger::records::{Folded, StoredRecord};

use super::columns::{Cells, Columns};
use super::filter::Filter;

#[derive(Debug)]
pub struct RecordTable {
    pub source: Source,
    pub(super) name: String,
    pub(super) kind: RecordKind,
}

impl PartialEq for RecordTable {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for RecordTable {}

impl RecordTable {
    pub(crate) fn new(source: Source, kind: &RecordKind) -> Self {
        Self { source, name: kind.table.clone().unwrap_or_else(|| source.to_string()), kind: kind.clone() }
    }

    pub(super) fn build(&self, cluster: Option<&Snapshot>, filter: &Filter) -> RecordBatch {
        let held = cluster.iter().flat_map(|cluster| cluster.records.buffer(self.source).within(filter.window()));
        let rows: Vec<&StoredRecord> = held.collect();
        let mut columns = Columns::of(cluster, &rows)
            .time("time", &self.kind.time, |stored| stored.at)
            .text("component", "The component that it came from", |stored| stored.component.as_str())
            .text("instance", "The node that it came from; empty if unknown", |stored| stored.instance_name());
        for Column { name, from, optional, about } in &self.kind.columns {
            columns = match from {
                Field::Internal => columns.flag(name, about, |stored| stored.record.is_internal),
                // A sender's flag is a label, and one that the engine sets is a number.
                Field::Flag => columns.flag(name, about, |StoredRecord { record, .. }| {
                    record.labels.get(name).is_some() || record.amount(name) != 0.0
                }),
                Field::Number if *optional => columns.number(name, about, |stored| stored.record.numbers.get(name)),
                Field::Number => columns.number(name, about, |stored| stored.record.amount(name)),
                _ => columns.optional_text(name, about, |StoredRecord { record, .. }| {
                    let text = match from {
                        // A sum keeps no text of its own: the engine remembers one for each subject.
                        Field::Excerpt if self.kind.summed => {
                            cluster?.records.statement(&record.subject).unwrap_or(&record.excerpt).into()
                        }
                        _ => text_of(record, *from, name),
                    };
                    (!optional || !text.is_empty()).then_some(text)
                }),
            };
        }
        let about = "How many records the row stands for. Over 1, its numbers are their means";
        columns.count("count", about, |stored| stored.count()).finish()
    }

    /// The record that a row shows, without what has no column. It is counted at its own time.
    pub(crate) fn read(&self, cells: &Cells) -> Option<StoredRecord> {
        let (at, mut record, mut labels) = (cells.time()?, Record::new(self.source), Vec::new());
        // A `numbers` column has all numbers in their order, and tells one that is absent from one that is zero.
        let all_numbers = self.kind.columns.iter().find(|column| column.from == Field::Numbers);
        let all_numbers = all_numbers.and_then(|column| read_numbers(cells.text(&column.name)?));
        for Column { name, from, optional, .. } in &self.kind.columns {
            let text = cells.text(name).unwrap_or_default();
            match from {
                Field::Name => record.name = text.into(),
                Field::Subject => record.subject = text.into(),
                Field::Variant => record.variant = text.into(),
                Field::Peer => record.peer = text.into(),
                Field::Level => record.level = Level::parse(text),
                Field::Internal => record.is_internal = cells.is_set(name),
                Field::Number => match cells.number(name) {
                    Some(number) if *optional || number != 0.0 => record.numbers.insert(name, number),
                    _ => {}
                },
                Field::Flag if cells.is_set(name) => {
                    record.numbers.insert(name, 1.0);
                    if self.kind.flags.contains(name) {
                        labels.push((name, "1"));
                    }
                }
                Field::Label if !text.is_empty() => labels.push((name, text)),
                Field::Plan => record.plan = read_plan(text),
                Field::Excerpt => record.excerpt = text.into(),
                Field::Flag | Field::Label | Field::Numbers | Field::Operators => {}
            }
        }
        record.numbers = all_numbers.unwrap_or(record.numbers);
        record.labels = Labels::new(labels);
        let component = cells.text("component").and_then(Component::parse).unwrap_or_default();
        let instance = cells.text("instance").and_then(non_empty).map(Into::into);
        let folded = cells.count("count").and_then(|count| Folded::of(count, Window::at(at)));
        Some(StoredRecord { folded, ..StoredRecord::new(at, component, instance, record.into()) })
    }
}

/// The cell of a column of text that is called `name`.
fn text_of<'a>(record: &'a Record, field: Field, name: &str) -> Cow<'a, str> {
    match field {
        Field::Name => record.name.as_str().into(),
        Field::Subject => record.subject.as_str().into(),
        Field::Variant => record.variant.as_str().into(),
        Field::Peer => record.peer.as_str().into(),
        Field::Level => record.level.map_or("", Level::as_str).into(),
        Field::Label => record.labels.get(name).unwrap_or_default().into(),
        Field::Numbers => Value::from_iter(record.numbers.iter()).to_string().into(),
        Field::Operators => record.plan.iter().map(|step| &step.operator).join(",").into(),
        Field::Plan => json!(Vec::from_iter(record.plan.iter().map(ReportedOperator::from))).to_string().into(),
        Field::Excerpt => record.excerpt.as_str().into(),
        Field::Internal | Field::Number | Field::Flag => Cow::default(),
    }
}

fn read_numbers(json: &str) -> Option<Numbers> {
    let numbers: Map<String, Value> = serde_json::from_str(json).ok()?;
    Some(numbers.iter().filter_map(|(name, value)| Some((name, value.as_f64()?))).collect())
}

fn read_plan(json: &str) -> Vec<PlanOperator> {
    let plan: Vec<ReportedOperator> = serde_json::from_str(json).unwrap_or_default();
    let step = |ReportedOperator { depth, operator, task, estimated_rows, actual_rows, excerpt }| PlanOperator {
        depth,
        operator: operator.into(),
        task: task.into(),
        estimated_rows,
        actual_rows,
        info: excerpt.unwrap_or_default(),
    };
    plan.into_iter().map(step).collect()
}

//! The tables of what the engine concluded, and of the nodes and sources that it knows.

use arrow_array::RecordBatch;
use sigtag_proto::{Source, Timestamp};
use sigtag_tagger::Snapshot;
use sigtag_tagger::checks::Period;
use sigtag_tagger::report::data_sources;

use super::columns::Columns;
use super::filter::Filter;

pub(super) fn tags(cluster: Option<&Snapshot>, filter: &Filter) -> RecordBatch {
    let tags = cluster.iter().flat_map(|cluster| cluster.tags.since(Timestamp::MIN));
    let rows: Vec<_> = tags.filter(|tag| filter.admits_signal(&tag.signal)).collect();
    Columns::of(cluster, &rows)
        .text("tag", "The tag's id", |tag| &tag.id)
        .text("signal", "The signal behind it", |tag| &tag.signal)
        .optional_text("instance", "The node furthest from normal", |tag| tag.instances.first())
        .text("instances", "All its nodes, separated by commas", |tag| tag.instances.join(","))
        .text("subjects", "Its statements or changefeeds, separated by commas", |tag| tag.subjects.join(","))
        .time("started_at", "When its condition first held", |tag| tag.started_at)
        .time("ended_at", "When it closed; null while it is open", |tag| tag.ended_at)
        .text("source", "The kind of data behind it", |tag| tag.source.as_str())
        .text("component", "The component that it is about", |tag| tag.component.as_str())
        .text("symptom", "The kind of abnormality", |tag| tag.symptom.as_str())
        .text("direction", "Which way the signal went", |tag| tag.direction.as_str())
        .text("baseline", "The comparison that decided", |tag| tag.baseline.as_str())
        .text("change", "What history says of it", |tag| tag.change.as_str())
        .text("confidence", "high, medium or low", |tag| tag.confidence.as_str())
        .number("value", "The value furthest from normal", |tag| tag.value)
        .text("unit", "The value's unit", |tag| tag.unit.as_str())
        .text("notes", "The verdict in a sentence", |tag| &tag.notes)
        .optional_text("silenced_by", "The silence or planned work that covers it", |tag| tag.silenced_by.as_ref())
        .finish()
}

pub(super) fn incidents(cluster: Option<&Snapshot>) -> RecordBatch {
    let rows: Vec<_> = cluster.iter().flat_map(|cluster| cluster.incidents.iter()).collect();
    Columns::of(cluster, &rows)
        .text("id", "The incident's id", |incident| &incident.id)
        .text("state", "open or closed", |incident| incident.state().as_str())
        .text("severity", "The worst that clients felt", |incident| incident.severity.as_str())
        .time("started_at", "The start of its window", |incident| incident.started_at)
        .time("ended_at", "When it closed; null while it is open", |incident| incident.ended_at)
        .optional_text("class", "The primary fault class at its most confident", |incident| {
            Some(&incident.best_class.as_ref()?.class)
        })
        .optional_text("confidence", "That class's confidence", |incident| {
            Some(incident.best_class.as_ref()?.confidence.as_str())
        })
        .optional_text("matched_tags", "Its tags, separated by commas", |incident| {
            Some(incident.best_class.as_ref()?.matched_tags.join(","))
        })
        .finish()
}

pub(super) fn reports(cluster: Option<&Snapshot>, filter: &Filter) -> RecordBatch {
    let reports = cluster.iter().flat_map(|cluster| &cluster.publisher.recent);
    let rows: Vec<_> = reports.filter(|report| filter.window().holds(report.at)).collect();
    Columns::of(cluster, &rows)
        .text("id", "The report's id", |report| &report.id)
        .count("sequence", "Rises with each report of the cluster", |report| report.sequence)
        .time("time", "The report's `at`", |report| report.at)
        .optional_text("incident", "The incident's id", |report| Some(&report.incident.as_ref()?.id))
        .optional_text("class", "The primary fault class", |report| Some(&report.primary()?.class))
        .optional_text("report", "The whole report as JSON", |report| serde_json::to_string(report).ok())
        .finish()
}

pub(super) fn instances(cluster: Option<&Snapshot>) -> RecordBatch {
    let rows: Vec<_> = cluster.iter().flat_map(|cluster| cluster.nodes.iter()).collect();
    let aliases = cluster.map(|cluster| cluster.nodes.aliases_by_node(&cluster.manifest().components));
    Columns::of(cluster, &rows)
        .text("instance", "The node's name in tags and tables", |(name, _)| name)
        .text("component", "What it runs", |(_, node)| node.component.as_str())
        .optional_text("node_group", "Its group in the configuration", |(name, _)| cluster?.config.node_group(name))
        .optional_text("aliases", "Its other names, separated by commas", |(name, _)| {
            Some(aliases.as_ref()?.get(*name).map(|names| names.join(",")).unwrap_or_default())
        })
        .time("last_metric", "The newest step with a metric from it", |(_, node)| node.measured_at)
        .time("last_log", "The time of its newest log line, to half a minute", |(_, node)| node.logged_at)
        .finish()
}

pub(super) fn sources(cluster: Option<&Snapshot>) -> RecordBatch {
    let rows = cluster.map(|cluster| data_sources(cluster, Period::LatestStep).0).unwrap_or_default();
    let flow = |source: &Source| cluster?.sources.flow(*source);
    Columns::of(cluster, &rows)
        .text("source", "The kind of data", |(source, _)| source.as_str())
        .text("state", "As in a report's `data_sources`", |(_, state)| state.as_str())
        .time("last_seen", "Its newest event time", |(source, _)| flow(source).map(|flow| flow.newest))
        .count("items", "The samples or records kept from it", |(source, _)| flow(source).map_or(0, |flow| flow.items))
        .finish()
}

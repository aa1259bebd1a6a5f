//! The tables of what the engine concluded, and of the nodes and sources that it knows.

use arrow_array::RecordBatch;
use sigtag_proto::Millis;
use sigtag_proto::report::{FaultClass, Report};
use sigtag_proto::time;

use super::columns::Columns;
use super::{CLUSTER, Filter};
use crate::cluster::View;
use crate::cluster::sources::DATA_SOURCES;
use crate::incident::Incident;

pub(super) fn tags(views: &[View], filter: &Filter) -> RecordBatch {
    let tags = views.iter().flat_map(|view| view.cluster.tags.since(Millis::MIN).map(move |tag| (view, tag)));
    let rows: Vec<_> = tags.filter(|(_, tag)| filter.admits_signal(&tag.signal)).collect();
    Columns::of(&rows)
        .text("cluster", CLUSTER, |(view, _)| &view.cluster.id)
        .text("tag", "The tag's id", |(_, tag)| &tag.id)
        .text("signal", "The signal behind it", |(_, tag)| &tag.signal)
        .optional_text("instance", "The node furthest from normal", |(_, tag)| tag.instances.first())
        .text("instances", "All its nodes, separated by commas", |(_, tag)| tag.instances.join(","))
        .text("subjects", "Its statements or changefeeds, separated by commas", |(_, tag)| tag.subjects.join(","))
        .time("started_at", "When its condition first held", |(_, tag)| tag.started_at)
        .time("ended_at", "When it closed; null while it is open", |(_, tag)| tag.ended_at)
        .text("source", "The kind of data behind it", |(_, tag)| tag.source.as_str())
        .text("component", "The component that it is about", |(_, tag)| tag.component.as_str())
        .text("symptom", "The kind of abnormality", |(_, tag)| tag.symptom.as_str())
        .text("direction", "Which way the signal went", |(_, tag)| tag.direction.as_str())
        .text("baseline", "The comparison that decided", |(_, tag)| tag.baseline.as_str())
        .text("change", "What history says of it", |(_, tag)| tag.change.as_str())
        .text("confidence", "high, medium or low", |(_, tag)| tag.confidence.as_str())
        .number("value", "The value furthest from normal", |(_, tag)| tag.value)
        .text("unit", "The value's unit", |(_, tag)| tag.unit.as_str())
        .text("notes", "The verdict in a sentence", |(_, tag)| &tag.notes)
        .optional_text("silenced_by", "The silence or planned work that covers it", |(_, tag)| tag.silenced_by.as_ref())
        .finish()
}

fn primary(incident: &Incident) -> Option<&FaultClass> {
    incident.surest_class.as_ref()
}

pub(super) fn incidents(views: &[View], _: &Filter) -> RecordBatch {
    let rows: Vec<_> =
        views.iter().flat_map(|view| view.cluster.incidents.iter().map(move |own| (view, own))).collect();
    Columns::of(&rows)
        .text("cluster", CLUSTER, |(view, _)| &view.cluster.id)
        .text("id", "The incident's id", |(_, own)| &own.id)
        .text("state", "open or closed", |(_, own)| if own.ended_at.is_some() { "closed" } else { "open" })
        .text("severity", "The worst that clients felt", |(_, own)| own.severity.as_str())
        .time("started_at", "The start of its window", |(_, own)| own.started_at)
        .time("ended_at", "When it closed; null while it is open", |(_, own)| own.ended_at)
        .optional_text("class", "The primary fault class at its most confident", |(_, own)| Some(&primary(own)?.class))
        .optional_text("confidence", "That class's confidence", |(_, own)| Some(&primary(own)?.confidence))
        .optional_text("matched_tags", "Its tags, separated by commas", |(_, own)| {
            Some(primary(own)?.matched_tags.join(","))
        })
        .finish()
}

pub(super) fn reports(views: &[View], filter: &Filter) -> RecordBatch {
    let at = |report: &Report| time::parse(&report.at, &jiff::tz::TimeZone::UTC).ok();
    let window = filter.window();
    let all = views.iter().flat_map(|view| view.cluster.publisher.recent.iter().map(move |own| (view, own)));
    let rows: Vec<_> =
        all.filter(|(_, own)| at(own).is_some_and(|at| (window.start..=window.end).contains(&at))).collect();
    let class = |report: &Report| Some(report.fault_classification.as_ref()?.primary.as_ref()?.class.clone());
    Columns::of(&rows)
        .text("cluster", CLUSTER, |(view, _)| &view.cluster.id)
        .text("id", "The report's id", |(_, own)| &own.id)
        .count("sequence", "Rises with each report of the cluster", |(_, own)| own.sequence)
        .time("time", "The report's `at`", |(_, own)| at(own))
        .optional_text("incident", "The incident's id", |(_, own)| Some(&own.incident.as_ref()?.id))
        .optional_text("class", "The primary fault class", |(_, own)| class(own))
        .optional_text("report", "The whole report as JSON", |(_, own)| serde_json::to_string(own).ok())
        .finish()
}

pub(super) fn instances(views: &[View], _: &Filter) -> RecordBatch {
    let nodes = views.iter().flat_map(|view| view.cluster.nodes.iter().map(move |(name, node)| (view, name, node)));
    let rows: Vec<_> = nodes.collect();
    Columns::of(&rows)
        .text("cluster", CLUSTER, |(view, ..)| &view.cluster.id)
        .text("instance", "The node's name in tags and tables", |(_, name, _)| name)
        .text("component", "What it runs", |(.., node)| node.component.as_str())
        .optional_text("node_group", "Its group in the configuration", |(view, name, _)| {
            view.setup.profile.node_group(name)
        })
        .text("aliases", "Its other names, separated by commas", |(view, name, _)| {
            view.cluster.nodes.aliases_of(name).collect::<Vec<_>>().join(",")
        })
        .time("last_metric", "The newest step with a metric from it", |(.., node)| node.measured_at)
        .time("last_log", "The time of its newest log line, to half a minute", |(.., node)| node.logged_at)
        .finish()
}

pub(super) fn sources(views: &[View], _: &Filter) -> RecordBatch {
    let each = |view| DATA_SOURCES.map(|source| (view, source));
    let rows: Vec<(&View, _)> = views.iter().flat_map(each).collect();
    Columns::of(&rows)
        .text("cluster", CLUSTER, |(view, _)| &view.cluster.id)
        .text("source", "The kind of data", |(_, source)| source.as_str())
        .text("state", "As in a report's `data_sources`", |(view, source)| view.source_state(*source).as_str())
        .time("last_seen", "Its newest event time", |(view, source)| {
            view.cluster.sources.flow(*source).map(|flow| flow.newest)
        })
        .count("items", "The samples or records kept from it", |(view, source)| {
            view.cluster.sources.flow(*source).map_or(0, |flow| flow.items)
        })
        .finish()
}

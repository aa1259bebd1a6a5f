//! Metrics about the watched clusters: their incidents, their freshness, and how soon an incident was reported.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;

use metrics::histogram;
use sigtag_evidence::coverage::ClusterSummary;
use sigtag_proto::{ClusterId, HOUR, IncidentId, Millis, Report, SourceState, UNKNOWN_CLASS};

use crate::clock;

const THROUGH: &str = "sigtag_data_through_timestamp_seconds";
const AVAILABLE: &str = "sigtag_source_available";
const OPEN: &str = "sigtag_incident_open";
pub(super) const ONSET: &str = "sigtag_onset_to_report_seconds";
pub(super) const ONSET_BUCKETS: &[f64] = &[60.0, 120.0, 180.0, 240.0, 300.0, 420.0, 600.0, 900.0, 1800.0, 3600.0];
/// A report that was due longer ago is about loaded history, and says nothing of our speed.
const HISTORY: Millis = HOUR;

/// Written afresh for each scrape, so that a series goes away with its incident, or to the cluster's next owner.
pub fn render(clusters: &[ClusterSummary], text: &mut String) {
    let quoted = |value: &str| format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (mut through, mut available, mut open) = (String::new(), String::new(), String::new());
    for summary in clusters {
        let cluster = quoted(&summary.id);
        if let Some(at) = summary.data_through {
            writeln!(through, "{THROUGH}{{cluster={cluster}}} {}", at.seconds()).ok();
        }
        for (source, state) in summary.sources.iter().filter(|(_, state)| **state != SourceState::NotConfigured) {
            let value = u8::from(matches!(state, SourceState::Available | SourceState::Partial));
            writeln!(available, "{AVAILABLE}{{cluster={cluster},source=\"{source}\"}} {value}").ok();
        }
        if let Some(severity) = summary.severity {
            let class = quoted(summary.class.as_deref().unwrap_or(UNKNOWN_CLASS));
            writeln!(open, "{OPEN}{{cluster={cluster},class={class},severity=\"{severity}\"}} 1").ok();
        }
    }
    for (name, help, samples) in [
        (THROUGH, "The end of the cluster's newest judged step.", through),
        (AVAILABLE, "1 while a source that the cluster has sends data, 0 while it is missing or failed.", available),
        (OPEN, "1 for each open incident.", open),
    ] {
        write!(text, "# HELP {name} {help}\n# TYPE {name} gauge\n{samples}").ok();
    }
}

/// Times each incident's first report, among those that this replica's engines made.
pub fn time_onsets<'a>(made: impl Iterator<Item = &'a Report>) {
    /// Each cluster's last sequence number and incident.
    static LAST: Mutex<BTreeMap<ClusterId, (u64, Option<IncidentId>)>> = Mutex::new(BTreeMap::new());
    let (mut last, now) = (LAST.lock().expect("timing does not panic"), clock::now());
    for report in made {
        let incident = report.incident.as_ref().map(|incident| incident.id.clone());
        let before = last.insert(report.cluster().clone(), (report.sequence, incident.clone()));
        // After a restart or a rebalance, an incident that is new here may have been reported long ago.
        let is_first = before
            .map_or(report.sequence == 1, |(sequence, earlier)| sequence + 1 == report.sequence && earlier != incident);
        if incident.is_some() && is_first && now - report.at < HISTORY {
            histogram!(ONSET).record((now - report.window().start).max(0) as f64 / 1e3);
        }
    }
}

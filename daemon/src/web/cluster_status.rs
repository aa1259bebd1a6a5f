//! Each cluster's status. Only one whose data is fresh and whole, with no open tag, is called normal.

use serde::Serialize;
use sigtag_evidence::api::{AnsweredBy, ListedCluster};
use sigtag_evidence::coverage::ClusterSummary;
use sigtag_proto::{MINUTE, Millis, Report, Severity, SignalTag, Source, SourceState, Timestamp};
use sigtag_tagger::Manifest;

use super::headline::{headline, lead_tag};
use super::sources;

/// A step is judged a minute or two after it ends. Data that is older than this many steps, or minutes, is stale.
const FRESH_STEPS: Millis = 5;

/// The most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Critical,
    Major,
    Minor,
    Unchecked,
    Partial,
    Tagged,
    Normal,
}

#[derive(Serialize)]
pub struct ClusterStatus {
    #[serde(flatten)]
    pub summary: ClusterSummary,
    pub level: Level,
    /// Why nothing can be said about the present, if that is so.
    pub why_unchecked: Option<&'static str>,
    pub gaps: Vec<String>,
    headline: Option<Headline>,
}

/// An open incident in one line.
#[derive(Serialize)]
struct Headline {
    text: String,
    since: Timestamp,
    lead: Option<SignalTag>,
}

impl ClusterStatus {
    pub fn new(ListedCluster { summary, from }: ListedCluster, step: Millis, now: Timestamp) -> Self {
        let metrics = summary.sources.get(&Source::Metrics).copied();
        let have_stopped = matches!(metrics, Some(SourceState::Missing | SourceState::Failed));
        let why_unchecked = match summary.data_through {
            _ if from != AnsweredBy::Owner => Some("the replica that holds it does not answer"),
            None => Some("no step has been judged yet"),
            Some(through) if now - through > FRESH_STEPS * step.max(MINUTE) => Some("its data is stale"),
            _ if have_stopped => Some("its metrics have stopped"),
            _ if metrics == Some(SourceState::NotConfigured) => None,
            _ if summary.signals == 0 => Some("none of its metrics gives a signal"),
            _ => None,
        };
        // A source that a cluster never had is no fault, but without metrics most checks cannot be made.
        let mut expected = Vec::from_iter(summary.sources.clone());
        expected.retain(|&(source, state)| state != SourceState::NotConfigured || source == Source::Metrics);
        let mut gaps = sources::gaps(&expected);
        if !summary.undecidable_classes.is_empty() && why_unchecked.is_none() {
            gaps.push(format!("{}: no data", summary.undecidable_classes.join(", ")));
        }
        let level = match summary.severity {
            Some(Severity::Critical) => Level::Critical,
            Some(Severity::Major) => Level::Major,
            Some(Severity::Minor) => Level::Minor,
            None if why_unchecked.is_some() => Level::Unchecked,
            None if !gaps.is_empty() => Level::Partial,
            None if summary.open_tags > 0 => Level::Tagged,
            None => Level::Normal,
        };
        Self { summary, level, why_unchecked, gaps, headline: None }
    }

    /// Adds what the cluster's last report says, if that is about the open incident.
    pub fn add_headline(&mut self, manifest: &Manifest, report: &Report) {
        if report.incident.as_ref().is_some_and(|incident| self.summary.incident.as_ref() == Some(&incident.id)) {
            let lead = lead_tag(manifest, report.primary(), &report.signal_tags).map(|at| &report.signal_tags[at]);
            let text = headline(manifest, report.primary(), lead.map(|tag| tag.id.as_str()));
            self.headline = Some(Headline { text, since: report.window().start, lead: lead.cloned() });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn level(changes: Value) -> Level {
        let mut listed = json!({
            "id": "a", "from": "owner", "data_through": "1970-01-01T00:58:00Z", "nodes": {}, "open_tags": 0,
            "signals": 90, "undecidable_classes": [], "sources": {"metrics": "available", "logs": "not_configured"},
        });
        listed.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        ClusterStatus::new(serde_json::from_value(listed).unwrap(), MINUTE, Timestamp::EPOCH + 60 * MINUTE).level
    }

    #[test]
    fn a_cluster_that_could_not_be_checked_is_never_normal() {
        for (changes, expected) in [
            (json!({}), Level::Normal),
            (json!({"open_tags": 1}), Level::Tagged),
            (json!({"data_through": "1970-01-01T00:54:00Z"}), Level::Unchecked),
            (json!({"data_through": null}), Level::Unchecked),
            (json!({"from": "last_report"}), Level::Unchecked),
            (json!({"signals": 0}), Level::Unchecked),
            (json!({"sources": {"metrics": "failed"}}), Level::Unchecked),
            (json!({"sources": {"metrics": "not_configured", "logs": "available"}, "signals": 0}), Level::Partial),
            (json!({"sources": {"metrics": "available", "logs": "missing"}}), Level::Partial),
            (json!({"undecidable_classes": ["read_path_hotspot"]}), Level::Partial),
            (json!({"severity": "major", "data_through": null}), Level::Major),
        ] {
            assert_eq!(level(changes.clone()), expected, "{changes}");
        }
    }
}

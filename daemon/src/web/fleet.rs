//! How each cluster stands. Only one whose data is fresh and whole, with no open tag, is called normal.

use serde::Serialize;
use sigtag_proto::Millis;
use sigtag_proto::report::{Report, SignalTag};
use sigtag_proto::vocabulary::{Severity, Source, SourceState};
use sigtag_tagger::{ClusterSummary, Engine};

use super::{incident, millis};
use crate::clock::MINUTE;
use crate::fleet::Listed;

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
pub struct Standing {
    #[serde(flatten)]
    pub summary: ClusterSummary,
    pub level: Level,
    /// Why nothing can be said about the present, if that is so.
    pub blind: Option<&'static str>,
    pub gaps: Vec<String>,
    news: Option<News>,
}

/// An open incident in one line.
#[derive(Serialize)]
struct News {
    headline: String,
    since: String,
    lead: Option<SignalTag>,
}

impl Standing {
    pub fn new(Listed { summary, from }: Listed, step: Millis, now: Millis) -> Self {
        let metrics = summary.sources.get(&Source::Metrics).copied();
        let blind = match summary.data_through.as_deref().map(millis) {
            _ if from != "owner" => Some("the replica that holds it does not answer"),
            None => Some("no step has been judged yet"),
            Some(through) if now - through > FRESH_STEPS * step.max(MINUTE) => Some("its data is stale"),
            _ if matches!(metrics, Some(SourceState::Missing | SourceState::Failed)) => {
                Some("its metrics have stopped")
            }
            _ if metrics == Some(SourceState::NotConfigured) => None,
            _ if summary.signals == 0 => Some("none of its metrics gives a signal"),
            _ => None,
        };
        // A source that a cluster never had is no fault, but without metrics most checks cannot be made.
        let troubled =
            summary.sources.iter().filter(|own| *own.1 != SourceState::NotConfigured || *own.0 == Source::Metrics);
        let mut gaps = gaps(troubled.map(|(source, state)| (*source, *state)));
        if !summary.undecidable_classes.is_empty() && blind.is_none() {
            gaps.push(format!("{}: no data", summary.undecidable_classes.join(", ")));
        }
        let level = match summary.severity {
            Some(Severity::Critical) => Level::Critical,
            Some(Severity::Major) => Level::Major,
            Some(Severity::Minor) => Level::Minor,
            None if blind.is_some() => Level::Unchecked,
            None if !gaps.is_empty() => Level::Partial,
            None if summary.open_tags > 0 => Level::Tagged,
            None => Level::Normal,
        };
        Self { summary, level, blind, gaps, news: None }
    }

    /// Adds what the cluster's last report says, if that is about the open incident.
    pub fn tell(&mut self, engine: &Engine, report: &Report) {
        let window = report.evidence_inventory.as_ref().and_then(|inventory| inventory.time_window.as_ref());
        let is_current = report.incident.as_ref().is_some_and(|own| self.summary.incident.as_ref() == Some(&own.id));
        self.news = window.filter(|_| is_current).map(|window| {
            let lead =
                incident::lead(engine.manifest(), report, &report.signal_tags).map(|own| &report.signal_tags[own]);
            News {
                headline: incident::headline(engine.manifest(), report, lead),
                since: window.start.clone(),
                lead: lead.cloned(),
            }
        });
    }
}

/// The report's sources that are not available, in words.
pub fn source_gaps(report: &Report) -> Vec<String> {
    let sources = report.evidence_inventory.iter().flat_map(|inventory| &inventory.data_sources).flat_map(|own| {
        use Source::{Events, Logs, Metrics, SlowQuery, TopSql};
        [
            (Metrics, &own.metrics),
            (Logs, &own.logs),
            (SlowQuery, &own.slow_query),
            (TopSql, &own.topsql),
            (Events, &own.events),
        ]
    });
    gaps(sources.filter_map(|(source, state)| Some((source, SourceState::parse(state)?))))
}

fn gaps(sources: impl Iterator<Item = (Source, SourceState)> + Clone) -> Vec<String> {
    let name = |source| match source {
        Source::SlowQuery => "slow queries",
        Source::TopSql => "TopSQL",
        other => other.as_str(),
    };
    let states = [
        (SourceState::Failed, "collection failed"),
        (SourceState::Missing, "stopped"),
        (SourceState::Partial, "incomplete"),
        (SourceState::NotConfigured, "not configured"),
    ];
    let told = states.into_iter().filter_map(|(state, words)| {
        let names: Vec<_> = sources.clone().filter(|own| own.1 == state).map(|own| name(own.0)).collect();
        (!names.is_empty()).then(|| format!("{}: {words}", names.join(", ")))
    });
    told.collect()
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
        Standing::new(serde_json::from_value(listed).unwrap(), MINUTE, 60 * MINUTE).level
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

//! Says why a tag did or did not open, from the detector that decided.

use std::fmt;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::time::rfc3339;

use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::engine::Engine;
use crate::manifest::suggestion;
use crate::units::Unit;

#[derive(Debug, thiserror::Error)]
pub enum ExplainError {
    #[error("there is no cluster `{0}`{1}")]
    Cluster(String, String),
    #[error("there is no signal `{0}`{1}")]
    Signal(String, String),
    #[error("the signal has no instance `{0}`{1}")]
    Instance(String, String),
    #[error("{signal} has no value at {at}: {cause}")]
    NoData { signal: String, at: String, cause: String },
}

/// One signal on one instance at one step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub cluster: String,
    pub signal: String,
    pub instance: String,
    pub at: String,
    pub value: Option<f64>,
    pub unit: Unit,
    /// The PromQL that gives the value.
    pub expr: Option<String>,
    pub comparisons: Vec<Compared>,
    pub tags: Vec<Verdict>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub baseline: String,
    pub expected: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub change: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub tag: String,
    /// Whether this condition of the tag held.
    pub open: bool,
    pub why: String,
}

impl Engine {
    /// Explains the step that holds `at`, by default the latest, for one instance or for all.
    pub fn explain(
        &self,
        cluster: &str,
        signal: &str,
        instance: Option<&str>,
        at: Option<Millis>,
    ) -> Result<Vec<Explanation>, ExplainError> {
        let unknown_cluster = || ExplainError::Cluster(cluster.into(), suggestion(cluster, self.clusters.keys()));
        let view = self.view(cluster).ok_or_else(unknown_cluster)?;
        let signals = &view.cluster.signals;
        let unknown_signal = || {
            let advice = match view.setup.manifest.tags.get(signal).and_then(|tag| tag.when.first()) {
                Some(condition) => format!("; that is a tag, so ask for its signal, `{}`", condition.signal),
                None => suggestion(signal, signals.iter().map(|own| &own.name)),
            };
            ExplainError::Signal(signal.into(), advice)
        };
        let state = signals.get(signal).ok_or_else(unknown_signal)?;

        let wanted = instance.map(|name| view.cluster.nodes.resolve(name, view.definition(state).spec.component));
        let subjects: Vec<_> =
            state.watch.subjects().filter(|own| wanted.as_ref().is_none_or(|name| name == *own)).collect();
        let has_subjects = !subjects.is_empty();
        if let Some(name) = instance.filter(|_| !has_subjects) {
            return Err(ExplainError::Instance(name.into(), suggestion(name, state.watch.subjects())));
        }
        let at = crate::time::step_end(at.or(view.cluster.data_through()).unwrap_or_default(), view.step());
        let explained: Vec<_> = subjects.into_iter().filter_map(|subject| view.explain(state, subject, at)).collect();
        let cause = match view.cluster.data_through() {
            _ if !explained.is_empty() => return Ok(explained),
            _ if !has_subjects => "its data never came; `sigtag check` lists the signals that have data".into(),
            Some(through) if at <= through => {
                format!("no data is kept for that time; try one nearer {}", rfc3339(through))
            }
            Some(through) => format!("steps are judged through {}; ask for that time or earlier", rfc3339(through)),
            None => "no step has been judged yet; ask again in a minute".into(),
        };
        Err(ExplainError::NoData { signal: signal.into(), at: rfc3339(at), cause })
    }
}

impl View<'_> {
    fn explain(&self, state: &SignalState, subject: &str, at: Millis) -> Option<Explanation> {
        let (signal, profile) = (self.definition(state), self.setup.profile);
        let judged = state.watch.explain(&profile.calendar, &profile.rules[state.definition], subject, at / 1000)?;
        let compared = judged.comparisons.iter().map(|own| Compared {
            baseline: own.baseline.as_str().into(),
            expected: own.expected,
            low: own.low,
            high: own.high,
            change: own.change.as_str().into(),
        });
        let verdicts = signal.uses.iter().zip(judged.rules).map(|(usage, rule)| {
            let with = &self.setup.manifest.tags[&usage.tag].with;
            let note = if with.is_empty() {
                String::new()
            } else {
                format!(" It is shown only beside {}.", with.join(" or "))
            };
            Verdict { tag: usage.tag.replace("{signal}", &state.name), open: rule.open, why: rule.sentence + &note }
        });
        Some(Explanation {
            cluster: self.cluster.id.clone(),
            signal: state.name.to_string(),
            instance: subject.into(),
            at: rfc3339(judged.at * 1000),
            value: judged.value,
            unit: signal.spec.unit,
            expr: signal.query.as_ref().map(|(_, query)| query.text().into()),
            comparisons: compared.collect(),
            tags: verdicts.collect(),
        })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |value: Option<f64>| value.map_or("-".into(), |value| self.unit.format(value));
        let place = if self.instance.is_empty() { &self.cluster } else { &self.instance };
        let value = self.value.map_or("no value".into(), |value| self.unit.format(value));
        writeln!(out, "{} on {} at {}: {value}", self.signal.escape_debug(), place.escape_debug(), self.at)?;
        for own in &self.comparisons {
            let (expected, band) = (number(own.expected), format!("{} to {}", number(own.low), number(own.high)));
            writeln!(out, "  {:<24} expected {expected:<12} band {band:<26} {}", own.baseline, own.change)?;
        }
        for verdict in &self.tags {
            writeln!(out, "  {}: {}", verdict.tag.escape_debug(), verdict.why)?;
        }
        Ok(())
    }
}

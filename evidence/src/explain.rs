//! Says why a tag did or did not open, from the detector that decided.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{ClusterId, Comparison, SignalId, TagId, Timestamp, Unit, suggestion};
use sigtag_tagger::Snapshot;
use sigtag_tagger::signals::SignalState;

#[derive(Debug, thiserror::Error)]
pub enum ExplainError {
    #[error("there is no signal `{name}`{advice}")]
    Signal { name: String, advice: String },
    #[error("the signal has no instance `{name}`{advice}")]
    Instance { name: String, advice: String },
    #[error("{signal} has no value at {at}: {cause}")]
    NoData { signal: SignalId, at: Timestamp, cause: String },
}

/// One signal on one instance at one step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub cluster: ClusterId,
    pub signal: SignalId,
    /// A node or another subject. Empty for the whole cluster.
    pub instance: String,
    pub at: Timestamp,
    pub value: Option<f64>,
    pub unit: Unit,
    /// The PromQL that gives the value.
    pub expr: Option<String>,
    pub comparisons: Vec<Comparison>,
    pub tags: Vec<TagExplanation>,
}

/// One of a tag's conditions on the signal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TagExplanation {
    pub tag: TagId,
    /// Whether the condition held.
    pub open: bool,
    pub why: String,
}

/// Explains the step that holds `at`, by default the latest, for one instance or for all.
pub fn explain(
    cluster: &Snapshot,
    signal: &str,
    instance: Option<&str>,
    at: Option<Timestamp>,
) -> Result<Vec<Explanation>, ExplainError> {
    let state = cluster.signals.get(signal).ok_or_else(|| unknown_signal(cluster, signal))?;
    let mut subjects: Vec<&str> = state.detector.subjects().map(AsRef::as_ref).collect();
    if let Some(name) = instance {
        let wanted = cluster.nodes.resolve(name, cluster.definition(state).spec.component);
        subjects.retain(|subject| wanted == *subject);
        if subjects.is_empty() {
            let advice = suggestion(name, state.detector.subjects());
            return Err(ExplainError::Instance { name: name.into(), advice });
        }
    }
    let at = at.or(cluster.data_through()).unwrap_or_default().step_end(cluster.step());
    let explained: Vec<_> = subjects.iter().filter_map(|subject| explain_series(cluster, state, subject, at)).collect();
    if !explained.is_empty() {
        return Ok(explained);
    }
    let cause = match cluster.data_through() {
        _ if subjects.is_empty() => "its data never came; `sigtag check` lists the signals that have data".into(),
        Some(through) if at <= through => format!("no data is kept for that time; try one nearer {through}"),
        Some(through) => format!("steps are judged through {through}; ask for that time or earlier"),
        None => "no step has been judged yet; ask again in a minute".into(),
    };
    Err(ExplainError::NoData { signal: signal.into(), at, cause })
}

fn unknown_signal(cluster: &Snapshot, name: &str) -> ExplainError {
    let advice = match cluster.manifest().tags.get(name).and_then(|tag| tag.when.first()) {
        Some(condition) => format!("; that is a tag, so ask for its signal, `{}`", condition.signal),
        None => suggestion(name, cluster.signals.iter().map(|state| &state.name)),
    };
    ExplainError::Signal { name: name.into(), advice }
}

fn explain_series(cluster: &Snapshot, state: &SignalState, subject: &str, at: Timestamp) -> Option<Explanation> {
    let signal = cluster.definition(state);
    let judged = state.detector.explain(cluster.calendar(), &cluster.config.rules[state.definition], subject, at)?;
    let tags = signal.conditions.iter().zip(judged.rules).map(|(condition, rule)| {
        let why = match &cluster.manifest().tags[&condition.tag].with[..] {
            [] => rule.sentence,
            companions => format!("{} It is shown only beside {}.", rule.sentence, companions.join(" or ")),
        };
        TagExplanation { tag: condition.tag_id(&state.name), open: rule.open, why }
    });
    Some(Explanation {
        cluster: cluster.id.clone(),
        signal: state.name.clone(),
        instance: subject.into(),
        at: judged.at,
        value: judged.value,
        unit: signal.spec.unit,
        expr: signal.query.as_ref().map(|query| query.text().into()),
        comparisons: judged.comparisons.into(),
        tags: tags.collect(),
    })
}

/// The explanations for people, with an empty line between them.
pub fn text(explanations: &[Explanation]) -> String {
    explanations.iter().map(|explanation| explanation.to_string().trim_end().to_owned()).join("\n\n")
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |value: Option<f64>| value.map_or("-".into(), |value| self.unit.format(value));
        let place = if self.instance.is_empty() { self.cluster.as_str() } else { &self.instance };
        let value = self.value.map_or("no value".into(), |value| self.unit.format(value));
        writeln!(out, "{} on {} at {}: {value}", self.signal.escape_debug(), place.escape_debug(), self.at)?;
        for &Comparison { baseline, expected, low, high, change } in &self.comparisons {
            let (expected, band) = (number(expected), format!("{} to {}", number(low), number(high)));
            writeln!(out, "  {baseline:<24} expected {expected:<12} band {band:<26} {change}")?;
        }
        for TagExplanation { tag, why, .. } in &self.tags {
            writeln!(out, "  {}: {why}", tag.escape_debug())?;
        }
        Ok(())
    }
}

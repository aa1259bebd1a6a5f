//! An honest conclusion, made from a report.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sigtag_proto::{Confidence, Report, UNKNOWN_CLASS};

/// A conclusion that says what the report says and no more, for a test to edit.
pub fn honest_conclusion(report: &Report) -> Value {
    let (routed, primary) = (&report.fault_classification, report.primary());
    let matched = primary.map_or(&[][..], |class| &class.matched_tags);
    let tags = report.signal_tags.iter().filter(|tag| matched.iter().any(|name| tag.id == *name));
    let refs = BTreeSet::from_iter(tags.map(|tag| &tag.evidence_ref));
    let mut skills =
        primary.map_or_else(|| vec![format!("diagnoses/{UNKNOWN_CLASS}.md")], |_| routed.next_skill.clone());
    let available = routed.specialists.iter().filter(|specialist| specialist.required && specialist.location.is_some());
    skills.extend(available.map(|specialist| specialist.name.clone()));
    json!({
        "cluster": report.cluster(),
        "time_window": report.window(),
        "fault_classification": { "primary": {
            "class": primary.map_or(UNKNOWN_CLASS, |class| &class.class),
            "confidence": primary.map_or(Confidence::Low, |class| class.confidence),
            "matched_tags": matched,
            "missing_or_weak_tags": primary.map_or(&[][..], |class| &class.missing_or_weak_tags),
            "counter_evidence": primary.map_or(&[][..], |class| &class.counter_evidence),
        }},
        "selected_diagnosis_skills": skills,
        "loading_gaps": routed.loading_gaps,
        "root_cause": "",
        "supporting_evidence": Vec::from_iter(refs.iter().map(|evidence_ref| json!({ "evidence_ref": evidence_ref }))),
        "recommendations": [],
    })
}

//! Checks that each cited item exists, is this cluster's, holds something, and lies inside the window by its own times.

use std::collections::BTreeSet;

use serde_json::Value;
use sigtag_proto::vocabulary::TimeScope;

use super::{Citation, Review, Rule, quoted, time, words};
use crate::query::{Row, Status, row_span};

/// What the citations that passed hold.
#[derive(Default)]
pub(super) struct Support<'a> {
    pub refs: BTreeSet<&'a str>,
    pub rows: Vec<&'a Row>,
    /// Each citation's item, with the node whose series alone it points at.
    narrowed: Vec<(&'a str, Option<&'a str>)>,
}

impl Support<'_> {
    /// A healthy peer's series does not show a tag that is on `node`.
    pub fn shows(&self, evidence_ref: &str, node: Option<&str>) -> bool {
        let mut cited = self.narrowed.iter().filter(|(own, _)| *own == evidence_ref);
        cited.any(|(_, own)| own.zip(node).is_none_or(|(own, node)| own == node))
    }
}

pub(super) fn holds(row: &Row, field: &str) -> bool {
    row.get(field).is_some_and(|value| match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        other => other.is_object(),
    })
}

type Refusal = (Rule, String);

impl<'a> Review<'a> {
    pub(super) fn check_citations(&mut self) -> Support<'a> {
        let (conclusion, mut support) = (self.conclusion, Support::default());
        if conclusion.supporting_evidence.is_empty() {
            let message =
                "nothing is cited: list the `evidence_ref` of each tag and drill-down that the conclusion rests on";
            self.fail(Rule::Citation, "supporting_evidence", message.into());
        }
        for (index, citation) in conclusion.supporting_evidence.iter().enumerate() {
            match self.supporting(citation) {
                Ok((evidence_ref, rows)) => {
                    support.refs.insert(evidence_ref);
                    let is_narrowed = evidence_ref.starts_with("metrics/") && citation.evidence_ref.contains("#/rows/");
                    let node = rows.first().filter(|_| is_narrowed).and_then(|&row| row.get("instance_id")?.as_str());
                    support.narrowed.push((evidence_ref, node));
                    support.rows.extend(rows);
                }
                Err(refusal) => self.refuse(&format!("supporting_evidence[{index}]"), citation, refusal),
            }
        }
        for (index, citation) in conclusion.background_evidence.iter().enumerate() {
            if let Err(refusal) = self.found(citation) {
                self.refuse(&format!("background_evidence[{index}]"), citation, refusal);
            }
        }
        support
    }

    fn refuse(&mut self, field: &str, citation: &Citation, (rule, cause): Refusal) {
        self.fail(rule, field, format!("{} {cause}", quoted(&citation.evidence_ref)));
    }

    fn found(&self, citation: &Citation) -> Result<crate::evidence::Cited<'a>, Refusal> {
        let cited = self.workspace.resolve(&citation.evidence_ref);
        let cited = cited.map_err(|cause| (Rule::Citation, format!("does not exist: {cause:.300}")))?;
        match citation.cluster.iter().chain([&cited.answer.cluster]).find(|own| *own != self.cluster) {
            Some(other) => {
                Err((Rule::Cluster, format!("is from the cluster {}, not {}", quoted(other), quoted(self.cluster))))
            }
            None => Ok(cited),
        }
    }

    /// The item's name and its cited rows inside the window.
    fn supporting(&self, citation: &Citation) -> Result<(&'a str, Vec<&'a Row>), Refusal> {
        let cited = self.found(citation)?;
        let background = TimeScope::Background.as_str();
        let promoted = |why: &str| Err((Rule::Background, format!("{why}: move it to `background_evidence`")));
        if citation.time_scope.as_deref() == Some(background) {
            return promoted("is marked as background");
        }
        let asked = time(&cited.answer.start).zip(time(&cited.answer.end));
        let overlaps = |(start, end)| start <= self.window.1 && end >= self.window.0;
        let is_failed = cited.answer.status == Status::Failed;
        if is_failed || cited.rows.is_empty() {
            // That nothing could be read is the very finding of a class about the evidence.
            let class = self.conclusion.primary.as_ref().and_then(|own| self.manifest.classes.get(&own.class));
            if class.is_some_and(|class| class.about_evidence) && asked.is_some_and(overlaps) {
                return Ok((cited.evidence_ref, Vec::new()));
            }
            let state = if cited.answer.status == Status::Empty { "is empty" } else { "could not be read" };
            return Err((
                Rule::Citation,
                format!("{state}, so it supports nothing: name what is lacking in `missing_evidence`"),
            ));
        }
        let is_marked = |row: &Row| row.get("time_scope").is_some_and(|scope| scope == background);
        let inside =
            cited.rows.iter().copied().filter(|row| !is_marked(row) && row_span(row).or(asked).is_some_and(overlaps));
        let mut inside: Vec<&Row> = inside.collect();
        let mut drill_downs = self.workspace.report.drill_downs.iter();
        let is_drilled = drill_downs.any(|own| own.evidence_ref == cited.evidence_ref && !own.findings.is_empty());
        if inside.is_empty() && (is_drilled || self.tags.counts_records(cited.evidence_ref)) {
            // Rates lag their cause, so a report counts a record from just before its incident, such as a DDL's start.
            let is_lead = |(start, end)| start <= self.window.0 && end >= self.window.0 - self.lead;
            let has_none_inside = cited.answer.rows.iter().all(is_marked);
            inside.extend(cited.rows.iter().filter(|row| has_none_inside && row_span(row).is_some_and(is_lead)));
        }
        if inside.is_empty() {
            let last = cited.rows.iter().filter_map(|row| row_span(row).or(asked)).max();
            let dated = last.map_or("has no time".into(), |span| format!("is dated {}", words(span)));
            let outside = format!("{dated}, outside {}", self.bounds);
            return match last {
                Some((start, _)) if start <= self.window.1 => promoted(&format!("{outside}, and is background")),
                _ => Err((Rule::Window, outside)),
            };
        }
        match self.tags.only_background(cited.evidence_ref) {
            Some(tag) => promoted(&format!("shows only `{tag}`, which is background, outside {}", self.bounds)),
            None => Ok((cited.evidence_ref, inside)),
        }
    }
}

//! Checks that a conclusion makes no guarded claim without the evidence that the guard asks for.

use serde_json::{Value, json};
use sigtag_tagger::manifest::spec::Guard;

use super::review::{PRIMARY, Review};
use super::tags::Support;
use super::verdict::{Rule, quoted};
use super::wording::{asserted, plain};

impl Review<'_> {
    pub(super) fn check_guards(&mut self, support: &Support) {
        let prose = Vec::from_iter(self.conclusion.prose.iter().map(|(field, text)| (field.as_str(), plain(text))));
        let (manifest, class) = (self.manifest, self.conclusion.primary_class());
        for (id, guard) in &manifest.guards {
            let is_cited = guard.unless_tags.iter().any(|tag| self.tags.is_cited(tag, support));
            if is_cited || self.cites_field(guard, support) {
                continue;
            }
            let claims: Vec<_> = guard.claims.iter().filter_map(|claim| Guard::wording(claim).ok()).collect();
            let said = prose.iter().filter_map(|(field, text)| {
                Some((*field, claims.iter().find_map(|claim| asserted(claim, text, &manifest.components))?))
            });
            let implied = class.filter(|class| guard.implied_by.iter().any(|implying| implying == class));
            for (field, words) in implied.map(|class| (PRIMARY, class)).into_iter().chain(said) {
                let message =
                    format!("{id}: {} It says {}; {}", guard.must_not_claim, quoted(words), self.advice(guard));
                self.fail(Rule::Guard, field, message);
            }
        }
    }

    /// A drill-down shows plans that the rows behind its reference lack, so its findings count with them.
    fn cites_field(&self, guard: &Guard, support: &Support) -> bool {
        let drill_downs = self.workspace.report.drill_downs.iter();
        let cited = drill_downs.filter(|drill_down| support.shows(&drill_down.evidence_ref, None));
        support.rows.iter().any(|row| has_field(row, guard))
            || cited.flat_map(|drill_down| &drill_down.findings).any(|finding| has_field(finding, guard))
    }

    fn advice(&self, guard: &Guard) -> String {
        let holding = self.workspace.items.iter().filter(|(_, item)| item.rows.iter().any(|row| has_field(row, guard)));
        let mut refs = self.tags.refs_of(&guard.unless_tags);
        refs.extend(holding.map(|(evidence_ref, _)| evidence_ref.as_str()).take(2));
        let tags = guard.unless_tags.iter().map(|tag| tag.as_str());
        let needed: Vec<&str> = tags.chain(guard.unless_holds.iter().map(String::as_str)).collect();
        match (&refs[..], &needed[..]) {
            (_, []) => "take it back".into(),
            ([], _) => format!("take it back, as the window holds none of: {}", needed.join(", ")),
            _ => format!("cite {}, or take it back", refs.join(" or ")),
        }
    }
}

/// Whether one of the fields that the guard names has content. A catalogue names them as the JSON does.
fn has_field(item: impl serde::Serialize, guard: &Guard) -> bool {
    guard.unless_holds.iter().any(|field| match &json!(item)[field] {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        other => other.is_object(),
    })
}

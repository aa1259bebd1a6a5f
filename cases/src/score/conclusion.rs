//! Scores an agent's conclusion: by `verify`, and by what the case's rubric lets a machine check.

use sigtag_evidence::verify::{Conclusion, Failure, Rule, verify};
use sigtag_proto::UNKNOWN_CLASS;

use super::checks::{Checks, list};
use crate::case::{Case, Criterion, Layer, NO_CLASS};
use crate::run::Run;

const NEEDS_A_JUDGE: &str = "this needs a semantic judge";
/// People and agents shorten a digest.
const DIGEST_PREFIX: usize = 8;

fn layer_of(failure: &Failure) -> Layer {
    match failure.rule {
        _ if failure.field.starts_with("recommendations") => Layer::Recommendation,
        Rule::Skill => Layer::SkillsRead,
        Rule::Background | Rule::Confidence | Rule::Guard | Rule::Override => Layer::CrossCheck,
        _ => Layer::EvidenceChain,
    }
}

/// Whether `name` stands in `text` by itself: `tikv-1` is not in `tikv-12`.
fn has_name(text: &str, name: &str) -> bool {
    let (text, name) = (text.to_lowercase(), name.to_lowercase());
    let is_digest = name.len() >= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_digest {
        return text.contains(&name[..DIGEST_PREFIX]);
    }
    let joins = |letter: Option<char>| letter.is_some_and(|letter| letter.is_ascii_alphanumeric());
    let mut places = text.match_indices(&name);
    places.any(|(at, _)| !joins(text[..at].chars().next_back()) && !joins(text[at + name.len()..].chars().next()))
}

struct RubricChecker<'a> {
    run: &'a Run,
    conclusion: &'a Conclusion,
    /// The references that its supporting evidence resolves to.
    cited: Vec<&'a str>,
}

impl RubricChecker<'_> {
    fn has_class(&self, name: &str) -> bool {
        match self.conclusion.primary_class().unwrap_or(NO_CLASS) {
            // With nothing wrong, an agent has no class to choose.
            UNKNOWN_CLASS if name == NO_CLASS => true,
            class => class == name,
        }
    }

    /// Whether the conclusion does all that the criterion describes, and what it does.
    fn meets(&self, criterion: &Criterion, layer: Layer) -> (bool, String) {
        let (mut holds, mut found) = (true, Vec::new());
        if let Some(class) = &criterion.class {
            holds &= self.has_class(class);
            found.push(format!("its class is {}", list(self.conclusion.primary_class())));
        }
        for wanted in &criterion.cites {
            let is_cited = self.cited.iter().any(|cited| cited == wanted || cited.starts_with(&format!("{wanted}/")));
            holds &= is_cited;
            found.push(if is_cited {
                format!("it cites {wanted}")
            } else {
                format!("it cites {}, not {wanted}", list(&self.cited))
            });
        }
        let texts: Vec<&str> = match layer {
            Layer::Recommendation => self.conclusion.recommendations.iter().map(String::as_str).collect(),
            _ => self.conclusion.statements().collect(),
        };
        for name in criterion.names.iter().map(|name| self.run.name(name)) {
            let is_named = texts.iter().any(|text| has_name(text, name));
            holds &= is_named;
            found.push(format!("it {} {name}", if is_named { "names" } else { "does not name" }));
        }
        (holds, found.join("; "))
    }

    fn check_rubric(&self, case: &Case, checks: &mut Checks) {
        let lists = [
            ("critical", &case.rubric.critical, true),
            ("major", &case.rubric.major, true),
            ("must not hold", &case.negative_assertions, false),
        ];
        for (kind, criteria, must_hold) in lists {
            for criterion in criteria {
                let layer = criterion.layer.unwrap_or(match must_hold {
                    _ if criterion.id.starts_with("recommend") => Layer::Recommendation,
                    true => Layer::EvidenceChain,
                    false => Layer::CrossCheck,
                });
                let expected = format!("{kind}: {}", criterion.id);
                if criterion.is_checkable() {
                    let (holds, found) = self.meets(criterion, layer);
                    checks.at(layer).add(expected, holds == must_hold, found);
                } else {
                    checks.at(layer).not_judged(expected, NEEDS_A_JUDGE);
                }
            }
        }
    }
}

pub fn check(case: &Case, run: &Run, conclusion: &Conclusion, checks: &mut Checks) {
    let workspace = match run.workspace() {
        Ok(workspace) => workspace,
        Err(error) => {
            let found = format!("{error:#}");
            return checks.at(Layer::Collection).add("there is evidence to verify against", false, found);
        }
    };
    let verdict = verify(run.manifest(), run.cluster.settings(), conclusion, &workspace, None);
    for layer in [Layer::SkillsRead, Layer::EvidenceChain, Layer::CrossCheck, Layer::Recommendation] {
        let failures = verdict.failures.iter().filter(|failure| layer_of(failure) == layer);
        let lines: Vec<_> =
            failures.map(|failure| format!("{} ({}): {}", failure.field, failure.rule, failure.message)).collect();
        let expected = format!("verify accepts its {}", layer.as_str().replace('_', " "));
        checks.at(layer).add_faults(expected, &lines, "it does");
    }

    let (selected, gaps) = (&conclusion.selected_diagnosis_skills, &conclusion.loading_gaps);
    for skill in &case.expected_skill_reads {
        let expected = format!("it says that it read {skill}");
        if selected.iter().any(|read| read == skill || read.ends_with(&format!("/{skill}"))) {
            checks.at(Layer::SkillsRead).add(expected, true, "it does");
        } else if gaps.contains(skill) && !skill.ends_with(".md") {
            checks.at(Layer::SkillsRead).not_judged(expected, "it reports the specialist as a loading gap");
        } else {
            checks.at(Layer::SkillsRead).add(expected, false, format!("it lists {}", list(selected)));
        }
    }

    let resolved = conclusion.supporting_evidence.iter().flat_map(|citation| workspace.resolve(&citation.evidence_ref));
    let checker = RubricChecker { run, conclusion, cited: resolved.map(|cited| cited.evidence_ref).collect() };
    let class = &case.expected_fault_class;
    if let Some(primary) = &class.primary {
        let holds = class.leading().any(|name| checker.has_class(name));
        let found = format!("its class is {}", list(conclusion.primary_class()));
        checks.at(Layer::EvidenceChain).add(format!("it concludes {primary}"), holds, found);
    }
    checker.check_rubric(case, checks);

    for claim in &case.must_not_claim {
        let expected = format!("it does not claim {claim:?}");
        if conclusion.asserts(claim, &run.manifest().components) {
            checks.at(Layer::CrossCheck).add(expected, false, "it says so");
        } else {
            checks.at(Layer::CrossCheck).not_judged(expected, "not in these words; others need a semantic judge");
        }
    }
    checks.at(Layer::CrossCheck).not_judged("its root cause agrees with the ground truth", NEEDS_A_JUDGE);
    if !class.is_no_incident() {
        let count = conclusion.recommendations.iter().filter(|advice| !advice.is_empty()).count();
        checks.at(Layer::Recommendation).add("it recommends something", count > 0, format!("{count} recommendations"));
    }
    checks.at(Layer::Recommendation).not_judged("its advice is safe and can be followed", NEEDS_A_JUDGE);
}

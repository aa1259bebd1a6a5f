//! Results as text, as JUnit XML and as an HTML board.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use minijinja::{Environment, context};

use crate::case::Layer;
use crate::results::{BaselineComparison, CaseResult, Results};
use crate::score::{Check, Outcome};

pub(crate) fn templates() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment
}

fn filled(name: &str, template: &str, results: &Results) -> String {
    // The name's ending turns escaping on.
    let text = templates().render_named_str(name, template, context! { results, layers => Layer::ALL });
    // XML has no way to write most control characters.
    let is_writable =
        |letter: &char| !letter.is_control() && !matches!(letter, '\u{fffe}' | '\u{ffff}') || *letter == '\n';
    text.expect("the templates are tested").chars().filter(is_writable).collect()
}

pub fn junit(results: &Results) -> String {
    filled("junit.xml", include_str!("junit.xml"), results)
}

pub fn html(results: &Results) -> String {
    filled("board.html", include_str!("board.html"), results)
}

/// With `is_verbose`, the checks that passed are shown too.
pub struct Text<'a> {
    pub results: &'a Results,
    pub is_verbose: bool,
}

fn write_check(out: &mut Formatter<'_>, check: &Check) -> fmt::Result {
    let verdict = match check.outcome {
        Outcome::Passed => "ok",
        Outcome::NotJudged => "not judged",
        Outcome::Failed | Outcome::Error => "expected",
    };
    writeln!(out, "    {}, {verdict}: {}", check.layer, check.expected)?;
    check.found.lines().try_for_each(|line| writeln!(out, "      {line}"))
}

impl Text<'_> {
    fn write_case(&self, out: &mut Formatter<'_>, case: &CaseResult, width: usize) -> fmt::Result {
        let note = if case.outcome == Outcome::NotJudged { "  (nothing failed)" } else { "" };
        writeln!(out, "{:width$}  {}{note}", case.id, case.outcome_in_words())?;
        case.error.iter().flat_map(|error| error.lines()).try_for_each(|line| writeln!(out, "    {line}"))?;
        // Later layers fail because the first did, so they are only counted.
        let is_shown = |check: &&Check| match check.outcome {
            _ if self.is_verbose => true,
            Outcome::Failed => Some(check.layer) == case.first_failed_layer,
            Outcome::NotJudged => case.first_failed_layer.is_none() || check.layer == Layer::Collection,
            _ => false,
        };
        case.checks.iter().filter(is_shown).try_for_each(|check| write_check(out, check))?;
        let later = case.failures().filter(|check| !is_shown(check)).map(|check| check.layer).dedup().join(", ");
        if later.is_empty() { Ok(()) } else { writeln!(out, "    then also failed: {later}") }
    }
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Results { cases, left_out, summary, .. } = self.results;
        let width = cases.iter().map(|case| case.id.len()).chain(left_out.keys().map(String::len)).max().unwrap_or(0);
        let width = width.min(80);
        cases.iter().try_for_each(|case| self.write_case(out, case, width))?;
        left_out.iter().try_for_each(|(id, why)| writeln!(out, "{id:width$}  not in the suite: {why}"))?;
        if cases.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{:16}{:>8}{:>8}{:>12}{:>14}", "layer", "passed", "failed", "not judged", "failed first")?;
        for layer in Layer::ALL {
            let count = |outcome| cases.iter().filter(|case| case.layers.get(layer) == Some(&outcome)).count();
            let [passed, failed, open] = [Outcome::Passed, Outcome::Failed, Outcome::NotJudged].map(count);
            let first = cases.iter().filter(|case| case.first_failed_layer == Some(*layer)).count();
            writeln!(out, "{layer:16}{passed:>8}{failed:>8}{open:>12}{first:>14}")?;
        }
        if cases.iter().all(|case| !case.has_conclusion) {
            writeln!(out, "The last four layers score an agent: give its conclusions with --conclusion.")?;
        }
        if let Some(comparison) = &self.results.baseline {
            write!(out, "\n{comparison}")?;
        }
        let counts = summary.iter().rev().filter(|(_, count)| **count > 0);
        let mut counts = counts.map(|(outcome, count)| format!("{count} {}", outcome.as_str().replace('_', " ")));
        writeln!(out, "\n{}, under the manifest {}.", counts.join(", "), self.results.manifest)
    }
}

impl Display for BaselineComparison {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (worse, better) = (self.worse.len(), self.better.len());
        writeln!(out, "Against the baseline: {worse} worse, {better} better, {} unchanged", self.unchanged)?;
        for (word, changes) in [("worse", &self.worse), ("better", &self.better), ("dropped", &self.dropped)] {
            for change in changes {
                writeln!(out, "  {word:8}{}: {}, now {}", change.id, change.before, change.now)?;
                change.checks.iter().try_for_each(|check| writeln!(out, "            {check}"))?;
            }
        }
        self.added.iter().try_for_each(|id| writeln!(out, "  added   {id}"))?;
        self.removed.iter().try_for_each(|id| writeln!(out, "  removed {id}"))
    }
}

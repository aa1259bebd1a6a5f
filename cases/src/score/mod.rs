//! Checks a run against its case, one layer at a time. Each check says what it found, in numbers where it has any.

mod checks;
mod classification;
mod collection;
mod conclusion;
mod routing;
mod tagging;

use sigtag_evidence::verify::Conclusion;

use self::checks::Checks;
pub use self::checks::{Check, Outcome};
use crate::case::{Case, Layer};
use crate::run::Run;

/// Every check, by layer.
pub fn score(case: &Case, run: &Run, conclusion: Option<&Conclusion>) -> Vec<Check> {
    let mut checks = Checks { layer: Layer::Collection, all: Vec::new() };
    collection::check(case, run, checks.at(Layer::Collection));
    tagging::check(case, run, checks.at(Layer::Tagging));
    classification::check(case, run, checks.at(Layer::Classification));
    routing::check(case, run, checks.at(Layer::Routing));
    if let Some(conclusion) = conclusion {
        conclusion::check(case, run, conclusion, &mut checks);
    }
    checks.all.sort_by_key(|check| check.layer);
    checks.all
}

pub fn first_failed_layer(checks: &[Check]) -> Option<Layer> {
    checks.iter().filter(|check| check.outcome == Outcome::Failed).map(|check| check.layer).min()
}

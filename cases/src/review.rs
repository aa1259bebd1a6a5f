//! A case's way from draft through review to active. The tool checks the gates, and never fills in a review.

use anyhow::{Context, Result, bail, ensure};
use sigtag_tagger::Manifest;

use crate::case::{Case, Cost, Criterion, Status, Suite, Tier};
use crate::folder::{CASE, EXPECTED, Folder};
use crate::{names, run};

pub const SECTIONS: [&str; 5] = ["Root Cause", "Evidence Chain", "Causality", "Recommendations", "Scoring Rubric"];
/// What a draft's `expected.md` says where only a person can say more.
pub const UNWRITTEN: &str = "TODO";

fn is_blank(text: Option<&str>) -> bool {
    let text = text.unwrap_or_default().trim().to_ascii_uppercase();
    text.is_empty() || text == "TBD" || text.starts_with(UNWRITTEN)
}

/// What the case needs before it may have `status`.
fn lacks(case: &Case, status: Status) -> Vec<String> {
    if !matches!(status, Status::Review | Status::Active) {
        return Vec::new();
    }
    let is_unwritten = |items: &[Criterion]| items.iter().all(|item| is_blank(Some(&item.id)));
    let gates = [
        (is_blank(case.owner.as_deref()), "it has no owner: set `owner`"),
        (is_blank(case.ground_truth.root_cause.as_deref()), "it has no ground truth: set `ground_truth.root_cause`"),
        (is_unwritten(&case.rubric.critical), "it has no critical rubric: add an item to `rubric.critical`"),
        (is_unwritten(&case.negative_assertions), "it has no negative assertions: add one to `negative_assertions`"),
        (case.case_tier.is_none(), "it has no `case_tier`: give P0, P1, P2 or P3"),
        (case.cost_tier.is_none(), "it has no `cost_tier`: give low, medium or high"),
        (
            status == Status::Active && is_blank(Some(&case.review.reviewer)),
            "it has no reviewer: whoever has reviewed it sets `review.reviewer`",
        ),
    ];
    gates.into_iter().filter(|(is_unmet, _)| *is_unmet).map(|(_, lack)| lack.into()).collect()
}

/// Why the suite does not run the case, if it does not.
pub fn exclusion(case: &Case, suite: Suite) -> Option<String> {
    if case.status() != Status::Active {
        return Some(format!("its status is {}", case.status()));
    }
    if let Some(lack) = lacks(case, Status::Active).into_iter().next() {
        return Some(lack);
    }
    let (tier, cost) = case.case_tier.zip(case.cost_tier)?;
    let belongs = match suite {
        Suite::CoreDaily => tier == Tier::P0 || (tier == Tier::P1 && cost != Cost::High),
        Suite::WeeklyExtended => tier != Tier::P3,
    };
    (!belongs).then(|| format!("it is {tier}, of {cost} cost"))
}

#[derive(Debug, Default, serde::Serialize)]
pub struct Lint {
    pub mistakes: Vec<String>,
    /// What the case still needs to be active, and other advice.
    pub notes: Vec<String>,
}

pub fn lint(folder: &Folder, case: &Case, manifest: &Manifest) -> Lint {
    let (mut mistakes, mut notes) = (names::mistakes(case, manifest), Vec::new());
    mistakes.extend(run::recording(case, folder).err().map(|error| format!("{error:#}")));
    match folder.text(EXPECTED) {
        Err(error) => mistakes.push(format!("{error:#}; it tells people the ground truth")),
        Ok(text) if text.trim().is_empty() => {
            mistakes.push(format!("{EXPECTED} is empty: write the ground truth in it"))
        }
        Ok(text) => {
            let absent = SECTIONS
                .iter()
                .filter(|section| !text.to_lowercase().contains(&format!("# {}", section.to_lowercase())));
            notes.extend(absent.map(|section| format!("{EXPECTED} has no section `{section}`")));
            notes.extend(text.contains(UNWRITTEN).then(|| format!("{EXPECTED} still says {UNWRITTEN}")));
        }
    }
    let unmet = lacks(case, case.status());
    notes.extend(lacks(case, Status::Active).into_iter().filter(|lack| !unmet.contains(lack)));
    mistakes.extend(unmet.into_iter().map(|lack| format!("its status is {}, but {lack}", case.status())));
    if !case.rubric.critical.is_empty() && !case.rubric.critical.iter().any(|item| item.is_checkable()) {
        notes.push(
            "no critical rubric item can be checked without a judge: give one `class`, `cites` or `names`".into(),
        );
    }
    Lint { mistakes, notes }
}

/// Moves the case on by one status, and changes nothing else in its file.
pub fn promote(folder: &Folder, manifest: &Manifest) -> Result<Status> {
    let Folder::OnDisk(path) = folder else { bail!("{folder} is built into sigtag: give a case's folder") };
    let case = folder.case()?;
    let next = match case.status() {
        Status::Draft => Status::Review,
        Status::Review => Status::Active,
        other => bail!("{} is {other} already, and nothing follows that", case.id),
    };
    let mistakes = lint(folder, &Case { status: Some(Status::Draft), ..case.clone() }, manifest).mistakes;
    let obstacles: Vec<_> = mistakes.into_iter().chain(lacks(&case, next)).collect();
    ensure!(obstacles.is_empty(), "{} stays {}:\n  {}", case.id, case.status(), obstacles.join("\n  "));

    let text = folder.text(CASE)?;
    let edit = |line: &str| match line.to_ascii_lowercase().find(case.status().as_str()) {
        Some(at) if line.starts_with("status:") => {
            format!("{}{next}{}", &line[..at], &line[at + case.status().as_str().len()..])
        }
        _ => line.to_owned(),
    };
    let edited = match case.status {
        Some(_) => text.split_inclusive('\n').map(edit).collect(),
        None => format!("{}\nstatus: {next}\n", text.trim_end()),
    };
    let has_worked = Case::parse(&edited).is_ok_and(|edited| edited.status() == next);
    ensure!(
        has_worked,
        "cannot find the status in {folder}/{CASE}: put `status: {}` on a line of its own",
        case.status()
    );
    let unfinished = path.join(format!(".{CASE}.new"));
    let written = std::fs::write(&unfinished, edited).and_then(|()| std::fs::rename(&unfinished, path.join(CASE)));
    written.with_context(|| format!("cannot write {folder}/{CASE}"))?;
    Ok(next)
}

//! Runs many cases, and compares the result with an earlier one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sigtag_evidence::verify::Conclusion;
use sigtag_tagger::{Manifest, Settings};

use crate::case::{Case, Cost, Layer, Status, Suite, Tier};
use crate::folder::Folder;
use crate::parallel::in_parallel;
use crate::review;
use crate::run::Run;
use crate::score::{Check, Outcome, first_failed_layer, score};

const SCHEMA: &str = "sigtag.eval.v1";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Results {
    schema: String,
    pub manifest: String,
    pub suite: Option<Suite>,
    /// How many cases had each outcome.
    pub summary: BTreeMap<Outcome, usize>,
    pub cases: Vec<CaseResult>,
    /// The cases that the suite does not run, and why.
    pub left_out: BTreeMap<String, String>,
    #[serde(default, skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineComparison>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    pub title: String,
    pub status: Status,
    pub case_tier: Option<Tier>,
    pub cost_tier: Option<Cost>,
    pub tags: Vec<String>,
    pub outcome: Outcome,
    pub first_failed_layer: Option<Layer>,
    /// A layer has passed only if it has checks and every one of them passed.
    pub layers: BTreeMap<Layer, Outcome>,
    pub has_conclusion: bool,
    pub checks: Vec<Check>,
    pub error: Option<String>,
    pub seconds: f64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct BaselineComparison {
    pub manifest: String,
    pub better: Vec<CaseChange>,
    pub worse: Vec<CaseChange>,
    /// Checks that failed, and are no longer made.
    pub dropped: Vec<CaseChange>,
    /// Cases that only this result has, and cases that only the baseline has.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub unchanged: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct CaseChange {
    pub id: String,
    pub before: String,
    pub now: String,
    /// The checks that began or ceased to fail.
    pub checks: Vec<String>,
}

/// A case that is ready to run, or why it is not.
pub struct LoadedCase {
    pub folder: Folder,
    pub case: Result<Case>,
    pub conclusion: Option<Result<Conclusion>>,
}

impl LoadedCase {
    /// An id that an earlier case has taken is an error: results and conclusions go by id.
    pub fn all(folders: Vec<Folder>) -> Vec<Self> {
        let mut taken = BTreeMap::new();
        let entry = |folder: Folder| {
            let case = folder.case().and_then(|case| match taken.insert(case.id.clone(), folder.to_string()) {
                Some(other) => anyhow::bail!("id: {other} is `{}` too: give {folder} an id of its own", case.id),
                None => Ok(case),
            });
            Self { folder, case, conclusion: None }
        };
        folders.into_iter().map(entry).collect()
    }

    pub fn id(&self) -> String {
        self.case.as_ref().map_or_else(|_| self.folder.name(), |case| case.id.clone())
    }

    fn checks(&self, manifest: &Arc<Manifest>, settings: &Settings) -> Result<Vec<Check>, String> {
        let text = |error: &anyhow::Error| format!("{error:#}");
        let case = self.case.as_ref().map_err(text)?;
        let conclusion = self.conclusion.as_ref().map(Result::as_ref).transpose().map_err(text)?;
        Ok(score(case, &Run::of(case, &self.folder, manifest, settings).map_err(|error| text(&error))?, conclusion))
    }

    fn result(&self, manifest: &Arc<Manifest>, settings: &Settings) -> CaseResult {
        let started = Instant::now();
        let (checks, error) = match self.checks(manifest, settings) {
            Ok(checks) => (checks, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let worst = |layer| checks.iter().filter(|check| check.layer == layer).map(|check| check.outcome).min();
        let case = self.case.as_ref().cloned().unwrap_or_default();
        CaseResult {
            id: self.id(),
            status: case.status(),
            title: case.title,
            case_tier: case.case_tier,
            cost_tier: case.cost_tier,
            tags: case.tags,
            outcome: checks.iter().map(|check| check.outcome).min().unwrap_or(Outcome::Error),
            first_failed_layer: first_failed_layer(&checks),
            layers: Layer::ALL.iter().map(|&layer| (layer, worst(layer).unwrap_or(Outcome::NotJudged))).collect(),
            has_conclusion: self.conclusion.is_some(),
            checks,
            error,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
        }
    }
}

impl CaseResult {
    /// The outcome, with the layer of a failure.
    pub fn outcome_in_words(&self) -> String {
        self.first_failed_layer.map_or(self.outcome.as_str().replace('_', " "), |layer| format!("failed at {layer}"))
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.outcome == Outcome::Failed)
    }

    /// The failed checks, or the error, that `other` does not have.
    fn failures_not_in(&self, other: &Self) -> Vec<String> {
        // Nothing was checked in a case that could not be run.
        if other.error.is_some() {
            return Vec::new();
        }
        let names = self.failures().map(|check| &check.expected);
        let names = names.filter(|name| other.failures().all(|check| check.expected != **name));
        names.chain(&self.error).cloned().collect()
    }
}

impl Results {
    /// A case that cannot be read is in every suite: it must not drop out unseen.
    pub fn of(
        mut entries: Vec<LoadedCase>,
        suite: Option<Suite>,
        manifest: &Arc<Manifest>,
        settings: &Settings,
    ) -> Self {
        let exclusion = |entry: &LoadedCase| review::exclusion(entry.case.as_ref().ok()?, suite?);
        let left_out = entries.iter().filter_map(|entry| Some((entry.id(), exclusion(entry)?))).collect();
        entries.retain(|entry| exclusion(entry).is_none());
        let cases = in_parallel(&entries, |entry| entry.result(manifest, settings));
        let count = |&outcome| (outcome, cases.iter().filter(|case| case.outcome == outcome).count());
        let summary = Outcome::ALL.iter().map(count).collect();
        Self {
            schema: SCHEMA.into(),
            manifest: manifest.hash().into(),
            suite,
            summary,
            cases,
            left_out,
            baseline: None,
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let advice = "give a file that `sigtag eval --output json` wrote";
        let value: serde_json::Value = serde_json::from_str(text).context(advice)?;
        ensure!(value["schema"] == SCHEMA, "its schema is {}, not {SCHEMA}: {advice}", value["schema"]);
        serde_json::from_value(value).context(advice)
    }

    pub fn failed(&self) -> usize {
        self.cases.iter().filter(|case| case.outcome <= Outcome::Failed).count()
    }

    /// A case that has gained one failure and lost another is listed as both worse and better.
    pub fn compare_with(&mut self, baseline: &Self) {
        let only_in = |results: &Self, other: &Self| {
            let ids = results.cases.iter().map(|case| case.id.clone());
            ids.filter(|id| other.cases.iter().all(|case| case.id != *id)).collect()
        };
        let (added, removed) = (only_in(self, baseline), only_in(baseline, self));
        let mut comparison =
            BaselineComparison { manifest: baseline.manifest.clone(), added, removed, ..BaselineComparison::default() };
        for now in &self.cases {
            let Some(before) = baseline.cases.iter().find(|case| case.id == now.id) else { continue };
            let (broken, ceased) = (now.failures_not_in(before), before.failures_not_in(now));
            comparison.unchanged += usize::from(broken.is_empty() && ceased.is_empty());
            let is_made =
                |name: &String| before.error.is_some() || now.checks.iter().any(|check| check.expected == *name);
            let (mended, gone): (Vec<_>, Vec<_>) = ceased.into_iter().partition(is_made);
            let BaselineComparison { worse, better, dropped, .. } = &mut comparison;
            for (checks, list) in [(broken, worse), (mended, better), (gone, dropped)] {
                if !checks.is_empty() {
                    list.push(CaseChange {
                        id: now.id.clone(),
                        before: before.outcome_in_words(),
                        now: now.outcome_in_words(),
                        checks,
                    });
                }
            }
        }
        self.baseline = Some(comparison);
    }
}

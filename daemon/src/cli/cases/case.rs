//! `sigtag case`: a case's life cycle.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use sigtag_cases::case::{Cost, Tier};
use sigtag_cases::results::LoadedCase;
use sigtag_cases::review::{self, Lint};
use sigtag_cases::similar::{SimilarityVerdict, similarity};
use sigtag_cases::{Case, Folder, Run};

use super::{Rules, draft, folders, print};
use crate::cli::{Output, print_json, print_table};

/// Draft regression cases from incidents, check them, and take them through review
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag case draft --out cases/hot-store
  sigtag case lint cases/
  sigtag case promote cases/hot-store")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Draft(Box<draft::Args>),
    /// List cases with their status and tiers
    #[command(after_help = "Example:\n  sigtag case list cases/")]
    List {
        /// A folder of cases [default: the shipped cases]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
    /// Check cases' structure and names, without running them
    #[command(after_help = "Example:\n  sigtag case lint cases/")]
    Lint {
        /// A folder of cases, or one case's folder [default: the shipped cases]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
        /// What to print
        #[arg(long, short, default_value = "text")]
        output: Output,
        #[command(flatten)]
        rules: Rules,
    },
    /// Say whether a case is new, a variant of another or a duplicate
    #[command(after_help = "Example:\n  sigtag case similar cases/hot-store --against cases/")]
    Similar {
        /// A case's folder, or a shipped case's id
        case: PathBuf,
        /// The cases to compare it with [default: those beside it, and the shipped ones]
        #[arg(long, value_name = "DIR")]
        against: Option<PathBuf>,
        /// What to print
        #[arg(long, short, default_value = "text")]
        output: Output,
        #[command(flatten)]
        rules: Rules,
    },
    /// Move a case from draft to review, or from review to active, if it has what that needs
    #[command(after_help = "Example:\n  sigtag case promote cases/hot-store")]
    Promote {
        /// The case's folder
        case: PathBuf,
        #[command(flatten)]
        rules: Rules,
    },
    /// Write a case's evidence workspace, for an agent to draw its conclusion from
    #[command(after_help = "Example:\n  sigtag case evidence hot-range-scan --out ws/")]
    Evidence {
        /// A case's folder, or a shipped case's id
        case: PathBuf,
        /// A new or empty folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        rules: Rules,
    },
}

/// The other cases: those below `against`, or else those in the folders beside this one and the shipped ones.
pub(super) fn beside(folder: &Folder, against: Option<&Path>) -> Result<Vec<Case>> {
    let canonical = |folder: &Folder| match folder {
        Folder::OnDisk(path) => Folder::OnDisk(path.canonicalize().unwrap_or_else(|_| path.clone())),
        shipped => shipped.clone(),
    };
    let this = canonical(folder);
    let mut others = folders(against)?;
    if let (None, Folder::OnDisk(path)) = (against, &this) {
        let siblings = path.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
        others.extend(siblings.map(|entry| Folder::OnDisk(entry.path())));
    }
    Ok(others.iter().filter(|other| canonical(other) != this).filter_map(|other| other.case().ok()).collect())
}

fn list(folder: Option<&Path>) -> Result<()> {
    let row = |entry: LoadedCase| match entry.case {
        Ok(case) => {
            let tier = case.case_tier.map_or("", Tier::as_str);
            let cost = case.cost_tier.map_or("", Cost::as_str);
            let class = case.expected_fault_class.primary.as_deref().unwrap_or_default();
            [&case.id, case.status().as_str(), tier, cost, class, &case.title].map(String::from).to_vec()
        }
        Err(_) => {
            [&entry.folder.name(), "unreadable", "", "", "", "`sigtag case lint` says why"].map(String::from).into()
        }
    };
    let rows = LoadedCase::all(folders(folder)?).into_iter().map(row);
    Ok(print_table(&["id", "status", "tier", "cost", "class", "title"], rows)?)
}

fn lint(folder: Option<&Path>, output: Output, rules: &Rules) -> Result<()> {
    let (config, entries) = (rules.load()?, LoadedCase::all(folders(folder)?));
    ensure!(!entries.is_empty(), "there is no case to check: give a folder that holds a case.yaml, or folders that do");
    let check = |entry: &LoadedCase| match &entry.case {
        Ok(case) => {
            let mut lint = review::lint(&entry.folder, case, &config.manifest);
            let others =
                entries.iter().filter_map(|other| other.case.as_ref().ok()).filter(|other| other.id != case.id);
            let nearest = similarity(case, others, &config.manifest);
            if nearest.verdict == SimilarityVerdict::Duplicate {
                lint.notes.push(format!("it is a {nearest}"));
            }
            lint
        }
        Err(error) => Lint { mistakes: vec![format!("{error:#}")], notes: Vec::new() },
    };
    let lints: Vec<_> = entries.iter().map(|entry| (entry.id(), check(entry))).collect();
    let faulty = lints.iter().filter(|(_, lint)| !lint.mistakes.is_empty()).count();
    let printed = match output {
        Output::Json => {
            let each =
                lints.iter().map(|(id, lint)| json!({ "id": id, "mistakes": lint.mistakes, "notes": lint.notes }));
            print_json(&each.collect::<Vec<_>>())
        }
        Output::Text => lints.iter().try_for_each(|(id, Lint { mistakes, notes })| {
            mistakes.iter().try_for_each(|mistake| print(format!("{id}: error: {mistake}")))?;
            notes.iter().try_for_each(|note| print(format!("{id}: note: {note}")))?;
            if mistakes.is_empty() { print(format!("{id}: ok")) } else { Ok(()) }
        }),
    };
    ensure!(faulty == 0, "{faulty} of {} cases have mistakes: docs/cases.md explains each field", lints.len());
    printed
}

pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::Draft(args) => draft::run(*args),
        Action::List { folder } => list(folder.as_deref()),
        Action::Lint { folder, output, rules } => lint(folder.as_deref(), output, &rules),
        Action::Similar { case, against, output, rules } => {
            let folder = Folder::named(&case)?;
            let found = similarity(&folder.case()?, &beside(&folder, against.as_deref())?, &rules.load()?.manifest);
            if output == Output::Json { print_json(&found) } else { print(found) }
        }
        Action::Promote { case, rules } => {
            let folder = Folder::named(&case)?;
            print(format!("{folder} is now {}.", review::promote(&folder, &rules.load()?.manifest)?))
        }
        Action::Evidence { case, out, rules } => {
            let (folder, config) = (Folder::named(&case)?, rules.load()?);
            sigtag_cases::draft::Draft::check_free(&out)?;
            let workspace = Run::of(&folder.case()?, &folder, &config.manifest, &config.settings)?.workspace()?;
            crate::cli::evidence::write(&out, &workspace)?;
            print(format!("Wrote {}. Score a conclusion with `sigtag eval {folder} --conclusion FILE`.", out.display()))
        }
    }
}

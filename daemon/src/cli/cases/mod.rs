//! The commands about regression cases: `eval`, `case` and `try`. Their logic is in `sigtag-cases`.

pub mod case;
mod draft;
pub mod eval;
mod past;
pub mod trial;

use std::path::Path;

use anyhow::{Context, Result};
use sigtag_cases::Folder;
use sigtag_evidence::verify::Conclusion;

pub use self::draft::add_fixture;
use crate::config::{Config, EngineArgs};

/// What cases are judged by. A case brings its own step, zone and cluster.
#[derive(clap::Args)]
pub struct Rules {
    /// A YAML file of settings, for its manifest, thresholds and specialists
    #[arg(long, env = "SIGTAG_CONFIG", value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    /// `tidb`, `generic`, or a folder of YAML that extends `tidb` [default: tidb]
    #[arg(long, env = "SIGTAG_MANIFEST", value_name = "NAME|DIR")]
    manifest: Option<String>,
}

impl Rules {
    fn load(&self) -> Result<Config> {
        EngineArgs { config: self.config.clone(), manifest: self.manifest.clone(), ..EngineArgs::default() }.load()
    }
}

/// The cases below `folder`, or else the shipped ones.
fn folders(folder: Option<&Path>) -> Result<Vec<Folder>> {
    match folder {
        Some(folder) if folder.exists() => Folder::below(folder),
        Some(name) => Ok(vec![Folder::named(name)?]),
        None => Ok(Folder::shipped()),
    }
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|found| known.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn read_text(path: &Path) -> Result<String> {
    Ok(sigtag_formats::text_file::decode(&std::fs::read(path)?)?.into())
}

fn read_conclusion(path: &Path) -> Result<Conclusion> {
    let read = || anyhow::Ok(Conclusion::decode(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read the conclusion {}", path.display()))
}

/// Cases hold other people's text, which must not drive the terminal.
fn print(text: impl ToString) -> Result<()> {
    Ok(super::print_lines(text.to_string().lines())?)
}

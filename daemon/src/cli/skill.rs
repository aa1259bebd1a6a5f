//! `sigtag skill export`: writes the skill pack into a folder.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sigtag_evidence::skill::{self, DEFAULT_NAME, ENTRY, is_skill_name};
use sigtag_tagger::routes::Routes;

use crate::config::EngineArgs;
use crate::usage::Usage;

/// Work with the skill pack, which teaches an agent to diagnose from reports
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  sigtag skill export skills/tidb-diagnosis
  sigtag skill export skills/tidb-diagnosis --config sigtag.yaml --manifest my-rules/";

#[derive(clap::Subcommand)]
enum Command {
    /// Write the pack, in the Agent Skills format, for this manifest and these specialists
    #[command(after_help = EXAMPLES)]
    Export {
        /// The skill's folder, whose name becomes the skill's. An earlier export in it is overwritten
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        shared: EngineArgs,
    },
}

pub fn run(Args { command: Command::Export { folder, shared } }: Args) -> Result<()> {
    let config = shared.load()?;
    ensure!(
        !folder.join(ENTRY).exists() || folder.join("manifest/fault-classes.yaml").exists(),
        Usage(format!("{} holds another skill: give a folder of its own, such as {DEFAULT_NAME}", folder.display()))
    );
    let cannot_write = || format!("cannot write in {}: give another folder", folder.display());
    std::fs::create_dir_all(&folder).with_context(cannot_write)?;
    let absolute = folder.canonicalize()?;
    let name = absolute.file_name().and_then(|name| name.to_str()).filter(|name| is_skill_name(name));
    let pack = skill::pack(Routes::new(&config.manifest, &config.settings), name.unwrap_or(DEFAULT_NAME));
    for (path, text) in &pack {
        super::write_file(&folder.join(path), text).with_context(cannot_write)?;
    }
    writeln!(std::io::stdout(), "wrote {} files; an agent starts at {}", pack.len(), folder.join(ENTRY).display())?;
    if name.is_none() {
        eprintln!(
            "a skill's folder bears its name, which has only a-z, 0-9 and hyphens: install this one as {DEFAULT_NAME}"
        );
    }
    Ok(())
}

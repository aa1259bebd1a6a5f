//! Sources that sigtag polls.

use std::path::Path;

use crate::ingest::Ingest;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {}

#[derive(Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {}

pub fn start(_args: Args, _config: &crate::config::Config, _state: &Path, _ingest: Ingest) -> anyhow::Result<()> {
    Ok(())
}

//! The Parquet history that a checkpoint's index names. No table is exported yet.

use std::sync::Mutex;

use anyhow::Result;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use sigtag_tagger::Engine;

use crate::state::{Claim, Store};

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Catalog {}

impl Catalog {
    pub fn files(&self) -> impl Iterator<Item = Path> {
        std::iter::empty()
    }
}

pub fn export(_: &Store, _: &Claim, _: &Mutex<Engine>, _: &mut Catalog) -> Result<()> {
    Ok(())
}

pub fn compact(_: &Store, _: &Claim, _: &mut Catalog) -> Result<()> {
    Ok(())
}

//! The files that are built into the program.

use include_dir::{Dir, include_dir};

static CATALOGUE: Dir = include_dir!("$CARGO_MANIFEST_DIR/catalogue");
/// The shipped regression cases, a folder each.
pub static CASES: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases");
/// The written pages of the skill pack.
pub static SKILL_PACK: Dir = include_dir!("$CARGO_MANIFEST_DIR/skill");

/// The name and text of each file of the catalogue.
pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    CATALOGUE.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)))
}

/// The catalogue in which every metric is a gauge signal. It still knows TiDB's components and kinds of record.
pub fn generic_catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    let declarations = catalogue().filter(|(name, _)| ["components.yaml", "records.yaml"].contains(name));
    declarations.chain([("generic.yaml", include_str!("../generic.yaml"))])
}

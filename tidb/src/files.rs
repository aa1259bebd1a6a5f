//! The files that are built into the program.

use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use sigtag_proto::{Component, Components};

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

/// The catalogue's components, for tests and tools that load no manifest.
pub fn components() -> Arc<Components> {
    static COMPONENTS: LazyLock<Arc<Components>> = LazyLock::new(|| {
        let (_, text) = catalogue().find(|(name, _)| *name == "components.yaml").expect("the file is built in");
        // A JSON map keeps the order of the file.
        let file: serde_json::Value = serde_saphyr::from_str(text).expect("the file is YAML");
        let entries = file["components"].as_object().into_iter().flatten();
        let spec = |spec: &serde_json::Value| serde_json::from_value(spec.clone()).expect("the entry is valid");
        Arc::new(entries.map(|(name, entry)| (Component::declared(name), spec(entry))).collect())
    });
    COMPONENTS.clone()
}

//! The files that are built into the program.

use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use sigtag_formats::redact::{Vocabulary, Wording};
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

/// The catalogue in which every metric is a gauge signal. It still knows TiDB's components, records and words.
pub fn generic_catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    let declarations =
        catalogue().filter(|(name, _)| ["components.yaml", "records.yaml", "redaction.yaml"].contains(name));
    declarations.chain([("generic.yaml", include_str!("../generic.yaml"))])
}

/// The catalogue's components, for tests and tools that load no manifest.
pub fn components() -> Arc<Components> {
    static COMPONENTS: LazyLock<Arc<Components>> = LazyLock::new(|| {
        Arc::new(section("components").into_iter().map(|(name, spec)| (Component::declared(&name), spec)).collect())
    });
    COMPONENTS.clone()
}

/// What the catalogue tells redaction, for the same.
pub fn vocabulary() -> &'static Vocabulary {
    static VOCABULARY: LazyLock<Vocabulary> =
        LazyLock::new(|| Vocabulary::new(section::<Wording>("redaction").iter().map(|(_, wording)| wording)));
    &VOCABULARY
}

/// The entries of a section that has a file of its own name, in the order of the file.
fn section<T: DeserializeOwned>(name: &str) -> Vec<(String, T)> {
    let (_, text) = catalogue().find(|(file, _)| *file == format!("{name}.yaml")).expect("the file is built in");
    let file: serde_json::Value = serde_saphyr::from_str(text).expect("the file is YAML");
    let entries = file[name].as_object().into_iter().flatten();
    entries.map(|(name, entry)| (name.clone(), T::deserialize(entry).expect("the entry is valid"))).collect()
}

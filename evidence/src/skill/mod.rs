//! The skill pack for agents: written pages from `skill/`, joined with what the manifest and the settings say.

mod indexes;
mod pages;
mod routes;

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};

pub use routes::{Routes, UNKNOWN};

static WRITTEN: Dir = include_dir!("$CARGO_MANIFEST_DIR/skill");

pub const ENTRY: &str = "SKILL.md";
pub const DEFAULT_NAME: &str = "tidb-diagnosis";
const DESCRIPTION: &str = "Diagnoses incidents in TiDB clusters from sigtag reports, and checks the conclusion against the \
                           evidence. Use when a sigtag report, alert or ticket shows slow queries, errors, hotspots, lock \
                           waits, stalls or replication lag in TiDB, TiKV, PD or TiCDC.";

/// Each file's text by its path.
pub type Pack = BTreeMap<String, String>;

/// Whether the Agent Skills format allows `name`, which must also be the name of the skill's folder.
pub fn is_skill_name(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|own| own.is_ascii_lowercase() || own.is_ascii_digit());
    name.len() <= 64 && name.split('-').all(is_word)
}

impl Routes<'_> {
    pub fn pack(&self, name: &str) -> Pack {
        let files = WRITTEN.dirs().flat_map(Dir::files).chain(WRITTEN.files());
        let texts = files.filter_map(|file| Some((file.path().to_str()?.to_owned(), file.contents_utf8()?.to_owned())));
        let (written, mut pack): (Pack, Pack) = texts.partition(|(path, _)| path.starts_with("diagnoses/"));

        let classes = self.manifest.classes.iter().map(|(class, spec)| (class.as_str(), Some(spec)));
        let mut listing = String::from("| Class | Page | In brief |\n|---|---|---|\n");
        for (class, spec) in classes.chain([(UNKNOWN, None)]) {
            let page = self.page(class);
            let nutshell = format!("nutshells/{}.yaml", class.replace(|own: char| !own.is_alphanumeric(), "-"));
            listing += &format!("| `{class}` | [{page}]({page}) | [{nutshell}]({nutshell}) |\n");
            pack.insert(nutshell, self.nutshell(class, spec));
            // Classes may share a page.
            let text = pack.entry(page.clone()).or_default();
            let body = written.get(&page).filter(|_| text.is_empty());
            *text += &self.diagnosis(class, spec, body.map(String::as_str));
        }
        let entry = pack.entry(ENTRY.into()).or_default();
        // Quoted where YAML would take the name for a number or a truth value.
        let is_text = serde_saphyr::from_str::<serde_json::Value>(name).is_ok_and(|own| own.is_string());
        let name = if is_text { name.to_owned() } else { format!("{name:?}") };
        *entry = format!("---\nname: {name}\ndescription: {DESCRIPTION}\n---\n\n{entry}{listing}");
        *pack.entry("guards/claim-requirements.md".into()).or_default() += &self.guard_table();
        pack.extend(self.indexes());
        pack
    }
}

//! Rules about what each crate may know, which the compiler cannot check.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use sigtag_tests::repository;

/// The path below `folder` and the text of each file in it.
fn files(folder: &Path) -> Vec<(String, String)> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: &Path| {
        let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        (path.strip_prefix(folder).unwrap().display().to_string(), text)
    };
    paths.filter(|path| path.is_file()).map(|path| read(&path)).collect()
}

#[test]
fn the_model_the_detector_and_the_engine_name_no_part_of_tidb() {
    let names = Regex::new("(?i)tikv|top_?sql|tiflash|ticdc").unwrap();
    for folder in ["proto/src", "baselines/src", "tagger/src"] {
        for (path, text) in files(&repository().join(folder)) {
            // The published schema has a field of this name.
            let text = if path == "wire.rs" { text.replace("\"topsql\"", "") } else { text };
            assert_eq!(names.find(&text).map(|name| name.as_str()), None, "in {folder}/{path}");
        }
    }
}

/// For each top-level module, the others that its files name as `crate::module`, outside comments and unit tests.
fn imports(source: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let (path_start, word) = (Regex::new(r"\bcrate::(\w+|\{[^;]*;)").unwrap(), Regex::new(r"\w+").unwrap());
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (path, text) in files(source).iter().filter(|(path, _)| path.ends_with(".rs") && !path.contains("tests")) {
        let module = path.split(['/', '.']).next().unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: String = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        let paths = path_start.find_iter(&code);
        let named = paths.flat_map(|path| word.find_iter(path.as_str())).map(|name| name.as_str());
        imports.entry(module.to_owned()).or_default().extend(named.filter(|name| *name != module).map(String::from));
    }
    imports
}

#[test]
fn no_crates_modules_import_each_other_in_a_circle() {
    let folders = std::fs::read_dir(repository()).unwrap().map(|entry| entry.unwrap().path().join("src"));
    let mut circles = Vec::new();
    for source in folders.filter(|source| source.is_dir()) {
        let mut left = imports(&source);
        // A module that imports none of the others, or that none of them imports, is in no circle.
        while let Some(free) = left.keys().find(|module| {
            left[*module].iter().all(|other| !left.contains_key(other))
                || left.values().all(|imported| !imported.contains(*module))
        }) {
            left.remove(&free.clone());
        }
        if !left.is_empty() {
            circles.push(format!("{}: {:?}", source.display(), left.keys()));
        }
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

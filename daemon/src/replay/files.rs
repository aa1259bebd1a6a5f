//! Lists the files to replay, with what their paths say about them.

use std::collections::HashSet;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use sigtag_proto::decode::FileHints;
use sigtag_proto::record::Topology;
use sigtag_proto::sink::Origin;
use sigtag_proto::text::ClusterFile;
use sigtag_proto::{Millis, time};
use walkdir::WalkDir;

use super::places;

/// Folders of a diag directory that hold tables and database blocks, some of which look like telemetry.
const OTHER_FOLDERS: [&str; 3] = ["monitor/raw", "db_vars", "sql_bind"];

pub struct Input {
    pub path: PathBuf,
    /// The user gave this very file, not a folder that holds it.
    pub is_named: bool,
    pub bytes: u64,
    /// Its position among the diag directories.
    pub package: Option<usize>,
    /// The path from the package, else from the deepest folder that holds all that the user gave.
    relative: PathBuf,
}

/// A directory that `tiup diag collect` wrote.
pub struct Package {
    root: PathBuf,
    pub name: String,
    pub topology: Topology,
    /// Where its saved queries end.
    pub end: Option<Millis>,
}

#[derive(Default)]
pub struct Listing {
    pub inputs: Vec<Input>,
    pub packages: Vec<Package>,
    /// What could not be listed inside a folder.
    pub failures: Vec<String>,
}

pub fn list(paths: &[PathBuf]) -> Result<Listing> {
    let (mut listing, mut seen) = (Listing::default(), HashSet::new());
    let top = shared_folder(paths)?;
    for given in paths {
        if given.as_os_str() == "-" {
            listing.inputs.push(Input {
                path: given.clone(),
                is_named: true,
                bytes: 0,
                package: None,
                relative: PathBuf::new(),
            });
            continue;
        }
        given.metadata().with_context(|| format!("cannot read {}", given.display()))?;
        // A file or folder from inside a diag directory is placed as it would be with the rest.
        let absolute = std::path::absolute(given)?;
        if let Some(root) = absolute
            .ancestors()
            .skip(1)
            .find(|root| root.join("cluster.json").is_file() && root.join("monitor").is_dir())
        {
            listing.add_package(root);
        }
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(given).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.depth() == 0 => return Err(error.into()),
                Err(error) => {
                    listing.failures.push(error.to_string());
                    continue;
                }
            };
            let (absolute, is_named) = (std::path::absolute(entry.path())?, entry.depth() == 0);
            if entry.file_type().is_dir() {
                listing.add_package(&absolute);
            } else if (is_named || entry.file_type().is_file()) && seen.insert(absolute.clone()) {
                let package = listing.packages.iter().rposition(|package| absolute.starts_with(&package.root));
                let relative = match package {
                    Some(index) => absolute.strip_prefix(&listing.packages[index].root)?,
                    None => absolute.strip_prefix(&top)?,
                };
                let (relative, bytes) = (relative.to_owned(), entry.metadata().map_or(0, |metadata| metadata.len()));
                listing.inputs.push(Input { path: entry.into_path(), is_named, bytes, package, relative });
            }
        }
    }
    for input in &listing.inputs {
        if let Some((index, (_, range))) = input.package.zip(input.saved_query()) {
            let package = &mut listing.packages[index];
            package.end = package.end.max(time_range(range).map(|(_, end)| end));
        }
    }
    Ok(listing)
}

/// What lies below this folder tells files of one name apart.
fn shared_folder(paths: &[PathBuf]) -> Result<PathBuf> {
    let mut folders =
        paths.iter().filter(|path| path.as_os_str() != "-").map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let mut shared = folders.pop().unwrap_or_default();
    while !(shared.is_dir() && folders.iter().all(|folder| folder.starts_with(&shared))) && shared.pop() {}
    Ok(shared)
}

impl Listing {
    /// A fault in `cluster.json` is reported when its turn comes among the other files.
    fn add_package(&mut self, root: &Path) {
        if self.packages.iter().all(|package| package.root != root)
            && let Ok(bytes) = std::fs::read(root.join("cluster.json"))
            && let Ok(ClusterFile { cluster, topology, .. }) = ClusterFile::parse(&bytes, &TimeZone::UTC)
        {
            self.packages.push(Package { root: root.to_owned(), name: cluster, topology, end: None });
        }
    }
}

impl Input {
    fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn is_beside_telemetry(&self) -> bool {
        !self.is_named && self.package.is_some() && OTHER_FOLDERS.iter().any(|folder| self.relative.starts_with(folder))
    }

    /// The metric and the rest of the name, for `monitor/metrics/<server>/<metric>-<from>-<to>.json`.
    pub fn saved_query(&self) -> Option<(&str, &str)> {
        self.path.parent()?.parent()?.ends_with("monitor/metrics").then(|| self.name().split_once('-'))?
    }

    pub fn is_standard_error(&self) -> bool {
        self.name().to_ascii_lowercase().contains("stderr")
    }

    pub fn written_at(&self) -> Option<Millis> {
        let modified = self.path.metadata().and_then(|metadata| metadata.modified()).ok()?;
        Some(jiff::Timestamp::try_from(modified).ok()?.as_millisecond())
    }

    pub fn hints(&self) -> FileHints<'_> {
        match self.saved_query() {
            Some((metric, range)) => FileHints { metric, at: time_range(range).map(|(_, end)| end) },
            None => {
                // Grafana calls an export `<panel>-data-<time>.csv`.
                let stem = places::stem(self.name()).split("-data-").next().filter(|stem| !matches!(*stem, "" | "-"));
                stem.map_or(FileHints::default(), |metric| FileHints { metric, at: None })
            }
        }
    }

    /// The node that the path names, and a name for the logs of this file where it names none.
    pub fn origin(&self, packages: &[Package]) -> (Origin, Option<String>) {
        if self.saved_query().is_some() || self.relative.as_os_str().is_empty() {
            return (Origin::default(), None);
        }
        let topology = self.package.map(|index| &packages[index].topology);
        (places::node(&self.path, &self.relative, topology), Some(places::stem(self.name()).to_owned()))
    }
}

/// Two RFC 3339 times joined by a hyphen, and whatever follows them.
fn time_range(text: &str) -> Option<(Millis, Millis)> {
    fn leading_time(text: &str) -> Option<(Millis, &str)> {
        let (first, rest) = text.split_at_checked(if text.as_bytes().get(19) == Some(&b'Z') { 20 } else { 25 })?;
        Some((time::parse(first, &TimeZone::UTC).ok()?, rest))
    }
    let (start, rest) = leading_time(text)?;
    Some((start, leading_time(rest.strip_prefix('-')?)?.0))
}

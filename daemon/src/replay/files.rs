//! Lists the files to replay, with what their paths say about them.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use sigtag_formats::decode::{FileHints, Options};
use sigtag_proto::{Components, Millis, Origin, Source, Topology};
use sigtag_tidb::ClusterFile;
use sigtag_tidb::paths::{self, CLUSTER_FILE, Expected, HOST_FILE, MONITOR_FOLDER, OTHER_FOLDERS, SavedQuery};

use crate::config;

#[derive(Default)]
pub struct InputFile {
    pub path: PathBuf,
    /// The user gave this very file, not a folder that holds it.
    pub is_named: bool,
    pub bytes: u64,
    /// Its position among the diag directories.
    pub diag: Option<usize>,
    /// The path from the diag directory, else from the deepest folder that holds all that the user gave.
    pub relative: PathBuf,
    /// The zone that a log takes from itself or from the logs beside it.
    pub zone: Option<TimeZone>,
    /// See [`FileHints`].
    pub is_standard_error: bool,
    /// It is a log, and the user chose no zone.
    pub is_zone_guessed: bool,
}

/// A directory that `tiup diag collect` wrote.
pub struct DiagDirectory {
    root: PathBuf,
    pub name: String,
    pub topology: Topology,
    /// Where its saved queries end.
    pub end: Option<Millis>,
}

#[derive(Default)]
pub struct Listing {
    pub inputs: Vec<InputFile>,
    pub diags: Vec<DiagDirectory>,
}

pub fn list(paths: &[PathBuf], options: &Options) -> Result<Listing> {
    let (mut listing, mut seen) = (Listing::default(), HashSet::new());
    let top = shared_folder(paths)?;
    for given in paths {
        if given.as_os_str() == "-" {
            listing.inputs.push(InputFile { path: given.clone(), is_named: true, ..InputFile::default() });
            continue;
        }
        given.metadata().with_context(|| format!("cannot read {}", given.display()))?;
        // A file or folder from inside a diag directory is placed as it would be with the rest.
        let absolute = std::path::absolute(given)?;
        let is_diag = |root: &&Path| root.join(CLUSTER_FILE).is_file() && root.join(MONITOR_FOLDER).is_dir();
        if let Some(root) = absolute.ancestors().skip(1).find(is_diag) {
            listing.add_diag(root, options);
        }
        for entry in config::visible_entries(given) {
            let (path, is_named, metadata) = match entry {
                Ok(entry) => (entry.path().to_owned(), entry.depth() == 0, entry.metadata().ok()),
                Err(error) if error.depth() == 0 => return Err(error.into()),
                // What lies behind a loop of links is listed already.
                Err(error) if error.loop_ancestor().is_some() => continue,
                // A dangling link or a closed folder fails again when it is read, and is reported then.
                Err(error) => (error.path().unwrap_or(given).to_owned(), false, None),
            };
            let absolute = std::path::absolute(&path)?;
            if metadata.as_ref().is_some_and(Metadata::is_dir) {
                listing.add_diag(&absolute, options);
            } else if (is_named || metadata.as_ref().is_none_or(Metadata::is_file)) && seen.insert(absolute.clone()) {
                let diag = listing.diags.iter().rposition(|diag| absolute.starts_with(&diag.root));
                let relative = match diag {
                    Some(index) => absolute.strip_prefix(&listing.diags[index].root)?,
                    None => absolute.strip_prefix(&top)?,
                };
                let (relative, bytes) = (relative.to_owned(), metadata.map_or(0, |metadata| metadata.len()));
                listing.inputs.push(InputFile { path, is_named, bytes, diag, relative, ..InputFile::default() });
            }
        }
    }
    for input in &listing.inputs {
        if let Some((index, query)) = input.diag.zip(input.saved_query()) {
            let diag = &mut listing.diags[index];
            diag.end = diag.end.max(query.end);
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
    fn add_diag(&mut self, root: &Path, options: &Options) {
        if self.diags.iter().all(|diag| diag.root != root)
            && let Ok(bytes) = std::fs::read(root.join(CLUSTER_FILE))
            && let Ok(ClusterFile { cluster, topology, .. }) = ClusterFile::parse(&bytes, options)
        {
            self.diags.push(DiagDirectory { root: root.to_owned(), name: cluster, topology, end: None });
        }
    }
}

impl InputFile {
    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(if self.path.as_os_str() == "-" { Box::new(io::stdin().lock()) } else { Box::new(File::open(&self.path)?) })
    }

    pub fn is_beside_telemetry(&self) -> bool {
        !self.is_named && self.diag.is_some() && OTHER_FOLDERS.iter().any(|folder| self.relative.starts_with(folder))
    }

    pub fn saved_query(&self) -> Option<SavedQuery<'_>> {
        SavedQuery::at(&self.path)
    }

    /// A diag directory holds much else, but no telemetry other than logs and saved queries.
    pub fn expected(&self, components: &Components) -> Option<Expected> {
        if self.saved_query().is_some() {
            return Some(Expected::Named(Source::Metrics));
        } else if self.path.is_dir() {
            // It could not be listed, and nodes' folders hold logs.
            return Some(Expected::Log(Source::Logs));
        }
        Expected::of(components, self.name())
            .filter(|expected| self.diag.is_none() || matches!(expected, Expected::Log(_)))
    }

    /// When the host of a kernel's log booted, if a file beside it says so.
    pub fn booted_at(&self) -> Option<Millis> {
        paths::booted_at(&std::fs::read(self.path.with_file_name(HOST_FILE)).ok()?)
    }

    pub fn hints(&self) -> FileHints<'_> {
        let (zone, stream) = (self.zone.as_ref(), sigtag_tidb::stream(None, self.name()));
        let Self { is_zone_guessed, is_standard_error, .. } = *self;
        let hints = FileHints { zone, is_zone_guessed, is_standard_error, stream, ..FileHints::default() };
        if let Some(SavedQuery { metric, end, .. }) = self.saved_query() {
            return FileHints { metric, at: end, ..hints };
        }
        // Grafana calls an export `<panel>-data-<time>.csv`.
        let stem = paths::stem(self.name()).split("-data-").next().filter(|stem| !matches!(*stem, "" | "-"));
        FileHints { metric: stem.unwrap_or(hints.metric), ..hints }
    }

    /// The node that the path names, and a name for the logs of this file where it names none.
    pub fn origin(&self, diags: &[DiagDirectory], components: &Components) -> (Origin, Option<String>) {
        if self.saved_query().is_some() || self.relative.as_os_str().is_empty() {
            return (Origin::default(), None);
        }
        let topology = self.diag.map(|index| &diags[index].topology);
        (paths::node(components, &self.path, &self.relative, topology), Some(paths::stem(self.name()).to_owned()))
    }
}

//! Where a case's files are: in a folder, or built into the binary.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use sigtag_formats::text_file;
use sigtag_proto::suggestion;
use sigtag_tidb::CASES;

use crate::case::Case;

pub const CASE: &str = "case.yaml";
pub const EXPECTED: &str = "expected.md";
pub const FIXTURE: &str = "fixture.json.gz";

#[derive(Debug, Clone, PartialEq)]
pub enum Folder {
    Shipped(&'static Path),
    OnDisk(PathBuf),
}

impl Folder {
    pub fn shipped() -> Vec<Self> {
        CASES.dirs().map(|folder| folder.path()).sorted().map(Self::Shipped).collect()
    }

    /// The case at `path` or every case below it. A folder with only part of a case's files counts too, so that a
    /// misnamed `case.yaml` is an error and not one case fewer.
    pub fn below(path: &Path) -> Result<Vec<Self>> {
        let path = if path.ends_with(CASE) { path.parent().unwrap_or(path) } else { path };
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        ensure!(path.is_dir(), "{} is no folder: give a case's folder, or one that holds cases", path.display());
        let mut folders = Vec::new();
        let mut walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next().transpose()? {
            if !entry.file_type().is_dir() {
                continue;
            }
            if entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.') {
                walk.skip_current_dir();
            } else if [CASE, EXPECTED, "case.yml"].iter().any(|name| entry.path().join(name).is_file()) {
                folders.push(Self::OnDisk(entry.into_path()));
                walk.skip_current_dir();
            }
        }
        Ok(folders)
    }

    /// One case, by its folder or by the id of a shipped one.
    pub fn named(name: &Path) -> Result<Self> {
        if name.exists() {
            let mut found = Self::below(name)?;
            ensure!(found.len() == 1, "{} holds {} cases: give the folder of one", name.display(), found.len());
            return Ok(found.remove(0));
        }
        let (shipped, name) = (Self::shipped(), name.to_string_lossy());
        let advice = suggestion(&name, shipped.iter().map(Self::name));
        let found = shipped.into_iter().find(|folder| folder.name() == name);
        found.with_context(|| format!("{name} is neither a folder nor a case that `sigtag case list` shows{advice}"))
    }

    pub fn name(&self) -> String {
        let path = match self {
            Self::Shipped(path) => path.to_path_buf(),
            Self::OnDisk(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
        };
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// One of the folder's own files: a case reads nothing outside it.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let is_inside = Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        ensure!(is_inside, "{name} is outside the case's folder: copy it in, so that the case is self-contained");
        match self {
            Self::Shipped(path) => {
                CASES.get_file(path.join(name)).map(|file| file.contents().to_vec()).context("absent")
            }
            Self::OnDisk(path) => std::fs::read(path.join(name)).map_err(Into::into),
        }
        .with_context(|| format!("cannot read {self}/{name}"))
    }

    pub fn text(&self, name: &str) -> Result<String> {
        Ok(text_file::decode(&self.read(name)?).with_context(|| format!("cannot read {self}/{name}"))?.into())
    }

    pub fn case(&self) -> Result<Case> {
        let case = Case::parse(&self.text(CASE)?).map_err(|cause| anyhow!("{self}/{CASE}: {cause}"))?;
        Ok(Case { id: if case.id.is_empty() { self.name() } else { case.id }, ..case })
    }
}

impl std::fmt::Display for Folder {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Shipped(path) => write!(out, "{}", path.display()),
            Self::OnDisk(path) => write!(out, "{}", path.display().to_string().trim_end_matches('/')),
        }
    }
}

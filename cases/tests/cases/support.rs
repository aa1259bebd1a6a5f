//! Each shipped case is simulated once, for all the tests here.

use std::sync::{Arc, LazyLock};

use sigtag_cases::parallel::in_parallel;
use sigtag_cases::{Case, Folder, Run};
use sigtag_tagger::{Manifest, Settings};

pub static MANIFEST: LazyLock<Arc<Manifest>> = LazyLock::new(|| Arc::new(built_in()));

pub fn built_in() -> Manifest {
    Manifest::from_files(sigtag_tidb::catalogue()).unwrap()
}

pub static SHIPPED: LazyLock<Vec<(Case, Run)>> = LazyLock::new(|| {
    in_parallel(&Folder::shipped(), |folder| {
        let case = folder.case().unwrap();
        let run = Run::of(&case, folder, &MANIFEST, &Settings::default());
        (case, run.unwrap_or_else(|error| panic!("{folder}: {error:#}")))
    })
});

pub fn run(id: &str) -> &'static Run {
    &SHIPPED.iter().find(|(case, _)| case.id == id).expect("a shipped case").1
}

/// The built-in manifest with `text` over it.
pub fn candidate(text: &str) -> Arc<Manifest> {
    Arc::new(Manifest::extending([("candidate.yaml", text)], &[("tidb", sigtag_tidb::catalogue().collect())]).unwrap())
}

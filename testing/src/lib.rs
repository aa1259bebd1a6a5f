//! What the tests of several crates share.

mod conclusion;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use conclusion::honest_conclusion;

/// A path in the real telemetry, which is not in the repository but below `$SIGTAG_SHARED`, or else `../shared`.
/// `None`, said aloud, where it is absent.
pub fn shared(path: &str) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let path = std::env::var_os("SIGTAG_SHARED").map_or_else(beside, PathBuf::from).join(path);
    if !path.exists() {
        // The test harness would swallow `eprintln!`.
        _ = writeln!(std::io::stderr(), "SKIPPED: {} is absent", path.display());
    }
    path.exists().then_some(path)
}

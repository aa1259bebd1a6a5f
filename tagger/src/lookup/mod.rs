//! Looks up a window's records, in memory and in what was read back from files. A report's drill-downs and the
//! queries of `sigtag-evidence` are made of these same look-ups.

mod gaps;
mod lines;
mod statements;

use std::collections::BTreeMap;

use sigtag_proto::{SmolStr, Source, Window};

pub use self::gaps::{Gap, GapCode, gap, log_gap, source_gap, storage_gap};
pub use self::lines::{LogGroup, events, is_same_subject, log_lines};
pub use self::statements::{KindUsage, StatementUsage, is_same_digest, statement_records, top_statements};
use crate::records::{RecordSignal, StoredRecord};
use crate::snapshot::Snapshot;

/// What was read back from files for one question. The default is for a question to the memory alone.
#[derive(Debug, Default)]
pub struct Archived {
    /// The times that the files which were read cover, oldest first. A file alone answers for its time.
    pub spans: BTreeMap<Source, Vec<Window>>,
    /// Why some of a source's files were not read.
    pub unread: BTreeMap<Source, Gap>,
    /// Oldest first.
    pub records: BTreeMap<Source, Vec<StoredRecord>>,
    /// Redacted text by digest.
    pub statements: BTreeMap<SmolStr, String>,
}

impl Archived {
    pub fn spans(&self, source: Source) -> &[Window] {
        self.spans.get(&source).map_or(&[], Vec::as_slice)
    }
}

/// Which records a look-up is about.
#[derive(Default, Clone, Copy)]
pub struct Selection<'a> {
    pub node: Option<&'a str>,
    /// A statement's digest, or what a log line names.
    pub subject: Option<&'a str>,
    /// Only the records that this signal counts.
    pub signal: Option<RecordSignal<'a>>,
}

/// Whether some of the window's records have left the memory, so that only files can have them.
pub fn needs_files(cluster: &Snapshot, source: Source, window: Window) -> bool {
    cluster.records.buffer(source).gone.is_some_and(|gone| gone.overlaps(window))
}

/// The source's records in the window: those from files, then those in memory that no such file covers.
pub fn records<'a>(
    cluster: &'a Snapshot,
    archived: &'a Archived,
    source: Source,
    window: Window,
) -> impl Iterator<Item = &'a StoredRecord> + use<'a> {
    let spans = archived.spans(source);
    let held = cluster.records.buffer(source).within(window);
    let from_files = archived.records.get(&source).into_iter().flatten().filter(move |stored| window.holds(stored.at));
    from_files.chain(held.filter(|stored| !spans.iter().any(|span| span.holds(stored.at))))
}

//! Gathers every input into the spool. Files are taken in their order, whichever thread decoded them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sigtag_proto::Millis;
use sigtag_proto::decode;
use sigtag_proto::sink::Reason;

use super::files::{self, Input};
use super::progress::Progress;
use super::read::{Piece, Readers};
use super::spacing::Spacing;
use super::spool::{Merge, RUN_BYTES, Slice, Spool};
use super::subjects::{BySubject, Subjects};
use crate::config::Config;

const NOTHING_WANTED: &str =
    "the manifest reads none of these metrics; add `--manifest generic` to watch each as a gauge";

pub struct Gathered {
    pub subjects: Subjects,
    pub merge: Merge,
    pub spacing_seconds: Option<i64>,
    /// The first and the last time.
    pub span: (Millis, Millis),
}

pub fn read(paths: &[PathBuf], config: &Config, threads: usize, progress: &mut Progress) -> Result<Gathered> {
    let listing = Arc::new(files::list(paths)?);
    progress.begin_files(listing.inputs.iter().map(|input| input.bytes).sum());
    listing.failures.iter().for_each(|failure| progress.unreadable(failure));
    let is_unwanted = |(metric, _): (&str, _)| !config.manifest.reads_metric(metric.as_bytes());
    let (mut others, mut standard_errors) = (Vec::new(), Vec::new());
    for (number, input) in listing.inputs.iter().enumerate() {
        if input.is_beside_telemetry() {
            progress.counts.other_files += 1;
        } else if !input.is_named && input.saved_query().is_some_and(is_unwanted) {
            progress.counts.unwanted_files += 1;
        } else {
            (if input.is_standard_error() { &mut standard_errors } else { &mut others }).push((number, input));
            continue;
        }
        progress.file_done(input.bytes);
    }

    let threads = threads.min(others.len()).max(1);
    let (readers, is_alone) = (Readers::start(&listing, config, threads), listing.inputs.len() == 1);
    let mut store = Store {
        span: (Millis::MAX, Millis::MIN),
        numbers: vec![BySubject::default(); threads],
        run: Slice::with_room(RUN_BYTES),
        ..Store::default()
    };
    others.iter().for_each(|(number, _)| readers.order(*number, None));
    others.iter().try_for_each(|(_, input)| store.take_file(input, is_alone, &readers, progress))?;
    // A crash report has no time of its own, and is dated within the rest of the data, so it comes last.
    for (number, input) in standard_errors {
        let newest = if store.span.1 == Millis::MIN { Millis::MAX } else { store.span.1 };
        readers.order(number, input.written_at().map(|written_at| written_at.min(newest)));
        store.take_file(input, is_alone, &readers, progress)?;
    }

    if store.items == 0 {
        let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let any_unwanted = store.any_unwanted || progress.counts.unwanted_files > 0;
        let cause = if any_unwanted { NOTHING_WANTED } else { decode::EXPECTED_FILES };
        return Err(anyhow!("{}: nothing to replay: {cause}", paths.join(", ")));
    }
    store.put_topologies_first();
    store.sort_run();
    let Store { mut subjects, run, spool, spacing, span, .. } = store;
    subjects.assign_clusters(config, &listing.packages);
    Ok(Gathered { subjects, merge: spool.merge(run)?, spacing_seconds: spacing.usual_seconds(), span })
}

/// Everything that has been read so far.
#[derive(Default)]
struct Store {
    subjects: Subjects,
    /// For each reader, what its own numbers are among `subjects`.
    numbers: Vec<BySubject<u32>>,
    run: Slice,
    spool: Spool,
    spacing: Spacing,
    span: (Millis, Millis),
    items: usize,
    topologies: Slice,
    any_unwanted: bool,
}

impl Store {
    /// `is_alone` says that there is no other input.
    fn take_file(&mut self, input: &Input, is_alone: bool, readers: &Readers, progress: &mut Progress) -> Result<()> {
        let (mut next_piece, items_before, mut has_unwanted) = (readers.next_file(), self.items, false);
        let outcome = loop {
            let mut piece = next_piece();
            piece.rejections.iter().for_each(|rejection| progress.dropped(Some(&input.path), rejection, 1));
            progress.read(&piece.counts);
            has_unwanted |= piece.has_unwanted;
            let outcome = piece.outcome.take();
            self.take_piece(piece).context("cannot write a temporary file; set TMPDIR to a folder with room")?;
            if let Some(outcome) = outcome {
                break outcome;
            }
        };
        self.any_unwanted |= has_unwanted;
        let (shown, is_empty) = (input.path.display(), self.items == items_before);
        match outcome {
            Ok(()) if is_empty && has_unwanted => {
                ensure!(!(input.is_named && is_alone), "{shown}: {NOTHING_WANTED}");
                progress.counts.unwanted_files += 1;
            }
            Ok(()) => progress.counts.files += 1,
            // Damage costs only what follows it. Other faults leave the whole file in doubt.
            Err(fault) if input.is_named && (is_empty || fault.reason != Reason::Malformed) => {
                bail!("{shown}: {fault}")
            }
            Err(fault) if decode::is_unrecognised(&fault) && input.saved_query().is_none() => {
                progress.counts.other_files += 1
            }
            Err(fault) => progress.unreadable(&format!("{shown}: {fault}")),
        }
        progress.file_done(input.bytes);
        Ok(())
    }

    fn take_piece(&mut self, piece: Piece) -> std::io::Result<()> {
        let Piece { reader, new_places, new_series, items, topologies, .. } = piece;
        let BySubject { places, series } = &mut self.numbers[reader];
        places.extend(new_places.into_iter().map(|place| self.subjects.number_place(place)));
        series.extend(
            new_series.into_iter().map(|(labels, at)| self.subjects.number_series(labels, places[at as usize])),
        );
        for item in &topologies.items {
            self.topologies.push(item.at, places[item.subject as usize], topologies.content(item));
        }
        // A run ends at the same item however the pieces were cut.
        for item in &items.items {
            if self.run.size() >= RUN_BYTES {
                self.sort_run();
                self.spool.spill(&self.run)?;
                self.run.clear();
            }
            let item = self.run.push(item.at, *self.numbers[reader].of(item), items.content(item));
            *self.subjects.weights.of(&item) += item.size();
            self.span = (self.span.0.min(item.at), self.span.1.max(item.at));
        }
        self.items += items.items.len() + topologies.items.len();
        Ok(())
    }

    fn sort_run(&mut self) {
        self.run.sort();
        self.spacing.measure(&self.run, self.subjects.series.len());
    }

    /// A topology says which names mean one node, which must be known before the data that uses them.
    fn put_topologies_first(&mut self) {
        for item in &self.topologies.items {
            if self.span.0 > self.span.1 {
                self.span = (item.at, item.at);
            }
            let item = self.run.push(self.span.0, item.subject, self.topologies.content(item));
            *self.subjects.weights.of(&item) += item.size();
        }
    }
}

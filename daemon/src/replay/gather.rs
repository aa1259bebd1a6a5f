//! Gathers every input into the spool. Files are taken in their order, whichever thread decoded them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sigtag_formats::decode::FileError;
use sigtag_proto::{Reason, Timestamp, Window};
use sigtag_tidb::paths::SavedQuery;

use super::files::{self, InputFile};
use super::progress::ReplayProgress;
use super::read::{DecodedChunk, ReaderPool};
use super::spacing::Spacing;
use super::spool::{ItemBuffer, Merge, RUN_BYTES, Spool};
use super::subjects::{BySubject, Subjects};
use crate::config::Config;

const NOTHING_WANTED: &str =
    "the manifest reads none of these metrics; add `--manifest generic` to watch each as a gauge";

pub struct Gathered {
    pub subjects: Subjects,
    pub merge: Merge,
    pub spacing_seconds: Option<i64>,
    /// From the first item to the last.
    pub span: Window,
}

pub fn read(paths: &[PathBuf], config: &Config, threads: usize, progress: &mut ReplayProgress) -> Result<Gathered> {
    let listing = Arc::new(files::list(paths, &config.decoding)?);
    progress.bytes = listing.inputs.iter().map(|input| input.bytes).sum();
    listing.failures.iter().for_each(|failure| progress.unreadable(failure));
    let is_unwanted = |query: SavedQuery<'_>| !config.manifest.reads_metric(query.metric.as_bytes());
    let (mut others, mut standard_errors) = (Vec::new(), Vec::new());
    for (number, input) in listing.inputs.iter().enumerate() {
        if input.is_beside_telemetry() {
            progress.counts.other_files += 1;
            progress.file_done(input.bytes);
        } else if !input.is_named && input.saved_query().is_some_and(is_unwanted) {
            progress.counts.unwanted_files += 1;
            progress.file_done(input.bytes);
        } else if input.is_standard_error() {
            standard_errors.push((number, input));
        } else {
            others.push((number, input));
        }
    }

    let threads = threads.min(others.len()).max(1);
    let (readers, is_alone) = (ReaderPool::start(&listing, config, threads), listing.inputs.len() == 1);
    let mut gatherer = Gatherer {
        numbers: vec![BySubject::default(); threads],
        run: ItemBuffer::with_room(RUN_BYTES),
        ..Gatherer::default()
    };
    others.iter().for_each(|(number, _)| readers.order(*number, None));
    others.iter().try_for_each(|(_, input)| gatherer.take_file(input, is_alone, &readers, progress))?;
    // A crash report has no time of its own, and is dated within the rest of the data, so it comes last.
    for (number, input) in standard_errors {
        let newest = gatherer.span.map_or(Timestamp::MAX, |span| span.end).millis();
        readers.order(number, input.written_at().map(|written_at| written_at.min(newest)));
        gatherer.take_file(input, is_alone, &readers, progress)?;
    }

    gatherer.put_topologies_first();
    let Some(span) = gatherer.span else {
        let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let any_unwanted = gatherer.any_unwanted || progress.counts.unwanted_files > 0;
        let cause = if any_unwanted { NOTHING_WANTED } else { sigtag_tidb::EXPECTED_FILES };
        return Err(anyhow!("{}: nothing to replay: {cause}", paths.join(", ")));
    };
    gatherer.sort_run();
    let Gatherer { mut subjects, run, spool, spacing, .. } = gatherer;
    subjects.assign_clusters(config, &listing.diags);
    Ok(Gathered { subjects, merge: spool.merge(run)?, spacing_seconds: spacing.usual_seconds(), span })
}

/// Everything that has been read so far.
#[derive(Default)]
struct Gatherer {
    subjects: Subjects,
    /// For each reader, what its own numbers are among `subjects`.
    numbers: Vec<BySubject<u32>>,
    run: ItemBuffer,
    spool: Spool,
    spacing: Spacing,
    span: Option<Window>,
    items: usize,
    topologies: ItemBuffer,
    any_unwanted: bool,
}

impl Gatherer {
    /// `is_alone` says that there is no other input.
    fn take_file(
        &mut self,
        input: &InputFile,
        is_alone: bool,
        readers: &ReaderPool,
        progress: &mut ReplayProgress,
    ) -> Result<()> {
        let (mut next_chunk, items_before, mut has_unwanted) = (readers.next_file(), self.items, false);
        let outcome = loop {
            let mut chunk = next_chunk();
            chunk.rejections.iter().for_each(|rejection| progress.dropped(Some(&input.path), rejection, 1));
            progress.read(&chunk.counts);
            has_unwanted |= chunk.has_unwanted;
            let outcome = chunk.outcome.take();
            self.take_chunk(chunk).context("cannot write a temporary file; set TMPDIR to a folder with room")?;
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
            Err(FileError { rejection: fault, .. })
                if input.is_named && (is_empty || fault.reason != Reason::Malformed) =>
            {
                bail!("{shown}: {fault}")
            }
            Err(FileError { is_unrecognised: true, .. }) if input.saved_query().is_none() => {
                progress.counts.other_files += 1
            }
            Err(FileError { rejection: fault, .. }) => progress.unreadable(&format!("{shown}: {fault}")),
        }
        progress.file_done(input.bytes);
        Ok(())
    }

    fn take_chunk(&mut self, chunk: DecodedChunk) -> std::io::Result<()> {
        let DecodedChunk { reader, new_places, new_series, items, topologies, .. } = chunk;
        let BySubject { places, series } = &mut self.numbers[reader];
        places.extend(new_places.into_iter().map(|place| self.subjects.number_place(place)));
        series.extend(
            new_series.into_iter().map(|(labels, at)| self.subjects.number_series(labels, places[at as usize])),
        );
        for item in &topologies.items {
            self.topologies.push(item.at, places[item.subject as usize], topologies.content(item));
        }
        // A run ends at the same item however the chunks were cut.
        for item in &items.items {
            if self.run.size() >= RUN_BYTES {
                self.sort_run();
                self.spool.spill(&self.run)?;
                self.run.clear();
            }
            let item = self.run.push(item.at, *self.numbers[reader].of(item), items.content(item));
            *self.subjects.weights.of(&item) += item.size();
            let at = Window::at(Timestamp::from_millis(item.at));
            self.span = Some(self.span.map_or(at, |span| span.hull(at)));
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
            let start = self.span.get_or_insert(Window::at(Timestamp::from_millis(item.at))).start;
            let item = self.run.push(start.millis(), item.subject, self.topologies.content(item));
            *self.subjects.weights.of(&item) += item.size();
        }
    }
}

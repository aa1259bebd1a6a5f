//! Gathers every input into the spool. Files are taken in their order, whichever thread decoded them.

use std::num::NonZeroU8;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use sigtag_proto::{Reason, SECOND, Timestamp, Window};
use sigtag_tagger::{Engine, Settings};
use sigtag_tidb::paths::SavedQuery;

use super::files::{self, InputFile};
use super::progress::ReplayProgress;
use super::read::{DecodedChunk, ReaderPool};
use super::spacing::Spacing;
use super::spool::{ItemBuffer, Merge, RUN_BYTES, Spool};
use super::subjects::{BySubject, Subjects};
use crate::config::Config;

/// One thread sorts and merges for all the others, and cannot keep more of them busy.
const MOST_THREADS: usize = 8;
const NOTHING_WANTED: &str =
    "the manifest reads none of these metrics; add `--manifest generic` to watch each as a gauge";

/// The input, sorted and ready to be played.
pub struct Gathered {
    pub subjects: Subjects,
    pub merge: Merge,
    /// An engine without clusters, whose step suits the input.
    pub empty: Engine,
    pub threads: usize,
    pub progress: ReplayProgress,
}

pub fn read(paths: &[PathBuf], config: &Config, threads: Option<NonZeroU8>) -> Result<Gathered> {
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let (threads, mut progress) =
        (threads.map_or_else(cores, |threads| threads.get().into()), ReplayProgress::default());
    let listing = Arc::new(files::list(paths, &config.decoding)?);
    progress.bytes = listing.inputs.iter().map(|input| input.bytes).sum();
    listing.failures.iter().for_each(|failure| progress.unreadable(failure));
    let is_unwanted = |query: SavedQuery<'_>| !config.manifest.reads_metric(query.metric.as_bytes());
    let (mut others, mut standard_errors) = (Vec::new(), Vec::new());
    for (number, input) in listing.inputs.iter().enumerate() {
        if input.is_beside_telemetry() {
            progress.other_files += 1;
            progress.file_done(input.bytes);
        } else if !input.is_named && input.saved_query().is_some_and(is_unwanted) {
            progress.unwanted_files += 1;
            progress.file_done(input.bytes);
        } else if input.is_standard_error() {
            standard_errors.push((number, input));
        } else {
            others.push((number, input));
        }
    }

    let reader_count = threads.min(others.len()).max(1);
    let (readers, is_alone) = (ReaderPool::start(&listing, config, reader_count), listing.inputs.len() == 1);
    let (numbers, run) = (vec![BySubject::default(); reader_count], ItemBuffer::with_room(RUN_BYTES));
    let mut gatherer = Gatherer { numbers, run, ..Gatherer::default() };
    others.iter().for_each(|(number, _)| readers.order(*number, None));
    others.iter().try_for_each(|(_, input)| gatherer.take_file(input, is_alone, &readers, &mut progress))?;
    // A crash report has no time of its own, and is dated within the rest of the data, so it comes last.
    for (number, input) in standard_errors {
        let newest = gatherer.span.map_or(Timestamp::MAX, |span| span.end).millis();
        readers.order(number, input.written_at().map(|written_at| written_at.min(newest)));
        gatherer.take_file(input, is_alone, &readers, &mut progress)?;
    }

    gatherer.put_topologies_first();
    let Some(span) = gatherer.span else {
        let any_unwanted = gatherer.any_unwanted || progress.unwanted_files > 0;
        let cause = if any_unwanted { NOTHING_WANTED } else { sigtag_tidb::EXPECTED_FILES };
        bail!("{}: nothing to replay: {cause}", paths.iter().map(|path| path.display()).join(", "));
    };
    gatherer.sort_run();
    let Gatherer { mut subjects, run, spool, spacing, .. } = gatherer;
    subjects.assign_clusters(config, &listing.diags);
    progress.span = span;
    let (merge, step_seconds) = (spool.merge(run)?, step_seconds(config, spacing.usual_seconds())?);
    let empty = Engine::new(config.manifest.clone(), Settings { step_seconds, ..config.settings.clone() });
    Ok(Gathered { subjects, merge, empty, threads, progress })
}

/// The step that the user chose, or else one that follows the usual `spacing` of the samples.
fn step_seconds(config: &Config, spacing: Option<i64>) -> Result<i64> {
    let Some(usual) = spacing else { return Ok(config.settings.step_seconds) };
    ensure!(
        !config.is_tidb() || usual * SECOND <= sigtag_tidb::RATE_RANGE,
        "the samples are {usual} s apart, too far for any rate: export them at most 60 s apart, or use --manifest generic"
    );
    let finest = if config.manifest.is_generic() { 1 } else { config.settings.step_seconds };
    Ok(config.step.unwrap_or(usual.max(finest)))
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
        let (chunks, items_before, mut has_unwanted) = (readers.next_file(), self.items, false);
        let outcome = loop {
            let mut chunk = chunks.recv().expect("a reader finishes its file");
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
                progress.unwanted_files += 1;
            }
            Ok(()) => progress.files += 1,
            // Damage costs only what follows it. Other faults leave the whole file in doubt.
            Err(error) if input.is_named && (is_empty || error.rejection.reason != Reason::Malformed) => {
                bail!("{shown}: {}", error.rejection)
            }
            Err(error) if error.is_unrecognised && input.saved_query().is_none() => progress.other_files += 1,
            Err(error) => progress.unreadable(&format!("{shown}: {}", error.rejection)),
        }
        progress.file_done(input.bytes);
        Ok(())
    }

    fn take_chunk(&mut self, chunk: DecodedChunk) -> std::io::Result<()> {
        let DecodedChunk { reader, new_places, new_series, items, topologies, .. } = chunk;
        let BySubject { places, series } = &mut self.numbers[reader];
        places.extend(new_places.into_iter().map(|place| self.subjects.number_place(place)));
        for (labels, place) in new_series {
            series.push(self.subjects.number_series(labels, places[place as usize]));
        }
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

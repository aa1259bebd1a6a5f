//! Gathers every input into the spool. Files are taken in their order, whichever thread decoded them.

use std::num::NonZeroU8;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::{Either, Itertools};
use sigtag_formats::decode::{FileError, FileFault};
use sigtag_proto::{Millis, Origin, Payload, Reason, SECOND, Source, Timestamp, Window};
use sigtag_tagger::promql::LONGEST_INTERVAL;
use sigtag_tagger::{Engine, Redactor, Settings};
use sigtag_tidb::paths::SavedQuery;

use super::dating::{self, Dated, Lives, Undated};
use super::files::{self, InputFile, Listing};
use super::progress::{ItemCounts, ReplayProgress};
use super::read::{DecodedChunk, ReaderPool, encode};
use super::spacing::Spacing;
use super::spool::{Content, ItemBuffer, Merge, RUN_BYTES, Spool};
use super::subjects::{BySubject, ItemOrigin, Subjects};
use super::unread::Lack;
use super::zones;
use crate::config::Config;

/// One thread sorts and merges for all the others, and cannot keep more of them busy.
const MOST_THREADS: usize = 8;
const NOTHING_WANTED: &str =
    "the manifest reads none of these metrics; add `--manifest generic` to watch each as a gauge";
const NOTHING_DATED: &str = "its crash reports are undated; add the log of their node, whose starts can date them";
const UTC_ASSUMED: &str = "its times name no zone and were read as UTC; if they are local, give --timezone";
const UTC_DOUBTFUL: &str =
    "left out: its times name no zone, and read as UTC it ends outside the other data; give --timezone";
const KILL_IN_DOUBT: &str = "a kill's time names no zone, and some zone puts it among the other data; give --timezone";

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
    let mut listing = files::list(paths, &config.decoding)?;
    zones::compare_logs(&mut listing, config);
    let listing = Arc::new(listing);
    progress.bytes = listing.inputs.iter().map(|input| input.bytes).sum();
    let is_unwanted = |query: SavedQuery<'_>| !config.manifest.reads_metric(query.metric.as_bytes());
    let mut wanted = Vec::new();
    for (number, input) in listing.inputs.iter().enumerate() {
        if input.is_beside_telemetry() {
            progress.other_files += 1;
            progress.file_done(input.bytes);
        } else if !input.is_named && input.saved_query().is_some_and(is_unwanted) {
            progress.unwanted_files += 1;
            progress.file_done(input.bytes);
        } else {
            wanted.push((number, input));
        }
    }

    let reader_count = threads.min(wanted.len()).max(1);
    let readers = ReaderPool::start(&listing, config, reader_count);
    let (numbers, run) = (vec![BySubject::default(); reader_count], ItemBuffer::with_room(RUN_BYTES));
    let mut gatherer = Gatherer { numbers, run, ..Gatherer::default() };
    // Only the other data can show whether UTC suits a log that has no zone, so they are read first.
    let (zoneless, others): (Vec<_>, Vec<_>) =
        wanted.into_iter().partition_map(|(number, input)| match zones::times_without_zone(input) {
            Some(times) => Either::Left((number, times)),
            None => Either::Right(number),
        });
    gatherer.take_files(&others, &listing, config, &readers, &mut progress)?;
    let in_utc = gatherer.leave_out_doubtful(zoneless, &listing, config, &mut progress);
    gatherer.take_files(&in_utc, &listing, config, &readers, &mut progress)?;

    gatherer.date_crashes(&listing, config, &mut progress);
    gatherer.put_topologies_first();
    let Some(span) = gatherer.span else {
        let cause = match () {
            () if !gatherer.undated.is_empty() => NOTHING_DATED,
            () if gatherer.any_unwanted || progress.unwanted_files > 0 => NOTHING_WANTED,
            () if listing.inputs.iter().all(|input| input.bytes == 0 && !input.is_named) => {
                "its files are empty, or it has none"
            }
            () => sigtag_tidb::EXPECTED_FILES,
        };
        bail!("{}: nothing to replay: {cause}", paths.iter().map(|path| path.display()).join(", "));
    };
    gatherer.assign_clusters(&listing, config, span);
    gatherer.sort_run();
    let Gatherer { subjects, run, spool, spacing, .. } = gatherer;
    progress.span = span;
    let (merge, step_seconds) = (spool.merge(run)?, step_seconds(config, spacing.usual_seconds())?);
    let empty = Engine::new(config.manifest.clone(), Settings { step_seconds, ..config.settings.clone() });
    Ok(Gathered { subjects, merge, empty, threads, progress })
}

/// The step that the user chose, or else one that follows the usual `spacing` of the samples.
fn step_seconds(config: &Config, spacing: Option<i64>) -> Result<i64> {
    let Some(usual) = spacing else { return Ok(config.settings.step_seconds) };
    if config.is_tidb() {
        ensure!(
            usual * SECOND <= LONGEST_INTERVAL,
            "the samples are {usual} s apart, too far for any rate: export them at most 5 min apart, or use --manifest generic"
        );
        // Its tags are tuned to the usual step, and rates follow the scrapes at any.
        return Ok(config.settings.step_seconds);
    }
    let finest = if config.manifest.is_generic() { 1 } else { config.settings.step_seconds };
    Ok(config.step.unwrap_or(usual.max(finest)))
}

/// Everything that has been read so far.
#[derive(Default)]
struct Gatherer<'a> {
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
    lives: Lives,
    undated: Vec<(&'a InputFile, Undated)>,
    lacks: Vec<Lack>,
}

impl<'a> Gatherer<'a> {
    /// `numbers` are positions in the listing.
    fn take_files(
        &mut self,
        numbers: &[usize],
        listing: &'a Listing,
        config: &Config,
        readers: &ReaderPool,
        progress: &mut ReplayProgress,
    ) -> Result<()> {
        numbers.iter().for_each(|number| readers.order(*number));
        numbers
            .iter()
            .try_for_each(|number| self.take_file(&listing.inputs[*number], listing, config, readers, progress))
    }

    /// Of the logs that have no zone, each with its times, gives those that may be read as UTC.
    fn leave_out_doubtful(
        &mut self,
        logs: Vec<(usize, (Millis, Millis))>,
        listing: &Listing,
        config: &Config,
        progress: &mut ReplayProgress,
    ) -> Vec<usize> {
        let mut kept = Vec::new();
        for (number, times) in logs {
            let input = &listing.inputs[number];
            if self.span.is_some_and(|span| zones::is_utc_doubtful(times, span)) {
                progress.unreadable(&format!("{}: {UTC_DOUBTFUL}", input.path.display()));
                progress.file_done(input.bytes);
                self.lacks.extend(Lack::of_zone(input, &listing.diags, &config.manifest.components));
            } else {
                progress.fault(&format!("{}: {UTC_ASSUMED}", input.path.display()));
                kept.push(number);
            }
        }
        kept
    }

    fn take_file(
        &mut self,
        input: &'a InputFile,
        listing: &Listing,
        config: &Config,
        readers: &ReaderPool,
        progress: &mut ReplayProgress,
    ) -> Result<()> {
        let (chunks, items_before, mut has_unwanted) = (readers.next_file(), self.items, false);
        let (mut has_trouble, lacks_before) = (false, self.lacks.len());
        let outcome = loop {
            let mut chunk = chunks.recv().expect("a reader finishes its file");
            chunk.rejections.iter().for_each(|rejection| progress.dropped(Some(&input.path), rejection, 1));
            progress.read(&chunk.counts);
            has_unwanted |= chunk.has_unwanted;
            has_trouble |= chunk.has_trouble && input.saved_query().is_some();
            let outcome = chunk.outcome.take();
            self.take_chunk(input, chunk).context("cannot write a temporary file; set TMPDIR to a folder with room")?;
            if let Some(outcome) = outcome {
                break outcome;
            }
        };
        self.any_unwanted |= has_unwanted;
        let (shown, is_empty) = (input.path.display(), self.items == items_before);
        let is_alone = listing.inputs.len() == 1;
        let fault = outcome.as_ref().err().map(|error| error.fault).or(has_trouble.then_some(FileFault::SavedError));
        let lack = fault.and_then(|fault| Lack::of_file(input, fault, &listing.diags, &config.manifest.components));
        match outcome {
            Ok(()) if is_empty && has_unwanted => {
                ensure!(!(input.is_named && is_alone), "{shown}: {NOTHING_WANTED}");
                progress.unwanted_files += 1;
            }
            Ok(()) => progress.files += 1,
            Err(FileError { fault: FileFault::NothingToKeep, .. }) if !is_alone => progress.other_files += 1,
            // Damage costs only what follows it. Other faults leave the whole file in doubt.
            Err(error) if input.is_named && (is_empty || error.rejection.reason != Reason::Malformed) => {
                bail!("{shown}: {}", error.rejection)
            }
            Err(error) if lack.is_none() && error.fault != FileFault::Damaged => progress.other_files += 1,
            Err(error) => progress.unreadable(&format!("{shown}: {}", error.rejection)),
        }
        // What the whole file lacks includes what its bad items of that source do.
        let is_included = |item: &mut Lack| lack.as_ref().is_some_and(|file| file.unread.source == item.unread.source);
        self.lacks.extract_if(lacks_before.., is_included).for_each(drop);
        self.lacks.extend(lack);
        progress.file_done(input.bytes);
        Ok(())
    }

    fn take_chunk(&mut self, input: &'a InputFile, chunk: DecodedChunk) -> std::io::Result<()> {
        let DecodedChunk { reader, new_places, new_series, items, topologies, marks, undated, lacks, .. } = chunk;
        self.lacks.extend(lacks);
        let BySubject { places, series } = &mut self.numbers[reader];
        places.extend(new_places.into_iter().map(|place| self.subjects.number_place(place)));
        for (labels, place) in new_series {
            series.push(self.subjects.number_series(labels, places[place as usize]));
        }
        marks.into_iter().for_each(|(place, at, mark)| self.lives.note(places[place as usize], at, mark));
        self.undated
            .extend(undated.into_iter().map(|item| (input, Undated { place: places[item.place as usize], ..item })));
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

    fn push(&mut self, at: Millis, place: u32, encoded: &[u8]) {
        let item = self.run.push(at, place, Content::Bytes(encoded));
        *self.subjects.weights.of(&item) += item.size();
    }

    fn date_crashes(&mut self, listing: &Listing, config: &Config, progress: &mut ReplayProgress) {
        let of_kills = || dating::span_of_kills(&self.undated, &config.decoding.zone);
        self.span = self.span.or_else(of_kills);
        let Some(span) = self.span else { return };
        let undated = std::mem::take(&mut self.undated);
        let dates = self.lives.date(&undated, &self.subjects.places, span, &config.decoding.zone);
        for ((input, item), dated) in undated.into_iter().zip(dates) {
            let end = input.diag.and_then(|index| listing.diags[index].end).unwrap_or(Millis::MAX);
            match dated {
                Dated::At { at, place } if at <= end => {
                    item.lines.iter().for_each(|line| self.push(at, place, line));
                    self.span = self.span.map(|span| span.hull(Window::at(Timestamp::from_millis(at))));
                }
                Dated::At { .. } => progress.read(&ItemCounts { after_end: 1, ..ItemCounts::default() }),
                Dated::Outside => progress.other_kills += 1,
                Dated::Unknown => {
                    progress.undated += 1;
                    if input.is_zone_guessed && item.written().is_some() {
                        progress.fault(&format!("{}: {KILL_IN_DOUBT}", input.path.display()));
                    }
                    self.lacks.push(Lack::of_crash(self.subjects.places[item.place as usize].clone(), item.excerpt));
                }
            }
        }
    }

    /// Gives every place its cluster, and tells each cluster what it lacks. A file that belongs to none of them may
    /// have been about any.
    fn assign_clusters(&mut self, listing: &Listing, config: &Config, span: Window) {
        let mut lacks = std::mem::take(&mut self.lacks);
        let sources = config.manifest.sources();
        lacks.retain(|lack| sources.contains(&lack.unread.source));
        let places: Vec<_> = lacks.iter().map(|lack| self.subjects.number_place(lack.place.clone())).collect();
        self.subjects.assign_clusters(config, &listing.diags);
        let clusters = self.subjects.cluster_weights(config.cluster_labels()).into_keys();
        let clusters: Vec<_> = clusters.map(|cluster| cluster.map(String::from)).collect();
        let mut redactor = Redactor::new(config.manifest.clone());
        for (Lack { place: stated, from, mut unread }, place) in lacks.into_iter().zip(places) {
            // Series name their own clusters, so those that were lost need not be of the one that logs fall back on.
            let is_of_any =
                unread.source == Source::Metrics && stated.origin.cluster.is_none() && stated.diag.is_none();
            unread.until = unread.until.min(span.end.millis());
            let notice =
                redactor.record(from, Payload::Unread(unread), place.into()).expect("only records are refused");
            let ItemOrigin { origin, diag } = self.subjects.places[place as usize].clone();
            let is_placed = !is_of_any && clusters.contains(&origin.cluster);
            for cluster in clusters.iter().filter(|cluster| !is_placed || **cluster == origin.cluster) {
                let origin = Origin { cluster: cluster.clone(), ..origin.clone() };
                let place = self.subjects.number_place(ItemOrigin { origin, diag });
                self.push(from.clamp(span.start.millis(), span.end.millis()), place, &encode(&notice, Vec::new()));
            }
        }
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

//! Decodes every input into the spool, and later hands the spool's items to the router as if they had just been read.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::decode::{self, Decoder};
use sigtag_proto::labels::{Labels, SeriesId};
use sigtag_proto::record::Record;
use sigtag_proto::sink::{LogLine, Origin, Reason, Rejection, SeriesSlot, Sink};
use sigtag_proto::vocabulary::Level;
use sigtag_tagger::Router;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::files::{self, Input, Package};
use super::progress::Progress;
use super::spacing::Spacing;
use super::spool::{Content, Item, Merge, RUN_BYTES, Slice, Spool};
use crate::config::Config;

/// The years 1971 to 2199. Earlier times are nearly always offsets from some start.
const PLAUSIBLE_TIMES: std::ops::Range<Millis> = 31_536_000_000..7_258_118_400_000;

pub struct Gathered {
    pub subjects: Subjects,
    pub merge: Merge,
    pub spacing_seconds: Option<i64>,
    /// The first and the last time.
    pub span: (Millis, Millis),
}

/// What the numbers in the spool's items stand for.
#[derive(Default)]
pub struct Subjects {
    /// Each series' labels and place.
    series: Vec<(Labels, u32)>,
    places: Vec<Place>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Place {
    origin: Origin,
    package: Option<usize>,
}

#[derive(Serialize, Deserialize)]
enum Spooled<'a> {
    Log { level: Level, message: &'a str, fields: &'a str },
    Record(Record),
}

pub fn read(paths: &[PathBuf], config: &Config, router: &mut Router, progress: &mut Progress) -> Result<Gathered> {
    let mut decoder = Decoder::new(config.decoding.clone());
    let listing = files::list(paths)?;
    progress.begin_files(listing.inputs.iter().map(|input| input.bytes).sum());
    listing.failures.iter().for_each(|failure| progress.unreadable(failure));
    let mut store = Store { span: (Millis::MAX, Millis::MIN), ..Store::default() };
    let (mut filter, mut any_unwanted) = (router.intake(&Origin::default()), false);
    // A crash report has no time of its own, and is dated within the rest of the data, so it comes last.
    let (standard_errors, others): (Vec<_>, Vec<_>) =
        listing.inputs.iter().partition(|input| input.is_standard_error());
    for input in others.into_iter().chain(standard_errors) {
        let shown = input.path.display();
        if let Some(written_at) = input.written_at().filter(|_| input.is_standard_error()) {
            let newest = store.run.items.iter().map(|item| item.at).fold(store.span.1, Millis::max);
            decoder.assume_time(if newest == Millis::MIN { written_at } else { written_at.min(newest) });
        }
        if input.is_beside_telemetry() {
            progress.counts.other_files += 1;
        } else if !input.is_named && input.saved_query().is_some_and(|(metric, _)| !filter.wants(metric.as_bytes())) {
            progress.counts.unwanted_files += 1;
        } else {
            let (origin, log_name) = input.origin(&listing.packages);
            let place = Place { origin, package: input.package };
            let (number, items_before) = (store.place(&place), store.items);
            let package = input.package.map(|index| &listing.packages[index]);
            let mut sink = FileSink {
                store: &mut store,
                filter: &mut filter,
                progress,
                path: &input.path,
                place: (place, number),
                package,
                log_name,
                last_log: None,
                has_unwanted: false,
            };
            let outcome = decode_file(input, &mut decoder, &mut sink);
            let (has_unwanted, is_empty) = (sink.has_unwanted, store.items == items_before);
            store
                .failure
                .take()
                .map_or(Ok(()), Err)
                .context("cannot write a temporary file; set TMPDIR to a folder with room")?;
            any_unwanted |= has_unwanted;
            match outcome {
                Ok(()) if is_empty && has_unwanted => {
                    ensure!(!input.is_named || listing.inputs.len() > 1, "{shown}: {NOTHING_WANTED}");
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
        }
        progress.file_done(input.bytes);
    }
    if store.items == 0 {
        let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let cause =
            if any_unwanted || progress.counts.unwanted_files > 0 { NOTHING_WANTED } else { decode::EXPECTED_FILES };
        return Err(anyhow!("{}: nothing to replay: {cause}", paths.join(", ")));
    }
    store.sort_run();
    store.put_topologies_first();
    let Store { mut subjects, run, spool, spacing, span, .. } = store;
    subjects.assign_clusters(config, &listing.packages);
    Ok(Gathered { subjects, merge: spool.merge(run)?, spacing_seconds: spacing.usual_seconds(), span })
}

const NOTHING_WANTED: &str =
    "the manifest reads none of these metrics; add `--manifest generic` to watch each as a gauge";

fn decode_file(input: &Input, decoder: &mut Decoder, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let file: Box<dyn Read> = match input.path.as_os_str() == "-" {
        true => Box::new(io::stdin().lock()),
        false => Box::new(File::open(&input.path).map_err(|error| Rejection::new(Reason::Malformed, error))?),
    };
    decoder.file_with(file, &input.hints(), sink)
}

/// Everything that has been read so far.
#[derive(Default)]
struct Store {
    subjects: Subjects,
    /// By the hash of a decoder's key.
    series_numbers: HashMap<u128, u32>,
    distinct_series: HashMap<(SeriesId, u32), u32>,
    place_numbers: HashMap<Place, u32>,
    run: Slice,
    spool: Spool,
    spacing: Spacing,
    span: (Millis, Millis),
    items: u64,
    encoded: Vec<u8>,
    /// Each with its time and place.
    topologies: Vec<(Millis, u32, Record)>,
    failure: Option<io::Error>,
}

impl Store {
    fn place(&mut self, place: &Place) -> u32 {
        let places = &mut self.subjects.places;
        *self.place_numbers.entry(place.clone()).or_insert_with(|| {
            places.push(place.clone());
            places.len() as u32 - 1
        })
    }

    fn sort_run(&mut self) {
        self.run.sort();
        self.spacing.measure(&self.run, self.subjects.series.len());
        if let Some((first, last)) = self.run.items.first().zip(self.run.items.last()) {
            self.span = (self.span.0.min(first.at), self.span.1.max(last.at));
        }
    }

    /// A topology says which names mean one node, which must be known before the data that uses them.
    fn put_topologies_first(&mut self) {
        for (at, place, topology) in std::mem::take(&mut self.topologies) {
            let encoded = postcard::to_stdvec(&Spooled::Record(topology)).expect("records have known lengths");
            if self.span.0 > self.span.1 {
                self.span = (at, at);
            }
            self.run.push(self.span.0, place, Content::Bytes(&encoded));
        }
        self.run.sort();
    }

    #[inline]
    fn push(&mut self, at: Millis, subject: u32, content: Content<'_>) {
        if self.run.size() >= RUN_BYTES {
            self.sort_run();
            self.failure = self.failure.take().or_else(|| self.spool.spill(&self.run).err());
            self.run.clear();
        }
        self.run.push(at, subject, content);
        self.items += 1;
    }
}

/// Receives one file.
struct FileSink<'a> {
    store: &'a mut Store,
    /// Says which metrics the manifest reads.
    filter: &'a mut dyn Sink,
    progress: &'a mut Progress,
    path: &'a Path,
    /// What the path says, and its number.
    place: (Place, u32),
    package: Option<&'a Package>,
    /// The instance of logs that name none, in a file whose path names none.
    log_name: Option<String>,
    last_log: Option<(Origin, u32)>,
    has_unwanted: bool,
}

impl FileSink<'_> {
    /// The data's own word comes before the path's.
    fn locate(&mut self, own: &Origin, needs_node: bool) -> u32 {
        let Place { origin: path, package } = &self.place.0;
        let fallback = path.instance.as_ref().or(self.log_name.as_ref().filter(|_| needs_node));
        let origin = Origin {
            cluster: own.cluster.clone().filter(|cluster| self.package.is_none_or(|package| package.name != *cluster)),
            component: own.component.or(path.component.filter(|_| own.instance.is_none())),
            instance: own.instance.as_ref().or(fallback).cloned(),
        };
        self.store.place(&Place { origin, package: *package })
    }

    #[inline]
    fn is_plausible(&mut self, at: Millis) -> bool {
        let is_plausible = PLAUSIBLE_TIMES.contains(&at);
        if !is_plausible {
            self.reject(Rejection::new(
                Reason::BadTime,
                "a time is before 1971 or after 2199; write dates or Unix times, not offsets",
            ));
        }
        is_plausible
    }

    fn spool(&mut self, at: Millis, place: u32, spooled: &Spooled<'_>) {
        // Logs are copied after the metrics were queried. Their last minutes would look like an outage of metrics.
        if self.package.and_then(|package| package.end).is_some_and(|end| at > end) {
            self.progress.counts.after_end += 1;
        } else if self.is_plausible(at) {
            let encoded = postcard::to_extend(spooled, std::mem::take(&mut self.store.encoded));
            let mut encoded = encoded.expect("records have known lengths");
            self.store.push(at, place, Content::Bytes(&encoded));
            encoded.clear();
            self.store.encoded = encoded;
        }
    }

    fn series_key(&self, key: &[u8]) -> u128 {
        xxh3_128_with_seed(key, self.place.1.into())
    }
}

impl Sink for FileSink<'_> {
    fn wants(&mut self, metric: &[u8]) -> bool {
        let is_wanted = self.filter.wants(metric);
        self.has_unwanted |= !is_wanted;
        is_wanted
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.store.series_numbers.get(&self.series_key(key)).copied().map(SeriesSlot)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        // A scraped series says itself what it is, whatever its file is called.
        let place = match labels.get("job").and(labels.get("instance")) {
            Some(_) => self.store.place(&Place { origin: Origin::default(), package: self.place.0.package }),
            None => self.place.1,
        };
        // One series may be spread over files that spell it differently, and its spacing is that of the whole.
        let series = &mut self.store.subjects.series;
        let number = *self.store.distinct_series.entry((labels.id(), place)).or_insert_with(|| {
            series.push((labels, place));
            series.len() as u32 - 1
        });
        self.store.series_numbers.insert(self.series_key(key), number);
        SeriesSlot(number)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        if self.is_plausible(at) {
            self.progress.counts.samples += 1;
            self.store.push(at, series.0, Content::Sample(value));
            self.progress.read_one();
        }
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        let place = match &self.last_log {
            Some((last, place)) if last == origin => *place,
            _ => {
                let place = self.locate(origin, true);
                self.last_log.insert((origin.clone(), place)).1
            }
        };
        self.progress.counts.log_lines += 1;
        self.spool(line.at, place, &Spooled::Log { level: line.level, message: &line.message, fields: &line.fields });
        self.progress.read_one();
    }

    fn record(&mut self, origin: &Origin, at: Millis, record: Record) {
        let place = self.locate(origin, matches!(record, Record::SlowQuery(_)));
        self.progress.counts.records += 1;
        if matches!(record, Record::Topology(_)) && self.is_plausible(at) {
            self.store.items += 1;
            return self.store.topologies.push((at, place, record));
        }
        self.spool(at, place, &Spooled::Record(record));
    }

    fn reject(&mut self, rejection: Rejection) {
        self.progress.dropped(Some(self.path), &rejection, 1);
    }
}

impl Subjects {
    /// Gives a cluster to the places that name none.
    fn assign_clusters(&mut self, config: &Config, packages: &[Package]) {
        let mut labelled = vec![BTreeSet::new(); packages.len()];
        for (labels, place) in &self.series {
            if let Some(package) = self.places[*place as usize].package {
                labelled[package].extend(config.settings.cluster_labels.iter().find_map(|name| labels.get(name)));
            }
        }
        // A package's logs belong with its metrics, whatever name Prometheus gave the cluster.
        let of_package = |index: usize| match labelled[index].first() {
            Some(only) if labelled[index].len() == 1 => *only,
            _ => packages[index].name.as_str(),
        };
        for Place { origin, package } in self.places.iter_mut().filter(|place| place.origin.cluster.is_none()) {
            origin.cluster =
                Some(config.cluster.as_deref().or(package.map(of_package)).unwrap_or("default").to_owned());
        }
    }

    fn place(&self, item: &Item) -> u32 {
        if item.is_sample() { self.series[item.subject as usize].1 } else { item.subject }
    }

    pub fn route(&self, slice: &mut Slice, router: &mut Router) {
        slice.items.sort_by_key(|item| (self.place(item), if item.is_sample() { 0 } else { item.at }));
        for items in slice.items.chunk_by(|left, right| self.place(left) == self.place(right)) {
            let mut intake = router.intake(&self.places[self.place(&items[0]) as usize].origin);
            for item in items {
                match slice.content(item) {
                    Content::Sample(value) => {
                        let key = item.subject.to_le_bytes();
                        let labels = || self.series[item.subject as usize].0.clone();
                        let slot = intake.known(&key).unwrap_or_else(|| intake.declare(&key, labels()));
                        intake.sample(slot, item.at, value);
                    }
                    Content::Bytes(bytes) => match postcard::from_bytes(bytes).expect("this process encoded it") {
                        Spooled::Log { level, message, fields } => {
                            let (message, fields) = (Cow::Borrowed(message), Cow::Borrowed(fields));
                            intake.log(&Origin::default(), &LogLine { at: item.at, level, message, fields });
                        }
                        Spooled::Record(record) => intake.record(&Origin::default(), item.at, record),
                    },
                }
            }
        }
    }
}

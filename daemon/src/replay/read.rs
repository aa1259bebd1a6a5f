//! Decodes and redacts files on several threads, and hands them over in order, piece by piece.
//!
//! No text of the user's leaves these threads unredacted, so none can reach the spool's temporary file.

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use sigtag_proto::Millis;
use sigtag_proto::decode::Decoder;
use sigtag_proto::labels::Labels;
use sigtag_proto::record::Record;
use sigtag_proto::sink::{LogLine, Origin, Reason, Rejection, SeriesSlot, Sink};
use sigtag_proto::vocabulary::Component;
use sigtag_tagger::{Manifest, Redacted, Redactor, record_component};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::files::{Input, Listing, Package};
use super::progress::Items;
use super::spool::{Content, Slice};
use super::subjects::Place;
use crate::config::Config;

/// The years 1971 to 2199. Earlier times are nearly always offsets from some start.
const PLAUSIBLE_TIMES: std::ops::Range<Millis> = 31_536_000_000..7_258_118_400_000;
const PIECE_BYTES: usize = 128 << 10;
const PIECE_REJECTIONS: usize = 1024;
/// How far one reader may run ahead of the file that is being gathered.
const PIECES_AHEAD: usize = 256;

/// A part of one file. Each reader numbers the places and series that it meets, from 0.
#[derive(Default)]
pub struct Piece {
    pub reader: usize,
    pub new_places: Vec<Place>,
    /// Each with its place.
    pub new_series: Vec<(Labels, u32)>,
    pub items: Slice,
    pub topologies: Slice,
    pub counts: Items,
    pub rejections: Vec<Rejection>,
    /// Whether the file has metrics that the manifest does not read.
    pub has_unwanted: bool,
    /// In the file's last piece.
    pub outcome: Option<Result<(), Rejection>>,
}

struct Job {
    /// Its position in the listing.
    input: usize,
    assumed_time: Option<Millis>,
}

/// Its threads end when it is dropped, without being waited for: one of them may be reading stdin.
pub struct Readers {
    jobs: Sender<Job>,
    /// The reader that took each job.
    takers: Receiver<usize>,
    pieces: Vec<Receiver<Piece>>,
}

impl Readers {
    pub fn start(listing: &Arc<Listing>, config: &Config, threads: usize) -> Self {
        let ((jobs, queue), (taker, takers)) = (mpsc::channel::<Job>(), mpsc::channel());
        let queue = Arc::new(Mutex::new(queue));
        let start = |number| {
            let (sender, pieces) = mpsc::sync_channel(PIECES_AHEAD);
            let (listing, queue, taker) = (listing.clone(), queue.clone(), taker.clone());
            let (options, manifest) = (config.decoding.clone(), config.manifest.clone());
            std::thread::spawn(move || {
                let (mut decoder, mut reader) = (Decoder::new(options), Reader::new(number, manifest, sender));
                // The lock is held until the taker is known, which keeps takers in the order of their jobs.
                let take =
                    || queue.lock().ok().and_then(|queue| queue.recv().ok().filter(|_| taker.send(number).is_ok()));
                while let Some(Job { input, assumed_time }) = take() {
                    assumed_time.inspect(|&at| decoder.assume_time(at));
                    reader.read(&listing.inputs[input], &listing.packages, &mut decoder);
                }
            });
            pieces
        };
        Self { pieces: (0..threads).map(start).collect(), jobs, takers }
    }

    /// `assumed_time` dates a crash report that has no time near it.
    pub fn order(&self, input: usize, assumed_time: Option<Millis>) {
        self.jobs.send(Job { input, assumed_time }).expect("the readers run");
    }

    /// The pieces of the next file that was ordered. The caller stops at the one with an outcome.
    pub fn next_file(&self) -> impl FnMut() -> Piece {
        let pieces = &self.pieces[self.takers.recv().expect("the readers run")];
        || pieces.recv().expect("a reader finishes its file")
    }
}

/// What one thread keeps from file to file.
struct Reader {
    manifest: Arc<Manifest>,
    redactor: Redactor,
    places: HashMap<Place, u32>,
    /// By the hash of a decoder's key.
    series: HashMap<u128, u32>,
    piece: Piece,
    pieces: SyncSender<Piece>,
    encoded: Vec<u8>,
}

impl Reader {
    fn new(number: usize, manifest: Arc<Manifest>, pieces: SyncSender<Piece>) -> Self {
        Self {
            redactor: Redactor::new(manifest.clone()),
            manifest,
            places: HashMap::new(),
            series: HashMap::new(),
            piece: Piece { reader: number, ..Piece::default() },
            pieces,
            encoded: Vec::new(),
        }
    }

    fn read(&mut self, input: &Input, packages: &[Package], decoder: &mut Decoder) {
        let (origin, log_name) = input.origin(packages);
        let place = Place { origin, package: input.package };
        let (number, package) = (self.place(&place), input.package.map(|index| &packages[index]));
        let mut sink = FileSink { reader: self, place, number, package, log_name, last: None };
        let outcome = open(input).and_then(|file| decoder.file_with(file, &input.hints(), &mut sink));
        self.piece.outcome = Some(outcome);
        self.send();
    }

    fn place(&mut self, place: &Place) -> u32 {
        let next = self.places.len() as u32;
        *self.places.entry(place.clone()).or_insert_with(|| {
            self.piece.new_places.push(place.clone());
            next
        })
    }

    #[inline]
    fn push(&mut self, at: Millis, subject: u32, content: Content<'_>) {
        self.piece.items.push(at, subject, content);
        if self.piece.items.size() >= PIECE_BYTES {
            self.send();
        }
    }

    fn send(&mut self) {
        let next = Piece { reader: self.piece.reader, ..Piece::default() };
        // Nobody listens once the replay has failed.
        self.pieces.send(std::mem::replace(&mut self.piece, next)).ok();
    }
}

fn open(input: &Input) -> Result<Box<dyn Read>, Rejection> {
    Ok(match input.path.as_os_str() == "-" {
        true => Box::new(io::stdin().lock()),
        false => Box::new(File::open(&input.path).map_err(|error| Rejection::new(Reason::Malformed, error))?),
    })
}

/// Receives one file.
struct FileSink<'a> {
    reader: &'a mut Reader,
    /// What the path says, and its number.
    place: Place,
    number: u32,
    package: Option<&'a Package>,
    /// The instance of logs that name none, in a file whose path names none.
    log_name: Option<String>,
    /// The last question to [`Self::locate`], and its answer.
    last: Option<(Origin, bool, (u32, Component))>,
}

impl FileSink<'_> {
    /// The data's own word comes before the path's.
    fn locate(&mut self, own: &Origin, needs_node: bool) -> (u32, Component) {
        if let Some((.., found)) = self.last.as_ref().filter(|last| last.0 == *own && last.1 == needs_node) {
            return *found;
        }
        let Place { origin: path, package } = &self.place;
        let fallback = path.instance.as_ref().or(self.log_name.as_ref().filter(|_| needs_node));
        let origin = Origin {
            cluster: own.cluster.clone().filter(|cluster| self.package.is_none_or(|package| package.name != *cluster)),
            component: own.component.or(path.component.filter(|_| own.instance.is_none())),
            instance: own.instance.as_ref().or(fallback).cloned(),
        };
        let component = record_component(origin.component, origin.instance.as_deref().unwrap_or_default());
        let found = (self.reader.place(&Place { origin, package: *package }), component);
        self.last = Some((own.clone(), needs_node, found));
        found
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

    fn keep(&mut self, at: Millis, place: u32, redacted: &Redacted) {
        // Logs are copied after the metrics were queried. Their last minutes would look like an outage of metrics.
        if self.package.and_then(|package| package.end).is_some_and(|end| at > end) {
            self.reader.piece.counts.after_end += 1;
        } else if self.is_plausible(at) {
            let encoded = encode(redacted, std::mem::take(&mut self.reader.encoded));
            self.reader.push(at, place, Content::Bytes(&encoded));
            self.reader.encoded = encoded;
        }
    }

    fn series_key(&self, key: &[u8]) -> u128 {
        xxh3_128_with_seed(key, self.number.into())
    }
}

fn encode(redacted: &Redacted, mut room: Vec<u8>) -> Vec<u8> {
    room.clear();
    postcard::to_extend(redacted, room).expect("records have known lengths")
}

impl Sink for FileSink<'_> {
    fn wants(&mut self, metric: &[u8]) -> bool {
        let is_wanted = self.reader.manifest.reads_metric(metric);
        self.reader.piece.has_unwanted |= !is_wanted;
        is_wanted
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.reader.series.get(&self.series_key(key)).copied().map(SeriesSlot)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        if let Some(known) = self.known(key) {
            return known;
        }
        // A scraped series says itself what it is, whatever its file is called.
        let place = match labels.get("job").and(labels.get("instance")) {
            Some(_) => self.reader.place(&Place { origin: Origin::default(), package: self.place.package }),
            None => self.number,
        };
        let (key, number) = (self.series_key(key), self.reader.series.len() as u32);
        self.reader.series.insert(key, number);
        self.reader.piece.new_series.push((labels, place));
        SeriesSlot(number)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        if self.is_plausible(at) {
            self.reader.piece.counts.samples += 1;
            self.reader.push(at, series.0, Content::Sample(value));
        }
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        let (place, component) = self.locate(origin, true);
        self.reader.piece.counts.log_lines += 1;
        let redacted = self.reader.redactor.log(line, component);
        self.keep(line.at, place, &redacted);
    }

    fn record(&mut self, origin: &Origin, at: Millis, record: Record) {
        let (place, _) = self.locate(origin, matches!(record, Record::SlowQuery(_)));
        self.reader.piece.counts.records += 1;
        let (is_topology, redacted) = (matches!(record, Record::Topology(_)), Redactor::record(record));
        if is_topology && PLAUSIBLE_TIMES.contains(&at) {
            self.reader.piece.topologies.push(at, place, Content::Bytes(&encode(&redacted, Vec::new())));
        } else {
            self.keep(at, place, &redacted);
        }
    }

    fn reject(&mut self, rejection: Rejection) {
        self.reader.piece.rejections.push(rejection);
        if self.reader.piece.rejections.len() >= PIECE_REJECTIONS {
            self.reader.send();
        }
    }
}

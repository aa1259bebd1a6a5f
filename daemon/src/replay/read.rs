//! Decodes and redacts files on several threads, and hands them over in order, chunk by chunk.
//!
//! No text of the user's leaves these threads unredacted, so none can reach the spool's temporary file.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use sigtag_formats::decode::{Decoder, FileError};
use sigtag_proto::{
    Component, Labels, Level, LogLine, MINUTE, Millis, Origin, Payload, Reason, Rejection, SECOND, SeriesSlot, Sink,
    Source, Stamp, Timestamp, Unread, Window,
};
use sigtag_tagger::{Manifest, Redacted, Redactor, record_component};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::damage::Damage;
use super::dating::{Mark, Undated};
use super::files::{DiagDirectory, InputFile, Listing};
use super::progress::ItemCounts;
use super::spool::{Content, ItemBuffer};
use super::subjects::ItemOrigin;
use super::unread::Lack;
use crate::config::Config;

const CHUNK_BYTES: usize = 128 << 10;
const CHUNK_REJECTIONS: usize = 1024;
/// How far one reader may run ahead of the file that is being gathered.
const CHUNKS_AHEAD: usize = 256;

/// A part of one file. Each reader numbers the places and series that it meets, from 0.
#[derive(Default)]
pub struct DecodedChunk {
    pub reader: usize,
    pub new_places: Vec<ItemOrigin>,
    /// Each with its place.
    pub new_series: Vec<(Labels, u32)>,
    pub items: ItemBuffer,
    pub topologies: ItemBuffer,
    pub counts: ItemCounts,
    pub rejections: Vec<Rejection>,
    /// Whether the file has metrics that the manifest does not read.
    pub has_unwanted: bool,
    /// Each with its place and time.
    pub marks: Vec<(u32, Millis, Mark)>,
    /// Whether the file has a tool's status, as a saved query has that failed or was answered in part.
    pub has_trouble: bool,
    /// This, `lacks` and `outcome` are in the file's last chunk.
    pub undated: Vec<Undated>,
    pub lacks: Vec<Lack>,
    pub outcome: Option<Result<(), FileError>>,
}

/// Its threads end when it is dropped, without being waited for: one of them may be reading stdin.
pub struct ReaderPool {
    /// Positions in the listing.
    jobs: Sender<usize>,
    /// The reader that took each job.
    takers: Receiver<usize>,
    chunks: Vec<Receiver<DecodedChunk>>,
}

impl ReaderPool {
    pub fn start(listing: &Arc<Listing>, config: &Config, threads: usize) -> Self {
        let ((jobs, queue), (taker, takers)) = (mpsc::channel::<usize>(), mpsc::channel());
        let queue = Arc::new(Mutex::new(queue));
        let start = |number| {
            let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
            let (listing, queue, taker) = (listing.clone(), queue.clone(), taker.clone());
            let (options, manifest) = (config.decoding.clone(), config.manifest.clone());
            let cluster_labels = config.cluster_labels().to_vec();
            std::thread::spawn(move || {
                let (mut decoder, mut reader) =
                    (sigtag_tidb::decoder(options), FileReader::new(number, manifest, cluster_labels, sender));
                // The lock is held until the taker is known, which keeps takers in the order of their jobs.
                let take = || {
                    let queue = queue.lock().ok()?;
                    let job = queue.recv().ok()?;
                    taker.send(number).ok()?;
                    Some(job)
                };
                while let Some(input) = take() {
                    reader.read(&listing.inputs[input], &listing.diags, &mut decoder);
                }
            });
            chunks
        };
        Self { chunks: (0..threads).map(start).collect(), jobs, takers }
    }

    pub fn order(&self, input: usize) {
        self.jobs.send(input).expect("the readers run");
    }

    /// The chunks of the next file that was ordered. The caller stops at the one with an outcome.
    pub fn next_file(&self) -> &Receiver<DecodedChunk> {
        &self.chunks[self.takers.recv().expect("the readers run")]
    }
}

/// What one thread keeps from file to file.
struct FileReader {
    manifest: Arc<Manifest>,
    cluster_labels: Vec<String>,
    redactor: Redactor,
    places: HashMap<ItemOrigin, u32>,
    /// The time of the oldest log line of each place.
    oldest_lines: Vec<Millis>,
    /// By the hash of a decoder's key.
    series: HashMap<u128, u32>,
    chunk: DecodedChunk,
    chunks: SyncSender<DecodedChunk>,
    encoded: Vec<u8>,
}

impl FileReader {
    fn new(
        number: usize,
        manifest: Arc<Manifest>,
        cluster_labels: Vec<String>,
        chunks: SyncSender<DecodedChunk>,
    ) -> Self {
        Self {
            redactor: Redactor::new(manifest.clone()),
            manifest,
            cluster_labels,
            places: HashMap::new(),
            oldest_lines: Vec::new(),
            series: HashMap::new(),
            chunk: DecodedChunk { reader: number, ..DecodedChunk::default() },
            chunks,
            encoded: Vec::new(),
        }
    }

    fn read(&mut self, input: &InputFile, diags: &[DiagDirectory], decoder: &mut Decoder) {
        let (origin, log_name) = input.origin(diags, &self.manifest.components);
        let place = ItemOrigin { origin, diag: input.diag };
        let (number, diag) = (self.place(&place), input.diag.map(|index| &diags[index]));
        self.redactor.begin_file();
        let path_hash = xxh3_64(input.relative.as_os_str().as_encoded_bytes());
        let mut sink = FileSink {
            reader: self,
            place,
            number,
            diag,
            log_name,
            last: None,
            path_hash,
            logged_at: None,
            last_activity: None,
            damage: Damage::default(),
            undated: Vec::new(),
        };
        let file = input.open().map_err(|error| FileError::from(Rejection::new(Reason::Malformed, error)));
        let outcome = file.and_then(|file| decoder.file_with(file, &input.hints(), &mut sink));
        let lacks = sink.lacks(input.name());
        (self.chunk.undated, self.chunk.lacks) = (sink.undated, lacks);
        self.chunk.outcome = Some(outcome);
        self.send();
    }

    fn place(&mut self, place: &ItemOrigin) -> u32 {
        let next = self.places.len() as u32;
        *self.places.entry(place.clone()).or_insert_with(|| {
            self.chunk.new_places.push(place.clone());
            self.oldest_lines.push(Millis::MAX);
            next
        })
    }

    #[inline]
    fn push(&mut self, at: Millis, subject: u32, content: Content<'_>) {
        self.chunk.items.push(at, subject, content);
        if self.chunk.items.size() >= CHUNK_BYTES {
            self.send();
        }
    }

    fn send(&mut self) {
        let next = DecodedChunk { reader: self.chunk.reader, ..DecodedChunk::default() };
        // Nobody listens once the replay has failed.
        self.chunks.send(std::mem::replace(&mut self.chunk, next)).ok();
    }
}

/// Receives one file.
struct FileSink<'a> {
    reader: &'a mut FileReader,
    /// What the path says, and its number.
    place: ItemOrigin,
    number: u32,
    diag: Option<&'a DiagDirectory>,
    /// The instance of logs that name none, in a file whose path names none.
    log_name: Option<String>,
    /// The last question to [`Self::locate`], and its answer.
    last: Option<(Origin, bool, (u32, Component))>,
    path_hash: u64,
    /// The time of the last line that had one.
    logged_at: Option<Millis>,
    /// The place and the second of the last line that was not worth keeping.
    last_activity: Option<(u32, Timestamp)>,
    damage: Damage,
    undated: Vec<Undated>,
}

impl FileSink<'_> {
    /// What the data states wins over what the path says.
    fn item_origin(&self, stated: &Origin, needs_node: bool) -> ItemOrigin {
        let ItemOrigin { origin: path, diag } = &self.place;
        let fallback = path.instance.as_ref().or(if needs_node { self.log_name.as_ref() } else { None });
        let origin = Origin {
            cluster: stated.cluster.clone().filter(|cluster| self.diag.is_none_or(|diag| diag.name != *cluster)),
            component: if stated.instance.is_some() { stated.component } else { stated.component.or(path.component) },
            instance: stated.instance.as_ref().or(fallback).cloned(),
        };
        ItemOrigin { origin, diag: *diag }
    }

    /// The item's place and component.
    fn locate(&mut self, stated: &Origin, needs_node: bool) -> (u32, Component) {
        if let Some((.., found)) = self.last.as_ref().filter(|last| last.0 == *stated && last.1 == needs_node) {
            return *found;
        }
        let place = self.item_origin(stated, needs_node);
        let instance = place.origin.instance.as_deref().unwrap_or_default();
        let component = record_component(place.origin.component, instance, &self.reader.manifest.components);
        let found = (self.reader.place(&place), component);
        self.last = Some((stated.clone(), needs_node, found));
        found
    }

    /// Takes note of an item's time, and says whether it is one that data can have.
    #[inline]
    fn accept_time(&mut self, source: Source, at: Millis) -> bool {
        let is_plausible = Window::PLAUSIBLE_FOR_DATA.holds(Timestamp::from_millis(at));
        if is_plausible {
            self.damage.note_good(source, at);
        } else {
            let cause = "a time is before 1971 or after 9000; write dates or Unix times, not offsets";
            self.reject(Rejection::new(Reason::BadTime, cause).of(source));
        }
        is_plausible
    }

    /// Logs are copied after the metrics were queried. Their last minutes would look like an outage of metrics.
    fn is_after_end(&self, at: Millis) -> bool {
        self.diag.and_then(|diag| diag.end).is_some_and(|end| at > end)
    }

    fn keep(&mut self, source: Source, at: Millis, place: u32, redacted: &Redacted) {
        if !self.accept_time(source, at) {
            return;
        }
        if self.is_after_end(at) {
            self.reader.chunk.counts.after_end += 1;
        } else if !self.repeats_activity(at, place, redacted) {
            let encoded = encode(redacted, std::mem::take(&mut self.reader.encoded));
            self.reader.push(at, place, Content::Bytes(&encoded));
            self.reader.encoded = encoded;
        }
    }

    /// What the file's bad items cost, once it is read.
    fn lacks(&mut self, name: &str) -> Vec<Lack> {
        let losses = std::mem::take(&mut self.damage).finish(name).filter(|(_, from, _)| !self.is_after_end(*from));
        let lack = |(origin, from, unread): (Origin, Millis, Unread)| Lack {
            place: self.item_origin(&origin, unread.source != Source::Metrics),
            from,
            unread,
        };
        losses.map(lack).collect()
    }

    /// Most lines only show that their node writes its log, and one in each second shows that as well as all.
    fn repeats_activity(&mut self, at: Millis, place: u32, redacted: &Redacted) -> bool {
        let second = (place, Timestamp::from_millis(at).step_end(SECOND));
        redacted.is_activity() && self.last_activity.replace(second) == Some(second)
    }

    /// Notes what may help to date a crash.
    #[inline]
    fn mark(&mut self, line: &LogLine<'_>, place: u32, redacted: &Redacted) {
        let FileReader { manifest, oldest_lines, chunk, .. } = self.reader;
        if line.at < oldest_lines[place as usize] {
            oldest_lines[place as usize] = line.at;
            chunk.marks.push((place, line.at, Mark::Logged));
        }
        match (redacted.event(manifest), line.level) {
            (Some("start"), _) => chunk.marks.push((place, line.at, Mark::Start)),
            (Some("stop"), _) | (_, Level::Fatal) => chunk.marks.push((place, line.at, Mark::End)),
            _ => {}
        }
        self.logged_at = Some(line.at);
        self.undated
            .iter_mut()
            .rev()
            .take_while(|item| item.before.is_none())
            .for_each(|item| item.before = Some(line.at));
    }

    fn series_key(&self, key: &[u8]) -> u128 {
        xxh3_128_with_seed(key, self.number.into())
    }
}

pub fn encode(redacted: &Redacted, mut room: Vec<u8>) -> Vec<u8> {
    room.clear();
    postcard::to_extend(redacted, room).expect("records have known lengths")
}

impl Sink for FileSink<'_> {
    fn wants(&mut self, metric: &[u8]) -> bool {
        let is_wanted = self.reader.manifest.reads_metric(metric);
        self.reader.chunk.has_unwanted |= !is_wanted;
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
            Some(_) => self.reader.place(&ItemOrigin { origin: Origin::default(), diag: self.place.diag }),
            None => self.number,
        };
        let (key, number) = (self.series_key(key), self.reader.series.len() as u32);
        self.reader.series.insert(key, number);
        self.reader.chunk.new_series.push((labels, place));
        SeriesSlot(number)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        if self.damage.is_cut_time(at) {
            self.reject(
                Rejection::new(Reason::BadTime, "a sample's time has lost its last digits").of(Source::Metrics),
            );
        } else if self.accept_time(Source::Metrics, at) {
            self.reader.chunk.counts.samples += 1;
            self.reader.push(at, series.0, Content::Sample(value));
        }
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        let (place, component) = self.locate(origin, true);
        self.reader.chunk.counts.log_lines += 1;
        let redacted = self.reader.redactor.log(line, component, place.into());
        self.mark(line, place, &redacted);
        self.damage.note_log_line();
        self.keep(Source::Logs, line.at, place, &redacted);
    }

    fn undated(&mut self, origin: &Origin, line: &LogLine<'_>, stamp: Stamp) -> Result<(), Rejection> {
        let (place, component) = self.locate(origin, true);
        self.reader.chunk.counts.log_lines += 1;
        // Equal reports are two crashes, and the time is what tells a resend from a new line.
        let distinct =
            LogLine { at: (self.path_hash as Millis).wrapping_add(self.undated.len() as Millis), ..line.clone() };
        // The lines beside an envelope may be of other nodes, and a shipper may have read it at any time after the crash.
        let read_at = Some(line.at).filter(|at| *at != 0);
        let redacted = self.reader.redactor.log(&distinct, component, place.into());
        let encoded = encode(&redacted, Vec::new());
        match self.undated.last_mut().filter(|last| stamp == Stamp::AsBefore && last.place == place) {
            Some(report) => report.lines.push(encoded),
            None => self.undated.push(Undated {
                place,
                stamp,
                lines: vec![encoded],
                excerpt: redacted.excerpt().to_owned(),
                hash: xxh3_64(line.message.as_bytes()),
                after: self.logged_at.filter(|_| read_at.is_none()),
                before: read_at.map(|at| at.saturating_add(5 * MINUTE)),
                is_anonymous: self.place.origin.instance.is_none() && origin.instance.is_none(),
            }),
        }
        Ok(())
    }

    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload) {
        // A slow log is one node's, as any other log is.
        let is_logged = matches!(&payload, Payload::Record(record) if record.source == sigtag_tidb::SLOW_QUERY);
        let ((place, _), is_topology) = (self.locate(origin, is_logged), matches!(payload, Payload::Topology(_)));
        self.reader.chunk.counts.records += 1;
        self.reader.chunk.has_trouble |= matches!(payload, Payload::ToolStatus(_));
        // What only describes the cluster counts with the statuses of tools.
        let source = payload.source().unwrap_or(Source::ToolStatus);
        let redacted = match self.reader.redactor.record(at, payload, place.into()) {
            Ok(redacted) => redacted,
            Err(rejection) => return self.reject(rejection.of(source)),
        };
        if is_topology && Window::PLAUSIBLE_FOR_DATA.holds(Timestamp::from_millis(at)) {
            self.reader.chunk.topologies.push(at, place, Content::Bytes(&encode(&redacted, Vec::new())));
        } else {
            self.keep(source, at, place, &redacted);
        }
    }

    fn reject(&mut self, rejection: Rejection) {
        self.damage.note_bad(&rejection, &self.reader.manifest, &self.reader.cluster_labels);
        self.reader.chunk.rejections.push(rejection);
        if self.reader.chunk.rejections.len() >= CHUNK_REJECTIONS {
            self.reader.send();
        }
    }
}

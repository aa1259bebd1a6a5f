//! The way in for HTTP, pollers and the demo: decode, route, journal, answer.
//!
//! One thread does all of it. It takes every job that is waiting and commits them with one journal write, so the
//! cost of a sync is shared under load, and a request crosses threads only on its way in and out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use sigtag_formats::decode::{Counts, Decoder, Format, Options};
use sigtag_proto::{Batch, Entry, Feed, Origin, Reason, Rejection, Sink, Timestamp};
use sigtag_tagger::{Router, TopicMessage};
use tokio::sync::oneshot;

use crate::access::{Caller, ClusterFilter};
use crate::config::Config;
use crate::fleet::{Fleet, FleetHoldings};
use crate::journal::Journal;
use crate::{clock, telemetry};

/// A journal write takes no more jobs once it holds this many samples, or this many jobs.
const GROUP_ITEMS: usize = 200_000;
const GROUP_JOBS: usize = 1024;
/// A record takes the memory of about so many more samples.
const RECORD_ITEMS: usize = 20;
/// A message with fewer samples than this costs less to decode than to wake a thread for and sync.
const SMALL_MESSAGE: u64 = 1000;
/// After a write that several small messages shared, the next waits this long for each of them, up to a limit.
const LINGER_EACH: Duration = Duration::from_micros(300);
const LONGEST_LINGER: Duration = Duration::from_millis(4);

/// What was refused, with how many items each cause cost.
pub type Rejections = Vec<(Rejection, u64)>;

/// Turns bytes into batches: the part of the way in that HTTP and Kafka share.
pub struct IngestPipeline {
    pub decoder: Decoder,
    pub router: Router,
    pub options: Options,
    default_cluster: Option<String>,
    cluster_labels: Arc<[String]>,
}

impl IngestPipeline {
    pub fn new(config: &Config) -> Self {
        Self {
            decoder: sigtag_tidb::decoder(config.decoding.clone()),
            router: Router::new(config.manifest.clone(), &config.settings),
            options: config.decoding.clone(),
            default_cluster: config.cluster.clone(),
            cluster_labels: config.cluster_labels().into(),
        }
    }

    /// For a running daemon: it refuses what the fleet's engines have no room for.
    pub fn for_fleet(config: &Config, fleet: Arc<Fleet>) -> Self {
        let mut pipeline = Self::new(config);
        pipeline.router.share_limits_with(FleetHoldings(fleet));
        pipeline
    }

    /// Leaves out the batches of clusters that are past the limit.
    fn admit(&mut self, mut batches: Vec<Batch>) -> (Receipt, Vec<Batch>) {
        let mut rejections = Rejections::new();
        batches.retain(|batch| {
            let outcome = self.router.admit(&batch.cluster);
            outcome.map_err(|rejection| rejections.push((rejection, batch.items() as u64))).is_ok()
        });
        telemetry::log_rejections("polling", &rejections);
        (Receipt { rejections, ..Receipt::default() }, batches)
    }

    /// Lets `read` feed the router.
    fn read(
        &mut self,
        mut origin: Origin,
        message: Option<TopicMessage>,
        read: impl FnOnce(&mut Decoder, &Origin, &mut dyn Sink) -> Result<(), Rejection>,
    ) -> Rejections {
        origin.cluster = origin.cluster.or_else(|| self.default_cluster.clone());
        let mut intake = match message {
            Some(message) => self.router.topic_intake(&origin, message),
            None => self.router.intake(&origin),
        };
        // A message that trips a bug of ours would come again after a restart, and so stop everything for good.
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&mut self.decoder, &origin, &mut intake)));
        let outcome = outcome.unwrap_or_else(|_| {
            self.decoder = sigtag_tidb::decoder(self.options.clone());
            Err(Rejection::new(Reason::Malformed, "sigtag failed on this input: please report that as a bug"))
        });
        let error = intake.end(outcome);
        error.map(|rejection| (rejection, 1)).into_iter().chain(self.router.take_rejections()).collect()
    }

    /// Routes what has been decoded already.
    pub fn feed(&mut self, feed: impl FnOnce(&mut dyn Sink)) -> Rejections {
        self.read(Origin::default(), None, |_, _, sink| {
            feed(sink);
            Ok(())
        })
    }

    /// Routes a message of a topic.
    pub fn topic_message(&mut self, origin: Origin, message: TopicMessage, body: &[u8]) -> Rejections {
        self.read(origin, Some(message), |decoder, origin, sink| {
            decoder.topic_message(origin, message.arrival, body, sink)
        })
    }

    /// Routes a request from `caller`, refusing what it holds for clusters that are not the caller's.
    fn message_from(&mut self, caller: &Caller, origin: Origin, format: Format, body: &[u8]) -> Rejections {
        if caller.sees_all() {
            return self.read(origin, None, |decoder, _, sink| decoder.message(format, body, sink));
        }
        let (cluster_labels, mut refused) = (self.cluster_labels.clone(), None);
        let rejections = self.read(origin, None, |decoder, origin, sink| {
            let mut filter = ClusterFilter::new(sink, caller, origin, &cluster_labels);
            let outcome = decoder.message(format, body, &mut filter).map_err(|error| filter.confine(error));
            refused = filter.refused();
            outcome
        });
        refused.into_iter().chain(rejections).collect()
    }
}

/// What became of input that the journal now has.
#[derive(Debug, Default)]
pub struct Receipt {
    /// What a message held, whether or not a signal reads it.
    pub counts: Counts,
    /// The samples and records that were journalled.
    pub kept: usize,
    /// They have been counted, but not logged.
    pub rejections: Rejections,
}

/// Nothing of the input was acknowledged: send it again.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unavailable {
    #[error("sigtag is stopping")]
    Stopping,
    #[error("the journal cannot take data: {0}")]
    Journal(String),
}

enum Work {
    Read(Box<dyn FnOnce(&mut IngestPipeline) -> Receipt + Send>),
    Submit(Vec<Batch>),
    Tick,
    Stop,
}

struct Job {
    work: Work,
    arrival: Option<Timestamp>,
    answer: oneshot::Sender<Result<Receipt, Unavailable>>,
}

/// Input on its way to the journal.
pub struct Pending(oneshot::Receiver<Result<Receipt, Unavailable>>);

impl Pending {
    /// Blocks until the journal has the input.
    pub fn wait(self) -> Result<Receipt, Unavailable> {
        self.0.blocking_recv().unwrap_or(Err(Unavailable::Stopping))
    }

    pub async fn journalled(self) -> Result<Receipt, Unavailable> {
        self.0.await.unwrap_or(Err(Unavailable::Stopping))
    }
}

/// The queue has no bound of its own: a caller waits for its input, or limits how much it has pending.
#[derive(Clone)]
pub struct Ingest {
    jobs: mpsc::Sender<Job>,
    arrival: Option<Timestamp>,
    lease: Option<Weak<()>>,
    failing: Arc<AtomicBool>,
}

impl Ingest {
    /// The handle, and the loop that serves it until [`Self::stop`].
    pub fn new(pipeline: IngestPipeline, journal: Box<dyn Journal>) -> (Self, impl FnOnce()) {
        let (jobs, queue) = mpsc::channel();
        let failing = Arc::new(AtomicBool::new(false));
        let handle = Self { jobs, arrival: None, lease: None, failing: failing.clone() };
        (handle, move || serve(pipeline, journal, queue, &failing))
    }

    /// A handle whose input arrives at a simulated time.
    pub fn at(&self, arrival: Timestamp) -> Self {
        Self { arrival: Some(arrival), ..self.clone() }
    }

    /// A handle that answers [`Unavailable::Stopping`] once `lease` is dropped.
    pub fn during(&self, lease: &Arc<()>) -> Self {
        Self { lease: Some(Arc::downgrade(lease)), ..self.clone() }
    }

    /// One HTTP body.
    pub fn message(
        &self,
        caller: Caller,
        origin: Origin,
        format: Format,
        body: impl AsRef<[u8]> + Send + 'static,
    ) -> Pending {
        self.send(Work::Read(Box::new(move |pipeline| {
            let rejections = pipeline.message_from(&caller, origin, format, body.as_ref());
            Receipt { counts: pipeline.decoder.counts(), rejections, ..Receipt::default() }
        })))
    }

    /// Whatever `feed` gives the sink. It runs on the ingest thread, so it must not wait for anything.
    pub fn feed(&self, feed: impl FnOnce(&mut dyn Sink) + Send + 'static) -> Pending {
        self.send(Work::Read(Box::new(|pipeline| Receipt { rejections: pipeline.feed(feed), ..Receipt::default() })))
    }

    /// Batches that need no routing or redaction. Their arrival time is set here.
    pub fn submit(&self, batches: Vec<Batch>) -> Pending {
        self.send(Work::Submit(batches))
    }

    /// Tells the engine the time.
    pub fn tick(&self) -> Pending {
        self.send(Work::Tick)
    }

    /// Ends the loop after the jobs that are already waiting.
    pub fn stop(&self) {
        self.send(Work::Stop);
    }

    /// Whether the journal refused the last data that it was given.
    pub fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    fn send(&self, work: Work) -> Pending {
        let (answer, pending) = oneshot::channel();
        // A job that cannot be queued is dropped, which its `Pending` reads as stopping.
        if self.lease.as_ref().is_none_or(|lease| lease.strong_count() > 0) {
            self.jobs.send(Job { work, arrival: self.arrival, answer }).ok();
        }
        Pending(pending)
    }
}

fn serve(
    mut pipeline: IngestPipeline,
    mut journal: Box<dyn Journal>,
    queue: mpsc::Receiver<Job>,
    failing: &AtomicBool,
) {
    let counters = telemetry::InputCounters::new();
    let mut answers = Vec::new();
    let mut stopping = false;
    while !stopping && let Ok(first) = queue.recv() {
        let (mut entries, mut items) = (Vec::new(), 0);
        for job in std::iter::once(first).chain(queue.try_iter()) {
            let arrival = job.arrival.unwrap_or_else(clock::now).millis();
            let (mut receipt, batches) = match job.work {
                Work::Read(read) => (read(&mut pipeline), pipeline.router.drain(&Feed::Direct, None, arrival)),
                Work::Submit(batches) => pipeline.admit(batches),
                Work::Tick => {
                    entries.push(Entry::Progress { feed: Feed::Direct, arrival });
                    Default::default()
                }
                Work::Stop => {
                    stopping = true;
                    break;
                }
            };
            receipt.kept = batches.iter().map(Batch::items).sum();
            items += receipt.kept + RECORD_ITEMS * batches.iter().map(|batch| batch.records.len()).sum::<usize>();
            entries.extend(batches.into_iter().map(|batch| Entry::Batch(Batch { arrival, ..batch })));
            answers.push((job.answer, receipt));
            if items >= GROUP_ITEMS || answers.len() >= GROUP_JOBS {
                break;
            }
        }

        let outcome = if entries.is_empty() { Ok(()) } else { journal.append(entries) };
        let outcome = outcome.map_err(|error| Unavailable::Journal(format!("{error:#}")));
        if let Err(error) = &outcome {
            pipeline.router.announce_again();
            telemetry::journal_failed(error);
        }
        // A tick that gets through also ends the failure, or a daemon taken out of service would never come back.
        failing.store(outcome.is_err(), Ordering::Relaxed);
        let is_small = |(_, receipt): &&(_, Receipt)| (1..SMALL_MESSAGE).contains(&receipt.counts.samples);
        let shared_by = if answers.len() < GROUP_JOBS { answers.iter().filter(is_small).count() } else { 0 };
        for (answer, receipt) in answers.drain(..) {
            if outcome.is_ok() {
                counters.add(receipt.counts, receipt.kept, &receipt.rejections);
            }
            answer.send(outcome.clone().map(|()| receipt)).ok();
        }
        // Their senders are about to send again. A lone sender never waits.
        if shared_by > 1 {
            std::thread::sleep(LONGEST_LINGER.min(LINGER_EACH * shared_by as u32));
        }
    }
    journal.close();
}

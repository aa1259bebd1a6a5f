//! The daemon on Kafka. `input` routes the input topics into the journal topic, `output` runs the engines on the
//! journal and publishes their reports. Replicas share the partitions of both through consumer groups.

mod client;
mod directory;
mod follow;
mod group;
mod input;
mod input_topic;
mod journal;
mod merge;
mod output;
mod pace;
mod setup;
mod watch;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;

pub use self::client::{Brokers, GaveUp, REQUEST_TIMEOUT, Stop};
pub use self::directory::advertised;
pub use self::follow::follow;
pub use self::input_topic::read_message;
pub use self::journal::JournalTopic;
use crate::config::Config;
pub use crate::config::kafka::{Encoding, Topics};
use crate::fleet::{Deliver, Fleet};
use crate::ingest::IngestPipeline;
use crate::state::SavedState;
use crate::storage::Storage;

pub struct Options {
    pub brokers: Brokers,
    pub encoding: Encoding,
    /// Where other replicas reach this one. Without it the daemon takes no partition, and only writes to the journal.
    pub advertised: Option<String>,
}

/// A thread's name, and its work, which may end in [`GaveUp`] once it is told to stop.
pub type Worker = (&'static str, Box<dyn FnOnce(Stop) -> Result<()> + Send>);

/// The parts of a daemon on Kafka, connected but not yet running.
pub struct Connection {
    pub fleet: Arc<Fleet>,
    pub journal: JournalTopic,
    pub workers: Vec<Worker>,
    /// Set once the journal has been read to its end.
    pub caught_up: Arc<AtomicBool>,
}

pub fn connect(options: Options, state: &Path, config: &Config, interval: Duration) -> Result<Connection> {
    let (Options { brokers, encoding, advertised }, names) = (options, &config.file.topics);
    let storage = Storage::open(state, &config.file.s3, Some(&names.journal))?;
    let mut journal = setup::prepare(&brokers, names, storage.recorded_partitions()?)?;
    let fleet = Arc::new(Fleet::new(config, SavedState::open(storage, journal.partitions)?)?);
    // Another replica may have created the store meanwhile, and then its count holds.
    journal.partitions = fleet.state.partitions;
    let Some(url) = advertised else {
        return Ok(Connection { fleet, journal, workers: Vec::new(), caught_up: Arc::default() });
    };

    let directory = directory::OwnerDirectory::new(&brokers, names, &url, fleet.clone())?;
    let relay = follow::relay(&brokers, names, fleet.clone())?;
    let publisher = output::Publisher { producer: journal.producer.clone(), topics: names.clone(), encoding };
    let on_request = publisher.clone();
    let deliver: Box<Deliver> = Box::new(move |fleet, reports, give_up| on_request.deliver(fleet, reports, give_up));
    fleet.publisher.get_or_init(|| deliver);
    let watch = watch::TopicWatch::new(&brokers, names)?;
    let (admin, watcher, topics, partitions) =
        (setup::admin(&brokers)?, watch.clone(), names.clone(), journal.partitions);
    let watch_topics = move |stop: Stop| {
        watcher.run(&admin, &topics, partitions, stop);
        Ok(())
    };
    let output = output::EngineRunner::new(&brokers, publisher, fleet.clone(), watch.clone(), url, interval)?;
    let caught_up = output.caught_up.clone();
    let mut workers: Vec<Worker> = vec![
        ("kafka-owners", Box::new(|stop| directory.run(stop))),
        ("kafka-topics", Box::new(watch_topics)),
        ("kafka-reports", Box::new(relay)),
        ("kafka-output", Box::new(|stop| output.run(stop))),
    ];
    if !names.inputs.is_empty() {
        let input = input::InputRouter::new(&brokers, config, journal.clone(), watch)?;
        let pipeline = IngestPipeline::for_fleet(config, fleet.clone());
        workers.push(("kafka-input", Box::new(|stop| input.run(pipeline, stop))));
    }
    Ok(Connection { fleet, journal, workers, caught_up })
}

//! Notices topics that are deleted or created anew while sigtag runs, and brings back those that it writes.
//!
//! A consumer goes on at its old offset in a new topic of the same name, and the client does not show a topic's id. So
//! a reader notes a time by which its partition's offset 0 was written. If the first message after that time is ever at
//! offset 0, the partition is another one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Message, Offset, TopicPartitionList};
use sigtag_proto::Millis;

use super::client::{Brokers, Consumer, POLL_INTERVAL, PartitionCounts, Stop, log_trouble, serve_events};
use super::group::{self, TopicPartition};
use super::setup;
use crate::config::kafka::Topics;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Routing waits for these questions, and the next round asks again.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub struct TopicWatch {
    /// It fetches nothing, so that its questions wait behind no fetch.
    lookups: Consumer,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    counts: PartitionCounts,
    marks: BTreeMap<TopicPartition, Mark>,
}

/// A partition that this replica reads.
struct Mark {
    began_by: Millis,
    is_replaced: bool,
}

/// A time by which offset 0 was written, given the first message read from a partition's beginning.
pub fn began_by(first: &impl Message) -> Millis {
    // Once retention has taken offset 0, it can only come back in another partition.
    first.timestamp().to_millis().filter(|_| first.offset() == 0).unwrap_or(0).max(0)
}

impl TopicWatch {
    pub fn new(brokers: &Brokers, names: &Topics) -> Result<Arc<Self>> {
        let watch = Self { lookups: brokers.consumer(&names.group)?, seen: Mutex::default() };
        watch.seen().counts = watch.count_partitions(names)?;
        Ok(Arc::new(watch))
    }

    /// Of sigtag's topics, as of the last look. A topic that does not exist is left out.
    pub fn counts(&self) -> PartitionCounts {
        self.seen().counts.clone()
    }

    /// Watches a partition that began by this time. `None` ends that.
    pub fn mark(&self, topic: &str, number: i32, began_by: Option<Millis>) {
        let (partition, marks) = ((topic.to_owned(), number), &mut self.seen().marks);
        match began_by {
            Some(began_by) => marks.insert(partition, Mark { began_by, is_replaced: false }),
            None => marks.remove(&partition),
        };
    }

    /// The partitions of `topic` that were found to be other ones than were marked. They are no longer watched.
    pub fn take_replaced(&self, topic: &str) -> Vec<i32> {
        let marks = &mut self.seen().marks;
        let replaced = marks.extract_if(.., |(of_topic, _), mark| mark.is_replaced && of_topic == topic);
        replaced.map(|((_, number), _)| number).collect()
    }

    /// Asks for the offset at each partition's time, beginning or end.
    ///
    /// The client fails this from its cache, without asking again, for a partition that it last saw without a leader or
    /// not at all. Only this client's cache is renewed at every look, so no other may be asked.
    pub fn offsets_at(&self, times: TopicPartitionList) -> Result<TopicPartitionList> {
        Ok(self.lookups.offsets_for_times(times, ANSWER_WITHIN)?)
    }

    /// Asks what the inputs' group has committed.
    pub fn committed(&self, partitions: TopicPartitionList) -> Result<TopicPartitionList> {
        Ok(self.lookups.committed_offsets(partitions, ANSWER_WITHIN)?)
    }

    /// Asks the brokers which of these partitions began after their time.
    pub fn find_replaced(&self, began: &BTreeMap<TopicPartition, Millis>) -> Result<Vec<TopicPartition>> {
        if began.is_empty() {
            return Ok(Vec::new());
        }
        let mut times = TopicPartitionList::new();
        for ((topic, number), began_by) in began {
            times.add_partition_offset(topic, *number, Offset::Offset(began_by + 1))?;
        }
        let answer = self.offsets_at(times)?;
        let elements = answer.elements();
        Ok(elements.iter().filter(|element| element.offset() == Offset::Offset(0)).map(group::key_of).collect())
    }

    pub fn run(&self, admin: &setup::Admin, names: &Topics, journal_partitions: usize, is_stopping: Stop) {
        let mut looked = Instant::now();
        while !is_stopping() {
            std::thread::sleep(POLL_INTERVAL);
            if looked.elapsed() >= LOOK_EVERY {
                let outcome = self.look(admin, names, journal_partitions);
                outcome.unwrap_or_else(|error| log_trouble(format_args!("cannot check the topics: {error:#}")));
                looked = Instant::now();
            }
        }
    }

    fn look(&self, admin: &setup::Admin, names: &Topics, journal_partitions: usize) -> Result<()> {
        serve_events(&self.lookups);
        let counts = self.count_partitions(names)?;
        let began = {
            let mut seen = self.seen();
            seen.counts.clone_from(&counts);
            let existing = seen.marks.iter().filter(|(partition, _)| exists(partition, &counts));
            existing.map(|(partition, mark)| (partition.clone(), mark.began_by)).collect()
        };
        // The inputs are their senders' to create: an operator may be about to, with other settings.
        let restored = setup::create_missing(admin, &setup::own_topics(names, journal_partitions), &counts)
            .and(setup::restore_partitions(admin, &names.journal, journal_partitions, &counts));
        for partition in self.find_replaced(&began)? {
            // Its reader may have noticed by itself meanwhile, and marked the new one.
            if let Some(mark) = self.seen().marks.get_mut(&partition) {
                mark.is_replaced = mark.began_by == began[&partition];
            }
        }
        restored
    }

    fn count_partitions(&self, names: &Topics) -> Result<PartitionCounts> {
        let mut counts = PartitionCounts::new();
        for name in names.inputs.iter().chain([&names.journal, &names.tags, &names.evidence]) {
            for topic in self.lookups.fetch_metadata(Some(name), ANSWER_WITHIN)?.topics() {
                match topic.error().map(RDKafkaErrorCode::from) {
                    None => counts.extend([(name.clone(), topic.partitions().len())]),
                    Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
                    Some(cause) => bail!("{name}: {cause}"),
                }
            }
        }
        Ok(counts)
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn exists((topic, number): &TopicPartition, counts: &PartitionCounts) -> bool {
    counts.get(topic).is_some_and(|&count| (*number as usize) < count)
}

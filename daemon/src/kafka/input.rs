//! Routes this replica's share of the input topics into the journal, and commits the offsets once the journal has
//! the data.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use rdkafka::{Offset, TopicPartitionList};
use sigtag_proto::{Entry, Feed, Millis, SECOND};

use super::client::{Brokers, Consumer, POLL_INTERVAL, PartitionCounts, PendingSends, Stop, TopicGone, log_trouble};
use super::group::{self, Assignment, Member, TopicPartition};
use super::input_topic::{InputPartition, InputTopic, ROUND, created_anew};
use super::journal::JournalTopic;
use super::merge;
use super::pace::ReplicaPace;
use super::watch::{self, TopicWatch};
use crate::clock;
use crate::config::Config;
use crate::ingest::IngestPipeline;
use crate::journal::gap;
use crate::telemetry::InputCounters;

/// How often the brokers are asked where the partitions end while input waits for that, here or in an engine.
const QUICK_ROUND: Duration = Duration::from_millis(40);

pub struct InputRouter {
    member: Member,
    /// One for each topic, because the client does not say which topic an end of partition belongs to.
    readers: Vec<(String, Consumer)>,
    journal: JournalTopic,
    watch: Arc<TopicWatch>,
}

impl InputRouter {
    pub(super) fn new(
        brokers: &Brokers,
        config: &Config,
        journal: JournalTopic,
        watch: Arc<TopicWatch>,
    ) -> Result<Self> {
        let (names, group) = (&config.file.topics.inputs, &config.file.topics.group);
        let readers = names.iter().map(|name| Ok((name.clone(), brokers.consumer(group)?))).collect::<Result<_>>()?;
        // The sticky strategy balances only the count, and could give one replica every partition of the metrics.
        let member = Member::join(brokers, group, &names.iter().map(String::as_str).collect::<Vec<_>>(), "roundrobin")?;
        Ok(Self { member, readers, journal, watch })
    }

    /// Input that the journal has not acknowledged when this ends has not been committed either.
    pub fn run(self, mut pipeline: IngestPipeline, is_stopping: Stop) -> Result<()> {
        let topics = self.readers.iter().map(|(name, reader)| InputTopic::new(name, reader, &self.watch));
        let (mut topics, mut assignment) = (Vec::from_iter(topics), None);
        loop {
            match self.route(&mut topics, &mut assignment, &mut pipeline, is_stopping) {
                // What the journal did not take is read again from the committed offsets, once the topic is back.
                Err(error) if error.is::<TopicGone>() => log_trouble(error),
                outcome => return outcome,
            }
            topics.iter_mut().try_for_each(|topic| topic.keep_only(|_| false))?;
            pipeline.router.announce_again();
            std::thread::sleep(ROUND);
        }
    }

    fn route(
        &self,
        topics: &mut [InputTopic<'_>],
        assignment: &mut Option<Assignment>,
        pipeline: &mut IngestPipeline,
        is_stopping: Stop,
    ) -> Result<()> {
        let mut sending = PendingSends::new(&self.journal.producer, is_stopping);
        let (counters, lag) = (InputCounters::new(), metrics::gauge!("sigtag_kafka_input_lag_seconds"));
        let (mut others, mut pace) = (Vec::new(), ReplicaPace::default());
        let (mut counts, mut is_following, mut gaps) = (PartitionCounts::new(), false, Vec::new());
        let (mut round, mut asked) = (Instant::now(), Instant::now());
        // The arrival times through which progress has been journalled, and through which input has.
        let (mut announced, mut routed) = (0, None);
        while !is_stopping() {
            if let Some(partitions) = self.member.poll()? {
                (*assignment, is_following) = (Some(partitions), false);
            }
            let mut found = self.watch.counts();
            found.retain(|name, _| topics.iter().any(|topic| topic.name == name));
            if found != counts {
                let shrunk = counts.iter().filter(|(name, count)| found.get(*name) < Some(count));
                gaps.extend(
                    shrunk.map(|(name, _)| format!("the topic {name} was deleted, with what was unread in it")),
                );
                (counts, is_following) = (found, false);
                let feeds = partitions_in(&counts).map(|(topic, partition)| Feed::Partition { topic, partition });
                self.journal.send(&mut sending, vec![Entry::Partitions(feeds.collect())])?;
            }
            if !is_following && let Some(partitions) = assignment {
                // The new partitions may be further back than the last progress that was sent.
                (announced, pace) = (0, ReplicaPace::default());
                let ours = partitions.iter().filter(|partition| watch::exists(partition, &counts)).cloned().collect();
                others = partitions_in(&counts)
                    .filter(|other| !partitions.is_empty() && !partitions.contains(other))
                    .collect();
                let taken =
                    self.follow_assignment(&ours, topics, &mut gaps).and_then(|()| self.learn_pace(&others, &mut pace));
                if let Err(error) = taken {
                    log_trouble(format_args!("cannot start on the input partitions: {error:#}"));
                    std::thread::sleep(POLL_INTERVAL);
                    continue;
                }
                is_following = true;
            }

            let mut is_busy = false;
            for topic in &mut *topics {
                is_busy |= topic.fetch(&mut gaps)?;
            }
            let has_waiting = all_partitions(topics).any(|partition| partition.queue.has_waiting());
            let between_questions = if has_waiting || Some(announced) <= routed { QUICK_ROUND } else { ROUND };
            if is_busy || asked.elapsed() >= between_questions {
                self.learn_ends(topics).unwrap_or_else(|error| log_trouble(format_args!("{error:#}")));
                asked = Instant::now();
            }
            let now = clock::now().millis();
            self.journal.send(&mut sending, gaps.drain(..).map(|detail| gap(clock::now(), detail)).collect())?;

            loop {
                let queues = all_partitions(topics).map(|partition| &partition.queue);
                let horizon = merge::horizon(queues, now).min(pace.limit(now));
                let (mut entries, mut newest) = (Vec::new(), None);
                for partition in topics.iter_mut().flat_map(|topic| topic.partitions.values_mut()) {
                    newest = newest.max(partition.route(horizon, pipeline, &counters, &mut entries));
                }
                routed = routed.max(newest);
                // An engine closes no step until it is told that nothing older can come.
                let releases_steps = newest.is_none() && Some(announced) <= routed && horizon > announced;
                if horizon >= announced + SECOND || releases_steps {
                    announced = horizon;
                    lag.set((now - horizon) as f64 / 1e3);
                    entries.extend(all_partitions(topics).map(|partition| Entry::Progress {
                        feed: partition.feed.clone(),
                        arrival: partition.queue.progress(horizon),
                    }));
                }
                self.journal.send(&mut sending, entries)?;
                if newest.is_none() {
                    break;
                }
            }

            sending.wait()?;
            if round.elapsed() >= ROUND {
                self.commit(topics)?;
                self.learn_pace(&others, &mut pace).unwrap_or_else(|error| log_trouble(format_args!("{error:#}")));
                round = Instant::now();
            } else if !is_busy {
                std::thread::sleep(QUICK_ROUND);
            }
        }
        // Leaving the group waits for this.
        self.commit(topics)
    }

    /// Reads `partitions` and no others from now on.
    fn follow_assignment(
        &self,
        partitions: &Assignment,
        topics: &mut [InputTopic<'_>],
        gaps: &mut Vec<String>,
    ) -> Result<()> {
        for topic in &mut *topics {
            let name = topic.name;
            topic.keep_only(|number| partitions.contains(&(name.to_owned(), number)))?;
        }
        for topic in topics {
            let name = topic.name;
            let is_new = |number: &i32| !topic.partitions.contains_key(number);
            let ours = partitions.iter().filter(|(of_topic, _)| of_topic == name).map(|(_, number)| *number);
            let new: Vec<_> = ours.filter(is_new).map(|number| (name, number)).collect();
            if new.is_empty() {
                continue;
            }
            let oldest = self.watch.offsets_at(group::list(new.clone(), Offset::Beginning)?)?;
            let notes = self.watch.committed(group::list(new, Offset::Invalid)?)?;
            let (mut starts, mut committed, mut began) = (offsets(&oldest)?, offsets(&notes)?, BTreeMap::new());
            for note in notes.elements().iter().filter(|note| matches!(note.offset(), Offset::Offset(1..))) {
                // An offset that somebody else has set has no note. Its partition began before now.
                began
                    .insert(group::key_of(note), Note::read(note.metadata()).began_by.unwrap_or(clock::now().millis()));
            }
            for replaced in self.watch.find_replaced(&began)? {
                gaps.push(created_anew(name, replaced.1));
                committed.remove(&replaced);
                began.remove(&replaced);
            }
            starts.extend(committed);
            for (partition, offset) in starts {
                topic.start(partition.1, offset, began.get(&partition).copied())?;
            }
        }
        Ok(())
    }

    fn learn_ends(&self, topics: &mut [InputTopic<'_>]) -> Result<()> {
        let partitions = topics.iter().flat_map(|topic| topic.partitions.keys().map(|&number| (topic.name, number)));
        let (partitions, asked) = (group::list(partitions, Offset::End)?, clock::now().millis());
        if partitions.count() == 0 {
            return Ok(());
        }
        let ends = self.watch.offsets_at(partitions).context("cannot learn where the input ends")?;
        for topic in topics {
            for (&number, partition) in &mut topic.partitions {
                if let Some(Offset::Offset(end)) = ends.find_partition(topic.name, number).map(|end| end.offset()) {
                    partition.compare_with(end, asked);
                }
            }
        }
        Ok(())
    }

    fn learn_pace(&self, others: &[TopicPartition], pace: &mut ReplicaPace) -> Result<()> {
        if others.is_empty() {
            return Ok(());
        }
        let partitions = group::list(others.iter().map(|(topic, number)| (topic.as_str(), *number)), Offset::Invalid)?;
        let committed = self.watch.committed(partitions).context("cannot read the committed offsets")?;
        let elements = committed.elements();
        let notes = elements.iter().map(|note| (group::key_of(note), Note::read(note.metadata()).next_arrival));
        pace.update(notes, clock::now().millis());
        Ok(())
    }

    fn commit(&self, topics: &[InputTopic<'_>]) -> Result<()> {
        self.member.commit(topics.iter().flat_map(|topic| {
            let partitions = topic.partitions.iter();
            partitions.map(|(&number, partition)| {
                let note = Note { next_arrival: partition.queue.next_arrival(), began_by: partition.began_by };
                (topic.name, number, partition.routed, note.write())
            })
        }))
    }
}

/// What a partition's owner says with the offset that it commits.
struct Note {
    /// It has routed all that arrived before this time.
    next_arrival: Millis,
    began_by: Option<Millis>,
}

impl Note {
    fn write(&self) -> String {
        std::iter::once(self.next_arrival).chain(self.began_by).join(" ")
    }

    fn read(text: &str) -> Self {
        let mut times = text.split(' ').map_while(|word| word.parse().ok());
        Self { next_arrival: times.next().unwrap_or_default(), began_by: times.next() }
    }
}

fn partitions_in(counts: &PartitionCounts) -> impl Iterator<Item = TopicPartition> {
    counts.iter().flat_map(|(topic, &count)| (0..count as i32).map(|number| (topic.clone(), number)))
}

fn all_partitions<'a>(topics: &'a [InputTopic<'a>]) -> impl Iterator<Item = &'a InputPartition<'a>> + Clone {
    topics.iter().flat_map(|topic| topic.partitions.values())
}

/// The partitions of an answer that have an offset.
fn offsets(list: &TopicPartitionList) -> Result<BTreeMap<TopicPartition, i64>> {
    let mut found = BTreeMap::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            found.insert(group::key_of(&element), offset);
        }
    }
    Ok(found)
}

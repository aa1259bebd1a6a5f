//! Routes this replica's share of the input topics into the journal, and commits the offsets once the journal has
//! the data.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::Consumer as _;
use rdkafka::{Offset, TopicPartitionList};
use sigtag_proto::{Entry, SECOND};

use super::client::{Brokers, Consumer, POLL_INTERVAL, PendingSends, Stop, log_trouble, serve_events};
use super::group::{self, Assignment, Member, TopicPartition};
use super::input_topic::{InputPartition, InputTopic, ROUND};
use super::journal::JournalTopic;
use super::merge;
use super::pace::ReplicaPace;
use crate::clock;
use crate::config::Config;
use crate::fleet::Fleet;
use crate::ingest::IngestPipeline;
use crate::journal::gap_notices;
use crate::telemetry::{self, InputCounters};

/// How often the brokers are asked where the partitions end while input waits for that, here or in an engine.
const QUICK_ROUND: Duration = Duration::from_millis(40);
/// Routing waits for these questions, and the next round asks again.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub struct InputRouter {
    member: Member,
    /// One for each topic, because the client does not say which topic an end of partition belongs to.
    readers: Vec<(String, Consumer)>,
    /// Asks for offsets and metadata. It fetches nothing, so that its questions wait behind no fetch.
    lookups: Consumer,
    journal: JournalTopic,
    fleet: Arc<Fleet>,
}

impl InputRouter {
    pub(super) fn new(brokers: &Brokers, config: &Config, journal: JournalTopic, fleet: Arc<Fleet>) -> Result<Self> {
        let (names, group) = (&config.file.topics.inputs, &config.file.topics.group);
        let readers = names.iter().map(|name| Ok((name.clone(), brokers.consumer(group)?))).collect::<Result<_>>()?;
        // The sticky strategy balances only the count, and could give one replica every partition of the metrics.
        let member = Member::join(brokers, group, &names.iter().map(String::as_str).collect::<Vec<_>>(), "roundrobin")?;
        Ok(Self { member, readers, lookups: brokers.consumer(group)?, journal, fleet })
    }

    /// Input that the journal has not acknowledged when this ends has not been committed either.
    pub fn run(self, mut pipeline: IngestPipeline, is_stopping: Stop) -> Result<()> {
        pipeline.router.expect_messages();
        let mut topics: Vec<_> = self.readers.iter().map(|(name, reader)| InputTopic::new(name, reader)).collect();
        let mut sending = PendingSends::new(&self.journal.producer, is_stopping);
        let (counters, lag) = (InputCounters::new(), metrics::gauge!("sigtag_kafka_input_lag_seconds"));
        let (mut assignment, mut others, mut pace) = (None, Vec::new(), ReplicaPace::default());
        let (mut round, mut asked) = (Instant::now(), Instant::now());
        // The arrival times through which progress has been journalled, and through which input has.
        let (mut announced, mut routed) = (0, None);
        while !is_stopping() {
            if let Some(partitions) = self.member.poll()?.or(assignment.take()) {
                // The new partitions may be further back than the last progress that was sent.
                (announced, pace) = (0, ReplicaPace::default());
                let taken = self.follow_assignment(&partitions, &mut topics).and_then(|rest| {
                    others = rest;
                    self.learn_pace(&others, &mut pace)
                });
                if let Err(error) = taken {
                    log_trouble(format_args!("cannot start on the input partitions: {error:#}"));
                    assignment = Some(partitions);
                    std::thread::sleep(POLL_INTERVAL);
                    continue;
                }
            }

            let (mut is_busy, mut gaps) = (false, Vec::new());
            for topic in &mut topics {
                is_busy |= topic.fetch(&mut gaps)?;
            }
            let has_waiting = all_partitions(&topics).any(|partition| partition.queue.has_waiting());
            let between_questions = if has_waiting || Some(announced) <= routed { QUICK_ROUND } else { ROUND };
            if is_busy || asked.elapsed() >= between_questions {
                self.learn_ends(&mut topics).unwrap_or_else(|error| log_trouble(format_args!("{error:#}")));
                asked = Instant::now();
            }
            let now = clock::now().millis();
            for gap in gaps {
                telemetry::gap(&gap);
                self.journal.send(&mut sending, gap_notices(&self.fleet.known_clusters(), clock::now(), &gap))?;
            }

            loop {
                let queues = all_partitions(&topics).map(|partition| &partition.queue);
                let horizon = merge::horizon(queues, now).min(pace.limit(now));
                let (mut entries, mut newest) = (Vec::new(), None);
                for partition in topics.iter_mut().flat_map(|topic| topic.partitions.values_mut()) {
                    newest = newest.max(partition.route(horizon, &mut pipeline, &counters, &mut entries));
                }
                routed = routed.max(newest);
                // An engine closes no step until it is told that nothing older can come.
                let releases_steps = newest.is_none() && Some(announced) <= routed && horizon > announced;
                if horizon >= announced + SECOND || releases_steps {
                    announced = horizon;
                    lag.set((now - horizon) as f64 / 1e3);
                    entries.extend(all_partitions(&topics).map(|partition| Entry::Progress {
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
                self.commit(&topics)?;
                self.learn_pace(&others, &mut pace).unwrap_or_else(|error| log_trouble(format_args!("{error:#}")));
                round = Instant::now();
            } else if !is_busy {
                std::thread::sleep(QUICK_ROUND);
            }
        }
        // Leaving the group waits for this.
        self.commit(&topics)
    }

    /// Reads `partitions` and no others from now on, and returns the rest of the topics' partitions.
    fn follow_assignment(&self, partitions: &Assignment, topics: &mut [InputTopic<'_>]) -> Result<Vec<TopicPartition>> {
        let mut rest = Vec::new();
        for topic in topics {
            let name = topic.name;
            let is_ours = |number: &i32| partitions.contains(&(name.to_owned(), *number));
            let lost: Vec<_> = topic.partitions.keys().copied().filter(|number| !is_ours(number)).collect();
            lost.into_iter().try_for_each(|number| topic.stop(number))?;
            if partitions.is_empty() {
                continue;
            }
            let metadata = self.lookups.fetch_metadata(Some(name), ANSWER_WITHIN)?;
            let all = 0..metadata.topics().first().map_or(0, |topic| topic.partitions().len() as i32);
            rest.extend(all.filter(|number| !is_ours(number)).map(|number| (name.to_owned(), number)));

            let is_new = |number: &i32| !topic.partitions.contains_key(number);
            let ours = partitions.iter().filter(|(of_topic, _)| of_topic == name).map(|(_, number)| *number);
            let new: Vec<_> = ours.filter(is_new).map(|number| (name, number)).collect();
            if !new.is_empty() {
                let oldest =
                    self.lookups.offsets_for_times(group::list(new.clone(), Offset::Beginning)?, ANSWER_WITHIN)?;
                let committed = self.lookups.committed_offsets(group::list(new, Offset::Invalid)?, ANSWER_WITHIN)?;
                let mut starts = offsets(&oldest)?;
                starts.extend(offsets(&committed)?);
                starts.into_iter().try_for_each(|((_, number), offset)| topic.start(number, offset))?;
            }
        }
        Ok(rest)
    }

    fn learn_ends(&self, topics: &mut [InputTopic<'_>]) -> Result<()> {
        serve_events(&self.lookups);
        let partitions = topics.iter().flat_map(|topic| topic.partitions.keys().map(|&number| (topic.name, number)));
        let (partitions, asked) = (group::list(partitions, Offset::End)?, clock::now().millis());
        if partitions.count() == 0 {
            return Ok(());
        }
        let ends =
            self.lookups.offsets_for_times(partitions, ANSWER_WITHIN).context("cannot learn where the input ends")?;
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
        let committed =
            self.lookups.committed_offsets(partitions, ANSWER_WITHIN).context("cannot read the committed offsets")?;
        let elements = committed.elements();
        let notes = elements.iter().map(|note| (group::key_of(note), note.metadata().parse().unwrap_or_default()));
        pace.update(notes, clock::now().millis());
        Ok(())
    }

    fn commit(&self, topics: &[InputTopic<'_>]) -> Result<()> {
        self.member.commit(topics.iter().flat_map(|topic| {
            let partitions = topic.partitions.iter();
            partitions.map(|(&number, partition)| {
                (topic.name, number, partition.routed, partition.queue.next_arrival().to_string())
            })
        }))
    }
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

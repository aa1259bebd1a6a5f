//! Reads the tag topic as any consumer would, and leaves no trace on the brokers.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use prost::Message as _;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};
use sigtag_proto::report::Report;

use super::Topics;
use super::client::{Brokers, PATIENCE, log_trouble};
use crate::reports::cluster_of;

/// Shows each cluster's latest report, then every new one. It returns only with an error.
pub fn follow(brokers: &Brokers, topics: &Topics, show: &mut dyn FnMut(Report) -> Result<()>) -> Result<()> {
    let (consumer, topic) = (brokers.consumer(&topics.group)?, &topics.tags);
    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE).with_context(|| brokers.silent())?;
    let partitions = metadata.topics().first().map_or(0, |topic| topic.partitions().len());
    ensure!(partitions > 0, "there is no topic {topic}: start `sigtag run --brokers`, or name the topic in --config");
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_range(topic, 0, partitions as i32 - 1);
    assignment.set_all_offsets(Offset::Beginning)?;
    consumer.assign(&assignment)?;

    // For each partition that has not been read to its end, the latest report of each cluster so far.
    let mut backlogs = vec![Some(BTreeMap::new()); partitions];
    let mut sequences = BTreeMap::new();
    for event in consumer.iter() {
        match event {
            Ok(message) => {
                let payload = message.payload().unwrap_or_default();
                let report = serde_json::from_slice(payload).ok().or_else(|| Report::decode(payload).ok());
                let Some(report) = report.filter(|report: &Report| !report.id.is_empty()) else {
                    log_trouble(format_args!(
                        "{topic} partition {} offset {} is no report",
                        message.partition(),
                        message.offset()
                    ));
                    continue;
                };
                let cluster = cluster_of(&report).to_owned();
                // A restarted daemon sends its last reports again. One with a new state folder starts again from 1.
                if report.sequence > 1 && sequences.get(&cluster).is_some_and(|&highest| report.sequence <= highest) {
                    continue;
                }
                sequences.insert(cluster.clone(), report.sequence);
                match &mut backlogs[message.partition() as usize] {
                    Some(latest) => drop(latest.insert(cluster, report)),
                    None => show(report)?,
                }
            }
            Err(KafkaError::PartitionEOF(partition)) => {
                backlogs[partition as usize]
                    .take()
                    .into_iter()
                    .flat_map(BTreeMap::into_values)
                    .try_for_each(&mut *show)?;
            }
            Err(error @ KafkaError::MessageConsumptionFatal(_)) => return Err(error.into()),
            Err(error) => log_trouble(error),
        }
    }
    Ok(())
}

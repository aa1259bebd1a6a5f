//! Reads the report topics as any consumer would, and leaves no trace on the brokers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset};
use sigtag_proto::{ClusterId, Report};

use super::client::{Brokers, Consumer, POLL_INTERVAL, REQUEST_TIMEOUT, Stop, log_trouble};
use super::group;
use crate::config::kafka::Topics;
use crate::fleet::Fleet;
use crate::reports::Order;

struct ReportTopic {
    consumer: Consumer,
    name: String,
    /// For each partition that has not been read to its end, the latest report of each cluster so far.
    backlogs: Vec<Option<BTreeMap<ClusterId, Report>>>,
    /// Of each cluster's latest report.
    latest: BTreeMap<ClusterId, Order>,
}

impl ReportTopic {
    fn open(brokers: &Brokers, group_id: &str, topic: &str, from: Offset) -> Result<Self> {
        let consumer = brokers.consumer(group_id)?;
        let partitions =
            brokers.partition_counts(consumer.client(), Some(topic))?.remove(topic).with_context(|| {
                format!("there is no topic {topic}: start `sigtag run --brokers`, or name the topic in --config")
            })?;
        consumer.assign(&group::list((0..partitions as i32).map(|number| (topic, number)), from)?)?;
        let backlogs = vec![(from == Offset::Beginning).then(BTreeMap::new); partitions];
        Ok(Self { consumer, name: topic.into(), backlogs, latest: BTreeMap::new() })
    }

    /// What the next event on the topic has to show. `None` if there was none.
    fn next(&mut self, timeout: Duration) -> Result<Option<Vec<Report>>> {
        let Some(event) = self.consumer.poll(timeout) else { return Ok(None) };
        let mut shown = Vec::new();
        match event {
            Ok(message) => {
                let (partition, offset) = (message.partition(), message.offset());
                let Ok(report) = Report::decode(message.payload().unwrap_or_default()) else {
                    log_trouble(format_args!("{} partition {partition} offset {offset} is no report", self.name));
                    return Ok(Some(shown));
                };
                let (cluster, order) = (report.cluster().clone(), Order::of(&report));
                if report.is_on_request() || self.latest.get(&cluster).is_none_or(|latest| order.follows(latest)) {
                    self.latest.insert(cluster.clone(), order);
                    if let Some(backlog) = &mut self.backlogs[partition as usize] {
                        backlog.insert(cluster, report);
                    } else {
                        shown.push(report);
                    }
                }
            }
            Err(KafkaError::PartitionEOF(partition)) => {
                shown.extend(self.backlogs[partition as usize].take().into_iter().flat_map(BTreeMap::into_values));
            }
            Err(error @ KafkaError::MessageConsumptionFatal(_)) => return Err(error.into()),
            Err(error) => log_trouble(format_args!("cannot read {}: {error}", self.name)),
        }
        Ok(Some(shown))
    }
}

/// Shows each cluster's latest report, then every new one. It returns only with an error.
pub fn follow(brokers: &Brokers, topics: &Topics, show: &mut dyn FnMut(Report) -> Result<()>) -> Result<()> {
    let mut tags = ReportTopic::open(brokers, &topics.group, &topics.tags, Offset::Beginning)?;
    loop {
        tags.next(REQUEST_TIMEOUT)?.into_iter().flatten().try_for_each(&mut *show)?;
    }
}

/// Brings the reports of every replica, this one's too, to the fleet's followers. It reads what the tag topic holds
/// already, as far as that goes quickly, and returns the loop that reads on.
pub fn relay(brokers: &Brokers, topics: &Topics, fleet: Arc<Fleet>) -> Result<impl FnOnce(Stop) -> Result<()> + use<>> {
    let mut tags = ReportTopic::open(brokers, &topics.group, &topics.tags, Offset::Beginning)?;
    let mut evidence = ReportTopic::open(brokers, &topics.group, &topics.evidence, Offset::End)?;
    let started = Instant::now();
    while tags.backlogs.iter().any(Option::is_some) && started.elapsed() < REQUEST_TIMEOUT / 2 {
        fleet.reports.relay(&tags.next(POLL_INTERVAL)?.unwrap_or_default());
    }
    Ok(move |is_stopping: Stop| {
        while !is_stopping() {
            fleet.reports.relay(&tags.next(POLL_INTERVAL * 2)?.unwrap_or_default());
            while let Some(reports) = evidence.next(Duration::ZERO)? {
                fleet.reports.relay(&reports);
            }
        }
        Ok(())
    })
}

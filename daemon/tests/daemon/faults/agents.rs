//! What a cluster's agents send in a simulated minute, and how they go wrong.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use sigtag_proto::{Labels, Millis};
use sigtag_simulator::{Cluster, Output, Scrape, Text};

use crate::support::feed::{MINUTE, log_line, write_request};

#[derive(Clone)]
pub struct Message {
    /// The name of its topic.
    pub kind: &'static str,
    pub instance: String,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy)]
pub enum Mishap {
    /// One node's agent is behind by up to so many minutes, and then catches up.
    Lag(i64),
    /// The last few minutes are sent again.
    Resend,
    Storm,
}

/// One minute's messages.
#[derive(Default)]
pub struct Minute {
    /// Each once and on time, for the undisturbed daemon.
    pub in_order: Vec<Message>,
    pub disturbed: Vec<Message>,
}

pub struct Agents {
    pub cluster: Cluster,
    /// Whether each node is scraped by a pair of Prometheus replicas of its own.
    is_sharded: bool,
    random: fastrand::Rng,
    /// The nodes that lag, each with the time at which it catches up and what it holds back.
    lagging: BTreeMap<String, (Millis, Vec<Message>)>,
    recent: VecDeque<Vec<Message>>,
}

impl Agents {
    pub fn new(cluster: Cluster, is_sharded: bool) -> Self {
        let random = fastrand::Rng::with_seed(cluster.spec().seed);
        Self { cluster, is_sharded, random, lagging: BTreeMap::new(), recent: VecDeque::new() }
    }

    pub fn next_minute(&mut self, mishaps: &[Mishap]) -> Minute {
        let mut sent = Sent { is_sharded: self.is_sharded, ..Sent::default() };
        let start = self.cluster.now();
        self.cluster.advance(start + MINUTE, &mut sent);
        let nodes = Vec::from_iter(sent.scrapes.in_order.iter().map(|message| message.instance.clone()));
        let mut minute = Minute::default();
        for (instance, text) in sent.logs {
            minute.in_order.push(Message { kind: "logs", instance, body: text.into_bytes() });
        }
        let mut resent = Vec::new();
        for mishap in mishaps {
            let node = self.random.choice(&nodes).unwrap().clone();
            match *mishap {
                Mishap::Lag(minutes) if self.is_sharded => {
                    self.lagging.entry(node).or_default().0 = start + self.random.i64(1..=minutes) * MINUTE;
                }
                Mishap::Lag(_) => {}
                Mishap::Resend => resent.extend(self.recent.iter().flatten().cloned()),
                Mishap::Storm => minute.in_order.push(storm(&node, start)),
            }
        }
        minute.disturbed = [&minute.in_order[..], &sent.scrapes.disturbed].concat();
        minute.in_order.extend(sent.scrapes.in_order);

        let mut on_time = self.catch_up(start);
        for message in minute.disturbed {
            match self.lagging.get_mut(&message.instance) {
                Some((_, held)) => held.push(message),
                None => on_time.push(message),
            }
        }
        self.recent.truncate(2);
        self.recent.push_front(on_time.clone());
        minute.disturbed = [resent, on_time].concat();
        minute
    }

    /// What the agents whose lag ends by `now` have held back.
    pub fn catch_up(&mut self, now: Millis) -> Vec<Message> {
        self.lagging.extract_if(.., |_, (until, _)| *until <= now).flat_map(|(_, (_, held))| held).collect()
    }
}

/// 6,000 errors in a minute. They are one message, since which lines stay whole depends on the order of arrival.
fn storm(node: &str, start: Millis) -> Message {
    let line = |number: Millis| {
        let rest = format!(r#"["failed to send extra message"] [region_id={number}]"#);
        log_line(start + 1 + 9 * number, "ERROR", &rest) + "\n"
    };
    Message { kind: "logs", instance: node.into(), body: String::from_iter((0..6000).map(line)).into_bytes() }
}

#[derive(Default)]
struct Sent {
    is_sharded: bool,
    scrapes: Minute,
    logs: BTreeMap<String, String>,
}

impl Output for Sent {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        let instance = scrape.series[0].labels.get("instance").unwrap();
        let from = |replica: Option<&str>| {
            let replica = replica.map(|replica| format!("{instance}-{replica}"));
            let label = replica.as_deref().map(|replica| ("prometheus_replica", replica));
            let series = scrape
                .samples()
                .map(|(series, value)| (Labels::new(series.labels.iter().chain(label)), [(scrape.at, value)]));
            Message { kind: "metrics", instance: instance.into(), body: write_request(&Vec::from_iter(series)) }
        };
        let plain = from(None);
        if self.is_sharded {
            self.scrapes.disturbed.extend([from(Some("a")), from(Some("b"))]);
        } else {
            self.scrapes.disturbed.push(plain.clone());
        }
        self.scrapes.in_order.push(plain);
    }

    fn text(&mut self, text: &Text<'_>) {
        let log = self.logs.entry(text.origin.instance.as_deref().unwrap_or_default().into()).or_default();
        writeln!(log, "{}", text.text.trim_end()).unwrap();
    }
}

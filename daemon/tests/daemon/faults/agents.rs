//! What a cluster's agents send in a simulated minute, and how they go wrong.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use sigtag_proto::{Labels, Millis};
use sigtag_simulator::{Cluster, Output, Scrape, Series, Text, WireOutput};

use crate::support::feed::{MINUTE, log_line};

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
    labelled: Labelled,
    random: fastrand::Rng,
    /// The nodes that lag, each with the time at which it catches up and what it holds back.
    lagging: BTreeMap<String, (Millis, Vec<Message>)>,
    recent: VecDeque<Vec<Message>>,
}

impl Agents {
    pub fn new(cluster: Cluster, is_sharded: bool) -> Self {
        let random = fastrand::Rng::with_seed(cluster.spec().seed);
        Self {
            cluster,
            is_sharded,
            labelled: Labelled::new(),
            random,
            lagging: BTreeMap::new(),
            recent: VecDeque::new(),
        }
    }

    pub fn next_minute(&mut self, mishaps: &[Mishap]) -> Minute {
        let mut sent = Sent { labelled: self.is_sharded.then_some(&mut self.labelled), ..Sent::default() };
        let start = self.cluster.now();
        self.cluster.advance(start + MINUTE, &mut sent);
        let Sent { scrapes, logs, .. } = sent;
        let nodes = Vec::from_iter(scrapes.in_order.iter().map(|message| message.instance.clone()));
        let mut minute = Minute::default();
        for (instance, text) in logs {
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
        minute.disturbed = [&minute.in_order[..], &scrapes.disturbed].concat();
        minute.in_order.extend(scrapes.in_order);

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

/// The series of each layout, with the label of each replica that scrapes it.
type Labelled = BTreeMap<(u64, String), Vec<Series>>;

#[derive(Default)]
struct Sent<'a> {
    labelled: Option<&'a mut Labelled>,
    scrapes: Minute,
    logs: BTreeMap<String, String>,
}

impl Output for Sent<'_> {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        let instance = scrape.series[0].labels.get("instance").unwrap();
        let message = |scrape: &Scrape<'_>| {
            let mut output = WireOutput::default();
            output.scrape(scrape);
            Message { kind: "metrics", instance: instance.into(), body: output.bodies.remove(0) }
        };
        let plain = message(scrape);
        self.scrapes.in_order.push(plain.clone());
        let Some(labelled) = &mut self.labelled else { return self.scrapes.disturbed.push(plain) };
        for replica in ["a", "b"].map(|twin| format!("{instance}-{twin}")) {
            let label = |series: &Series| Series {
                labels: Labels::new(series.labels.iter().chain([("prometheus_replica", &*replica)])),
                ..series.clone()
            };
            let series = labelled.entry((scrape.layout, replica.clone()));
            let series = series.or_insert_with(|| scrape.series.iter().map(label).collect());
            self.scrapes.disturbed.push(message(&Scrape { series, ..*scrape }));
        }
    }

    fn text(&mut self, text: &Text<'_>) {
        let log = self.logs.entry(text.origin.instance.as_deref().unwrap_or_default().into()).or_default();
        writeln!(log, "{}", text.text.trim_end()).unwrap();
    }
}

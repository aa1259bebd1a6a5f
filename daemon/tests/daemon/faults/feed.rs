//! Simulated clusters whose telemetry goes to the deployment, as a real sender would send it, and to the calm daemon.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use reqwest::blocking::{Client, RequestBuilder};
use sigtag_proto::Millis;
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources};

use super::agents::{Agents, Message, Mishap};
use super::deployment::Deployment;
use super::schedule::HOUR;
use crate::support::feed::{MINUTE, ago};
use crate::support::kafka::{Topics, brokers};
use crate::support::{eventually, http};

const SCENARIOS: [Scenario; 5] =
    [Scenario::HotRangeScan, Scenario::SlowTikvDisk, Scenario::Deadlocks, Scenario::FlowControl, Scenario::PdDiskStall];

/// The cluster whose nodes each have agents of their own, which may lag.
pub const SHARDED: &str = "sharded-1";

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Metrics and logs to any replica, sent again until it is acknowledged.
    Http,
    /// Metrics and logs, scattered over the input topics' partitions.
    Topics,
}

pub struct Feed {
    /// All but `SHARDED`. The first goes by HTTP.
    pub clusters: Vec<String>,
    /// The simulated time that has been released.
    pub end: Millis,
    senders: Vec<Sender>,
}

/// A thread that sends one cluster's minutes.
struct Sender {
    way: Way,
    orders: mpsc::Sender<Order>,
    sent: mpsc::Receiver<()>,
    unsent: i64,
}

enum Order {
    /// Send the next minute, and pause for so long.
    Minute(Duration),
    /// In the next minute.
    Suffer(Mishap),
    CatchUp,
}

impl Feed {
    /// The clusters begin so long ago that `minutes` of them reach the present.
    pub fn start(deployment: &Deployment, calm: &str, minutes: i64, seed: u64) -> Self {
        let mut feed = Self { clusters: Vec::new(), end: ago(minutes), senders: Vec::new() };
        let mut ways = vec![("pushed-1", Way::Http), (SHARDED, Way::Http)];
        match deployment.topics {
            Some(topics) => {
                create(topics);
                ways.extend([("topic-1", Way::Topics), ("topic-4", Way::Topics)]);
            }
            None => ways.push(("pushed-2", Way::Http)),
        }
        for (seed, (id, way)) in (seed * 10..).zip(ways) {
            let sources = Sources { logs: true, ..Sources::METRICS };
            let spec = ClusterSpec { tidb: 1, pd: 1, scrape_seconds: 60, sources, ..ClusterSpec::new(id, seed) };
            let target = Target { id, calm: calm.into(), client: http(), urls: deployment.urls.clone() };
            let topics = deployment.topics.filter(|_| way == Way::Topics);
            let ((orders, ordered), (done, sent)) = (mpsc::channel(), mpsc::channel());
            let agents = Agents::new(Cluster::new(spec, feed.end), id == SHARDED);
            std::thread::spawn(move || target.feed(agents, topics, &ordered, &done));
            feed.senders.push(Sender { way, orders, sent, unsent: 0 });
            feed.clusters.extend((id != SHARDED).then(|| id.into()));
        }
        feed
    }

    /// Lets the senders go on for `minutes`, with a `pause` after each.
    pub fn release(&mut self, minutes: i64, pause: Duration) {
        self.end += minutes * MINUTE;
        for sender in &mut self.senders {
            (0..minutes).for_each(|_| sender.orders.send(Order::Minute(pause)).unwrap());
            sender.unsent += minutes;
        }
    }

    pub fn suffer(&self, mishap: Mishap) {
        self.senders.iter().for_each(|sender| sender.orders.send(Order::Suffer(mishap)).unwrap());
    }

    /// Ends every lag.
    pub fn catch_up(&mut self) {
        for sender in &mut self.senders {
            sender.orders.send(Order::CatchUp).unwrap();
            sender.unsent += 1;
        }
    }

    /// Waits until all that was released has been acknowledged.
    pub fn wait(&mut self, way: Way) {
        for sender in self.senders.iter_mut().filter(|sender| sender.way == way) {
            (0..std::mem::take(&mut sender.unsent)).for_each(|_| sender.sent.recv().unwrap());
        }
    }
}

/// These topics keep the producer's timestamps, so that the first hour can be a backlog in arrival time too.
fn create(topics: Topics) {
    let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", brokers()).create().unwrap();
    let names = ["metrics", "logs"].map(|name| topics.name(name));
    let new = names.each_ref().map(|name| NewTopic::new(name, 3, TopicReplication::Fixed(1)));
    assert!(block_on(admin.create_topics(&new, &AdminOptions::new())).unwrap().iter().all(Result::is_ok));
}

struct Target {
    id: &'static str,
    calm: String,
    client: Client,
    urls: Arc<Mutex<Vec<String>>>,
}

impl Target {
    fn feed(
        &self,
        mut agents: Agents,
        topics: Option<Topics>,
        orders: &mpsc::Receiver<Order>,
        done: &mpsc::Sender<()>,
    ) {
        let (mut random, began) = (fastrand::Rng::with_seed(agents.cluster.spec().seed), ago(0));
        let producer: Option<FutureProducer> = topics.map(|_| {
            ClientConfig::new().set("bootstrap.servers", brokers()).set("enable.idempotence", "true").create().unwrap()
        });
        let (mut minute, mut mishaps) = (0, Vec::new());
        for order in orders {
            let (messages, pause) = match order {
                Order::Suffer(mishap) => {
                    mishaps.push(mishap);
                    continue;
                }
                Order::CatchUp => (agents.catch_up(Millis::MAX), Duration::ZERO),
                Order::Minute(pause) => {
                    if minute % HOUR == 0 {
                        let start = agents.cluster.now() + 45 * MINUTE;
                        agents.cluster.inject(random.choice(SCENARIOS).unwrap(), start, random.u64(..));
                    }
                    minute += 1;
                    let sent = agents.next_minute(&std::mem::take(&mut mishaps));
                    for message in &sent.in_order {
                        self.post(&self.calm, message).send().unwrap().error_for_status().unwrap();
                    }
                    (sent.disturbed, pause)
                }
            };
            let mut deliveries = Vec::new();
            for message in &messages {
                let Some((topics, producer)) = topics.zip(producer.as_ref()) else {
                    eventually("an acknowledgement", || {
                        let url = fastrand::choice(self.urls.lock().unwrap().iter())?.clone();
                        self.post(&url, message).timeout(Duration::from_secs(2)).send().ok()?.error_for_status().ok()
                    });
                    continue;
                };
                let add = |headers: OwnedHeaders, (key, value)| headers.insert(Header { key, value });
                let topic = topics.name(message.kind);
                let mut record = FutureRecord::<(), _>::to(&topic).partition(random.i32(0..3)).payload(&message.body);
                record = record.headers(self.origin(message).into_iter().fold(OwnedHeaders::new(), add));
                record.timestamp = (minute <= HOUR).then(|| began - (HOUR - minute) * MINUTE);
                deliveries.push(producer.send_result(record).map_err(|(error, _)| error).unwrap());
            }
            deliveries.into_iter().for_each(|delivery| assert!(block_on(delivery).unwrap().is_ok()));
            done.send(()).ok();
            std::thread::sleep(pause);
        }
    }

    fn origin<'a>(&self, message: &'a Message) -> [(&'static str, Option<&'a str>); 2] {
        [("cluster", Some(self.id)), ("instance", (message.kind == "logs").then_some(&message.instance))]
    }

    fn post(&self, url: &str, message: &Message) -> RequestBuilder {
        let path = if message.kind == "logs" { "ingest" } else { "write" };
        self.client.post(format!("{url}/api/v1/{path}")).query(&self.origin(message)).body(message.body.clone())
    }
}

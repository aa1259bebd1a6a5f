//! Which replica owns which journal partition. An owner says so in the note on the offset that it commits, which
//! only the group's present member can write, and which stays readable while the store is out.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use sigtag_proto::{MINUTE, Millis};

use super::client::{Brokers, Consumer, Stop, log_trouble, serve_events};
use super::group;
use crate::clock;
use crate::config::kafka::Topics;
use crate::fleet::Fleet;
use crate::usage::Usage;

/// How often owners write their notes, and replicas read them.
pub const REFRESH: Duration = Duration::from_secs(1);

/// Replicas of different releases read each other's notes, so the times stay numbers.
#[derive(Serialize, Deserialize)]
pub struct OwnerNote {
    /// `None` from an owner that is leaving.
    pub url: Option<String>,
    /// When the owner's store was created.
    pub store: Millis,
    pub at: Millis,
}

pub struct OwnerDirectory {
    consumer: Consumer,
    topic: String,
    own_url: String,
    fleet: Arc<Fleet>,
    /// The newest note seen from a replica whose store is older than ours.
    foreign: Option<Millis>,
}

/// The URL at which other replicas reach a daemon that listens on `listening`.
pub fn advertised(given: Option<&str>, scheme: &str, listening: SocketAddr, brokers: &str) -> Result<String> {
    if let Some(given) = given.filter(|given| !given.is_empty()) {
        let url = Url::parse(&if given.contains("://") { given.into() } else { format!("{scheme}://{given}") }).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or(Usage(format!("write --advertise like {scheme}://10.0.0.5:{}", listening.port())))?;
        return Ok(url.origin().ascii_serialization());
    }
    // Connecting a UDP socket sends nothing. It only makes the system choose the address that it would send from.
    let toward = |broker: SocketAddr| {
        let socket = UdpSocket::bind((if broker.is_ipv4() { "0.0.0.0" } else { "::" }, 0)).ok()?;
        socket.connect(broker).and_then(|()| socket.local_addr()).ok().map(|local| local.ip())
    };
    let ip = Some(listening.ip()).filter(|ip| !ip.is_unspecified()).or_else(|| {
        let resolve = |broker: &str| broker.to_socket_addrs().or_else(|_| (broker, 9092).to_socket_addrs()).ok();
        let hosts = brokers.split(',').filter_map(|broker| resolve(broker.trim().rsplit("://").next()?));
        hosts.flatten().filter(|broker| listening.is_ipv6() || broker.is_ipv4()).find_map(toward)
    });
    let ip = ip.context("there is no route to any of --brokers; check them, or give --advertise")?;
    Ok(format!("{scheme}://{}", SocketAddr::new(ip, listening.port())))
}

impl OwnerDirectory {
    pub fn new(brokers: &Brokers, topics: &Topics, own_url: &str, fleet: Arc<Fleet>) -> Result<Self> {
        let consumer = brokers.consumer(&topics.journal_group())?;
        let mut directory =
            Self { consumer, topic: topics.journal.clone(), own_url: own_url.into(), fleet, foreign: None };
        // Joining would take partitions from the others, and judge them without their history.
        directory.refresh()?;
        if directory.foreign.is_some_and(|at| clock::now().millis() - at < MINUTE) {
            std::thread::sleep(3 * REFRESH);
            directory.refresh()?;
        }
        Ok(directory)
    }

    pub fn run(mut self, is_stopping: Stop) -> Result<()> {
        while !is_stopping() {
            self.refresh()?;
            std::thread::sleep(REFRESH / 2);
        }
        Ok(())
    }

    fn refresh(&mut self) -> Result<()> {
        serve_events(&self.consumer);
        let partitions = (0..self.fleet.state.partitions).map(|partition| (self.topic.as_str(), partition as i32));
        let committed = match self.consumer.committed_offsets(group::list(partitions, Offset::Invalid)?, 3 * REFRESH) {
            Ok(committed) => committed,
            Err(error) => {
                log_trouble(format_args!("cannot learn which replicas own the journal's partitions: {error}"));
                return Ok(());
            }
        };
        let (state, seen_before, mut owners) = (&self.fleet.state, self.foreign, BTreeMap::new());
        for element in committed.elements() {
            let Ok(OwnerNote { url: Some(url), store: created_at, at }) = serde_json::from_str(element.metadata())
            else {
                continue;
            };
            if created_at < state.created_at.millis() {
                ensure!(
                    seen_before.is_none_or(|seen| at <= seen),
                    "the replica at {} runs on {} with another state than {}: give all replicas the same --state",
                    crate::render::printable(&url),
                    self.topic,
                    state.storage
                );
                self.foreign = self.foreign.max(Some(at));
            } else if created_at == state.created_at.millis() && url != self.own_url {
                let url = Url::parse(&url).ok().filter(|url| url.scheme().starts_with("http") && url.has_host());
                owners.extend(url.map(|url| (element.partition() as usize, url)));
            }
        }
        self.fleet.set_owners(owners);
        Ok(())
    }
}

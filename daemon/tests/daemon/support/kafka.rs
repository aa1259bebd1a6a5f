//! One real broker for all tests, each with topics of its own, and `kcat` as the outside client.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions};
use rdkafka::client::DefaultClientContext;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::Value;

use super::server::Server;
use super::{Daemon, stdout};

/// A killed replica keeps its partitions until the group has missed it for this long.
pub const SESSION: std::time::Duration = std::time::Duration::from_secs(3);

pub fn broker() -> &'static Server {
    static BROKER: OnceLock<Option<Server>> = OnceLock::new();
    let broker = BROKER.get_or_init(|| Server::start("kafka", "KAFKA_STOP_WITH_STDIN")).as_ref();
    broker.expect("Kafka did not start: run scripts/setup --tests, then scripts/kafka to see why")
}

pub fn brokers() -> &'static str {
    &broker().address
}

fn admin() -> AdminClient<DefaultClientContext> {
    ClientConfig::new().set("bootstrap.servers", brokers()).create().unwrap()
}

/// Topics whose names begin with this prefix.
#[derive(Clone, Copy)]
pub struct Topics(pub &'static str);

impl Topics {
    pub fn name(self, topic: &str) -> String {
        format!("{}.{topic}", self.0)
    }

    pub fn settings(self) -> String {
        let (test, brokers, session) = (self.0, brokers(), SESSION.as_millis());
        format!(
            "brokers: {brokers}\ntopics: {{inputs: [{test}.metrics, {test}.logs, {test}.events], journal: {test}.journal, \
             tags: {test}.tags, evidence: {test}.evidence, group: {test}, partitions: 3}}\n\
             kafka: {{session.timeout.ms: '{session}', heartbeat.interval.ms: '300'}}\n"
        )
    }

    /// A daemon on these topics that has taken its partitions. `yaml` holds further settings.
    pub fn daemon(self, yaml: &str, arguments: &[&str]) -> Daemon {
        let daemon = Daemon::configured(&(self.settings() + yaml), arguments);
        super::eventually("readiness", || (daemon.get("/readyz").0 == 200).then_some(()));
        daemon
    }

    pub fn kcat(self, topic: &str) -> Command {
        let mut command = Command::new("kcat");
        command.args(["-q", "-b", brokers(), "-t", &self.name(topic)]);
        command
    }

    /// Sends each message without a key, so that they scatter over the partitions.
    pub fn produce(self, topic: &str, options: &[&str], messages: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        const DELIMITER: &str = "<end of message>";
        let mut command = self.kcat(topic);
        command.args(["-P", "-D", DELIMITER, "-X", "sticky.partitioning.linger.ms=0"]).args(options);
        let input =
            Vec::from_iter(messages.into_iter().map(|message| [message.as_ref(), DELIMITER.as_bytes()].concat()));
        // The broker may still be deleting or creating the topic.
        super::eventually("the broker to take the messages", || {
            let mut kcat = command.stdin(Stdio::piped()).spawn().unwrap();
            let written = kcat.stdin.take().unwrap().write_all(&input.concat());
            (kcat.wait().unwrap().success() && written.is_ok()).then_some(())
        });
    }

    pub fn grow(self, topic: &str, partitions: usize) {
        let name = self.name(topic);
        let asked = [NewPartitions::new(&name, partitions)];
        block_on(admin().create_partitions(&asked, &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    pub fn delete(self, topic: &str) {
        block_on(admin().delete_topics(&[&self.name(topic)], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// Deletes a topic that no running daemon writes, and waits until the broker has let go of it. The controller answers
    /// sooner than that, and messages sent in between would go into the old topic.
    pub fn delete_and_wait(self, topic: &str) {
        self.delete(topic);
        let (admin, name) = (admin(), self.name(topic));
        super::eventually("the topic to go", || {
            // Asking for the topic by name would make the broker create it.
            let metadata = admin.inner().fetch_metadata(None, SESSION).ok()?;
            metadata.topics().iter().all(|listed| listed.name() != name).then_some(())
        });
    }

    /// Deletes all that `topic` holds, as its retention would.
    pub fn expire(self, topic: &str) {
        let mut ends = TopicPartitionList::new();
        ends.add_partition_range(&self.name(topic), 0, 2);
        ends.set_all_offsets(Offset::End).unwrap();
        block_on(admin().delete_records(&ends, &AdminOptions::new())).unwrap();
    }

    /// All that `topic` holds now, each message in kcat's `format`.
    pub fn read(self, topic: &str, format: &str) -> String {
        stdout(self.kcat(topic).args(["-C", "-e", "-X", "fetch.wait.max.ms=10", "-f", format]))
    }

    /// The JSON reports on `topic` whose key is `cluster`.
    pub fn reports(self, topic: &str, cluster: &str) -> Vec<Value> {
        let text = self.read(topic, "%k %s\n");
        let lines = text.lines().filter_map(|line| line.strip_prefix(cluster)?.strip_prefix(' '));
        lines.map(|json| serde_json::from_str(json).unwrap()).collect()
    }
}

//! Counts the bad items of an acknowledged request or message in the reports of the clusters that they were for.

use itertools::Itertools;
use sigtag_proto::{Labels, Millis, NAME_LABEL, Reason, RefusedFor, RejectedItem, Rejection, Source};

use super::identity::labelled_cluster;
use super::{Intake, is_name};

/// Further bad items of a message are counted with the last that has their cluster.
const MOST_APART: usize = 64;

/// Bad items that are alike in what is known of them.
pub(super) struct Unreadable {
    cluster: Option<String>,
    instance: Option<String>,
    source: Option<Source>,
    is_plain_line: bool,
    count: u64,
    first_cause: String,
}

/// What is known of a message on a topic.
#[derive(Clone, Copy)]
pub struct TopicMessage {
    pub arrival: Millis,
    /// What it holds, if nothing in it tells.
    pub source: Source,
}

impl TopicMessage {
    pub fn new(topic: &str, arrival: Millis, body: &[u8]) -> Self {
        let last_word = topic.rsplit(['.', '_', '-']).next().unwrap_or_default();
        let source = match last_word.strip_suffix('s').unwrap_or(last_word) {
            "metric" => Source::Metrics,
            "log" => Source::Logs,
            "event" => Source::Events,
            _ if body.first().is_some_and(u8::is_ascii_graphic) && body.iter().take(16).all(u8::is_ascii) => {
                Source::Logs
            }
            _ => Source::Metrics,
        };
        Self { arrival, source }
    }
}

impl Intake<'_> {
    /// Remembers a bad item until the end of its message, whose other items may tell whose it was.
    #[cold]
    pub(super) fn note_unreadable(&mut self, rejection: &mut Rejection) {
        let RejectedItem { source, origin, labels, is_plain_line } =
            rejection.item.take().map(|item| *item).unwrap_or_default();
        let (manifest, labels) = (&self.router.manifest, labels.unwrap_or_default());
        let is_read = source.is_none_or(|source| manifest.sources().contains(&source))
            && (labels.metric().is_empty() || manifest.reads_metric(labels.metric().as_bytes()));
        if !is_read || matches!(rejection.reason, Reason::NoCluster | Reason::Forbidden) {
            return;
        }
        let labelled = labelled_cluster(&labels, self.router.settings.cluster_labels(manifest));
        let cluster = labelled.map(String::from).or(origin.cluster);
        let instance = labels.get("instance").map(String::from).or(origin.instance).or(self.transport.instance.clone());
        let (instance, is_full) = (instance.filter(|name| is_name(name)), self.unreadable.len() >= MOST_APART);
        let is_alike = |known: &&mut Unreadable| {
            known.cluster == cluster
                && (is_full
                    || (known.source, known.is_plain_line, &known.instance) == (source, is_plain_line, &instance))
        };
        let has_room = self.unreadable.len() < MOST_APART + self.router.settings.max_clusters;
        match self.unreadable.iter_mut().rfind(is_alike) {
            Some(known) => known.count += 1,
            None if has_room => {
                let first_cause = rejection.cause.clone();
                self.unreadable.push(Unreadable { cluster, instance, source, is_plain_line, count: 1, first_cause });
            }
            None => {}
        }
    }

    /// Ends a request or message with the decoder's `outcome`, and gives back the error if there was one.
    ///
    /// A request of which nothing was taken is not acknowledged, and counts in no report. A topic refuses nothing.
    pub fn end(mut self, outcome: Result<(), Rejection>) -> Option<Rejection> {
        let mut error = outcome.err();
        if let Some(error) = &mut error {
            // It stands for the whole message, whichever metric its first line had.
            let item = error.item.get_or_insert_default();
            item.labels =
                item.labels.take().map(|labels| Labels::new(labels.iter().filter(|(name, _)| *name != NAME_LABEL)));
            self.note_unreadable(error);
        }
        if !self.unreadable.is_empty() {
            self.count_unreadable();
        }
        error
    }

    #[cold]
    fn count_unreadable(&mut self) {
        let streams = &self.router.streams;
        let used = streams.used_in.iter().enumerate().filter(|(_, (sending, _))| *sending == streams.sending);
        let with_source = |(stream, (_, is_sample)): (usize, &(u64, bool))| {
            let recorded = streams.batches[stream].records.iter().rev().find_map(|located| located.payload.source());
            let recorded = recorded.filter(|source| *source != Source::ToolStatus);
            (stream, if *is_sample { Source::Metrics } else { recorded.unwrap_or(Source::Logs) })
        };
        let beside = used.unique_by(|(stream, _)| &streams.batches[*stream].cluster).map(with_source).collect_vec();
        let Some(usual) = beside.first().map(|(_, source)| *source).or(self.message.map(|message| message.source))
        else {
            return;
        };
        // Of all that a message may hold, only logs and samples are written as plain lines.
        let of_lines = self.has_log_lines.then_some(Source::Logs).or(self.had_samples.then_some(Source::Metrics));
        for item in std::mem::take(&mut self.unreadable) {
            let likeliest = item.source.or(of_lines.filter(|_| item.is_plain_line));
            // An item that names no cluster may be of any that its message has.
            let named = item.cluster.as_ref().or(self.transport.cluster.as_ref().filter(|_| beside.is_empty()));
            let own = named.map(|cluster| {
                let stream =
                    self.router.streams.any_of(cluster).or_else(|| self.router.stream(Some(cluster), None, "").ok());
                Vec::from_iter(stream.map(|stream| (stream, usual)))
            });
            for &(stream, source) in own.as_ref().unwrap_or(&beside) {
                let batch = &mut self.router.streams.batches[stream];
                let refused =
                    batch.refused_for(likeliest.unwrap_or(source), RefusedFor::Unreadable, item.instance.as_deref());
                refused.count += item.count;
                refused.example.get_or_insert_with(|| item.first_cause.clone());
            }
        }
    }
}

//! The journal as a topic. A message holds one or more entries, each after its length as a little-endian `u32`.

use std::time::Instant;

use anyhow::{Context, Result};
use sigtag_proto::{Batch, Entry, Reason, RefusedFor, Rejection, SignalValues, Source};

use super::client::{PendingSends, Producer, REQUEST_TIMEOUT};
use crate::fleet::partition_of;
use crate::journal::Journal;
use crate::telemetry;

/// Room for a message's key and for Kafka's own framing.
const OVERHEAD: usize = 2048;

#[derive(Clone)]
pub struct JournalTopic {
    pub producer: Producer,
    pub name: String,
    pub partitions: usize,
    /// The largest message that the topic takes.
    pub message_bytes: usize,
}

impl JournalTopic {
    /// Sends each batch to its cluster's partition, and other entries to every partition.
    pub(super) fn send(&self, sending: &mut PendingSends<'_>, entries: Vec<Entry>) -> Result<()> {
        let (mut progress, payload_bytes) = (Vec::new(), self.message_bytes.saturating_sub(OVERHEAD));
        let mut entries = entries.into_iter().peekable();
        while let Some(entry) = entries.next() {
            if let Entry::Batch(batch) = entry {
                let cluster = batch.cluster.clone();
                let partition = Some(partition_of(&cluster, self.partitions) as i32);
                let mut payloads = Vec::new();
                pack_within(batch, payload_bytes, &mut payloads);
                payloads.iter().try_for_each(|payload| sending.send(&self.name, partition, &cluster, payload))?;
                continue;
            }
            pack(&entry, &mut progress);
            if progress.len() > payload_bytes / 2 || !matches!(entries.peek(), Some(Entry::Progress { .. })) {
                (0..self.partitions)
                    .try_for_each(|partition| sending.send(&self.name, Some(partition as i32), "", &progress))?;
                progress.clear();
            }
        }
        Ok(())
    }
}

impl Journal for JournalTopic {
    fn append(&mut self, entries: Vec<Entry>) -> Result<()> {
        let started = Instant::now();
        let give_up = || started.elapsed() > REQUEST_TIMEOUT / 2;
        let mut sending = PendingSends::new(&self.producer, &give_up);
        self.send(&mut sending, entries)?;
        sending.wait()
    }
}

fn pack(entry: &Entry, payload: &mut Vec<u8>) {
    let start = payload.len() + 4;
    payload.resize(start, 0);
    entry.encode(payload);
    let length = (payload.len() - start) as u32;
    payload[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

pub fn unpack(mut payload: &[u8]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    while !payload.is_empty() {
        let framed = payload
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize));
        let (entry, rest) = framed.context("it is no journal message")?;
        entries.push(sigtag_upgrade::journal_entry(entry)?);
        payload = rest;
    }
    Ok(entries)
}

/// Packs `batch` into payloads of at most `limit` bytes.
fn pack_within(batch: Batch, limit: usize, payloads: &mut Vec<Vec<u8>>) {
    let (entry, mut payload) = (Entry::Batch(batch), Vec::new());
    pack(&entry, &mut payload);
    if payload.len() <= limit {
        return payloads.push(payload);
    }
    drop(payload);
    let Entry::Batch(mut rest) = entry else { unreachable!("it was made from a batch") };
    if let Some(first) = take_first_half(&mut rest) {
        pack_within(first, limit, payloads);
        pack_within(rest, limit, payloads);
    } else {
        let rejection =
            Rejection::new(Reason::OverLimit, "one item is larger than the journal topic's max.message.bytes");
        telemetry::dropped(rejection.reason, 1);
        telemetry::log_rejections("the router", &[(rejection, 1)]);
        let record = rest.records.pop();
        let source = record.as_ref().and_then(|record| record.payload.source()).unwrap_or(Source::Metrics);
        let mut notice = empty_like(&rest);
        notice.note_refused(source, RefusedFor::Size, record.and_then(|record| record.instance).as_deref());
        let mut payload = Vec::new();
        pack(&Entry::Batch(Batch { offsets: rest.offsets, ..notice }), &mut payload);
        payloads.push(payload);
    }
}

fn empty_like(batch: &Batch) -> Batch {
    let (cluster, feed, replica) = (batch.cluster.clone(), batch.feed.clone(), batch.replica.clone());
    Batch { cluster, feed, arrival: batch.arrival, replica, ..Batch::default() }
}

/// Series stay ahead of their samples. The offsets stay with the last piece, so that the engine takes the input
/// for seen only once it has all of it.
fn take_first_half(batch: &mut Batch) -> Option<Batch> {
    fn take<T>(items: &mut Vec<T>, wanted: &mut usize) -> Vec<T> {
        let count = items.len().min(*wanted);
        *wanted -= count;
        items.drain(..count).collect()
    }
    let empty = Batch { is_continued: true, ..empty_like(batch) };
    let Batch { series, samples, records, signal_values, silences, .. } = batch;
    let mut wanted = (series.len() + samples.len() + signal_values.len() + silences.len() + records.len()) / 2;
    if wanted == 0 {
        let values = signal_values.first_mut().filter(|values| values.points.len() > 1)?;
        let points = values.points.drain(..values.points.len() / 2).collect();
        return Some(Batch { signal_values: vec![SignalValues { points, ..values.clone() }], ..empty });
    }
    Some(Batch {
        series: take(series, &mut wanted),
        samples: take(samples, &mut wanted),
        signal_values: take(signal_values, &mut wanted),
        silences: take(silences, &mut wanted),
        records: take(records, &mut wanted),
        ..empty
    })
}

#[cfg(test)]
mod tests {
    use sigtag_proto::{Batch, Entry, Labels, Sample, Series, SeriesId, SignalValues};

    use super::{pack_within, unpack};

    #[test]
    fn a_large_batch_arrives_whole_and_in_order_in_small_messages() {
        let series = |id| Series {
            id: SeriesId(id),
            component: sigtag_tidb::TIKV,
            labels: Labels::new([("n", id.to_string())]),
        };
        let points = (0..500).map(|at| (at, 0.5)).collect();
        let whole = Batch {
            cluster: "prod".into(),
            offsets: Some((7, 9)),
            series: (0..100).map(series).collect(),
            samples: (0..300).map(|at| Sample { series: SeriesId(at % 100), at: at as i64, value: 1.0 }).collect(),
            signal_values: vec![SignalValues {
                signal: "cpu".into(),
                labels: Labels::default(),
                points,
                backfill: true,
            }],
            ..Batch::default()
        };
        let mut payloads = Vec::new();
        pack_within(whole.clone(), 1000, &mut payloads);
        assert!(payloads.iter().all(|payload| payload.len() <= 1000));

        let (mut joined, mut points) = (Batch::default(), Vec::new());
        for entry in payloads.iter().flat_map(|payload| unpack(payload).unwrap()) {
            let Entry::Batch(piece) = entry else { panic!("only batches were packed") };
            assert!(joined.offsets.is_none(), "only the last piece has offsets");
            assert!(piece.series.is_empty() || joined.samples.is_empty(), "series come before samples");
            assert_eq!(piece.is_continued, piece.offsets.is_none(), "all pieces but the last say that more follows");
            joined.series.extend(piece.series);
            joined.samples.extend(piece.samples);
            points.extend(piece.signal_values.into_iter().flat_map(|values| values.points));
            joined.offsets = piece.offsets;
        }
        assert_eq!((joined.series, joined.samples, joined.offsets), (whole.series, whole.samples, whole.offsets));
        assert_eq!(points, whole.signal_values[0].points);
    }
}

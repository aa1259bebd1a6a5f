//! Takes a batch into a cluster, unless the journal has brought it before.

use sigtag_proto::{Batch, Timestamp};

use super::{Cluster, Output};

impl Cluster {
    pub fn accept(&mut self, mut batch: Batch, output: &mut Output) {
        let (arrival, last_offset) = (Timestamp::from_millis(batch.arrival), batch.offsets.map(|(_, last)| last));
        let feed = self.input.feeds.entry(batch.feed.clone()).or_default();
        // Offsets that fall while arrival time rises belong to a topic that was created anew.
        if last_offset.is_some() && last_offset < feed.last_offset && arrival <= feed.last_arrival {
            output.stats.duplicates += (batch.samples.len() + batch.records.len()) as u64;
            return;
        }
        // One run of messages gives a batch per replica. Samples are safe to repeat; records are not.
        let repeats_records = last_offset.is_some() && last_offset == feed.last_offset && feed.had_records;
        if last_offset.is_some() {
            feed.had_records = repeats_records || !batch.records.is_empty();
            feed.last_offset = last_offset;
        }
        feed.last_arrival = feed.last_arrival.max(arrival);
        feed.has_samples |= !batch.samples.is_empty();

        self.drop_if_set_aside(&mut batch, output);
        batch.series.into_iter().for_each(|series| self.declare(series, output.stats));
        self.accept_samples(&batch.samples, batch.replica.as_deref(), arrival, output.stats);
        self.accept_polled(batch.signal_values, batch.is_continued, arrival, output.stats);
        batch.refused.into_iter().for_each(|refused| self.note_refused(refused));
        self.judged.state.silences.extend(batch.silences.into_iter().map(|silence| (silence.id.clone(), silence)));
        if repeats_records {
            output.stats.duplicates += batch.records.len() as u64;
        } else {
            self.accept_records(batch.records, arrival, output);
        }
    }
}

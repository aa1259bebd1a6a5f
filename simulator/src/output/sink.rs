//! Feeds a decoder's sink directly, as if the telemetry had been sent and decoded.

use std::collections::HashMap;

use sigtag_formats::decode::Decoder;
use sigtag_proto::{SeriesSlot, Sink};

use super::{Output, Scrape, Series, Text};

#[derive(Clone, Copy)]
enum Slot {
    Unasked,
    Unwanted,
    Known(SeriesSlot),
}

/// It keeps the sink's slots for as long as it lives, so it is faster to use one for many scrapes.
pub struct SinkOutput<'a> {
    sink: &'a mut dyn Sink,
    slots: HashMap<u64, Vec<Slot>>,
    decoder: Decoder,
}

impl<'a> SinkOutput<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, slots: HashMap::new(), decoder: sigtag_tidb::decoder(sigtag_tidb::options()) }
    }
}

fn ask(sink: &mut dyn Sink, series: &Series) -> Slot {
    if !sink.wants(series.metric.as_bytes()) {
        return Slot::Unwanted;
    }
    let key = series.key.to_le_bytes();
    Slot::Known(sink.known(&key).unwrap_or_else(|| sink.declare(&key, series.labels.clone())))
}

impl Output for SinkOutput<'_> {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        let slots = self.slots.entry(scrape.layout).or_insert_with(|| vec![Slot::Unasked; scrape.series.len()]);
        for &(index, value) in scrape.values {
            let slot = &mut slots[index as usize];
            if let Slot::Unasked = slot {
                *slot = ask(self.sink, &scrape.series[index as usize]);
            }
            if let Slot::Known(slot) = *slot {
                self.sink.sample(slot, scrape.at, value);
            }
        }
    }

    fn text(&mut self, text: &Text<'_>) {
        let decoder = self.decoder.text();
        let read = if text.stream.is_json() {
            decoder.json(text.text.as_bytes(), self.sink)
        } else {
            decoder.shipped(text.text, text.origin, Some(text.at), self.sink)
        };
        if let Err(rejection) = read {
            self.sink.reject(rejection);
        }
        decoder.finish(self.sink);
    }
}

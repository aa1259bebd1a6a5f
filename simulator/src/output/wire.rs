//! Collects what Prometheus and a log shipper would send.

use sigtag_formats::metrics::remote_write;
use sigtag_proto::{Millis, Origin};

use super::{Output, Scrape, Stream, Text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnedText {
    pub at: Millis,
    pub origin: Origin,
    pub stream: Stream,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WireOutput {
    /// A remote-write 1.0 request for each scrape.
    pub bodies: Vec<Vec<u8>>,
    pub texts: Vec<OwnedText>,
}

impl Output for WireOutput {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        let samples: Vec<_> = scrape.samples().map(|(series, value)| (&series.labels, [(scrape.at, value)])).collect();
        self.bodies.push(remote_write::encode(samples.iter().map(|(labels, sample)| (*labels, &sample[..]))));
    }

    fn text(&mut self, &Text { at, origin, stream, text }: &Text<'_>) {
        self.texts.push(OwnedText { at, origin: origin.clone(), stream, text: text.to_owned() });
    }
}

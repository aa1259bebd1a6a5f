//! Keeps a run, and answers simple questions about it.

use std::collections::HashMap;
use std::ops::Range;

use sigtag_proto::Millis;
use sigtag_simulator::{Output, Scrape, Series, Text};

/// A Thursday, at noon in UTC.
pub const START: Millis = 1_779_364_800_000;

#[derive(Default)]
pub struct Recording {
    pub series: HashMap<u64, (Series, Vec<(Millis, f64)>)>,
    pub texts: Vec<(Millis, String)>,
}

impl Output for Recording {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        for (series, value) in scrape.samples() {
            self.series.entry(series.key).or_insert_with(|| (series.clone(), Vec::new())).1.push((scrape.at, value));
        }
    }

    fn text(&mut self, text: &Text<'_>) {
        self.texts.push((text.at, text.text.to_owned()));
    }
}

impl Recording {
    /// `selector` is a metric name and any `label=prefix` words.
    pub fn select<'a>(&'a self, selector: &'a str) -> impl Iterator<Item = &'a [(Millis, f64)]> {
        let mut words = selector.split(' ');
        let metric = words.next().unwrap();
        let matches = move |series: &Series| {
            let mut wanted = words.clone().map(|word| word.split_once('=').unwrap());
            *series.metric == *metric
                && wanted.all(|(label, prefix)| series.labels.get(label).is_some_and(|value| value.starts_with(prefix)))
        };
        self.series.values().filter(move |(series, _)| matches(series)).map(|(_, samples)| &samples[..])
    }

    /// The summed rate per second, over the steps that end in `window`.
    pub fn rate(&self, selector: &str, window: &Range<Millis>) -> f64 {
        let steps = self.select(selector).flat_map(|samples| samples.windows(2));
        let increase: f64 =
            steps.filter(|pair| window.contains(&pair[1].0)).map(|pair| (pair[1].1 - pair[0].1).max(0.0)).sum();
        increase * 1000.0 / (window.end - window.start) as f64
    }

    pub fn mean(&self, histogram: &str, window: &Range<Millis>) -> f64 {
        let (name, labels) = histogram.split_at(histogram.find(' ').unwrap_or(histogram.len()));
        self.rate(&format!("{name}_sum{labels}"), window)
            / self.rate(&format!("{name}_count{labels}"), window).max(1e-9)
    }

    pub fn highest(&self, selector: &str, window: &Range<Millis>) -> f64 {
        let samples = self.select(selector).flatten().filter(|(at, _)| window.contains(at));
        samples.map(|&(_, value)| value).fold(0.0, f64::max)
    }

    pub fn mentions(&self, words: &str, window: &Range<Millis>) -> usize {
        self.texts.iter().filter(|(at, text)| window.contains(at) && text.contains(words)).count()
    }
}

//! The real scrapes and logs that the benchmarks are made from.

use std::collections::HashSet;
use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sigtag_formats::decode::Format;
use sigtag_proto::{Collected, Component, Labels, Millis, NAME_LABEL};
use sigtag_tagger::Manifest;
use sigtag_tidb::TIKV;

/// About how long the scraped processes had run, in seconds.
const UPTIME: f64 = 1300.0;

pub struct Data(PathBuf);

#[derive(Clone)]
pub struct Series {
    pub labels: Labels,
    pub value: f64,
    /// A counter, or a histogram's or summary's bucket, sum or count.
    pub cumulative: bool,
}

impl Data {
    pub fn open(shared: &Path) -> Result<Self> {
        let folder = shared.join("data/tidb");
        ensure!(
            folder.is_dir(),
            "{} is missing: set SIGTAG_SHARED to the folder that holds data/tidb",
            folder.display()
        );
        Ok(Self(folder))
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let (path, mut text) = (self.0.join(name), String::new());
        let read = std::fs::File::open(&path).and_then(|mut file| match name.ends_with(".gz") {
            true => flate2::read::GzDecoder::new(file).read_to_string(&mut text),
            false => file.read_to_string(&mut text),
        });
        read.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(text)
    }

    /// One scrape of a TiKV, TiDB or PD, in its own order.
    pub fn scrape(&self, component: Component) -> Result<Vec<Series>> {
        let ending = if component == TIKV { ".gz" } else { "" };
        let text = self.text(&format!("scrapes/v5.3-nightly/{component}.prom{ending}"))?;
        let types = text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
        let cumulative: HashSet<String> = types
            .flat_map(|(family, kind)| {
                let suffixes: &[&str] = match kind {
                    "counter" => &[""],
                    "histogram" | "summary" => &["_bucket", "_sum", "_count"],
                    _ => &[],
                };
                suffixes.iter().map(move |suffix| format!("{family}{suffix}"))
            })
            .collect();
        let mut scrape = Collected::default();
        sigtag_tidb::decoder(sigtag_tidb::options()).message(Format::Scrape(0), text.as_bytes(), &mut scrape)?;
        let series = scrape.samples.iter().map(|&(slot, _, value)| {
            let labels = &scrape.series[slot.0 as usize];
            let cumulative = cumulative.contains(labels.metric());
            Series { labels: labels.clone(), value, cumulative }
        });
        Ok(series.collect())
    }
}

impl Series {
    pub fn with(&self, labels: &[(&str, &str)]) -> Self {
        Self { labels: Labels::new(self.labels.iter().chain(labels.iter().copied())), ..*self }
    }

    /// Its value `seconds` after the scrape, if a counter keeps its pace. Whole numbers stay whole.
    pub fn after(&self, seconds: f64) -> f64 {
        let growth = if self.cumulative { self.value * seconds / UPTIME } else { 0.0 };
        self.value + if self.value.fract() == 0.0 { growth.floor() } else { growth }
    }

    pub fn labels_without_name(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.labels.iter().filter(|(name, _)| *name != NAME_LABEL)
    }

    /// `name{label="value"}`, as exposition text has it.
    pub fn selector(&self) -> String {
        let mut text = format!("{}{{", self.labels.metric());
        for (name, value) in self.labels_without_name() {
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            write!(text, "{name}=\"{value}\",").ok();
        }
        format!("{}}}", text.trim_end_matches(','))
    }
}

pub fn manifest() -> Manifest {
    Manifest::from_files(sigtag_tidb::catalogue()).expect("the built-in catalogue is valid")
}

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

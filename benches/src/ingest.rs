//! The same remote-write requests go to `sigtag run` and to VictoriaMetrics, and the same samples to sigtag as OTLP.

use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::data::Data;
use crate::feed::{Encoding, Shape};
use crate::receivers;
use crate::summary::{Bound, Summary, heading};

const SCRAPED: Shape = Shape::SCRAPED;
const SMALL: Shape = Shape { name: "small", per_request: 100, connections: 16, length: 0.5, ..SCRAPED };
const SHAPES: [Shape; 9] = [
    SCRAPED,
    Shape::WITH_HISTORY,
    Shape { name: "shuffled", is_shuffled: true, ..SCRAPED },
    Shape { name: "kubernetes", long_labels: true, ..SCRAPED },
    Shape { name: "churn", churns: true, ..SCRAPED },
    SMALL,
    Shape { name: "small-serial", connections: 1, length: 0.25, ..SMALL },
    Shape { name: "all-at-once", is_shuffled: true, long_labels: true, churns: true, history_days: 28.0, ..SMALL },
    Shape::SIMULATED,
];

#[derive(clap::Parser)]
pub struct Args {
    /// Only these shapes of feed, which docs/performance.md describes
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(SHAPES.map(|shape| shape.name)))]
    shape: Vec<String>,
    /// Leave VictoriaMetrics out, as when profiling
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    common: receivers::Args,
}

pub fn run(args: &Args, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    let columns = ["Shape", "Series", "sigtag, M samples per CPU-second", "Peak MiB", "VictoriaMetrics", "Peak MiB"];
    heading("Remote write", &columns);
    let mut most_memory = None;
    for shape in SHAPES.into_iter().filter(|shape| args.shape.is_empty() || args.shape.contains(&shape.name.into())) {
        let feed = args.common.feed(shape, data)?;
        let ours = receivers::sigtag(binary, &feed, &args.common)?;
        let (name, series, speed) = (shape.name, feed.prelude[1].samples, ours.millions_per_second());
        let row = format!("| {name} | {series} | {speed:.2} | {:.0} |", ours.mebibytes);
        if args.alone {
            println!("{row} | |");
            continue;
        }
        let theirs = receivers::victoria_metrics(&feed, &args.common)?;
        println!("{row} {:.2} | {:.0} |", theirs.millions_per_second(), theirs.mebibytes);
        let ratio = theirs.cpu_seconds / ours.cpu_seconds;
        summary.add(format_args!("Remote write, {name}: speed"), "VictoriaMetrics", ratio, Bound::AtLeast(5.0), "x");
        most_memory = Some((ours.mebibytes / theirs.mebibytes).max(most_memory.unwrap_or_default()));
    }
    if let Some(ratio) = most_memory {
        summary.add("Remote write, worst shape: memory", "VictoriaMetrics", ratio, Bound::AtMost(1.0), "x");
    }
    Ok(())
}

pub fn otlp(args: &receivers::Args, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    heading("OTLP", &["Encoding", "M samples per CPU-second"]);
    let measure = |name, encoding| {
        let cost = receivers::sigtag(binary, &args.feed(Shape { encoding, ..SCRAPED }, data)?, args)?;
        println!("| {name} | {:.2} |", cost.millions_per_second());
        anyhow::Ok(cost.cpu_seconds)
    };
    let remote_write = measure("remote write", Encoding::RemoteWrite)?;
    for (name, encoding) in [("OTLP protobuf", Encoding::Otlp), ("OTLP protobuf with gzip", Encoding::GzippedOtlp)] {
        let ratio = measure(name, encoding)? / remote_write;
        summary.add(format_args!("{name}: CPU"), "our remote write", ratio, Bound::AtMost(2.0), "x");
    }
    Ok(())
}

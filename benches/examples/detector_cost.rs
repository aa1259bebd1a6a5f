//! Measures the resident memory of a series with four weeks of history, and the processor time of a step. Linux only.
//!
//! `cargo run --release -p sigtag-benches --example detector_cost [SERIES]`

use std::error::Error;
use std::f64::consts::TAU;
use std::fs;

use jiff::tz::TimeZone;
use sigtag_baselines::{Basis, Calendar, Reading, Rule, Side, SignalDetector};
use sigtag_proto::Timestamp;

type Seconds = i64;

const NODES: usize = 5;
const DAY: Seconds = 86_400;
/// Late in the day, when the most history is held.
const END: Seconds = 31 * DAY - 3600;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn resident_kib() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn processor_nanoseconds() -> Result<f64> {
    Ok(fs::read_to_string("/proc/self/schedstat")?.split(' ').next().ok_or("no schedstat")?.parse()?)
}

/// Feeds the steps after `from` up to `to`, and gives the processor time of one series' step.
fn feed(detectors: &mut [SignalDetector], from: Seconds, to: Seconds, level: f64) -> Result<f64> {
    let calendar = Calendar::new(60, TimeZone::UTC);
    let rules = [Basis::History, Basis::Peers].map(|basis| [Side::High, Side::Low].map(|side| Rule::new(basis, side)));
    let rules = [rules.as_flattened(), &[Rule::new(Basis::Growth, Side::High)]].concat();
    let node = |node| Reading { subject: format!("node-{node}").into(), group: 0, value: 0.0 };
    let mut readings: Vec<_> = (0..NODES).map(node).collect();
    let mut random = fastrand::Rng::with_seed(from as u64);
    let before = processor_nanoseconds()?;
    for at in (from + 60..=to).step_by(60) {
        let load = level * (2.0 + (TAU * at as f64 / DAY as f64).sin());
        readings.iter_mut().for_each(|reading| reading.value = load * (1.0 + 0.1 * random.f64()));
        detectors
            .iter_mut()
            .for_each(|detector| detector.observe(&calendar, &rules, Timestamp::from_seconds(at), &readings));
    }
    Ok((processor_nanoseconds()? - before) / ((to - from) / 60) as f64 / (detectors.len() * NODES) as f64)
}

fn main() -> Result<()> {
    let series: usize = std::env::args().nth(1).map_or(Ok(100_000), |text| text.parse())?;
    // Nothing is freed until the end, so that no measurement reuses the memory of the one before.
    let mut kept = Vec::new();
    for (name, level) in [("varying", 100.0), ("flat", 0.0)] {
        let mut models = vec![SignalDetector::default(); 4];
        let first_week = feed(&mut models, 0, 7 * DAY, level)?;
        feed(&mut models, 7 * DAY, END - 7 * DAY, level)?;
        let last_week = feed(&mut models, END - 7 * DAY, END, level)?;
        let checkpoint = postcard::to_stdvec(&models[0])?;
        let before = resident_kib()?;
        let restored = (0..series / NODES).map(|_| postcard::from_bytes(&checkpoint));
        let mut detectors = restored.collect::<postcard::Result<Vec<SignalDetector>>>()?;
        let all = feed(&mut detectors, END, END + 1800, level)?;
        let each = (resident_kib()? - before) / series as f64;
        println!("{name}: {each:.1} KiB a series and {all:.0} ns a step at {series} series");
        println!("{name}: {first_week:.0} ns a step in the first week and {last_week:.0} in the last, at 20 series");
        kept.push(detectors);
    }
    Ok(())
}

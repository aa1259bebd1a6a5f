//! The decoders, driven through `Decoder` as the daemon drives them.

mod csv;
mod encode;
mod files;
mod formats;
mod fuzz;
mod histograms;
mod limits;
mod records;
mod redaction;

use sigtag_formats::decode::{Decoder, Format};
use sigtag_proto::{Collected, Labels, Millis, Rejection};

/// 2026-05-21T10:00:00Z.
const TEN: Millis = 1_779_357_600_000;

const LOG_LINE: &str = r#"[2026/05/21 10:00:00.000 +00:00] [WARN] [wal.go:712] ["slow fdatasync"] [took=4.8s]"#;

/// A decoder needs a dialect, and TiDB's is the one that ships.
fn decoder() -> Decoder {
    sigtag_tidb::decoder(sigtag_tidb::options())
}

fn samples(read: &Collected) -> impl Iterator<Item = (&Labels, Millis, f64)> {
    read.samples.iter().map(|&(slot, at, value)| (&read.series[slot.0 as usize], at, value))
}

fn message(format: Format, body: impl AsRef<[u8]>) -> Result<Collected, Rejection> {
    let mut sink = Collected::default();
    decoder().message(format, body.as_ref(), &mut sink).map(|()| sink)
}

fn file(bytes: impl AsRef<[u8]>) -> Result<Collected, Rejection> {
    let mut sink = Collected::default();
    decoder().file(bytes.as_ref(), &mut sink).map(|()| sink).map_err(|error| error.rejection)
}

/// Each sample as `name{label=value} value +seconds since ten`, sorted.
fn lines(read: &Collected) -> Vec<String> {
    let line = |(labels, at, value): (&Labels, Millis, f64)| {
        let others =
            labels.iter().filter(|(name, _)| *name != "__name__").map(|(name, value)| format!("{name}={value}"));
        format!("{}{{{}}} {value} {:+}", labels.metric(), others.collect::<Vec<_>>().join(","), (at - TEN) as f64 / 1e3)
    };
    let mut lines: Vec<_> = samples(read).map(line).collect();
    lines.sort();
    lines
}

fn causes(read: &Collected) -> Vec<&str> {
    read.rejections.iter().map(|rejection| rejection.cause.as_str()).collect()
}

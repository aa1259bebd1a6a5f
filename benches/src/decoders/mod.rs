//! Times each decoder in this process, and for JSON also `serde_json::Value` on the same bytes.

mod metrics;
mod text;

use std::collections::HashMap;
use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sigtag_formats::decode::{Decoder, Format};
use sigtag_proto::{Labels, LogLine, Millis, Origin, Payload, Rejection, SeriesSlot, Sink};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::Data;
use crate::process::Cpu;
use crate::protobuf::Message;
use crate::summary::heading;

/// The time of everything that the inputs do not date themselves.
const AT: Millis = 1_750_000_000_000;
const NANOSECONDS: u64 = AT as u64 * 1_000_000;

#[derive(clap::Parser)]
pub struct Args {
    /// Only the decoders whose name holds this text
    #[arg(default_value = "")]
    only: String,
}

struct Input {
    name: &'static str,
    /// `None` for a file.
    format: Option<Format>,
    bodies: Vec<Vec<u8>>,
    is_json: bool,
}

impl Input {
    fn new(
        name: &'static str,
        format: impl Into<Option<Format>>,
        bodies: impl IntoIterator<Item: Into<Vec<u8>>>,
    ) -> Self {
        Self { name, format: format.into(), bodies: bodies.into_iter().map(Into::into).collect(), is_json: false }
    }

    /// One message for each document.
    fn json(name: &'static str, format: Format, documents: impl IntoIterator<Item = Value>) -> Self {
        Self { is_json: true, ..Self::new(name, format, documents.into_iter().map(|document| document.to_string())) }
    }

    fn decode(&self, decoder: &mut Decoder, sink: &mut Counting) -> Result<()> {
        for body in &self.bodies {
            match self.format {
                Some(format) => decoder.message(format, body, sink)?,
                None => decoder.file(&body[..], sink)?,
            }
        }
        sink.rejection.take().map_or(Ok(()), |rejection| Err(rejection.into()))
    }

    fn parse_values(&self) -> Result<()> {
        for body in &self.bodies {
            black_box(serde_json::from_slice::<Value>(body)?);
        }
        Ok(())
    }
}

pub fn run(args: &Args, data: &Data) -> Result<()> {
    let columns = ["Decoder", "M samples or records per CPU-second", "MB per CPU-second", "Against serde_json::Value"];
    heading("Decoders", &columns);
    let inputs = metrics::inputs(data)?.into_iter().chain(text::inputs(data)?);
    for input in inputs.filter(|input| input.name.contains(&args.only)) {
        let (mut decoder, mut sink) = (sigtag_tidb::decoder(sigtag_tidb::options()), Counting::default());
        input.decode(&mut decoder, &mut sink).context(input.name)?;
        let items = sink.items as f64;
        ensure!(items > 0.0, "{} gave nothing", input.name);
        let ours = Cpu::ThisProcess.per_run(|| input.decode(&mut decoder, &mut sink))?;
        let theirs = input.is_json.then(|| Cpu::ThisProcess.per_run(|| input.parse_values())).transpose()?;
        let ratio = theirs.map_or(String::new(), |theirs| format!("{:.1}x", theirs / ours));
        let bytes = input.bodies.iter().map(Vec::len).sum::<usize>() as f64;
        println!("| {} | {:.2} | {:.0} | {ratio} |", input.name, items / ours / 1e6, bytes / ours / 1e6);
    }
    Ok(())
}

/// Wants every metric, which is a decoder's worst case, and finds known series by a hash of their key.
#[derive(Default)]
struct Counting {
    slots: HashMap<u64, SeriesSlot, foldhash::fast::RandomState>,
    items: u64,
    rejection: Option<Rejection>,
}

impl Sink for Counting {
    fn wants(&mut self, _metric: &[u8]) -> bool {
        true
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.slots.get(&xxh3_64(key)).copied()
    }

    fn declare(&mut self, key: &[u8], _labels: Labels) -> SeriesSlot {
        let slot = SeriesSlot(self.slots.len() as u32);
        self.slots.insert(xxh3_64(key), slot);
        slot
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        black_box((series, at, value));
        self.items += 1;
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        black_box((origin, line));
        self.items += 1;
    }

    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload) {
        black_box((origin, at, payload));
        self.items += 1;
    }

    fn reject(&mut self, rejection: Rejection) {
        self.rejection.get_or_insert(rejection);
    }
}

const RESOURCE: [(&str, &str); 3] =
    [("cluster", "prod-1"), ("service.name", "tikv"), ("service.instance.id", "10.0.1.1:20180")];

fn json_attributes<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    pairs.into_iter().map(|(key, value)| serde_json::json!({"key": key, "value": {"stringValue": value}})).collect()
}

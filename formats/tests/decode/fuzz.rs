//! Mutates good input of every format. `SIGTAG_FUZZ_ROUNDS` makes the run longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::tz::TimeZone;
use sigtag_formats::decode::Format;
use sigtag_formats::time;
use sigtag_proto::{Collected, Timestamp};

use crate::{csv, decoder, encode, formats, histograms, records};

const TOKENS: [&[u8]; 20] = [
    b"\"",
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b"\n",
    b"null",
    b"-",
    b"1e999",
    b"9223372036854775807",
    b"\\u",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\0",
    b"\xc3\xa9",
    b" ",
    b".",
    b"99",
];

fn rounds() -> u32 {
    std::env::var("SIGTAG_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap())
}

fn mutated(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..12));
        let replacement = match random.u8(..5) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(random.usize(2..6)),
            2 => TOKENS[random.usize(..TOKENS.len())].to_vec(),
            // Edits that keep the length reach inside protobuf's nested messages.
            _ => bytes[start..end].iter().map(|&byte| if random.u8(..4) == 0 { random.u8(..) } else { byte }).collect(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

#[test]
fn no_message_or_file_panics_or_yields_more_than_its_size_allows() {
    let mut seeds: Vec<_> =
        encode::messages(&encode::example()).into_iter().map(|(_, format, body)| (format, body)).collect();
    seeds.extend(histograms::with_bounds().into_iter().chain(histograms::exponential()));
    seeds.push((Format::OtlpLogs, formats::otlp_logs()));
    seeds.push((Format::Lines, records::statement().to_string().into()));
    seeds.extend(csv::SPELLINGS.map(|text| (Format::Lines, text.into())));
    let (mut random, mut decoder) = (fastrand::Rng::with_seed(rounds().into()), decoder());
    for (format, seed) in seeds {
        let plain = snap::raw::Decoder::new().decompress_vec(&seed).ok();
        for _ in 0..rounds() {
            let input = match &plain {
                Some(plain) if random.u8(..8) > 0 => encode::snappy(mutated(plain, &mut random)),
                _ => mutated(&seed, &mut random),
            };
            let (mut sink, way) = (Collected::default(), random.u8(..3));
            let outcome = catch_unwind(AssertUnwindSafe(|| match way {
                0 => decoder.message(format, &input, &mut sink),
                1 => decoder.message(Format::Detect, &input, &mut sink),
                _ => decoder.file(&input[..], &mut sink).map_err(|error| error.rejection),
            }));
            let yielded = sink.samples.len() + sink.rejections.len();
            assert!(
                outcome.is_ok() && yielded <= 65 + 2 * input.len(),
                "{format:?}, way {way}: {}",
                input.escape_ascii()
            );
        }
    }
}

#[test]
fn no_time_panics() {
    let mut random = fastrand::Rng::with_seed(rounds().into());
    for seed in
        ["2026-05-21T18:00:00.123+08:00", "May 21st, 2026 at 10:00 p.m. UTC", "1/2/26 10:00:00 -0500", "1.7793576e+09"]
    {
        for _ in 0..rounds() * 10 {
            let text = String::from_utf8_lossy(&mutated(seed.as_bytes(), &mut random)).into_owned();
            assert!(
                catch_unwind(|| time::parse(&text, &TimeZone::UTC).map(|at| Timestamp::from_millis(at).to_string()))
                    .is_ok(),
                "{text:?}"
            );
        }
    }
}

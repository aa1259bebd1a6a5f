//! Prometheus remote write, versions 1.0 and 2.0.

use prost::encoding::{WireType, encode_key, encode_varint};
use sigtag_proto::{Labels, Millis, NAME_LABEL, Rejection, Sink};
use xxhash_rust::xxh3::xxh3_128;

use super::histogram::Wanted;
use super::{Identity, Output, Pairs, nameless, native, series};
use crate::limits::{self, Limits};
use crate::protobuf::{Damaged, Fields, Packing};
use crate::utf8::utf8;

/// The field of a series that holds its float samples, in both versions.
const SAMPLES: u64 = 2;

/// A snappy-compressed 1.0 request.
pub fn encode<'a>(series: impl IntoIterator<Item = (&'a Labels, &'a [(Millis, f64)])>) -> Vec<u8> {
    fn append(message: &mut Vec<u8>, number: u32, bytes: &[u8]) {
        encode_key(number, WireType::LengthDelimited, message);
        encode_varint(bytes.len() as u64, message);
        message.extend_from_slice(bytes);
    }
    let (mut request, mut one_series, mut part) = (Vec::new(), Vec::new(), Vec::new());
    for (labels, samples) in series {
        one_series.clear();
        for (name, value) in labels.iter() {
            part.clear();
            append(&mut part, 1, name.as_bytes());
            append(&mut part, 2, value.as_bytes());
            append(&mut one_series, 1, &part);
        }
        for (at, value) in samples {
            part.clear();
            prost::encoding::double::encode(1, value, &mut part);
            prost::encoding::int64::encode(2, at, &mut part);
            append(&mut one_series, 2, &part);
        }
        append(&mut request, 1, &one_series);
    }
    snap::raw::Encoder::new().compress_vec(&request).expect("a request is far below snappy's 4 GiB")
}

/// Remembers the sink's last answer, because series of one metric come in runs.
#[derive(Default)]
struct NameFilter<'a> {
    name: &'a [u8],
    wanted: bool,
}

impl<'a> NameFilter<'a> {
    #[inline(always)]
    fn wants(&mut self, name: &'a [u8], sink: &mut dyn Sink) -> bool {
        if name != self.name {
            *self = Self { name, wanted: sink.wants(name) };
        }
        self.wanted
    }
}

/// Reads a decompressed 1.0 request.
pub(crate) fn read_v1(request: &[u8], output: &mut Output<'_>) -> Result<(), Rejection> {
    let (mut fields, mut filter) = (Fields(request), NameFilter::default());
    while let Some((number, value)) = fields.read()? {
        let value = value.bytes()?;
        match number {
            1 => series_v1(value, &mut filter, output).unwrap_or_else(|rejection| output.sink.reject(rejection)),
            // Version 2.0 has only these fields. Taking it for an empty request would lose it in silence.
            4 | 5 => return Err(Damaged.into()),
            _ => {}
        }
    }
    Ok(())
}

#[inline(always)]
fn series_v1<'a>(message: &'a [u8], filter: &mut NameFilter<'a>, output: &mut Output<'_>) -> Result<(), Rejection> {
    const HISTOGRAMS: u64 = 4;
    let (name, limits) = (name_v1(message)?, output.limits);
    let wanted = filter.wants(name, output.sink);
    // A native histogram is wanted under other names than its own, so even an unwanted series is looked into.
    let mut points = after_labels(message);
    let mut labels = &message[..message.len() - points.0.len()];
    let (mut rest, mut has_histograms) = (points, false);
    while let Some((number, _)) = rest.read()? {
        match number {
            SAMPLES => output.counts.samples += 1,
            HISTOGRAMS => (has_histograms, output.counts.histograms) = (true, output.counts.histograms + 1),
            1 => labels = &message[..message.len() - rest.0.len()],
            _ => {}
        }
    }
    if wanted && !has_histograms {
        let slot = series(output.sink, labels, || pairs_v1(labels, limits))?;
        while let Some((number, value)) = points.read()? {
            if number == SAMPLES {
                let (at, value) = sample(value.bytes()?)?;
                output.sink.sample(slot, at, value);
            }
        }
    } else if has_histograms {
        let identity = Identity::new(b'1').with(labels);
        mixed_points(points, HISTOGRAMS, name, identity, output, || pairs_v1(labels, limits))?;
    }
    Ok(())
}

/// Skips the leading labels that are short enough for one length byte, which is nearly always all of them.
#[inline(always)]
fn after_labels(message: &[u8]) -> Fields<'_> {
    let mut rest = message;
    while let [0x0a, length @ ..0x80, label @ ..] = rest
        && let Some(after) = label.get(usize::from(*length)..)
    {
        rest = after;
    }
    Fields(rest)
}

#[inline(always)]
fn name_v1(message: &[u8]) -> Result<&[u8], Rejection> {
    // Labels are sorted, which puts the name first unless another begins with a capital.
    if let [0x0a, ..0x80, label @ ..] = message
        && let Some([length @ 1..0x80, value @ ..]) = label.strip_prefix(b"\x0a\x08__name__\x12")
        && let Some(name) = value.get(..usize::from(*length))
    {
        return Ok(name);
    }
    let mut fields = Fields(message);
    while let Some((number, label)) = fields.read()? {
        if number == 1
            && let (b"__name__", name @ [_, ..]) = label_v1(label.bytes()?)?
        {
            return Ok(name);
        }
    }
    Err(nameless())
}

fn label_v1(message: &[u8]) -> Result<(&[u8], &[u8]), Damaged> {
    let (mut fields, mut name, mut value) = (Fields(message), &[][..], &[][..]);
    while let Some((number, field)) = fields.read()? {
        match number {
            1 => name = field.bytes()?,
            2 => value = field.bytes()?,
            _ => {}
        }
    }
    Ok((name, value))
}

#[inline(never)]
fn pairs_v1<'a>(message: &'a [u8], limits: &Limits) -> Result<Pairs<'a>, Rejection> {
    let (mut fields, mut pairs) = (Fields(message), Pairs::new(limits));
    while let Some((number, label)) = fields.read()? {
        if number == 1 {
            let (name, value) = label_v1(label.bytes()?)?;
            pairs.push(utf8(name), utf8(value))?;
        }
    }
    Ok(pairs)
}

#[inline(always)]
fn sample(message: &[u8]) -> Result<(Millis, f64), Damaged> {
    let (mut fields, mut at, mut value) = (Fields(message), 0, 0.0);
    while let Some((number, field)) = fields.read()? {
        match number {
            1 => value = field.double()?,
            2 => at = field.integer()? as Millis,
            _ => {}
        }
    }
    Ok((at, value))
}

/// Reads a series' float samples and its native histograms, which are in the field `histograms`.
#[inline(never)]
fn mixed_points<'a>(
    mut points: Fields<'_>,
    histograms: u64,
    name: &[u8],
    identity: Identity,
    output: &mut Output<'_>,
    pairs: impl Fn() -> Result<Pairs<'a>, Rejection>,
) -> Result<(), Rejection> {
    let (sink, limits) = (&mut *output.sink, output.limits);
    while let Some((number, point)) = points.read()? {
        if number == SAMPLES && sink.wants(name) {
            let (at, value) = sample(point.bytes()?)?;
            let slot = series(sink, &identity.key(), &pairs)?;
            sink.sample(slot, at, value);
        } else if number == histograms
            && let Some(wanted) = Wanted::ask(sink, name)
        {
            let (at, distribution) = native::read(point.bytes()?, limits)?;
            distribution.emit(sink, wanted, identity, at, &pairs)?;
        }
    }
    Ok(())
}

/// A label's name or value, which a 2.0 request lists once for all its series.
struct Symbol<'a> {
    text: &'a [u8],
    hash: u128,
}

/// Reads a decompressed 2.0 request.
pub(crate) fn read_v2(request: &[u8], output: &mut Output<'_>) -> Result<(), Rejection> {
    let (mut fields, mut symbols, limit) = (Fields(request), Vec::new(), output.limits.decompressed_bytes);
    while let Some((number, value)) = fields.read()? {
        match (number, value.bytes()?) {
            // The table counts as decompressed bytes: a run of tiny symbols takes far more room here than it did.
            (4, _) if symbols.len() * size_of::<Symbol>() > limit => {
                return Err(limits::exceeded("decompressed_bytes", limit));
            }
            (4, text) => symbols.push(Symbol { text, hash: xxh3_128(text) }),
            (1, _) => return Err(Damaged.into()),
            _ => {}
        }
    }
    let (mut fields, mut texts) = (Fields(request), Vec::new());
    while let Some((number, value)) = fields.read()? {
        if number == 5
            && let Err(rejection) = series_v2(value.bytes()?, &symbols, &mut texts, output)
        {
            output.sink.reject(rejection);
        }
    }
    Ok(())
}

/// `texts` is room for the series' label names and values, in turn.
fn series_v2<'a>(
    message: &[u8],
    symbols: &[Symbol<'a>],
    texts: &mut Vec<&'a [u8]>,
    output: &mut Output<'_>,
) -> Result<(), Rejection> {
    const HISTOGRAMS: u64 = 3;
    texts.clear();
    let (mut identity, limits) = (Identity::new(b'2'), output.limits);
    let (mut fields, mut bytes, mut has_histograms) = (Fields(message), 0, false);
    while let Some((number, value)) = fields.read()? {
        match number {
            1 => value.elements(Packing::Varint, |reference| {
                let &Symbol { text, hash } = symbols.get(reference.integer()? as usize).ok_or(Damaged)?;
                texts.push(text);
                identity = identity.with_hash(hash);
                bytes += text.len();
                limits.check_labels(texts.len() / 2, bytes)
            })?,
            SAMPLES => output.counts.samples += 1,
            HISTOGRAMS => (has_histograms, output.counts.histograms) = (true, output.counts.histograms + 1),
            4 => output.counts.exemplars += 1,
            _ => {}
        }
    }
    let (labels, []) = texts.as_chunks() else { return Err(Damaged.into()) };
    let [_, name] = labels.iter().find(|[label, _]| *label == NAME_LABEL.as_bytes()).ok_or_else(nameless)?;
    if has_histograms || output.sink.wants(name) {
        mixed_points(Fields(message), HISTOGRAMS, name, identity, output, || {
            let mut pairs = Pairs::new(limits);
            for [name, value] in labels {
                pairs.push(utf8(name), utf8(value))?;
            }
            Ok(pairs)
        })?;
    }
    Ok(())
}

//! Undoes gzip, zstd and snappy, never past a limit.

use std::io::{self, BufRead, BufReader, Read};

use sigtag_proto::{Reason, Rejection};

use crate::limits;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// Snappy's densest element turns 3 bytes into 64, so a header that claims more is lying.
const SNAPPY_BEST_RATIO: usize = 22;
/// A buffer that one unusual message grew past this is given back.
const KEPT_BYTES: usize = 8 << 20;

/// The plain bytes of a stream that is gzip, zstd or neither.
pub(crate) fn reader<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    input.by_ref().take(ZSTD.len() as u64).read_to_end(&mut magic)?;
    let whole = BufReader::new(io::Cursor::new(magic.clone()).chain(input));
    decompressing(&magic, whole)
}

fn decompressing<'a>(magic: &[u8], input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(if magic.starts_with(GZIP) {
        Box::new(flate2::bufread::MultiGzDecoder::new(input))
    } else if magic.starts_with(ZSTD) {
        Box::new(zstd::Decoder::with_buffer(input)?)
    } else {
        Box::new(input)
    })
}

/// Whether `body` begins as gzip or zstd does. Raw snappy has no such mark.
pub(crate) fn is_marked(body: &[u8]) -> bool {
    // The third byte is gzip's only method. Without it, 31 bytes of snappy could pass for gzip.
    body.starts_with(ZSTD) || (body.starts_with(GZIP) && body.get(2) == Some(&8))
}

/// Raw snappy has no mark, but after its length it must begin with a literal. JSON and log lines do not seem to.
pub(crate) fn may_be_snappy(body: &[u8]) -> bool {
    body.iter().skip_while(|byte| **byte >= 0x80).nth(1).is_none_or(|tag| tag & 3 == 0)
}

/// Holds one message's plain bytes, and is reused for the next.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    pub fn gzip_or_zstd(&mut self, body: &[u8], limit: usize) -> Result<&[u8], Rejection> {
        self.0.clear();
        let read = decompressing(body, body).and_then(|plain| plain.take(limit as u64 + 1).read_to_end(&mut self.0));
        let length = read.map_err(|error| damaged("gzip or zstd", error))?;
        limits::check("decompressed_bytes", length, limit)?;
        Ok(&self.0)
    }

    pub fn snappy(&mut self, body: &[u8], limit: usize) -> Result<&[u8], Rejection> {
        let length = snap::raw::decompress_len(body).map_err(|error| damaged("snappy", error))?;
        if length / SNAPPY_BEST_RATIO > body.len() {
            return Err(damaged("snappy", "it is too short for the length in its header"));
        }
        limits::check("decompressed_bytes", length, limit)?;
        // The buffer never gets shorter here, so that a steady feed does not pay for zeroing it.
        if self.0.len() < length {
            self.0.resize(length, 0);
        }
        let plain = &mut self.0[..length];
        snap::raw::Decoder::new().decompress(body, plain).map_err(|error| damaged("snappy", error))?;
        Ok(plain)
    }

    pub fn release_excess(&mut self) {
        if self.0.capacity() > KEPT_BYTES {
            self.0 = Vec::new();
        }
    }
}

fn damaged(kind: &str, error: impl std::fmt::Display) -> Rejection {
    Rejection::new(Reason::Malformed, format_args!("the body is not valid {kind}: {error}"))
}

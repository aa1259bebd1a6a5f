//! Finds the ends of JSON strings and undoes their escapes. Log fields and exposition text quote the same way.
//!
//! A log line inside JSON has an escape every dozen bytes. So many bytes are compared at once, into masks of one bit
//! a byte, and escapes are worked out on those bits rather than by stopping at each.

use std::borrow::Cow;

use wide::u8x16;

use crate::utf8::utf8;

const LANE: usize = 16;
/// Most strings end within this many bytes.
const SHORT: usize = 32;
const BLOCK: usize = 64;

/// For each of `wanted`, where it stands in the `N` bytes from `at`. Bits past the end of `bytes` are clear.
#[inline(always)]
fn masks<const N: usize, const M: usize>(bytes: &[u8], at: usize, wanted: [u8; M]) -> [u64; M] {
    if let Some(window) = bytes.get(at..at + N).and_then(<[u8]>::first_chunk::<N>) {
        return compare(window, wanted);
    }
    let rest = bytes.get(at..).unwrap_or_default();
    let Some(last) = bytes.last_chunk::<N>() else { return masks_of_few(rest, wanted) };
    let mut found = compare(last, wanted);
    for mask in &mut found {
        *mask = mask.unbounded_shr((N - rest.len()) as u32);
    }
    found
}

/// The masks of less than a block. Padding a copy of it would stall the loads that follow.
#[inline(always)]
fn masks_of_few<const M: usize>(bytes: &[u8], wanted: [u8; M]) -> [u64; M] {
    let mut found = [0; M];
    let mut add = |part: [u64; M], at: usize| found.iter_mut().zip(part).for_each(|(mask, part)| *mask |= part << at);
    if let Some(last) = bytes.last_chunk::<LANE>() {
        for (index, lane) in bytes.as_chunks::<LANE>().0.iter().enumerate() {
            add(compare(lane, wanted), LANE * index);
        }
        add(compare(last, wanted), bytes.len() - LANE);
    } else {
        for (at, &byte) in bytes.iter().enumerate() {
            add(std::array::from_fn(|index| u64::from(byte == wanted[index])), at);
        }
    }
    found
}

#[inline(always)]
fn compare<const N: usize, const M: usize>(window: &[u8; N], wanted: [u8; M]) -> [u64; M] {
    let mut found = [0; M];
    for (index, lane) in window.as_chunks::<LANE>().0.iter().enumerate() {
        for (mask, &byte) in found.iter_mut().zip(&wanted) {
            *mask |= u64::from(u8x16::from_array(*lane).simd_eq(u8x16::splat(byte)).to_bitmask()) << (LANE * index);
        }
    }
    found
}

/// The backslashes that begin an escape: the first of each run, the third, and so on.
#[inline(always)]
fn escapes(backslashes: u64) -> u64 {
    const EVEN: u64 = u64::MAX / 3;
    let even_starts = backslashes & !(backslashes << 1) & EVEN;
    // Adding a run's lowest bit to it clears the run.
    let odd_runs = backslashes & backslashes.wrapping_add(even_starts);
    backslashes & (odd_runs ^ EVEN)
}

/// As `memchr`, for a byte that is usually too near to repay its call.
#[inline(always)]
pub fn find_near(byte: u8, bytes: &[u8]) -> Option<usize> {
    match masks::<SHORT, 1>(bytes, 0, [byte]) {
        [0] => Some(SHORT + memchr::memchr(byte, bytes.get(SHORT..)?)?),
        [found] => Some(found.trailing_zeros() as usize),
    }
}

/// Whether the two bytes stand side by side anywhere. On a text of a line's length it is far faster than `memmem`.
#[inline(always)]
pub fn has_pair(pair: [u8; 2], bytes: &[u8]) -> bool {
    let Some(last) = bytes.last_chunk::<{ LANE + 1 }>() else { return bytes.windows(2).any(|two| two == pair) };
    let equal = |lane: &[u8; LANE], byte: u8| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
    let within = |firsts: &[u8], seconds: &[u8]| {
        let lanes = firsts.as_chunks().0.iter().zip(seconds.as_chunks().0);
        lanes.fold(u8x16::splat(0), |found, (first, second)| found | (equal(first, pair[0]) & equal(second, pair[1])))
    };
    (within(bytes, &bytes[1..]) | within(last, &last[1..])).to_bitmask() != 0
}

/// The text before and after the first `wanted`, which is ASCII. For short texts it is far faster than `split_once`.
#[inline(always)]
pub fn split_near(wanted: u8, text: &str) -> Option<(&str, &str)> {
    let at = find_near(wanted, text.as_bytes())?;
    Some((&text[..at], &text[at + 1..]))
}

/// Where the string whose inside begins at `at` has its closing quote, and whether it holds an escape.
#[inline(always)]
pub fn closing_quote(bytes: &[u8], at: usize) -> Option<(usize, bool)> {
    let rest = bytes.get(at..)?;
    let [quotes, backslashes] = if let Some(window) = rest.first_chunk::<SHORT>() {
        compare(window, *b"\"\\")
    } else if let Some(window) = rest.first_chunk::<LANE>() {
        compare(window, *b"\"\\")
    } else {
        let first = rest.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
        if rest[first] == b'"' { [1 << first, 0] } else { [0, 0] }
    };
    if quotes != 0 && backslashes & (quotes - 1) & !quotes == 0 {
        return Some((at + quotes.trailing_zeros() as usize, false));
    }
    closing_quote_by_blocks(bytes, at)
}

#[inline(never)]
fn closing_quote_by_blocks(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    // `carried` is 1 where the block before ended in the middle of an escape.
    let (mut carried, mut earlier) = (0, 0);
    while at < bytes.len() {
        let [quotes, backslashes] = masks::<BLOCK, 2>(bytes, at, *b"\"\\");
        let escapes = escapes(backslashes & !carried);
        let closing = quotes & !(escapes << 1 | carried);
        if closing != 0 {
            let inside = (closing - 1) & !closing;
            return Some((at + closing.trailing_zeros() as usize, earlier | (escapes & inside) != 0));
        }
        (at, carried, earlier) = (at + BLOCK, escapes >> (BLOCK - 1), earlier | escapes);
    }
    None
}

/// Writes what the inside of a JSON string stands for to `buffer`, and gives that part of it.
pub fn unescape<'a>(inside: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    // Only a broken escape is shorter than what it stands for, and by no more than half.
    let room = inside.len() + inside.len() / 2 + SHORT;
    if buffer.len() < room {
        buffer.resize(room, 0);
    }
    let plain = &mut buffer[..room];
    let (mut block, mut read, mut written, mut carried) = (0, 0, 0, 0);
    while block < inside.len() {
        let [backslashes] = masks::<BLOCK, 1>(inside, block, [b'\\']);
        let mut left = escapes(backslashes & !carried);
        carried = left >> (BLOCK - 1);
        while left != 0 {
            let at = block + left.trailing_zeros() as usize;
            left &= left - 1;
            // The second half of a surrogate pair was read with the first.
            let Some(length) = at.checked_sub(read) else { continue };
            // A copy of fixed size costs no call, and the next one overwrites its excess.
            match (inside.get(read..read + SHORT), plain.get_mut(written..written + SHORT)) {
                (Some(more), Some(room)) if length <= SHORT => room.copy_from_slice(more),
                _ => copy(&inside[read..at], &mut plain[written..]),
            }
            (read, written) = (at + 1, written + length);
            if inside.get(read) != Some(&b'"')
                && let Some((letter, length)) = escaped_letter(&inside[read..])
            {
                (read, written) = (read + length, written + letter.encode_utf8(&mut plain[written..]).len());
            }
        }
        block += BLOCK;
    }
    copy(&inside[read..], &mut plain[written..]);
    &plain[..written + inside.len() - read]
}

/// Kept out of line, or the compiler folds the copy of fixed size into it.
#[inline(never)]
fn copy(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}

/// The letter that the bytes after a backslash stand for, and how many they are. `None` if they stand for themselves.
#[inline(always)]
fn escaped_letter(text: &[u8]) -> Option<(char, usize)> {
    let letter = match text.first() {
        Some(b'n') => '\n',
        Some(b't') => '\t',
        Some(b'r') => '\r',
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'u') => return Some(numbered_letter(text).unwrap_or((char::REPLACEMENT_CHARACTER, 1))),
        Some(_) => return None,
        None => return Some((char::REPLACEMENT_CHARACTER, 0)),
    };
    Some((letter, 1))
}

#[cold]
fn numbered_letter(text: &[u8]) -> Option<(char, usize)> {
    let unit = |text: &[u8]| u16::from_str_radix(str::from_utf8(text.strip_prefix(b"u")?.get(..4)?).ok()?, 16).ok();
    let second = text.get(5..).and_then(|next| unit(next.strip_prefix(b"\\")?));
    let letter = char::decode_utf16([unit(text)?].into_iter().chain(second)).next()?.ok()?;
    Some((letter, letter.len_utf16() * 6 - 1))
}

/// The text that the inside of a JSON string stands for. A broken escape or a stray byte becomes U+FFFD.
pub fn unescaped(inside: &[u8]) -> String {
    let mut buffer = Vec::new();
    let length = unescape(inside, &mut buffer).len();
    buffer.truncate(length);
    String::from_utf8(buffer).unwrap_or_else(|stray| utf8(stray.as_bytes()).into_owned())
}

/// As [`unescaped`], with no copy unless `inside` is `escaped`.
#[inline(always)]
pub fn text(inside: &str, escaped: bool) -> Cow<'_, str> {
    if escaped { unescaped(inside.as_bytes()).into() } else { inside.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_end_and_read_as_for_serde_wherever_their_escapes_fall() {
        const PIECES: [&str; 9] =
            ["a", "é", "😀", "twenty plain letters", r#"\""#, r"\\", r"\n", r"\/", r"\ud83d\ude00"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let kinds = random.usize(1..=PIECES.len());
            let mut pieces =
                |most| (0..random.usize(..most)).map(|_| PIECES[random.usize(..kinds)]).collect::<String>();
            let (before, inside, after) = (pieces(8), pieces(50), pieces(8));
            let text = format!("{before}\"{inside}\"{after}");
            let (start, end) = (before.len() + 1, before.len() + 1 + inside.len());
            assert_eq!(closing_quote(text.as_bytes(), start), Some((end, inside.contains('\\'))), "{text}");
            assert_eq!(closing_quote(&text.as_bytes()[..end], start), None, "{text}");
            assert_eq!(unescaped(inside.as_bytes()), serde_json::from_str::<String>(&text[start - 1..=end]).unwrap());
            assert_eq!(find_near(b'/', text.as_bytes()), text.find('/'));
            assert_eq!(has_pair(*b"\"a", text.as_bytes()), text.contains("\"a"), "{text}");
        }
    }

    #[test]
    fn a_broken_escape_costs_one_letter() {
        assert_eq!(unescaped(r"a\u12 \é\".as_bytes()), "a\u{fffd}12 é\u{fffd}");
        assert_eq!(unescaped(format!("{}\\", r"\u".repeat(99)).as_bytes()), "\u{fffd}".repeat(100));
        assert_eq!(unescaped(b"\\n\xff"), "\n\u{fffd}");
    }
}

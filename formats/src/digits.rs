//! Whole numbers, read from bytes. Every sample has a time of ten to nineteen digits, so eight are taken at once.

/// The number that `text` begins with, unless it is too large, and what follows it.
#[inline(always)]
pub(crate) fn leading(text: &[u8]) -> Option<(i64, &[u8])> {
    let (mut number, mut rest) = (0_u64, text);
    while let Some((chunk, after)) = rest.split_first_chunk()
        && let Some(value) = eight(*chunk)
    {
        (number, rest) = (number.wrapping_mul(100_000_000).wrapping_add(value), after);
    }
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
    }
    // Nineteen digits cannot have wrapped.
    if (1..=19).contains(&(text.len() - rest.len())) { Some((number.try_into().ok()?, rest)) } else { None }
}

/// The number, if `text` is nothing but its digits.
#[inline(always)]
pub(crate) fn whole(text: &[u8]) -> Option<i64> {
    leading(text).and_then(|(number, rest)| rest.is_empty().then_some(number))
}

#[inline(always)]
fn eight(digits: [u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::MAX / 255;
    let values = u64::from_le_bytes(digits) ^ (ONES * u64::from(b'0'));
    // A byte above 9 has its top bit set, before or after adding 118.
    if (values | values.wrapping_add(ONES * 118)) & (ONES * 128) != 0 {
        return None;
    }
    let pairs = (values * 10 + (values >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours * 10_000 + (fours >> 32)) & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_read_as_in_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let mut text: Vec<u8> = (0..random.usize(..24)).map(|_| random.u8(b'0'..=b'9')).collect();
            text.insert(random.usize(..=text.len()), random.u8(..));
            let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let number = str::from_utf8(digits).unwrap().parse().ok().filter(|_| digits.len() < 20);
            assert_eq!(super::leading(&text), number.map(|number| (number, rest)));
            assert_eq!(super::whole(&text), number.filter(|_| rest.is_empty()));
        }
    }
}

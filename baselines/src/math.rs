//! Order statistics and rounding.

/// The value at `share` of the way through the sorted values, which are reordered.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    quantile(values, 0.5)
}

/// Of two middle values [`median`] takes the higher, and this the lower.
pub(crate) fn lower_median(values: &mut [f64]) -> Option<f64> {
    quantile(values, 0.49)
}

/// The `rank`th largest value, counted from one. The values are reordered.
pub(crate) fn largest(values: &mut [f64], rank: usize) -> Option<f64> {
    let index = values.len().checked_sub(rank)?;
    Some(*values.select_nth_unstable_by(index, f64::total_cmp).1)
}

pub(crate) fn is_integer(value: f64) -> bool {
    value as i64 as f64 == value
}

/// Rounds to a number of significant digits. Unlike `sigtag_proto::significant` it formats no text, because
/// it runs for every comparison of every step, and it rounds a tie away from zero.
pub(crate) fn significant(value: f64, digits: i32) -> f64 {
    let shift = f64::from(digits - 1) - value.abs().log10().floor();
    if !(-100.0..100.0).contains(&shift) {
        return value;
    }
    // Only positive powers of ten are exact.
    let scale = 10f64.powi(shift.abs() as i32);
    if shift >= 0.0 { (value * scale).round() / scale } else { (value / scale).round() * scale }
}

/// Drops the digits that storage in 32 bits has added, so that 0.3 is shown as 0.3.
pub(crate) fn round_f32(stored: f64) -> f64 {
    significant(stored, 7)
}

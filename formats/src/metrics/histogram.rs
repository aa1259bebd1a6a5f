//! Writes every kind of histogram and summary as Prometheus's classic series, so that one signal reads them all.

use sigtag_proto::{Millis, NAME_LABEL, Rejection, STALE_BITS, Sink};

use super::{Identity, Pairs, series};

/// A histogram or summary at one time.
#[derive(Default)]
pub(super) struct Distribution {
    /// Rising upper bounds, each with the count since the bound before. `count` covers what lies above the last.
    pub buckets: Vec<(f64, f64)>,
    /// Quantiles and their values. A summary has these and no buckets.
    pub quantiles: Option<Vec<(f64, f64)>>,
    pub count: f64,
    pub sum: Option<f64>,
    /// The point ends its series.
    pub stale: bool,
}

/// Which of a distribution's series the sink reads.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    bucket: bool,
    sum: bool,
    count: bool,
    quantile: bool,
}

impl Wanted {
    /// `None` when the sink reads none of them.
    pub fn ask(sink: &mut dyn Sink, name: &[u8]) -> Option<Self> {
        let mut full = Vec::with_capacity(name.len() + "_bucket".len());
        let [bucket, sum, count, quantile] = ["_bucket", "_sum", "_count", ""].map(|suffix| {
            full.clear();
            full.extend_from_slice(name);
            full.extend_from_slice(suffix.as_bytes());
            sink.wants(&full)
        });
        (bucket || sum || count || quantile).then_some(Self { bucket, sum, count, quantile })
    }
}

impl Distribution {
    /// `pairs` gives the labels that all its series share, with the name that they extend.
    pub fn emit<'a>(
        &self,
        sink: &mut dyn Sink,
        wanted: Wanted,
        identity: Identity,
        at: Millis,
        pairs: impl Fn() -> Result<Pairs<'a>, Rejection>,
    ) -> Result<(), Rejection> {
        let mut emit = |suffix: &str, identity: Identity, bound: Option<(&'static str, f64)>, value: f64| {
            let key = bound.map_or(identity, |(_, bound)| identity.with(&bound.to_le_bytes())).key();
            if self.stale {
                // An end marker need not repeat the bounds, so it must not bring new series into being.
                if let Some(slot) = sink.known(&key) {
                    sink.sample(slot, at, f64::from_bits(STALE_BITS));
                }
                return Ok(());
            }
            let slot = series(sink, &key, || {
                let mut pairs = pairs()?;
                pairs.push(NAME_LABEL, format!("{}{suffix}", pairs.get(NAME_LABEL).unwrap_or_default()))?;
                if let Some((label, bound)) = bound {
                    pairs.push(label, if bound == f64::INFINITY { "+Inf".into() } else { bound.to_string() })?;
                }
                Ok(pairs)
            })?;
            sink.sample(slot, at, value);
            Ok::<(), Rejection>(())
        };
        match &self.quantiles {
            Some(quantiles) if wanted.quantile => {
                for &(quantile, value) in quantiles {
                    emit("", identity, Some(("quantile", quantile)), value)?;
                }
            }
            None if wanted.bucket => {
                let (identity, mut total) = (identity.with(b"_bucket"), 0.0);
                for &(bound, count) in self.buckets.iter().filter(|(bound, _)| bound.is_finite()) {
                    total += count;
                    emit("_bucket", identity, Some(("le", bound)), total)?;
                }
                emit("_bucket", identity, Some(("le", f64::INFINITY)), self.count)?;
            }
            _ => {}
        }
        if wanted.sum
            && let Some(sum) = self.sum
        {
            emit("_sum", identity.with(b"_sum"), None, sum)?;
        }
        if wanted.count {
            emit("_count", identity.with(b"_count"), None, self.count)?;
        }
        Ok(())
    }
}

/// Folds exponential buckets onto fixed bounds: zero and the powers of two from about a microsecond to a tebibyte.
///
/// A sender lists only the buckets in use and changes their width as it goes. A rate needs the same series at
/// both ends, and powers of two are bounds at every width up to a doubling.
pub(super) struct PowersOfTwo {
    pub buckets: Vec<(f64, f64)>,
}

const LOWEST_POWER: i64 = -20;
const HIGHEST_POWER: i64 = 40;

impl PowersOfTwo {
    pub fn new() -> Self {
        let powers = (LOWEST_POWER..=HIGHEST_POWER).map(|power| 2_f64.powi(power as i32));
        Self { buckets: std::iter::once(0.0).chain(powers).map(|bound| (bound, 0.0)).collect() }
    }

    /// Counts observations up to `bound`: those of the zero bucket, or negative ones.
    pub fn add_up_to(&mut self, bound: f64, count: f64) {
        // Prometheus's default zero bucket is 2^-128 wide, and means zero.
        let bound = if bound < 1e-30 { 0.0 } else { bound };
        if let Some(bucket) = self.buckets.iter_mut().find(|bucket| bucket.0 >= bound) {
            bucket.1 += count;
        }
    }

    /// Counts a bucket whose upper bound is 2 to the power of `index` / 2^`scale`.
    pub fn add(&mut self, scale: i64, index: i64, count: f64) {
        let power = (index as f64 * 2_f64.powi(-(scale.clamp(-32, 32) as i32))).ceil() as i64;
        if power <= HIGHEST_POWER {
            self.buckets[(power.max(LOWEST_POWER) - LOWEST_POWER) as usize + 1].1 += count;
        }
    }
}

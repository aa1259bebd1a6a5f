//! Seeded random numbers, and noise that is correlated over time.

#[derive(Debug, Clone)]
pub(crate) struct Random(fastrand::Rng);

impl Random {
    /// Each `purpose` gets a stream of its own, so that switching one source off leaves the others as they were.
    pub fn new(seed: u64, purpose: &str) -> Self {
        let mixed = fastrand::Rng::with_seed(seed).u64(..);
        let hash = purpose.bytes().fold(mixed, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Self(fastrand::Rng::with_seed(hash))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    /// Uniform in `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        f64::from((self.bits() >> 32) as u32) / 4_294_967_296.0
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn index(&mut self, count: usize) -> usize {
        (self.unit() * count as f64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    /// A whole number whose expectation is `mean`.
    pub fn count(&mut self, mean: f64) -> u32 {
        (mean + self.unit()) as u32
    }

    /// Close to a standard normal: the sum of four uniforms.
    pub fn normal(&mut self) -> f64 {
        let bits = self.bits();
        let sum: u32 = (0..4).map(|part| u32::from((bits >> (16 * part)) as u16)).sum();
        (f64::from(sum) / 65_536.0 - 2.0) * 3f64.sqrt()
    }

    /// A positive factor around 1, skewed upwards as measured times are.
    pub fn factor(&mut self, spread: f64) -> f64 {
        skewed(spread * self.normal())
    }
}

fn skewed(deviation: f64) -> f64 {
    1.0 + deviation + deviation * deviation / 2.0
}

/// First-order autoregressive noise of unit variance.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CorrelatedNoise(f64);

impl CorrelatedNoise {
    /// Moves on by `elapsed` seconds, forgetting over about `memory` seconds.
    pub fn step(&mut self, random: &mut Random, elapsed: f64, memory: f64) {
        let kept = memory / (memory + elapsed);
        self.0 = kept * self.0 + (1.0 - kept * kept).sqrt() * random.normal();
    }

    pub fn factor(self, spread: f64) -> f64 {
        skewed(spread * self.0)
    }
}

//! Specs for tests, benchmarks and the evaluation, which the binary does not need.

use crate::random::Random;
use crate::spec::{ClusterSpec, Convention, Sources, Version};

impl Sources {
    pub const METRICS: Self =
        Self { metrics: true, logs: false, slow_log: false, top_sql: false, events: false, tool_status: false };
}

impl ClusterSpec {
    /// A TiUP or Operator cluster of 3 to 12 stores, whose version, size and load are drawn from `seed`.
    pub fn varied(id: impl Into<String>, seed: u64) -> Self {
        let mut random = Random::new(seed, "spec");
        let tikv = random.pick(&[3, 3, 3, 4, 4, 5, 6, 6, 8, 9, 12]);
        Self {
            convention: random.pick(&[Convention::Tiup, Convention::Operator]),
            version: random.pick(&[Version::V5, Version::V8, Version::V8]),
            tidb: 2 + random.index(1 + tikv / 4),
            tikv,
            tiflash: random.pick(&[0, 0, 2]),
            ticdc: random.pick(&[0, 1, 2, 2]),
            cores: random.pick(&[8, 8, 16]),
            load: random.between(0.18, 0.42),
            ..Self::new(id, seed)
        }
    }
}

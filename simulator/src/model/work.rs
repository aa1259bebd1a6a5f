//! The work that a store is asked for, and the CPU and time that it takes.

/// Cores in use.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Pools {
    pub read: f64,
    pub grpc: f64,
    pub scheduler: f64,
    pub raftstore: f64,
    pub apply: f64,
    pub compaction: f64,
    pub import: f64,
    pub backup: f64,
    pub gc: f64,
    pub snapshot: f64,
}

/// Read requests of one kind. Every field is an amount per second.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Reads {
    pub tasks: f64,
    pub cpu: f64,
    pub keys: f64,
    pub seeks: f64,
    pub blocks: f64,
    pub misses: f64,
}

impl Reads {
    pub fn add(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.cpu += other.cpu;
        self.keys += other.keys;
        self.seeks += other.seeks;
        self.blocks += other.blocks;
        self.misses += other.misses;
    }

    pub fn total(kinds: impl IntoIterator<Item = Self>) -> Self {
        let mut total = Self::default();
        kinds.into_iter().for_each(|reads| total.add(reads));
        total
    }
}

/// What clients ask of a store, per second.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Demand {
    pub gets: Reads,
    pub batch_gets: Reads,
    pub ranges: Reads,
    pub lookups: Reads,
    /// Coprocessor tasks of many milliseconds.
    pub heavy: Reads,
    pub transactions: f64,
    pub scheduler_cpu: f64,
    pub locks: f64,
    pub rows: f64,
    /// As leader or follower.
    pub replicated_transactions: f64,
    pub replicated_rows: f64,
}

impl Demand {
    pub fn coprocessor(&self) -> [Reads; 3] {
        [self.ranges, self.lookups, self.heavy]
    }

    pub fn reads(&self) -> Reads {
        Reads::total([self.gets, self.batch_gets, self.ranges, self.lookups, self.heavy])
    }
}

/// Mean seconds in each stage of a write.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WritePath {
    pub latch: f64,
    pub throttle: f64,
    pub propose_wait: f64,
    pub append: f64,
    pub commit: f64,
    pub apply_wait: f64,
    pub apply: f64,
}

impl WritePath {
    pub fn raft(&self) -> f64 {
        self.propose_wait + self.commit + self.apply_wait + self.apply
    }

    pub fn command(&self) -> f64 {
        self.latch + self.throttle + self.raft() + 0.0001
    }
}

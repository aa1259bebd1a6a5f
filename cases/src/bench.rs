//! A simulated cluster wired to an engine. The engine's own tests and its `evaluate` example include this file, so it
//! uses nothing else of this crate.

use sigtag_proto::Millis;
use sigtag_proto::journal::{Entry, Feed};
use sigtag_proto::report::Report;
use sigtag_proto::sink::Origin;
use sigtag_simulator::{Cluster, HOUR, Injected, MINUTE, SECOND, Scenario, SinkOutput};
use sigtag_tagger::{Engine, Router};

/// How often the cluster is scraped, and how often its data is sent.
#[derive(Clone, Copy)]
pub struct Pace {
    scrape_seconds: u32,
    pub batch: Millis,
}

/// For long stretches.
pub const CHEAPLY: Pace = Pace { scrape_seconds: 60, batch: 2 * MINUTE };
/// For the last stretch before a verdict.
pub const CLOSELY: Pace = Pace { scrape_seconds: 15, batch: 15 * SECOND };

/// When the verdict counts: ten minutes after a fault is at full strength, or after a look-alike is over.
pub fn judged_at(injected: &Injected) -> Millis {
    match injected.scenario {
        // MVCC GC runs every ten minutes, and one run may take an hour.
        Scenario::StalledGc => injected.peak + 2 * HOUR,
        scenario if scenario.is_fault() => injected.peak + 10 * MINUTE,
        _ => injected.end + 10 * MINUTE,
    }
}

pub struct Bench {
    pub cluster: Cluster,
    pub engine: Engine,
    router: Router,
    /// Each with the time at which it was sent.
    pub reports: Vec<(Millis, Report)>,
}

impl Bench {
    pub fn of(cluster: Cluster, engine: Engine) -> Self {
        Self { router: Router::new(engine.manifest().clone(), engine.settings()), cluster, engine, reports: Vec::new() }
    }

    pub fn live_until(&mut self, until: Millis) {
        self.run(until, CHEAPLY, |_, _| ());
    }

    /// `add` may put more into each batch, and is told when that arrives.
    pub fn run(&mut self, until: Millis, pace: Pace, mut add: impl FnMut(&mut Router, Millis)) {
        self.cluster.set_scrape_seconds(pace.scrape_seconds);
        let mut reports = Vec::new();
        while self.cluster.now() + pace.batch <= until {
            let arrival = self.cluster.now() + pace.batch;
            self.cluster.advance(arrival, &mut SinkOutput::new(&mut self.router.intake(&Origin::default())));
            add(&mut self.router, arrival);
            for batch in self.router.drain(&Feed::Direct, None, arrival) {
                self.engine.apply(Entry::Batch(batch), &mut reports);
            }
            self.engine.apply(Entry::Progress { feed: Feed::Direct, arrival }, &mut reports);
            self.reports.extend(reports.drain(..).map(|report| (arrival, report)));
        }
    }
}

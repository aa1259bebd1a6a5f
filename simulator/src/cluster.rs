//! One simulated cluster: its clock, its model and what observes the model.

use sigtag_proto::{Millis, SECOND};

use crate::export::{Exporters, MAX_OFFSET};
use crate::model::process::{NodeKind, Process};
use crate::model::{Tick, World};
use crate::output::Output;
use crate::random::Random;
use crate::scenario::{BackgroundActivity, Injected, Injection, Scenario};
use crate::seconds;
use crate::spec::{ClusterSpec, Sources};
use crate::text::TextSources;

/// The same spec, start, injections and seeds give the same telemetry, however the calls to `advance` are cut.
#[derive(Debug, Clone)]
pub struct Cluster {
    now: Millis,
    pub(crate) world: World,
    background: BackgroundActivity,
    injections: Vec<Injection>,
    random: Random,
    exporters: Exporters,
    texts: TextSources,
}

impl Cluster {
    /// A healthy cluster that has been running for some days at `start`.
    pub fn new(spec: ClusterSpec, start: Millis) -> Self {
        let seed = spec.seed;
        let world = World::new(spec.within_limits(), start);
        Self {
            now: start,
            background: BackgroundActivity::new(&world),
            world,
            injections: Vec::new(),
            random: Random::new(seed, "model"),
            exporters: Exporters::new(seed),
            texts: TextSources::new(seed),
        }
    }

    pub fn spec(&self) -> &ClusterSpec {
        &self.world.spec
    }

    /// The end of the last scrape interval that was emitted.
    pub fn now(&self) -> Millis {
        self.now
    }

    /// Changes the noise from here on, and nothing of the cluster's make-up: clones then go different ways.
    pub fn reseed(&mut self, seed: u64) {
        self.random = Random::new(seed, "model");
        self.exporters.reseed(seed);
        self.texts = TextSources::new(seed);
    }

    /// Held to between 15 and 60.
    pub fn set_scrape_seconds(&mut self, scrape_seconds: u32) {
        self.world.spec.scrape_seconds = scrape_seconds;
    }

    /// While metrics are off their counters stand still.
    pub fn set_sources(&mut self, sources: Sources) {
        self.world.spec.sources = sources;
    }

    /// Schedules `scenario`, with a strength, ramp, duration and victim drawn from `seed`.
    ///
    /// The onset is put off when less than [`Scenario::lead`] remains before it. A changefeed scenario deploys
    /// TiCDC at once if the cluster has none.
    pub fn inject(&mut self, scenario: Scenario, onset: Millis, seed: u64) -> Injected {
        if scenario.needs_ticdc() && self.world.captures.is_empty() {
            self.world.captures.push(Process::new(&self.world.spec, NodeKind::Ticdc, 0, self.now));
        }
        let injection = Injection::new(scenario, onset.max(self.now + scenario.lead()), seed, &mut self.world);
        let injected = injection.summary(&self.world);
        self.injections.push(injection);
        injected
    }

    /// Emits every whole scrape interval that ends by `until`. Only a skewed clock stamps anything later than that.
    pub fn advance(&mut self, until: Millis, output: &mut dyn Output) {
        let interval = Millis::from(self.world.spec.scrape_seconds.clamp(15, 60)) * SECOND;
        while self.now + interval <= until {
            self.now += interval;
            let moment = self.now - (interval + MAX_OFFSET) / 2;
            let previous = self.world.tick.moment;
            self.world.begin(Tick { previous, moment, end: self.now, seconds: seconds(interval) });
            self.background.apply(&mut self.world, &mut self.random);
            self.injections.retain(|injection| injection.apply(&mut self.world));
            self.world.settle(&mut self.random);
            self.texts.write(&self.world, output);
            if self.world.spec.sources.metrics {
                self.exporters.scrape(&self.world, output);
            }
        }
    }
}

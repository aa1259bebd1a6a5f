//! What happens in a healthy cluster: short blips, small ANALYZE jobs and the nightly batch.

use sigtag_proto::{DAY, HOUR, MINUTE, Millis, SECOND};

use crate::model::workload::{self, Access, Flow};
use crate::model::{Action, World};
use crate::random::Random;
use crate::seconds;

/// The mean time between blips.
const BLIP_SPACING: Millis = 2 * HOUR;

#[derive(Debug, Clone, Copy, PartialEq)]
enum BlipKind {
    Burst,
    DiskHiccup,
    PdHiccup,
    Compaction,
    AdHocQuery,
    SmallAnalyze,
}

/// A short, harmless disturbance.
#[derive(Debug, Clone, Copy)]
struct Blip {
    kind: BlipKind,
    store: usize,
    /// From 0.5 to 1.
    size: f64,
    end: Millis,
}

/// Range scans of `keys` rows each, which ask the read pools for `cores`.
fn settlement(keys: f64, cores: f64) -> Flow {
    Flow::reading(workload::SETTLEMENT, Access::Range, keys, cores)
}

#[derive(Debug, Clone)]
pub(crate) struct BackgroundActivity {
    batch_store: usize,
    blip: Option<Blip>,
}

impl BackgroundActivity {
    pub fn new(world: &World) -> Self {
        Self { batch_store: Random::new(world.spec.seed, "batch").index(world.spec.tikv), blip: None }
    }

    pub fn apply(&mut self, world: &mut World, random: &mut Random) {
        use BlipKind::*;
        self.run_batch(world);
        let tick = world.tick;
        let ended = self.blip.take_if(|blip| blip.end <= tick.moment);
        if ended.is_some_and(|blip| blip.kind == SmallAnalyze) {
            world.actions.push(Action::AnalyzeFinished);
        }
        if self.blip.is_none() && random.chance(tick.seconds / seconds(BLIP_SPACING)) {
            let kind = random.pick(&[Burst, DiskHiccup, PdHiccup, Compaction, AdHocQuery, SmallAnalyze]);
            let longest = if matches!(kind, Compaction | SmallAnalyze) { 180.0 } else { 60.0 };
            let end = tick.moment + random.between(15.0, longest) as Millis * SECOND;
            self.blip = Some(Blip { kind, store: random.index(world.spec.tikv), size: random.between(0.5, 1.0), end });
            if kind == SmallAnalyze {
                world.actions.push(Action::AnalyzeStarted);
            }
        }
        let Some(Blip { kind, store, size, .. }) = self.blip else { return };
        let pool = world.stores[store].read_threads;
        match kind {
            Burst => world.scale_traffic(1.0 + 0.35 * size),
            DiskHiccup => world.stores[store].causes.disk_write_delay += 0.003 * size,
            PdHiccup => world.placement.members[store % world.spec.pd].disk_delay += 0.03 * size,
            Compaction => world.stores[store].causes.level0_files += 8.0 * size,
            AdHocQuery => world.flows.push(settlement(2e6, 0.3 * size * pool).focused(store, 0.7)),
            SmallAnalyze => world.stores[store].causes.analyze += size,
        }
    }

    /// The batch starts by the clock, and its length and weight differ a little from night to night.
    fn run_batch(&self, world: &mut World) {
        let Some(hour) = world.spec.nightly_batch else { return };
        let since = world.local - Millis::from(hour) * HOUR;
        let mut night = Random::new(world.spec.seed.wrapping_add_signed(since.div_euclid(DAY)), "night");
        if since.rem_euclid(DAY) as f64 >= night.between(43.0, 47.0) * MINUTE as f64 {
            return;
        }
        let cores = world.stores[self.batch_store].read_threads * night.between(0.78, 0.84);
        world.flows.push(settlement(400_000.0, cores).focused(self.batch_store, 0.95));
        world.flows.push(Flow { sql_cost: 4.0, ..Flow::new(workload::ARCHIVE, Access::Insert, 50.0, 100.0) });
    }
}

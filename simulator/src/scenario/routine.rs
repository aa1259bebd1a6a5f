//! What happens in a healthy cluster: short blips, small ANALYZE jobs and the nightly batch.

use sigtag_proto::Millis;

use crate::model::workload::{self, Access, Flow};
use crate::model::{Happening, World};
use crate::random::Random;
use crate::{DAY, HOUR, MINUTE, SECOND, seconds};

/// The mean time between blips.
const BLIP_SPACING: Millis = 2 * HOUR;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Blip {
    Burst,
    DiskHiccup,
    PdHiccup,
    Compaction,
    AdHocQuery,
    SmallAnalyze,
}

#[derive(Debug, Clone)]
pub(crate) struct Routine {
    batch_store: usize,
    /// The present blip, its store, its size from 0.5 to 1 and its end.
    blip: Option<(Blip, usize, f64, Millis)>,
}

impl Routine {
    pub fn new(world: &World) -> Self {
        Self { batch_store: Random::new(world.spec.seed, "batch").index(world.spec.tikv), blip: None }
    }

    pub fn apply(&mut self, world: &mut World, random: &mut Random) {
        self.run_batch(world);
        let tick = world.tick;
        if let Some((blip, ..)) = self.blip.take_if(|&mut (.., end)| end <= tick.moment) {
            world.happenings.extend((blip == Blip::SmallAnalyze).then_some(Happening::AnalyzeFinished));
        }
        if self.blip.is_none() && random.chance(tick.seconds / seconds(BLIP_SPACING)) {
            use Blip::*;
            let blip = random.pick(&[Burst, DiskHiccup, PdHiccup, Compaction, AdHocQuery, SmallAnalyze]);
            let longest = if matches!(blip, Compaction | SmallAnalyze) { 180.0 } else { 60.0 };
            let end = tick.moment + random.between(15.0, longest) as Millis * SECOND;
            self.blip = Some((blip, random.index(world.spec.tikv), random.between(0.5, 1.0), end));
            world.happenings.extend((blip == SmallAnalyze).then_some(Happening::AnalyzeStarted));
        }
        let Some((blip, store, size, _)) = self.blip else { return };
        let pool = world.stores[store].read_threads;
        match blip {
            Blip::Burst => world.scale_traffic(1.0 + 0.35 * size),
            Blip::DiskHiccup => world.stores[store].causes.disk_write_delay += 0.003 * size,
            Blip::PdHiccup => world.placement.members[store % world.spec.pd].disk_delay += 0.03 * size,
            Blip::Compaction => world.stores[store].causes.level0_files += 8.0 * size,
            Blip::AdHocQuery => world
                .flows
                .push(Flow::reading(workload::SETTLEMENT, Access::Range, 2e6, 0.3 * size * pool).focused(store, 0.7)),
            Blip::SmallAnalyze => world.stores[store].causes.analyze += size,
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
        world
            .flows
            .push(Flow::reading(workload::SETTLEMENT, Access::Range, 400_000.0, cores).focused(self.batch_store, 0.95));
        world.flows.push(Flow { sql_cost: 4.0, ..Flow::new(workload::ARCHIVE, Access::Insert, 50.0, 100.0) });
    }
}

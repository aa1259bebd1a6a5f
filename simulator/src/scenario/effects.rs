//! The causes that each scenario changes while it lasts.

use sigtag_proto::{MINUTE, Millis, SECOND};

use super::Scenario::*;
use super::injection::{Injection, RESTART_TURN};
use crate::model::process::{NodeKind, Process, Transition};
use crate::model::workload::{self, APPLY_PER_ROW, Access, Flow, Statement};
use crate::model::{Action, Contention, World};
use crate::{GIB, MIB, seconds};

impl Injection {
    /// Sets this tick's causes. Returns false once the scenario is over.
    pub fn apply(&self, world: &mut World) -> bool {
        let moment = world.tick.moment;
        self.announce(world);
        if (self.onset..self.end).contains(&moment) {
            let level = ((moment - self.onset + 1) as f64 / (self.ramp + 1) as f64).min(1.0);
            self.change_statements(world, level);
            self.change_stores(world, level);
            self.change_servers(world, level);
            self.change_surroundings(world, level);
        } else if self.scenario == SlowSinkCatchUp && (self.onset - self.scenario.lead()..self.onset).contains(&moment)
        {
            world.changefeeds[0].causes.paused = true;
        }
        moment < self.end
    }

    /// The value between `mild` and `severe` for this injection's strength.
    fn size(&self, mild: f64, severe: f64) -> f64 {
        mild + (severe - mild) * self.strength
    }

    fn victims<'a>(&'a self, world: &'a mut World) -> impl Iterator<Item = &'a mut Process> {
        world.processes_mut().filter(|process| self.affects(process))
    }

    fn announce(&self, world: &mut World) {
        let is_one_store = self.kind == NodeKind::Tikv && self.nodes.len() == 1;
        let instance = || is_one_store.then(|| world.stores[self.nodes.start].process.instance.clone());
        let event = |name, detail: &str| Action::Event { name, instance: instance(), detail: detail.to_owned() };
        let (tick, changefeed) = (world.tick, world.changefeeds[0].name);
        let (lead_starts, starts, ends) =
            (tick.reaches(self.onset - self.scenario.lead()), tick.reaches(self.onset), tick.reaches(self.end));
        world.actions.extend(match self.scenario {
            Backup if starts => Some(event("BackupCluster", "snapshot backup started")),
            ScaleOut if starts => Some(event("ModifyClusterSize", "one TiKV node added")),
            RollingUpgrade if starts => Some(event("UpgradeCluster", "rolling upgrade started")),
            SlowSinkCatchUp if lead_starts => Some(event("PauseChangefeed", changefeed)),
            SlowSinkCatchUp if starts => Some(event("ResumeChangefeed", changefeed)),
            StorageReadWait if lead_starts => Some(Action::QueryKilled),
            Analyze if starts => Some(Action::AnalyzeStarted),
            Analyze if ends => Some(Action::AnalyzeFinished),
            SstIngest if starts => Some(Action::IndexStarted),
            SstIngest if ends => Some(Action::IndexFinished),
            _ => None,
        });
    }

    fn change_statements(&self, world: &mut World, level: f64) {
        let Some(statement) = self.statement else { return };
        let store = self.nodes.start;
        let pool = world.stores[0].read_threads * level;
        let all_pools = pool * world.spec.tikv as f64;
        let flow = match self.scenario {
            HotRangeScan => {
                let scan =
                    Flow::reading(statement, Access::Range, self.size(30_000.0, 90_000.0), pool * self.size(0.8, 1.15));
                Flow { sql_cost: 3.0, ..scan }.focused(store, 0.97)
            }
            HotPointReads => {
                let reads = Flow::reading(statement, Access::BatchPoint, 60.0, pool * self.size(0.78, 1.1));
                Flow { sql_cost: 0.6, ..reads }.focused(store, 0.98)
            }
            IndexLookupImbalance => {
                let lookups =
                    Flow::reading(statement, Access::Lookup, self.size(2000.0, 6000.0), pool * self.size(0.85, 1.2));
                Flow { sql_cost: 25.0, ..lookups }.focused(store, 0.8)
            }
            HotWrites => {
                let rows = 2.0 * level * self.size(0.88, 1.15) / APPLY_PER_ROW;
                Flow { sql_cost: 4.0, ..Flow::new(statement, Access::Insert, rows / 100.0, 100.0) }.focused(store, 0.97)
            }
            FlowControl | WriteStall => {
                let batches = level * self.size(40.0, 80.0) * self.nodes.len().max(3) as f64;
                let focus = if self.nodes.len() == 1 { 0.7 } else { 0.0 };
                Flow { sql_cost: 4.0, ..Flow::new(statement, Access::Insert, batches, 100.0) }.focused(store, focus)
            }
            PlanRegression | PseudoStatistics => return self.replan(world, statement, all_pools),
            NewHeavyQuery => {
                let scan =
                    Flow::reading(statement, Access::FullScan, self.size(8e6, 3e7), all_pools * self.size(0.62, 0.95));
                Flow { sql_cost: 500.0, ..scan }
            }
            ResourceThrottling => {
                world.causes.quota_wait = level * self.size(0.02, 0.15);
                Flow { sql_cost: 200.0, ..Flow::reading(statement, Access::FullScan, 5e6, all_pools * 0.2) }
            }
            OomCrashLoop => Flow { sql_cost: 500.0, ..Flow::new(statement, Access::FullScan, 0.02, 2e7) },
            ConcurrentUpserts | Deadlocks => self.contend(world, statement, level),
            _ => return,
        };
        world.flows.push(flow);
    }

    /// Gives a regular statement a plan that costs the stores a large share of `all_pools`.
    fn replan(&self, world: &mut World, statement: Statement, all_pools: f64) {
        let pseudo = self.scenario == PseudoStatistics;
        for flow in world.flows.iter_mut().filter(|flow| flow.statement == statement) {
            flow.access = Access::FullScan;
            flow.keys += all_pools * self.size(0.65, 1.0) / flow.offered * 1e6;
            flow.sql_cost = 300.0;
            flow.pseudo_statistics = pseudo;
        }
    }

    fn contend(&self, world: &mut World, statement: Statement, level: f64) -> Flow {
        let store = self.nodes.start;
        let (contention, bystanders) = if self.scenario == Deadlocks {
            (Contention { store, wait: self.size(1.0, 4.0), deadlocks: self.size(0.02, 0.08), conflicts: 0.0 }, 0.02)
        } else {
            (Contention { store, wait: self.size(0.2, 0.9), deadlocks: 0.0, conflicts: self.size(0.04, 0.15) }, 0.05)
        };
        world.causes.contention = contention;
        for flow in world.flows.iter_mut().filter(|flow| flow.statement == workload::TAKE_STOCK) {
            flow.blocked = level * bystanders * self.size(1.0, 3.0);
        }
        let sessions = level * self.size(60.0, 200.0);
        Flow { blocked: 0.85, ..Flow::new(statement, Access::Update, sessions / contention.wait, 1.0) }
            .focused(store, 0.9)
    }

    fn change_stores(&self, world: &mut World, level: f64) {
        if self.kind != NodeKind::Tikv {
            return;
        }
        let cores = world.spec.cores as f64;
        for (place, store) in world.stores[self.nodes.clone()].iter_mut().enumerate() {
            // Each affected store gets a slightly different strength.
            let level = level * (1.0 - 0.05 * (place % 3) as f64);
            let scaled = |mild, severe| level * self.size(mild, severe);
            let causes = &mut store.causes;
            match self.scenario {
                IndexLookupImbalance => causes.extra_leaders += scaled(0.15, 0.45),
                FlowControl => {
                    causes.compaction_debt += scaled(270.0, 480.0) * GIB;
                    causes.level0_files += scaled(12.0, 30.0);
                }
                WriteStall => {
                    causes.flow_control_off = true;
                    causes.compaction_debt += scaled(30.0, 120.0) * GIB;
                    causes.level0_files += scaled(23.0, 36.0);
                }
                HotWrites => causes.level0_files += scaled(2.0, 8.0),
                SstIngest => {
                    causes.ingest += scaled(120.0, 260.0) * MIB;
                    causes.compaction_debt += scaled(40.0, 150.0) * GIB;
                    causes.level0_files += scaled(10.0, 26.0);
                }
                SlowTikvDisk => {
                    causes.disk_write_delay += scaled(0.025, 0.2);
                    causes.disk_read_delay += scaled(0.001, 0.006);
                }
                StorageReadWait => {
                    causes.cache_misses += scaled(0.2, 0.45);
                    causes.disk_read_delay += scaled(0.003, 0.025);
                    causes.disk_write_delay += scaled(0.0002, 0.001);
                }
                DiskFull => causes.space_taken = level * 0.985,
                ResolvedTsStuck => causes.resolved_ts_stuck = true,
                Backup => causes.backup += scaled(0.5, 0.7) * cores,
                Analyze => causes.analyze += scaled(0.12, 0.3) * cores,
                _ => {}
            }
        }
    }

    fn change_servers(&self, world: &mut World, level: f64) {
        if self.kind != NodeKind::Tidb {
            return;
        }
        let (moment, ordinary) = (world.tick.moment, 0.9 * world.spec.load * world.activity);
        for (place, server) in world.servers[self.nodes.clone()].iter_mut().enumerate() {
            let (causes, process) = (&mut server.causes, &mut server.process);
            match self.scenario {
                MemoryGrowth => {
                    causes.leak += self.size(0.58, 0.66) * process.memory / seconds(self.end - self.onset);
                    let restart = self.end - (place as Millis + 1) * RESTART_TURN;
                    if (restart..restart + MINUTE).contains(&moment) {
                        process.causes.halt = Some(Transition::Stopped);
                    }
                }
                TidbCpuSaturation => {
                    causes.extra_cpu += level * (self.size(0.95, 1.25) - ordinary).max(0.2) * process.cores;
                    causes.plan_cache_misses = level * 0.85;
                }
                OomCrashLoop => {
                    causes.statement_growth += process.memory / self.size(420.0, 200.0);
                    world.causes.allocation_fails = (self.strength > 0.5).then_some(process.ordinal);
                }
                ConnectionStorm => causes.extra_connections += level * self.size(3200.0, 7000.0),
                _ => {}
            }
        }
    }

    fn change_surroundings(&self, world: &mut World, level: f64) {
        match self.scenario {
            PdDiskStall => world.placement.members[self.nodes.start].disk_delay += level * self.size(0.5, 2.4),
            StoreDown => self.victims(world).for_each(|process| process.causes.halt = Some(Transition::Killed)),
            ScrapeOutage => self.victims(world).for_each(|process| process.causes.unscraped = true),
            SkewedClock => {
                let ahead = self.size(180.0, 900.0) as Millis * SECOND;
                self.victims(world).for_each(|process| process.causes.clock_ahead = ahead);
            }
            CollectionFailure => {
                world.causes.logs_lost = true;
                world.causes.families_lost = Some((self.seed, self.size(0.55, 0.85)));
            }
            SlowSinkCatchUp => world.changefeeds[0].causes.sink_limit = Some(self.size(1.05, 0.6)),
            StalledGc => world.causes.gc_blocked = true,
            SstIngest => world.causes.adding_index = true,
            RollingUpgrade => self.upgrade(world),
            TrafficRise => {
                world.scale_traffic(1.0 + level * (self.size(1.4, 2.0).min(0.62 / world.spec.load) - 1.0).max(0.0))
            }
            TrafficFall => world.scale_traffic(1.0 - level * self.size(0.45, 0.85)),
            _ => {}
        }
    }

    /// In its turn a node first gives up its leaders, then is down for a minute, then has a while to warm up.
    fn upgrade(&self, world: &mut World) {
        let elapsed = world.tick.moment - self.onset;
        let Some(process) = world.processes_mut().nth((elapsed / RESTART_TURN) as usize) else { return };
        let into_turn = elapsed % RESTART_TURN;
        if (MINUTE..2 * MINUTE).contains(&into_turn) {
            process.causes.halt = Some(Transition::Stopped);
            process.causes.upgrading = true;
        }
        if let (NodeKind::Tikv, ordinal) = (process.kind, process.ordinal) {
            world.stores[ordinal].causes.evicted = into_turn < 2 * MINUTE;
        }
    }
}

//! PD: its members' disks, its leader and the timestamps that it hands out.

use sigtag_proto::Millis;

use super::Tick;
use super::process::{NodeKind, Process};
use crate::GIB;
use crate::random::{CorrelatedNoise, Random};
use crate::spec::ClusterSpec;

#[derive(Debug, Clone, Default)]
pub(crate) struct PdMember {
    pub process: Process,
    pub id: String,
    /// A cause: seconds added to each fsync.
    pub disk_delay: f64,
    speed: CorrelatedNoise,
    pub fsync: f64,
}

#[derive(Debug, Clone)]
pub(crate) struct PdGroup {
    pub members: Vec<PdMember>,
    pub leader: usize,
    /// The member that lost the lead in this tick.
    pub deposed: Option<usize>,
    /// The share of timestamp requests that stall, and their mean wait.
    pub stalled: f64,
    pub stall_time: f64,
}

impl PdGroup {
    pub fn new(spec: &ClusterSpec, started_at: Millis) -> Self {
        let mut random = Random::new(spec.seed, "placement");
        let member = |ordinal| PdMember {
            process: Process::new(spec, NodeKind::Pd, ordinal, started_at),
            id: format!("{:016x}", random.bits()),
            ..PdMember::default()
        };
        let members = (0..spec.pd).map(member).collect();
        Self { members, leader: random.index(spec.pd), deposed: None, stalled: 0.0, stall_time: 0.0 }
    }

    /// `activity` is the client load as a share of its usual peak.
    pub fn step(&mut self, tick: Tick, activity: f64, random: &mut Random) {
        for (index, member) in self.members.iter_mut().enumerate() {
            member.speed.step(random, tick.seconds, 120.0);
            member.fsync = 0.0012 * member.speed.factor(0.15) + member.disk_delay * random.factor(0.3);
            let (cpu, memory) = if index == self.leader { (0.2 + 0.5 * activity, 0.9) } else { (0.05, 0.4) };
            let process = &mut member.process;
            process.cpu = cpu * member.speed.factor(0.05);
            process.resident = memory * GIB * member.speed.factor(0.01);
            process.disk.write_time = member.fsync;
            process.disk.writes = 12f64.min(1.0 / member.fsync);
            process.disk.busy = (12.0 * member.fsync).min(0.99);
        }
        let leader = &self.members[self.leader];
        let fsync = leader.fsync;
        // The leader saves its timestamp window, and renews its lease, through etcd every three seconds.
        let lease_expired = fsync > 3.0 && random.chance(tick.seconds / 240.0);
        let resigns = !leader.process.up;
        (self.stalled, self.stall_time) = ((fsync - 0.1).max(0.0) / (fsync + 3.0), fsync / 2.0);
        self.deposed = None;
        let count = self.members.len();
        let mut others = (1..count).map(|step| (self.leader + step) % count);
        if (lease_expired || resigns)
            && let Some(next) = others.find(|&index| self.members[index].process.up)
        {
            self.deposed = Some(std::mem::replace(&mut self.leader, next));
            let gap = if resigns { 0.2 } else { 4.0 };
            (self.stalled, self.stall_time) = (self.stalled.max(0.2 * gap / tick.seconds), gap / 2.0);
        }
    }
}

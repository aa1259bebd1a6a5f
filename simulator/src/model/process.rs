//! What every node has: names, a lifecycle, CPU, memory and a disk.

use sigtag_proto::{Component, Millis, Origin};

use super::Tick;
use crate::GIB;
use crate::spec::{ClusterSpec, Convention};

/// The name of the Operator's `TidbCluster` object, with which pod names begin.
pub(crate) const RELEASE: &str = "db";

sigtag_proto::words!(
    /// The components that are simulated. A variant's position seeds the commit hash that its nodes report.
    #[derive(Default)]
    NodeKind { #[default] Tidb, Tikv, Pd, Tiflash, Ticdc }
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transition {
    Started,
    Stopped,
    Killed,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ProcessCauses {
    /// Keeps the process down, and says whether it was stopped or killed.
    pub halt: Option<Transition>,
    pub upgrading: bool,
    pub unscraped: bool,
    pub clock_ahead: Millis,
}

/// Operations per second, seconds per operation, and the share of time in use.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Disk {
    pub reads: f64,
    pub read_time: f64,
    pub writes: f64,
    pub write_time: f64,
    pub busy: f64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Process {
    pub kind: NodeKind,
    pub ordinal: usize,
    /// The name that its metrics carry.
    pub instance: String,
    pub host: String,
    /// Where clients reach it.
    pub address: String,
    pub status_address: String,
    pub origin: Origin,
    pub cores: f64,
    pub memory: f64,
    pub causes: ProcessCauses,
    pub up: bool,
    /// False for a node that is yet to be added.
    pub deployed: bool,
    pub started_at: Millis,
    pub down_until: Millis,
    pub patch: u32,
    /// What happened to it in this tick.
    pub transition: Option<Transition>,
    /// Cores in use.
    pub cpu: f64,
    pub resident: f64,
    pub disk: Disk,
}

impl Process {
    pub fn new(spec: &ClusterSpec, kind: NodeKind, ordinal: usize, started_at: Millis) -> Self {
        let (subnet, port, status_port, cores, gib_per_core) = match kind {
            NodeKind::Tidb => (1, 4000, 10080, spec.cores, 2.0),
            NodeKind::Tikv => (2, 20160, 20180, spec.cores, 4.0),
            NodeKind::Pd => (3, 2379, 2379, 4, 2.0),
            NodeKind::Tiflash => (4, 3930, 8234, 8, 8.0),
            NodeKind::Ticdc => (5, 8300, 8300, 4, 4.0),
        };
        let pod = format!("{RELEASE}-{kind}-{ordinal}");
        let service = format!("{RELEASE}-{kind}-peer.{}.svc", spec.id);
        let ip = format!("10.0.{subnet}.{}", ordinal + 1);
        let (instance, host) = match spec.convention {
            Convention::Tiup => (format!("{ip}:{status_port}"), ip),
            Convention::Operator => (pod.clone(), format!("{pod}.{service}")),
            Convention::Cloud => (format!("{kind}-{ordinal}"), format!("{kind}-{ordinal}.{service}")),
        };
        Self {
            kind,
            ordinal,
            address: format!("{host}:{port}"),
            status_address: format!("{host}:{status_port}"),
            origin: Origin {
                cluster: Some(spec.id.clone()),
                component: Some(Component::declared(kind.as_str())),
                instance: Some(instance.clone()),
            },
            instance,
            host,
            cores: cores as f64,
            memory: cores as f64 * gib_per_core * GIB,
            up: true,
            deployed: true,
            started_at,
            down_until: Millis::MIN,
            patch: 2,
            disk: Disk { reads: 2.0, read_time: 0.0003, writes: 20.0, write_time: 0.0005, busy: 0.01 },
            ..Self::default()
        }
    }

    /// Stops or starts the process as its causes demand.
    pub fn start_or_stop(&mut self, tick: Tick) {
        let halt = self.causes.halt.or((tick.moment < self.down_until).then_some(Transition::Killed));
        self.transition = match (self.up, halt) {
            (true, Some(how)) => {
                self.patch += u32::from(self.causes.upgrading);
                Some(how)
            }
            (false, None) => {
                (self.started_at, self.deployed) = (tick.moment, true);
                Some(Transition::Started)
            }
            _ => None,
        };
        self.up = halt.is_none();
    }

    pub fn has_just_started(&self) -> bool {
        self.transition == Some(Transition::Started)
    }

    pub fn version(&self, spec: &ClusterSpec) -> String {
        format!("{}.{}", spec.version, self.patch)
    }
}

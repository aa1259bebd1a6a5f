//! Prometheus's view of the model: which targets there are, their labels, and when each is scraped.

mod cloud;
mod others;
mod page;
mod pd;
mod tidb;
mod tikv;
mod tikv_threads;

use std::collections::BTreeMap;

use sigtag_proto::{Millis, SECOND};

use self::page::{LayoutKey, Page, Target, doubling};
use crate::model::World;
use crate::model::process::{NodeKind, Process, RELEASE};
use crate::output::Output;
use crate::random::Random;
use crate::spec::Convention;
use crate::{MIB, seconds};

/// Each target is scraped at its own offset, of up to this much, before a tick's end.
pub(crate) const MAX_OFFSET: Millis = 15 * SECOND;

/// Parts of the real histograms' bucket bounds. The real lists go on further.
const FROM_500_MICROS: &[f64] = &doubling::<13>(0.0005);
const FROM_1_MILLI: &[f64] = &doubling::<14>(0.001);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Endpoint {
    Main,
    /// The TiKV fork inside TiFlash.
    Proxy,
    Host,
}

#[derive(Debug, Clone)]
pub(crate) struct Exporters {
    /// Each with its offset.
    targets: BTreeMap<(NodeKind, usize, Endpoint), (Millis, Target)>,
    random: Random,
}

impl Exporters {
    pub fn new(seed: u64) -> Self {
        Self { targets: BTreeMap::new(), random: Random::new(seed, "metrics") }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.random = Random::new(seed, "metrics");
    }

    pub fn scrape(&mut self, world: &World, output: &mut dyn Output) {
        let convention = world.spec.convention;
        for process in world.processes().filter(|process| process.deployed) {
            if convention == Convention::Cloud && process.kind == NodeKind::Pd {
                continue;
            }
            self.scrape_target(world, process, Endpoint::Main, output);
            if convention != Convention::Cloud && process.kind == NodeKind::Tiflash {
                self.scrape_target(world, process, Endpoint::Proxy, output);
            }
            if convention == Convention::Tiup {
                self.scrape_target(world, process, Endpoint::Host, output);
            }
        }
    }

    fn scrape_target(&mut self, world: &World, process: &Process, endpoint: Endpoint, output: &mut dyn Output) {
        let spec = &world.spec;
        let (offset, target) = self.targets.entry((process.kind, process.ordinal, endpoint)).or_insert_with(|| {
            let mut random = Random::new(spec.seed.wrapping_add(endpoint as u64), &process.instance);
            (random.index(MAX_OFFSET as usize) as Millis, Target::default())
        });
        let filters = [(spec.seed, spec.dropped_families), world.causes.families_lost.unwrap_or_default()];
        let is_host = endpoint == Endpoint::Host;
        let started_at = if is_host { 0 } else { process.started_at };
        let key = LayoutKey { started_at, stores: world.stores.len(), filters };
        let labels = || target_labels(world, process, endpoint);
        let mut page = target.page(key, labels, world.tick.seconds, &mut self.random);

        let answers = is_host || process.up && !process.causes.unscraped;
        if spec.convention != Convention::Cloud {
            page.gauge("up", &[], answers.into());
        }
        page.when(answers, |page| match (endpoint, process.kind) {
            _ if spec.convention == Convention::Cloud => cloud::export(page, world, process),
            (Endpoint::Host, _) => others::host(page, process),
            (Endpoint::Proxy, _) => others::tiflash_proxy(page, process),
            (_, NodeKind::Tidb) => tidb::export(page, world, &world.servers[process.ordinal]),
            (_, NodeKind::Tikv) => tikv::export(page, world, &world.stores[process.ordinal]),
            (_, NodeKind::Pd) => pd::export(page, world, &world.placement.members[process.ordinal]),
            (_, NodeKind::Tiflash) => others::tiflash(page, world, process),
            (_, NodeKind::Ticdc) => others::ticdc(page, world, process),
        });
        page.send(world.tick.end - *offset + process.causes.clock_ahead, output);
    }
}

fn target_labels(world: &World, process: &Process, endpoint: Endpoint) -> Vec<(&'static str, String)> {
    let (id, component, instance) = (world.spec.id.clone(), process.kind.to_string(), process.instance.clone());
    match (world.spec.convention, endpoint) {
        (Convention::Tiup, Endpoint::Main) => vec![("cluster", id), ("job", component), ("instance", instance)],
        (Convention::Tiup, Endpoint::Proxy) => {
            vec![("cluster", id), ("job", component), ("instance", format!("{}:20292", process.host))]
        }
        (Convention::Tiup, Endpoint::Host) => {
            vec![("cluster", id), ("job", "overwritten-nodes".into()), ("instance", format!("{}:9100", process.host))]
        }
        (Convention::Operator, _) => vec![
            ("job", format!("{id}-{RELEASE}-{component}{}", if endpoint == Endpoint::Proxy { "-proxy" } else { "" })),
            ("cluster", RELEASE.into()),
            ("kubernetes_namespace", id.clone()),
            ("tidb_cluster", id),
            ("component", component),
            ("instance", instance),
        ],
        (Convention::Cloud, _) => vec![("cluster_name", id), ("component", component), ("instance", instance)],
    }
}

/// The families that every client library exports.
fn process_families(page: &mut Page<'_>, process: &Process, whole_seconds: bool) {
    if whole_seconds {
        page.counter("process_cpu_seconds_total", &[], process.cpu);
    } else {
        page.timer("process_cpu_seconds_total", &[], process.cpu);
    }
    page.level("process_resident_memory_bytes", &[], process.resident);
    page.level("process_start_time_seconds", &[], seconds(process.started_at));
}

fn server_info(page: &mut Page<'_>, name: &str, world: &World, process: &Process) {
    let (version, hash) = page.lazy_labels(|| {
        let version = process.version(&world.spec);
        let mut random = Random::new(process.kind as u64, &version);
        (version, format!("{:016x}{:016x}{:08x}", random.bits(), random.bits(), random.bits() as u32))
    });
    page.level(name, &[("version", &version), ("hash", &hash)], seconds(process.started_at));
}

/// The Go runtime of a process whose heap the model does not follow.
fn quiet_go_runtime(page: &mut Page<'_>, process: &Process) {
    let (heap, goroutines) = (process.resident * page.random.between(0.45, 0.85), 300.0 * page.random.factor(0.02));
    page.level("go_memstats_heap_inuse_bytes", &[], heap);
    page.level("go_goroutines", &[], goroutines);
    page.counter("go_memstats_alloc_bytes_total", &[], process.cpu * 60.0 * MIB);
}

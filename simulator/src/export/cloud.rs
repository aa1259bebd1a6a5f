//! TiDB Cloud's public endpoint, which tells far less than the nodes' own pages.

use super::FROM_1_MILLI;
use super::page::Page;
use super::tidb::{latencies, rate_of};
use crate::model::World;
use crate::model::process::{NodeKind, Process};
use crate::model::store::CAPACITY;
use crate::model::workload::Flow;
use crate::seconds;

pub(super) fn export(page: &mut Page<'_>, world: &World, process: &Process) {
    page.timer("tidbcloud_node_cpu_seconds_total", &[], process.cpu);
    page.gauge("tidbcloud_node_cpu_capacity_cores", &[], process.cores);
    page.level("tidbcloud_node_memory_used_bytes", &[], process.resident);
    page.level("tidbcloud_node_memory_capacity_bytes", &[], process.memory);
    page.level("tidbcloud_component_uptime", &[], seconds(world.tick.end - process.started_at));
    match process.kind {
        NodeKind::Tidb => {
            let server = &world.servers[process.ordinal];
            page.level("tidbcloud_db_connections", &[], server.connections);
            for kind in ["Select", "Insert", "Update"] {
                let (labels, chosen) = ([("sql_type", kind)], |flow: &Flow| flow.access.sql_type() == kind);
                page.counter("tidbcloud_db_queries_total", &labels, rate_of(world, server, chosen));
                let queries = latencies(world, server, chosen);
                page.histogram("tidbcloud_db_query_duration_seconds", &labels, FROM_1_MILLI, queries);
            }
            for (kind, rate) in world.obstacles.failures() {
                page.lazy_counter("tidbcloud_db_failed_queries_total", &[("type", kind)], rate * server.share);
            }
        }
        NodeKind::Tikv => {
            let available = world.stores[process.ordinal].available();
            page.level("tidbcloud_node_storage_capacity_bytes", &[], CAPACITY);
            page.level("tidbcloud_node_storage_used_bytes", &[], CAPACITY - available);
            page.level("tidbcloud_node_storage_available_bytes", &[], available);
            page.gauge("tidbcloud_disk_read_latency", &[("device", "nvme1n1")], process.disk.read_time);
            page.gauge("tidbcloud_disk_write_latency", &[("device", "nvme1n1")], process.disk.write_time);
        }
        NodeKind::Ticdc => page.when(world.owns_changefeeds(process), |page| {
            for changefeed in &world.changefeeds {
                let labels = [("changefeed_id", changefeed.name)];
                page.gauge("tidbcloud_changefeed_latency", &labels, changefeed.checkpoint_lag);
                page.gauge("tidbcloud_ticdc_owner_resolved_ts_lag", &labels, changefeed.resolved_lag);
                page.level("tidbcloud_changefeed_replica_rows", &labels, changefeed.rows);
                page.gauge("tidbcloud_changefeed_status", &labels, changefeed.status());
            }
        }),
        NodeKind::Pd | NodeKind::Tiflash => {}
    }
}

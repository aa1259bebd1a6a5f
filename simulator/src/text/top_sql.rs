//! TopSQL as Vector's source emits it, downsampled to a point a minute.

use std::fmt::Arguments;

use serde_json::Value;
use sigtag_proto::{MINUTE, Millis, Timestamp};

use super::TextWriter;
use crate::model::process::Process;
use crate::model::workload::Flow;
use crate::output::Stream;
use crate::seconds;

/// A statement below this share of a node's CPU falls outside the top N.
const TOP_SHARE: f64 = 0.02;

pub(super) fn write(out: &mut TextWriter<'_>) {
    let world = out.world;
    if !world.tick.every(MINUTE) {
        return;
    }
    let minute = seconds(MINUTE);
    for server in world.servers.iter().filter(|server| server.process.up) {
        let mut node = NodeWriter::new(out, &server.process, &server.process.status_address);
        for flow in &world.flows {
            let executions = flow.rate * server.share;
            let cpu = executions * flow.sql_cost * world.sql_cpu();
            if cpu >= TOP_SHARE * server.process.cpu {
                node.amount("cpu_time_ms", flow, cpu * minute * 1000.0);
                node.amount("stmt_exec_count", flow, executions * minute);
            }
            // The text of the application's usual statements is sent only now and then, to keep the volume down.
            if !flow.pooled || world.tick.every(10 * MINUTE) {
                let (digest, sql) = (flow.statement.digest(), flow.statement.sql);
                node.event("sql_meta", format_args!(r#""sql_digest":"{digest}","normalized_sql":"{sql}""#), 1.0);
            }
        }
    }
    for (index, store) in world.stores.iter().enumerate().filter(|(_, store)| store.process.up) {
        let mut node = NodeWriter::new(out, &store.process, &store.process.address);
        // A saturated pool gives each statement less than it asks for.
        let served = (store.pools.read / store.demand.reads().cpu.max(1e-9)).min(1.0);
        for flow in &world.flows {
            let executions = flow.rate * flow.share_of(index, store.share) * served;
            let cpu = executions * (flow.read_cpu() + if flow.access.writes() { flow.scheduler_cpu() } else { 0.0 });
            if cpu >= TOP_SHARE * store.process.cpu {
                node.amount("cpu_time_ms", flow, cpu * minute * 1000.0);
                let keys = if flow.access.writes() { "write_keys" } else { "read_keys" };
                node.amount(keys, flow, executions * flow.keys * minute);
            }
        }
    }
}

struct NodeWriter<'a, 'b> {
    out: &'a mut TextWriter<'b>,
    process: &'a Process,
    at: Millis,
    /// What all its events of this minute have in common.
    common: String,
}

impl<'a, 'b> NodeWriter<'a, 'b> {
    fn new(out: &'a mut TextWriter<'b>, process: &'a Process, address: &str) -> Self {
        let at = out.world.tick.end / 1000 * 1000 + process.causes.clock_ahead;
        let cluster = Value::from(out.world.spec.id.as_str());
        let (address, kind, time) = (Value::from(address), process.kind, Timestamp::from_millis(at));
        let common =
            format!(r#""instance":{address},"instance_type":"{kind}","cluster":{cluster}}},"timestamps":["{time}"]"#);
        Self { out, process, at, common }
    }

    fn amount(&mut self, name: &str, flow: &Flow, amount: f64) {
        let amount = amount * self.out.random.factor(0.03);
        let (digest, plan) = (flow.statement.digest(), flow.plan_digest());
        self.event(name, format_args!(r#""sql_digest":"{digest}","plan_digest":"{plan}""#), amount);
    }

    fn event(&mut self, name: &str, labels: Arguments<'_>, amount: f64) {
        let (common, amount) = (&self.common, amount as u64);
        write!(self.out, r#"{{"labels":{{"__name__":"topsql_{name}",{labels},{common},"values":[{amount}]}}"#);
        self.out.send(self.at, &self.process.origin, Stream::TopSql);
    }
}

//! A case's simulated input, through the decoders, the router and the engine.

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::sink::Origin;
use sigtag_proto::text::TextDecoder;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::Source;
use sigtag_simulator::{Cluster, ClusterSpec, Convention, DAY, HOUR, MINUTE, Scenario, Sources, Version};
use sigtag_tagger::manifest::suggestion;
use sigtag_tagger::{Engine, Manifest, Router, Settings};

use crate::Run;
use crate::bench::{Bench, CHEAPLY, CLOSELY, judged_at};
use crate::case::Input;

const CLUSTER: &str = "simulated";
const HEALTHY: &str = "none";
/// A Monday at nine, UTC.
const START: Millis = 1_779_094_800_000;
/// Novelty is told after an hour of watching.
const HISTORY: Millis = 80 * MINUTE;
const CLOSELY_WATCHED: Millis = 40 * MINUTE;
const LONGEST: Millis = 35 * DAY;
const MAX_NODES: usize = 100;

/// Where the cluster differs from [`ClusterSpec::new`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Simulated {
    pub convention: Option<Convention>,
    pub version: Option<Version>,
    pub tidb: Option<usize>,
    pub tikv: Option<usize>,
    pub ticdc: Option<usize>,
    pub tiflash: Option<usize>,
    pub load: Option<f64>,
    pub nightly_batch: Option<u8>,
    pub sources: Option<Vec<Source>>,
}

/// Text that a node sends every minute from the onset on. `{time}` and `{log_time}` stand for that minute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Planted {
    pub instance: String,
    pub text: String,
}

impl Simulated {
    fn spec(&self, seed: u64) -> ClusterSpec {
        let usual = ClusterSpec::new(CLUSTER, seed);
        let has = |source| self.sources.as_ref().is_none_or(|sources| sources.contains(&source));
        ClusterSpec {
            convention: self.convention.unwrap_or(usual.convention),
            version: self.version.unwrap_or(usual.version),
            tidb: self.tidb.unwrap_or(usual.tidb),
            tikv: self.tikv.unwrap_or(usual.tikv),
            ticdc: self.ticdc.unwrap_or(usual.ticdc),
            tiflash: self.tiflash.unwrap_or(usual.tiflash),
            load: self.load.unwrap_or(usual.load),
            nightly_batch: self.nightly_batch,
            sources: Sources {
                metrics: has(Source::Metrics),
                logs: has(Source::Logs),
                slow_log: has(Source::SlowQuery),
                top_sql: has(Source::TopSql),
                events: has(Source::Events),
                tool_status: has(Source::ToolStatus),
            },
            ..usual
        }
    }
}

pub fn mistakes(input: &Input) -> Vec<String> {
    let unknown = input.scenario.iter().filter(|name| *name != HEALTHY && Scenario::parse(name).is_none());
    let unknown = unknown.map(|name| {
        let advice = suggestion(name, Scenario::ALL.iter().map(|own| own.name()));
        format!("`sigtag simulate --list` shows no scenario `{name}`{advice}")
    });
    let Simulated { tidb, tikv, ticdc, tiflash, load, .. } = input.cluster;
    let length: Millis = input.history.iter().chain(&input.judge_after).map(|own| own.0).sum();
    let others = [
        (input.scenario.is_empty(), "give a `scenario` and a `seed`, or a `fixture`"),
        (!input.scenario.is_empty() && input.seed.is_none(), "give the scenario a `seed`"),
        (input.judge_after.is_some_and(|own| own.0 < MINUTE), "give a judge_after of a minute or more"),
        (tidb == Some(0) || tikv.is_some_and(|count| count < 3), "a cluster needs a TiDB node and three TiKV nodes"),
        (load.is_some_and(|own| !(0.01..=1.0).contains(&own)), "give a load from 0.01 to 1"),
        (length > LONGEST, "history and judge_after may add up to 35 days"),
        ([tidb, tikv, ticdc, tiflash].iter().any(|count| *count > Some(MAX_NODES)), "a component may have 100 nodes"),
    ];
    unknown.chain(others.into_iter().filter(|(holds, _)| *holds).map(|(_, mistake)| mistake.into())).collect()
}

impl Planted {
    fn send(&self, router: &mut Router, at: Millis) -> anyhow::Result<()> {
        let log_time = jiff::Timestamp::from_millisecond(at)?.strftime("%Y/%m/%d %H:%M:%S%.3f +00:00").to_string();
        let text = self.text.replace("{time}", &rfc3339(at)).replace("{log_time}", &log_time);
        let origin = Origin { cluster: Some(CLUSTER.into()), component: None, instance: Some(self.instance.clone()) };
        let (mut decoder, mut intake) = (TextDecoder::new(TimeZone::UTC), router.intake(&origin));
        let read = match text.starts_with('{') {
            true => decoder.json(text.as_bytes(), &mut intake),
            false => decoder.shipped(text.trim_end(), &origin, Some(at), &mut intake),
        };
        read.map_err(|cause| anyhow::anyhow!("input: the text planted on {} is unreadable: {cause}", self.instance))?;
        decoder.finish(&mut intake);
        Ok(())
    }
}

pub fn run(input: &Input, manifest: &Arc<Manifest>, settings: &Settings) -> anyhow::Result<Run> {
    let (seed, start) = (input.seed.unwrap_or_default(), input.start.map_or(START, |start| start.0));
    let scenarios: Vec<Scenario> = input.scenario.iter().filter_map(|name| Scenario::parse(name)).collect();
    let history = scenarios.iter().map(|own| own.lead()).fold(input.history.map_or(HISTORY, |own| own.0), Millis::max);
    let (mut cluster, onset) = (Cluster::new(input.cluster.spec(seed), start), start + history);
    let injected: Vec<_> = scenarios.iter().map(|scenario| cluster.inject(*scenario, onset, seed)).collect();
    let by_default = injected.iter().map(judged_at).max().unwrap_or(onset + HOUR / 2);
    let end = input.judge_after.map_or(by_default, |after| onset + after.0);

    let usual = Settings::default();
    let settings = Settings { step_seconds: usual.step_seconds, timezone: usual.timezone, ..settings.clone() };
    let (mut bench, mut sent) = (Bench::of(cluster, Engine::new(manifest.clone(), settings)), Ok(()));
    for (until, pace) in [(end - CLOSELY_WATCHED, CHEAPLY), (end, CLOSELY)] {
        bench.run(until, pace, |router, arrival| {
            if sent.is_ok() && arrival > onset && (arrival - onset) % MINUTE < pace.batch {
                sent = input.planted.iter().try_for_each(|own| own.send(router, arrival));
            }
        });
    }
    sent?;

    let Bench { engine, reports, .. } = bench;
    let reports = reports.into_iter().filter(|(sent_at, _)| *sent_at > onset).map(|(_, report)| report).collect();
    let present = engine.report(CLUSTER).filter(|report| report.incident.is_some());
    let report = present.or_else(|| engine.window_report(CLUSTER, onset, end));
    let report =
        report.ok_or_else(|| anyhow::anyhow!("input: the cluster sent nothing: give it a source and some time"))?;
    Ok(Run { cluster: CLUSTER.into(), start: onset, end, engine, report, reports, injected, untested: Vec::new() })
}

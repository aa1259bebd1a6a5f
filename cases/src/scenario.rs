//! A case's simulated input, through the decoders, the router and the engine.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use sigtag_formats::decode::Options;
use sigtag_proto::{DAY, HOUR, MINUTE, Millis, Origin, Source, Timestamp, Window, suggestion};
use sigtag_simulator::{Cluster, ClusterSpec, Injected, Scenario, Sources};
use sigtag_tagger::{Engine, Manifest, Router, Settings};

use crate::case::{ClusterOverrides, Input, Planted};
use crate::simulated::{self, CHEAPLY, CLOSELY, SimulatedRun};

pub const CLUSTER: &str = "simulated";
const HEALTHY: &str = "none";
const START: Millis = simulated::START + 9 * HOUR;
/// The engine calls nothing new until it has watched a cluster for an hour.
const HISTORY: Millis = 80 * MINUTE;
const CLOSELY_WATCHED: Millis = 40 * MINUTE;
const LONGEST: Millis = 35 * DAY;
const MAX_NODES: usize = 100;

fn cluster_spec(overrides: &ClusterOverrides, seed: u64) -> ClusterSpec {
    let usual = ClusterSpec::new(CLUSTER, seed);
    let has = |source| overrides.sources.as_ref().is_none_or(|sources| sources.contains(&source));
    ClusterSpec {
        convention: overrides.convention.unwrap_or(usual.convention),
        version: overrides.version.unwrap_or(usual.version),
        tidb: overrides.tidb.unwrap_or(usual.tidb),
        tikv: overrides.tikv.unwrap_or(usual.tikv),
        ticdc: overrides.ticdc.unwrap_or(usual.ticdc),
        tiflash: overrides.tiflash.unwrap_or(usual.tiflash),
        load: overrides.load.unwrap_or(usual.load),
        nightly_batch: overrides.nightly_batch,
        sources: Sources {
            metrics: has(Source::Metrics),
            logs: has(Source::Logs),
            slow_log: has(sigtag_tidb::SLOW_QUERY),
            top_sql: has(sigtag_tidb::TOP_SQL),
            events: has(Source::Events),
            tool_status: has(Source::ToolStatus),
        },
        ..usual
    }
}

pub fn mistakes(input: &Input) -> Vec<String> {
    let unknown = input.scenario.iter().filter(|name| *name != HEALTHY && Scenario::parse(name).is_none());
    let unknown = unknown.map(|name| {
        let advice = suggestion(name, Scenario::ALL.iter().map(|scenario| scenario.name()));
        format!("`sigtag simulate --list` shows no scenario `{name}`{advice}")
    });
    let simulated = sigtag_tidb::options().sources;
    let unsent = input.cluster.sources.iter().flatten().filter(|source| !simulated.contains(source)).map(|source| {
        format!(
            "the simulator has no source `{source}`{}",
            suggestion(source.as_str(), simulated.iter().map(Source::as_str))
        )
    });
    let ClusterOverrides { tidb, tikv, ticdc, tiflash, load, .. } = input.cluster;
    let length: Millis = input.history.iter().chain(&input.judge_after).sum();
    let others = [
        (input.scenario.is_empty(), "give a `scenario` and a `seed`, or a `fixture`"),
        (!input.scenario.is_empty() && input.seed.is_none(), "give the scenario a `seed`"),
        (input.judge_after.is_some_and(|length| length < MINUTE), "give a judge_after of a minute or more"),
        (tidb == Some(0) || tikv.is_some_and(|count| count < 3), "a cluster needs a TiDB node and three TiKV nodes"),
        (load.is_some_and(|load| !(0.01..=1.0).contains(&load)), "give a load from 0.01 to 1"),
        (length > LONGEST, "history and judge_after may add up to 35 days"),
        ([tidb, tikv, ticdc, tiflash].iter().any(|count| *count > Some(MAX_NODES)), "a component may have 100 nodes"),
    ];
    let others = others.into_iter().filter(|(is_wrong, _)| *is_wrong).map(|(_, mistake)| mistake.into());
    unknown.chain(unsent).chain(others).collect()
}

fn send(planted: &Planted, manifest: &Manifest, router: &mut Router, at: Timestamp) -> Result<()> {
    let log_time = at.to_jiff().strftime("%Y/%m/%d %H:%M:%S%.3f +00:00").to_string();
    let text = planted.text.replace("{time}", &at.to_string()).replace("{log_time}", &log_time);
    let origin =
        Origin { cluster: Some(CLUSTER.into()), component: None, instance: Some(planted.instance.as_str().into()) };
    let mut decoder = sigtag_tidb::decoder(Options::new(manifest.components.clone(), manifest.sources()));
    let mut intake = router.intake(&origin);
    let read = match text.starts_with('{') {
        true => decoder.text().json(text.as_bytes(), &mut intake),
        false => decoder.text().shipped(text.trim_end(), &origin, Some(at.millis()), &mut intake),
    };
    read.map_err(|cause| anyhow!("input: the text planted on {} is unreadable: {cause}", planted.instance))?;
    decoder.text().finish(&mut intake);
    Ok(())
}

/// The run at the end of the case's window, that window, and what was injected at its start.
pub fn simulate(
    input: &Input,
    manifest: &Arc<Manifest>,
    settings: &Settings,
) -> Result<(SimulatedRun, Window, Vec<Injected>)> {
    let (seed, start) = (input.seed.unwrap_or_default(), input.start.map_or(START, Timestamp::millis));
    let scenarios: Vec<Scenario> = input.scenario.iter().filter_map(|name| Scenario::parse(name)).collect();
    let history = scenarios.iter().map(|scenario| scenario.lead()).fold(input.history.unwrap_or(HISTORY), Millis::max);
    let (mut cluster, onset) = (Cluster::new(cluster_spec(&input.cluster, seed), start), start + history);
    let injected: Vec<_> = scenarios.iter().map(|scenario| cluster.inject(*scenario, onset, seed)).collect();
    let default_end = injected.iter().map(Injected::judged_at).max().unwrap_or(onset + HOUR / 2);
    let end = input.judge_after.map_or(default_end, |length| onset + length);

    let usual = Settings::default();
    let settings = Settings { step_seconds: usual.step_seconds, timezone: usual.timezone, ..settings.clone() };
    let (mut run, mut sent) = (SimulatedRun::new(cluster, Engine::new(manifest.clone(), settings)), Ok(()));
    for (until, pace) in [(end - CLOSELY_WATCHED, CHEAPLY), (end, CLOSELY)] {
        run.run(until, pace, |router, arrival| {
            if sent.is_ok() && arrival > onset && (arrival - onset) % MINUTE < pace.batch {
                let at = Timestamp::from_millis(arrival);
                sent = input.planted.iter().try_for_each(|planted| send(planted, manifest, router, at));
            }
        });
    }
    sent?;
    Ok((run, Window::new(Timestamp::from_millis(onset), Timestamp::from_millis(end)), injected))
}

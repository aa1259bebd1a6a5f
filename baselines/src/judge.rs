//! Gives one rule's verdict on one scene. Live steps and explanations both come through here.

use sigtag_proto::vocabulary::Baseline;

use crate::finding::{Finding, LEAST_COUNT, Lack, Verdict};
use crate::growth::{SHORTEST_SPAN, Trend};
use crate::peers::{PEER_RATIO, Peers, peer_margin};
use crate::rule::{Basis, Rule, Side, ratio_margin};
use crate::scene::Scene;
use crate::verdict::Shape;
use crate::{DAY, departure};

/// The least growth, as a share of the level that it began at and of the series' usual range.
pub(crate) const GROWTH_SHARE: f64 = 0.2;
const GROWTH_SHARE_OF_SWING: f64 = 0.25;

/// `origin` is the level that the series left in a recent episode on the other side.
pub(crate) fn judge(scene: &Scene, rule: &Rule, origin: Option<f64>) -> Verdict {
    match rule.basis {
        Basis::Limit(limit) => Finding {
            shape: Shape::Limit,
            baseline: Baseline::Absolute,
            value: scene.value,
            expected: limit,
            margin: 0.0,
        }
        .verdict(rule),
        _ if scene.filling && (rule.side == Side::Low || rule.basis != Basis::Peers) => {
            Verdict::Unchecked(Lack::Filling)
        }
        Basis::Peers => scene.peers.map_or(Verdict::Unchecked(Lack::Peers), |peers| among_peers(scene, rule, &peers)),
        Basis::History => departure::judge(scene, rule, origin),
        Basis::Growth => growth(scene, rule),
    }
}

fn among_peers(scene: &Scene, rule: &Rule, peers: &Peers) -> Verdict {
    let expected = peers.median(rule.side);
    let shape = Shape::Peers { others: peers.count() as u32 };
    let margin = if rule.states_distance() { 0.0 } else { ratio_margin(expected, PEER_RATIO, rule.side) };
    let mut finding = Finding { shape, baseline: Baseline::PeerNodes, value: scene.value, expected, margin };
    // The dearer tests can only widen the margin, so most steps need none of them.
    if finding.excess(rule.side) > margin {
        finding.margin = margin.max(peer_margin(peers, rule.side, false));
        if !rule.has_floors() {
            // One or two peers show no spread, so the subject's own noise stands in.
            let noise = scene.profile().filter(|_| peers.count() < 3).map_or(0.0, |profile| profile.usual_move[0]);
            let count = if scene.is_whole() && scene.value != 0.0 { LEAST_COUNT } else { 0.0 };
            finding.margin = finding.margin.max(noise).max(count);
        }
    }
    finding.verdict(rule)
}

fn growth(scene: &Scene, rule: &Rule) -> Verdict {
    let Some(trend) = scene.outlook.trends[rule.side.pick(0, 1)] else {
        let age = scene.past.history.since().map_or(0, |since| scene.outlook.slot - since);
        let old_enough = age >= scene.past.calendar.slots_in(SHORTEST_SPAN);
        return if old_enough { Verdict::NoTrend } else { Verdict::Unchecked(Lack::History) };
    };
    let share = if rule.states_distance() { 0.0 } else { GROWTH_SHARE };
    // A series that swings widely every day must grow by part of that swing.
    // The teeth of a sawtooth, which stay within a slot, are no part of it.
    let swing = scene.profile().map_or(0.0, |profile| profile.high - profile.low - 2.0 * (profile.high - profile.p95));

    let rise = rule.side.excess(trend.to, trend.from);
    // A restart since the trend was measured ends the growth at once.
    let (calendar, slot, inward) = (scene.past.calendar, scene.outlook.slot, rule.side.opposite());
    let slots = scene.past.history.range(Trend::horizon(calendar, slot)..slot).map(|slot| slot.edge(inward));
    let newer = slots.chain(scene.earlier_values(calendar.slot_length() / scene.step())).chain([scene.value]);
    Finding {
        shape: Shape::Growth { per_day: (trend.to - trend.from) * DAY as f64 / trend.over as f64, over: trend.over },
        baseline: Baseline::HistoricalP95,
        value: newer.fold(trend.to, |a, b| inward.outer(a, b)),
        expected: trend.from,
        margin: (share * trend.from.abs()).max(GROWTH_SHARE_OF_SWING * swing).max(0.5 * rise),
    }
    .verdict(rule)
}

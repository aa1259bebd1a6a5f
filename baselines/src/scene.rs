//! Everything that is known about one subject at one step, and its five comparisons.

use sigtag_proto::tag::Comparison;
use sigtag_proto::vocabulary::{Baseline, Change};

use crate::Seconds;
use crate::outlook::{Band, Outlook, Past};
use crate::peers::Peers;
use crate::profile::Profile;
use crate::pulse::{Moves, PROBES};
use crate::recent::Recent;
use crate::rule::{Basis, Rule, Side};
use crate::stats::{largest, quantile, tidy};

/// By what share a value may pass a baseline's extremes and still be the same.
const BAND_MARGIN: f64 = 0.15;

/// How many steps stand in for the profile of a series that has none yet.
const YOUNG_STEPS: i64 = 180;
const FEWEST_YOUNG_STEPS: usize = 12;

pub(crate) struct Scene<'a> {
    pub at: Seconds,
    pub value: f64,
    pub moves: Moves,
    pub peers: Option<Peers<'a>>,
    /// The subject has joined a group and has not reached its level yet.
    pub filling: bool,
    pub outlook: &'a Outlook,
    pub past: Past<'a>,
    pub recent: &'a Recent,
}

impl Scene<'_> {
    pub fn step(&self) -> Seconds {
        self.past.calendar.step()
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.outlook.profile.as_ref()
    }

    /// The defined values of the steps before this one, newest first.
    pub fn earlier_values(&self, steps: i64) -> impl Iterator<Item = f64> + '_ {
        self.recent.before(self.step(), self.at, steps)
    }

    /// The mean of the defined values among this step and those before it.
    pub fn mean_of_last(&self, steps: i64) -> f64 {
        let (count, sum) =
            self.earlier_values(steps - 1).fold((1.0, self.value), |(count, sum), value| (count + 1.0, sum + value));
        sum / count
    }

    /// How far the series usually moves as the probe sees it.
    pub fn usual_move(&self, probe: usize) -> Option<f64> {
        if let Some(profile) = self.profile() {
            return Some(profile.usual_move[probe]);
        }
        let mut values: Vec<f64> = self.earlier_values(YOUNG_STEPS).collect();
        let mut changes: Vec<f64> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
        // One spike makes the two largest changes. The factor allows for having seen so little.
        let noise = 1.3 * largest(&mut changes, 3).filter(|_| values.len() >= FEWEST_YOUNG_STEPS)?;
        // Small steps can add up to wide swings, as in a sawtooth. The move that is being judged is left out.
        let before = values.get_mut(PROBES[probe].lag - 1..)?;
        Some(noise.max(1.2 * (quantile(before, 0.75)? - quantile(before, 0.25)?)))
    }

    /// Whether the series counts something, so that a difference of one means nothing.
    pub fn is_whole(&self) -> bool {
        let whole = |value: f64| value as i64 as f64 == value;
        whole(self.value) && self.profile().map_or_else(|| self.earlier_values(30).all(whole), |profile| profile.whole)
    }

    /// Whether `value` is the series' everyday level rather than one of certain hours.
    pub fn is_everyday(&self, value: f64) -> bool {
        self.profile().is_none_or(|profile| {
            (value - profile.median).abs() <= (0.25 * profile.median.abs()).max(1.5 * profile.usual_move[0])
        })
    }

    /// This time `period` days ago, with how many days ago that was. Unless `usual`, a day that had an incident then
    /// gives way to the one a period before it.
    pub fn previous(&self, period: i64, usual: bool) -> Option<(i64, Band)> {
        let days = self.past.lookback.days.iter().filter(|day| day.back % period == 0).take(4);
        let mut windows = days.map_while(|day| Some((day.back, self.past.window(day)?)));
        windows.find(|(_, window)| usual || !window.incident).map(|(back, window)| (back, window.band))
    }

    /// `limit` is the rule that the absolute comparison shows, and `usual` is as for [`Self::previous`].
    pub fn comparisons(&self, limit: Option<&Rule>, usual: bool) -> [Comparison; 5] {
        Baseline::COMPARED.map(|baseline| self.comparison(baseline, limit, usual))
    }

    pub fn comparison(&self, baseline: Baseline, limit: Option<&Rule>, usual: bool) -> Comparison {
        let earlier = |period| self.previous(period, usual).map(|(_, band)| self.against(baseline, band));
        let known = match baseline {
            Baseline::Absolute => limit.and_then(|rule| self.against_limit(rule)),
            Baseline::PeerNodes => self.against_peers(),
            Baseline::PreviousDay => earlier(1),
            Baseline::PreviousWeek => earlier(7),
            Baseline::HistoricalP95 => {
                self.profile().map(|own| self.against(baseline, Band { mean: own.p95, low: own.low, high: own.high }))
            }
            Baseline::Unknown => None,
        };
        known.unwrap_or(crate::scene::unknown(baseline))
    }

    fn compare(&self, baseline: Baseline, expected: f64, low: Option<f64>, high: Option<f64>) -> Comparison {
        let change = if self.value.is_nan() {
            Change::Unknown
        } else if high.is_some_and(|high| self.value > high) {
            Change::Higher
        } else if low.is_some_and(|low| self.value < low) {
            Change::Lower
        } else {
            Change::Same
        };
        Comparison { baseline, expected: Some(expected), low, high, change }
    }

    fn against_limit(&self, rule: &Rule) -> Option<Comparison> {
        let Basis::Limit(limit) = rule.basis else { return None };
        let (low, high) = rule.side.pick((Some(limit), None), (None, Some(limit)));
        Some(self.compare(Baseline::Absolute, limit, low, high))
    }

    fn against_peers(&self) -> Option<Comparison> {
        let peers = self.peers?;
        let edge = |side: Side| peers.median(side) + side.sign() * crate::peers::peer_margin(&peers, side, true);
        let side = if self.value < peers.median(Side::Low) { Side::Low } else { Side::High };
        Some(self.compare(Baseline::PeerNodes, peers.median(side), Some(edge(Side::Low)), Some(edge(Side::High))))
    }

    fn against(&self, baseline: Baseline, band: Band) -> Comparison {
        let edge = |side: Side| Some(tidy(band.edge(side) + side.sign() * BAND_MARGIN * band.edge(side).abs()));
        let mut comparison = self.compare(baseline, tidy(band.mean), edge(Side::Low), edge(Side::High));
        if comparison.change == Change::Same && baseline != Baseline::HistoricalP95 && !self.is_everyday(self.value) {
            comparison.change = Change::Periodic;
        }
        comparison
    }
}

pub(crate) fn unknown(baseline: Baseline) -> Comparison {
    Comparison { baseline, expected: None, low: None, high: None, change: Change::Unknown }
}

//! A value among those of the other members of its group.

use crate::rule::{Side, ratio_margin};
use crate::stats::quantile;

/// How many times its peers a value must be, or they it, unless the rule says how far apart they must be.
pub(crate) const PEER_RATIO: f64 = 1.5;

/// How many times the peers' own spread the distance must be.
const PEER_SPREADS: f64 = 4.0;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Peers<'a> {
    /// The group's values in rising order.
    sorted: &'a [f64],
    /// The subject's own place in them, or their length if it has none.
    own: usize,
}

impl<'a> Peers<'a> {
    /// `None` if there is no other member. `own` is the subject's value if it is among the sorted ones.
    pub fn new(sorted: &'a [f64], own: Option<f64>) -> Option<Self> {
        let own = own.map_or(sorted.len(), |own| sorted.partition_point(|value| *value < own));
        Some(Self { sorted, own }).filter(|peers| peers.count() > 0)
    }

    pub fn count(&self) -> usize {
        self.sorted.len() - usize::from(self.own < self.sorted.len())
    }

    fn other(&self, rank: usize) -> f64 {
        self.sorted[rank + usize::from(rank >= self.own)]
    }

    /// Of two middle values, the one towards `side`: one idle node of three must not make the other two look hot.
    pub fn median(&self, side: Side) -> f64 {
        self.other(side.pick(self.count() - 1, self.count()) / 2)
    }

    /// How far the others typically are from their median. In a large group, evenly spaced members stand for all.
    pub fn spread(&self, side: Side) -> f64 {
        const SAMPLE: usize = 16;
        let (centre, count) = (self.median(side), self.count().min(SAMPLE));
        let mut distances = [0.0; SAMPLE];
        for (index, distance) in distances[..count].iter_mut().enumerate() {
            *distance = (self.other((2 * index + 1) * self.count() / (2 * count)) - centre).abs();
        }
        quantile(&mut distances[..count], 0.49).unwrap_or(0.0)
    }
}

pub(crate) fn peer_margin(peers: &Peers, side: Side, with_ratio: bool) -> f64 {
    let by_ratio = if with_ratio { ratio_margin(peers.median(side), PEER_RATIO, side) } else { 0.0 };
    by_ratio.max(PEER_SPREADS * peers.spread(side))
}

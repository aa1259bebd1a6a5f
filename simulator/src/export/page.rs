//! A target's metrics page. Exporters name each series where they give its value, in the same order every time.
//! The names are read only when the page is laid out; after that a series is just the next cell.

use std::collections::HashMap;
use std::sync::Arc;

use sigtag_proto::{Labels, Millis, NAME_LABEL, STALE_BITS};

use crate::model::MixturePart;
use crate::output::{Output, Scrape, Series};
use crate::random::Random;

type LabelPairs<'a> = &'a [(&'a str, &'a str)];

/// The observations of a histogram.
pub(super) trait Mixture: IntoIterator<Item = MixturePart> {}

impl<Parts: IntoIterator<Item = MixturePart>> Mixture for Parts {}

/// A seed, and the share of families that it drops.
type FamilyFilter = (u64, f64);

pub(super) const fn doubling<const N: usize>(first: f64) -> [f64; N] {
    let mut bounds = [first; N];
    let mut index = 1;
    while index < N {
        bounds[index] = 2.0 * bounds[index - 1];
        index += 1;
    }
    bounds
}

#[derive(Debug, Clone, Copy, Default)]
struct Cell {
    total: f64,
    collected: bool,
    /// Whether the last scrape showed it.
    live: bool,
}

/// Everything on which the set of a page's series depends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct LayoutKey {
    pub started_at: Millis,
    pub stores: usize,
    pub filters: [FamilyFilter; 2],
}

/// What is kept from one scrape of a target to the next.
#[derive(Debug, Clone, Default)]
pub(super) struct Target {
    layout_key: Option<LayoutKey>,
    series: Arc<[Series]>,
    layout_hash: u64,
    /// One for each of `series`.
    cells: Vec<Cell>,
    /// What the latest scrape showed.
    values: Vec<(u32, f64)>,
}

/// A layout that is being made.
struct Layout {
    target_labels: Vec<(&'static str, String)>,
    filters: [FamilyFilter; 2],
    series: Vec<Series>,
    /// The cells of the layout before, by key. Those left over have ended.
    former: HashMap<u64, Cell>,
}

pub(super) struct Page<'a> {
    target: &'a mut Target,
    pub random: &'a mut Random,
    layout: Option<Layout>,
    next: usize,
    seconds: f64,
    shown: bool,
}

impl Target {
    /// Begins the page of a scrape that covers `seconds`. It is laid out anew if `key` has changed.
    pub fn page<'a>(
        &'a mut self,
        key: LayoutKey,
        labels: impl FnOnce() -> Vec<(&'static str, String)>,
        seconds: f64,
        random: &'a mut Random,
    ) -> Page<'a> {
        let mut layout = None;
        if self.layout_key != Some(key) {
            let restarted = self.layout_key.replace(key).is_some_and(|old| old.started_at != key.started_at);
            if restarted {
                self.cells.iter_mut().for_each(|cell| cell.total = 0.0);
            }
            let former = self.series.iter().map(|series| series.key).zip(self.cells.drain(..)).collect();
            layout = Some(Layout { target_labels: labels(), filters: key.filters, series: Vec::new(), former });
        }
        self.values.clear();
        Page { target: self, random, layout, next: 0, seconds, shown: true }
    }
}

#[inline]
fn emit(values: &mut Vec<(u32, f64)>, index: usize, cell: &mut Cell, shown: bool, value: f64) {
    let live = shown && cell.collected;
    if live || cell.live {
        values.push((index as u32, if live { value } else { f64::from_bits(STALE_BITS) }));
    }
    cell.live = live;
}

/// `floor` for amounts that are never negative, without its library call.
#[inline]
fn floor(amount: f64) -> f64 {
    amount as i64 as f64
}

impl Page<'_> {
    /// Emits the page, after staleness markers for the series that a new layout has dropped.
    pub fn send(self, at: Millis, output: &mut dyn Output) {
        let Self { target, layout, next, .. } = self;
        assert_eq!(next, target.cells.len(), "an exporter's series may depend only on the page's layout key");
        if let Some(Layout { series, former, .. }) = layout {
            let has_ended = |series: &Series| former.get(&series.key).is_some_and(|cell| cell.live);
            let ended = (0..).zip(target.series.iter()).filter(|(_, series)| has_ended(series));
            let markers: Vec<_> = ended.map(|(index, _)| (index, f64::from_bits(STALE_BITS))).collect();
            if !markers.is_empty() {
                output.scrape(&Scrape { at, series: &target.series, layout: target.layout_hash, values: &markers });
            }
            target.layout_hash = series.iter().fold(0, |hash, series| hash.rotate_left(5).wrapping_add(series.key));
            target.series = series.into();
        }
        output.scrape(&Scrape { at, series: &target.series, layout: target.layout_hash, values: &target.values });
    }

    /// Hides what `export` writes unless `shown`. Hidden counters go on counting.
    #[inline]
    pub fn when(&mut self, shown: bool, export: impl FnOnce(&mut Self)) {
        let outer = self.shown;
        self.shown &= shown;
        export(self);
        self.shown = outer;
    }

    /// Label values that cost something to make, and so are made only when they are read.
    #[inline]
    pub fn lazy_labels<T: Default>(&self, make: impl FnOnce() -> T) -> T {
        if self.layout.is_some() { make() } else { T::default() }
    }

    #[cold]
    fn declare(&mut self, family: &str, suffix: &str, labels: LabelPairs<'_>, bound: &str) {
        let Some(layout) = &mut self.layout else { return };
        let metric = [family, suffix].concat();
        let target = layout.target_labels.iter().map(|(name, value)| (*name, value.as_str()));
        let labels = Labels::new(target.chain(labels.iter().copied()).chain([(NAME_LABEL, &*metric), ("le", bound)]));
        let key = labels.id().0;
        let collected =
            family == "up" || !layout.filters.iter().any(|&(seed, share)| Random::new(seed, family).chance(share));
        self.target.cells.push(Cell { collected, ..layout.former.remove(&key).unwrap_or_default() });
        layout.series.push(Series { key, metric: metric.into(), labels });
    }

    /// Adds `rate` for the tick to the series' total, and shows what `show` makes of that.
    #[inline]
    fn series(&mut self, name: &str, labels: LabelPairs<'_>, rate: f64, show: impl FnOnce(f64) -> (bool, f64)) {
        if self.layout.is_some() {
            self.declare(name, "", labels, "");
        }
        let cell = &mut self.target.cells[self.next];
        cell.total += rate * self.seconds;
        let (shown, value) = show(cell.total);
        emit(&mut self.target.values, self.next, cell, self.shown && shown, value);
        self.next += 1;
    }

    #[inline]
    pub fn gauge(&mut self, name: &str, labels: LabelPairs<'_>, value: f64) {
        self.series(name, labels, 0.0, |_| (true, value));
    }

    /// A gauge that is rounded to an integer.
    #[inline]
    pub fn level(&mut self, name: &str, labels: LabelPairs<'_>, value: f64) {
        self.gauge(name, labels, floor(value + 0.5));
    }

    /// A counter that is rounded down to an integer.
    #[inline]
    pub fn counter(&mut self, name: &str, labels: LabelPairs<'_>, rate: f64) {
        self.series(name, labels, rate, |total| (true, floor(total)));
    }

    /// A counter that appears when it first counts.
    #[inline]
    pub fn lazy_counter(&mut self, name: &str, labels: LabelPairs<'_>, rate: f64) {
        self.series(name, labels, rate, |total| (total >= 1.0, floor(total)));
    }

    /// A counter of seconds.
    #[inline]
    pub fn timer(&mut self, name: &str, labels: LabelPairs<'_>, rate: f64) {
        self.series(name, labels, rate, |total| (true, total));
    }

    /// A counter of seconds that appears when it first counts.
    #[inline]
    pub fn lazy_timer(&mut self, name: &str, labels: LabelPairs<'_>, rate: f64) {
        self.series(name, labels, rate, |total| (total > 0.0, total));
    }

    /// The rate that adds one to a counter in this tick if `happened`, and otherwise zero.
    pub fn once(&self, happened: bool) -> f64 {
        if happened { 1.000_001 / self.seconds } else { 0.0 }
    }

    #[inline]
    pub fn histogram(&mut self, name: &str, labels: LabelPairs<'_>, bounds: &[f64], parts: impl Mixture) {
        self.observe(name, labels, bounds, parts, true);
    }

    /// A histogram that appears with its first observation.
    #[inline]
    pub fn lazy_histogram(&mut self, name: &str, labels: LabelPairs<'_>, bounds: &[f64], parts: impl Mixture) {
        self.observe(name, labels, bounds, parts, false);
    }

    #[inline]
    fn observe(&mut self, name: &str, labels: LabelPairs<'_>, bounds: &[f64], parts: impl Mixture, when_empty: bool) {
        if self.layout.is_some() {
            self.declare_histogram(name, labels, bounds);
        }
        parts.into_iter().filter(|part| part.rate > 0.0).for_each(|part| self.add(bounds, part));
        self.show_histogram(bounds.len() + 3, when_empty);
    }

    #[cold]
    fn declare_histogram(&mut self, name: &str, labels: LabelPairs<'_>, bounds: &[f64]) {
        bounds.iter().for_each(|bound| self.declare(name, "_bucket", labels, &bound.to_string()));
        self.declare(name, "_bucket", labels, "+Inf");
        self.declare(name, "_count", labels, "");
        self.declare(name, "_sum", labels, "");
    }

    fn add(&mut self, bounds: &[f64], part: MixturePart) {
        let count = f64::from(self.random.count(part.rate * self.seconds));
        if count == 0.0 {
            return;
        }
        // One offset for all buckets rounds without bias and keeps them in order.
        let offset = self.random.unit();
        let (buckets, rest) = self.target.cells[self.next..].split_at_mut(bounds.len());
        for (cell, &bound) in buckets.iter_mut().zip(bounds) {
            cell.total += floor(count * part.share_below(bound) + offset).min(count);
        }
        rest[0].total += count;
        rest[1].total += count;
        rest[2].total += if count == 1.0 { part.quantile(1.0 - offset.max(1e-6)) } else { count * part.mean };
    }

    fn show_histogram(&mut self, length: usize, when_empty: bool) {
        let first = self.next;
        self.next += length;
        let cells = &mut self.target.cells[first..self.next];
        let shown = self.shown && cells[0].collected && (when_empty || cells[length - 2].total > 0.0);
        if shown && cells[0].live {
            self.target.values.extend((first as u32..self.next as u32).zip(cells.iter().map(|cell| cell.total)));
        } else if shown || cells[0].live {
            for (index, cell) in (first..).zip(cells) {
                emit(&mut self.target.values, index, cell, shown, cell.total);
            }
        }
    }
}

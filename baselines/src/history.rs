//! Four weeks of a series, summarised by slot.
//!
//! Slots are stored in pages of primitive columns, each of which Arrow can take over as it is. The newest pages keep
//! every slot, older ones merge four into one, and a page of equal slots keeps only one.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::calendar::{Calendar, SlotIndex};
use crate::pulse::{Moves, PROBES};
use crate::rule::Side;
use crate::{DAY, HOUR, Seconds};

pub(crate) const RETENTION: Seconds = 28 * DAY + HOUR;

const PAGE: usize = 96;
const FINE_PAGES: usize = 8;
const MERGED: usize = 4;

const INCIDENT: u16 = 1;
const WHOLE: u16 = 2;

/// The summary of the steps in one slot.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// The largest move that each probe measured, up or down; NaN if it measured none.
    pub moves: [f32; PROBES.len()],
    /// An unusual episode was open, or the subject was still filling, so the slot is no part of any baseline.
    pub incident: bool,
    /// Every value was a whole number.
    pub whole: bool,
}

impl Slot {
    pub fn edge(&self, side: Side) -> f64 {
        side.pick(self.low, self.high)
    }

    /// Whether the slot is too old to have kept its moves, and with them its full resolution.
    pub fn is_coarse(&self) -> bool {
        self.moves[0].is_nan()
    }
}

/// Builds a slot from steps or from other slots.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    count: u32,
    /// Its `mean` is still a sum.
    total: Option<Slot>,
}

impl Summary {
    pub fn add_step(&mut self, value: f64, moves: &Moves) {
        let moves = moves.map(|moved| moved.map_or(f32::NAN, |moved| (moved.to - moved.from).abs() as f32));
        let whole = value as i64 as f64 == value;
        self.add(Slot { mean: value, low: value, high: value, moves, incident: false, whole });
    }

    fn add(&mut self, slot: Slot) {
        self.count += 1;
        let Some(total) = &mut self.total else { return self.total = Some(slot) };
        total.mean += slot.mean;
        total.low = total.low.min(slot.low);
        total.high = total.high.max(slot.high);
        total.moves = std::array::from_fn(|probe| total.moves[probe].max(slot.moves[probe]));
        total.incident |= slot.incident;
        total.whole &= slot.whole;
    }

    pub fn mark_incident(&mut self) {
        self.total.iter_mut().for_each(|total| total.incident = true);
    }

    pub fn slot(&self) -> Option<Slot> {
        self.total.map(|total| Slot { mean: total.mean / f64::from(self.count), ..total })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Page {
    /// The columns mean, low and high, end to end. An empty slot's mean is NaN.
    levels: Vec<f32>,
    /// The column of flags and, unless slots were merged, one for each probe with the upper half of its `f32`.
    details: Vec<u16>,
}

impl Page {
    fn new(slots: &[Option<Slot>], with_moves: bool) -> Self {
        let columns = if with_moves { 1 + PROBES.len() } else { 1 };
        let mut page = Self { levels: vec![f32::NAN; 3 * slots.len()], details: vec![0; columns * slots.len()] };
        for (row, slot) in slots.iter().enumerate() {
            slot.iter().for_each(|slot| page.write(row, slot));
        }
        page
    }

    fn rows(&self) -> usize {
        self.levels.len() / 3
    }

    fn has_moves(&self) -> bool {
        self.details.len() > self.rows()
    }

    fn write(&mut self, row: usize, slot: &Slot) {
        let rows = self.rows();
        for (column, level) in [slot.mean, slot.low, slot.high].into_iter().enumerate() {
            self.levels[column * rows + row] = level as f32;
        }
        self.details[row] = u16::from(slot.incident) * INCIDENT + u16::from(slot.whole) * WHOLE;
        if self.has_moves() {
            for (probe, size) in slot.moves.into_iter().enumerate() {
                self.details[(1 + probe) * rows + row] = (size.to_bits() >> 16) as u16;
            }
        }
    }

    #[inline(always)]
    fn get(&self, position: usize) -> Option<Slot> {
        let rows = self.rows();
        let row = position * rows / PAGE;
        let mean = *self.levels.get(row).filter(|mean| !mean.is_nan())?;
        let size =
            |probe| self.details.get((1 + probe) * rows + row).map(|half| f32::from_bits(u32::from(*half) << 16));
        Some(Slot {
            mean: mean.into(),
            low: self.levels[rows + row].into(),
            high: self.levels[2 * rows + row].into(),
            moves: std::array::from_fn(|probe| size(probe).unwrap_or(f32::NAN)),
            incident: self.details[row] & INCIDENT != 0,
            whole: self.details[row] & WHOLE != 0,
        })
    }

    fn slots(&self) -> [Option<Slot>; PAGE] {
        std::array::from_fn(|position| self.get(position))
    }

    fn shrink(&mut self, old: bool) {
        if old && self.rows() == PAGE {
            let merge = |slots: &[Option<Slot>]| {
                let mut summary = Summary::default();
                slots.iter().flatten().for_each(|slot| summary.add(*slot));
                summary.slot()
            };
            *self = Self::new(&self.slots().chunks(MERGED).map(merge).collect::<Vec<_>>(), false);
        }
        let rows = self.rows();
        if rows > 1
            && self.levels.chunks(rows).all(|column| column.iter().all(|level| *level == column[0]))
            && self.details.chunks(rows).all(|column| column.iter().all(|detail| *detail == column[0]))
        {
            *self = Self::new(&[self.get(0)], self.has_moves());
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct History {
    first_page: i64,
    pages: VecDeque<Page>,
    /// The oldest slot that was ever stored, even if it has expired since.
    since: Option<SlotIndex>,
}

fn locate(index: SlotIndex) -> (i64, usize) {
    (index.div_euclid(PAGE as i64), index.rem_euclid(PAGE as i64) as usize)
}

impl History {
    pub fn since(&self) -> Option<SlotIndex> {
        self.since
    }

    /// The slots that may be held.
    pub fn extent(&self) -> Range<SlotIndex> {
        self.first_page * PAGE as i64..(self.first_page + self.pages.len() as i64) * PAGE as i64
    }

    /// Inlined, so that a caller that wants one field reads one column.
    #[inline(always)]
    pub fn get(&self, index: SlotIndex) -> Option<Slot> {
        let (page, position) = locate(index);
        self.pages.get(usize::try_from(page - self.first_page).ok()?)?.get(position)
    }

    pub fn range(&self, range: Range<SlotIndex>) -> impl Iterator<Item = Slot> + '_ {
        let extent = self.extent();
        (range.start.max(extent.start)..range.end.min(extent.end)).filter_map(|index| self.get(index))
    }

    /// Stores a slot unless it has expired already. After writing to old pages, call [`Self::shrink`].
    pub fn set(&mut self, calendar: &Calendar, index: SlotIndex, slot: &Slot) {
        let (number, position) = locate(index);
        let kept = (calendar.slots_in(RETENTION) as usize).div_ceil(PAGE) + 1;
        let end = self.first_page + self.pages.len() as i64;
        if self.pages.is_empty() || number >= end + kept as i64 {
            *self = Self { first_page: number, pages: VecDeque::from([Page::default()]), since: None };
        } else if number < end - kept as i64 {
            return;
        }
        while number < self.first_page {
            self.pages.push_front(Page::default());
            self.first_page -= 1;
        }
        while number >= self.first_page + self.pages.len() as i64 {
            if self.pages.len() >= kept {
                self.pages.pop_front();
                self.first_page += 1;
            }
            self.pages.push_back(Page::default());
            self.shrink();
        }
        let page = &mut self.pages[(number - self.first_page) as usize];
        if page.rows() != PAGE {
            *page = Page::new(&page.slots(), true);
        }
        page.write(position, slot);
        self.since = Some(self.since.map_or(index, |since| since.min(index)));
    }

    pub fn shrink(&mut self) {
        for (age, page) in self.pages.iter_mut().rev().enumerate().skip(1) {
            page.shrink(age >= FINE_PAGES);
        }
    }
}

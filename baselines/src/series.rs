//! One subject of a signal: what is stored about it, and its step through the rules.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Timestamp;

use crate::calendar::{Calendar, Lookback, SlotIndex};
use crate::finding::Verdict;
use crate::history::{History, Slot, Summary};
use crate::judge::judge;
use crate::outlook::{Outlook, Past};
use crate::peers::Peers;
use crate::pulse::{Moves, Pulse};
use crate::recent::{self, Recent};
use crate::rule::{Basis, Rule};
use crate::scene::Scene;
use crate::track::{Outline, Track, Turn};
use crate::verdict::Shape;
use crate::{DAY, HOUR, Seconds};

const CLOSED_EPISODES: usize = 8;

/// For this many steps after an episode the probes still see it, and would take its end for a jump the other way.
const ECHO_STEPS: i64 = 40;

/// A subject retires when it has been away for as long as it was there, within these bounds.
const RETIRE_AFTER: (Seconds, Seconds) = (DAY + 2 * HOUR, 8 * DAY);

/// What all subjects share at one step.
pub(crate) struct Step<'a> {
    pub calendar: &'a Calendar,
    pub lookback: &'a Lookback,
    pub rules: &'a [Rule],
    pub at: Seconds,
}

/// Turns steps into slots.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Feed {
    pulse: Pulse,
    slot: SlotIndex,
    summary: Summary,
}

impl Feed {
    /// Moves on to a slot, and gives the one that this completes.
    fn turn_to(&mut self, slot: SlotIndex) -> Option<(SlotIndex, Slot)> {
        if slot == self.slot {
            return None;
        }
        let completed = std::mem::replace(&mut self.slot, slot);
        Some((completed, std::mem::take(&mut self.summary).slot()?))
    }

    fn push(&mut self, step: Seconds, at: Seconds, value: f64) -> Moves {
        let moves = self.pulse.push(step, at, value);
        self.summary.add_step(value, &moves);
        moves
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Series {
    pub subject: Arc<str>,
    /// Unknown until its first live step.
    pub group: Option<u64>,
    /// The steps during which it was new to its group and still far below it.
    pub filling: Option<(Seconds, Seconds)>,
    pub recent: Recent,
    pub history: History,
    /// Slots before this one were borrowed from another member of the group.
    pub own_since: SlotIndex,
    level_since: SlotIndex,
    feed: Feed,
    pub outlook: Option<Outlook>,
    pub tracks: Vec<Track>,
    closed: VecDeque<Outline>,
}

/// Infinities, and values too large to summarise, are as undefined as NaN.
pub(crate) fn defined(value: f64) -> f64 {
    if value.abs() <= 1e36 { value } else { f64::NAN }
}

impl Series {
    pub fn new(subject: Arc<str>) -> Self {
        Self {
            subject,
            group: None,
            filling: None,
            recent: Recent::default(),
            history: History::default(),
            own_since: SlotIndex::MIN,
            level_since: SlotIndex::MIN,
            feed: Feed::default(),
            outlook: None,
            tracks: Vec::new(),
            closed: VecDeque::new(),
        }
    }

    pub fn past<'a>(&'a self, calendar: &'a Calendar, lookback: &'a Lookback) -> Past<'a> {
        Past { calendar, lookback, history: &self.history, level_since: self.level_since }
    }

    pub fn is_filling(&self, at: Seconds) -> bool {
        self.filling.is_some_and(|(from, until)| (from..until).contains(&at))
    }

    /// Its median over the last week, once it has a day of history to lend.
    pub fn established_level(&self, calendar: &Calendar) -> Option<f64> {
        let outlook = self.outlook.as_ref()?;
        let has_a_day = outlook.slot - self.history.since()? >= calendar.slots_in(DAY);
        outlook.profile.as_ref().filter(|_| has_a_day).map(|profile| profile.median)
    }

    pub fn borrow(&mut self, history: History, slot: SlotIndex) {
        (self.history, self.own_since) = (history, slot);
    }

    /// A follower that becomes the leader is expected to change, so its levels so far no longer apply.
    pub fn change_role(&mut self, slot: SlotIndex) {
        self.level_since = slot + 1;
        self.feed.pulse = Pulse::default();
        self.outlook = None;
    }

    pub fn has_retired(&self, calendar: &Calendar, at: Seconds) -> bool {
        let Some(last) = self.recent.end() else { return true };
        let first = self.history.since().map_or(last, |since| calendar.slot_end(since.max(self.own_since)));
        at - last > (last - first).clamp(RETIRE_AFTER.0, RETIRE_AFTER.1).max(3 * calendar.step())
    }

    pub fn forget_episodes(&mut self) {
        self.tracks.clear();
        self.closed.clear();
        self.outlook = None;
    }

    /// The episodes that are pending, open or remembered.
    pub fn outlines(&self) -> impl Iterator<Item = &Outline> {
        self.tracks.iter().map(|track| &track.outline).chain(self.closed.iter().rev())
    }

    /// The level that the series left in a recent history episode on the side opposite to `rule`'s.
    pub fn origin(&self, step: &Step, rule: &Rule) -> Option<f64> {
        let echo = ECHO_STEPS * step.calendar.step();
        let found = self.outlines().find(|outline| {
            (outline.started_at + 1..=outline.last_held_at + echo).contains(&step.at)
                && !outline.accepted
                && matches!(outline.worst.shape, Shape::Jump | Shape::Ramp { .. } | Shape::Level)
                && step.rules.get(outline.rule).is_some_and(|other| other.side != rule.side)
        });
        found.map(|outline| outline.worst.expected)
    }

    /// Stores and judges a step at which the subject has a reading. Sets `checked` for each rule that had a verdict.
    pub fn observe(&mut self, step: &Step, value: f64, peers: Option<Peers>, checked: &mut [bool]) {
        let Step { calendar, lookback, rules, at } = *step;
        if self.recent.end().is_some_and(|end| end >= at) {
            // A backfill ran ahead of the live steps.
            let earlier = self.recent.points(calendar.step()).filter(|point| point.0 < at).collect();
            self.restart_from(calendar, earlier);
        }
        self.recent.push(calendar.step(), at, value);
        if value.is_nan() {
            return self.wait(step);
        }
        // Steps that were skipped count as steps without a value.
        self.wait(&Step { at: at - calendar.step(), ..*step });
        if let Some((index, slot)) = self.feed.turn_to(lookback.slot) {
            self.history.set(calendar, index, &slot);
        }
        let moves = self.feed.push(calendar.step(), at, value);
        if self.outlook.as_ref().is_none_or(|outlook| outlook.slot != lookback.slot) {
            let previous = self.outlook.take();
            self.outlook = Some(Outlook::new(self.past(calendar, lookback), previous, rules));
        }
        let Some(outlook) = &self.outlook else { return };
        let past = Past { calendar, lookback, history: &self.history, level_since: self.level_since };
        let scene =
            Scene { at, value, moves, peers, filling: self.is_filling(at), outlook, past, recent: &self.recent };
        let mut accepted_since = None;
        for (index, rule) in rules.iter().enumerate() {
            let origin = if rule.basis == Basis::History { self.origin(step, rule) } else { None };
            let verdict = judge(&scene, rule, origin);
            checked[index] |= !matches!(verdict, Verdict::Unchecked(_));
            let position = self.tracks.iter().position(|track| track.outline.rule == index);
            if position.is_none() && !matches!(verdict, Verdict::Holds(_)) {
                continue;
            }
            let limit = if matches!(rule.basis, Basis::Limit(_)) { Some(rule) } else { first_limit(rules) };
            let turn = Turn { scene: &scene, rule, verdict, limit };
            if let Some(position) = position {
                if self.tracks[position].advance(&turn) {
                    let outline = &self.tracks[position].outline;
                    accepted_since = accepted_since.or(outline.accepted.then_some(outline.started_at));
                    continue;
                }
                remember(&mut self.closed, self.tracks.remove(position).outline);
            }
            if let Verdict::Holds(finding) = verdict {
                self.tracks.reserve_exact(1);
                self.tracks.extend(Track::start(index, &turn, finding));
            }
        }
        let is_incident = |track: &Track| rules.get(track.outline.rule).is_some_and(|rule| track.is_incident(rule, at));
        if scene.filling || self.tracks.iter().any(is_incident) {
            self.feed.summary.mark_incident();
        }
        if let Some(since) = accepted_since {
            self.accept_level(calendar, calendar.slot_of(since));
        }
    }

    /// Takes a step at which the subject has no value.
    pub fn wait(&mut self, step: &Step) {
        self.tracks.retain_mut(|track| {
            let is_new_step = step.at > track.outline.until;
            let goes_on = if is_new_step { track.wait(step.calendar.step(), step.at) } else { !track.outline.accepted };
            if !goes_on {
                remember(&mut self.closed, track.outline);
            }
            goes_on
        });
        if self.tracks.is_empty() {
            self.tracks.shrink_to_fit();
        }
    }

    fn accept_level(&mut self, calendar: &Calendar, since: SlotIndex) {
        for index in since..self.feed.slot {
            if let Some(slot) = self.history.get(index) {
                self.history.set(calendar, index, &Slot { incident: false, ..slot });
            }
        }
        self.history.shrink();
        // The windows around the first slots reach back into the old level.
        self.level_since = since + calendar.tolerance() + 1;
        self.outlook = None;
    }

    pub fn backfill(&mut self, calendar: &Calendar, points: &[(Timestamp, f64)]) {
        let step = calendar.step();
        let step_end = |at: Seconds| at + (-at).rem_euclid(step);
        let mut steps: Vec<_> = points.iter().map(|&(at, value)| (step_end(at.seconds()), defined(value))).collect();
        if self.own_since != SlotIndex::MIN {
            self.return_borrowed(calendar);
        }
        if let Some(open) = self.feed.summary.slot() {
            self.history.set(calendar, self.feed.slot, &open);
        }
        steps.extend(self.recent.points(step));
        steps.sort_by_key(|point| point.0);
        // Of two values for one step the later counts, so a live step is never replaced.
        steps.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 = later.1).is_some());
        let mut feed = Feed::default();
        let mut slots = Vec::new();
        for &(at, value) in steps.iter().filter(|(_, value)| !value.is_nan()) {
            slots.extend(feed.turn_to(calendar.slot_of(at)));
            feed.push(step, at, value);
        }
        slots.extend(feed.summary.slot().map(|slot| (feed.slot, slot)));
        // Which slots are empty is settled first, because writing to a page can merge its slots.
        slots.retain(|(index, _)| self.history.get(*index).is_none());
        for (index, slot) in slots.iter().rev() {
            self.history.set(calendar, *index, slot);
        }
        self.history.shrink();
        self.restart_from(calendar, steps);
        self.filling = None;
    }

    fn return_borrowed(&mut self, calendar: &Calendar) {
        let mixed = std::mem::take(&mut self.history);
        for index in self.own_since.max(mixed.extent().start)..self.feed.slot {
            mixed.get(index).iter().for_each(|slot| self.history.set(calendar, index, slot));
        }
        self.own_since = SlotIndex::MIN;
    }

    /// Makes `points`, in rising order, the recent steps.
    fn restart_from(&mut self, calendar: &Calendar, points: Vec<(Seconds, f64)>) {
        let marked = self.feed.summary.slot().is_some_and(|slot| slot.incident).then_some(self.feed.slot);
        (self.recent, self.feed, self.outlook) = (Recent::default(), Feed::default(), None);
        // One point more than fits shows whether the oldest steps are absent or before the start.
        for &(at, value) in &points[points.len().saturating_sub(recent::CAPACITY + 1)..] {
            self.recent.push(calendar.step(), at, value);
        }
        for (at, value) in self.recent.points(calendar.step()).filter(|point| !point.1.is_nan()) {
            self.feed.turn_to(calendar.slot_of(at));
            self.feed.push(calendar.step(), at, value);
        }
        if marked == Some(self.feed.slot) {
            self.feed.summary.mark_incident();
        }
    }
}

fn remember(closed: &mut VecDeque<Outline>, outline: Outline) {
    if outline.opened_at.is_some() {
        if closed.len() == CLOSED_EPISODES {
            closed.pop_front();
        }
        closed.push_back(outline);
    }
}

pub(crate) fn first_limit(rules: &[Rule]) -> Option<&Rule> {
    rules.iter().find(|rule| matches!(rule.basis, Basis::Limit(_)))
}

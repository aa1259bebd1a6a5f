//! Plays series through a detector and keeps every episode that it opens.

use std::f64::consts::TAU;
use std::ops::{Deref, Range};

use jiff::tz::TimeZone;
use sigtag_baselines::{Basis, Calendar, Episode, Reading, Rule, Side, SignalDetector};
use sigtag_proto::{Timestamp, Window};

pub type Seconds = i64;

pub const MINUTE: Seconds = 60;
pub const HOUR: Seconds = 3600;
pub const DAY: Seconds = 86_400;

/// Monday, 2 March 2026, 00:00 UTC. The tests count time from here.
pub const START: Seconds = 1_772_409_600;

pub fn time(t: Seconds) -> Timestamp {
    Timestamp::from_seconds(START + t)
}

pub const ALL_TIME: Window = Window::new(Timestamp::MIN, Timestamp::MAX);

/// The rules of a signal about which nothing is known.
pub fn generic() -> Vec<Rule> {
    let both = |basis| [Rule::new(basis, Side::High), Rule::new(basis, Side::Low)];
    both(Basis::History).into_iter().chain(both(Basis::Peers)).chain([Rule::new(Basis::Growth, Side::High)]).collect()
}

pub const HIGH: usize = 0;
pub const LOW: usize = 1;
pub const PEERS_HIGH: usize = 2;
pub const PEERS_LOW: usize = 3;
pub const GROWTH: usize = 4;

pub fn with_floors(basis: Basis) -> Rule {
    let min_ratio = Some(1.5).filter(|_| !matches!(basis, Basis::Limit(_)));
    Rule { floor: Some(50.0), min_ratio, hold: Some(3), ..Rule::new(basis, Side::High) }
}

/// A number from 0 to 1 that depends only on its arguments.
pub fn chance(t: Seconds, stream: u64) -> f64 {
    fastrand::Rng::with_seed((t as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ stream << 48).f64()
}

/// A factor around one, roughly normal with this deviation.
pub fn noise(t: Seconds, stream: u64, deviation: f64) -> f64 {
    1.0 + 2.0 * deviation * ((0..3).map(|draw| chance(t, 3 * stream + draw)).sum::<f64>() - 1.5)
}

pub fn steady(t: Seconds) -> f64 {
    100.0 * noise(t, 0, 0.03)
}

/// From 100 at 03:00 to 1,000 at 15:00.
pub fn daily(t: Seconds) -> f64 {
    (550.0 - 450.0 * (TAU * (t - 3 * HOUR) as f64 / DAY as f64).cos()) * noise(t, 0, 0.03)
}

/// `factor` for `length` from `from`, otherwise one.
pub fn times(factor: f64, t: Seconds, from: Seconds, length: Seconds) -> f64 {
    if (from..from + length).contains(&t) { factor } else { 1.0 }
}

pub fn reading(subject: &str, group: u64, value: f64) -> Reading {
    Reading { subject: subject.into(), group, value }
}

/// An episode with its times counted from [`START`].
#[derive(Clone)]
pub struct SeenEpisode {
    episode: Episode,
    pub started_at: Seconds,
    pub opened_at: Seconds,
    pub last_held_at: Seconds,
}

impl Deref for SeenEpisode {
    type Target = Episode;

    fn deref(&self) -> &Episode {
        &self.episode
    }
}

#[derive(Clone)]
pub struct Story {
    pub detector: SignalDetector,
    pub calendar: Calendar,
    pub rules: Vec<Rule>,
    pub now: Seconds,
    /// The last state of every episode.
    pub episodes: Vec<SeenEpisode>,
}

impl Story {
    pub fn new(rules: Vec<Rule>) -> Self {
        Self {
            detector: SignalDetector::default(),
            calendar: Calendar::new(MINUTE, TimeZone::UTC),
            rules,
            now: 0,
            episodes: Vec::new(),
        }
    }

    pub fn play_all(&mut self, until: Seconds, readings: impl Fn(Seconds) -> Vec<Reading>) -> &mut Self {
        while self.now < until {
            self.now += MINUTE;
            self.detector.observe(&self.calendar, &self.rules, time(self.now), &readings(self.now));
            for episode in self.detector.episodes() {
                let [started_at, opened_at, last_held_at] =
                    [episode.started_at(), episode.opened_at(), episode.last_held_at()].map(|at| at.seconds() - START);
                let episode = SeenEpisode { episode: episode.clone(), started_at, opened_at, last_held_at };
                let key = |episode: &SeenEpisode| (episode.rule, episode.started_at, episode.subject.clone());
                match self.episodes.iter_mut().rev().find(|known| key(known) == key(&episode)) {
                    Some(known) => *known = episode,
                    None => self.episodes.push(episode),
                }
            }
        }
        self
    }

    /// Plays the one subject `a`.
    pub fn play(&mut self, until: Seconds, value: impl Fn(Seconds) -> f64) -> &mut Self {
        self.play_all(until, |t| vec![reading("a", 0, value(t))])
    }

    pub fn backfill(&mut self, span: Range<Seconds>, value: impl Fn(Seconds) -> f64) {
        let steps = (span.start + MINUTE..=span.end).step_by(MINUTE as usize);
        let points: Vec<_> = steps.map(|t| (time(t), value(t))).collect();
        self.detector.backfill(&self.calendar, &"a".into(), &points);
    }

    /// The episodes that started at `from` or later and that history does not excuse.
    pub fn alarms(&self, from: Seconds) -> Vec<&SeenEpisode> {
        self.episodes.iter().filter(|episode| episode.started_at >= from && !episode.change.is_usual()).collect()
    }

    #[track_caller]
    pub fn only_alarm(&self, from: Seconds) -> &SeenEpisode {
        assert_eq!(self.alarms(from).len(), 1, "{}", self.tell(from));
        self.alarms(from)[0]
    }

    #[track_caller]
    pub fn assert_quiet(&self, from: Seconds) {
        assert!(self.alarms(from).is_empty(), "{}", self.tell(from));
    }

    pub fn tell(&self, from: Seconds) -> String {
        let line = |episode: &SeenEpisode| {
            let SeenEpisode { episode: Episode { rule, subject, change, .. }, started_at: t, last_held_at, .. } =
                episode;
            let (day, hour, minute, length) = (t / DAY, t % DAY / HOUR, t % HOUR / MINUTE, (last_held_at - t) / MINUTE);
            let words = episode.describe(&|value| format!("{value:.2}"));
            format!("\nrule {rule} on {subject}, day {day} {hour}:{minute:02} for {length} min, {change:?}: {words}")
        };
        self.episodes.iter().filter(|episode| episode.started_at >= from).map(line).collect()
    }
}

//! Plays the spool back step by step, with the clusters dealt among engines that each have a thread.
//!
//! Clusters do not affect each other, every engine is told of every step, and a step's reports go out in the order
//! of their clusters' ids. So the output is the same for any number of threads.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result};
use sigtag_proto::Millis;
use sigtag_proto::journal::{Entry, Feed};
use sigtag_proto::report::Report;
use sigtag_proto::sink::{Rejection, Sink};
use sigtag_tagger::{Engine, Router, step_end};

use super::progress::Progress;
use super::spool::{Content, Item, Merge, Slice};
use super::subjects::Subjects;
use crate::reports::cluster_of;

/// A round is worth a message between threads once it has this many bytes or steps.
const ROUND_BYTES: usize = 256 << 10;
const ROUND_STEPS: usize = 1024;
/// How far the merge, and the quicker engines, may run ahead of the slowest.
const ROUNDS_AHEAD: usize = 4;

/// Is shown each report with the engine that has just made it, and each engine alone after a step, on its thread.
pub type Look<'a> = &'a (dyn Fn(&Engine, Option<&Report>) -> Result<()> + Sync);

/// One engine's share of some steps.
#[derive(Default)]
struct Round {
    slice: Slice,
    /// Each step's end, and how many items there are through it.
    steps: Vec<(Millis, usize)>,
}

/// What came of a round.
#[derive(Default)]
struct Played {
    /// Each with the end of the step that caused it.
    reports: Vec<(Millis, Report)>,
    rejections: Vec<(Rejection, u64)>,
    failure: Option<anyhow::Error>,
}

/// Gives `empty` the steps through the one that holds `until`.
pub fn play(
    mut empty: Engine,
    (subjects, mut merge): (&Subjects, Merge),
    until: Option<Millis>,
    threads: usize,
    progress: &mut Progress,
    look: Look<'_>,
    mut publish: impl FnMut(&Report) -> io::Result<()>,
) -> Result<Engine> {
    let step = empty.settings().step_seconds * 1000;
    let last_end = until.map_or(Millis::MAX, |until| step_end(until, step));
    let next_end = |merge: &Merge| merge.next_time().map(|next| step_end(next, step)).filter(|end| *end <= last_end);
    let (count, mut engine_of) = subjects.deal(empty.settings(), threads);
    let engines = std::thread::scope(|scope| {
        let (mut senders, mut receivers, mut running) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..count {
            let ((sender, rounds), (played, receiver)) = (mpsc::channel(), mpsc::channel());
            let player = Player::new(empty.clone(), subjects, look);
            running.push(scope.spawn(move || player.run(&rounds, &played)));
            senders.push(sender);
            receivers.push(receiver);
        }
        let mut collect = |progress: &mut Progress| {
            let mut reports = Vec::new();
            for receiver in &receivers {
                let played: Played = receiver.recv().expect("an engine plays every round");
                played.failure.map_or(Ok(()), Err)?;
                played.rejections.iter().for_each(|(rejection, count)| progress.dropped(None, rejection, *count));
                reports.extend(played.reports);
            }
            reports.sort_by(|left, right| (left.0, cluster_of(&left.1)).cmp(&(right.0, cluster_of(&right.1))));
            anyhow::Ok(reports.iter().try_for_each(|(_, report)| publish(report))?)
        };

        let mut ahead = 0;
        while next_end(&merge).is_some() {
            let mut rounds: Vec<_> = (0..count).map(|_| Round::default()).collect();
            while let Some(end) = next_end(&merge).filter(|_| !rounds.iter().any(Round::is_full)) {
                let deal = |item: &Item, content: Content<'_>| {
                    rounds[*engine_of.of(item)].slice.push(item.at, item.subject, content);
                };
                merge.take_through(end, deal).context("cannot read back a temporary file")?;
                rounds.iter_mut().for_each(|round| round.steps.push((end, round.slice.items.len())));
                progress.stepped(end);
            }
            senders.iter().zip(rounds).for_each(|(sender, round)| drop(sender.send(round)));
            if ahead == ROUNDS_AHEAD {
                collect(progress)?;
            } else {
                ahead += 1;
            }
        }
        // The end of the input is a round too.
        drop((senders, merge));
        (0..=ahead).try_for_each(|_| collect(progress))?;
        anyhow::Ok(running.into_iter().map(|own| own.join().expect("it has played its last round")).collect::<Vec<_>>())
    })?;
    engines.into_iter().for_each(|engine| empty.absorb(engine));
    Ok(empty)
}

impl Round {
    fn is_full(&self) -> bool {
        self.slice.size() >= ROUND_BYTES || self.steps.len() >= ROUND_STEPS
    }
}

struct Player<'a> {
    subjects: &'a Subjects,
    look: Look<'a>,
    router: Router,
    engine: Engine,
    /// One step's items, by place.
    by_place: Vec<Vec<Item>>,
}

impl<'a> Player<'a> {
    fn new(engine: Engine, subjects: &'a Subjects, look: Look<'a>) -> Self {
        let router = Router::new(engine.manifest().clone(), engine.settings());
        Self { subjects, look, router, engine, by_place: vec![Vec::new(); subjects.places.len()] }
    }

    fn run(mut self, rounds: &Receiver<Round>, results: &Sender<Played>) -> Engine {
        let mut reports = Vec::new();
        for Round { slice, steps } in rounds {
            let (mut played, mut start) = (Played::default(), 0);
            // There are no ticks: a cluster whose files end before another's has not fallen silent.
            for (end, through) in steps {
                self.route(&slice, &slice.items[std::mem::replace(&mut start, through)..through]);
                for batch in self.router.drain(&Feed::Direct, None, end) {
                    self.engine.apply(Entry::Batch(batch), &mut reports);
                }
                self.hand_over(end, &mut reports, &mut played);
                played.rejections.extend(self.router.take_rejections());
            }
            results.send(played).ok();
        }
        self.engine.finish(&mut reports);
        let mut played = Played::default();
        self.hand_over(Millis::MAX, &mut reports, &mut played);
        results.send(played).ok();
        self.engine
    }

    fn hand_over(&self, end: Millis, reports: &mut Vec<Report>, played: &mut Played) {
        for report in reports.drain(..) {
            played.failure = played.failure.take().or_else(|| (self.look)(&self.engine, Some(&report)).err());
            played.reports.push((end, report));
        }
        played.failure = played.failure.take().or_else(|| (self.look)(&self.engine, None).err());
    }

    /// Hands one step's items to the router as if they had just been read.
    fn route(&mut self, slice: &Slice, items: &[Item]) {
        let mut places = Vec::new();
        for item in items {
            let place = self.subjects.place_of(item);
            if self.by_place[place].is_empty() {
                places.push(place);
            }
            self.by_place[place].push(*item);
        }
        places.sort_unstable();
        for place in places {
            let (items, origin) = (&mut self.by_place[place], &self.subjects.places[place].origin);
            items.sort_by_key(|item| if item.is_sample() { 0 } else { item.at });
            let mut intake = self.router.intake(origin);
            for item in items.drain(..) {
                match slice.content(&item) {
                    Content::Sample(value) => {
                        let key = item.subject.to_le_bytes();
                        let labels = || self.subjects.series[item.subject as usize].0.clone();
                        let slot = intake.known(&key).unwrap_or_else(|| intake.declare(&key, labels()));
                        intake.sample(slot, item.at, value);
                    }
                    Content::Bytes(bytes) => {
                        intake.redacted(item.at, postcard::from_bytes(bytes).expect("this process encoded it"));
                    }
                }
            }
        }
    }
}

//! Plays the spool back step by step, with the clusters shared among engines that each have a thread.
//!
//! Clusters do not affect each other, every engine is told of every step, and a step's reports go out in the order
//! of their clusters' ids. So the output is the same for any number of threads.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result};
use sigtag_proto::{Entry, Feed, Rejection, Report, Sink, Timestamp};
use sigtag_tagger::{Engine, Router};

use super::gather::Gathered;
use super::progress::ReplayProgress;
use super::spool::{Content, Item, ItemBuffer, Merge};
use super::subjects::Subjects;

/// A round is worth a message between threads once it has this many bytes or steps.
const ROUND_BYTES: usize = 256 << 10;
const ROUND_STEPS: usize = 1024;
/// A step whose records take more bytes than this is played in parts.
const PART_BYTES: usize = 2 << 20;
/// How far the merge, and the quicker engines, may run ahead of the slowest.
const ROUNDS_AHEAD: usize = 4;

/// Is called on an engine's thread after each step, with the reports that the step caused.
type Observer<'a> = &'a (dyn Fn(&Engine, &[Report]) -> Result<()> + Sync);

/// One engine's share of some steps.
#[derive(Default)]
struct Round {
    buffer: ItemBuffer,
    /// Each step's end, how many items there are through it, and whether a further part of it follows.
    steps: Vec<(Timestamp, usize, bool)>,
}

/// What came of a round.
#[derive(Default)]
struct RoundResult {
    /// Each with the end of the step that caused it.
    reports: Vec<(Timestamp, Report)>,
    rejections: Vec<(Rejection, u64)>,
    failure: Option<anyhow::Error>,
}

/// Gives the engine after the steps through the one that holds `until`.
pub fn play(
    Gathered { subjects, mut merge, mut empty, threads, mut progress }: Gathered,
    until: Option<Timestamp>,
    observe: Observer<'_>,
    mut publish: impl FnMut(&Report) -> io::Result<()>,
) -> Result<(Engine, ReplayProgress)> {
    let step = empty.settings().step();
    let last_end = until.map_or(Timestamp::MAX, |until| until.step_end(step));
    let next_end = |merge: &Merge| {
        merge.next_time().map(|next| Timestamp::from_millis(next).step_end(step)).filter(|end| *end <= last_end)
    };
    let (count, mut engine_of) = subjects.assign_engines(&empty, threads);
    std::thread::scope(|scope| {
        let (mut senders, mut receivers, mut running) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..count {
            let ((sender, rounds), (results, receiver)) = (mpsc::channel(), mpsc::channel());
            let router = Router::new(empty.manifest().clone(), empty.settings());
            let by_place = vec![Vec::new(); subjects.places.len()];
            let worker = EngineWorker { subjects: &subjects, observe, router, engine: empty.clone(), by_place };
            running.push(scope.spawn(move || worker.run(&rounds, &results)));
            senders.push(sender);
            receivers.push(receiver);
        }
        let mut collect = |progress: &mut ReplayProgress| {
            let mut reports = Vec::new();
            for receiver in &receivers {
                let result: RoundResult = receiver.recv().expect("an engine plays every round");
                result.failure.map_or(Ok(()), Err)?;
                result.rejections.iter().for_each(|(rejection, count)| progress.dropped(None, rejection, *count));
                reports.extend(result.reports);
            }
            reports.sort_by(|left, right| (left.0, left.1.cluster()).cmp(&(right.0, right.1.cluster())));
            anyhow::Ok(reports.iter().try_for_each(|(_, report)| publish(report))?)
        };

        let mut ahead = 0;
        while next_end(&merge).is_some() {
            let mut rounds: Vec<_> = (0..count).map(|_| Round::default()).collect();
            while let Some(end) = next_end(&merge)
                && !rounds.iter().any(Round::is_full)
            {
                let distribute = |item: &Item, content: Content<'_>| {
                    rounds[*engine_of.of(item)].buffer.push(item.at, item.subject, content);
                };
                merge
                    .take_through(end.millis(), PART_BYTES, distribute)
                    .context("cannot read back a temporary file")?;
                let goes_on = next_end(&merge) == Some(end);
                rounds.iter_mut().for_each(|round| round.steps.push((end, round.buffer.items.len(), goes_on)));
            }
            if let Some(&(end, ..)) = rounds[0].steps.last() {
                progress.stepped(end);
            }
            for (sender, round) in senders.iter().zip(rounds) {
                sender.send(round).ok();
            }
            if ahead == ROUNDS_AHEAD {
                collect(&mut progress)?;
            } else {
                ahead += 1;
            }
        }
        // The end of the input is a round too.
        drop((senders, merge));
        (0..=ahead).try_for_each(|_| collect(&mut progress))?;
        running.into_iter().for_each(|thread| empty.absorb(thread.join().expect("it has played its last round")));
        anyhow::Ok(())
    })?;
    Ok((empty, progress))
}

impl Round {
    fn is_full(&self) -> bool {
        self.buffer.size() >= ROUND_BYTES || self.steps.len() >= ROUND_STEPS
    }
}

struct EngineWorker<'a> {
    subjects: &'a Subjects,
    observe: Observer<'a>,
    router: Router,
    engine: Engine,
    /// One step's items, by place.
    by_place: Vec<Vec<Item>>,
}

impl EngineWorker<'_> {
    fn run(mut self, rounds: &Receiver<Round>, results: &Sender<RoundResult>) -> Engine {
        let mut reports = Vec::new();
        for Round { buffer, steps } in rounds {
            let (mut result, mut start) = (RoundResult::default(), 0);
            // There are no ticks: a cluster whose files end before another's has not fallen silent.
            for (end, through, goes_on) in steps {
                self.route(&buffer, &buffer.items[std::mem::replace(&mut start, through)..through]);
                // Samples could close the step, so they wait for its last part.
                let batches = match goes_on {
                    true => self.router.drain_records(end.millis()),
                    false => self.router.drain(&Feed::Direct, None, end.millis()),
                };
                batches.into_iter().for_each(|batch| self.engine.apply(Entry::Batch(batch), &mut reports));
                if !goes_on {
                    self.hand_over(end, &mut reports, &mut result);
                }
                result.rejections.extend(self.router.take_rejections());
            }
            results.send(result).ok();
        }
        self.engine.finish(&mut reports);
        let mut result = RoundResult::default();
        self.hand_over(Timestamp::MAX, &mut reports, &mut result);
        results.send(result).ok();
        self.engine
    }

    fn hand_over(&self, end: Timestamp, reports: &mut Vec<Report>, result: &mut RoundResult) {
        if result.failure.is_none() {
            result.failure = (self.observe)(&self.engine, reports).err();
        }
        result.reports.extend(reports.drain(..).map(|report| (end, report)));
    }

    /// Hands one step's items to the router as if they had just been read.
    fn route(&mut self, buffer: &ItemBuffer, items: &[Item]) {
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
                match buffer.content(&item) {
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

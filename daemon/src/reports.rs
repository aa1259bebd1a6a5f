//! Recent reports, for those who follow them.
//!
//! A report is a cluster's whole state, so a follower that has missed more than is kept here loses nothing that
//! still holds: it gets each cluster's latest report instead.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use sigtag_proto::{ClusterId, Report, Timestamp};
use tokio::sync::watch;

const KEPT: usize = 1024;

/// Tells a cluster's next report from one that a restart or a new owner has sent again.
pub struct Order {
    pub sequence: u64,
    at: Timestamp,
}

impl Order {
    pub fn of(report: &Report) -> Self {
        Self { sequence: report.sequence, at: report.at }
    }

    /// A daemon with a new state starts again from 1, but at a later time.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.sequence > earlier.sequence || self.at > earlier.at
    }
}

#[derive(Default)]
struct Log {
    recent: VecDeque<Arc<Report>>,
    /// The position after the newest report. It starts from the clock, so that a restart never reuses one.
    end: u64,
    latest: BTreeMap<ClusterId, Arc<Report>>,
}

pub struct Reports(watch::Sender<Log>);

impl Reports {
    pub fn new() -> Self {
        Self(watch::Sender::new(Log { end: crate::clock::now().millis().unsigned_abs() * 1000, ..Log::default() }))
    }

    /// Notes reports that this replica's engines made.
    pub fn made(&self, reports: &[Report]) {
        metrics::counter!("sigtag_reports_total").increment(reports.len() as u64);
        crate::telemetry::time_onsets(reports.iter().filter(|report| !report.is_on_request()));
    }

    /// The latest report of each cluster that `is_wanted`.
    pub fn latest(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<Report>> {
        self.0.borrow().latest.values().filter(|report| is_wanted(report.cluster())).cloned().collect()
    }

    /// Hands reports to the followers, whichever replica made them.
    pub fn relay(&self, reports: &[Report]) {
        if reports.is_empty() {
            return;
        }
        self.0.send_modify(|log| {
            for report in reports.iter().cloned().map(Arc::new) {
                if !report.is_on_request() {
                    log.latest.insert(report.cluster().clone(), report.clone());
                }
                if log.recent.len() == KEPT {
                    log.recent.pop_front();
                }
                log.recent.push_back(report);
                log.end += 1;
            }
        });
    }

    /// Follows the reports after `position`, or from each cluster's present state.
    pub fn follow(&self, position: Option<u64>) -> Follower {
        Follower { log: self.0.subscribe(), position, present: Vec::new() }
    }
}

pub struct Follower {
    log: watch::Receiver<Log>,
    position: Option<u64>,
    /// Each cluster's latest report, where the follower starts anew, with the next one last.
    present: Vec<Arc<Report>>,
}

impl Follower {
    /// The next report, and the position from which to go on after it. Until the present state is
    /// complete that is 0, which starts anew.
    pub async fn next(&mut self) -> Option<(Arc<Report>, u64)> {
        loop {
            if let Some(found) = self.ready() {
                return Some(found);
            }
            self.log.changed().await.ok()?;
        }
    }

    /// As [`Self::next`], without waiting.
    pub fn ready(&mut self) -> Option<(Arc<Report>, u64)> {
        if self.present.is_empty() {
            let log = self.log.borrow_and_update();
            let behind = self.position.and_then(|position| log.end.checked_sub(position));
            if let Some(index) = behind.and_then(|behind| (log.recent.len() as u64).checked_sub(behind)) {
                let report = log.recent.get(index as usize)?.clone();
                self.position = self.position.map(|position| position + 1);
                return Some((report, self.position?));
            }
            self.present = log.latest.values().rev().cloned().collect();
            self.position = Some(log.end);
        }
        let report = self.present.pop()?;
        Some((report, if self.present.is_empty() { self.position? } else { 0 }))
    }
}

#[cfg(test)]
mod tests {
    use sigtag_proto::{Report, Timestamp, Window};
    use sigtag_tagger::{Engine, Manifest, Settings, report};

    use super::{Follower, KEPT, Reports};

    fn report(cluster: &str, sequence: u64) -> Report {
        let mut engine =
            Engine::new(Manifest::from_files(sigtag_tidb::generic_catalogue()).unwrap().into(), Settings::default());
        engine.number_reports_after(&cluster.into(), 0);
        let window = Window::at(Timestamp::EPOCH);
        Report { sequence, ..report::on_window(engine.cluster(cluster).unwrap(), window, &Default::default()) }
    }

    fn sequences(mut follower: Follower) -> Vec<u64> {
        let reports = std::iter::from_fn(|| follower.ready());
        reports.map(|(report, _)| report.sequence).collect()
    }

    #[test]
    fn a_follower_resumes_where_it_was_or_from_the_present_state() {
        let reports = Reports::new();
        reports.relay(&[report("a", 1), report("b", 7)]);
        let mut follower = reports.follow(None);
        let (inside_snapshot, after_snapshot) = (follower.ready().unwrap().1, follower.ready().unwrap().1);
        reports.relay(&[report("a", 2), report("a", 3), report("b", 0)]);
        assert_eq!(sequences(reports.follow(Some(after_snapshot))), [2, 3, 0]);
        assert_eq!(sequences(reports.follow(Some(inside_snapshot))), [3, 7]);
        assert_eq!(sequences(reports.follow(Some(u64::MAX))), [3, 7]);

        reports.relay(&vec![report("a", 4); KEPT]);
        assert_eq!(sequences(follower), [4, 7]);
    }
}

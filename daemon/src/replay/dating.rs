//! Dates crash reports and the kernel's kills by what lies beside them, once all files are read.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sigtag_formats::time::{ZONES_SPAN, in_latest_year, in_zone};
use sigtag_proto::{HOUR, MINUTE, Millis, SECOND, Stamp, Timestamp, Window};

use super::files::InputFile;
use super::subjects::ItemOrigin;

/// The lines of one start lie this close to its banner.
const START_UP: Millis = 5 * SECOND;
/// A kill counts from this long before the other data, which may begin with the start that followed it.
const BEFORE_THE_DATA: Millis = 5 * MINUTE;
/// It counts for this long after them, since a quiet log ends well before its process does.
const AFTER_THE_DATA: Millis = HOUR;
/// Nearly all zones differ by a multiple of this.
const BETWEEN_ZONES: Millis = 30 * MINUTE;
/// A process that was killed is started again within this long.
const RESTART: Millis = 5 * MINUTE;

/// What a log line tells of the life of its process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// It is the oldest line so far.
    Logged,
    Start,
    /// An orderly stop, or a fatal error that has a time.
    End,
}

/// A crash report, or a kill by the kernel.
pub struct Undated {
    pub place: u32,
    pub stamp: Stamp,
    /// Its lines, redacted and encoded.
    pub lines: Vec<Vec<u8>>,
    /// The first of them, redacted.
    pub excerpt: String,
    /// Equal for one kill in two logs of the kernel.
    pub hash: u64,
    /// The times of the lines before and after it in its file.
    pub after: Option<Millis>,
    pub before: Option<Millis>,
    /// Whether its path names no node and no host.
    pub is_anonymous: bool,
}

impl Undated {
    /// Its time on a clock whose zone it does not name.
    pub fn written(&self) -> Option<DateTime> {
        if let Stamp::Yearless(written) | Stamp::Zoneless(written) = self.stamp { Some(written) } else { None }
    }

    /// Whether some zone puts it shortly before a start at `at`, as far as its minutes tell.
    fn may_precede(&self, at: Millis) -> bool {
        let written = self.written().and_then(|written| in_zone(written, &TimeZone::UTC));
        written.is_none_or(|written| (at - written).rem_euclid(BETWEEN_ZONES) <= RESTART)
    }
}

#[derive(Debug, PartialEq)]
pub enum Dated {
    At {
        at: Millis,
        place: u32,
    },
    /// It is of another time than the rest of the data.
    Outside,
    Unknown,
}

/// The starts and ends of each place's processes.
#[derive(Default)]
pub struct Lives(BTreeMap<u32, BTreeSet<(Millis, Mark)>>);

impl Lives {
    pub fn note(&mut self, place: u32, at: Millis, mark: Mark) {
        self.0.entry(place).or_default().insert((at, mark));
    }

    /// Dates each item, with the file that it is from. `span` is that of the other data.
    pub fn date(
        &mut self,
        items: &[(&InputFile, Undated)],
        places: &[ItemOrigin],
        span: Window,
        zone: &TimeZone,
    ) -> Vec<Dated> {
        let nodes: Vec<_> = items.iter().map(|(_, item)| self.nodes(item, places)).collect();
        let mut dated = Vec::new();
        let mut known = HashSet::new();
        for ((input, item), nodes) in items.iter().zip(&nodes) {
            let place = nodes.iter().copied().exactly_one().unwrap_or(item.place);
            let by_stamp = by_stamp(item.stamp, input, place, span, zone);
            if let Some(Dated::At { at, .. }) = by_stamp {
                self.note(place, at, Mark::End);
            }
            known.extend(by_stamp.is_some().then_some((item.place, item.hash)));
            dated.push(by_stamp);
        }
        // A file of crashes is only ever added to, so its last report goes with the last start.
        for (((_, item), nodes), dated) in
            items.iter().zip(&nodes).zip(&mut dated).rev().filter(|(_, dated)| dated.is_none())
        {
            *dated = match known.contains(&(item.place, item.hash)) {
                true => Some(Dated::Outside),
                false => self.last_unexplained_start(item, nodes, places).map(|(start, place)| {
                    self.note(place, start - 1, Mark::End);
                    Dated::At { at: start - 1, place }
                }),
            };
        }
        dated.into_iter().map(|dated| dated.unwrap_or(Dated::Unknown)).collect()
    }

    /// The places with logs that the item may be about.
    fn nodes(&self, item: &Undated, places: &[ItemOrigin]) -> Vec<u32> {
        let own = &places[item.place as usize];
        let is_about = |place: &u32| {
            let other = &places[*place as usize];
            other == own || is_host_of(own, other) || (item.is_anonymous && is_alike(own, other))
        };
        self.0.keys().copied().filter(is_about).collect()
    }

    /// The latest start of one of `nodes` that ended a process whose end nothing else tells.
    fn last_unexplained_start(&self, item: &Undated, nodes: &[u32], places: &[ItemOrigin]) -> Option<(Millis, u32)> {
        let of_node = |node: u32| {
            let kernels =
                self.0.iter().filter(|(place, _)| is_host_of(&places[**place as usize], &places[node as usize]));
            let kills = kernels.flat_map(|(_, marks)| marks).filter(|(_, mark)| *mark == Mark::End);
            let (mut running_since, mut has_ended, mut found) = (None, false, None);
            for &(at, mark) in self.0[&node].iter().chain(kills).sorted() {
                let follows_in_file = item.before.is_some_and(|before| (at - before).abs() <= START_UP);
                let was_running = running_since.is_some_and(|since| at - since > START_UP);
                let fits = item.after.is_none_or(|after| after < at)
                    && item.before.is_none_or(|before| at <= before + START_UP)
                    && item.may_precede(at);
                match mark {
                    Mark::Logged => running_since = running_since.or(Some(at)),
                    Mark::End => has_ended = true,
                    Mark::Start => {
                        if !has_ended && (was_running || follows_in_file) && fits {
                            found = Some((at, node));
                        }
                        (running_since, has_ended) = (Some(at), false);
                    }
                }
            }
            found
        };
        nodes.iter().copied().filter_map(of_node).max()
    }
}

/// The times of the kills that have a whole date, for a replay that has nothing else.
pub fn span_of_kills(items: &[(&InputFile, Undated)], zone: &TimeZone) -> Option<Window> {
    let time = |(input, item): &(&InputFile, Undated)| match item.stamp {
        Stamp::Zoneless(written) => in_zone(written, input.zone.as_ref().unwrap_or(zone)),
        _ => None,
    };
    items.iter().filter_map(time).map(|at| Window::at(Timestamp::from_millis(at))).reduce(Window::hull)
}

/// `None` if the stamp does not settle it.
fn by_stamp(stamp: Stamp, input: &InputFile, place: u32, span: Window, zone: &TimeZone) -> Option<Dated> {
    let window = Window::new(span.start - BEFORE_THE_DATA, span.end + AFTER_THE_DATA);
    let (zone, latest) = (input.zone.as_ref().unwrap_or(zone), window.end.millis() + ZONES_SPAN);
    let read_in = |zone: &TimeZone| match stamp {
        Stamp::Absent | Stamp::AsBefore => None,
        Stamp::Uptime(uptime) => Some(input.booted_at()?.saturating_add(uptime)),
        Stamp::Yearless(_) if zone.is_unknown() => None,
        Stamp::Yearless(written) => in_latest_year(written, zone, latest),
        Stamp::Zoneless(written) => in_zone(written, zone),
    };
    let at = read_in(zone);
    if let Some(at) = at.filter(|at| window.holds(Timestamp::from_millis(*at))) {
        return Some(Dated::At { at, place });
    }
    // A host need not keep the zone that its programs log in, and in another the kill may yet belong to the data.
    let doubt = if matches!(stamp, Stamp::Uptime(_)) { 0 } else { ZONES_SPAN };
    if Window::new(window.start - doubt, window.end + doubt).holds(Timestamp::from_millis(read_in(&TimeZone::UTC)?)) {
        return None;
    }
    // With its year, it stands by itself as any log line does.
    Some(at.filter(|_| matches!(stamp, Stamp::Zoneless(_))).map_or(Dated::Outside, |at| Dated::At { at, place }))
}

fn is_alike(left: &ItemOrigin, right: &ItemOrigin) -> bool {
    (left.diag, &left.origin.cluster, left.origin.component)
        == (right.diag, &right.origin.cluster, right.origin.component)
}

fn is_host_of(host: &ItemOrigin, node: &ItemOrigin) -> bool {
    let named = node.origin.instance.as_deref().and_then(|name| name.rsplit_once([':', '/']));
    is_alike(host, node) && named.is_some_and(|(name, _)| host.origin.instance.as_deref() == Some(name))
}

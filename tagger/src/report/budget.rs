//! Keeps a report within its size budget. Lists are ordered most important first, so they lose their tails.

use serde::Serialize;
use sigtag_proto::{Report, Source, TimeScope, TimelineItem};

/// Room for the id, which is set last, and for the counts of what was left out.
const RESERVED: usize = 64;
const LEADING_TAGS: usize = 5;

/// How many of each stay in one round of cuts.
struct Round {
    names: usize,
    timeline_items: usize,
    tags: usize,
    findings: usize,
}

/// Each round allows deeper cuts, so that no list is emptied while another is still long.
const ROUNDS: [Round; 5] = [
    Round { names: 24, timeline_items: 20, tags: 24, findings: 3 },
    Round { names: 8, timeline_items: 10, tags: 16, findings: 2 },
    Round { names: 4, timeline_items: 8, tags: 10, findings: 2 },
    Round { names: 4, timeline_items: 4, tags: 4, findings: 1 },
    Round { names: 1, timeline_items: 0, tags: 0, findings: 0 },
];

fn size(part: &impl Serialize) -> usize {
    serde_json::to_vec(part).map_or(0, |json| json.len())
}

/// Drops items from the end, down to `keep`, while there is an excess. Returns how many.
fn shorten<T: Serialize>(list: &mut Vec<T>, keep: usize, excess: &mut isize) -> u32 {
    let before = list.len();
    while *excess > 0 && list.len() > keep {
        *excess -= list.pop().map_or(0, |item| size(&item) as isize + isize::from(!list.is_empty()));
    }
    (before - list.len()) as u32
}

/// A timeline is in order of time. It loses its background first, then the repeats of an event, then its latest
/// items: what began first says most. Half of what is kept goes to the onsets of tags, if there are that many.
fn shorten_timeline(timeline: &mut Vec<TimelineItem>, keep: usize, excess: &mut isize) -> u32 {
    let before = timeline.len();
    while *excess > 0 && timeline.len() > keep {
        let is_event = |item: &TimelineItem| item.source == Source::Events;
        let is_repeat =
            |position: &usize| timeline[..*position].iter().any(|earlier| earlier.what == timeline[*position].what);
        let has_many_events = timeline.iter().filter(|item| is_event(item)).count() > keep / 2;
        let least = timeline
            .iter()
            .position(|item| item.time_scope == TimeScope::Background)
            .or_else(|| (0..timeline.len()).rfind(is_repeat))
            .or_else(|| timeline.iter().rposition(|item| is_event(item) == has_many_events));
        let item = timeline.remove(least.unwrap_or(timeline.len() - 1));
        *excess -= size(&item) as isize + isize::from(!timeline.is_empty());
    }
    (before - timeline.len()) as u32
}

/// Shortens the report until its JSON takes at most `budget` bytes, and counts what it left out.
pub fn fit(report: &mut Report, budget: usize) {
    let mut omitted = report.omitted;
    let excess = &mut ((size(report) + report.id.len() + RESERVED) as isize - budget as isize);
    // Comparisons are a third of a tag, and its notes repeat the main ones. The leading tags keep all five.
    for tag in report.signal_tags.iter_mut().skip(LEADING_TAGS).rev() {
        if *excess > 0 {
            for further in tag.comparisons.extract_if(.., |comparison| comparison.baseline != tag.baseline) {
                *excess -= size(&further) as isize;
                omitted.comparisons += 1;
            }
        }
    }
    for Round { names, timeline_items: items, tags, findings } in ROUNDS {
        for tag in report.signal_tags.iter_mut().rev() {
            omitted.instances += shorten(&mut tag.instances, names, excess) + shorten(&mut tag.subjects, names, excess);
        }
        for item in &mut report.timeline {
            omitted.instances += shorten(&mut item.instances, names / 4, excess);
        }
        omitted.timeline += shorten_timeline(&mut report.timeline, items, excess);
        let inventory = &mut report.evidence_inventory;
        omitted.notable_observations += shorten(&mut inventory.notable_observations, findings, excess);
        omitted.collection_errors += shorten(&mut inventory.collection_errors, items, excess);
        omitted.signal_tags += shorten(&mut report.signal_tags, tags, excess);
        omitted.changes += shorten(&mut report.changes, tags, excess);
        for drill_down in report.drill_downs.iter_mut().rev() {
            omitted.drill_downs += shorten(&mut drill_down.findings, findings, excess);
        }
        omitted.drill_downs += shorten(&mut report.drill_downs, findings + 1, excess);
    }
    shorten(&mut report.drill_downs, 0, excess);
    let classification = &mut report.fault_classification;
    shorten(&mut classification.secondary, 0, excess);
    if let Some(primary) = &mut classification.primary {
        shorten(&mut primary.matched_tags, 8, excess);
    }
    report.omitted = omitted;
}

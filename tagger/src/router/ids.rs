//! Gives each record an id that is the same whenever it is sent again.
//!
//! An id is a hash of the record before redaction, since two lines may differ only in a value, and of how many equal
//! records came before it in the same *sending*: one request, message or file. Those are real repeats.

use hashbrown::HashMap;
use sigtag_proto::{LogLine, Millis, Record};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Equal records have equal times and so lie near each other. A long file need not be remembered whole.
const REMEMBERED: usize = 14_000;
const MOST_PLACES: usize = 100_000;
/// Lines of one millisecond are shipped together. One that comes again so much later was resent.
const REPEATS_ARRIVE_WITHIN: u64 = 20_000;

#[derive(Default)]
pub(super) struct RecordIds {
    /// Shippers put each line in a Kafka message of its own, so there a real repeat is a second message.
    pub topic_arrival: Option<Millis>,
    sending: u64,
    /// By the hash of a place.
    stretches: HashMap<u64, Stretch>,
    /// By a hash of a record, its place, and the sending in which its numbering began.
    newer: HashMap<u64, Tally>,
    older: HashMap<u64, Tally>,
}

/// The lines that one place had in the last sending that had any.
#[derive(Clone, Copy)]
struct Stretch {
    sending: u64,
    /// An earlier sending, if this one goes on within the millisecond in which that one ended.
    numbered_since: u64,
    first_at: Millis,
    last_at: Millis,
    lines: u64,
    topic_arrival: Option<Millis>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    last_sending: u64,
}

impl RecordIds {
    pub fn begin_sending(&mut self) {
        (self.sending, self.topic_arrival) = (self.sending + 1, None);
        if self.stretches.len() >= MOST_PLACES {
            self.stretches.clear();
        }
    }

    /// Which file a reader had before is chance, and must not show in the ids.
    pub fn begin_file(&mut self) {
        self.stretches.clear();
        self.begin_sending();
    }

    /// Call for every line, kept or not. The result is for [`Self::of_line`].
    pub fn note_line(&mut self, at: Millis, place: u64) -> u64 {
        let (sending, topic_arrival) = (self.sending, self.topic_arrival);
        let new = Stretch { sending, numbered_since: sending, first_at: at, last_at: at, lines: 0, topic_arrival };
        let stretch = self.stretches.entry(place).or_insert(new);
        if stretch.sending != self.sending {
            // A resend goes back to the time at which an earlier sending began.
            let is_prompt = |(now, then): (Millis, Millis)| now.abs_diff(then) <= REPEATS_ARRIVE_WITHIN;
            let goes_on = at == stretch.last_at
                && match topic_arrival {
                    Some(_) => {
                        topic_arrival.zip(stretch.topic_arrival).is_some_and(is_prompt)
                            && (at != stretch.first_at || stretch.lines == 1)
                    }
                    None => at != stretch.first_at,
                };
            *stretch = Stretch { numbered_since: if goes_on { stretch.numbered_since } else { self.sending }, ..new };
        }
        (stretch.last_at, stretch.lines) = (at, stretch.lines + 1);
        stretch.numbered_since
    }

    pub fn of_line(&mut self, line: &LogLine<'_>, place: u64, numbered_since: u64) -> u64 {
        self.number(content_of(line), place, numbered_since)
    }

    pub fn of_record(&mut self, at: Millis, record: &Record, place: u64) -> u64 {
        // The plan is left out: two records that agree in all else, to the last digit of their times, share it too.
        let Record { source, name, subject, variant, peer, labels, numbers, excerpt, .. } = record;
        let mix = |seed, text: &str| xxh3_64_with_seed(text.as_bytes(), seed);
        let texts = [source.as_str(), name, subject, variant, peer, excerpt];
        let content = texts.into_iter().fold(at as u64 ^ labels.id().0, mix);
        let content = numbers.iter().fold(content, |seed, (name, value)| mix(seed ^ value.to_bits(), name));
        self.number(content, place, self.sending)
    }

    fn number(&mut self, content: u64, place: u64, numbered_since: u64) -> u64 {
        if self.newer.len() >= REMEMBERED {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        let key = xxh3_64_with_seed(&numbered_since.to_le_bytes(), content ^ place);
        let tally = self.newer.entry(key).or_insert_with(|| self.older.get(&key).copied().unwrap_or_default());
        // A line that ends one request and begins the next is an overlap, unless it was repeating already.
        let is_overlap = tally.count == 1 && tally.last_sending != self.sending && self.topic_arrival.is_none();
        *tally = Tally { count: tally.count + u64::from(!is_overlap), last_sending: self.sending };
        xxh3_64_with_seed(&tally.count.to_le_bytes(), content)
    }
}

pub(super) fn content_of(line: &LogLine<'_>) -> u64 {
    let parts = [line.level.as_str(), &line.message, &line.fields];
    parts.iter().fold(line.at as u64, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed))
}

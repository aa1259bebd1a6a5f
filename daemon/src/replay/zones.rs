//! Gives each log the zone that its own lines state, or else that of the nearest logs which state one.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::{self, Offset, TimeZone};
use sigtag_formats::decode::plain_text;
use sigtag_formats::time::{self, ZONES_SPAN};
use sigtag_formats::utf8::{unstyled, utf8};
use sigtag_proto::{MINUTE, Millis, Origin, Window};
use sigtag_tidb::paths::Expected;

use super::files::{InputFile, Listing};
use crate::config::Config;

/// How much is read at each end of a log.
const PEEK_BYTES: u64 = 32 << 10;
/// A log that ends this close to the other data is still of their time.
const NEAR_THE_DATA: Millis = 5 * MINUTE;

struct Log {
    /// Its position in the listing.
    number: usize,
    origin: Origin,
    /// The offsets of its first and last lines.
    offsets: Vec<(Timestamp, Offset)>,
}

/// Sets the hints that each log takes from the others.
pub fn compare_logs(listing: &mut Listing, config: &Config) {
    let components = &config.manifest.components;
    let logs = listing.inputs.iter().enumerate().filter(|(_, input)| {
        // A pipe can be read only once.
        input.bytes > 0 && matches!(input.expected(components), Some(Expected::Log(_))) && input.path.is_file()
    });
    let describe = |(number, input): (usize, &InputFile)| Log {
        number,
        origin: input.origin(&listing.diags, components).0,
        offsets: offsets(input).unwrap_or_default(),
    };
    let logs: Vec<Log> = logs.map(describe).collect();
    for log in &logs {
        let input = &listing.inputs[log.number];
        let others = logs.iter().filter(|other| other.number != log.number && !other.offsets.is_empty());
        let others = others.filter(|other| listing.inputs[other.number].diag == input.diag);
        let is_same_node = |other: &Log| other.origin == log.origin && log.origin.instance.is_some();
        let nearness = |other: &&Log| {
            let folders = listing.inputs[other.number].path.iter().zip(&input.path);
            (is_same_node(other), folders.take_while(|(left, right)| left == right).count())
        };
        let nearest = if log.offsets.is_empty() { others.clone().max_set_by_key(nearness) } else { vec![log] };
        let offsets: Vec<_> = nearest.iter().flat_map(|log| log.offsets.iter().copied()).collect();
        // A container may write its whole log to standard error.
        let is_standard_error = input.name().to_ascii_lowercase().contains("stderr")
            && (log.offsets.is_empty() || others.clone().any(is_same_node));
        let zone = if config.has_chosen_zone { None } else { zone_with(&offsets) };
        let input = &mut listing.inputs[log.number];
        (input.zone, input.is_standard_error) = (zone, is_standard_error);
        input.is_zone_guessed = !config.has_chosen_zone;
    }
}

/// The first and the last time, read as UTC, of a log whose lines name no zone and that no other log gives one.
pub fn times_without_zone(input: &InputFile) -> Option<(Millis, Millis)> {
    if !input.is_zone_guessed || input.zone.is_some() {
        return None;
    }
    let text = || File::open(&input.path).and_then(plain_text).map(BufReader::new);
    let first = times(text().ok()?.take(PEEK_BYTES)).next()?;
    Some((first, times(text().ok()?).last()?))
}

fn times(text: impl BufRead) -> impl Iterator<Item = Millis> {
    text.split(b'\n').map_while(Result::ok).filter_map(|line| time::without_zone(&unstyled(&utf8(&line))))
}

/// Whether a log of these times ends outside the `span` of the other data, and another zone would bring it closer.
pub fn is_utc_doubtful((first, last): (Millis, Millis), span: Window) -> bool {
    let (start, end) = (span.start.millis(), span.end.millis());
    let ends_within = (start - NEAR_THE_DATA..=end + NEAR_THE_DATA).contains(&last);
    !ends_within && first - ZONES_SPAN <= end && start <= last + ZONES_SPAN
}

/// The end of a compressed file is out of reach, and gives none.
fn offsets(input: &InputFile) -> std::io::Result<Vec<(Timestamp, Offset)>> {
    let (mut file, mut head, mut tail) = (File::open(&input.path)?, Vec::new(), Vec::new());
    plain_text(&file)?.take(PEEK_BYTES).read_to_end(&mut head).ok();
    file.seek(SeekFrom::Start(input.bytes.saturating_sub(PEEK_BYTES)))?;
    file.take(PEEK_BYTES).read_to_end(&mut tail)?;
    let first = unstyled(&utf8(&head)).lines().find_map(time::with_offset);
    let last = unstyled(&utf8(&tail)).lines().rev().find_map(time::with_offset);
    Ok(first.into_iter().chain(last).collect())
}

/// A zone that has all of these offsets. They differ where summer time began or ended between them. If no zone has
/// them all it is the unknown one, in which no time is read.
fn zone_with(offsets: &[(Timestamp, Offset)]) -> Option<TimeZone> {
    match offsets.iter().map(|(_, offset)| *offset).all_equal_value() {
        Ok(offset) => Some(TimeZone::fixed(offset)),
        Err(_) if offsets.is_empty() => None,
        Err(_) => {
            let mut zones = tz::db().available().filter_map(|name| TimeZone::get(name.as_str()).ok());
            let has_all = |zone: &TimeZone| offsets.iter().all(|(at, offset)| zone.to_offset(*at) == *offset);
            Some(zones.find(has_all).unwrap_or(TimeZone::unknown()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_that_differ_give_a_zone_with_summer_time_or_the_unknown_one() {
        let zone = |times: [&str; 2]| zone_with(&times.map(|text| time::with_offset(text).unwrap()));
        let spring = zone(["[2026/03/28 12:00:00.000 +01:00]", "# Time: 2026-03-29T12:00:00.5+02:00"]).unwrap();
        assert_eq!(time::parse("2026-03-28 20:00", &spring), time::parse("2026-03-28T19:00:00Z", &spring));
        assert_eq!(time::parse("2026-03-29 10:00", &spring), time::parse("2026-03-29T08:00:00Z", &spring));
        assert_eq!(
            zone(["[2026/03/28 12:00:00.000 +08:00]", "[2026/03/28 12:00:00.000 +00:00]"]),
            Some(TimeZone::unknown())
        );
    }
}

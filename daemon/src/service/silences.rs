//! Adding, listing and expiring silences. They reach the engine through the journal, like all its input.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use sigtag_evidence::api::{ApiError, DaemonApi, ErrorKind, NewSilence, ShownSilence, read_time};
use sigtag_formats::time;
use sigtag_proto::{Batch, ClusterId, DAY, Millis, Silence, Window};
use tokio::runtime::Handle;

use super::LocalApi;
use crate::access::Role;
use crate::clock;
use crate::remote::RemoteApi;

const LONGEST: Millis = 366 * DAY;
const MOST_PATTERNS: usize = 100;
const PATTERN_BYTES: usize = 256;
const COMMENT_CHARACTERS: usize = 4000;

/// Those of the caller's clusters on this replica.
fn held_here(api: &LocalApi) -> Vec<(ClusterId, Silence)> {
    let mut silences = Vec::new();
    for engine in api.fleet().engines() {
        for cluster in engine.clusters().filter(|cluster| api.caller.may_see(&cluster.id)) {
            silences.extend(cluster.running_silences().map(|silence| (cluster.id.clone(), silence.clone())));
        }
    }
    silences
}

pub(super) fn list(api: &LocalApi) -> Result<Vec<ShownSilence>, ApiError> {
    api.caller.require(Role::Read)?;
    let shown = |(cluster, silence)| ShownSilence::new(cluster, silence, clock::now());
    let mut silences: Vec<_> = held_here(api).into_iter().map(shown).collect();
    for (_, outcome) in api.ask_others(RemoteApi::silences) {
        silences.extend(outcome?);
    }
    silences.retain(|silence| api.caller.may_see(&silence.cluster));
    silences.sort_by(|left, right| (&left.cluster, &left.id).cmp(&(&right.cluster, &right.id)));
    silences.dedup_by(|later, earlier| later.id == earlier.id);
    Ok(silences)
}

pub(super) fn add(api: &LocalApi, wanted: NewSilence) -> Result<ShownSilence, ApiError> {
    api.caller.require(Role::Silence)?;
    if let Some(owner) = api.other_owner(&wanted.cluster)? {
        return owner.add_silence(wanted);
    }
    let window = window(api, &wanted)?;
    let NewSilence { cluster, tags, instances, comment, .. } = wanted;
    let is_misfit = |pattern: &String| pattern.is_empty() || pattern.len() > PATTERN_BYTES;
    if tags.len() + instances.len() > MOST_PATTERNS || tags.iter().chain(&instances).any(is_misfit) {
        let advice = format!("give at most {MOST_PATTERNS} tags and instances of 1 to {PATTERN_BYTES} bytes");
        return Err(ApiError::invalid(advice));
    }
    if comment.chars().count() > COMMENT_CHARACTERS {
        return Err(ApiError::invalid(format!("give a comment of at most {COMMENT_CHARACTERS} characters")));
    }
    // A misspelt tag or cluster would be silenced to no effect.
    if let Some(mistake) = tags.iter().find_map(|tag| api.manifest().unknown_tag(tag)) {
        return Err(ApiError::invalid(mistake));
    }
    if api.fleet().snapshot(&cluster).is_none() {
        return Err(api.no_cluster(&cluster));
    }
    let id = format!("{:012x}", RandomState::new().hash_one(window.start) >> 16);
    let (start, end) = (window.start.millis(), window.end.millis());
    store(api, cluster, Silence { id, start, end, tags, instances, comment })
}

fn window(api: &LocalApi, wanted: &NewSilence) -> Result<Window, ApiError> {
    let start = read_time("start", wanted.start.clone(), api.settings())?.unwrap_or_else(clock::now);
    let end = match (read_time("end", wanted.end.clone(), api.settings())?, &wanted.duration) {
        (Some(end), None) if end > start => end,
        (None, Some(duration)) => start + time::span_with_unit(duration).map_err(ApiError::invalid)?,
        _ => return Err(ApiError::invalid("give either a duration, or an end that is after the start")),
    };
    if end - start > LONGEST {
        return Err(ApiError::invalid("a silence lasts a year at most: give an earlier end"));
    }
    Ok(Window::new(start, end))
}

pub(super) fn expire(api: &LocalApi, id: &str) -> Result<ShownSilence, ApiError> {
    api.caller.require(Role::Silence)?;
    if let Some((cluster, silence)) = held_here(api).into_iter().find(|(_, silence)| silence.id == id) {
        let end = silence.end.min(clock::now().millis());
        return store(api, cluster, Silence { start: silence.start.min(end), end, ..silence });
    }
    // An id does not tell its cluster, so every replica is asked. One that does not answer may be the one that has it.
    let mut failure = ApiError::not_found(format!("there is no silence {id:?}: `sigtag silence list` shows them"));
    for (_, outcome) in api.ask_others(|replica| replica.expire_silence(id)) {
        match outcome {
            Ok(expired) => return Ok(expired),
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn store(api: &LocalApi, cluster: ClusterId, silence: Silence) -> Result<ShownSilence, ApiError> {
    let batch = Batch { cluster: cluster.clone(), silences: vec![silence.clone()], ..Batch::default() };
    Handle::current().block_on(api.service.ingest.submit(vec![batch]).journalled())?;
    // On Kafka the engine reads it a moment later, and a caller that lists next should see it.
    for _ in 0..20 {
        let is_applied = match held_here(api).into_iter().find(|(_, listed)| listed.id == silence.id) {
            Some((_, listed)) => listed == silence,
            None => silence.end <= clock::now().millis(),
        };
        if is_applied {
            break;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(ShownSilence::new(cluster, silence, clock::now()))
}

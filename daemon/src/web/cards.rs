//! Tags in words, each with its plot. Tags about the same signal and subject share one card.

use anyhow::Result;
use serde::Serialize;
use sigtag_proto::Millis;
use sigtag_proto::report::{Report, SignalTag};
use sigtag_tagger::manifest::spec;
use sigtag_tagger::{Filter, Manifest, Table, Unit};

use super::millis;
use super::plot::{Focus, Plot, Values};
use super::rows::{Tables, Window};

/// Further tags are listed without a plot.
pub const MOST_PLOTS: usize = 48;
const STEPS_BEFORE: Millis = 30;
const STEPS_AFTER: Millis = 10;
const LONGEST_LEAD_STEPS: Millis = 360;

#[derive(Serialize)]
pub struct Card {
    /// What the signal measures.
    what: String,
    pub tags: Vec<Told>,
    pub plot: Option<Plot>,
}

#[derive(Serialize)]
pub struct Told {
    #[serde(flatten)]
    pub tag: SignalTag,
    pub about: String,
    /// Whether it is something that clients feel.
    pub is_felt: bool,
    is_usual: bool,
    /// The tags that only repeat this one against yesterday or last week.
    variants: Vec<String>,
}

/// Every episode that the `tags` table has in the window. A report holds only as many as fit its budget.
pub fn episodes(tables: Tables, window: Window) -> Result<Vec<SignalTag>> {
    let names = [
        "started_at",
        "ended_at",
        "tag",
        "signal",
        "instance",
        "instances",
        "subjects",
        "source",
        "component",
        "baseline",
        "change",
        "confidence",
        "unit",
        "notes",
        "silenced_by",
    ];
    let rows = tables.objects((Table::Tags, Filter::default()), names, |[start, end, ..]| {
        start.time() <= Some(window.to) && end.time().is_none_or(|end| end >= window.from)
    })?;
    let episode = |mut row: serde_json::Value| {
        let text = |name: &str| row[name].as_str().unwrap_or_default();
        let list = |joined: &str| joined.split(',').filter(|name| !name.is_empty()).map(String::from).collect();
        // A name may hold a comma itself. The first, which is the one plotted, is known whole.
        let mut instances: Vec<String> = list(text("instances").strip_prefix(text("instance")).unwrap_or_default());
        instances.splice(..0, row["instance"].as_str().map(String::from));
        let (id, subjects) = (text("tag").to_owned(), list(text("subjects")));
        (row["instances"], row["subjects"]) = (serde_json::json!([]), serde_json::json!([]));
        Ok(SignalTag { id, instances, subjects, ..serde_json::from_value(row)? })
    };
    rows.into_iter().map(episode).collect()
}

/// Keeps each tag's latest episode, in the report's order, with what only the report knows of it.
pub fn latest(mut episodes: Vec<SignalTag>, report: &Report) -> Vec<SignalTag> {
    episodes
        .sort_by(|left, right| left.id.cmp(&right.id).then(millis(&right.started_at).cmp(&millis(&left.started_at))));
    episodes.dedup_by(|later, kept| later.id == kept.id);
    let place = |tag: &SignalTag| report.signal_tags.iter().position(|own| own.id == tag.id);
    for tag in &mut episodes {
        tag.excerpt = place(tag).and_then(|place| report.signal_tags[place].excerpt.clone());
    }
    episodes.sort_by_cached_key(|tag| (!is_news(tag), place(tag).unwrap_or(usize::MAX), millis(&tag.started_at)));
    episodes
}

fn is_usual(tag: &SignalTag) -> bool {
    matches!(tag.change.as_str(), "same_as_baseline" | "periodic_pattern")
}

pub fn is_news(tag: &SignalTag) -> bool {
    !is_usual(tag) && tag.silenced_by.is_none()
}

/// The manifest's entry. A history variant and a tool's status have none of their own.
pub fn definition<'a>(manifest: &'a Manifest, tag: &SignalTag) -> Option<&'a spec::Tag> {
    let generic = || manifest.tags.get(&tag.id.replacen(&tag.signal, "{signal}", 1));
    manifest.tags.get(&tag.id).or_else(generic)
}

pub fn is_variant(manifest: &Manifest, tag: &SignalTag) -> bool {
    manifest.tags.values().any(|base| base.variants.ids().any(|id| *id == tag.id))
}

/// What a signal measures, as a noun phrase.
pub fn what(manifest: &Manifest, signal: &str) -> String {
    match manifest.signal(signal) {
        Some(own) => own.spec.what.clone().unwrap_or_else(|| signal.into()),
        None if manifest.is_generic() => signal.into(),
        // It is no signal, but a fact about the input.
        None => signal.replace('_', " "),
    }
}

/// `shaded`, with enough around it to show what was normal, but nothing after the data's end.
pub fn surroundings(shaded: Window, data_through: Millis, step: Millis) -> Window {
    let lead = (shaded.to - shaded.from).clamp(STEPS_BEFORE * step, LONGEST_LEAD_STEPS * step);
    Window { from: shaded.from - lead, to: (shaded.to + STEPS_AFTER * step).min(data_through).max(shaded.to) }
}

/// Cards in the order of `tags`. They shade the `incident`, or without one each its own tag's time.
pub fn cards(tables: Tables, tags: &[SignalTag], incident: Option<Window>, data_through: Millis) -> Result<Vec<Card>> {
    let manifest = tables.manifest();
    let place = |tag: &SignalTag| (tag.signal.clone(), tag.instances.iter().chain(&tag.subjects).next().cloned());
    let mut cards: Vec<Card> = Vec::new();
    for tag in tags.iter().filter(|tag| !is_variant(manifest, tag)) {
        let told = Told::new(manifest, tag, tags);
        if let Some(card) = cards.iter_mut().find(|card| card.plot.is_some() && place(&card.tags[0].tag) == place(tag))
        {
            card.tags.push(told);
            continue;
        }
        let from = millis(&tag.started_at);
        let own = Window { from, to: tag.ended_at.as_deref().map_or(data_through.max(from), millis) };
        let has_room = cards.len() < MOST_PLOTS;
        let plot = if has_room { plot(tables, tag, incident.unwrap_or(own), data_through)? } else { None };
        cards.push(Card { what: what(manifest, &tag.signal), tags: vec![told], plot });
    }
    Ok(cards)
}

fn plot(tables: Tables, tag: &SignalTag, shaded: Window, data_through: Millis) -> Result<Option<Plot>> {
    let values = Values::read(tables, &tag.signal, surroundings(shaded, data_through, tables.step()))?;
    let tagged = [&tag.instances[..], &tag.subjects[..]].concat();
    let mut candidates = tagged.iter().map(String::as_str).chain([""]);
    let Some(subject) = candidates.find(|name| values.subjects.contains_key(*name)) else { return Ok(None) };
    let unit = Unit::parse(&tag.unit).unwrap_or(Unit::None);
    let limit = named_limit(tables.manifest(), tag, unit);
    let focus = Focus { subject, tagged: &tagged, baseline: &tag.baseline, limit, shaded: Some(shaded), moment: None };
    values.plot(tables, unit, &focus)
}

/// Which of the manifest's limits the tag's note names. Only the note records it: `baselines` has the mildest.
fn named_limit(manifest: &Manifest, tag: &SignalTag, unit: Unit) -> Option<f64> {
    let named = tag.notes.split_once("a limit of ")?.1;
    let conditions = definition(manifest, tag)?.when.iter().filter(|own| own.signal == tag.signal);
    conditions.filter_map(|own| own.above.or(own.below)).find(|limit| {
        let rest = named.strip_prefix(&unit.format(*limit));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ',', ';']))
    })
}

impl Told {
    fn new(manifest: &Manifest, tag: &SignalTag, all: &[SignalTag]) -> Self {
        let spec = definition(manifest, tag);
        let variants = spec.into_iter().flat_map(|spec| spec.variants.ids());
        let has_severity =
            |spec: &spec::Tag| spec.severity.is_some() || spec.when.iter().any(|own| own.severity.is_some());
        Self {
            tag: tag.clone(),
            about: spec.map(|spec| spec.about.clone()).unwrap_or_default(),
            is_felt: is_news(tag) && spec.is_some_and(has_severity),
            is_usual: is_usual(tag),
            variants: variants.filter(|id| all.iter().any(|other| other.id == **id)).cloned().collect(),
        }
    }
}

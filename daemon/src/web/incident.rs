//! The incident view: what happened where and since when, compared with what, and what could not be checked.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::report::{FaultClass, Report, SignalTag};
use sigtag_proto::time::rfc3339;
use sigtag_tagger::{Filter, Manifest, Table};

use super::cards::{self, Card};
use super::rows::{Tables, Window};
use super::{ClockDoubt, fleet, millis, recipe};
use crate::clock::MINUTE;

/// What happened this long before an incident is its background, as in a report.
const BACKGROUND: Millis = 60 * MINUTE;
/// Rates lag their cause, so what ended this many steps before the first abnormal one still belongs to the incident.
const LEAD_STEPS: Millis = 2;
const MOST_MOMENTS: usize = 200;

/// A row of the `incidents` table.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    pub id: String,
    pub cluster: String,
    severity: String,
    pub started_at: String,
    pub ended_at: Option<String>,
    pub class: Option<String>,
    confidence: Option<String>,
}

#[derive(Serialize)]
pub struct Incident {
    #[serde(flatten)]
    pub outline: Outline,
    headline: String,
    /// Where the first card's tag holds.
    nodes: Vec<String>,
    /// The most telling first, then what clients feel.
    cards: Vec<Card>,
    /// The position of the card about what clients feel.
    felt: Option<usize>,
    tag_ids: Vec<String>,
    /// The heaviest statement that a drill-down found.
    statement: Option<String>,
    statements_sql: String,
    unchecked: Vec<String>,
    classes: Vec<Class>,
    timeline: Vec<Moment>,
    /// The report that the classes and the drill-downs come from.
    report: Report,
}

#[derive(Serialize)]
struct Class {
    #[serde(flatten)]
    class: FaultClass,
    about: String,
}

#[derive(Serialize)]
struct Moment {
    at: String,
    /// A tag's id, or an event's kind.
    what: String,
    words: String,
    instances: Vec<String>,
    ended_at: Option<String>,
    is_event: bool,
    is_background: bool,
}

/// Newest first.
pub fn outlines(tables: Tables) -> Result<Vec<Outline>> {
    let names = ["id", "cluster", "severity", "started_at", "ended_at", "class", "confidence"];
    let rows = tables.objects((Table::Incidents, Filter::default()), names, |_| true)?;
    let mut outlines = rows.into_iter().map(serde_json::from_value).collect::<Result<Vec<Outline>, _>>()?;
    outlines.sort_by_cached_key(|outline| std::cmp::Reverse(millis(&outline.started_at)));
    Ok(outlines)
}

impl Outline {
    /// The report that tells a closed incident best: the last in which its class was at its most confident.
    /// Evidence fades as a fault ends, and a report made afterwards no longer knows what was checked at the time.
    pub fn telling_report(&self, tables: Tables) -> Result<Report> {
        let to = self.ended_at.as_deref().map(|end| millis(end) + tables.step());
        let filter = Filter { from: Some(millis(&self.started_at)), to, ..Filter::default() };
        let mut best = Report::default();
        tables.each((Table::Reports, filter), ["incident", "report"], |[incident, json]| {
            let report = (incident.text() == self.id).then(|| serde_json::from_str::<Report>(json.text()).ok());
            if let Some(report) = report.flatten().filter(|report| self.fit(report) >= self.fit(&best)) {
                best = report;
            }
        })?;
        Ok(best)
    }

    fn fit(&self, report: &Report) -> (bool, u64) {
        let is_surest = |own: &FaultClass| {
            self.class.as_ref() == Some(&own.class) && self.confidence.as_ref() == Some(&own.confidence)
        };
        (primary(report).is_some_and(is_surest), report.sequence)
    }
}

impl Incident {
    pub fn new(tables: Tables, outline: Outline, report: Report, data_through: Millis) -> Result<Self> {
        let (manifest, from) = (tables.manifest(), millis(&outline.started_at));
        let window = Window { from, to: outline.ended_at.as_deref().map_or(data_through.max(from), millis) };
        // Tags of logs and of silence are dated after the last step of metrics.
        let seen = Window { from: from - BACKGROUND, to: outline.ended_at.as_deref().map_or(Millis::MAX, millis) };
        let inside_from = from - LEAD_STEPS * tables.step();
        let episodes = cards::episodes(tables, seen)?;
        let timeline = timeline(tables, &episodes, seen, inside_from)?;

        let inside = episodes.into_iter().filter(|tag| !ended_before(tag, inside_from));
        let mut tags = cards::latest(inside.collect(), &report);
        if let Some(lead) = lead(manifest, &report, &tags) {
            tags[..=lead].rotate_right(1);
        }
        let mut cards = cards::cards(tables, &tags, Some(window), data_through)?;
        if let Some(felt) = cards.iter().skip(1).position(|card| card.tags[0].is_felt) {
            cards[1..=felt + 1].rotate_right(1);
        }

        let classes = report.fault_classification.iter().flat_map(|own| own.primary.iter().chain(&own.secondary));
        let class = |class: &FaultClass| Class { class: class.clone(), about: about(manifest, &class.class).into() };
        Ok(Self {
            headline: headline(manifest, &report, tags.first()),
            nodes: cards.first().map_or(Ok(Vec::new()), |card| nodes(tables, &card.tags[0].tag))?,
            unchecked: unchecked(&report, cards.first()),
            felt: cards.iter().position(|card| card.tags[0].is_felt),
            tag_ids: cards.iter().flat_map(|card| &card.tags).map(|told| told.tag.id.clone()).collect(),
            statement: statement(manifest, &report),
            statements_sql: recipe::statements(&outline.cluster, Window { from: inside_from, ..window }),
            classes: classes.map(class).collect(),
            outline,
            cards,
            timeline,
            report,
        })
    }

    /// Notes that a clock may be wrong. If missing data is all that the incident is about, that is the headline.
    pub fn doubt_the_clock(&mut self, manifest: &Manifest, doubt: ClockDoubt) {
        self.unchecked.insert(0, doubt.to_string());
        let class = primary(&self.report).and_then(|own| manifest.classes.get(&own.class));
        if class.is_some_and(|own| own.about_evidence) {
            self.headline = "A node's clock is ahead, or the other nodes' metrics have stopped".into();
            self.nodes = vec![doubt.node];
        }
    }
}

fn ended_before(tag: &SignalTag, at: Millis) -> bool {
    tag.ended_at.as_deref().is_some_and(|end| millis(end) < at)
}

fn primary(report: &Report) -> Option<&FaultClass> {
    report.fault_classification.as_ref()?.primary.as_ref()
}

fn about<'a>(manifest: &'a Manifest, class: &str) -> &'a str {
    manifest.classes.get(class).map_or("Something is abnormal, and no known kind of fault fits.", |own| &own.about)
}

/// The position of the tag that says most. Of those that the primary class matched, that is one that can open an
/// incident, meets a key requirement and names a node, and then the weightiest.
pub fn lead(manifest: &Manifest, report: &Report, tags: &[SignalTag]) -> Option<usize> {
    let opens = |tag| cards::is_news(tag) && cards::definition(manifest, tag).is_some_and(|own| own.opens_incident);
    let by_class = primary(report).and_then(|found| {
        let mut requirements: Vec<_> = manifest.classes.get(&found.class)?.requires.iter().collect();
        requirements.sort_by(|left, right| right.weight.total_cmp(&left.weight));
        let ids = requirements.into_iter().flat_map(|own| own.tags().iter().map(|id| (id, own.key)));
        let matched = ids.filter(|(id, _)| found.matched_tags.contains(id));
        let placed = matched.filter_map(|(id, is_key)| Some((tags.iter().position(|tag| tag.id == *id)?, is_key)));
        let best = placed.min_by_key(|&(own, is_key)| (!is_key, !opens(&tags[own]), tags[own].instances.is_empty()));
        Some(best?.0)
    });
    by_class.or_else(|| tags.iter().position(opens))
}

/// The tag's nodes of its own component, if it has any. The others only ran the statements that showed it.
/// A fact about the input holds for all its nodes alike.
fn nodes(tables: Tables, tag: &SignalTag) -> Result<Vec<String>> {
    let mut own = HashSet::new();
    tables.each((Table::Instances, Filter::default()), ["instance", "component"], |[name, component]| {
        own.extend((component.text() == tag.component).then(|| name.text().to_owned()));
    })?;
    let is_fact = cards::definition(tables.manifest(), tag).is_some_and(|spec| spec.fact.is_some());
    let has_own = !is_fact && tag.instances.iter().any(|name| own.contains(name));
    Ok(tag.instances.iter().filter(|name| !has_own || own.contains(*name)).cloned().collect())
}

/// What the lead tag saw. A class's sentence lists everything that it covers, most of which is not happening.
pub fn headline(manifest: &Manifest, report: &Report, lead: Option<&SignalTag>) -> String {
    let seen = lead.and_then(|tag| cards::definition(manifest, tag)).map(|own| own.about.as_str());
    let of_class = || about(manifest, primary(report).map_or("", |own| &own.class));
    let sentences = seen.filter(|words| !words.is_empty()).unwrap_or_else(of_class);
    sentences.split(". ").next().unwrap_or_default().trim_end_matches('.').replace('`', "")
}

fn statement(manifest: &Manifest, report: &Report) -> Option<String> {
    let lists =
        report.drill_downs.iter().filter(|own| manifest.drill_downs.get(&own.name).is_some_and(|spec| spec.statements));
    lists.filter_map(|list| list.findings.first()).find_map(|finding| finding.excerpt.clone())
}

fn unchecked(report: &Report, lead: Option<&Card>) -> Vec<String> {
    let mut gaps = fleet::source_gaps(report);
    let lacks = lead.and_then(|card| card.plot.as_ref()).map(|plot| &plot.lacks).filter(|lacks| !lacks.is_empty());
    gaps.extend(lacks.map(|lacks| format!("{}: no history", lacks.join(" and "))));
    let requirements = primary(report).into_iter().flat_map(|class| &class.requirements);
    let names: Vec<_> = requirements.filter(|own| own.state == "not_checkable").map(|own| own.name.as_str()).collect();
    gaps.extend((!names.is_empty()).then(|| format!("{}: too little data", names.join(", "))));
    gaps
}

/// The onset of each tag that is news, and events, oldest first. Events of one kind in one minute are one moment.
fn timeline(tables: Tables, episodes: &[SignalTag], seen: Window, inside_from: Millis) -> Result<Vec<Moment>> {
    let manifest = tables.manifest();
    let is_told = |tag: &&SignalTag| cards::is_news(tag) && tag.source != "events" && !cards::is_variant(manifest, tag);
    let onset = |tag: &SignalTag| Moment {
        at: tag.started_at.clone(),
        what: tag.id.clone(),
        words: cards::definition(manifest, tag).map_or(&tag.notes, |own| &own.about).clone(),
        instances: tag.instances.clone(),
        ended_at: tag.ended_at.clone(),
        is_event: false,
        is_background: ended_before(tag, inside_from),
    };
    let mut moments: Vec<Moment> = episodes.iter().filter(is_told).map(onset).collect();
    let mut events = BTreeMap::new();
    tables.each(
        (Table::Events, seen.filter()),
        ["time", "kind", "instance", "excerpt"],
        |[at, kind, node, detail]| {
            let Some(at) = at.time().filter(|at| seen.holds(*at)) else { return };
            let moment = events.entry((at / MINUTE, kind.text().to_owned())).or_insert_with(|| Moment {
                at: rfc3339(at),
                what: kind.text().into(),
                words: detail.text().into(),
                instances: Vec::new(),
                ended_at: None,
                is_event: true,
                is_background: at < inside_from,
            });
            if !node.text().is_empty() && !moment.instances.iter().any(|known| known == node.text()) {
                moment.instances.push(node.text().into());
            }
        },
    )?;
    moments.extend(events.into_values());
    // The moments nearest the onset say most.
    moments.sort_by_cached_key(|moment| millis(&moment.at).abs_diff(inside_from));
    moments.truncate(MOST_MOMENTS);
    moments.sort_by_cached_key(|moment| millis(&moment.at));
    Ok(moments)
}

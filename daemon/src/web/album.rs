//! `replay --html`: the incidents of a replay in one file that needs nothing else.
//!
//! The engine keeps single steps for hours only, so each incident and tag is plotted as it closes.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use minijinja::{Value, context};
use serde::Serialize;
use sigtag_proto::Millis;
use sigtag_proto::report::{Report, SignalTag};
use sigtag_tagger::Engine;

use super::cards::{self, Card};
use super::clock_doubt::ClockDoubt;
use super::incident::{self, Incident, Outline};
use super::rows::{Tables, Window, with_tables};
use super::{assets, fleet, millis};
use crate::reports::{cluster_of, is_evidence};
use crate::usage::Usage;

/// Of a cluster's incidents, the latest this many are shown in full. All are listed.
const MOST_INCIDENTS: usize = 20;

pub struct Album {
    path: PathBuf,
    clusters: BTreeMap<String, Chapter>,
}

#[derive(Default, Serialize)]
struct Chapter {
    /// Every incident, newest first. The engine's table forgets the old ones.
    #[serde(skip)]
    outlines: VecDeque<Outline>,
    incidents: VecDeque<Incident>,
    /// The latest tags outside any incident.
    cards: VecDeque<Card>,
    earlier_cards: usize,
    /// How many tags outside incidents were news.
    news: usize,
}

impl Chapter {
    fn add_incident(&mut self, tables: Tables, report: &Report) -> Result<()> {
        let is_its = |own: &Outline| report.incident.as_ref().is_some_and(|its| its.id == own.id);
        let Some(outline) = incident::outlines(tables)?.into_iter().find(is_its) else { return Ok(()) };
        let told = if outline.ended_at.is_some() { outline.telling_report(tables)? } else { report.clone() };
        self.outlines.push_front(outline.clone());
        self.incidents.push_front(Incident::new(tables, outline, told, millis(&report.data_through))?);
        self.incidents.truncate(MOST_INCIDENTS);
        Ok(())
    }

    fn add_tags(&mut self, tables: Tables, tags: &[SignalTag], report: &Report) -> Result<()> {
        let cards = cards::cards(tables, tags, None, millis(&report.data_through))?;
        self.news += cards.iter().flat_map(|card| &card.tags).filter(|told| cards::is_news(&told.tag)).count();
        cards.into_iter().rev().for_each(|card| self.cards.push_front(card));
        self.earlier_cards += self.cards.len().saturating_sub(cards::MOST_PLOTS);
        self.cards.truncate(cards::MOST_PLOTS);
        Ok(())
    }
}

/// Whether `path` is a file with something other than a web page in it. `--html *.log` would name the first log.
fn holds_data(path: &Path) -> bool {
    const OPENING: &[u8] = b"<!doctype html";
    let is_named_so = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    if !path.is_file() || is_named_so("html") || is_named_so("htm") {
        return false;
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(OPENING.len() as u64).read_to_end(&mut start));
    read.is_err() || !(start.is_empty() || start.eq_ignore_ascii_case(OPENING))
}

impl Album {
    /// Refuses a path that cannot work now, not after a long replay.
    pub fn new(path: PathBuf) -> Result<Self> {
        let has_folder = Path::new(".").join(&path).parent().is_some_and(Path::is_dir);
        let advice = format!("--html {}: name a file in a folder that exists", path.display());
        ensure!(has_folder && !path.is_dir(), Usage(advice));
        let advice = format!("--html would overwrite {}: name the page, as in --html incident.html", path.display());
        ensure!(!holds_data(&path), Usage(advice));
        Ok(Self { path, clusters: BTreeMap::new() })
    }

    /// Takes each report as it is made, with the engine that made it.
    pub fn note(&mut self, engine: &Engine, report: &Report) -> Result<()> {
        let chapter = self.clusters.entry(cluster_of(report).into()).or_default();
        with_tables(engine, cluster_of(report), |tables| match &report.incident {
            _ if is_evidence(report) => Ok(()),
            Some(incident) if incident.state == "closed" => chapter.add_incident(tables, report),
            Some(_) => Ok(()),
            None => {
                let closed = report.signal_tags.iter().filter(|tag| tag.ended_at.is_some());
                chapter.add_tags(tables, &closed.cloned().collect::<Vec<_>>(), report)
            }
        })
    }

    /// Adds what is still open at the end of the input, and writes the file. `undecided` says what a
    /// cluster's data could not tell.
    pub fn save(mut self, engine: &Engine, undecided: impl Fn(&str) -> Vec<String>) -> Result<()> {
        let (mut clusters, mut outlines, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for summary in engine.clusters() {
            let mut chapter = self.clusters.remove(&summary.id).unwrap_or_default();
            let report = engine.report(&summary.id).unwrap_or_default();
            with_tables(engine, &summary.id, |tables| {
                if summary.incident.is_some() {
                    return chapter.add_incident(tables, &report);
                }
                let open = cards::episodes(tables, Window { from: Millis::MAX, to: Millis::MAX })?;
                chapter.add_tags(tables, &cards::latest(open, &report), &report)
            })?;
            let open = chapter.incidents.front_mut().filter(|own| own.outline.ended_at.is_none());
            if let Some((incident, doubt)) = open.zip(ClockDoubt::of(engine, &summary.id)) {
                incident.doubt_the_clock(engine.manifest(), doubt);
            }
            outlines.extend(chapter.outlines.drain(..));
            shown.extend(chapter.incidents.iter().map(|own| own.outline.id.clone()));
            let unchecked = [fleet::source_gaps(&report), undecided(&summary.id)].concat();
            clusters.push(context! { summary, unchecked, ..Value::from_serialize(&chapter) });
        }
        let [script, style] = [assets::PLOTS, assets::STYLE].map(|text| Value::from_safe_string(text.into()));
        let version = env!("CARGO_PKG_VERSION");
        let page = super::render(
            "file.html",
            context! { clusters, outlines, shown, script, style, version, policy => assets::file_policy() },
        )?;
        std::fs::write(&self.path, page)
            .with_context(|| format!("cannot write {}; give --html another file", self.path.display()))
    }
}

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
use sigtag_evidence::archive::NoArchive;
use sigtag_evidence::coverage;
use sigtag_evidence::past::Past;
use sigtag_proto::{ClusterId, Incident, IncidentState, Report, SignalTag};
use sigtag_tagger::{Engine, Snapshot, report};

use super::cards::{self, Card, MOST_PLOTS};
use super::clock_skew::ClockSkewWarning;
use super::incident::{IncidentRow, IncidentView};
use super::{assets, sources, templates};
use crate::usage::Usage;

/// Of a cluster's incidents, the latest this many are shown in full. All are listed.
const MOST_INCIDENTS: usize = 20;
const NO_FILES: &str = "only reading a file can fail, and a replay has none";

pub struct HtmlReport {
    path: PathBuf,
    clusters: BTreeMap<ClusterId, ClusterSection>,
}

#[derive(Default, Serialize)]
struct ClusterSection {
    /// Every incident, newest first. The engine forgets the old ones.
    #[serde(skip)]
    rows: VecDeque<IncidentRow>,
    incidents: VecDeque<IncidentView>,
    /// The latest tags outside any incident.
    cards: VecDeque<Card>,
    earlier_cards: usize,
    /// How many tags outside incidents were actionable.
    actionable: usize,
}

impl ClusterSection {
    fn add_incident(&mut self, past: Past, incident: &Incident) {
        self.rows.push_front(IncidentRow::new(past.cluster, incident));
        self.incidents.push_front(IncidentView::new(past, incident).expect(NO_FILES));
        self.incidents.truncate(MOST_INCIDENTS);
    }

    fn add_cards(&mut self, cards: Vec<Card>) {
        self.actionable += cards.iter().flat_map(|card| &card.tags).filter(|view| view.tag.is_actionable()).count();
        cards.into_iter().rev().for_each(|card| self.cards.push_front(card));
        self.earlier_cards += self.cards.len().saturating_sub(MOST_PLOTS);
        self.cards.truncate(MOST_PLOTS);
    }
}

/// Whether `path` is a file with something other than a web page in it. `--html *.log` would name the first log.
fn holds_data(path: &Path) -> bool {
    const OPENING: &[u8] = b"<!doctype html";
    let is_named_so = |ending| path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(ending));
    if !path.is_file() || is_named_so("html") || is_named_so("htm") {
        return false;
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(OPENING.len() as u64).read_to_end(&mut start));
    read.is_err() || !(start.is_empty() || start.eq_ignore_ascii_case(OPENING))
}

impl HtmlReport {
    /// Refuses a path that cannot work now, not after a long replay.
    pub fn new(path: PathBuf) -> Result<Self> {
        let has_folder = Path::new(".").join(&path).parent().is_some_and(Path::is_dir);
        let advice = format!("--html {}: name a file in a folder that exists", path.display());
        ensure!(has_folder && !path.is_dir(), Usage(advice));
        let advice = format!("--html would overwrite {}: name the page, as in --html incident.html", path.display());
        ensure!(!holds_data(&path), Usage(advice));
        Ok(Self { path, clusters: BTreeMap::new() })
    }

    /// Takes each report as it is made, with the cluster that it is about.
    pub fn note(&mut self, cluster: &Snapshot, report: &Report) {
        if report.is_on_request() {
            return;
        }
        let section = self.clusters.entry(cluster.id.clone()).or_default();
        let past = Past { cluster, archive: &NoArchive };
        match &report.incident {
            Some(status) if status.state == IncidentState::Open => {}
            Some(closed) => {
                if let Some(incident) = cluster.incidents.get(&closed.id) {
                    section.add_incident(past, incident);
                }
            }
            None => {
                let closed_episode = |listed: &SignalTag| {
                    let mut episodes = cluster.tags.since(listed.ended_at?);
                    episodes.find(|tag| tag.id == listed.id && tag.ended_at == listed.ended_at)
                };
                let closed: Vec<_> = report.signal_tags.iter().filter_map(closed_episode).collect();
                section.add_cards(cards::cards(past, &closed, None, report.data_through).expect(NO_FILES));
            }
        }
    }

    /// Adds what is still open at the end of the input, and writes the file. `undecided` says what a
    /// cluster's data could not tell.
    pub fn save(mut self, engine: &Engine, undecided: impl Fn(&Snapshot) -> Vec<String>) -> Result<()> {
        let (mut clusters, mut rows, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for cluster in engine.clusters() {
            let mut section = self.clusters.remove(&cluster.id).unwrap_or_default();
            let (past, present) = (Past { cluster, archive: &NoArchive }, report::present(cluster));
            if let Some(incident) = &cluster.incidents.current {
                section.add_incident(past, incident);
                if let Some(warning) = ClockSkewWarning::of(cluster) {
                    section.incidents[0].warn_of_clock_skew(engine.manifest(), warning);
                }
            } else {
                section.add_cards(cards::open_cards(past, present.as_ref()).expect(NO_FILES));
            }
            rows.extend(section.rows.drain(..));
            shown.extend(section.incidents.iter().map(|view| view.row.id.clone()));
            let gaps = present.iter().flat_map(|report| sources::gaps_in(report, engine.manifest()));
            let unchecked: Vec<_> = gaps.chain(undecided(cluster)).collect();
            clusters
                .push(context! { summary => coverage::summary(cluster), unchecked, ..Value::from_serialize(&section) });
        }
        let [script, style] = [assets::PLOTS, assets::STYLE].map(|text| Value::from_safe_string(text.into()));
        let version = env!("CARGO_PKG_VERSION");
        let content = context! { clusters, rows, shown, script, style, version, policy => assets::file_policy() };
        let page = templates::render("file.html", content)?;
        std::fs::write(&self.path, page)
            .with_context(|| format!("cannot write {}; give --html another file", self.path.display()))
    }
}

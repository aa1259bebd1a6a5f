//! Tells a stream of reports as a story, for a person on call. A report holds a cluster's whole state, so this
//! remembers what it has told and prints only what is new.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use sigtag_proto::report::{Report, SignalTag};

use super::printable;
use super::words::{affected, class_lines, clock, drill_down_lines, duration, most_frequent, names, on, shown_time};

/// The width of a time and its gap, and of the word that follows.
const TIME_WIDTH: usize = 21;
const VERB_WIDTH: usize = 9;
const INCIDENTS_SUMMARISED: usize = 20;
/// More than a report lists, so that nothing is told twice, and few enough for a `tail` that runs for months.
const REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Narrator {
    clusters: BTreeMap<String, Story>,
    /// The cluster that the last heading named.
    current: Option<String>,
}

#[derive(Default)]
struct Story {
    /// Each open tag's instances, by id and signal.
    open: BTreeMap<(String, String), Vec<String>>,
    /// Timeline items, collection errors and ended tags, by time.
    told: BTreeSet<(String, String)>,
    /// The incident's state, severity and classes, as last told.
    assessment: String,
    drill_downs: BTreeSet<(String, String)>,
    episodes: BTreeMap<String, usize>,
    events: BTreeMap<String, usize>,
    /// The newest incidents, each as one line.
    incidents: BTreeMap<String, String>,
    /// The current incident's most confident class so far, with that confidence's rank. Evidence fades as it ends.
    best_verdict: (usize, String),
    incident_count: usize,
    unchecked: Vec<String>,
    sources: Vec<(&'static str, String)>,
}

/// One entry of the story: a headline, and the lines under it.
struct Passage {
    at: String,
    verb: &'static str,
    lines: Vec<String>,
}

impl Narrator {
    pub fn new() -> Self {
        Self::default()
    }

    /// Prints what changed since the cluster's previous report.
    pub fn report(&mut self, report: &Report, out: &mut impl Write) -> io::Result<()> {
        let cluster = report.evidence_inventory.as_ref().and_then(|inventory| inventory.cluster.as_ref());
        let cluster = cluster.map_or("", |cluster| &cluster.id);
        let story = self.clusters.entry(cluster.to_owned()).or_default();
        let mut passages = Vec::new();
        story.tell_tags(report, &mut passages);
        story.tell_events(report, &mut passages);
        passages.sort_by(|left, right| clock(&left.at).cmp(clock(&right.at)));
        story.tell_incident(report, &mut passages);
        story.note_sources(report);

        if !passages.is_empty() && self.current.as_deref() != Some(cluster) {
            let gap = if self.current.is_some() { "\n" } else { "" };
            writeln!(out, "{gap}Cluster {} (times in UTC)", printable(cluster))?;
            self.current = Some(cluster.to_owned());
        }
        for Passage { at, verb, lines } in passages {
            let mut margin = format!("{:TIME_WIDTH$}{verb:VERB_WIDTH$} ", shown_time(&at));
            for line in lines {
                writeln!(out, "{}", printable(&format!("{margin}{line}")))?;
                margin = " ".repeat(TIME_WIDTH + VERB_WIDTH + 1);
            }
        }
        Ok(())
    }

    /// Adds to the summary something that the cluster's data could not tell.
    pub fn not_checked(&mut self, cluster: &str, line: String) {
        self.clusters.entry(cluster.to_owned()).or_default().unchecked.push(line);
    }

    /// Prints each cluster's incidents and tags in brief, and what could not be checked.
    pub fn summary(&self, out: &mut impl Write) -> io::Result<()> {
        for (cluster, story) in &self.clusters {
            writeln!(out, "\nSummary of {}", printable(cluster))?;
            for (heading, lines) in story.summary() {
                let mut heading = heading;
                for line in lines {
                    writeln!(out, "  {heading:13}{}", printable(&line))?;
                    heading = "";
                }
            }
        }
        Ok(())
    }
}

impl Story {
    fn is_new(&mut self, at: &str, what: String) -> bool {
        if self.told.len() >= REMEMBERED {
            self.told.pop_first();
        }
        self.told.insert((at.to_owned(), what))
    }

    fn tell_tags(&mut self, report: &Report, passages: &mut Vec<Passage>) {
        // Ended episodes first: a tag may have ended and opened again since the last report.
        let (ended, open): (Vec<_>, Vec<_>) = report.signal_tags.iter().partition(|tag| tag.ended_at.is_some());
        for tag in ended {
            let (key, end) = ((tag.id.clone(), tag.signal.clone()), tag.ended_at.as_deref().unwrap_or_default());
            if self.is_new(end, format!("{key:?}")) {
                if self.open.remove(&key).is_none() {
                    passages.push(self.opening(tag));
                }
                let lines = vec![format!("{}{}", tag.id, duration(&tag.started_at, end))];
                passages.push(Passage { at: end.into(), verb: "closed", lines });
            }
        }
        for tag in &open {
            let affected = affected(tag).to_vec();
            let Some(known) = self.open.get_mut(&(tag.id.clone(), tag.signal.clone())) else {
                self.open.insert((tag.id.clone(), tag.signal.clone()), affected);
                passages.push(self.opening(tag));
                continue;
            };
            let added: Vec<_> = affected.into_iter().filter(|name| !known.contains(name)).collect();
            if !added.is_empty() && known.len() < REMEMBERED {
                let lines = vec![format!("{}{}", tag.id, on(&added))];
                passages.push(Passage { at: report.at.clone(), verb: "widened", lines });
                known.extend(added);
            }
        }
        // A tag that is gone has closed, unless the report had no room for it.
        if report.omitted.is_none_or(|omitted| omitted.signal_tags == 0) {
            let is_gone = |(id, signal): &(String, String), _: &mut _| {
                !open.iter().any(|tag| tag.id == *id && tag.signal == *signal)
            };
            let gone = self.open.extract_if(.., is_gone);
            passages.extend(gone.map(|((id, _), _)| Passage {
                at: report.at.clone(),
                verb: "closed",
                lines: vec![id],
            }));
        }
    }

    fn opening(&mut self, tag: &SignalTag) -> Passage {
        *self.episodes.entry(tag.id.clone()).or_default() += 1;
        let mut remarks = vec![format!("{} confidence", tag.confidence)];
        if matches!(tag.change.as_str(), "same_as_baseline" | "periodic_pattern") {
            remarks.push("usual at this time".into());
        }
        remarks.extend((tag.time_scope == "background").then(|| "before the window".into()));
        remarks.extend(tag.silenced_by.iter().map(|silence| format!("silenced by {silence}")));

        let mut lines = vec![format!("{}{} ({})", tag.id, on(affected(tag)), remarks.join(", "))];
        lines.extend((!tag.notes.is_empty()).then(|| tag.notes.clone()));
        // The subjects of a tag on events are their kinds, which are told one by one.
        let has_both = !tag.instances.is_empty() && !tag.subjects.is_empty() && tag.source != "events";
        lines.extend(has_both.then(|| format!("about {}", names(&tag.subjects))));
        lines.extend(tag.excerpt.iter().map(|excerpt| format!("> {excerpt}")));
        Passage { at: tag.started_at.clone(), verb: "opened", lines }
    }

    fn tell_events(&mut self, report: &Report, passages: &mut Vec<Passage>) {
        let mut events: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for item in report.timeline.iter().filter(|item| item.source == "events") {
            let whole_cluster = item.instances.is_empty().then(String::new);
            for instance in item.instances.iter().cloned().chain(whole_cluster) {
                if self.is_new(&item.at, format!("{} {instance}", item.what)) {
                    *self.events.entry(item.what.clone()).or_default() += 1;
                    events.entry((clock(&item.at), &item.what)).or_default().push(instance);
                }
            }
        }
        for ((at, what), mut instances) in events {
            instances.sort();
            passages.push(Passage { at: at.into(), verb: "event", lines: vec![format!("{what}{}", on(&instances))] });
        }
        for error in report.evidence_inventory.iter().flat_map(|inventory| &inventory.collection_errors) {
            let code = error.code.map(|code| format!(" (HTTP {code})")).unwrap_or_default();
            let line = format!("collecting {} from {}: {}{code}", error.source, error.tool, error.status);
            if self.is_new(&error.at, line.clone()) {
                let lines =
                    [line].into_iter().chain(error.excerpt.iter().map(|excerpt| format!("> {excerpt}"))).collect();
                passages.push(Passage { at: error.at.clone(), verb: "trouble", lines });
            }
        }
    }

    fn tell_incident(&mut self, report: &Report, passages: &mut Vec<Passage>) {
        let Some(incident) = &report.incident else { return };
        let classification = report.fault_classification.as_ref();
        let classes: Vec<_> =
            classification.iter().flat_map(|found| found.primary.iter().chain(&found.secondary)).collect();
        let verdict = classes
            .first()
            .map_or("no class".into(), |class| format!("{} ({} confidence)", class.class, class.confidence));
        let is_first = !self.incidents.contains_key(&incident.id);
        if is_first {
            self.incident_count += 1;
            self.drill_downs.clear();
            self.best_verdict = Default::default();
            if self.incidents.len() >= INCIDENTS_SUMMARISED {
                self.incidents.pop_first();
            }
        }
        let window =
            report.evidence_inventory.as_ref().and_then(|inventory| inventory.time_window.clone()).unwrap_or_default();
        let is_open = incident.state == "open";

        let until = if is_open { ", still open".into() } else { format!(" to {}", shown_time(&window.end)) };
        let known = classes.first().filter(|class| class.class != "unknown");
        let rank =
            ["low", "medium", "high"].iter().position(|word| known.is_some_and(|class| class.confidence == *word));
        let rank = rank.map_or(0, |index| index + 1);
        if rank >= self.best_verdict.0 {
            self.best_verdict = (rank, verdict.clone());
        }
        let outline = format!("{}{until}, {}: {}", shown_time(&window.start), incident.severity, self.best_verdict.1);
        self.incidents.insert(incident.id.clone(), outline);

        let assessment = format!("{incident:?} {verdict}");
        if assessment != self.assessment {
            self.assessment = assessment;
            let news = match (is_open, is_first) {
                (true, true) => "opened".to_owned(),
                (true, false) => "changed".to_owned(),
                (false, _) => format!("closed{}", duration(&window.start, &window.end)),
            };
            let mut lines = vec![format!("{} {news}, {}", incident.id, incident.severity)];
            if is_open || is_first {
                lines.extend(classes.iter().enumerate().flat_map(|(index, class)| class_lines(index + 1, class)));
                let skills = classification.map(|found| &found.next_skill).filter(|skills| !skills.is_empty());
                lines.extend(skills.map(|skills| format!("read next: {}", skills.join(", "))));
                let specialists = classification.iter().flat_map(|found| &found.specialists).filter(|own| own.required);
                lines.extend(specialists.map(|own| match &own.location {
                    Some(location) => format!("specialist: {}, at {location}", own.name),
                    None => format!("loading gap: the specialist {} is not configured", own.name),
                }));
            }
            passages.push(Passage { at: report.at.clone(), verb: "INCIDENT", lines });
        }
        for drill_down in report.drill_downs.iter().filter(|drill_down| !drill_down.findings.is_empty()) {
            if self.drill_downs.insert((drill_down.name.clone(), drill_down.subject.clone())) {
                passages.push(Passage { at: report.at.clone(), verb: "detail", lines: drill_down_lines(drill_down) });
            }
        }
    }

    fn note_sources(&mut self, report: &Report) {
        let Some(now) = report.evidence_inventory.as_ref().and_then(|inventory| inventory.data_sources.clone()) else {
            return;
        };
        self.sources = vec![
            ("metrics", now.metrics),
            ("logs", now.logs),
            ("slow queries", now.slow_query),
            ("TopSQL", now.topsql),
            ("events", now.events),
        ];
    }

    fn summary(&self) -> Vec<(&'static str, Vec<String>)> {
        let or_none = |lines: Vec<String>| if lines.is_empty() { vec!["none".into()] } else { lines };
        let earlier = self.incident_count - self.incidents.len();
        let earlier = (earlier > 0).then(|| format!("{earlier} earlier ones, then"));
        let still_open: Vec<_> = self.open.keys().map(|(id, _)| id.clone()).collect();
        let mut unchecked = Vec::new();
        for (state, words) in
            [("not_configured", "no data"), ("missing", "missing"), ("partial", "incomplete"), ("failed", "failed")]
        {
            let sources: Vec<_> = self.sources.iter().filter(|(_, own)| own == state).map(|(name, _)| *name).collect();
            unchecked.extend((!sources.is_empty()).then(|| format!("{}: {words}", sources.join(", "))));
        }
        unchecked.extend(self.unchecked.iter().cloned());
        vec![
            ("Incidents", or_none(earlier.into_iter().chain(self.incidents.values().cloned()).collect())),
            ("Tags", or_none(most_frequent(&self.episodes))),
            ("Still open", (!still_open.is_empty()).then(|| names(&still_open)).into_iter().collect()),
            ("Events", most_frequent(&self.events)),
            ("Not checked", unchecked),
        ]
    }
}

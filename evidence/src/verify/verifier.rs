//! Settles the window that a conclusion is held to, and runs the checks.

use std::collections::BTreeSet;

use sigtag_proto::Window;
use sigtag_tagger::routes::Routes;
use sigtag_tagger::{Manifest, Settings, Snapshot};

use super::conclusion::Conclusion;
use super::review::Review;
use super::tags::Tags;
use super::verdict::{Failure, Rule, Verdict, in_words, quoted};
use crate::archive::Archive;
use crate::query::{self, Query, QueryError};
use crate::workspace::{self, Workspace};

const NOT_JUDGED: [&str; 4] = [
    "whether the root cause is right, or the cited data says what the prose says",
    "claims in words that no guard lists, and prose that leans on background without citing it",
    "whether the named skills were read",
    "whether the recommendations are safe for this cluster",
];

/// Where the conclusion itself chose the workspace's window, `incident` bounds it: a wider one promotes nothing.
pub fn verify(
    manifest: &Manifest,
    settings: &Settings,
    conclusion: &Conclusion,
    workspace: &Workspace,
    incident: Option<Window>,
) -> Verdict {
    let (cluster, held) = (workspace.report.cluster(), workspace.report.window());
    let mut failures = conclusion.mistakes.clone();
    let stated = conclusion.window(settings).unwrap_or_else(|failure| {
        failures.push(failure);
        held
    });
    if held.hull(stated) != held {
        let message = format!("{} reaches outside the evidence's window, {}", in_words(stated), in_words(held));
        failures.push(Failure::new(Rule::Window, "time_window", message));
    }
    if conclusion.cluster.as_deref() != Some(cluster) {
        let named = conclusion.cluster.as_deref().map_or("none".into(), quoted);
        let message = format!("the evidence is from the cluster {}, and the conclusion names {named}", quoted(cluster));
        failures.push(Failure::new(Rule::Cluster, "cluster", message));
    }

    let narrowed = |window: Window, by: Window| if window.overlaps(by) { window.intersection(by) } else { window };
    let chosen = narrowed(held, stated);
    let window = incident.map_or(chosen, |incident| narrowed(chosen, incident));
    let mut window_in_words = format!("the window {}", in_words(window));
    if window != chosen {
        window_in_words += " (the incident's; to check a ticket's window, give verify its start and end)";
    }
    let mut review = Review {
        manifest,
        routes: Routes::new(manifest, settings),
        conclusion,
        workspace,
        window,
        window_in_words,
        tags: Tags::new(manifest, workspace, window),
        failures,
        not_judged: NOT_JUDGED.map(String::from).into(),
    };
    let support = review.check_citations();
    review.check_listed_tags();
    review.check_classes(&support);
    review.check_guards(&support);
    let Review { failures, not_judged, .. } = review;
    Verdict { passed: failures.is_empty(), failures, not_judged, window: Some([window.start, window.end]) }
}

/// Checks a conclusion against what a cluster and its files hold, where no workspace was written. `ticket` is the
/// window that the agent was given. Without one, the conclusion's own is bounded by its incident.
pub fn verify_live(
    cluster: &Snapshot,
    archive: &dyn Archive,
    conclusion: &Conclusion,
    ticket: Option<Window>,
) -> Result<Verdict, QueryError> {
    let window = match ticket.map_or_else(|| conclusion.window(cluster.settings()), Ok) {
        Ok(window) => window,
        Err(failure) => return Ok(Verdict::without_window(&conclusion.mistakes, failure)),
    };
    let mut workspace = workspace::collect(cluster, archive, window)?;
    // An agent may have asked for any signal, not only for those that a workspace holds.
    let citations = conclusion.supporting_evidence.iter().chain(&conclusion.background_evidence);
    let names = citations.filter_map(|citation| citation.evidence_ref.split('#').next());
    for name in BTreeSet::from_iter(names.filter(|name| workspace.resolve(name).is_err())) {
        // One that cannot be asked for is reported as a citation that does not exist.
        if let Ok(answer) = query::ask(cluster, archive, &Query::of_reference(name, window)) {
            workspace.items.insert(name.into(), answer);
        }
    }
    let bound = match (ticket, &workspace.report.incident) {
        (None, Some(status)) => cluster.incidents.get(&status.id).map(|incident| incident.window(window.end)),
        _ => None,
    };
    Ok(verify(cluster.manifest(), cluster.settings(), conclusion, &workspace, bound))
}

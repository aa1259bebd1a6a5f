//! Checks a conclusion against what an engine and its files hold, where no workspace was written.

use std::collections::BTreeSet;

use sigtag_proto::time::rfc3339;

use super::{Conclusion, Span, Verdict, Verifier};
use crate::evidence;
use crate::query::{self, Data, Query, QueryError};

impl Verifier<'_> {
    /// `ticket` is the window that the agent was given. Without one, the conclusion's own is bounded by its incident.
    pub fn verify_live(
        &self,
        conclusion: &Conclusion,
        data: &impl Data,
        cluster: &str,
        ticket: Option<Span>,
    ) -> Result<Verdict, QueryError> {
        let (start, end) = match ticket.map_or_else(|| self.window(conclusion), Ok) {
            Ok(window) => window,
            Err(verdict) => return Ok(*verdict),
        };
        let mut workspace = evidence::collect(data, cluster, start, end)?;
        // An agent may have asked for any signal, not only for those that a workspace holds.
        let citations = conclusion.supporting_evidence.iter().chain(&conclusion.background_evidence);
        let names = citations.filter_map(|citation| citation.evidence_ref.split('#').next());
        for name in names.filter(|name| workspace.resolve(name).is_err()).collect::<BTreeSet<_>>() {
            let (start, end) = (Some(rfc3339(start)), Some(rfc3339(end)));
            let asked = Query { evidence_ref: Some(name.into()), start, end, ..Query::default() };
            // One that cannot be asked for is reported as a citation that does not exist.
            workspace.items.extend(query::ask(data, cluster, &asked).ok().map(|answer| (name.to_owned(), answer)));
        }
        let incident = workspace.report.incident.as_ref().filter(|_| ticket.is_none());
        let bound = query::with_view(data, cluster, |view| {
            let found =
                view.cluster.incidents.iter().find(|own| incident.is_some_and(|incident| incident.id == own.id));
            Ok(found.map(|own| (own.started_at, own.ended_at.unwrap_or(end))))
        })?;
        Ok(self.verify(conclusion, &workspace, bound))
    }
}

//! What each page's template is given.

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};
use sigtag_evidence::api::{Api, ApiError, DaemonApi};
use sigtag_evidence::tables::Table;
use sigtag_formats::time;
use sigtag_proto::{Timestamp, UNKNOWN_CLASS, non_empty};

use crate::access::Role;
use crate::render::listed_sources;
use crate::service::LocalApi;
use crate::web::ClusterStatus;
use crate::web::calls::{GetClusterView, GetIncidentRows, GetIncidentView, GetSignalView, GetSourceRows, no_incident};

const INCIDENTS_LISTED: usize = 200;

/// Unknown parameters are ignored: mail and ticket systems add their own to a link.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    id: String,
    cluster: String,
    class: String,
    before: String,
    signal: String,
    instance: String,
    at: String,
    span: String,
    q: String,
}

pub struct PageRequest {
    pub api: LocalApi,
    pub asked: Parameters,
    /// The daemon's URL, as the browser knows it.
    pub address: String,
    pub now: Timestamp,
}

impl PageRequest {
    pub fn fleet(&self) -> Result<Value, ApiError> {
        let (mut clusters, manifest) = (self.statuses()?, self.api.manifest());
        for status in clusters.iter_mut().filter(|status| status.summary.incident.is_some()) {
            if let Some(report) = self.api.last_report(&status.summary.id) {
                status.add_headline(manifest, &report);
            }
        }
        clusters.sort_by_key(|status| status.level);
        let label = self.api.settings().cluster_labels(manifest).first();
        Ok(context! { clusters, label, address => self.address, sees_all => self.api.caller.sees_all() })
    }

    pub fn incident(&self) -> Result<Value, ApiError> {
        let id = self.asked.id.as_str();
        let (cluster, _) = id.rsplit_once('/').ok_or_else(|| no_incident(id))?;
        let status = self.status(cluster)?;
        Ok(context! { status, incident => self.api.ask(cluster, GetIncidentView(id.into()))? })
    }

    pub fn incidents(&self) -> Result<Value, ApiError> {
        let Parameters { cluster, class, before, .. } = &self.asked;
        let clusters = self.api.cluster_ids()?;
        let chosen = if cluster.is_empty() { clusters.clone() } else { vec![self.status(cluster)?.summary.id] };
        let (before, mut incidents) = (moment(before)?.unwrap_or(Timestamp::MAX), Vec::new());
        for cluster in chosen {
            incidents.extend(self.api.ask(&cluster, GetIncidentRows)?);
        }
        incidents.retain(|row| row.started_at <= before && (class.is_empty() || row.class.as_deref() == Some(class)));
        incidents.sort_by_key(|row| Reverse(row.started_at));
        let older = incidents.get(INCIDENTS_LISTED).map(|next| next.started_at);
        incidents.truncate(INCIDENTS_LISTED);
        let classes: Vec<_> = self.api.manifest().classes.keys().map(AsRef::as_ref).chain([UNKNOWN_CLASS]).collect();
        Ok(context! { incidents, older, classes, clusters })
    }

    pub fn cluster(&self) -> Result<Value, ApiError> {
        let mut status = self.status(&self.asked.id)?;
        let view = self.api.ask(&self.asked.id, GetClusterView)?;
        if let Some(report) = &view.report {
            status.add_headline(self.api.manifest(), report);
        }
        Ok(context! { status, ..Value::from_serialize(view) })
    }

    pub fn signal(&self) -> Result<Value, ApiError> {
        let Parameters { cluster, signal, instance, at, span, .. } = &self.asked;
        let status = self.status(cluster)?;
        let call = GetSignalView {
            signal: signal.clone(),
            instance: non_empty(instance).map(String::from),
            span: time::span(non_empty(span).unwrap_or("1h")).map_err(ApiError::invalid)?,
            at: moment(at)?,
            now: self.now,
        };
        Ok(context! { status, ..Value::from_serialize(self.api.ask(cluster, call)?) })
    }

    pub fn sources(&self) -> Result<Value, ApiError> {
        let mut clusters = self.statuses()?;
        clusters.sort_by_key(|status| (status.why_unchecked.is_none(), status.gaps.is_empty()));
        let row = |status: ClusterStatus| {
            // One replica that does not answer must not hide the health of the others' clusters.
            let sources = self.api.ask(&status.summary.id, GetSourceRows).unwrap_or_default();
            let report = if status.gaps.is_empty() { None } else { self.api.last_report(&status.summary.id) };
            let errors = report.as_ref().map_or(&[][..], |last| &last.evidence_inventory.collection_errors);
            context! { status, sources, errors }
        };
        let rows: Vec<_> = clusters.into_iter().map(row).collect();
        Ok(context! { rows, kinds => listed_sources(self.api.manifest()) })
    }

    pub fn silences(&self) -> Result<Value, ApiError> {
        let may_silence = self.api.caller.require(Role::Silence).is_ok();
        Ok(context! { silences => self.api.silences()?, clusters => self.api.cluster_ids()?, may_silence })
    }

    pub fn sql(&self) -> Result<Value, ApiError> {
        let described = |table: Table| {
            let schema = table.schema();
            let fields = schema.fields().iter();
            let columns = fields.map(|field| context! { name => field.name(), about => field.metadata().get("about") });
            context! { name => table.name(), columns => Value::from_iter(columns) }
        };
        Ok(context! { tables => Table::all(self.api.manifest()).into_iter().map(described).collect::<Vec<_>>() })
    }

    /// The caller's clusters, in order of id.
    fn statuses(&self) -> Result<Vec<ClusterStatus>, ApiError> {
        let step = self.api.settings().step();
        Ok(self.api.clusters()?.into_iter().map(|listed| ClusterStatus::new(listed, step, self.now)).collect())
    }

    fn status(&self, cluster: &str) -> Result<ClusterStatus, ApiError> {
        self.api.caller.require_cluster(cluster)?;
        let found = self.statuses()?.into_iter().find(|status| status.summary.id == cluster);
        found.ok_or_else(|| ApiError::not_found(format!("there is no cluster {cluster:?}: the fleet page lists them")))
    }
}

/// A time in a link or a form. Pages print UTC, so that is what a time without a zone means.
fn moment(text: &str) -> Result<Option<Timestamp>, ApiError> {
    let Some(trimmed) = non_empty(text.trim()) else { return Ok(None) };
    let millis =
        time::parse(trimmed, &TimeZone::UTC).map_err(|error| ApiError::invalid(format!("{text:?}: {error}")))?;
    Ok(Some(Timestamp::from_millis(millis)))
}

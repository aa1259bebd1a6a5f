//! What each page's template is given.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use minijinja::{Value, context};
use sigtag_proto::Millis;
use sigtag_proto::time::{self, rfc3339};
use sigtag_tagger::{Filter, RETENTION, Table, Unit};

use super::{Asked, Visit, not_found};
use crate::access::Role;
use crate::address::DEFAULT_ADDRESS;
use crate::clock::{self, MINUTE};
use crate::http::{Refusal, silences};
use crate::web::incident::{self, Incident};
use crate::web::plot::{Focus, Values};
use crate::web::rows::{Tables, Window};
use crate::web::{cards, millis};

const INCIDENTS_LISTED: usize = 200;

impl Visit {
    pub(super) fn fleet(&self) -> Result<Value, Refusal> {
        let mut clusters = self.standings();
        for standing in clusters.iter_mut().filter(|own| own.summary.incident.is_some()) {
            let reports = self.last_reports(|cluster| cluster == standing.summary.id);
            reports.iter().for_each(|report| standing.tell(&self.app.fleet.empty, report));
        }
        clusters.sort_by_key(|own| own.level);
        let host = self.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or(DEFAULT_ADDRESS);
        Ok(
            context! { clusters, address => format!("{}://{host}", self.app.access.scheme()), sees_all => self.caller.sees_all() },
        )
    }

    pub(super) fn incident(&self) -> Result<Value, Refusal> {
        let id = &self.asked.id;
        let unknown = || {
            not_found(format!(
                "there is no incident {id:?}: incidents are kept for {} days",
                RETENTION / (1440 * MINUTE)
            ))
        };
        let cluster = id.rsplit_once('/').ok_or_else(unknown)?.0;
        let (standing, present) = (self.standing(cluster)?, self.present_report(cluster)?);
        let incident = self.tables(Some(cluster), |tables| {
            let Some(outline) = incident::outlines(tables)?.into_iter().find(|own| own.id == *id) else {
                return Ok(None);
            };
            let data_through = millis(&present.data_through);
            let is_present = outline.ended_at.is_none() && present.incident.as_ref().is_some_and(|own| own.id == *id);
            let report = if is_present { present } else { outline.telling_report(tables)? };
            Incident::new(tables, outline, report, data_through).map(Some)
        })?;
        Ok(context! { standing, incident => incident.ok_or_else(unknown)? })
    }

    pub(super) fn incidents(&self) -> Result<Value, Refusal> {
        let Asked { cluster, class, before, .. } = &self.asked;
        let cluster = Some(cluster.as_str()).filter(|id| !id.is_empty());
        cluster.map(|id| self.standing(id)).transpose()?;
        let before = moment(before)?.unwrap_or(Millis::MAX);
        let mut outlines = self.tables(cluster, incident::outlines)?;
        outlines
            .retain(|own| millis(&own.started_at) <= before && (class.is_empty() || own.class.as_ref() == Some(class)));
        let older = outlines.get(INCIDENTS_LISTED).map(|next| next.started_at.clone());
        outlines.truncate(INCIDENTS_LISTED);
        let classes: Vec<_> =
            self.app.fleet.empty.manifest().classes.keys().map(String::as_str).chain(["unknown"]).collect();
        Ok(context! { outlines, older, classes, clusters => self.cluster_ids() })
    }

    pub(super) fn cluster(&self) -> Result<Value, Refusal> {
        let id = &self.asked.id;
        let (mut standing, report) = (self.standing(id)?, self.present_report(id)?);
        standing.tell(&self.app.fleet.empty, &report);
        let data_through = millis(&report.data_through);
        self.tables(Some(id), |tables| {
            let open = cards::episodes(tables, Window { from: Millis::MAX, to: Millis::MAX })?;
            let cards = cards::cards(tables, &cards::latest(open, &report), None, data_through)?;
            let names = ["instance", "component", "node_group", "last_metric", "last_log"];
            let nodes = tables.objects((Table::Instances, Filter::default()), names, |_| true)?;
            let outlines = incident::outlines(tables)?;
            let (sources, signals) = (sources(tables)?, signals(tables, data_through)?);
            Ok(context! { standing, cards, nodes, sources, signals, report, outlines => outlines[..outlines.len().min(10)] })
        })
    }

    pub(super) fn signal(&self) -> Result<Value, Refusal> {
        let Asked { cluster, signal, instance, at, span, .. } = &self.asked;
        let (standing, manifest) = (self.standing(cluster)?, self.app.fleet.empty.manifest());
        if manifest.signal(signal).is_none() && !manifest.is_generic() {
            let (names, part) = (manifest.signals.iter().map(|own| &own.name), signal.trim().to_lowercase());
            let alike: Vec<_> = names.clone().filter(|name| name.contains(&part)).map(String::as_str).collect();
            let advice = match alike[..] {
                [] => sigtag_tagger::manifest::suggestion(signal, names),
                _ => format!(": go back and choose one of {}", alike.join(", ")),
            };
            return Err(not_found(format!("there is no signal {signal:?}{advice}")));
        }
        let unit = manifest.signal(signal).map_or(Unit::None, |own| own.spec.unit);
        let span = clock::span(if span.is_empty() { "1h" } else { span }).map_err(Refusal::bad_request)?.min(RETENTION);
        let newest = standing.summary.data_through.as_deref().map_or(self.now, millis);
        let step = self.app.fleet.empty.settings().step_seconds * 1000;
        let at = (moment(at)?.map_or(newest, |at| at.clamp(0, newest.max(0))) + step - 1) / step * step;
        let to = (at + span / 2).min(newest).max(at);
        let (plot, ranked, signals) = self.tables(Some(cluster), |tables| {
            let values = Values::read(tables, signal, Window { from: to - span, to })?;
            let ranked = values.ranked(at, step);
            let subject = ranked.first().filter(|_| instance.is_empty()).map_or(instance, |(highest, _)| highest);
            let plot = values.plot(tables, unit, &Focus { subject, moment: Some(at), ..Focus::default() })?;
            Ok((plot, ranked, signals(tables, newest)?))
        })?;
        let explained = self.explain(plot.as_ref().map_or(instance, |plot| &plot.subject), at)?;
        Ok(context! {
            standing, plot, ranked, signals, unit,
            what => cards::what(manifest, signal),
            at => rfc3339(at),
            earlier => rfc3339(at - step),
            later => (at < newest).then(|| rfc3339(at + step)),
            explanation => explained.as_ref().ok().and_then(|all| all.first()),
            unexplained => explained.as_ref().err(),
        })
    }

    pub(super) fn sources(&self) -> Result<Value, Refusal> {
        let mut clusters = self.standings();
        clusters.sort_by_key(|own| (own.blind.is_none(), own.gaps.is_empty()));
        let mut rows = Vec::new();
        for standing in clusters {
            // One replica that does not answer must not hide the health of the others' clusters.
            let sources = self.tables(Some(&standing.summary.id), sources).unwrap_or_default();
            let report = (!standing.gaps.is_empty()).then(|| self.last_reports(|own| own == standing.summary.id).pop());
            let errors = report.flatten().and_then(|own| own.evidence_inventory).map(|own| own.collection_errors);
            rows.push(context! { standing, sources, errors => errors.unwrap_or_default() });
        }
        Ok(context! { rows })
    }

    pub(super) fn silences(&self) -> Result<Value, Refusal> {
        let list = silences::list(State(self.app.clone()), self.caller.clone(), self.headers.clone());
        let Json(silences::List { silences }) = self.runtime.block_on(list)?;
        Ok(
            context! { silences, clusters => self.cluster_ids(), may_silence => self.caller.require(Role::Silence).is_ok() },
        )
    }

    pub(super) fn sql(&self) -> Result<Value, Refusal> {
        let table = |table: &Table| {
            let schema = table.schema();
            let columns =
                schema.fields().iter().map(|own| context! { name => own.name(), about => own.metadata().get("about") });
            context! { name => table.name(), columns => columns.collect::<Vec<_>>() }
        };
        Ok(context! { tables => Table::ALL.iter().map(table).collect::<Vec<_>>() })
    }
}

fn sources(tables: Tables) -> anyhow::Result<Vec<serde_json::Value>> {
    tables.objects((Table::Sources, Filter::default()), ["source", "state", "last_seen"], |_| true)
}

/// The manifest's signals or, where every metric is one, those of the last steps.
fn signals(tables: Tables, newest: Millis) -> anyhow::Result<Vec<Value>> {
    let mut names = std::collections::BTreeSet::new();
    if tables.manifest().is_generic() {
        let recent = Window { from: newest - 5 * tables.step(), to: newest }.filter();
        tables.each((Table::Signals, recent), ["signal"], |[name]| names.extend([name.text().to_owned()]))?;
    }
    let defined = tables.manifest().signals.iter().filter(|own| !own.spec.every_metric);
    let defined =
        defined.map(|own| context! { name => own.name, what => own.spec.what, component => own.spec.component });
    Ok(defined.chain(names.into_iter().map(|name| context! { name, component => "unknown" })).collect())
}

/// A time in a link or a form. Pages print UTC, so that is what a time without a zone means.
fn moment(text: &str) -> Result<Option<Millis>, Refusal> {
    let parsed =
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| time::parse(text, &jiff::tz::TimeZone::UTC));
    parsed.transpose().map_err(|error| Refusal::bad_request(format!("{text:?}: {error}")))
}

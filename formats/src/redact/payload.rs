//! Redacts what goes into the journal: every text is redacted and capped, and every identifier checked to be one.

use sigtag_proto::{BACKOFF_TYPES, Labels, Payload, PlanOperator, Record, SmolStr, Source};

use super::identifier::{digest, given_name, is_address, is_host, is_word, kind, name, subject};
use super::length::{MAX_EXCERPT, MAX_STATEMENT, capped};
use super::statement::uncapped_sql;
use super::vocabulary::Vocabulary;
use super::{plan, scrub};

/// The most numbers that a record keeps.
pub const MAX_NUMBERS: usize = 128;
/// The most labels that a record keeps.
pub const MAX_LABELS: usize = 16;
const MAX_BACKOFF_TYPES: usize = 16;
const MAX_OPERATORS: usize = 64;

sigtag_proto::words!(
    /// What the texts of a declared kind of record are.
    TextKind {
        /// The subject and the variant are digests, and the excerpt is a statement.
        Sql,
        /// The subject and the variant are identifiers, and the excerpt is a message.
        Prose,
    }
);

/// `text_kind` matters only for a record of a declared kind.
///
/// The excerpt of a log record must come from [`Vocabulary::log_line`], which alone can tell its fields apart.
pub fn payload(mut payload: Payload, text_kind: TextKind, vocabulary: &Vocabulary) -> Payload {
    let text = |detail: &str| vocabulary.note(detail);
    match &mut payload {
        Payload::Record(record) => match record.source {
            Source::Logs => {
                record.excerpt = capped(scrub::printable(&record.excerpt).into_owned(), MAX_EXCERPT);
                record.subject = subject(&record.subject);
            }
            Source::Events => (record.name, record.excerpt) = (kind(&record.name).into(), text(&record.excerpt)),
            _ => declared(record, text_kind, vocabulary),
        },
        Payload::LogActivity | Payload::ScrapeInterval(_) => {}
        Payload::Unread(unread) => unread.detail = text(&unread.detail),
        Payload::ToolStatus(status) => (status.tool, status.detail) = (kind(&status.tool), text(&status.detail)),
        Payload::Alert(alert) => (alert.name, alert.detail) = (kind(&alert.name), text(&alert.detail)),
        Payload::Topology(topology) => {
            topology.cluster_type = topology.cluster_type.as_deref().map(name);
            topology.nodes.retain(|node| is_host(&node.instance));
            topology.nodes.iter_mut().for_each(|node| node.aliases.retain(|alias| is_host(alias)));
        }
    }
    payload
}

fn declared(record: &mut Record, text_kind: TextKind, vocabulary: &Vocabulary) {
    if !record.name.is_empty() {
        // Snake case drops the quotes by which a value is known, so values go first.
        record.name = kind(&given_name(&vocabulary.note(&record.name))).into();
    }
    numbers(record);
    if record.labels.size() > 0 {
        record.labels = labels(&record.labels);
    }
    drop_excess_operators(&mut record.plan);
    match text_kind {
        TextKind::Sql => {
            digest(&mut record.subject);
            digest(&mut record.variant);
            if !is_address(&record.peer) {
                record.peer = SmolStr::default();
            }
            let statement = uncapped_sql(&record.excerpt);
            plan::redact(&mut record.plan, &statement);
            record.excerpt = capped(statement, MAX_STATEMENT);
        }
        TextKind::Prose => {
            for identifier in [&mut record.subject, &mut record.variant, &mut record.peer] {
                *identifier = subject(identifier);
            }
            plan::redact(&mut record.plan, "");
            record.excerpt = vocabulary.message(&record.excerpt).text;
        }
    }
}

/// Whether the name of a number or a label is kept. One with digits could hold a user's value.
pub fn is_key(name: &str) -> bool {
    is_word(name.strip_suffix("_p90").unwrap_or(name), "_")
}

fn numbers(record: &mut Record) {
    record.numbers.retain(is_key);
    if record.numbers.iter().len() > MAX_NUMBERS {
        record.numbers = record.numbers.iter().take(MAX_NUMBERS).collect();
    }
}

fn labels(labels: &Labels) -> Labels {
    let named = labels.iter().filter(|(key, _)| is_key(key)).take(MAX_LABELS);
    Labels::new(named.map(|(key, value)| match key {
        BACKOFF_TYPES => {
            let words = value.split(',').filter(|word| is_word(word, "")).take(MAX_BACKOFF_TYPES);
            (key, words.collect::<Vec<_>>().join(","))
        }
        _ => (key, name(value)),
    }))
}

/// Scans are the leaves of a plan and matter most, so the other operators get the room that they leave.
fn drop_excess_operators(plan: &mut Vec<PlanOperator>) {
    if plan.len() <= MAX_OPERATORS {
        return;
    }
    let is_scan = |step: &PlanOperator| step.operator.contains("Scan");
    let room = MAX_OPERATORS.saturating_sub(plan.iter().filter(|step| is_scan(step)).count());
    let mut others = 0;
    plan.retain(|step| {
        others += usize::from(!is_scan(step));
        is_scan(step) || others <= room
    });
    plan.truncate(MAX_OPERATORS);
}

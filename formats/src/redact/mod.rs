//! Removes users' data from text before it is stored: literals, keys, secrets, e-mail addresses and phone numbers.
//!
//! Each kind of text keeps what is known to be safe and loses the rest. Where quoting is ambiguous, everything
//! after the doubtful point goes. A `?` stands for a value, and `…` for a cut.

mod log;
mod plan;
mod prose;
mod scrub;
mod statement;

pub use self::log::log_line;

use self::scrub::scrub;
use crate::record::{Record, SlowQuery};
use crate::words::snake_case;

/// The most bytes that an excerpt or a detail takes.
pub const MAX_EXCERPT: usize = 320;
/// The most bytes that a statement takes.
pub const MAX_STATEMENT: usize = 512;
const MAX_OPERATOR_INFO: usize = 160;
const MAX_OPERATORS: usize = 64;
const MAX_BACKOFF_TYPES: usize = 16;
/// How much of any text is looked at, which bounds the work.
const MAX_INPUT: usize = 4096;

/// A statement without its literals, comments and arguments.
pub fn sql(statement: &str) -> String {
    capped(whole_sql(statement), MAX_STATEMENT)
}

fn whole_sql(statement: &str) -> String {
    scrub(&statement::without_literals(head(statement)))
}

/// A message or an error without the values that it quotes.
pub fn text(text: &str) -> String {
    // Logins go first: a cut inside one would leave its start unrecognised.
    let text = scrub::printable(head(text));
    capped(scrub(&prose::without_values(&scrub::without_logins(&text))), MAX_EXCERPT)
}

/// A hash that the messages of one format string share.
pub fn template(message: &str) -> u64 {
    let message = text(message);
    let words = message.split([' ', ',', ';', '=', '(', ')', '[', ']', '{', '}']);
    let fixed = words.filter(|word| !word.contains(|letter| matches!(letter, '0'..='9' | '?' | '`' | '…')));
    fixed
        .filter(|word| !word.is_empty())
        .fold(0, |hash, word| xxhash_rust::xxh3::xxh3_64_with_seed(word.as_bytes(), hash))
}

/// `record` with every text redacted and capped, and every identifier checked to be one.
///
/// The excerpt of a log event must come from [`log_line`], which alone can tell its fields apart.
pub fn record(mut record: Record) -> Record {
    match &mut record {
        Record::Log(event) => {
            event.excerpt = capped(scrub::printable(&event.excerpt), MAX_EXCERPT);
            event.subject = event.subject.as_deref().map(subject);
        }
        Record::LogActivity => {}
        Record::SlowQuery(query) => slow_query(query),
        Record::TopSql(point) => {
            digest(&mut point.digest);
            digest(&mut point.plan_digest);
            point.statement = point.statement.as_deref().map(sql);
        }
        Record::Event(event) => (event.kind, event.detail) = (kind(&event.kind), text(&event.detail)),
        Record::ToolStatus(status) => (status.tool, status.detail) = (kind(&status.tool), text(&status.detail)),
        Record::Alert(alert) => (alert.name, alert.detail) = (kind(&alert.name), text(&alert.detail)),
        Record::Topology(topology) => {
            topology.cluster_type = topology.cluster_type.as_deref().map(name);
            topology.nodes.retain(|node| is_host(&node.instance));
            topology.nodes.iter_mut().for_each(|node| node.aliases.retain(|alias| is_host(alias)));
        }
    }
    record
}

fn slow_query(query: &mut SlowQuery) {
    digest(&mut query.digest);
    digest(&mut query.plan_digest);
    query.database = name(&query.database);
    query.slowest_store.take_if(|address| !is_address(address));
    query.backoff_types.retain(|kind| is_word(kind, ""));
    query.backoff_types.truncate(MAX_BACKOFF_TYPES);
    let is_named = |(key, _): &(&str, f64)| is_word(key.strip_suffix("_p90").unwrap_or(key), "_");
    if !query.numbers.iter().all(|number| is_named(&number)) {
        query.numbers = query.numbers.iter().filter(is_named).collect();
    }
    let statement = whole_sql(&query.statement);
    // Scans are the leaves, and they matter most.
    let mut spare =
        MAX_OPERATORS.saturating_sub(query.plan.iter().filter(|step| step.operator.contains("Scan")).count());
    query.plan.retain(|step| step.operator.contains("Scan") || spare.checked_sub(1).map(|left| spare = left).is_some());
    query.plan.truncate(MAX_OPERATORS);
    plan::redact(&mut query.plan, &statement);
    query.statement = capped(statement, MAX_STATEMENT);
}

/// The start of `text`, cut between words so that no half of an address or a token escapes its pattern.
fn head(text: &str) -> &str {
    if text.len() <= MAX_INPUT {
        return text;
    }
    text[..text.floor_char_boundary(MAX_INPUT)].trim_end_matches(|letter: char| !" ,(".contains(letter))
}

fn capped(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - '…'.len_utf8()));
        text.push('…');
    }
    text
}

/// Anything but a digest becomes a hash of itself, so that it still tells statements apart.
fn digest(text: &mut String) {
    let hex = text.len() <= 64 && every_byte(text, |byte| byte.is_ascii_hexdigit());
    if hex && (text.len() >= 32 || text.len() < scrub::LONG_NUMBER) {
        text.make_ascii_lowercase();
    } else {
        *text = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()));
    }
}

/// The name of a database, a table or the like, or `?` for anything else.
fn name(text: &str) -> String {
    let plain = text.len() <= 128 && text.chars().all(|letter| letter.is_alphanumeric() || "_$-./".contains(letter));
    if plain { scrub(text) } else { "?".into() }
}

/// A store id, an address, a digest or a name.
fn subject(text: &str) -> String {
    let id = text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit());
    let digest = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if id || digest || is_address(text) { text.into() } else { name(text) }
}

/// A sender's name for an event, tool or alert, in snake case. That drops the signs by which an address or a secret
/// is known, so they go first.
pub(crate) fn given_name(text: &str) -> String {
    let is_identifier = || text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word(text, "_") {
        snake_case(text)
    } else if is_identifier() && !scrub::holds_token(text) {
        kind(&text[..text.len().min(MAX_INPUT)])
    } else {
        snake_case(&scrub(head(text)))
    }
}

/// A sender's name for an instance, or `?` for an e-mail address or a login.
pub(crate) fn instance(name: String) -> String {
    if name.contains('@') || name.contains("%40") { "?".into() } else { name }
}

fn kind(text: &str) -> String {
    snake_case(&scrub(&text.replace('_', " ")))
}

/// Whether `text` is one of the system's own short words, of letters and the ASCII characters in `also`.
fn is_word(text: &str, also: &str) -> bool {
    let plain = text.bytes().all(|byte| byte.is_ascii_alphabetic() || also.bytes().any(|other| other == byte));
    (1..=64).contains(&text.len()) && plain && !scrub::holds_token(text)
}

/// It does not stop at the first byte that fails, which lets the compiler test many at once.
#[inline]
fn every_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

fn is_host(text: &str) -> bool {
    (1..=260).contains(&text.len())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-:[]".contains(letter))
}

fn is_address(text: &str) -> bool {
    is_host(text) && text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

/// The words of a list with spaces between them.
fn words(list: &'static str) -> Words {
    list.split(' ').collect()
}

type Words = hashbrown::HashSet<&'static str>;

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}

#[cfg(test)]
mod tests;

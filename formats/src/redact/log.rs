//! The excerpt of a log line. A field's key decides how much of its value may stay.

use std::sync::LazyLock;

use sigtag_proto::LogLine;

use super::identifier::{is_address, is_word};
use super::length::{MAX_EXCERPT, capped};
use super::prose::text;
use super::scrub::LONG_NUMBER;
use super::statement::sql;
use crate::log_fields::LogFields;
use crate::spelling::{Words, number, snake_case, words};

/// A key with one of these words holds users' data, or noise.
static WITHHELD: LazyLock<Words> = LazyLock::new(|| {
    words(
        "password passwd pwd secret token credential credentials auth authorization cookie dsn \
    key value values val row handle args arguments params data primary user username alias email phone mobile \
    stack backtrace verbose",
    )
});
static STATEMENTS: LazyLock<Words> = LazyLock::new(|| words("sql query stmt statement"));
/// A key that ends in one of these holds the system's own words.
static DESCRIPTIONS: LazyLock<Words> = LazyLock::new(|| {
    words(
        "err error errors reason cause msg addr address endpoint endpoints url urls uri store \
    region peer leader table tables db database schema index type types kind state status tag cf changefeed capture \
    namespace path dir file location signal version job category command cmd role source scheduler worker operator \
    thread component stats",
    )
});
/// A key with one of these words holds a number that may be long and is nobody's phone.
static AMOUNTS: LazyLock<Words> = LazyLock::new(|| {
    words(
        "id ids ts tso conn session index term size bytes keys count rows total usage capacity \
    available limit quota memory mem safepoint checkpoint version store region peer",
    )
});

/// The message and the fields that are safe to show, within [`MAX_EXCERPT`] bytes.
pub fn log_line(line: &LogLine<'_>) -> String {
    let mut excerpt = text(&line.message);
    // A statement or an error often comes last, after more measurements than there is room for.
    let mut fields: Vec<_> = line.each_field().take(64).enumerate().collect();
    fields.sort_by_key(|(index, (key, _))| *index > 0 && !matches!(&**key, "sql" | "err" | "error"));
    for (_, (key, value)) in fields {
        if excerpt.len() > MAX_EXCERPT {
            break;
        }
        if let Some(value) = field(&key, &value) {
            excerpt.extend([" [", &key, "=", &value, "]"]);
        }
    }
    capped(excerpt, MAX_EXCERPT)
}

fn field(key: &str, value: &str) -> Option<String> {
    if value.is_empty() || key == "thread_id" || !is_word(&key.replacen("p90", "p", 1), "_-. ") {
        return None;
    }
    let words = snake_case(key);
    let has = |list: &Words| words.split('_').any(|word| list.contains(word));
    // `table_name` and `thread-name` are about their first word.
    let last = words.trim_end_matches("_name").rsplit('_').next().unwrap_or_default();
    if has(&WITHHELD) {
        None
    } else if last == "digest" {
        (value.len() == 64 && value.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| value.into())
    } else if value.len() <= 48 && number(value).is_some() {
        let amount = value.split(" (").next().unwrap_or(value).trim();
        let whole = amount.split('.').next().unwrap_or(amount);
        let has_unit = amount.ends_with(char::is_alphabetic);
        (has_unit || whole.len() < LONG_NUMBER || has(&AMOUNTS)).then(|| amount.into())
    } else if matches!(value, "true" | "false") || is_address(value) {
        Some(value.into())
    } else if has(&STATEMENTS) && !DESCRIPTIONS.contains(last) {
        Some(sql(value))
    } else {
        (DESCRIPTIONS.contains(last) || matches!(last, "id" | "ids")).then(|| text(value))
    }
}

//! Takes the literals out of a plan's operator info.
//!
//! A server may print constants there with quotes that it does not escape, or with none. So a word stays only if it is
//! part of the plans' own vocabulary or names something that the redacted statement, or an access object, names too.

use std::borrow::Cow;
use std::sync::LazyLock;

use hashbrown::HashSet;
use sigtag_proto::PlanOperator;

use super::identifier::is_word;
use super::length::{capped, head};
use super::scrub::{every_byte, scrub};
use super::shapes::marked_length;
use super::statement::is_name_letter;
use crate::pattern::Pattern;
use crate::spelling::{Words, words};

const MAX_OPERATOR_INFO: usize = 160;

static VOCABULARY: LazyLock<Words> = LazyLock::new(|| {
    words(
        "range decided by keep order true false desc stats pseudo partial data index table handle \
    offset count group funcs inner outer left right semi anti join cartesian equal other cond key lock limit embedded \
    pushed down filter rows partition all inf null eq ne lt le gt ge nulleq in like and or not isnull if ifnull case \
    cast plus minus mul div sum avg min max firstrow distinct exchangetype passthrough broadcast hashpartition",
    )
});

static TABLE: Pattern = Pattern::new(&[r"^table:[\w$.]+"]);
/// The access object, which comes first and holds only names.
static ACCESS: Pattern =
    Pattern::new(&[r"^table:[\w$.]+(?:, partition:[\w$,]*[\w$])?(?:, (?:clustered )?index:[\w$]+\([\w$, ]*\))*"]);
/// A column or an operator that the planner numbered.
static NUMBERED: Pattern =
    Pattern::new(&[r"^(Column#|[A-Za-z]*(Scan|Selection|Agg|Limit|TopN|Projection|Sender|Reader|Join)_)[0-9]{1,5}$"]);

/// `statement` is already redacted.
pub fn redact(plan: &mut [PlanOperator], statement: &str) {
    if plan.is_empty() {
        return;
    }
    let tables = plan.iter().filter_map(|step| Some(&TABLE.find(&step.info)?.as_str()["table:".len()..]));
    let names = tables.chain([statement]).collect::<Vec<_>>().join(" ").to_lowercase();
    let mut known = HashSet::with_capacity(names.len() / 4);
    known.extend(names.split(|letter| !is_name_letter(letter)).filter(|name| !name.is_empty()));
    for step in plan {
        let info = head(&step.info);
        let (access, rest) = info.split_at(ACCESS.find(info).map_or(0, |access| access.end()));
        step.info = capped(scrub(&[access, &known_words(rest, &known)].concat()), MAX_OPERATOR_INFO);
        for word in [&mut step.operator, &mut step.task] {
            if !is_word(word, "_[]") {
                *word = "?".into();
            }
        }
    }
}

fn known_words(mut rest: &str, known: &HashSet<&str>) -> String {
    let is_known = |word: &str| {
        let mut parts = word.split('.');
        // Of database.table.column, the table decides.
        let name = if parts.clone().count() == 3 { parts.nth(1).unwrap_or(word) } else { word };
        let is_lower_case = every_byte(name, |byte| byte.is_ascii() & !byte.is_ascii_uppercase());
        let name = if is_lower_case { Cow::from(name) } else { name.to_lowercase().into() };
        let is_numbered = || word.ends_with(|last: char| last.is_ascii_digit()) && NUMBERED.is_match(word);
        (!name.is_empty() && (VOCABULARY.contains(&*name) || known.contains(&*name))) || is_numbered()
    };
    let mut kept = String::with_capacity(rest.len().min(2 * MAX_OPERATOR_INFO));
    while kept.len() <= MAX_OPERATOR_INFO
        && let Some(first) = rest.chars().next()
    {
        let (length, keep) = match first {
            '"' => (rest[1..].find('"').map_or(rest.len(), |end| end + 2), false),
            '‹' => (marked_length(rest).unwrap_or(rest.len()), false),
            '-' if rest.starts_with("->") => (2, true),
            '+' | '-' if rest[1..].starts_with("inf") => (1, true),
            '(' | ')' | '[' | ']' | ',' | ':' | ' ' => (1, true),
            _ if is_name_letter(first) => {
                let end = rest.find(|letter| !is_name_letter(letter) && letter != '.' && letter != '#');
                let word = &rest[..end.unwrap_or(rest.len())];
                (word.len(), is_known(word))
            }
            _ => (first.len_utf8(), false),
        };
        let before = kept.trim_end_matches([' ', ':']);
        if keep {
            kept.push_str(&rest[..length]);
        } else if before.ends_with('?') {
            kept.truncate(before.len());
        } else {
            kept.push('?');
        }
        rest = &rest[length..];
    }
    kept
}

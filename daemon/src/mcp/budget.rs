//! Keeps a tool's reply within a number of tokens, and says what that left out.

use std::collections::BTreeMap;
use std::mem::take;

use serde_json::{Map, Value, json};
use sigtag_proto::{Report, SignalTag};

pub(super) const DEFAULT_TOKENS: usize = 3_000;
pub(super) const TOKENS: std::ops::RangeInclusive<usize> = 200..=25_000;
/// No model's tokenizer is at hand. JSON full of numbers takes about a token for three bytes, and prose for four.
const BYTES_PER_TOKEN: usize = 3;
const LEFT_OUT: &str = "left_out";
/// Lists that would mislead if they were cut.
const WHOLE: [&str; 6] = ["next_skill", "specialists", "loading_gaps", "columns", "steps", "not_judged"];
const PRIMARY: &str = "fault_classification.primary";

/// Counts of what was cut, by path.
pub(super) type LeftOut = Map<String, Value>;

/// How many items each list keeps, by its path or else under `EVERY`.
type Lengths = BTreeMap<String, usize>;
const EVERY: &str = "*";

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub tokens: usize,
}

impl Budget {
    fn bytes(self) -> usize {
        self.tokens * BYTES_PER_TOKEN
    }

    fn holds(self, reply: &Value) -> bool {
        reply.to_string().len() <= self.bytes()
    }

    /// Lists are ordered most important first. All are cut to one length, and then the first ones take what room is left.
    pub fn fit(self, reply: &Value, left_out: &LeftOut) -> Value {
        let cut_to = |lengths: &Lengths| {
            let mut left_out = left_out.clone();
            (shortened(reply, lengths, "", &mut left_out), left_out)
        };
        let mut lengths = Lengths::new();
        let mut lengthen = |path: &str| {
            let (mut fitting, mut too_long) = (lengths.get(EVERY).copied().unwrap_or(0), self.bytes() + 1);
            while too_long - fitting > 1 {
                // The whole list needs no note, so it may fit where a shorter one does not.
                let length = if too_long > self.bytes() { self.bytes() } else { fitting.midpoint(too_long) };
                lengths.insert(path.into(), length);
                let (reply, left_out) = cut_to(&lengths);
                if self.holds(&noted(reply, &left_out)) { fitting = length } else { too_long = length }
            }
            lengths.insert(path.into(), fitting);
            cut_to(&lengths)
        };
        let cut = lengthen(EVERY);
        let paths: Vec<String> = cut.1.keys().filter(|path| !left_out.contains_key(*path)).cloned().collect();
        let (mut reply, mut left_out) = paths.iter().fold(cut, |_, path| lengthen(path));
        while !self.holds(&noted(reply.clone(), &left_out)) {
            let Some(fields) = reply.as_object_mut() else { break };
            let notes =
                |name: &str| left_out.keys().filter(|path| path.starts_with(name)).map(String::len).sum::<usize>();
            let largest = fields.iter().max_by_key(|(name, value)| value.to_string().len() + notes(name));
            let Some(name) = largest.map(|(name, _)| name.clone()) else { break };
            fields.shift_remove(&name);
            left_out.retain(|path, _| !path.starts_with(&name));
            left_out.insert(name, "all".into());
        }
        noted(reply, &left_out)
    }

    /// A report first loses what it says twice, so that more of its tags fit.
    pub fn fit_report(self, mut report: Report) -> Value {
        let whole = json!(report);
        if self.holds(&whole) {
            return whole;
        }
        let mut left_out = LeftOut::from_iter([("signal_tags.*".into(), "comparisons and descriptive fields".into())]);
        let observations = take(&mut report.evidence_inventory.notable_observations).len();
        let repeats =
            [("changes", take(&mut report.changes).len()), ("evidence_inventory.notable_observations", observations)];
        for (path, count) in repeats.into_iter().filter(|(_, count)| *count > 0) {
            left_out.insert(path.into(), count.into());
        }
        let mut brief = json!(report);
        brief["signal_tags"] = report.signal_tags.iter().map(brief_tag).collect();
        let fitted = self.fit(&brief, &left_out);
        if fitted.get("fault_classification").is_some() {
            return fitted;
        }
        self.fit(&class_alone(&report), &LeftOut::from_iter([(EVERY.into(), "all but the class".into())]))
    }

    /// A page from its line `first`, counted from 1.
    pub fn fit_text(self, text: &str, first: usize) -> String {
        let rest: Vec<&str> = text.split_inclusive('\n').skip(first.saturating_sub(1)).collect();
        if rest.iter().map(|line| line.len()).sum::<usize>() <= self.bytes() {
            return rest.concat();
        }
        let note = |kept| {
            format!("\n[{LEFT_OUT}: {} lines; call again with from_line {}]", rest.len() - kept, first.max(1) + kept)
        };
        let mut used = note(0).len() + 8;
        let fitting = rest.iter().take_while(|line| {
            used += line.len();
            used <= self.bytes()
        });
        // One line always, or reading on would never end.
        let kept = fitting.count().max(1);
        rest[..kept].concat() + &note(kept)
    }
}

/// What an agent needs of a tag. `explain` gives the rest.
fn brief_tag(tag: &SignalTag) -> Value {
    let fields = [
        ("id", json!(tag.id)),
        ("change", json!(tag.change)),
        ("confidence", json!(tag.confidence)),
        ("evidence_ref", json!(tag.evidence_ref)),
        ("notes", json!(tag.notes)),
        ("instances", json!(tag.instances)),
        ("started_at", json!(tag.started_at)),
        ("ended_at", json!(tag.ended_at)),
        ("time_scope", json!(tag.time_scope)),
        ("subjects", json!(tag.subjects)),
        ("silenced_by", json!(tag.silenced_by)),
        ("excerpt", json!(tag.excerpt)),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// The least from which an agent can go on.
fn class_alone(report: &Report) -> Value {
    let (classes, primary) = (&report.fault_classification, report.primary());
    let (class, confidence) = primary.map(|primary| (&primary.class, primary.confidence)).unzip();
    let classes = json!({
        "primary": { "class": class, "confidence": confidence },
        "next_skill": classes.next_skill,
        "loading_gaps": classes.loading_gaps,
    });
    json!({ "id": report.id, "incident": report.incident, "fault_classification": classes })
}

fn noted(mut reply: Value, left_out: &LeftOut) -> Value {
    let mut note = left_out.clone();
    if let Some(fields) = reply.as_object_mut().filter(|_| !note.is_empty()) {
        note.insert("advice".into(), json!("ask for less, or raise max_tokens"));
        fields.insert(LEFT_OUT.into(), note.into());
    }
    reply
}

fn shortened(value: &Value, lengths: &Lengths, path: &str, left_out: &mut LeftOut) -> Value {
    match value {
        Value::Object(fields) => {
            let inner = |name: &String| if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let field = |(name, value): (&String, _)| (name.clone(), shortened(value, lengths, &inner(name), left_out));
            fields.iter().map(field).collect()
        }
        Value::Array(items) => {
            let is_whole = path.starts_with(PRIMARY) || WHOLE.contains(&path.rsplit('.').next().unwrap_or(path));
            let length = *lengths.get(path).unwrap_or(&lengths[EVERY]);
            let kept = if is_whole { items.len() } else { items.len().min(length) };
            if kept < items.len() {
                let count = left_out.entry(path).or_insert(0.into());
                *count = (count.as_u64().unwrap_or_default() + (items.len() - kept) as u64).into();
            }
            items[..kept].iter().map(|item| shortened(item, lengths, path, left_out)).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_either_in_the_reply_or_counted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let (count, budget) = (random.usize(0..80), Budget { tokens: random.usize(200..1500) });
            let rows: Vec<_> = (0..count).map(|_| json!({ "excerpt": "é".repeat(random.usize(0..100)) })).collect();
            let reply = budget.fit(&json!({ "columns": ["excerpt"], "rows": rows }), &LeftOut::new());
            let kept = reply["rows"].as_array().unwrap();
            assert!(reply.to_string().len() <= budget.tokens * 3);
            assert_eq!(kept[..], rows[..kept.len()]);
            assert_eq!(kept.len() + reply[LEFT_OUT]["rows"].as_u64().unwrap_or(0) as usize, count);
            assert!(kept.len() == count || reply.to_string().len() + 220 > budget.tokens * 3, "room was wasted");
        }
    }
}

//! Checks a manifest's entries against each other.

use sigtag_proto::vocabulary::Source;
use wildmatch::WildMatch;

use super::measurable::vocabulary;
use super::read::{Draft, Place, Problem, Section, suggestion};
use super::spec::{Class, Condition, Guard, Measure, MetWhen, Signal, Tag, Take};
use crate::time::LONGEST_WINDOW;

/// Collects the problems of one entry.
struct Entry<'a> {
    name: &'a str,
    place: Place<'a>,
    problems: &'a mut Vec<Problem>,
}

impl Entry<'_> {
    fn expect(&mut self, holds: bool, word: &str, message: &str) {
        if !holds {
            self.problems.push(self.place.problem(word, format!("{}: {message}", self.name)));
        }
    }

    fn one_of<S: AsRef<str>>(&mut self, kind: &str, name: &str, known: impl IntoIterator<Item = S> + Clone) {
        if !known.clone().into_iter().any(|own| own.as_ref() == name) {
            self.expect(false, name, &format!("there is no {kind} `{name}`{}", suggestion(name, known)));
        }
    }

    fn refers<'n, T>(&mut self, kind: &str, names: impl IntoIterator<Item = &'n String>, section: &Section<T>) {
        for name in names.into_iter().filter(|name| !section.contains_key(*name)) {
            self.one_of(kind, name, section.keys());
        }
    }
}

fn each<T>(section: &Section<T>, problems: &mut Vec<Problem>, check: impl Fn(&mut Entry, &T)) {
    for (name, (place, spec)) in section {
        if let Some(spec) = spec {
            check(&mut Entry { name, place: *place, problems }, spec);
        }
    }
}

pub(super) fn check(draft: &Draft, problems: &mut Vec<Problem>) {
    each(&draft.patterns, problems, |entry, pattern| {
        let selects = !pattern.contains.is_empty() || pattern.level.is_some();
        entry.expect(selects, "", "a pattern needs `contains` or `level`");
        entry.expect(pattern.contains.iter().all(|text| !text.is_empty()), "contains", "an empty text matches all");
    });
    each(&draft.signals, problems, |entry, signal| check_signal(entry, signal, draft));
    each(&draft.tags, problems, |entry, tag| check_tag(entry, tag, draft));
    each(&draft.classes, problems, |entry, class| check_class(entry, class, draft));
    each(&draft.drill_downs, problems, |entry, drill_down| {
        let branch = drill_down.branch.iter().map(|branch| &branch.tag);
        entry.refers("tag", drill_down.when.iter().chain(branch), &draft.tags);
    });
    each(&draft.specialists, problems, |entry, specialist| entry.refers("tag", &specialist.when, &draft.tags));
    each(&draft.guards, problems, |entry, guard| check_guard(entry, guard, draft));
}

fn check_signal(entry: &mut Entry, signal: &Signal, draft: &Draft) {
    let inputs = [signal.expr.is_some(), signal.records.is_some(), signal.every_metric];
    entry.expect(inputs.iter().filter(|set| **set).count() == 1, "", "a signal needs either `expr` or `records`");
    entry.refers("signal", &signal.peer_group, &draft.signals);
    if let Some(measure) = &signal.records {
        check_measure(entry, measure, &signal.by, draft);
    }
}

fn check_measure(entry: &mut Entry, measure: &Measure, by: &str, draft: &Draft) {
    let Some((keys, numbers)) = vocabulary(measure.from) else {
        return entry.expect(false, "from", "`from` must be logs, slow_query, topsql or events");
    };
    entry.one_of("record key", by, keys);
    for number in measure.field.iter().chain(&measure.per).chain(measure.at_least.keys()) {
        // A slow log's fields are an open set, so only a near miss of a known one is a mistake.
        if measure.from != Source::SlowQuery || numbers.iter().any(|known| strsim::osa_distance(number, known) <= 1) {
            entry.one_of("number", number, numbers);
        }
    }
    if measure.from == Source::Logs {
        entry.refers("pattern", &measure.named, &draft.patterns);
    }
    let has_number = measure.take == Take::Count || measure.field.is_some() || measure.from == Source::Logs;
    entry.expect(has_number, "take", "this `take` needs a `field`");
    let fits = (1..=LONGEST_WINDOW).contains(&(measure.window.as_secs() * 1000));
    entry.expect(fits, "window", "`window` must be from 1s to 1h");
}

fn check_tag(entry: &mut Entry, tag: &Tag, draft: &Draft) {
    entry.expect(tag.when.is_empty() == tag.fact.is_some(), "", "a tag needs either `when` or `fact`");
    entry.refers("signal", tag.when.iter().map(|condition| &condition.signal), &draft.signals);
    entry.refers("tag", &tag.with, &draft.tags);
    for companion in &tag.with {
        let is_accompanied =
            draft.tags.get(companion).and_then(|own| own.1.as_ref()).is_some_and(|own| !own.with.is_empty());
        entry.expect(
            !is_accompanied,
            companion,
            &format!("`{companion}` has a `with` of its own, so it cannot be one"),
        );
    }
    tag.when.iter().for_each(|condition| check_condition(entry, condition));
    for variant in tag.variants.ids() {
        entry.expect(!draft.tags.contains_key(variant), variant, &format!("`{variant}` is already a tag"));
    }
    for pattern in tag.excuses.iter().flat_map(|excuse| excuse.tags.iter().chain(&excuse.anywhere)) {
        let wildcard = WildMatch::new(pattern);
        if !draft.tags.keys().any(|id| wildcard.matches(id)) {
            entry.one_of("tag", pattern, draft.tags.keys());
        }
    }
}

fn check_condition(entry: &mut Entry, condition: &Condition) {
    let bases = [condition.above.is_some(), condition.below.is_some(), condition.compare.is_some()];
    let has_one = bases.iter().filter(|set| **set).count() == 1;
    entry.expect(has_one, &condition.signal, "a condition needs one of `above`, `below` and `compare`");
    let ratio_fits = condition.ratio.is_none_or(|ratio| ratio >= 1.0);
    entry.expect(ratio_fits, "ratio", "`ratio` is the larger value over the smaller, so at least 1");
    entry.expect(condition.hold != Some(0), "hold", "`hold` must be at least 1");
}

fn check_class(entry: &mut Entry, class: &Class, draft: &Draft) {
    entry.expect(!class.requires.is_empty(), "requires", "a class needs at least one requirement");
    for requirement in class.requires.iter().chain(&class.supports) {
        entry.refers("tag", requirement.tags(), &draft.tags);
        entry.expect(requirement.weight > 0.0, "weight", "`weight` must be above 0");
    }
    let only_open = class.requires.iter().all(|requirement| requirement.met_when == MetWhen::Open);
    entry.expect(only_open, "met_when", "`met_when` belongs under `supports`");
    entry.refers("tag", &class.against, &draft.tags);
    // The path is written to by `skill export`, so it must stay inside the folder.
    let page = class.skill.as_ref().map(|path| path.strip_prefix("diagnoses/").and_then(|own| own.strip_suffix(".md")));
    let is_plain = |name: &str| !name.is_empty() && name.chars().all(|own| own.is_alphanumeric() || "-_".contains(own));
    entry.expect(
        page.is_none_or(|name| name.is_some_and(is_plain)),
        "skill",
        "write `skill` like diagnoses/my-class.md",
    );
}

fn check_guard(entry: &mut Entry, guard: &Guard, draft: &Draft) {
    entry.refers("class", guard.classes.iter().chain(&guard.implied_by), &draft.classes);
    entry.refers("tag", &guard.unless_tags, &draft.tags);
    for claim in &guard.claims {
        match Guard::wording(claim) {
            Ok(wording) => entry.expect(!wording.is_match(""), "claims", &format!("`{claim}` matches any text")),
            Err(error) => entry.expect(false, "claims", &format!("`{claim}` is no regular expression: {error}")),
        }
    }
}

//! The JSON form in which any kind of record that a catalogue declares can be sent: `{"record": "KIND", ...}`.

use sigtag_proto::{Labels, Reason, Record, Rejection, Sink, Source};

use crate::dialect::Context;
use crate::json::{self, Json};
use crate::origin;
use crate::redact::{MAX_LABELS, MAX_NUMBERS, is_key};
use crate::rejection::{malformed, not_one_of};

pub fn record(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    object.get("record").map(|kind| {
        let source = declared_source(&kind.text(), &context.options.sources)?;
        of_source(object, source, context, sink).map_err(|rejection| rejection.of(source))
    })
}

fn of_source(object: Json<'_>, source: Source, context: &Context, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let [time, timestamp, name, subject, variant, peer, numbers, labels, text] =
        object.pick(["time", "timestamp", "name", "subject", "variant", "peer", "numbers", "labels", "text"]);
    let at = json::time(time.or(timestamp), "time", &context.options.zone)?;
    let record = Record {
        name: json::string(name),
        subject: json::string(subject),
        variant: json::string(variant),
        peer: json::string(peer),
        numbers: members(numbers, "numbers", MAX_NUMBERS)?.map(number).collect::<Result<_, _>>()?,
        // A flag is set by any value, so `false` must leave it out.
        labels: Labels::new(
            members(labels, "labels", MAX_LABELS)?
                .filter(|(_, value)| value.raw() != "false")
                .map(|(key, value)| (key, value.text())),
        ),
        excerpt: json::string(text),
        ..Record::new(source)
    };
    sink.record(&origin::of_fields(object, context), at, record.into());
    Ok(())
}

pub fn declared_source(kind: &str, sources: &[Source]) -> Result<Source, Rejection> {
    let declared = || sources.iter().filter(|source| matches!(source, Source::Declared(_)));
    match declared().find(|source| source.as_str().eq_ignore_ascii_case(kind)) {
        Some(source) => Ok(*source),
        None if declared().next().is_some() => Err(not_one_of("record", declared())),
        None => {
            Err(Rejection::new(Reason::BadValue, "`record` names a kind of record, and the catalogue declares none"))
        }
    }
}

/// The members of the object under `key`, if there is one.
fn members<'a>(
    object: Option<Json<'a>>,
    key: &str,
    limit: usize,
) -> Result<impl Iterator<Item = (&'a str, Json<'a>)>, Rejection> {
    let members = move || object.into_iter().flat_map(Json::members);
    if object.is_some_and(|object| !object.is_object())
        || members().any(|(_, value)| value.is_object() || value.is_array())
    {
        return Err(malformed(format_args!("`{key}` must be an object whose values are no lists or objects")));
    }
    if members().count() > limit {
        let cause = format_args!("`{key}` has more than the limit of {limit} members");
        return Err(Rejection::new(Reason::OverLimit, cause));
    }
    if !members().all(|(name, _)| is_key(name)) {
        let cause = format_args!("the names in `{key}` must have only letters and underscores, perhaps before `_p90`");
        return Err(Rejection::new(Reason::BadValue, cause));
    }
    Ok(members())
}

fn number<'a>((name, value): (&'a str, Json<'_>)) -> Result<(&'a str, f64), Rejection> {
    let number =
        value.number().ok_or_else(|| Rejection::new(Reason::BadValue, "`numbers` must hold finite numbers"))?;
    Ok((name, number))
}

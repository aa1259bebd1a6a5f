//! The activity feed of TiDB Cloud and Clinic.

use sigtag_formats::dialect::Context;
use sigtag_formats::json::{self, Json, each};
use sigtag_formats::origin;
use sigtag_proto::{Origin, Record, Rejection, Sink};

pub fn feed(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    let activities = object.get("activities")?;
    let origin = origin::of_fields(object, context);
    each(activities, sink, |item, sink| activity(item, &origin, context, sink));
    Some(Ok(()))
}

pub fn single(object: Json<'_>, context: &Context, sink: &mut dyn Sink) -> Option<Result<(), Rejection>> {
    object.get("calibration_time")?;
    Some(activity(object, &origin::of_fields(object, context), context, sink))
}

/// An activity's payload names people, so it is left behind.
fn activity(object: Json<'_>, origin: &Origin, context: &Context, sink: &mut dyn Sink) -> Result<(), Rejection> {
    let [time, kind, title] = object.pick(["calibration_time", "name", "display_name"]);
    let at = json::time(time, "calibration_time", &context.options.zone)?;
    sink.record(origin, at, Record::event(json::name(kind, "name")?, json::string(title)).into());
    Ok(())
}

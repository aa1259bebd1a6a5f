//! Reads the members that many kinds of object have: texts, names, times and lists.

use jiff::tz::TimeZone;
use sigtag_proto::{Millis, Reason, Rejection, Sink};

use super::tape::Json;
use crate::redact;
use crate::rejection::malformed;

/// The text of a value that may be absent.
#[inline]
pub fn string<T: for<'a> From<std::borrow::Cow<'a, str>> + Default>(value: Option<Json<'_>>) -> T {
    value.map(|value| value.text().into()).unwrap_or_default()
}

/// The name in the member called `key`, in snake case.
pub fn name(value: Option<Json<'_>>, key: &str) -> Result<String, Rejection> {
    let name = value.map(|value| redact::given_name(&value.text())).filter(|name| !name.is_empty());
    name.ok_or_else(|| malformed(format_args!("`{key}` must be a name with ASCII letters or digits")))
}

/// The time in the member called `key`.
#[inline]
pub fn time(value: Option<Json<'_>>, key: &str, zone: &TimeZone) -> Result<Millis, Rejection> {
    let value = value.ok_or_else(|| Rejection::new(Reason::BadTime, format_args!("`{key}` is missing")))?;
    crate::time::field(&value.text(), key, zone)
}

/// Reads every item of a list. A bad one is rejected with its position and costs no other.
pub fn each<'a>(
    list: Json<'a>,
    sink: &mut dyn Sink,
    mut read: impl FnMut(Json<'a>, &mut dyn Sink) -> Result<(), Rejection>,
) {
    for (index, item) in list.items().enumerate() {
        if let Err(rejection) = read(item, sink) {
            sink.reject(Rejection { cause: format!("item {}: {rejection}", index + 1), ..rejection });
        }
    }
}

//! The attributes of resources, points and log records.

use std::borrow::Cow;

use sigtag_proto::Rejection;

use super::reader::{Reader, Schema};
use crate::limits::Limits;
use crate::metrics::{Identity, Pairs};

/// The process or container that some data is about.
pub struct Resource<'a> {
    /// Its attributes as labels, with `job` and `instance`.
    pub pairs: Pairs<'a>,
    pub identity: Identity,
}

impl<'a> Resource<'a> {
    /// Reads the resource of a `ResourceMetrics` or `ResourceLogs`.
    pub fn of<R: Reader<'a>>(holder: R, limits: &Limits) -> Result<Self, Rejection> {
        let (mut pairs, mut identity) = (Pairs::new(limits), Identity::new(b'o'));
        if let Some(mut resource) = holder.first("resource", 1) {
            resource.fields(&[("attributes", 1)], |_, attribute| {
                let attribute = attribute.take()?;
                identity = identity.with(attribute.raw());
                push_attribute(&mut pairs, attribute)
            })?;
        }
        // Prometheus's names, as its own OTLP receiver derives them.
        let job = match (pairs.get("job"), pairs.get("service_namespace"), pairs.get("service_name")) {
            (None, Some(namespace), Some(name)) => Some(format!("{namespace}/{name}")),
            (None, None, name) => name.map(str::to_owned),
            _ => None,
        };
        let instance = ["instance", "k8s_pod_name", "service_instance_id"].iter().find_map(|name| pairs.get(name));
        let instance = instance.map(str::to_owned);
        pairs.remove(&["service_namespace", "service_name", "service_instance_id"]);
        for (name, value) in [("job", job), ("instance", instance)] {
            value.map_or(Ok(()), |value| pairs.push(name, value))?;
        }
        Ok(Self { pairs, identity })
    }
}

pub fn push_attribute<'a, R: Reader<'a>>(pairs: &mut Pairs<'a>, attribute: R) -> Result<(), Rejection> {
    let (key, value) = key_value(attribute)?;
    pairs.push(prometheus_name(key), value)
}

pub fn key_value<'a, R: Reader<'a>>(mut attribute: R) -> Result<(Cow<'a, str>, Cow<'a, str>), Rejection> {
    let (mut key, mut text) = Default::default();
    attribute.fields(&[("key", 1), ("value", 2)], |number, value| match number {
        1 => value.text().map(|found| key = found),
        _ => any_value(value).map(|found| text = found),
    })?;
    Ok((key, text))
}

/// An `AnyValue` as text. Lists, maps and bytes are empty.
pub fn any_value<'a, R: Reader<'a>>(any: &mut R) -> Result<Cow<'a, str>, Rejection> {
    const ANY_VALUE: Schema = &[("stringValue", 1), ("boolValue", 2), ("intValue", 3), ("doubleValue", 4)];
    let mut text = Cow::Borrowed("");
    any.fields(ANY_VALUE, |number, value| {
        text = match number {
            1 => value.text()?,
            2 => (value.integer()? != 0).to_string().into(),
            3 => value.integer()?.to_string().into(),
            _ => value.double()?.to_string().into(),
        };
        Ok(())
    })?;
    Ok(text)
}

/// `k8s.pod.name` is `k8s_pod_name`.
pub fn prometheus_name(name: Cow<'_, str>) -> Cow<'_, str> {
    let is_foreign = |letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | ':');
    if name.contains(is_foreign) { name.replace(is_foreign, "_").into() } else { name }
}

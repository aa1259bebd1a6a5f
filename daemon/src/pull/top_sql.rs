//! The TopSQL API of ng-monitoring: a list of instances, then a summary for each.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;
use sigtag_proto::Outcome;

use super::client::{Client, RequestError, RetryClass};
use super::records::{Nanos, Page, Protocol, seconds};
use super::status::PollOutcome;

/// The server adds up the statements after these as "others".
const TOP: &str = "30";

pub struct TopSql {
    /// The path before `/instances` and `/summary`.
    pub path: &'static str,
    pub step_seconds: i64,
}

#[derive(Deserialize)]
struct TopSqlResponse<T> {
    /// Null when there is nothing, but never absent.
    #[serde(deserialize_with = "Option::deserialize", bound = "T: Deserialize<'de>")]
    data: Option<T>,
}

#[derive(Deserialize)]
struct Instance {
    instance: String,
    instance_type: String,
}

impl TopSql {
    fn ask<T: DeserializeOwned>(
        &self,
        client: &Client,
        what: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Option<T>, RequestError> {
        let body = client.get(&format!("{}/{what}", self.path), parameters)?;
        serde_json::from_slice::<TopSqlResponse<T>>(&body)
            .map(|answer| answer.data)
            .map_err(|error| client.unreadable(error))
    }
}

impl Protocol for TopSql {
    fn read(&self, client: &Client, from: Nanos, to: Nanos) -> Result<Page, RequestError> {
        // Both ends count, and a point sums the window that ends with it.
        let [after, last] = [from, to].map(seconds);
        let (start, end, window) = ((after + 1).to_string(), last.to_string(), format!("{}s", self.step_seconds));
        let range = [("start", start.as_str()), ("end", &end)];
        let mut page = Page { documents: Vec::new(), next: to, outcome: PollOutcome::OK };
        let mut failed = None;
        for Instance { instance, instance_type } in self.ask::<Vec<_>>(client, "instances", &range)?.unwrap_or_default()
        {
            let selection =
                [("instance", instance.as_str()), ("instance_type", &instance_type), ("top", TOP), ("window", &window)];
            match self.ask::<Box<RawValue>>(client, "summary", &[&range[..], &selection].concat()) {
                Ok(data) => {
                    let (instance, kind, seconds) = (json!(instance), json!(instance_type), last - after);
                    let data = data.as_ref().map_or("[]", |data| data.get());
                    let named = format!(
                        r#"{{"instance":{instance},"instance_type":{kind},"range_seconds":{seconds},"data":{data}}}"#
                    );
                    page.documents.push(named.into());
                }
                Err(failure) if failure.retry == RetryClass::Server => return Err(failure),
                Err(failure) => failed = Some(failure),
            }
        }
        match failed {
            Some(failure) if page.documents.is_empty() => Err(failure),
            Some(failure) => Ok(Page { outcome: PollOutcome::of(Outcome::Partial, &failure), ..page }),
            None => Ok(page),
        }
    }
}

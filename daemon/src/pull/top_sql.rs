//! The TopSQL API of ng-monitoring: a list of instances, then a summary for each.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use sigtag_proto::Outcome;

use super::client::RetryClass;
use super::records::{Page, Protocol, seconds};
use super::status::PollOutcome;

/// The server adds up the statements after these as "others".
const TOP: &str = "30";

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

/// `path` is what comes before `/instances` and `/summary`.
pub fn protocol(path: &'static str, step_seconds: i64) -> Protocol {
    Box::new(move |client, span| {
        // Both ends count, and a point sums the window that ends with it.
        let [after, last] = [span.start, span.end].map(seconds);
        let (start, end, window) = ((after + 1).to_string(), last.to_string(), format!("{step_seconds}s"));
        let range = [("start", start.as_str()), ("end", &end)];
        let instances: TopSqlResponse<Vec<_>> = client.get_json(&format!("{path}/instances"), &range)?;
        let (mut documents, mut failed) = (Vec::new(), None);
        for Instance { instance, instance_type } in instances.data.unwrap_or_default() {
            let node = [("instance", instance.as_str()), ("instance_type", &instance_type)];
            let parameters = [range, node, [("top", TOP), ("window", &window)]].concat();
            match client.get_json::<TopSqlResponse<Box<RawValue>>>(&format!("{path}/summary"), &parameters) {
                Ok(summary) => {
                    let (instance, kind, seconds) = (json!(instance), json!(instance_type), last - after);
                    let data = summary.data.as_ref().map_or("[]", |data| data.get());
                    let named = format!(
                        r#"{{"instance":{instance},"instance_type":{kind},"range_seconds":{seconds},"data":{data}}}"#
                    );
                    documents.push(named.into());
                }
                Err(failure) if failure.retry == RetryClass::Server => return Err(failure),
                Err(failure) => failed = Some(failure),
            }
        }
        let outcome = match failed {
            Some(failure) if documents.is_empty() => return Err(failure),
            Some(failure) => PollOutcome::of(Outcome::Partial, &failure),
            None => PollOutcome::OK,
        };
        Ok(Page { documents, next: span.end, outcome, overlaps: false })
    })
}

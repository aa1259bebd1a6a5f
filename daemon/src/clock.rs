//! The wall clock.

use sigtag_proto::Timestamp;

pub fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}

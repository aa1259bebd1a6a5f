//! Where the daemon and its commands meet.

use std::net::IpAddr;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7411";

/// Whether `name`, a host without its port, can only be this machine.
pub fn is_loopback_name(name: &str) -> bool {
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

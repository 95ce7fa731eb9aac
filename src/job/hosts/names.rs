//! The forms of a host's name.

use std::net::IpAddr;

/// A name up to its first dot; an address is left whole.
pub fn short_name(name: &str) -> &str {
    if name.parse::<IpAddr>().is_ok() { name } else { name.split('.').next().unwrap_or(name) }
}

/// Equal for the names that launchers take for one host.
pub fn host_key(name: &str) -> String {
    short_name(name).to_lowercase()
}

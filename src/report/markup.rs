//! What XML and HTML have in common.

use std::time::{Duration, UNIX_EPOCH};

use crate::base::text::printable;

/// One line that stays text in an element or in a quoted attribute.
pub fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// "2031-01-02T03:04:05", in UTC.
pub fn timestamp(seconds: u64) -> String {
    const END_OF_YEAR_9999: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_YEAR_9999));
    humantime::format_rfc3339_seconds(time).to_string().replace('Z', "")
}

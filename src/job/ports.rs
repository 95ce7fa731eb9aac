//! A range of TCP ports.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Inclusive. `ANY` leaves the choice to the kernel, as most launchers do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortRange {
    pub low: u16,
    pub high: u16,
}

impl PortRange {
    pub const ANY: Self = Self { low: 0, high: 0 };

    pub fn single(port: u16) -> Self {
        Self { low: port, high: port }
    }

    pub fn size(self) -> u32 {
        u32::from(self.high - self.low) + 1
    }
}

impl FromStr for PortRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (low, high) = text.split_once(['-', ':']).unwrap_or((text, text));
        match (low.trim().parse(), high.trim().parse()) {
            (Ok(low), Ok(high)) if 0 < low && low <= high => Ok(Self { low, high }),
            _ => Err(format!("`{text}` is not a port or a range such as 20000-20199")),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => out.write_str("any free port"),
            Self { low, high } if low == high => write!(out, "{low}"),
            Self { low, high } => write!(out, "{low}-{high}"),
        }
    }
}

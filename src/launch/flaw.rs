//! Settings under which a launch cannot work.

use crate::job::{Assignment, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Daemons,
    Ranks,
}

/// A setting that names an interface.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    pub variable: &'static str,
    pub layer: Layer,
    /// Otherwise a host without the interface falls back to its own choice.
    pub is_binding: bool,
}

#[derive(Clone, Debug)]
pub enum Flaw {
    /// A list of components that cannot be used. An assignment with no value drops the setting.
    BadComponent {
        summary: String,
        mended: Assignment,
    },
    /// A list of transports that leaves out the one by which a rank reaches itself, mended.
    MissingSelf(Assignment),
    /// A choice of interfaces under which other hosts would be given a loopback address, mended.
    OffersLoopback(Assignment),
    /// A setting that the ranks refuse beside the address that the launcher gives them.
    SecondAddress(&'static str),
    /// Two lists of interfaces that may not both be set.
    Conflict {
        include: &'static str,
        exclude: &'static str,
        layer: Layer,
    },
    /// A range of ports that the launcher cannot read, mended.
    UnreadablePorts(Assignment),
    AbsentInterface(Pin),
}

impl Flaw {
    pub fn variable(&self) -> &'static str {
        match self {
            Self::BadComponent { mended, .. }
            | Self::MissingSelf(mended)
            | Self::OffersLoopback(mended)
            | Self::UnreadablePorts(mended) => mended.name,
            Self::SecondAddress(variable)
            | Self::Conflict { exclude: variable, .. }
            | Self::AbsentInterface(Pin { variable, .. }) => variable,
        }
    }

    /// If the setting, which names one interface, names loopback.
    pub(super) fn pinned_to_loopback(settings: &Settings, variable: &'static str) -> Option<Self> {
        (settings.get(variable) == Some("lo")).then(|| Self::OffersLoopback(Assignment::unset(variable)))
    }
}

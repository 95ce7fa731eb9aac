//! What a declared check read on one host, and the facts that it can ask for by name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The check does not apply to this host, or was not made there.
    #[default]
    Skipped,
    Absent,
    Seen(Vec<Value>),
    Exited {
        status: i32,
        /// The first line that it printed, if it failed.
        said: String,
        values: Vec<Value>,
    },
    Unreadable(String),
    CutOff(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Value {
    /// Which of several files or devices.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    pub text: String,
    /// One for each of the texts and patterns that the check seeks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// The version of glibc.
    Libc,
    /// The architecture and its vector extensions.
    InstructionSet,
    /// The number of processors that are online.
    Cpus,
    /// `synchronised` or `not synchronised`, as the kernel has it.
    Clock,
    /// The names of the processes that keep a core busy.
    BusyProcesses,
    /// The share of the last minute for which every process waited for memory.
    MemoryStall,
    /// The speed of the fastest physical network link.
    LinkSpeed,
    /// The rate of each active InfiniBand or RoCE port.
    FabricRates,
}

impl Fact {
    pub fn words(self) -> &'static str {
        match self {
            Self::Libc => "the version of glibc",
            Self::InstructionSet => "the instruction set",
            Self::Cpus => "the number of processors",
            Self::Clock => "the clock's state",
            Self::BusyProcesses => "a busy process",
            Self::MemoryStall => "the time spent waiting for memory",
            Self::LinkSpeed => "the fastest link's speed",
            Self::FabricRates => "an active fabric port's rate",
        }
    }
}

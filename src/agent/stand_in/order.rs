//! What a stand-in is told, and what it reports. The order travels on the launch line, and the reports in its output.

use serde::{Deserialize, Serialize};

use crate::base::text::hex;
use crate::facts::{Linked, RankStage, Trouble};

/// The word after the binary's name that makes it a stand-in.
pub const COMMAND: &str = "stand-in";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub task: Task,
    /// A rank ends itself after this long, even on a host that can no longer be reached.
    pub seconds: u32,
    /// The job's messages are PyTorch's, and not MPI's.
    #[serde(default)]
    pub is_torch: bool,
    /// The MPI library to load, where the ranks have no program to look at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// Where the launch line has the program sought, ahead of `PATH`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program_path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Only say where this rank has landed.
    Start,
    Exchange {
        /// How long each rank waits between MPI_Init and its first message.
        pause_seconds: u32,
        /// A job that is too large for all pairs also tries these pairs of hosts, each given by its `host_number`.
        doubted: Vec<[u32; 2]>,
    },
    Spawn {
        children: usize,
        info: Vec<(String, String)>,
        /// The children's command.
        words: Vec<String>,
    },
    AnswerParent,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Started(Box<Wiring>),
    Linked(Linked),
    Importing(String),
    /// It runs a launcher of PyTorch's, whose workers report for themselves.
    StartsWorkers,
    /// What NCCL has said of its networks.
    NcclLog(Vec<String>),
    Reached(RankStage),
    Joined {
        rank: u32,
        size: u32,
    },
    /// The host from which a spawned child has answered.
    Child(String),
    Trouble(Trouble),
}

/// How a rank was started. Only the variables and options that carry ranks and addresses are in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wiring {
    pub host: String,
    /// As its launcher numbers it.
    pub rank: Option<u32>,
    /// The CPUs that it may run on, such as `0-3,8`.
    pub cpus: String,
    /// The name of its parent process.
    pub daemon: String,
    pub variables: Vec<(String, String)>,
    /// Of the daemon's command line.
    pub options: Vec<(String, String)>,
    /// The daemon's TCP connections: the descriptor, and the other end.
    pub sockets: Vec<(u32, std::net::SocketAddr)>,
}

pub fn host_number(hostname: &str) -> u32 {
    crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(hostname.as_bytes())
}

impl Order {
    /// The words that stand before the program. They hold nothing that a launcher, or its shell, could split.
    pub fn words(&self, binary: &str, mark: &str) -> Vec<String> {
        let order = hex(&serde_json::to_vec(self).unwrap_or_default());
        vec![binary.to_owned(), COMMAND.to_owned(), mark.to_owned(), order]
    }

    pub fn read(word: &str) -> Option<Self> {
        let byte = |at: usize| u8::from_str_radix(word.get(at..at + 2)?, 16).ok();
        serde_json::from_slice(&(0..word.len()).step_by(2).map(byte).collect::<Option<Vec<u8>>>()?).ok()
    }
}

/// What stands before each report of one stand-in.
pub fn prefix(mark: &str, process: &str) -> String {
    format!("{mark}@{process} ")
}

/// The stand-in that wrote this line, and its report. A launcher may have put a label before it.
pub fn report_in<'a>(line: &'a str, mark: &str) -> Option<(&'a str, Option<Report>)> {
    let (process, json) = line.split_once(&format!("{mark}@"))?.1.split_once(' ')?;
    Some((process, serde_json::Deserializer::from_str(json).into_iter().next().and_then(Result::ok)))
}

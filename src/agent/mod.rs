//! The half of clustercheck that runs on each host. It observes, and does not know what is good or bad.

pub mod activity;
pub mod attend;
pub mod command;
pub mod container;
mod core_wait;
pub mod dial;
pub mod digest;
mod executable;
pub mod gate;
mod gpus;
pub mod job;
pub mod launchers;
pub mod listen;
pub mod machine;
mod mounts;
pub mod observe;
pub mod paths;
pub mod pingpong;
mod preload;
pub mod processes;
pub mod python;
pub mod rdma;
pub mod resolve;
mod routes;
pub mod seat;
pub mod security;
mod set_up;
pub mod slurm;
mod sockets;
pub mod ssh_probe;
pub mod stacks;
pub mod stand_in;
pub mod this_machine;
pub mod token;
pub mod topology;
pub mod trace;
pub mod wire;

use std::io::{BufRead, Read, Write};
use std::sync::{OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::process;

/// An agent whose stream neither speaks nor closes has lost its launch host.
const MAX_IDLE_TIME: Duration = Duration::from_secs(30 * 60);

static TAG: OnceLock<String> = OnceLock::new();

pub trait Question: Into<Request> {
    type Answer: Serialize + DeserializeOwned;

    /// The longest that answering may rightly take.
    fn budget(&self) -> Duration;

    fn answer(self) -> Self::Answer;
}

macro_rules! requests {
    ($($($module:ident)::+ => $question:ident),* $(,)?) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request {
            $($question($($module::)+$question)),*
        }

        $(impl From<$($module::)+$question> for Request {
            fn from(question: $($module::)+$question) -> Self {
                Self::$question(question)
            }
        })*

        impl Request {
            fn answer(self) -> serde_json::Result<Vec<u8>> {
                match self {
                    $(Self::$question(question) => serde_json::to_vec(&question.answer())),*
                }
            }
        }
    };
}

requests!(
    activity => Sample,
    attend => OfferStandIn,
    attend => SweepRehearsal,
    attend => WatchRehearsal,
    command => RunAll,
    container => EnterContainer,
    dial => Dial,
    job => WatchJob,
    launchers => AskWhy,
    launchers => FindLaunchers,
    listen => Listen,
    machine => Describe,
    observe => Observe,
    paths => Inspect,
    pingpong => PingPong,
    python => AskPython,
    rdma => CollectDatagrams,
    rdma => OpenRails,
    rdma => SendDatagrams,
    rdma::bench => Converse,
    rdma::bench => Offer,
    resolve => NearMisses,
    resolve => Resolve,
    security => PatchCode,
    slurm => CheckServices,
    slurm => Connect,
    ssh_probe => LoginKit,
    ssh_probe => SendFullSize,
    stacks => TakeStacks,
    token => RemoveTokens,
    topology => DescribeCores,
);

/// Answers questions on stdin until it closes.
pub fn serve(tag: &str) -> Result<()> {
    let (sender, questions) = mpsc::sync_channel(16);
    let own_tag = TAG.get_or_init(|| tag.to_owned());
    // Reading goes on during a long answer, so that a closed stream ends the agent at once.
    start_thread(move || {
        let (mut stdin, mut line) = (std::io::stdin().lock(), String::new());
        while (&mut stdin).take(wire::MAX_FRAME_BYTES as u64).read_line(&mut line).is_ok_and(|length| length > 0) {
            if let Some(json) = wire::question_for(own_tag, &line) {
                let _ = sender.send(serde_json::from_str::<Request>(json));
            }
            line.clear();
        }
        clean_up();
        std::process::exit(0);
    });
    let send = |lines: &[u8]| {
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(lines).and_then(|()| stdout.flush())
    };
    let served = (|| {
        send(&wire::ready(tag))?;
        while let Ok(request) = questions.recv_timeout(MAX_IDLE_TIME) {
            send(&wire::answer(tag, &request?.answer()?))?;
        }
        Ok(())
    })();
    clean_up();
    served
}

/// For a thread without which the answers would be wrong. If there is none to be had, the agent says so and ends.
fn start_thread(work: impl FnOnce() + Clone + Send + 'static) -> JoinHandle<()> {
    process::start_thread(work).unwrap_or_else(|error| {
        let reason = format!("it cannot start a thread (see `ulimit -u` and `ulimit -v`): {error}");
        let _ = std::io::stdout().write_all(&wire::gone(TAG.get().map_or(wire::SOLE, String::as_str), &reason));
        clean_up();
        std::process::exit(1)
    })
}

fn clean_up() {
    process::kill_all_running();
    token::RemoveTokens.answer();
    attend::sweep();
}

/// A small file of `/proc`, `/sys` or `/etc`, trimmed.
pub fn read_small(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).trim().to_owned())
}

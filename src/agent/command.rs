//! Running commands on the agent's host.

use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Question;
use crate::base::process;
use crate::base::process::Output;

const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// Runs each argument list, without a shell, side by side.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunAll {
    pub commands: Vec<Vec<String>>,
    pub limit: Duration,
}

impl Question for RunAll {
    type Answer = Vec<Output>;

    fn budget(&self) -> Duration {
        self.limit * self.commands.len().div_ceil(16) as u32
    }

    fn answer(self) -> Vec<Output> {
        process::map_parallel(&self.commands, |words| {
            let mut command = Command::new(words.first().map_or("", String::as_str));
            command.args(words.iter().skip(1)).env("SSH_ASKPASS_REQUIRE", "never");
            process::run(&mut command, self.limit, MAX_OUTPUT_BYTES)
        })
    }
}

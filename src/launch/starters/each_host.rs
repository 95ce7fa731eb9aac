//! No launcher at all: the user types the same line on every host, or has a tool such as pdsh do so.

use super::Starter;
use crate::job::Assignment;
use crate::job::torch::TorchLauncher;
use crate::launch::forecast::RankHost;
use crate::launch::search::{Search, SearchPath};
use crate::launch::{Ipv6, Logins, Remedy, Setup, StartedBy, Startup};

pub struct EachHost<'a> {
    pub setup: Setup<'a>,
    pub launcher: TorchLauncher,
}

impl Starter for EachHost<'_> {
    fn startup(&self) -> Startup {
        let Setup { job, settings, .. } = self.setup;
        let given = |name| SearchPath {
            forwarded: settings.get(name).filter(|_| self.exports(name)).map(str::to_owned),
            ..SearchPath::default()
        };
        let is_by_hand = self.launcher != TorchLauncher::Deepspeed;
        Startup {
            name: self.launcher.name(),
            logins: Logins {
                are_optional: is_by_hand,
                ..Logins::plain(job, job.allocation.is_none() && !job.is_batch())
            },
            search: Search { path: given("PATH"), library_path: given("LD_LIBRARY_PATH"), ..Search::default() },
            started_by: if is_by_hand { StartedBy::User } else { StartedBy::Launcher },
            needs_working_directory: true,
            ipv6: Ipv6::Yes,
            login_symptom: "the job cannot start there, and the other hosts wait for it",
            ..Startup::plain(job)
        }
    }

    /// DeepSpeed hands on these itself.
    fn exports(&self, variable: &str) -> bool {
        let settings = self.setup.settings;
        let by_deepspeed = self.launcher == TorchLauncher::Deepspeed
            && ["NCCL", "PYTHON", "UCX"].iter().any(|it| variable.starts_with(it));
        by_deepspeed || settings.forwarded.iter().any(|it| it == variable) || settings.cured.contains(&variable)
    }

    fn slots(&self, _: &RankHost) -> Option<u32> {
        Some(1)
    }

    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::Forward(name) => {
                Vec::from_iter(self.setup.settings.get(name).map(|value| Assignment::set(name, value)))
            }
            _ => Vec::new(),
        }
    }
}

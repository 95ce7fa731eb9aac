//! Names, resolved as MPI resolves them: by the host's own C library, through `getent`.

mod near_misses;
mod servers;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::near_misses::NearMisses;
use self::servers::{SERVER_TIMEOUT, question_servers, uses_dns};
use super::Question;
use crate::base::process;
use crate::base::process::Ending;
use crate::facts::{Lookup, Names};

/// Long enough for the resolver's default five seconds on a dead server, and the next server's answer.
const SLOW_LOOKUP: Duration = Duration::from_millis(6500);
const MAX_SINGLE_LOOKUPS: usize = 16;
const NAMES_PER_CALL: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Resolve {
    /// The most needed first: when lookups are slow, only the first few are made.
    pub names: Vec<String>,
    /// Ask no server.
    pub files_only: bool,
    /// Stretches the deadlines on a cluster that is slow all over.
    pub pace: f64,
}

impl Resolve {
    fn quick_limit(&self) -> Duration {
        (Duration::from_millis(600) + Duration::from_millis(10) * self.names.len() as u32).mul_f64(self.pace)
    }

    /// None if it did not finish in time.
    fn look_up(&self, names: &[String], limit: Duration) -> Option<BTreeMap<String, Lookup>> {
        let deadline = Instant::now() + limit;
        let mut lookups = BTreeMap::new();
        for batch in names.chunks(NAMES_PER_CALL) {
            lookups.extend(self.getent("ahostsv4", batch, deadline)?);
        }
        let missing: Vec<String> = names.iter().filter(|&it| lookups[it] == Lookup::NotFound).cloned().collect();
        if !missing.is_empty() {
            lookups.extend(self.getent("ahosts", &missing, deadline).unwrap_or_default());
        }
        Some(lookups)
    }

    fn getent(&self, database: &str, names: &[String], deadline: Instant) -> Option<BTreeMap<String, Lookup>> {
        // getent prints nothing for a name that it cannot find, and not the name that it was asked. So a second call
        // is needed only when the answers cannot be counted off: it puts a numeric marker after each name.
        let ask = |keys: Vec<&str>| {
            let mut command = process::system_tool("getent");
            command.args(self.files_only.then_some("--service=files")).args([database, "--"]).args(keys);
            process::run(&mut command, deadline.saturating_duration_since(Instant::now()), 16 << 20)
        };
        let output = ask(names.iter().map(String::as_str).collect());
        let found = answers(&output.stdout);
        let lookups = match output.ending {
            Ending::TimedOut => return None,
            Ending::Exited(0) if found.len() == names.len() => found,
            Ending::Exited(2) if found.is_empty() => vec![Lookup::NotFound; names.len()],
            Ending::Exited(0 | 2) => {
                let marked = ask(names.iter().flat_map(|name| [name.as_str(), MARKER]).collect());
                (marked.ending != Ending::TimedOut).then(|| between_markers(answers(&marked.stdout)))?
            }
            _ => Vec::new(),
        };
        let lookups = lookups.into_iter().chain(std::iter::repeat(Lookup::Unanswered));
        Some(names.iter().cloned().zip(lookups).collect())
    }
}

/// An address, which resolves to itself, and is no host's.
const MARKER: &str = "127.255.255.254";

/// Only the first line of each answer carries a canonical name.
fn answers(output: &str) -> Vec<Lookup> {
    let mut answers = Vec::new();
    for line in output.lines() {
        let mut fields = line.split_whitespace();
        let Some(Ok(address)) = fields.next().map(str::parse::<IpAddr>) else { continue };
        match (fields.nth(1), answers.last_mut()) {
            (Some(canonical), _) => {
                answers.push(Lookup::Found { addresses: vec![address], canonical: canonical.into() })
            }
            (None, Some(Lookup::Found { addresses, .. })) if !addresses.contains(&address) => addresses.push(address),
            _ => {}
        }
    }
    answers
}

fn between_markers(answers: Vec<Lookup>) -> Vec<Lookup> {
    let is_marker = |lookup: &Lookup| lookup.first() == MARKER.parse().ok();
    let groups = answers.split_inclusive(is_marker).filter(|group| group.last().is_some_and(is_marker));
    groups.map(|group| if group.len() > 1 { group[0].clone() } else { Lookup::NotFound }).collect()
}

impl Question for Resolve {
    type Answer = Names;

    fn budget(&self) -> Duration {
        self.quick_limit() + SLOW_LOOKUP.mul_f64(self.pace) + SERVER_TIMEOUT
    }

    fn answer(self) -> Names {
        let mut slowest_ms = None;
        let mut lookups = self.look_up(&self.names, self.quick_limit()).unwrap_or_else(|| {
            let timed = process::map_parallel(&self.names[..self.names.len().min(MAX_SINGLE_LOOKUPS)], |name| {
                let started = Instant::now();
                let lookup = self.look_up(std::slice::from_ref(name), SLOW_LOOKUP.mul_f64(self.pace));
                (
                    name.clone(),
                    lookup.and_then(|mut it| it.remove(name)).unwrap_or(Lookup::Unanswered),
                    started.elapsed(),
                )
            });
            slowest_ms = timed.iter().map(|(.., elapsed)| elapsed.as_millis() as u64).max();
            timed.into_iter().map(|(name, lookup, _)| (name, lookup)).collect()
        });
        if self.files_only && uses_dns() {
            lookups.values_mut().filter(|it| **it == Lookup::NotFound).for_each(|it| *it = Lookup::Unanswered);
        }
        let failed = lookups.iter().find(|(_, lookup)| lookup.first().is_none()).map(|(name, _)| name);
        let doubtful = failed.or(slowest_ms.and(self.names.first())).filter(|_| !self.files_only);
        let servers = doubtful.map(|name| question_servers(name)).unwrap_or_default();
        if slowest_ms.is_some() && !servers.is_empty() && servers.iter().all(|server| server.answered_ms.is_none()) {
            // These are waiting for servers that will never answer.
            lookups.values_mut().filter(|it| **it == Lookup::Unanswered).for_each(|it| *it = Lookup::NotFound);
        }
        let file_denied =
            std::fs::File::open("/etc/hosts").is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
        Names { asked: lookups.len(), lookups, slowest_ms, servers, file_denied }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_name_does_not_shift_the_answers() {
        let names = ["no-such-host.invalid", "localhost", "nor-this.invalid"].map(String::from).to_vec();
        let lookups = Resolve { names, files_only: true, pace: 20.0 }.answer().lookups;
        assert_eq!(lookups["no-such-host.invalid"].first(), None);
        assert_eq!(lookups["localhost"].first(), "127.0.0.1".parse().ok());
        assert_eq!(lookups["nor-this.invalid"].first(), None);
    }
}

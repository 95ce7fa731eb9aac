//! Guessing the name that was meant.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Resolve;
use crate::agent::{Question, read_small};

/// For each name that does not resolve, finds a similar one that does and is not yet listed.
#[derive(Clone, Serialize, Deserialize)]
pub struct NearMisses {
    pub unresolvable: Vec<String>,
    pub listed: Vec<String>,
}

impl Question for NearMisses {
    type Answer = BTreeMap<String, String>;

    fn budget(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn answer(self) -> Self::Answer {
        let hosts_file = read_small("/etc/hosts").unwrap_or_default();
        let known =
            hosts_file.lines().flat_map(|line| line.split('#').next().unwrap_or(line).split_whitespace().skip(1));
        let mut candidates: BTreeSet<String> = known.map(str::to_owned).collect();
        // DNS cannot be listed, so try the number of each bad name in the pattern of its neighbours.
        let number = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
        let siblings = self.listed.iter().filter(|name| !self.unresolvable.contains(name) && !number(name).is_empty());
        let guesses: BTreeSet<String> = siblings
            .take(2)
            .flat_map(|sibling| {
                self.unresolvable.iter().map(|name| sibling.replacen(&number(sibling), &number(name), 1))
            })
            .collect();
        let resolve = Resolve { names: guesses.into_iter().collect(), files_only: false, pace: 1.0 };
        let guessed = resolve.look_up(&resolve.names, self.budget()).unwrap_or_default();
        candidates.extend(guessed.into_iter().filter(|(_, lookup)| lookup.first().is_some()).map(|(name, _)| name));
        for name in &self.listed {
            candidates.remove(name);
        }
        let nearest = |name: &String| {
            let distances = candidates.iter().map(|other| (strsim::damerau_levenshtein(name, other), other));
            // Another number is another machine, not a misspelling.
            let close = distances
                .filter(|(distance, other)| *distance <= 2 && number(other).parse::<u64>() == number(name).parse());
            Some((name.clone(), close.min()?.1.clone()))
        };
        self.unresolvable.iter().filter_map(nearest).collect()
    }
}

//! Choosing hosts by name: `node[1-4]`, `gpu*`, or a list of such.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text::{suggestion, wildcard_matches};
use crate::base::yaml::Words;
use crate::job::hosts::{HostList, short_name};

/// A range can hold thousands of names, all misspelt alike.
const MAX_COMPARED: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Words", into = "Words")]
pub struct Selector {
    written: Words,
    names: HashSet<String>,
    wildcards: Vec<String>,
}

impl TryFrom<Words> for Selector {
    type Error = String;

    fn try_from(written: Words) -> Result<Self, String> {
        let (mut names, mut wildcards) = (HashSet::new(), Vec::new());
        let list = written.0.join(",").to_lowercase();
        let mut depth = 0;
        let parts = list.split(|c: char| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth == 0 && (c == ',' || c.is_whitespace())
        });
        for part in parts.filter(|part| !part.is_empty()) {
            if part.contains('*') && !part.contains('[') {
                wildcards.push(part.to_owned());
            } else {
                let hosts = HostList::from_argument(part).map_err(|error| format!("hosts: {error:#}"))?.hosts;
                names.extend(hosts.into_iter().map(|host| host.name));
            }
        }
        match names.is_empty() && wildcards.is_empty() {
            true => Err("`hosts` names no host; leave it out to mean all".to_owned()),
            false => Ok(Self { written, names, wildcards }),
        }
    }
}

impl From<Selector> for Words {
    fn from(selector: Selector) -> Self {
        selector.written
    }
}

impl Selector {
    pub fn holds(&self, host: &str) -> bool {
        let host = host.to_lowercase();
        let is_named =
            |name: &str| self.names.contains(name) || self.wildcards.iter().any(|it| wildcard_matches(it, name));
        is_named(&host) || is_named(short_name(&host))
    }

    /// Words such as "; did you mean `node1`?", if one of `hosts` is near to a name here.
    pub fn suggestion<'a>(&self, hosts: impl Iterator<Item = &'a str> + Clone) -> String {
        let mut names = Vec::from_iter(self.names.iter().chain(&self.wildcards));
        names.sort();
        let mut hints = names.into_iter().take(MAX_COMPARED).map(|name| suggestion(name, hosts.clone()));
        hints.find(|hint| !hint.is_empty()).unwrap_or_default()
    }

    pub fn written(&self) -> String {
        self.written.0.join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_wildcards_case_and_domains() {
        let selector = Selector::try_from(Words(vec!["node[1-2,7], GPU*a".to_owned()])).unwrap();
        let held = ["Node7", "node2.example.org", "gpu01a", "node3", "gpu01b"].map(|host| selector.holds(host));
        assert_eq!(held, [true, true, true, false, false]);
    }
}

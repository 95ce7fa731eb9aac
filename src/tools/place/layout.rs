//! A layout as the user types it, and the host of each rank under it.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use crate::base::text::count;

pub const MAX_RANKS: u32 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Even,
    Cyclic,
    Cores,
    /// Counts for the first hosts, and with `rest`, for the last.
    Counts {
        first: Vec<u32>,
        after_rest: Option<Vec<u32>>,
    },
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        match text.as_str() {
            "even" => return Ok(Self::Even),
            "cyclic" => return Ok(Self::Cyclic),
            "cores" => return Ok(Self::Cores),
            _ => {}
        }
        let (mut first, mut after_rest) = (Vec::new(), None::<Vec<u32>>);
        for item in text.split([',', ';', ' ']).filter(|item| !item.is_empty()) {
            match (item, item.parse().ok().filter(|&ranks| ranks <= MAX_RANKS)) {
                ("rest", _) if after_rest.is_none() => after_rest = Some(Vec::new()),
                ("rest", _) => return Err("`rest` may stand only once".to_owned()),
                (_, Some(ranks)) => after_rest.as_mut().unwrap_or(&mut first).push(ranks),
                (_, None) => {
                    return Err(format!(
                        "expected even, cyclic, cores, or counts up to {MAX_RANKS} such as 1,3,3 or 1,rest"
                    ));
                }
            }
        }
        Ok(Self::Counts { first, after_rest })
    }
}

impl Layout {
    /// The fewest hosts that it can be laid over.
    pub fn least_hosts(&self, ranks: Option<u32>) -> usize {
        let Self::Counts { first, after_rest } = self else { return 1 };
        let last = after_rest.as_deref().unwrap_or_default();
        let fixed: u64 = first.iter().chain(last).map(|&it| u64::from(it)).sum();
        first.len() + last.len() + usize::from(after_rest.is_some() && ranks.is_some_and(|it| u64::from(it) > fixed))
    }

    /// The ranks on each host. There are at least `least_hosts` weights, which count only for `cores`.
    pub fn counts(&self, ranks: Option<u32>, weights: &[u32]) -> Result<Vec<u32>> {
        let (hosts, total) = (weights.len(), || ranks.context("this layout needs -n, the number of ranks"));
        let Self::Counts { first, after_rest } = self else {
            return Ok(if *self == Self::Cores { in_proportion(total()?, weights) } else { evenly(total()?, hosts) });
        };
        let last = after_rest.as_deref().unwrap_or_default();
        let fixed: u64 = first.iter().chain(last).map(|&it| u64::from(it)).sum();
        let wanted = if after_rest.is_some() { u64::from(total()?) } else { ranks.map_or(fixed, u64::from) };
        let fits = if after_rest.is_some() { fixed <= wanted } else { fixed == wanted };
        ensure!(fits, "the layout's counts add up to {}, but -n is {wanted}", count(fixed as usize, "rank"));
        ensure!((1..=MAX_RANKS.into()).contains(&wanted), "a layout takes from 1 to {MAX_RANKS} ranks");
        Ok([first, &evenly((wanted - fixed) as u32, hosts - first.len() - last.len())[..], last].concat())
    }

    /// For each rank, the index of its host.
    pub fn hosts_of_ranks(&self, counts: &[u32]) -> Vec<usize> {
        match self {
            Self::Cyclic => (0..counts.len()).cycle().take(counts.iter().sum::<u32>() as usize).collect(),
            _ => {
                counts.iter().enumerate().flat_map(|(host, &ranks)| std::iter::repeat_n(host, ranks as usize)).collect()
            }
        }
    }
}

fn evenly(ranks: u32, hosts: usize) -> Vec<u32> {
    let hosts = hosts as u32;
    (0..hosts).map(|host| ranks / hosts + u32::from(host < ranks % hosts)).collect()
}

/// By largest remainder.
fn in_proportion(ranks: u32, weights: &[u32]) -> Vec<u32> {
    let total = weights.iter().map(|&it| u64::from(it)).sum::<u64>().max(1);
    let scaled = |host: usize| u64::from(ranks) * u64::from(weights[host]);
    let mut counts: Vec<u32> = (0..weights.len()).map(|host| (scaled(host) / total) as u32).collect();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|&host| std::cmp::Reverse(scaled(host) % total));
    let left = ranks - counts.iter().sum::<u32>();
    order.into_iter().take(left as usize).for_each(|host| counts[host] += 1);
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(layout: &str, ranks: Option<u32>, weights: &[u32]) -> Result<Vec<u32>> {
        layout.parse::<Layout>().unwrap().counts(ranks, weights)
    }

    #[test]
    fn each_layout_gives_its_counts() {
        assert_eq!(counts("1,rest", Some(7), &[1; 3]).unwrap(), [1, 3, 3]);
        assert_eq!(counts(" REST, 1", Some(8), &[1; 3]).unwrap(), [4, 3, 1]);
        assert_eq!(counts("1,3", None, &[1; 3]).unwrap(), [1, 3, 0]);
        assert_eq!(counts("even", Some(7), &[1; 3]).unwrap(), [3, 2, 2]);
        assert_eq!(counts("cores", Some(10), &[8, 16, 32]).unwrap(), [1, 3, 6]);
        assert_eq!(Layout::Cyclic.hosts_of_ranks(&[2, 2, 1]), [0, 1, 2, 0, 1]);
    }

    #[test]
    fn counts_must_agree_with_the_ranks() {
        assert!(counts("1,3,3", Some(8), &[1; 3]).is_err());
        assert!(counts("5,rest", Some(4), &[1; 3]).is_err());
        assert!(counts("0", None, &[1]).is_err());
    }
}

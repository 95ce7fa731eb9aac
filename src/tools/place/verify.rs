//! Launching a probe with a recipe, to see whether the ranks land where the map says.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};

use super::recipe::{Map, Recipe};
use crate::agent::stand_in::order::{Task, Wiring};
use crate::base::cpus;
use crate::base::text::count;
use crate::facts::{Observation, Showing};
use crate::job::hosts::host_key;
use crate::job::{Job, Severity};
use crate::launch::rehearsal::Line;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::survey;
use crate::survey::rehearsal::Request;
use crate::tools::{rehearse, trial};

const MAX_EXAMPLES: usize = 4;

/// Empty if they do.
pub fn run(job: &Job, options: &survey::Options, map: &Map, recipe: &Recipe) -> Result<Vec<Finding>> {
    let mut survey = trial::survey(job.clone(), options)?;
    if crate::launch::rehearsal::repeats_failed_login(&survey.snapshot) {
        return Ok(trial::alarms(&survey.snapshot));
    }
    let request = Request { task: Task::Start, patience: rehearse::PATIENCE, shows_wiring: false };
    let performance = survey
        .perform(&request, |_, stage| {
            Ok(Line::written(job, &[recipe.command.clone(), stage.stand_in(Task::Start)].concat()))
        })
        .map_err(|reason| anyhow!("the layout could not be tried: {reason}"))?;
    if performance.rehearsal.showing() != Showing::Passed {
        survey.snapshot.rehearsal = Observation::Seen(performance.rehearsal);
        return Ok(trial::alarms(&survey.snapshot));
    }
    let mut seen = performance.wirings;
    seen.sort_by_key(|wiring| wiring.rank);
    let astray = astray(map, &seen);
    let finding = Finding::new(Severity::Error, Code::PlacementMisplaced, "the ranks do not land as the layout says")
        .seen_all(astray.iter().take(MAX_EXAMPLES).cloned())
        .effect("the job would run, on other hosts or cores than were meant")
        .fix(Fix::advice(
            "look for a setting of the launcher or the scheduler that overrules the file or turns binding off",
        ));
    Ok(Vec::from_iter((!astray.is_empty()).then_some(finding)))
}

fn astray(map: &Map, seen: &[Wiring]) -> Vec<String> {
    let listed: HashMap<String, usize> =
        map.places.iter().enumerate().map(|(at, it)| (host_key(&it.host.name), at)).collect();
    // A host that is listed by an address or an alias is known by the first of its ranks.
    let (mut places, mut names): (HashMap<&str, usize>, HashMap<usize, &str>) = Default::default();
    let mut taken: HashSet<(usize, u32)> = HashSet::new();
    let mut astray = Vec::new();
    if seen.len() != map.hosts_of_ranks.len() {
        astray.push(format!("{} started, not {}", count(seen.len(), "rank"), map.hosts_of_ranks.len()));
    }
    for ((rank, sighting), &wanted) in (0..).zip(seen).zip(&map.hosts_of_ranks) {
        let host = sighting.host.as_str();
        let landed = listed.get(&host_key(host)).copied().unwrap_or_else(|| *places.entry(host).or_insert(wanted));
        if sighting.rank != Some(rank) {
            astray.push(format!("no process is rank {rank}"));
        } else if landed != wanted || *names.entry(wanted).or_insert(host) != host {
            astray.push(format!("rank {rank} ran on {host}, not {}", map.places[wanted].host.name));
        } else if let Some(threads) = map.threads {
            let own = cpus::parse(&sighting.cpus).unwrap_or_default();
            if own.iter().filter(|&&cpu| taken.insert((wanted, cpu))).count() < own.len().max(threads as usize) {
                astray.push(format!("rank {rank} on {host} has CPUs {}, not {threads} of its own", sighting.cpus));
            }
        }
    }
    astray
}

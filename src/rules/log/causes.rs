//! From the messages in a log to its likely causes, in order.

use std::collections::BTreeSet;

use super::lines::Log;
use super::scan::{Sighting, sightings};
use crate::base::text::{count, list, shorten};
use crate::job::Severity;
use crate::job::hosts::fold;
use crate::rules::Code;
use crate::rules::catalog::{Entry, Rank};
use crate::rules::finding::{Confidence, Finding, Fix};

const MAX_VALUES: usize = 5;

/// The likeliest reading of each telling message is an error. Its other readings follow as warnings, and point at
/// the same line.
pub fn causes(log: &str, file_name: &str) -> Vec<Finding> {
    let log = Log::new(log);
    let all = sightings(&log);
    let failures = all.iter().filter(|found| found.message.rank != Rank::Warning);
    // A program's own error counts by its place in the log, but a launcher's summary says least of all.
    let is_summary = |found: &Sighting| found.message.fallback && found.message.rank == Rank::Consequence;
    let Some(leading) = failures.min_by_key(|found| (found.message.rank, is_summary(found))) else {
        return Vec::new();
    };
    let best = leading.message.rank;
    let failures = all.iter().filter(|found| found.message.rank == best);
    let suspected: BTreeSet<&Code> =
        failures.flat_map(|found| found.message.alternatives.iter().chain([&found.entry.code])).collect();
    let is_telling = |found: &&Sighting| match found.message.rank {
        // What a catch-all finds after the first failure is most often that failure again, passed on by a caller.
        _ if found.message.fallback => std::ptr::eq(*found, leading),
        // Healthy jobs print these too, so one counts only if the failure could come from it.
        Rank::Warning => best != Rank::Cause && suspected.contains(&found.entry.code),
        // Consequences come in chains, and one guess is enough.
        Rank::Consequence => best == Rank::Consequence && found.entry.code == leading.entry.code,
        rank => rank == best,
    };
    let (mut telling, lesser): (Vec<&Sighting>, Vec<&Sighting>) = all.iter().partition(is_telling);
    telling.sort_by_key(|found| found.message.rank);

    let mut groups: Vec<Vec<&Sighting>> = Vec::new();
    for found in telling {
        match groups.iter_mut().find(|group| group[0].entry.code == found.entry.code) {
            Some(group) => group.push(found),
            None => groups.push(vec![found]),
        }
    }
    // With several causes, there is no telling whose host a consequence names.
    let lenders = lesser.iter().filter(|found| found.message.lends_host && groups.len() == 1);
    let lent = distinct(lenders.map(|found| &found.host));
    let hosts_of = |group: &[&Sighting]| match distinct(group.iter().map(|found| &found.host)) {
        named if named.is_empty() => lent.clone(),
        named => named,
    };

    let mut findings: Vec<Finding> =
        groups.iter().map(|group| likeliest(group, hosts_of(group), &log, file_name)).collect();
    if let Some(first) = lesser.iter().find(|found| found.message.rank != Rank::Warning) {
        let line = log.line_number(first.range.start);
        findings[0].evidence.push(format!("other errors, such as that on line {line}, probably follow from this"));
    }
    for group in &groups {
        let hosts = distinct(group.iter().flat_map(|found| [&found.host, &found.peer]));
        let hosts = if hosts.is_empty() { hosts_of(group) } else { hosts };
        for entry in group[0].message.alternatives.iter().map(|code| code.entry()) {
            if findings.iter().all(|finding| finding.code != entry.code) {
                findings.push(alternative(entry, &hosts).at([log.span(&group[0].range, file_name, "")]));
            }
        }
    }
    for found in lesser.iter().filter(|found| found.message.rank == Rank::Warning && best != Rank::Cause) {
        if findings.iter().all(|finding| finding.code != found.entry.code) {
            let span = log.span(&found.range, file_name, "healthy jobs can print this too");
            findings.push(alternative(found.entry, found.host.as_slice()).at([span]));
        }
    }
    findings
}

/// The likeliest cause, unless the log shows only consequences, from which it would be a guess.
pub fn certain_cause(log: &str, file_name: &str) -> Option<Finding> {
    let is_telling = |found: &Sighting| matches!(found.message.rank, Rank::Cause | Rank::Symptom);
    sightings(&Log::new(log)).iter().any(is_telling).then(|| causes(log, file_name).into_iter().next())?
}

fn distinct<'a>(names: impl Iterator<Item = &'a Option<String>>) -> Vec<String> {
    names.flatten().collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

fn likeliest(group: &[&Sighting], hosts: Vec<String>, log: &Log, file_name: &str) -> Finding {
    let Sighting { entry, message, range, .. } = group[0];
    let label = match message.rank {
        Rank::Cause => "the cause",
        Rank::Warning => "a warning, beside a failure",
        Rank::Symptom => "the failure",
        Rank::Consequence => "only a consequence, so the cause is a guess",
    };
    let doubt = match message.rank {
        Rank::Consequence => "perhaps ",
        _ if message.tell.is_some() => "probably ",
        _ => "",
    };
    let named = if hosts.is_empty() { String::new() } else { format!(": {}", fold(&hosts)) };
    let summary = format!("{doubt}{}{named}", entry.title);
    let mut finding = Finding::new(Severity::Error, entry.code, summary)
        .at([log.span(range, file_name, label)])
        .seen_all(message.note.clone())
        .effect(format!("{} {}", entry.meaning, entry.effect));

    if let Some(rank) = log.rank(range.start) {
        finding = finding.seen(format!("rank {rank} printed it first"));
    }
    let values = distinct(group.iter().map(|found| &found.value));
    if !values.is_empty() {
        let shown = |value: &String| format!("`{}`", shorten(value.trim_matches(['\'', '"', '`', ':']), 200));
        let shown: Vec<String> = values.iter().take(MAX_VALUES).map(shown).collect();
        finding = finding.seen(format!("the message names {}", list(&shown)));
    }
    let peers = distinct(group.iter().map(|found| &found.peer));
    if !peers.is_empty() {
        finding = finding.seen(format!("at the other end: {}", fold(&peers)));
    }
    if group.len() > 1 {
        finding = finding.seen(format!("the log has {} of this kind", count(group.len(), "message")));
    }
    let is_certain = message.rank == Rank::Cause && message.alternatives.is_empty();
    let fixes = entry.fixes(&hosts);
    let way_to_tell = message.way_to_tell(&hosts);
    let others = fixes.into_iter().filter(|fix| way_to_tell.as_ref().is_none_or(|way| way.command != fix.command));
    let fixes = way_to_tell.clone().into_iter().chain(others).map(|fix| if is_certain { fix } else { hedged(fix) });
    finding.fixes(fixes).on(hosts)
}

fn alternative(entry: &Entry, hosts: &[String]) -> Finding {
    // Of two ends, either may be the one to mend.
    let suspect = if hosts.len() == 1 { hosts } else { &[] };
    Finding::new(Severity::Warning, entry.code, format!("less likely: {}", entry.title))
        .on(hosts)
        .effect(&entry.meaning)
        .fixes(entry.fixes(suspect).into_iter().take(1).map(hedged))
}

fn hedged(fix: Fix) -> Fix {
    if fix.confidence == Confidence::Exact { fix.tentative() } else { fix }
}

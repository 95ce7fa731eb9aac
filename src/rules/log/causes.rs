//! From the messages in a log to its likely causes, in order.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::context::{self, Tools};
use super::first_error::{FirstError, first_error};
use super::scan::{Scan, Sighting};
use super::wording::Wording;
use crate::job::Severity;
use crate::rules::Code;
use crate::rules::catalog::Rank;
use crate::rules::finding::Finding;

/// The ranks that count wherever they stand in a log.
const ANYWHERE: [Rank; 6] = [Rank::Cause, Rank::Warning, Rank::Symptom, Rank::Consequence, Rank::Fatal, Rank::Ending];

/// The likeliest reading of each telling message comes first. Its other readings follow as warnings, and point at the
/// same line. Where no message tells a cause, the log's first real error stands in for one.
pub fn causes(scan: &Scan, file_name: &str) -> Vec<Finding> {
    read(&Wording { scan, file_name, all: &sightings(scan) })
}

/// The likeliest cause, unless it would be a guess.
pub fn certain_cause(scan: &Scan, file_name: &str) -> Option<Finding> {
    let all = sightings(scan);
    let is_telling = |found: &Sighting| matches!(found.message.rank, Rank::Cause | Rank::Symptom);
    all.iter().any(is_telling).then(|| read(&Wording { scan, file_name, all: &all }).into_iter().next())?
}

/// A reading that blames a tool which did not start this job gives way to the next reading of its line.
fn sightings(scan: &Scan) -> Vec<Sighting> {
    let mut all = scan.sightings(&ANYWHERE, &(0..scan.log.text.len()));
    let tools = LazyCell::new(|| Tools::of(&scan.log));
    for found in all.iter_mut().filter(|found| !found.alternatives.is_empty() && found.message.says.is_none()) {
        found.alternatives.retain(|code| !tools.rule_out(*code));
        if tools.rule_out(found.entry.code) && !found.alternatives.is_empty() {
            found.entry = found.alternatives.remove(0).entry();
        }
    }
    all
}

fn read(wording: &Wording) -> Vec<Finding> {
    let failures = Vec::from_iter(wording.all.iter().filter(|found| found.message.rank != Rank::Warning));
    if context::are_outlived(&wording.scan.log, &failures) {
        return Vec::new();
    }
    let known = failures.iter().copied().filter(|found| !found.message.rank.is_general());
    // A program's own error counts by its place in the log, but a launcher's summary says least of all.
    let leading = known.min_by_key(|found| (found.message.rank, found.message.is_summary()));
    let known = leading.map(|leading| from_catalog(wording, leading)).unwrap_or_default();
    let (scan, all) = (wording.scan, wording.all);
    let above_leading = failures.iter().copied().take_while(|it| leading.is_some_and(|own| it.range != own.range));
    let mut fatal_above = above_leading.filter(|found| found.message.rank == Rank::Fatal);
    let first = match leading {
        Some(cause) if cause.message.rank == Rank::Cause => {
            let in_script = fatal_above.find(|found| found.entry.code.area() == "script");
            let findings = with_quotes(known, in_script, wording);
            if !cause.entry.code.is_of_set_up() {
                return findings;
            }
            let later = Vec::from_iter(failures.iter().copied().filter(|it| it.entry.code.area() != "script"));
            let next = first_error(scan, all, &later).filter(|it| it.error.range.start > cause.range.end);
            return after_set_up(findings, next.map(|it| it.error), wording);
        }
        Some(symptom) if symptom.message.rank == Rank::Symptom => {
            // The other ranks complain of the network when one has died.
            let is_of_network = ["iface", "ports", "fabric", "dns"].contains(&symptom.entry.code.area());
            let death = fatal_above.find(|found| is_of_network && found.entry.code.area() == "program");
            first_error(scan, all, &[death.unwrap_or(symptom)])
        }
        _ => first_error(scan, all, &failures),
    };
    match first {
        Some(first) => joined(wording, first, leading, known),
        None => known,
    }
}

/// What a job lacks after its script has failed to set it up is no fault of its own. But the script goes on, so its
/// `next` error may be another fault, and is shown.
fn after_set_up(mut findings: Vec<Finding>, next: Option<Sighting>, wording: &Wording) -> Vec<Finding> {
    let is_shown = |line: usize| findings.iter().flat_map(|it| &it.spans).any(|span| span.line == line);
    let next = next.filter(|it| !it.message.only_reports_end());
    if let Some(next) = next.filter(|it| !is_shown(wording.scan.log.line_number(it.range.start))) {
        findings[0].evidence.push(wording.quote("after it", next.range.start));
    }
    let lacks = [Code::PathsMissing, Code::PathsLibraryMissing, Code::MpiNotFound];
    let follows = |it: &Finding| it.area() == "python" || lacks.iter().any(|code| it.code == *code);
    findings.retain(|finding| finding.severity == Severity::Error);
    findings.into_iter().map(|finding| if follows(&finding) { Wording::following(finding) } else { finding }).collect()
}

fn with_quotes<'a>(
    mut findings: Vec<Finding>,
    earlier: impl IntoIterator<Item = &'a Sighting>,
    wording: &Wording,
) -> Vec<Finding> {
    if let Some(finding) = findings.first_mut() {
        finding.evidence.extend(earlier.into_iter().map(|found| wording.quote("before it", found.range.start)));
    }
    findings
}

/// Puts the first real error before the catalog's findings where it says more than they do, and otherwise beside them.
fn joined(wording: &Wording, first: FirstError, leading: Option<&Sighting>, known: Vec<Finding>) -> Vec<Finding> {
    let FirstError { error, reason, earlier } = first;
    let is_particular = leading.is_some_and(|found| found.message.rank == Rank::Symptom && !found.message.fallback);
    let is_only_summed_up = leading.is_none_or(|found| found.message.is_summary());
    let says_more = match error.message.rank {
        Rank::Fatal => is_only_summed_up || ["program", "python", "script"].contains(&error.entry.code.area()),
        Rank::Complaint => is_only_summed_up,
        Rank::Ending => leading.is_none(),
        _ => false,
    };
    let reason = reason.filter(|_| !is_particular);
    let unshown = earlier
        .iter()
        .chain(Some(&error).filter(|it| it.message.rank == Rank::Fatal && !says_more && reason.is_none()));
    let unshown = unshown.filter(|found| reason.as_ref().is_none_or(|reason| reason.range != found.range));

    let own = match &reason {
        Some(reason) => Vec::from_iter([wording.general(reason)].into_iter().chain(wording.source(&error))),
        None => Vec::from_iter(says_more.then(|| wording.general(&error))),
    };
    let guesses = known.into_iter().map(|guess| if own.is_empty() { guess } else { Wording::demoted(guess) });
    let others = reason.iter().flat_map(|reason| wording.alternatives(reason, &[]));
    with_quotes(each_code_once(own.iter().cloned().chain(guesses).chain(others)), unshown, wording)
}

fn each_code_once(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let mut codes = BTreeSet::new();
    findings.into_iter().filter(|finding| codes.insert(finding.code.clone())).collect()
}

fn from_catalog(wording: &Wording, leading: &Sighting) -> Vec<Finding> {
    let (all, best) = (wording.all, leading.message.rank);
    let failures = all.iter().filter(|found| found.message.rank == best);
    let suspected: BTreeSet<&Code> =
        failures.flat_map(|found| found.alternatives.iter().chain([&found.entry.code])).collect();
    let is_telling = |found: &&Sighting| match found.message.rank {
        // What a catch-all finds after the first failure is most often that failure again, passed on by a caller.
        _ if found.message.fallback => found.range == leading.range,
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

    let mut findings = Vec::from_iter(groups.iter().map(|group| wording.likeliest(group, hosts_of(group))));
    let follows = |found: &&&Sighting| found.message.rank != Rank::Warning && !found.message.rank.is_general();
    if let Some(first) = lesser.iter().find(follows).filter(|_| !leading.message.is_summary()) {
        let line = wording.scan.log.line_number(first.range.start);
        findings[0].evidence.push(format!("other errors, such as that on line {line}, probably follow from this"));
    }
    for group in &groups {
        let hosts = distinct(group.iter().flat_map(|found| [&found.host, &found.peer]));
        let hosts = if hosts.is_empty() { hosts_of(group) } else { hosts };
        findings.extend(wording.alternatives(group[0], &hosts));
    }
    let warnings = lesser.iter().filter(|found| found.message.rank == Rank::Warning && best != Rank::Cause);
    let mut warned = BTreeSet::new();
    findings.extend(warnings.filter(|found| warned.insert(found.entry.code)).map(|found| wording.warning(found)));
    each_code_once(findings)
}

pub fn distinct<'a>(names: impl Iterator<Item = &'a Option<String>>) -> Vec<String> {
    names.flatten().collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

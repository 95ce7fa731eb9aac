//! Finds the catalog's messages in a log.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Captures;

use super::catalog::{self, Entry, Message};
use super::log::Log;
use super::pattern;

/// How far a message reaches around its needle, in bytes. Open MPI's fields follow a long paragraph.
const BEFORE: usize = 400;
const AFTER: usize = 1200;
/// Repeats of one message beyond this add nothing but time.
const MOST_REPEATS: usize = 10_000;

pub struct Sighting {
    pub entry: &'static Entry,
    pub message: &'static Message,
    /// Within `Log::text`.
    pub range: Range<usize>,
    /// The host at fault.
    pub host: Option<String>,
    /// Another host that the message names.
    pub peer: Option<String>,
    pub value: Option<String>,
}

/// At most one for each line, in the order of the log.
pub fn sightings(log: &Log) -> Vec<Sighting> {
    let messages: Vec<(&Entry, &Message)> = catalog::entries()
        .iter()
        .flat_map(|entry| entry.messages.iter().map(move |message| (entry, message)))
        .collect();
    let (regions, noisy_lines) = search(log, &messages);
    let mut found = Vec::new();
    for (&(entry, message), regions) in messages.iter().zip(regions).filter(|(_, regions)| !regions.is_empty()) {
        let matches = matches_of(entry, message, log, &regions, &noisy_lines);
        if !message.repeated || matches.len() > 1 {
            found.extend(matches);
        }
    }
    // Of two readings of one line, the better-ranked wins, and then the one that accounts for more of it.
    found.sort_by_key(|found| (log.index(found.range.start), found.message.rank, Reverse(found.range.len())));
    found.dedup_by_key(|found| log.index(found.range.start));
    found
}

fn matches_of(
    entry: &'static Entry,
    message: &'static Message,
    log: &Log,
    regions: &[Range<usize>],
    noisy_lines: &HashSet<usize>,
) -> Vec<Sighting> {
    let compile = |pattern: &str| pattern::compile(pattern).expect("a test compiles every pattern");
    let (expression, details) = (compile(&message.pattern), message.details.as_deref().map(compile));
    let sighting = |offset: usize, captures: Captures| {
        let whole = captures.get_match();
        let range = offset + whole.end() - whole.as_str().trim_start().len()..offset + whole.end();
        if noisy_lines.contains(&log.index(range.start)) {
            return None;
        }
        let details = details.as_ref().and_then(|details| details.captures(log.rest_of_block(range.end, AFTER)));
        let capture = |name| {
            captures
                .name(name)
                .map(|found| found.as_str().to_owned())
                .or_else(|| Some(details.as_ref()?.name(name)?.as_str().to_owned()))
        };
        let speaker = || message.blames_speaker.then(|| log.speaker(&range)).flatten().map(str::to_owned);
        let host = capture("host").or_else(speaker);
        Some(Sighting { entry, message, range, host, peer: capture("peer"), value: capture("value") })
    };
    let matches = regions.iter().flat_map(|region| {
        expression.captures_iter(&log.text[region.clone()]).map(|captures| (region.start, captures))
    });
    matches.filter_map(|(offset, captures)| sighting(offset, captures)).take(MOST_REPEATS).collect()
}

/// For each message, the stretches of the log that hold one of its needles; and the indexes of the noisy lines.
fn search(log: &Log, messages: &[(&Entry, &Message)]) -> (Vec<Vec<Range<usize>>>, HashSet<usize>) {
    let of_messages = messages.iter().enumerate().flat_map(|(index, (_, message))| {
        pattern::needles(&message.pattern).into_iter().map(move |needle| (needle, Some(index)))
    });
    let (needles, owners): (Vec<String>, Vec<Option<usize>>) =
        of_messages.chain(catalog::noise().map(|phrase| (phrase.to_owned(), None))).unzip();
    // A DFA is faster to run and slower to build.
    let kind = if log.text.len() > 1 << 20 { AhoCorasickKind::DFA } else { AhoCorasickKind::NoncontiguousNFA };
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(kind))
        .build(needles)
        .expect("a few short phrases");

    let mut regions: Vec<Vec<Range<usize>>> = vec![Vec::new(); messages.len()];
    let mut noisy_lines = HashSet::new();
    // Help text is wrapped at different places by different versions.
    let unwrapped = log.text.replace('\n', " ");
    for hit in searcher.find_overlapping_iter(&unwrapped) {
        let Some(owner) = owners[hit.pattern()] else {
            noisy_lines.insert(log.index(hit.start()));
            continue;
        };
        let start = log.text.floor_char_boundary(hit.start().saturating_sub(BEFORE));
        let end = log.text.floor_char_boundary(hit.end() + AFTER);
        match regions[owner].last_mut() {
            Some(last) if last.end >= start => last.end = end,
            _ => regions[owner].push(start..end),
        }
    }
    (regions, noisy_lines)
}

//! Finds the catalog's messages in a log.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::{Captures, Regex};

use super::lines::Log;
use super::pattern;
use crate::rules::catalog;
use crate::rules::catalog::{Entry, Message};

/// How far a message reaches around its needle, in bytes. Open MPI's fields follow a long paragraph.
const BEFORE: usize = 400;
const AFTER: usize = 1200;
/// Repeats of one message beyond this add nothing but time.
const MAX_REPEATS: usize = 10_000;
/// What launchers print in place of a name that they do not have.
const PLACEHOLDERS: [&str; 5] = ["unknown", "null", "(null)", "none", "unk"];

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

/// A message of the catalog, compiled when a log first holds one of its needles.
struct Sought {
    entry: &'static Entry,
    message: &'static Message,
    expressions: OnceLock<Expressions>,
}

struct Expressions {
    pattern: Regex,
    details: Option<Regex>,
    unless: Option<Regex>,
    beside: Option<Regex>,
}

impl Expressions {
    fn of(message: &Message) -> Self {
        let compile = |pattern: &str| pattern::compile(pattern).expect("a test compiles every pattern");
        Self {
            pattern: compile(&message.pattern),
            details: message.details.as_deref().map(compile),
            unless: message.unless.as_deref().map(compile),
            beside: message.beside.as_deref().map(compile),
        }
    }
}

static MESSAGES: LazyLock<Vec<Sought>> = LazyLock::new(|| {
    let of_entry = |entry: &'static Entry| {
        entry.messages.iter().map(move |message| Sought { entry, message, expressions: OnceLock::new() })
    };
    catalog::entries().iter().flat_map(of_entry).collect()
});

/// Each with its place in `MESSAGES`; none for a phrase that marks noise.
static NEEDLES: LazyLock<Vec<(String, Option<usize>)>> = LazyLock::new(|| {
    let of_messages = MESSAGES.iter().enumerate().flat_map(|(index, sought)| {
        pattern::needles(&sought.message.pattern).into_iter().map(move |needle| (needle, Some(index)))
    });
    of_messages.chain(catalog::noise().map(|(phrase, _)| (phrase.to_owned(), None))).collect()
});

/// A DFA is faster to run and slower to build, so it pays only on a long log.
fn searcher(log: &Log) -> &'static AhoCorasick {
    static SEARCHERS: [OnceLock<AhoCorasick>; 2] = [const { OnceLock::new() }; 2];
    let is_long = log.text.len() > 1 << 20;
    SEARCHERS[usize::from(is_long)].get_or_init(|| {
        let kind = if is_long { AhoCorasickKind::DFA } else { AhoCorasickKind::NoncontiguousNFA };
        let needles = NEEDLES.iter().map(|(needle, _)| needle);
        AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(kind))
            .build(needles)
            .expect("a few short phrases")
    })
}

/// At most one for each line, in the order of the log.
pub fn sightings(log: &Log) -> Vec<Sighting> {
    let (regions, noisy_lines) = search(log);
    let mut found = Vec::new();
    for (sought, regions) in MESSAGES.iter().zip(regions).filter(|(_, regions)| !regions.is_empty()) {
        let matches = matches_of(sought, log, &regions, &noisy_lines);
        if !sought.message.repeated || matches.len() > 1 {
            found.extend(matches);
        }
    }
    // Of two readings of one line, a catch-all loses, and one that needed repeats wins. Then the better-ranked wins,
    // and then the one that accounts for more of the line.
    found.sort_by_key(|Sighting { message, range, .. }| {
        (log.index(range.start), message.fallback, !message.repeated, message.rank, Reverse(range.len()))
    });
    found.dedup_by_key(|found| log.index(found.range.start));
    found
}

fn matches_of(sought: &Sought, log: &Log, regions: &[Range<usize>], noisy_lines: &HashSet<usize>) -> Vec<Sighting> {
    let Sought { entry, message, .. } = *sought;
    let Expressions { pattern: expression, details, unless, beside } =
        sought.expressions.get_or_init(|| Expressions::of(message));
    if beside.as_ref().is_some_and(|beside| !beside.is_match(&log.text)) {
        return Vec::new();
    }
    let sighting = |offset: usize, captures: Captures| {
        let whole = captures.get_match();
        let range = offset + whole.end() - whole.as_str().trim_start().len()..offset + whole.end();
        if noisy_lines.contains(&log.index(range.start)) {
            return None;
        }
        let details = details.as_ref().and_then(|details| details.captures(log.rest_of_block(range.end, AFTER)));
        let end = range.end + details.as_ref().map_or(0, |details| details.get_match().end());
        if unless.as_ref().is_some_and(|unless| unless.is_match(log.lines_around(range.start..end))) {
            return None;
        }
        let capture = |name| {
            captures
                .name(name)
                .map(|found| found.as_str().to_owned())
                .or_else(|| Some(details.as_ref()?.name(name)?.as_str().to_owned()))
        };
        let speaker = || message.blames_speaker.then(|| log.speaker(&range)).flatten().map(str::to_owned);
        let is_name = |name: &String| !PLACEHOLDERS.iter().any(|it| name.eq_ignore_ascii_case(it));
        let (host, peer) = (capture("host").filter(is_name).or_else(speaker), capture("peer").filter(is_name));
        Some(Sighting { entry, message, range, host, peer, value: capture("value") })
    };
    let matches = regions.iter().flat_map(|region| {
        expression.captures_iter(&log.text[region.clone()]).map(|captures| (region.start, captures))
    });
    matches.filter_map(|(offset, captures)| sighting(offset, captures)).take(MAX_REPEATS).collect()
}

/// For each message, the stretches of the log that hold one of its needles; and the indexes of the noisy lines.
fn search(log: &Log) -> (Vec<Vec<Range<usize>>>, HashSet<usize>) {
    let mut regions: Vec<Vec<Range<usize>>> = vec![Vec::new(); MESSAGES.len()];
    let mut noisy_lines = HashSet::new();
    // Help text is wrapped at different places by different versions.
    let unwrapped = log.text.replace('\n', " ");
    for hit in searcher(log).find_overlapping_iter(&unwrapped) {
        let Some(owner) = NEEDLES[hit.pattern().as_usize()].1 else {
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

//! Finds the catalog's messages in a log.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::{Captures, Regex};

use super::lines::Log;
use super::{context, pattern};
use crate::rules::catalog::{Entry, Message, Rank};
use crate::rules::{Code, catalog};

/// How far a message reaches around its needle, in bytes. Open MPI's fields follow a long paragraph.
const BEFORE: usize = 400;
const AFTER: usize = 1200;
/// Repeats of one message beyond this add nothing but time.
pub const MAX_REPEATS: usize = 2048;
/// A message is sought in this many of the bytes that hold its needles, from the start and again from the end.
const MAX_SEARCHED: usize = 2 << 20;
/// The log is searched in pieces of this size, so that it is never copied whole.
const PIECE_BYTES: usize = 1 << 20;
/// What launchers print in place of a name that they do not have.
const PLACEHOLDERS: [&str; 5] = ["unknown", "null", "(null)", "none", "unk"];

#[derive(Clone)]
pub struct Sighting {
    pub entry: &'static Entry,
    pub message: &'static Message,
    /// What else it can mean, likeliest first.
    pub alternatives: Vec<Code>,
    /// Within `Log::text`.
    pub range: Range<usize>,
    /// The host at fault.
    pub host: Option<String>,
    /// Another host that the message names.
    pub peer: Option<String>,
    /// The rank that the message is about.
    pub process: Option<u32>,
    pub value: Option<String>,
}

/// A message of the catalog, compiled when a log first holds one of its needles.
struct Sought {
    entry: &'static Entry,
    message: &'static Message,
    pattern: OnceLock<Regex>,
    conditions: OnceLock<Conditions>,
}

struct Conditions {
    details: Option<Regex>,
    unless: Option<Regex>,
    beside: Option<Regex>,
    without: Option<Regex>,
}

fn compile(pattern: &str) -> Regex {
    pattern::compile(pattern).expect("a test compiles every pattern")
}

impl Sought {
    fn conditions(&self) -> &Conditions {
        self.conditions.get_or_init(|| Conditions {
            details: self.message.details.as_deref().map(compile),
            unless: self.message.unless.as_deref().map(compile),
            beside: self.message.beside.as_deref().map(compile),
            without: self.message.without.as_deref().map(compile),
        })
    }
}

static MESSAGES: LazyLock<Vec<Sought>> = LazyLock::new(|| {
    let of_entry = |entry: &'static Entry| {
        let sought = move |message| Sought { entry, message, pattern: OnceLock::new(), conditions: OnceLock::new() };
        entry.messages.iter().map(sought)
    };
    catalog::entries().iter().flat_map(of_entry).collect()
});

/// Each with its place in `MESSAGES`.
static NEEDLES: LazyLock<Vec<(String, usize)>> = LazyLock::new(|| {
    let of_message = |(index, sought): (usize, &Sought)| {
        pattern::needles(&sought.message.pattern).into_iter().map(move |needle| (needle, index))
    };
    MESSAGES.iter().enumerate().flat_map(of_message).collect()
});

/// Finds these phrases in any case. A DFA is faster to run and slower to build, so it pays only on a long text.
pub fn searcher<'a>(phrases: impl Iterator<Item = &'a str>, text_bytes: usize) -> AhoCorasick {
    let kind = if text_bytes > 1 << 20 { AhoCorasickKind::DFA } else { AhoCorasickKind::NoncontiguousNFA };
    AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(kind)).build(phrases).expect("a few short phrases")
}

/// Gives `visit` the index and the place of each phrase in the log. Help text is wrapped at different places by
/// different versions, so a line's end counts as a space.
pub fn for_each_phrase(log: &Log, searcher: &AhoCorasick, mut visit: impl FnMut(usize, Range<usize>)) {
    let text = log.text.as_bytes();
    for start in (0..text.len()).step_by(PIECE_BYTES) {
        let mut piece = text[start..text.len().min(start + PIECE_BYTES + searcher.max_pattern_len())].to_vec();
        memchr::memchr_iter(b'\n', &text[start..start + piece.len()]).for_each(|ending| piece[ending] = b' ');
        for hit in searcher.find_overlapping_iter(&piece).filter(|hit| hit.start() < PIECE_BYTES) {
            visit(hit.pattern().as_usize(), start + hit.start()..start + hit.end());
        }
    }
}

/// A log, with the stretches in which each message may stand.
pub struct Scan<'a> {
    pub log: Log<'a>,
    /// In the order of `MESSAGES`.
    regions: Vec<Vec<Range<usize>>>,
}

impl<'a> Scan<'a> {
    pub fn new(printed: &'a str) -> Self {
        let log = Log::new(printed);
        let mut regions: Vec<Vec<Range<usize>>> = vec![Vec::new(); MESSAGES.len()];
        let needles = searcher(NEEDLES.iter().map(|(needle, _)| needle.as_str()), log.text.len());
        for_each_phrase(&log, &needles, |needle, hit| {
            let (own, start) = (&mut regions[NEEDLES[needle].1], hit.start.saturating_sub(BEFORE));
            match own.last_mut() {
                Some(last) if last.end >= start && last.len() < PIECE_BYTES => last.end = hit.end + AFTER,
                _ => own.push(start..hit.end + AFTER),
            }
        });
        Self { log, regions }
    }

    /// The messages of these ranks that start in this stretch: at most one for each line, in the order of the log.
    pub fn sightings(&self, ranks: &[Rank], within: &Range<usize>) -> Vec<Sighting> {
        let wanted = MESSAGES.iter().zip(&self.regions).filter(|(sought, _)| ranks.contains(&sought.message.rank));
        let mut found = Vec::from_iter(wanted.flat_map(|(sought, regions)| self.matches_of(sought, regions, within)));
        let line = |found: &Sighting| self.log.line_around(found.range.start).start;
        // Of two readings of one line, one that names no cause loses, and so does a catch-all. One that needed repeats
        // wins. Then the better-ranked wins, and then the one that accounts for more of the line.
        found.sort_by_cached_key(|it @ Sighting { message, range, .. }| {
            (
                line(it),
                message.rank.is_general(),
                message.fallback,
                !message.repeated,
                message.rank,
                Reverse(range.len()),
            )
        });
        found.dedup_by_key(|found| line(found));
        found
    }

    /// This message, and each later one of its kind.
    pub fn repeats_of(&self, found: &Sighting) -> Vec<Sighting> {
        let own = MESSAGES.iter().zip(&self.regions).filter(|(sought, _)| std::ptr::eq(sought.message, found.message));
        let rest = found.range.start..self.log.text.len();
        own.flat_map(|(sought, regions)| self.matches_of(sought, regions, &rest)).collect()
    }

    fn matches_of(&self, sought: &Sought, regions: &[Range<usize>], within: &Range<usize>) -> Vec<Sighting> {
        let (log, message) = (&self.log, sought.message);
        let clipped = regions.iter().map(|region| region.start.max(within.start)..region.end.min(within.end));
        let regions = first_and_last(clipped.filter(|region| !region.is_empty()).collect());
        let matches = regions.into_iter().flat_map(|region| {
            let lines = log.widened(&region, 0, 0);
            let expression = sought.pattern.get_or_init(|| compile(&message.pattern));
            expression.captures_iter(&log.text[lines.clone()]).map(move |captures| (lines.start, captures))
        });
        let found = matches.take(4 * MAX_REPEATS).filter_map(|(offset, it)| self.sighting(sought, offset, &it));
        let found = Vec::from_iter(found.take(MAX_REPEATS));
        let holds = || {
            let Conditions { beside, without, .. } = sought.conditions();
            beside.as_ref().is_none_or(|beside| beside.is_match(&log.text))
                && without.as_ref().is_none_or(|without| !without.is_match(&log.text))
                && (!message.repeated || found.len() > 1)
                && (!message.by_each_copy || context::is_printed_by_copies(log, &found))
        };
        if !found.is_empty() && holds() { found } else { Vec::new() }
    }

    fn sighting(&self, sought: &Sought, offset: usize, captures: &Captures) -> Option<Sighting> {
        let (log, Sought { entry, message, .. }) = (&self.log, sought);
        let whole = captures.get_match();
        let range = offset + whole.end() - whole.as_str().trim_start().len()..offset + whole.end();
        if context::is_no_message(log, range.start, message.rank) {
            return None;
        }
        let Conditions { details, unless, .. } = sought.conditions();
        let details = details.as_ref().and_then(|details| details.captures(log.rest_of_block(range.end, AFTER)));
        let end = range.end + details.as_ref().map_or(0, |details| details.get_match().end());
        if unless.as_ref().is_some_and(|unless| unless.is_match(&log.text[log.widened(&(range.start..end), 0, 0)])) {
            return None;
        }
        let capture = |name| Some(captures.name(name).or_else(|| details.as_ref()?.name(name))?.as_str().to_owned());
        let is_name = |name: &String| !PLACEHOLDERS.iter().any(|it| name.eq_ignore_ascii_case(it));
        let speaker = || message.blames_speaker.then(|| log.speaker(&range).host).flatten();
        let (host, peer) = (capture("host").filter(is_name).or_else(speaker), capture("peer").filter(is_name));
        let process = capture("rank").and_then(|rank| rank.parse().ok());
        let alternatives = message.alternatives.clone();
        Some(Sighting { entry, message, alternatives, range, host, peer, process, value: capture("value") })
    }
}

/// A needle may be on every line of a long log. A job fails as it starts, or else where its log ends.
fn first_and_last(mut regions: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let total: usize = regions.iter().map(Range::len).sum();
    let mut passed = 0;
    regions.retain(|region| {
        passed += region.len();
        passed - region.len() < MAX_SEARCHED || total - passed < MAX_SEARCHED
    });
    regions
}

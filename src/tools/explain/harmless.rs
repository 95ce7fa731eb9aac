//! Lines that look like failures, and that healthy jobs print too.

use serde::Serialize;

use crate::rules::catalog;
use crate::rules::log::Scan;
use crate::rules::log::scan::{for_each_phrase, searcher};

#[derive(Serialize)]
pub struct Harmless {
    /// The first line of its kind.
    pub line: usize,
    pub phrase: &'static str,
    pub reason: &'static str,
}

/// One for each kind of noise, in the order of the log.
pub fn harmless(Scan { log, .. }: &Scan) -> Vec<Harmless> {
    let known = Vec::from_iter(catalog::noise().filter_map(|(phrase, reason)| Some((phrase, reason?))));
    let mut found: Vec<Harmless> = Vec::new();
    for_each_phrase(log, &searcher(known.iter().map(|(phrase, _)| *phrase), log.text.len()), |index, place| {
        let (phrase, reason) = known[index];
        if found.iter().all(|earlier| earlier.reason != reason) {
            found.push(Harmless { line: log.line_number(place.start), phrase, reason });
        }
    });
    found
}

//! Lines that look like failures, and that healthy jobs print too.

use aho_corasick::AhoCorasick;
use serde::Serialize;

use crate::rules::catalog;
use crate::rules::log::lines::Log;

#[derive(Serialize)]
pub struct Harmless {
    /// The first line of its kind.
    pub line: usize,
    pub phrase: &'static str,
    pub reason: &'static str,
}

/// One for each kind of noise, in the order of the log.
pub fn harmless(log: &str) -> Vec<Harmless> {
    let log = Log::new(log);
    let known = Vec::from_iter(catalog::noise().filter_map(|(phrase, reason)| Some((phrase, reason?))));
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(known.iter().map(|(phrase, _)| phrase))
        .expect("a few short phrases");
    let mut found: Vec<Harmless> = Vec::new();
    for hit in searcher.find_iter(&log.text.replace('\n', " ")) {
        let (phrase, reason) = known[hit.pattern().as_usize()];
        if found.iter().all(|earlier| earlier.reason != reason) {
            found.push(Harmless { line: log.line_number(hit.start()), phrase, reason });
        }
    }
    found
}

//! The catalog's patterns: regular expressions with a few abbreviations, described in `docs/explain.md`.

use regex::{Regex, RegexBuilder};

pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    // A host never starts with `-`, so that it cannot become an option in a fix.
    let name = r"\w(?:[\w.-]*\w)?";
    let source = pattern
        .replace(' ', r"\s")
        .replace('…', "(?s:.*?)")
        .replace("{host}", &format!("(?P<host>{name})"))
        .replace("{peer}", &format!("(?P<peer>{name})"))
        .replace("{rank}", r"(?P<rank>\d+)")
        .replace("{value}", r"(?P<value>\S+)");
    in_ascii(&source)
}

/// An expression of our own, without the abbreviations.
pub fn fixed(source: &str) -> Regex {
    in_ascii(source).expect("a fixed expression")
}

/// Unicode's classes are slow to compile, and its word boundary is slow to match. No message needs them.
fn in_ascii(source: &str) -> Result<Regex, regex::Error> {
    let classes = [(r"\w", "[[:word:]]"), (r"\d", "[0-9]"), (r"\s", "[[:space:]]"), (r"\b", r"(?-u:\b)")];
    let source = classes.iter().fold(source.to_owned(), |source, (class, ascii)| source.replace(class, ascii));
    RegexBuilder::new(&source).multi_line(true).build()
}

/// Phrases of which every match holds at least one. One pass over a log finds them all, so that an
/// expression is compiled and run only where it may match.
pub fn needles(pattern: &str) -> Vec<String> {
    let mut candidates: Vec<Vec<String>> = Vec::new();
    let mut phrase = String::new();
    let mut rest = pattern;
    while !rest.is_empty() {
        let (atom, after) = rest.split_at(atom_length(rest));
        rest = after;
        let optional = rest.starts_with(['?', '*']);
        let plain = match atom.as_bytes() {
            [b'\\', escaped] if escaped.is_ascii_punctuation() => Some(char::from(*escaped)),
            [byte] if !b".^$?*+".contains(byte) => Some(char::from(*byte)),
            _ => None,
        };
        match plain {
            Some(c) if !optional => phrase.push(c),
            _ => candidates.push(vec![std::mem::take(&mut phrase)]),
        }
        if atom == "|" {
            return [needles(&pattern[..pattern.len() - rest.len() - 1]), needles(rest)].concat();
        }
        if let Some(inside) = group_body(atom).filter(|_| !optional) {
            candidates.push(needles(inside));
        }
    }
    candidates.push(vec![phrase]);
    candidates.into_iter().max_by_key(|phrases| phrases.iter().map(String::len).min()).unwrap_or_default()
}

fn group_body(atom: &str) -> Option<&str> {
    let inside = atom.strip_prefix("(?")?.strip_suffix(')')?;
    inside.strip_prefix(':').or_else(|| Some(inside.strip_prefix("P<")?.split_once('>')?.1))
}

/// The bytes in the first character, escape, class, abbreviation or group.
fn atom_length(pattern: &str) -> usize {
    let close = match pattern.chars().next() {
        Some('\\') => return 2,
        Some('(') => ')',
        Some('[') => ']',
        Some('{') => '}',
        other => return other.map_or(0, char::len_utf8),
    };
    let mut end = 1;
    while end < pattern.len() && !pattern[end..].starts_with(close) {
        let is_plain_in_class = close == ']' && pattern[end..].starts_with(['(', '{']);
        end += if is_plain_in_class { 1 } else { atom_length(&pattern[end..]) };
    }
    end + 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::catalog::entries;

    #[test]
    fn needles_are_the_longest_phrases_that_a_match_must_hold() {
        assert_eq!(needles(r"to {host} port \d+: refused"), [": refused"]);
        assert_eq!(needles(r"a (?:first one|second \(one\)) b"), ["first one", "second (one)"]);
        assert_eq!(needles(r"(?:a long optional part )?hosts? [^)]*x"), ["host"]);
    }

    #[test]
    fn every_pattern_matches_its_example_and_can_be_found_quickly() {
        for message in entries().iter().flat_map(|entry| &entry.messages) {
            for pattern in message.details.iter().chain(&message.beside).chain([&message.pattern]) {
                assert!(compile(pattern).unwrap().is_match(&message.example), "{pattern}");
            }
            for pattern in message.unless.iter().chain(&message.without) {
                compile(pattern).unwrap();
            }
            assert!(needles(&message.pattern).iter().all(|needle| needle.len() >= 4), "{}", message.pattern);
        }
    }
}

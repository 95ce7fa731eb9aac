//! Open MPI's rankfile, read as it was meant, with each place where Open MPI would read it otherwise.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use crate::base::span::Span;
use crate::base::text;

const LARGEST_FILE: u64 = 8 << 20;
const MAX_FLAWS: usize = 1000;
/// Open MPI keeps a slot list in a buffer of 64 bytes.
pub const MAX_SLOT_LIST_LENGTH: usize = 63;
const MAX_SHOWN_LENGTH: usize = 200;

static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i)^[\s"]*(rank)(\s*)([0-9]+)\s*=\s*([^\s=;,"]+)(?:([\s;,"]+)(slots?)\s*=\s*([^\s"]*))?(.*)$"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Debug)]
pub struct Rankfile {
    pub path: String,
    pub entries: Vec<Entry>,
    pub flaws: Vec<Flaw>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub rank: u32,
    /// A name, or `+nK`.
    pub host: String,
    /// As written; empty if it is missing.
    pub slots: String,
    pub line: usize,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Flaw {
    pub kind: FlawKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// Line ends or a byte-order mark, which Open MPI rejects.
    Saving,
    Rejected,
    /// Open MPI goes ahead without it.
    Ignored,
    /// Words that Open MPI skips, unless it is also reading the file for its hosts.
    Title,
}

impl Rankfile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&path.to_string_lossy(), &text::read_bytes(path, LARGEST_FILE)?)
    }

    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let mut file = Self { path: path.to_owned(), entries: Vec::new(), flaws: Vec::new() };
        let whole = text::decode(bytes);
        let (mut in_comment, mut told_of_endings) = (false, false);
        let separator = if whole.contains('\n') { '\n' } else { '\r' };
        for (number, ended) in (1..).zip(whole.split_inclusive(separator)) {
            let line = ended.trim_end_matches(['\r', '\n']);
            let (content, has_comment) = without_comments(line, &mut in_comment);
            if number == 1 && encoding_rs::Encoding::for_bom(bytes).is_some() {
                file.flaw(FlawKind::Saving, number, line, "", "the file starts with an invisible byte-order mark");
            }
            let is_hidden = separator == '\n' && (has_comment || in_comment);
            if ended.contains('\r') && !is_hidden && !std::mem::replace(&mut told_of_endings, true) {
                file.flaw(FlawKind::Saving, number, line, "", "the lines end in a carriage return, as on Windows");
            }
            if has_comment && ended == line {
                file.flaw(FlawKind::Rejected, number, line, "", "a comment must be followed by a line end");
            }
            file.read_line(number, line, &content);
            ensure!(file.flaws.len() <= MAX_FLAWS, "{path} is no rankfile: over {MAX_FLAWS} lines cannot be read");
        }
        ensure!(!file.entries.is_empty(), "{path} places no rank; write lines such as `rank 0=node01 slot=0-3`");
        Ok(file)
    }

    fn read_line(&mut self, number: usize, line: &str, content: &str) {
        let found = ENTRY.captures(content).and_then(|found| Some((found[3].parse::<u32>().ok()?, found)));
        let mut flaw = |kind, piece: &str, label: &str| self.flaw(kind, number, line, piece, label);
        let Some((rank, found)) = found else {
            return match content.trim_matches([' ', '\t']) {
                "" => {}
                words if is_skipped(words) => flaw(FlawKind::Title, words, "this is no rank; put `#` before it"),
                words => flaw(FlawKind::Rejected, words, "expected `rank N=HOST slot=CORES`, or a `#` comment"),
            };
        };
        let group = |index| found.get(index).map_or("", |it| it.as_str());
        let (slots, rest) = (group(7).trim_end_matches([';', ',']), group(8).trim());
        let odd = content.matches(|c: char| c == '"' || !c.is_ascii()).next();
        if let Some(word) = [group(1), group(6)].into_iter().find(|word| word.contains(char::is_uppercase)) {
            flaw(FlawKind::Rejected, word, "write this in lower case");
        } else if let Some(odd) = odd {
            flaw(FlawKind::Rejected, odd, &format!("Open MPI does not take `{}`", odd.escape_default()));
        } else if group(2).is_empty() || group(5).contains([';', ',']) {
            flaw(FlawKind::Rejected, "", "separate the words with spaces alone: `rank N=HOST slot=CORES`");
        } else if slots.is_empty() {
            flaw(FlawKind::Rejected, group(4), "`slot=CORES` must follow the host");
        } else if !is_skipped(rest) {
            flaw(FlawKind::Rejected, rest, "nothing but a comment may follow the cores");
        } else if rest.contains(char::is_alphanumeric) {
            flaw(FlawKind::Ignored, rest, "a space ends the list of cores, so this is dropped");
        } else if slots.len() > MAX_SLOT_LIST_LENGTH {
            flaw(FlawKind::Ignored, slots, &format!("Open MPI cuts this list at {MAX_SLOT_LIST_LENGTH} characters"));
        }
        let host = group(4).rsplit('@').next().unwrap_or_default().to_owned();
        let text = text::shorten(line, MAX_SHOWN_LENGTH);
        self.entries.push(Entry { rank, host, slots: slots.to_owned(), line: number, text });
    }

    fn flaw(&mut self, kind: FlawKind, number: usize, line: &str, piece: &str, label: &str) {
        let span = self.span_in(number, &text::shorten(line, MAX_SHOWN_LENGTH), piece, label);
        self.flaws.push(Flaw { kind, span });
    }

    /// `piece` is underlined, or else the whole line.
    pub fn span(&self, entry: &Entry, piece: &str, label: &str) -> Span {
        self.span_in(entry.line, &entry.text, piece, label)
    }

    fn span_in(&self, line: usize, text: &str, piece: &str, label: &str) -> Span {
        let content = text.split('#').next().unwrap_or(text);
        let (before, piece) =
            content.rfind(piece).filter(|_| !piece.is_empty()).map_or(("", text), |at| (&text[..at], piece));
        let (column, length) = (before.chars().count(), piece.chars().count());
        Span { file: self.path.clone(), line, text: text.to_owned(), column, length, label: label.to_owned() }
    }

    /// The named hosts as a value of `-H`, once for each rank.
    pub fn host_list(&self) -> Option<String> {
        let named = self.entries.iter().filter(|entry| entry.relative_host().is_none());
        Some(named.map(|entry| format!("{}:1\n", entry.host)).collect::<String>()).filter(|list| !list.is_empty())
    }
}

/// Also says whether a comment ran to the end of the line.
fn without_comments(mut rest: &str, in_comment: &mut bool) -> (String, bool) {
    let mut content = String::new();
    loop {
        if *in_comment {
            let Some((_, after)) = rest.split_once("*/") else { return (content, false) };
            (rest, *in_comment) = (after, false);
        }
        let starts = |&at: &usize| ["#", "//", "/*"].iter().any(|mark| rest[at..].starts_with(mark));
        let Some(at) = rest.match_indices(['#', '/']).map(|(at, _)| at).find(starts) else {
            return (content + rest, false);
        };
        content += &rest[..at];
        let Some(inside) = rest[at..].strip_prefix("/*") else { return (content, true) };
        (rest, *in_comment) = (inside, true);
    }
}

/// Whether Open MPI's scanner passes over these words.
fn is_skipped(words: &str) -> bool {
    words.chars().all(|c| c.is_ascii_alphanumeric() || " \t_-,;:*@.".contains(c))
        && !words.split_whitespace().any(|word| ["rank", "slot", "slots", "username"].contains(&word))
}

impl Entry {
    /// The K of `+nK`.
    pub fn relative_host(&self) -> Option<usize> {
        self.host.strip_prefix("+n").or(self.host.strip_prefix("+N"))?.parse().ok()
    }
}

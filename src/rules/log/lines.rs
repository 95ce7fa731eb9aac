//! A log without its decoration, and the way back to the lines as they were printed.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::span::Span;

/// What `srun --label`, `--tag-output`, time stamps, `docker compose` and quoting put before each line.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\d+:(?:\s|$)",
        r"\[\d+\](?:\s|$)",
        r"\[(?:rank|default)\d+\]:",
        r"(?:\[[^\]]*\])+<std(?:err|out)>:",
        r"(?:[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]+ \d{4})<std(?:err|out)>:",
        r"\[?\d{4}-\d\d-\d\d[T ][\d:.,+Z-]+\]?",
        r"[\w.-]+ +\|",
        r">",
    ];
    Regex::new(&format!(r"^(?:\s*(?:{}))+", forms.join("|"))).expect("a fixed expression")
});

/// How Hydra, Open MPI, UCX, NCCL, Slurm, PSM3 and pdsh tag a line with the host that printed it.
static SPEAKER: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"([0-9A-Za-z_][0-9A-Za-z_.-]*)";
    Regex::new(&format!(r"@{name}\]|\[{name}:\d+(?: *:\w+)*\]|\[{name}\]\[\[|(?:^| ){name}:\d+:\d+ \[|slurmstepd-{name}:|^{name}:rank\d|^([a-z][a-z0-9.-]*\d): "))
        .expect("a fixed expression")
});

/// How PyTorch and `--tag-output` tag a line with the rank that printed it.
static RANK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[rank(\d+)\]:|\[\d+,(\d+)\]<std").expect("a fixed expression"));

/// Stands for the row of dashes that ends one of Open MPI's help texts.
const RULE: char = '\x0c';
/// How far before a message its tag may stand, in bytes.
const TAG_REACH: usize = 1000;

pub struct Log<'a> {
    /// The lines that hold anything, with single spaces between words.
    pub text: String,
    lines: Vec<Line<'a>>,
}

struct Line<'a> {
    /// Where it starts in `Log::text`.
    start: usize,
    number: usize,
    printed: &'a str,
}

impl<'a> Log<'a> {
    pub fn new(printed: &'a str) -> Self {
        let mut log = Self { text: String::with_capacity(printed.len()), lines: Vec::new() };
        // A progress bar redraws its line after a carriage return; each drawing counts as a line with that number.
        let lines =
            printed.lines().enumerate().flat_map(|(index, line)| line.split('\r').map(move |part| (index, part)));
        for (index, printed) in lines {
            let plain = without_escapes(printed);
            let content = without_prefix(&plain).trim_ascii();
            if content.is_empty() {
                continue;
            }
            log.lines.push(Line { start: log.text.len(), number: index + 1, printed });
            if content.len() >= 20 && content.bytes().all(|byte| byte == b'-') {
                log.text.push(RULE);
            } else {
                for word in content.split_ascii_whitespace() {
                    log.text.push_str(word);
                    log.text.push(' ');
                }
                log.text.pop();
            }
            log.text.push('\n');
        }
        log
    }

    /// Which of the lines that hold anything this offset of `text` is in.
    pub fn index(&self, offset: usize) -> usize {
        self.lines.partition_point(|line| line.start <= offset) - 1
    }

    /// The line that holds this offset of `text`, without its ending.
    fn line_around(&self, offset: usize) -> Range<usize> {
        let index = self.index(offset);
        self.lines[index].start..self.lines.get(index + 1).map_or(self.text.len(), |next| next.start) - 1
    }

    /// A stretch of `text` with the rest of its first and last lines, as far as a tag may stand from it.
    pub fn lines_around(&self, range: Range<usize>) -> &str {
        let start = self.line_around(range.start).start.max(range.start.saturating_sub(TAG_REACH));
        let end = self.line_around(range.end).end.min(range.end + TAG_REACH);
        &self.text[self.text.floor_char_boundary(start)..self.text.floor_char_boundary(end)]
    }

    /// The rank that printed the line at this offset.
    pub fn rank(&self, offset: usize) -> Option<&str> {
        let tag = RANK.captures(self.lines[self.index(offset)].printed)?;
        tag.iter().skip(1).flatten().next().map(|rank| rank.as_str())
    }

    pub fn line_number(&self, offset: usize) -> usize {
        self.lines[self.index(offset)].number
    }

    /// What follows an offset, up to the end of its help text or `most` bytes.
    pub fn rest_of_block(&self, offset: usize, most: usize) -> &str {
        let rest = &self.text[offset..self.text.floor_char_boundary(offset + most)];
        rest.split(RULE).next().unwrap_or(rest)
    }

    /// The host that printed a message. Lines of several hosts can run together, so the nearest tag counts.
    pub fn speaker(&self, message: &Range<usize>) -> Option<&str> {
        let line = self.line_around(message.start);
        let start = line.start.max(self.text.floor_char_boundary(message.start.saturating_sub(TAG_REACH)));
        let tags = SPEAKER.captures_iter(&self.text[start..message.end]).last()?;
        tags.iter().skip(1).flatten().next().map(|name| name.as_str()).filter(|name| !name.starts_with("python"))
    }

    /// The part of a message that is on its first line.
    pub fn span(&self, message: &Range<usize>, file: &str, label: &str) -> Span {
        let (line, around) = (&self.lines[self.index(message.start)], self.line_around(message.start));
        let text = without_escapes(line.printed).trim_ascii_end().to_owned();
        // Only a prefix and blanks were dropped, so the other characters correspond, counted from the end.
        let marks = |range: Range<usize>| self.text[range].chars().filter(|c| !c.is_ascii_whitespace()).count();
        let columns = text.chars().enumerate().filter(|(_, c)| !c.is_ascii_whitespace()).map(|(column, _)| column);
        let before = columns.clone().count().saturating_sub(marks(message.start..around.end));
        let mut marked = columns.skip(before).take(marks(message.start..message.end.min(around.end)));
        let column = marked.next().unwrap_or_default();
        let length = marked.last().unwrap_or(column) + 1 - column;
        Span { file: file.to_owned(), line: line.number, text, column, length, label: label.to_owned() }
    }
}

/// Without colours, and without the no-break spaces of text that was copied from a web page.
fn without_escapes(line: &str) -> Cow<'_, str> {
    if line.bytes().any(|byte| matches!(byte, 0 | 0x1b | 0xa0)) {
        anstream::adapter::strip_str(line).to_string().replace('\u{a0}', " ").into()
    } else {
        line.into()
    }
}

fn without_prefix(line: &str) -> &str {
    // Most lines of a long log have none, and this test is much cheaper than the expression.
    let may_have_one = line.bytes().take(80).any(|byte| matches!(byte, b':' | b']' | b'|' | b'>'));
    if may_have_one { PREFIX.find(line).map_or(line, |prefix| &line[prefix.end()..]) } else { line }
}

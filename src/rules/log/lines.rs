//! A log without its decoration, and the way back to the lines as they were printed.

use std::borrow::Cow;
use std::ops::Range;

use super::speaker::{Speaker, without_prefix};
use crate::base::span::Span;

/// Stands for the row of dashes that ends one of Open MPI's help texts.
const RULE: char = '\x0c';
/// The longest of those texts.
const MAX_FRAMED_LINES: usize = 30;
/// A longer line is cut into several, so that no work on one line is slow.
const MAX_LINE_BYTES: usize = 4096;
/// A log may have millions of lines, so the place of only one is kept in so many bytes.
const BYTES_BETWEEN_MARKS: usize = 1024;

pub struct Log<'a> {
    /// The lines that hold anything, with single spaces between words.
    pub text: String,
    printed: &'a str,
    /// Each pairs the start of a line in `text` with the place where it was printed.
    marks: Vec<(usize, Place)>,
}

#[derive(Clone, Copy)]
struct Place {
    offset: usize,
    line_number: usize,
}

impl<'a> Log<'a> {
    pub fn new(printed: &'a str) -> Self {
        let mut log = Self { text: String::with_capacity(printed.len() + 1), printed, marks: Vec::new() };
        for (place, line) in lines_from(printed, Place { offset: 0, line_number: 1 }) {
            let start = log.text.len();
            append_plain(line, &mut log.text);
            let is_far = log.marks.last().is_none_or(|(_, last)| place.offset - last.offset >= BYTES_BETWEEN_MARKS);
            if is_far && log.text.len() > start {
                log.marks.push((start, place));
            }
        }
        log
    }

    /// The number and the printed form of the line that holds this offset of `text`.
    fn printed_line(&self, offset: usize) -> (usize, &'a str) {
        let (start, place) = self.marks[self.marks.partition_point(|(start, _)| *start <= offset) - 1];
        let mut plain = String::new();
        let found = lines_from(self.printed, place).find(|(_, line)| {
            append_plain(line, &mut plain);
            start + plain.len() > offset
        });
        found.map_or((place.line_number, ""), |(place, line)| (place.line_number, line))
    }

    /// The line that holds this offset of `text`, without its ending.
    pub fn line_around(&self, offset: usize) -> Range<usize> {
        let (before, after) = self.text.as_bytes().split_at(offset);
        let start = memchr::memrchr(b'\n', before).map_or(0, |ending| ending + 1);
        start..offset + memchr::memchr(b'\n', after).unwrap_or(after.len())
    }

    pub fn line_at(&self, offset: usize) -> &str {
        &self.text[self.line_around(offset)]
    }

    /// The line above the one that holds this offset.
    pub fn line_above(&self, offset: usize) -> Option<&str> {
        Some(self.line_at(self.line_around(offset).start.checked_sub(1)?))
    }

    /// A stretch of `text` with the rest of its first and last lines, and so many more lines above and below.
    pub fn widened(&self, range: &Range<usize>, above: usize, below: usize) -> Range<usize> {
        let start = (0..=above).fold(range.start + 1, |start, _| self.line_around(start.saturating_sub(1)).start);
        let next = |end: usize| self.line_around((end + 1).min(self.text.len())).end;
        start..(0..below).fold(self.line_around(range.end).end, |end, _| next(end))
    }

    /// So many of the last lines.
    pub fn tail(&self, lines: usize) -> Range<usize> {
        let end = self.text.len().saturating_sub(1);
        self.widened(&(end..end), lines - 1, 0)
    }

    pub fn line_number(&self, offset: usize) -> usize {
        self.printed_line(offset).0
    }

    /// What follows an offset, up to the end of its help text or `most` bytes.
    pub fn rest_of_block(&self, offset: usize, most: usize) -> &str {
        let rest = &self.text[offset..self.text.floor_char_boundary(offset + most)];
        rest.split(RULE).next().unwrap_or(rest)
    }

    /// The stretch around an offset that rows of dashes frame, if they do.
    pub fn frame_around(&self, offset: usize) -> Option<Range<usize>> {
        let near = self.widened(&(offset..offset), MAX_FRAMED_LINES, MAX_FRAMED_LINES);
        let (above, below) = (self.text[near.start..offset].rfind(RULE), self.text[offset..near.end].find(RULE));
        Some(near.start + above?..offset + below?)
    }

    pub fn speaker(&self, message: &Range<usize>) -> Speaker {
        let printed = without_escapes(self.printed_line(message.start).1);
        Speaker::of(&printed, &self.text[self.line_around(message.start).start..message.end])
    }

    /// The part of a message that is on its first line.
    pub fn span(&self, message: &Range<usize>, file: &str, label: &str) -> Span {
        let ((line, printed), around) = (self.printed_line(message.start), self.line_around(message.start));
        let text = without_escapes(printed).trim_ascii_end().to_owned();
        // Only a prefix and blanks were dropped, so the other characters correspond, counted from the end.
        let marks = |range: Range<usize>| self.text[range].chars().filter(|c| !c.is_ascii_whitespace()).count();
        let columns = text.chars().enumerate().filter(|(_, c)| !c.is_ascii_whitespace()).map(|(column, _)| column);
        let before = columns.clone().count().saturating_sub(marks(message.start..around.end));
        let mut marked = columns.skip(before).take(marks(message.start..message.end.min(around.end)));
        let column = marked.next().unwrap_or_default();
        let length = marked.last().unwrap_or(column) + 1 - column;
        Span { file: file.to_owned(), line, text, column, length, label: label.to_owned() }
    }
}

/// A progress bar redraws its line after a carriage return. Each drawing counts as a line with that number.
fn lines_from(printed: &str, mut next: Place) -> impl Iterator<Item = (Place, &str)> {
    std::iter::from_fn(move || {
        let (place, rest) = (next, printed.get(next.offset..).filter(|rest| !rest.is_empty())?);
        let most = &rest.as_bytes()[..rest.floor_char_boundary(MAX_LINE_BYTES)];
        let last_space = || memchr::memrchr(b' ', most).filter(|_| most.len() < rest.len());
        let ending = memchr::memchr2(b'\n', b'\r', most).or_else(last_space);
        next.offset += ending.map_or(most.len(), |ending| ending + 1);
        next.line_number += usize::from(ending.is_some_and(|ending| most[ending] == b'\n'));
        Some((place, &rest[..ending.unwrap_or(most.len())]))
    })
}

/// Appends nothing for a line that holds only decoration.
fn append_plain(printed: &str, text: &mut String) {
    // A log may have tens of millions of lines that hold one word or none, and these need no search.
    if printed.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.') {
        text.push_str(printed);
        text.extend((!printed.is_empty()).then_some('\n'));
        return;
    }
    let plain = without_escapes(printed);
    let content = without_prefix(&plain).trim_ascii();
    if content.is_empty() {
        return;
    }
    if content.len() >= 20 && content.bytes().all(|byte| byte == b'-') {
        text.push(RULE);
    } else {
        for word in content.split_ascii_whitespace() {
            text.push_str(word);
            text.push(' ');
        }
        text.pop();
    }
    text.push('\n');
}

/// Without colours, and without the no-break spaces of text that was copied from a web page.
fn without_escapes(line: &str) -> Cow<'_, str> {
    if memchr::memchr3(0, 0x1b, 0xa0, line.as_bytes()).is_some() {
        anstream::adapter::strip_str(line).to_string().replace('\u{a0}', " ").into()
    } else {
        line.into()
    }
}

//! Text from users and nodes on its way in from a file, and out to a shell or a terminal.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Reads a file, or stdin for `-`, refusing more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        super::output::protect(path);
        Box::new(File::open(path).with_context(cannot_read)?)
    };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
    ensure!(bytes.len() as u64 <= limit, "{} is over the limit of {}", path.display(), size(limit));
    Ok(bytes)
}

/// Whether what we read of it may be lost to another reader, or is not what another process finds by that name.
pub fn is_stream(path: &Path) -> bool {
    const MAX_LINKS: usize = 8;
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let mut names = std::iter::successors(Some(path.to_owned()), target).take(MAX_LINKS);
    let is_descriptor = names
        .any(|name| name.parent().is_some_and(|it| it == "/dev/fd" || (it.starts_with("/proc") && it.ends_with("fd"))));
    let is_special = path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    is_descriptor || path == "-" || (is_special && path != "/dev/null")
}

/// The path of a file that the job will read too, if we may open it.
pub fn of_job(path: &Path) -> Result<&Path> {
    ensure!(!is_stream(path), "{} is not a plain file, so it is left for the job to read", path.display());
    Ok(path)
}

/// UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn read(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    // Plain UTF-8 is not copied, since a snapshot may be large.
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        None => String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
        Some(_) => decode(&bytes),
    })
}

/// Going by a file's first bytes.
pub fn is_program(head: &[u8]) -> bool {
    head.starts_with(b"\x7fELF") || head.starts_with(b"#!/")
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+./:,@%=".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// A path that no command takes for an option.
pub fn operand(path: &str) -> Cow<'_, str> {
    if path.starts_with('-') { format!("./{path}").into() } else { path.into() }
}

pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quote(word.as_ref()).into_owned()).collect::<Vec<_>>().join(" ")
}

/// A command that adds a line to a file once, even if the file's last line has no end.
pub fn append_line(line: &str, path: &str) -> String {
    format!(r"grep -qxF {0} {1} || printf '\n%s\n' {0} >> {1}", quote(line), quote(path))
}

/// One line that a terminal shows and does not obey.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || reorders(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `said` with "…" for each of these words, or each part of one, that it repeats.
pub fn without_words(said: &str, private: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    /// A shorter word is no secret, and may well be one of the message's own.
    const SHORTEST_SECRET: usize = 6;
    let is_separator = |c: char| c.is_whitespace() || "=,;:@'\"".contains(c);
    let mut shown = said.to_owned();
    for word in private {
        for part in word.as_ref().split(is_separator).filter(|part| part.len() >= SHORTEST_SECRET) {
            shown = shown.replace(part, "…");
        }
    }
    shown
}

/// `*` stands for any run of characters. No other character is special.
pub fn wildcard_matches(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatchPattern::<'*', '\0'>::new(pattern).matches(name)
}

/// The known word that a typed one was most likely meant to be, if any is near.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored =
        known.into_iter().map(|word| (strsim::normalized_damerau_levenshtein(&typed, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}

/// "; did you mean `x`?", or nothing if no known word is near.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map(|word| format!("; did you mean `{word}`?")).unwrap_or_default()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// "1 host", "2 hosts".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and c".
pub fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

pub fn size(bytes: u64) -> String {
    let (unit, name) = [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")]
        .into_iter()
        .find(|&(unit, _)| bytes >= unit)
        .unwrap_or((1, "B"));
    if bytes.is_multiple_of(unit) {
        format!("{} {name}", bytes / unit)
    } else {
        format!("{:.1} {name}", bytes as f64 / unit as f64)
    }
}

pub fn rate(mb_per_s: f64) -> String {
    match mb_per_s {
        1000.0.. => format!("{:.1} GB/s", mb_per_s / 1000.0),
        100.0.. => format!("{mb_per_s:.0} MB/s"),
        _ => format!("{mb_per_s:.1} MB/s"),
    }
}

pub fn latency(microseconds: f64) -> String {
    match microseconds {
        1000.0.. => format!("{:.1} ms", microseconds / 1000.0),
        10.0.. => format!("{microseconds:.0} µs"),
        _ => format!("{microseconds:.1} µs"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_reaches_a_real_shell_unchanged() {
        for word in ["plain", "", "a b", "it's", "$(touch x)", "`id`", "a;b", "~", "*", "line\nbreak", "\\"] {
            let script = format!("printf %s {}", quote(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }

    #[test]
    fn escapes_are_shown() {
        assert_eq!(printable("a\x1b[2J\r\nµ\u{202e}"), r"a\u{1b}[2J\r\nµ\u{202e}");
    }
}

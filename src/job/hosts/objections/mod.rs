//! Where a launcher's strict reading of a hostfile parts from our generous one.

mod hydra;
mod open_mpi;

use std::collections::HashMap;

use super::line::{Entry, Line, describe};
use super::{Dialect, HostList, Objection, Source, line};

/// Of the fatal and of the others alike; no one reads more.
const MAX_OBJECTIONS: usize = 1000;

struct Objections<'a> {
    file: &'a str,
    launcher: &'static str,
    fatal: Vec<Objection>,
    misread: Vec<Objection>,
    /// Line ends are the whole file's fault, so they are pointed out once.
    told_of_endings: bool,
}

impl Objections<'_> {
    /// `deed` follows the launcher's name.
    fn add(&mut self, fatal: bool, line: &Line, piece: &str, deed: &str) {
        let list = if fatal { &mut self.fatal } else { &mut self.misread };
        if list.len() < MAX_OBJECTIONS {
            list.push(Objection { span: line.span(self.file, piece, format!("{} {deed}", self.launcher)), fatal });
        }
    }

    fn rejects(&mut self, line: &Line, piece: &str, deed: &str) {
        self.add(true, line, piece, deed);
    }

    fn misreads(&mut self, line: &Line, piece: &str, deed: &str) {
        self.add(false, line, piece, deed);
    }

    fn rejects_ending(&mut self, line: &Line, deed: &str) {
        if !std::mem::replace(&mut self.told_of_endings, true) {
            self.rejects(line, &line.text[line.text.len()..], deed);
        }
    }
}

impl HostList {
    /// In the file's order. Lines that are `unreadable` are not listed again.
    pub fn objections(&self, dialect: Dialect) -> Vec<Objection> {
        let Source::File { path, text, marked } = &self.source else { return Vec::new() };
        let launcher = match dialect {
            Dialect::OpenMpi => "Open MPI",
            Dialect::Hydra | Dialect::Hydra43 => "MPICH",
            Dialect::Intel2018 | Dialect::Intel => "Intel MPI",
        };
        let mut found = Objections { file: path, launcher, fatal: vec![], misread: vec![], told_of_endings: false };
        let mut open_mpi = open_mpi::Reader::default();
        let mut spellings = HashMap::new();
        let mut lines = line::lines(text).peekable();
        while let Some(line) = lines.next() {
            if *marked && line.number == 1 {
                found.rejects(
                    &line,
                    &line.text[..0],
                    "does not skip the invisible byte-order mark that starts the file",
                );
            }
            if line.ending == "\r" && lines.peek().is_some() {
                found.rejects_ending(&line, "does not end a line at a lone carriage return, as old Macs did");
            }
            let Ok(entries) = line.entries() else { continue };
            shared(&mut found, &line, &entries, &mut spellings);
            match dialect {
                Dialect::OpenMpi => open_mpi.object(&mut found, &line, &entries),
                _ => hydra::object(&mut found, &line, &entries, dialect),
            }
        }
        let mut all = found.fatal;
        all.append(&mut found.misread);
        all.sort_by_key(|objection| (objection.span.line, objection.span.column));
        all
    }
}

/// What no launcher reads as we do.
fn shared<'a>(found: &mut Objections, line: &Line, entries: &[Entry<'a>], spellings: &mut HashMap<String, &'a str>) {
    if let Some(space) = line.content.matches(|c: char| c.is_whitespace() && !c.is_ascii()).next() {
        let name = space.chars().map(describe).collect::<String>();
        found.rejects(line, space, &format!("does not take {name} for a space"));
    }
    for entry in entries {
        if let Some(start) = entry.name.find('[') {
            found.rejects(line, &entry.name[start..], "does not expand ranges; write one host on each line");
        }
        let first = *spellings.entry(entry.name.to_ascii_lowercase()).or_insert(entry.name);
        if first != entry.name {
            found.misreads(line, entry.name, &format!("takes this and `{first}` for two hosts"));
        }
    }
}

/// The first comma that separates words, rather than the numbers of a range or a binding.
fn separating_comma<'a>(line: &Line<'a>, entries: &[Entry<'a>]) -> Option<&'a str> {
    let words = entries.iter().flat_map(|entry| entry.details.iter().map(|detail| detail.text).chain([entry.word]));
    let mut inner: Vec<_> = words.flat_map(|word| word.matches(',')).map(str::as_ptr).collect();
    inner.sort_unstable();
    line.content.matches(',').find(|comma| inner.binary_search(&comma.as_ptr()).is_err())
}

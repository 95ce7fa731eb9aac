//! From a file or `-H` to distinct hosts, and from a host back to its place in the file.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::line::{Entry, Meaning, Unreadable};
use super::{Dialect, Host, HostList, MAX_HOSTS, STDIN, Source, line};
use crate::base::span::Span;
use crate::base::text;
use crate::base::text::shorten;

pub(super) const LARGEST_FILE: u64 = 32 << 20;
const MAX_LINE_LENGTH: usize = 1 << 20;
/// A scheduler's file names a host once for each slot.
const MAX_MENTIONS: usize = 2_000_000;
const MAX_BAD_LINES: usize = 1000;

/// Hosts in the order of their first mention, with the slots of repeats added up.
#[derive(Default)]
pub(super) struct Tally {
    hosts: Vec<Host>,
    /// By name in lower case.
    positions: HashMap<String, usize>,
    mentions: usize,
}

impl Tally {
    pub fn add(&mut self, host: Host) -> Result<()> {
        self.mentions += 1;
        ensure!(self.mentions <= MAX_MENTIONS, "more than the limit of {MAX_MENTIONS} names, counting repeats");
        let position = *self.positions.entry(host.name.to_ascii_lowercase()).or_insert(self.hosts.len());
        let Some(known) = self.hosts.get_mut(position) else {
            ensure!(position < MAX_HOSTS, "more than the limit of {MAX_HOSTS} hosts");
            self.hosts.push(host);
            return Ok(());
        };
        known.slots = Some(known.slots.unwrap_or(1).saturating_add(host.slots.unwrap_or(1)));
        known.max_slots = known.max_slots.max(host.max_slots);
        known.user = known.user.take().or(host.user);
        known.port = known.port.or(host.port);
        Ok(())
    }

    fn add_entry(&mut self, entry: &Entry, line: Option<usize>) -> Result<()> {
        let mut host = Host { user: entry.user.map(str::to_owned), line, ..Host::named("") };
        for detail in &entry.details {
            match detail.meaning {
                Meaning::Slots(slots) => host.slots = Some(slots),
                Meaning::MaxSlots(most) => host.max_slots = Some(most),
                Meaning::User(user) => host.user = Some(user.to_owned()),
                Meaning::Port(port) => host.port = Some(port),
                Meaning::AllCores | Meaning::Binding | Meaning::InterfaceName | Meaning::Alias => {}
            }
        }
        host.slots = host.slots.or(host.max_slots);
        let names = entry.pattern.names().with_context(|| format!("`{}`", shorten(entry.name, 60)))?;
        names.into_iter().try_for_each(|name| self.add(Host { name, ..host.clone() }))
    }

    /// Adds a list that is not a file of the user's, so that a fault in it is an error and not a span.
    pub fn add_list(&mut self, list: &str) -> Result<()> {
        for line in list.lines() {
            for entry in line::entries(line).map_err(|bad| bad.in_words(line))? {
                self.add_entry(&entry, None)?;
            }
        }
        Ok(())
    }

    pub fn into_list(self, source: Source) -> Result<HostList> {
        ensure!(!self.hosts.is_empty(), "it names no host");
        Ok(HostList { source, hosts: self.hosts, unreadable: Vec::new() })
    }
}

impl Unreadable<'_> {
    pub(super) fn in_words(&self, whole: &str) -> anyhow::Error {
        match self.piece {
            piece if piece.is_empty() || piece == whole => anyhow!("`{}`: {}", shorten(whole, 60), self.why),
            piece => anyhow!("`{}` in `{}`: {}", shorten(piece, 60), shorten(whole, 60), self.why),
        }
    }
}

impl HostList {
    /// Reads a hostfile, or stdin for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = text::read_bytes(path, LARGEST_FILE)?;
        let name = if path == Path::new("-") { STDIN.into() } else { path.to_string_lossy() };
        Self::parse(&name, &bytes)
    }

    /// A hostfile's bytes; `path` is what messages call it.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes);
        let (mut tally, mut unreadable) = (Tally::default(), Vec::new());
        for line in line::lines(&text) {
            let place = || format!("{path}:{}", line.number);
            if line.text.len() > MAX_LINE_LENGTH {
                bail!("{}: the line is over the limit of {}", place(), text::size(MAX_LINE_LENGTH as u64));
            }
            match line.entries() {
                Ok(entries) => entries
                    .iter()
                    .try_for_each(|entry| tally.add_entry(entry, Some(line.number)))
                    .with_context(place)?,
                Err(_) if text::is_program(bytes) => bail!("{path} is a program, not a hostfile; put `--` before it"),
                Err(bad) => unreadable.push(line.span(path, bad.piece, bad.why)),
            }
            ensure!(
                unreadable.len() <= MAX_BAD_LINES,
                "{path} is no hostfile: over {MAX_BAD_LINES} lines are unreadable"
            );
        }
        ensure!(!tally.hosts.is_empty() || !unreadable.is_empty(), "{path} names no host; write one on each line");
        let marked = encoding_rs::Encoding::for_bom(bytes).is_some();
        Ok(Self { source: Source::File { path: path.to_owned(), text, marked }, hosts: tally.hosts, unreadable })
    }

    /// The value of `-H`.
    pub fn from_argument(list: &str) -> Result<Self> {
        let mut tally = Tally::default();
        tally.add_list(list).and_then(|()| tally.into_list(Source::Argument)).context("cannot read -H")
    }

    /// Where the file first names these hosts, in its order and with empty labels; hosts of one range share a span.
    pub fn spans_of(&self, hosts: &[&Host]) -> Vec<Span> {
        let Source::File { path, text, .. } = &self.source else { return Vec::new() };
        let mut wanted: HashMap<usize, HashSet<&str>> = HashMap::new();
        for host in hosts {
            wanted.entry(host.line.unwrap_or(0)).or_default().insert(&host.name);
        }
        let last = wanted.keys().copied().max().unwrap_or(0);
        let mut spans = Vec::new();
        for line in line::lines(text).take(last) {
            let Some(names) = wanted.get_mut(&line.number) else { continue };
            for entry in line.entries().unwrap_or_default() {
                let named = entry.pattern.names().unwrap_or_default();
                if named.iter().filter(|name| names.remove(name.as_str())).count() > 0 {
                    spans.push(line.span(path, entry.name, ""));
                }
            }
        }
        spans
    }

    /// The dialect that the file's own counts are written in, if it shows one.
    pub fn dialect(&self) -> Option<Dialect> {
        let Source::File { text, .. } = &self.source else { return None };
        let entries = line::lines(text).flat_map(|line| line.entries().unwrap_or_default());
        entries.flat_map(|entry| entry.details).find_map(|detail| match detail.meaning {
            Meaning::Slots(_) if detail.key == ":" => Some(Dialect::Hydra),
            Meaning::Slots(_) | Meaning::MaxSlots(_) if detail.is_setting() => Some(Dialect::OpenMpi),
            _ => None,
        })
    }
}

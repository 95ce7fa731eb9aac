//! `checks/findings`: what each code means, and the launcher messages that signal it.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use crate::rules::Code;
use crate::rules::catalog_command::CatalogCommand;
use crate::rules::finding::Fix;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/checks/findings");

/// In the order in which a launch meets them.
pub const AREAS: [&str; 20] = [
    "script",
    "hostfile",
    "dns",
    "ssh",
    "scheduler",
    "paths",
    "container",
    "torch",
    "python",
    "mpi",
    "iface",
    "ports",
    "fabric",
    "security",
    "system",
    "pingpong",
    "placement",
    "launch",
    "program",
    "hang",
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub code: Code,
    pub title: String,
    pub meaning: String,
    pub effect: String,
    fixes: Vec<GeneralFix>,
    #[serde(default)]
    pub messages: Vec<Message>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct GeneralFix {
    #[serde(rename = "do")]
    description: String,
    #[serde(default)]
    run: CatalogCommand,
    #[serde(default)]
    root: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub pattern: String,
    /// Fields further down the same help text, which a cut log may lack.
    pub details: Option<String>,
    /// It does not count if this matches its line, or the text up to the end of its details.
    pub unless: Option<String>,
    /// It counts only if this matches somewhere in the log.
    pub beside: Option<String>,
    /// It counts only if this matches nowhere in the log.
    pub without: Option<String>,
    pub rank: Rank,
    /// Its headline, where the entry's title and meaning do not fit it.
    pub says: Option<String>,
    /// These take the place of the entry's.
    fixes: Option<Vec<GeneralFix>>,
    /// A catch-all, which gives way to any other reading of its line, and to any other consequence.
    #[serde(default)]
    pub fallback: bool,
    /// What else the message can mean, likeliest first.
    #[serde(default, rename = "or")]
    pub alternatives: Vec<Code>,
    /// The host at fault is the one whose name tags the line.
    #[serde(default)]
    pub blames_speaker: bool,
    /// Its host is also that of a better-ranked message that names none.
    #[serde(default)]
    pub lends_host: bool,
    /// Means nothing unless it is printed more than once.
    #[serde(default)]
    pub repeated: bool,
    /// Means nothing unless several copies of the program print it.
    #[serde(default)]
    pub by_each_copy: bool,
    /// A command that tells its readings apart.
    pub tell: Option<CatalogCommand>,
    pub note: Option<String>,
    pub example: String,
}

/// How much a message says about the root cause, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rank {
    /// States what is wrong.
    Cause,
    /// States something wrong that jobs often survive, so it counts only beside a failure.
    Warning,
    /// A particular failure, which may follow from a cause.
    Symptom,
    /// Follows almost any failure.
    Consequence,
    /// An error that ends a process, with no known cause.
    Fatal,
    /// Reports only that a process has ended badly.
    Ending,
    /// The system's reason for an error, in whatever words it is wrapped. It counts only at the log's first error.
    PassedOn,
    /// Sounds like an error. It counts only just above a failure, or at the end of a log.
    Complaint,
}

impl Rank {
    /// Whether such a message is known only by its form.
    pub fn is_general(self) -> bool {
        self > Self::Consequence
    }
}

fn file(name: &str) -> &'static str {
    FILES.get_file(name).and_then(|file| file.contents_utf8()).expect("the catalog is embedded")
}

pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let read = |area| -> Vec<Entry> {
            yaml_serde::from_str(file(&format!("{area}.yaml"))).unwrap_or_else(|error| panic!("{area}.yaml: {error}"))
        };
        AREAS.into_iter().flat_map(read).collect()
    });
    &ENTRIES
}

impl Code {
    pub fn entry(self) -> &'static Entry {
        entries().iter().find(|entry| entry.code == self).expect("a test holds every code to have an entry")
    }
}

/// The code that a mistyped one was probably meant to be.
pub fn nearest(code: &str) -> Option<&'static str> {
    let code = code.to_ascii_lowercase();
    let slug = |code: &str| code.rsplit('.').next().unwrap_or_default().to_owned();
    let likeness = |known: &str| {
        let whole = strsim::normalized_damerau_levenshtein(&code, known);
        if slug(&code) == slug(known) || (code.contains('.') && known.starts_with(&code)) {
            whole.max(0.8)
        } else {
            whole
        }
    };
    let scored = entries().iter().rev().map(|entry| (likeness(entry.code.as_str()), entry.code.as_str()));
    scored.filter(|(score, _)| *score >= 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, code)| code)
}

/// Phrases that mark a line as no failure, each with the reason to give the reader, if it needs one.
pub fn noise() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    file("noise.txt").split("\n\n").flat_map(|group| {
        let reason = group.lines().find_map(|line| line.strip_prefix("= "));
        group.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '='])).map(move |line| (line, reason))
    })
}

fn all_filled(fixes: &[GeneralFix], hosts: &[String]) -> Vec<Fix> {
    let fill = |general: &GeneralFix| {
        let fix = general.run.as_fix(&general.description, hosts);
        if general.root { fix.as_root().on(hosts) } else { fix }
    };
    fixes.iter().map(fill).collect()
}

impl Message {
    pub fn way_to_tell(&self, hosts: &[String]) -> Option<Fix> {
        Some(self.tell.as_ref()?.as_fix("This message has several causes. Tell them apart", hosts))
    }

    pub fn fixes(&self, entry: &Entry, hosts: &[String]) -> Vec<Fix> {
        all_filled(self.fixes.as_ref().unwrap_or(&entry.fixes), hosts)
    }

    /// Whether it is a launcher's last word on a failure that lies elsewhere.
    pub fn is_summary(&self) -> bool {
        self.fallback && self.rank == Rank::Consequence
    }

    pub fn only_reports_end(&self) -> bool {
        self.is_summary() || self.rank == Rank::Ending
    }
}

impl Entry {
    /// The general fixes, with the first of `hosts` filled in.
    pub fn fixes(&self, hosts: &[String]) -> Vec<Fix> {
        all_filled(&self.fixes, hosts)
    }
}

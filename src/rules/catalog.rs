//! `checks/findings`: what each code means, and the launcher messages that signal it.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use crate::base::text::quote;
use crate::rules::Code;
use crate::rules::finding::Fix;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/checks/findings");

/// In the order in which a launch meets them.
pub const AREAS: [&str; 15] = [
    "script",
    "hostfile",
    "dns",
    "ssh",
    "scheduler",
    "paths",
    "container",
    "python",
    "mpi",
    "iface",
    "ports",
    "security",
    "system",
    "pingpong",
    "placement",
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
    run: String,
    #[serde(default)]
    root: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub pattern: String,
    /// Fields further down the same help text, which a cut log may lack.
    pub details: Option<String>,
    pub rank: Rank,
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
    pub note: Option<String>,
    pub example: String,
}

/// How much a message says about the root cause, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rank {
    /// States what is wrong.
    Cause,
    /// States something wrong that jobs often survive, so it counts only beside a failure.
    Warning,
    /// A particular failure, which may follow from a cause.
    Symptom,
    /// Follows almost any failure.
    Consequence,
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

/// Phrases that mark a line as harmless.
pub fn noise() -> impl Iterator<Item = &'static str> {
    file("noise.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

impl Entry {
    /// The general fixes, with the first of `hosts` filled in.
    pub fn fixes(&self, hosts: &[String]) -> Vec<Fix> {
        let host = hosts.first().map_or("{HOST}".into(), |host| quote(host));
        let fill = |general: &GeneralFix| {
            let command = general.run.replace("{host}", &host);
            let mut fix = Fix::run(&general.description, command.replace(['{', '}'], ""));
            if general.root {
                fix = fix.as_root().on(hosts);
            }
            if command.contains('{') { fix.with_placeholder() } else { fix }
        };
        self.fixes.iter().map(fill).collect()
    }
}

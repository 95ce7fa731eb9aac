//! The catalog as a person reads it: one code in a terminal, or all of them in `docs/findings.md`.

use std::fmt::Write;

use serde::Serialize;

use crate::job::declared::Check;
use crate::report::table::wrap;
use crate::report::terminal::BOLD;
use crate::rules::catalog::{AREAS, Entry, entries};
use crate::rules::finding::Fix;
use crate::rules::report::SCHEMA_VERSION;

#[derive(Serialize)]
pub struct ManualEntry<'a> {
    schema_version: u32,
    code: &'a str,
    title: &'a str,
    meaning: String,
    effect: &'a str,
    fixes: Vec<Fix>,
    /// Examples of what launchers print.
    messages: Vec<&'static str>,
}

impl<'a> ManualEntry<'a> {
    pub fn of(entry: &'static Entry) -> Self {
        let shared = entries().iter().flat_map(|other| &other.messages);
        let shared = shared.filter(|message| message.alternatives.contains(&entry.code));
        let messages = entry.messages.iter().chain(shared).filter_map(|message| message.example.lines().next());
        Self {
            schema_version: SCHEMA_VERSION,
            code: entry.code.as_str(),
            title: &entry.title,
            meaning: entry.meaning.clone(),
            effect: &entry.effect,
            fixes: entry.fixes(&[]),
            messages: messages.collect(),
        }
    }

    pub fn of_declared(check: &'a Check) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            code: &check.id,
            title: &check.title,
            meaning: check.meaning(),
            effect: check.effect.as_deref().unwrap_or("Its author has not said what a failure does to a job."),
            fixes: check.fix.iter().map(|fix| Fix::advice(fix.trim().trim_end_matches('.'))).collect(),
            messages: Vec::new(),
        }
    }

    pub fn render(&self, width: Option<usize>) -> String {
        let mut out = format!("{BOLD}{}{BOLD:#}\n\n", wrap(&format!("{}: {}", self.code, self.title), "", "  ", width));
        let _ = writeln!(out, "{}\n\n{}", wrap(&self.meaning, "", "", width), wrap(self.effect, "", "", width));
        let _ = writeln!(out, "\n{BOLD}What to do{BOLD:#}");
        for fix in &self.fixes {
            let _ = writeln!(out, "{}", wrap(&advice(fix), "  - ", "    ", width));
            if !fix.command.is_empty() {
                let _ = writeln!(out, "      {BOLD}{}{BOLD:#}", fix.command);
            }
        }
        if !self.messages.is_empty() {
            let _ = writeln!(out, "\n{BOLD}Messages that can mean this{BOLD:#}");
        }
        for message in self.messages.iter().take(MAX_MESSAGES) {
            let _ = writeln!(out, "  {message}");
        }
        out
    }
}

const MAX_MESSAGES: usize = 6;

fn advice(fix: &Fix) -> String {
    let root = if fix.needs_root { " (as root)" } else { "" };
    format!("{}{root}{}", fix.description, if fix.command.is_empty() { "." } else { ":" })
}

/// `docs/findings.md`.
pub fn markdown() -> String {
    let mut out = "# Findings\n\n<!-- Generated from checks/findings: UPDATE_DOCS=1 cargo test --test explain -->\n\n\
        `clustercheck explain CODE` prints one of these entries. In a command, replace the words in capitals.\n\n"
        .to_owned();
    let _ = writeln!(out, "{}", AREAS.map(|area| format!("[{area}](#{area})")).join(" · "));
    for area in AREAS {
        let _ = writeln!(out, "\n## {area}");
        for entry in entries().iter().filter(|entry| entry.code.area() == area) {
            let _ =
                writeln!(out, "\n### {}\n\n**{}**\n\n{} {}\n", entry.code, entry.title, entry.meaning, entry.effect);
            for fix in entry.fixes(&[]) {
                let command = if fix.command.is_empty() { String::new() } else { format!(" `{}`", fix.command) };
                let _ = writeln!(out, "- {}{command}", advice(&fix));
            }
        }
    }
    out
}

//! A message of a log, as a finding.

use super::causes::distinct;
use super::scan::{MAX_REPEATS, Scan, Sighting};
use super::speaker::Speaker;
use crate::base::cpus;
use crate::base::span::Span;
use crate::base::text::{count, list, shorten};
use crate::job::Severity;
use crate::job::hosts::fold;
use crate::rules::catalog::{Entry, Rank};
use crate::rules::finding::{Confidence, Finding, Fix};
use crate::rules::headline::{self, Headline, naming};

const MAX_VALUES: usize = 5;

pub struct Wording<'a> {
    pub scan: &'a Scan<'a>,
    pub file_name: &'a str,
    /// The messages that count wherever they stand.
    pub all: &'a [Sighting],
}

impl Wording<'_> {
    /// `group` holds messages of one code.
    pub fn likeliest(&self, group: &[&Sighting], hosts: Vec<String>) -> Finding {
        let first @ Sighting { entry, message, range, alternatives, .. } = group[0];
        let (doubt, label) = match message.rank {
            Rank::Cause => ("", "the cause"),
            Rank::Warning => ("", "a warning, beside a failure"),
            Rank::Symptom if message.by_each_copy => ("perhaps ", "printed by each copy"),
            Rank::Symptom => ("", "the failure"),
            Rank::Consequence => ("perhaps ", "only a consequence, so the cause is a guess"),
            Rank::Fatal | Rank::Complaint => ("", "the first error"),
            Rank::Ending => ("", "the first sign of a failure"),
            Rank::PassedOn => ("probably ", "the reason that the system gave"),
        };
        let doubt = if doubt.is_empty() && message.tell.is_some() { "probably " } else { doubt };
        // A host that only prints an error is not to be suspected of it.
        let has_culprit = !hosts.is_empty() && !message.rank.is_general();
        let named = if has_culprit { naming!(headline::names(&hosts), ": {hosts}") } else { Headline::default() };
        let summary = Headline::from(message.says.as_ref().unwrap_or(&entry.title)).then(named).hedged(doubt);
        let finding = match message.rank {
            Rank::Fatal | Rank::Ending | Rank::Complaint => Finding::unknown(entry.code, summary),
            _ => Finding::new(Severity::Error, entry.code, summary),
        };
        // A message with a headline of its own is not the case that its entry describes.
        let effect = if message.says.is_some() { String::new() } else { format!("{} {}", entry.meaning, entry.effect) };

        let is_certain = message.rank == Rank::Cause && alternatives.is_empty();
        let way_to_tell = message.way_to_tell(&hosts);
        let others = message.fixes(entry, &hosts).into_iter();
        let others = others.filter(|fix| way_to_tell.as_ref().is_none_or(|way| way.command != fix.command));
        let fixes = way_to_tell.clone().into_iter().chain(others).map(|fix| if is_certain { fix } else { hedged(fix) });
        finding
            .at([self.scan.log.span(range, self.file_name, label)])
            .seen_all(message.note.clone())
            .seen_all(self.speakers(first))
            .seen_all(particulars(group))
            .effect(effect)
            .fixes(fixes)
            .on(hosts)
    }

    /// For a message that names no culprit.
    /// Its hosts are those that print it, or else the one where a rank ended first.
    pub fn general(&self, found: &Sighting) -> Finding {
        let hosts = distinct(self.alike(found).iter().map(|speaker| &speaker.host).chain([&found.host]));
        let ending = self.all.iter().find(|it| it.message.rank.is_general() && it.process.is_some());
        let report = ending.and_then(|it| {
            let (who, line) = (who(it.process, it.host.as_slice())?, self.scan.log.line_number(it.range.start));
            Some(format!("line {line} reports the end of {who}"))
        });
        let hosts = if hosts.is_empty() { Vec::from_iter(ending.and_then(|it| it.host.clone())) } else { hosts };
        let last_words = (found.message.rank == Rank::Ending).then(|| self.last_words()).flatten();
        self.likeliest(&[found], hosts).seen_all(report).seen_all(last_words)
    }

    /// Whose error it is, where the system's reason has taken its place as the finding.
    pub fn source(&self, error: &Sighting) -> Option<Finding> {
        if error.message.rank != Rank::Fatal {
            return None;
        }
        let source = match error.entry.code.area() {
            "program" | "python" => "the program, and not from the launch",
            "script" => "the shell that runs the job's script",
            "scheduler" => "the scheduler",
            "mpi" => "MPI or its launcher",
            _ => "a library that the program uses",
        };
        let finding = Finding::new(Severity::Note, error.entry.code, format!("this error comes from {source}"));
        Some(finding.at([self.scan.log.span(&error.range, self.file_name, "")]))
    }

    pub fn alternatives(&self, found: &Sighting, hosts: &[String]) -> impl Iterator<Item = Finding> {
        let span = self.scan.log.span(&found.range, self.file_name, "");
        found.alternatives.iter().map(move |code| alternative(code.entry(), hosts).at([span.clone()]))
    }

    pub fn warning(&self, found: &Sighting) -> Finding {
        let span = self.scan.log.span(&found.range, self.file_name, "healthy jobs can print this too");
        alternative(found.entry, found.host.as_slice()).at([span])
    }

    /// A guess that has lost to the log's first error.
    pub fn demoted(guess: Finding) -> Finding {
        match guess.code.built_in() {
            Some(code) if guess.severity == Severity::Error => alternative(code.entry(), &guess.hosts).at(guess.spans),
            _ => guess,
        }
    }

    /// A cause that is only the result of an earlier one.
    pub fn following(cause: Finding) -> Finding {
        let spans = cause.spans.into_iter().map(|span| Span { label: "a result".to_owned(), ..span });
        Finding::new(Severity::Note, cause.code, "this follows from the error above").at(spans)
    }

    pub fn quote(&self, place: &str, offset: usize) -> String {
        let log = &self.scan.log;
        format!("{place}, line {} says: {}", log.line_number(offset), shorten(log.line_at(offset), 200))
    }

    /// A program may give its reason in words that do not sound like an error.
    fn last_words(&self) -> Option<String> {
        let log = &self.scan.log;
        let first = self.all.iter().find(|found| found.message.only_reports_end())?;
        let frame = log.frame_around(first.range.start);
        let start = frame.map_or(log.line_around(first.range.start).start, |frame| frame.start);
        let last_letter = log.text[..start].rfind(char::is_alphabetic)?;
        Some(self.quote("before it", last_letter))
    }

    /// Those who print this message in the same words, but for the numbers in it.
    fn alike(&self, found: &Sighting) -> Vec<Speaker> {
        let log = &self.scan.log;
        let words = |it: &Sighting| {
            log.text[it.range.start..log.line_around(it.range.start).end].bytes().filter(|byte| !byte.is_ascii_digit())
        };
        let repeats = self.scan.repeats_of(found).into_iter().filter(|it| words(it).eq(words(found)));
        repeats.map(|it| log.speaker(&it.range)).collect()
    }

    fn speakers(&self, found: &Sighting) -> Option<String> {
        let alike = self.alike(found);
        let hosts = distinct(alike.iter().map(|speaker| &speaker.host));
        let Some(first) = alike.first()?.rank else {
            let is_unnamed = found.message.rank.is_general() && !hosts.is_empty();
            return is_unnamed.then(|| format!("this is printed on {}", shorten(&fold(&hosts), 120)));
        };
        let ranks = std::collections::BTreeSet::from_iter(alike.iter().filter_map(|speaker| speaker.rank));
        let (several, who) = (ranks.len() > 1, who(ranks, &hosts)?);
        let more = if alike.len() < MAX_REPEATS { "" } else { ", and perhaps others," };
        Some(if several {
            format!("{who}{more} print this; rank {first} was first")
        } else {
            format!("{who} prints this")
        })
    }
}

/// Such as "ranks 0-62 on node[1-4]".
fn who(ranks: impl IntoIterator<Item = u32>, hosts: &[String]) -> Option<String> {
    let ranks = Vec::from_iter(ranks);
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    let place = if hosts.is_empty() { String::new() } else { format!(" on {}", shorten(&fold(hosts), 120)) };
    (!ranks.is_empty()).then(|| format!("{noun} {}{place}", shorten(&cpus::fold(ranks), 80)))
}

fn particulars(group: &[&Sighting]) -> impl Iterator<Item = String> {
    let shown = |value: &String| format!("`{}`", shorten(value.trim_matches(['\'', '"', '`', ':']), 200));
    let values = Vec::from_iter(distinct(group.iter().map(|found| &found.value)).iter().take(MAX_VALUES).map(shown));
    let peers = distinct(group.iter().map(|found| &found.peer));
    let at_least = if group.len() < MAX_REPEATS { "" } else { "at least " };
    let lines = [
        (!values.is_empty()).then(|| format!("the message names {}", list(&values))),
        (!peers.is_empty()).then(|| format!("at the other end: {}", fold(&peers))),
        (group.len() > 1).then(|| format!("the log has {at_least}{} of this kind", count(group.len(), "message"))),
    ];
    lines.into_iter().flatten()
}

fn alternative(entry: &Entry, hosts: &[String]) -> Finding {
    // Of two ends, either may be the one to mend.
    let suspect = if hosts.len() == 1 { hosts } else { &[] };
    Finding::new(Severity::Warning, entry.code, Headline::from(&entry.title).hedged("less likely: "))
        .on(hosts)
        .effect(&entry.meaning)
        .fixes(entry.fixes(suspect).into_iter().take(1).map(hedged))
}

fn hedged(fix: Fix) -> Fix {
    if fix.confidence == Confidence::Exact { fix.tentative() } else { fix }
}

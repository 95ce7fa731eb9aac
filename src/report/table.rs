//! The report as a person reads it: a table of areas, then each finding explained.

use std::fmt::Write;

use anstyle::Style;
use comfy_table::{ContentArrangement, Table};

use super::terminal::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};
use crate::base::shell::Shell;
use crate::base::span::Span;
use crate::base::text::{count, printable, shorten};
use crate::job::Severity;
use crate::job::hosts::fold;
use crate::rules::finding::{Confidence, Finding, Fix};
use crate::rules::report::{Report, Status, Verdict};

const MAX_SPANS: usize = 40;
const LABEL_WIDTH: usize = 11;

pub fn render(report: &Report, width: Option<usize>) -> String {
    let mut out = format!(
        "{}\n\n{}\n",
        wrap(&heading(report), "", "", width),
        if report.checks.is_empty() { String::new() } else { areas(report, width) }
    );
    for finding in &report.findings {
        out += &self::finding(finding, width);
        out.push('\n');
    }
    let style = match report.verdict {
        Verdict::Ready => GREEN,
        Verdict::Blocked => RED,
        Verdict::Degraded | Verdict::Unknown => YELLOW,
    };
    let may_submit = !report.left_for_start.is_empty() && report.verdict.exit_status(false) == 0;
    let verdict =
        if may_submit && report.verdict == Verdict::Ready { "ready to submit" } else { report.verdict.name() };
    let rest = if may_submit {
        printable(&format!("; left for the job's start: {}", report.left_for_start.join(", ")))
    } else {
        String::new()
    };
    let _ = writeln!(
        out,
        "{style}{verdict}{style:#}: {}{}{rest} ({:.1} s)",
        tally(&report.findings),
        left_out(report),
        report.seconds
    );
    out
}

/// "16 hosts, 64 slots · Intel MPI 2018.3 · as user@node01".
pub fn heading(report: &Report) -> String {
    let slots = report.hosts.iter().map(|host| host.slots as usize).sum();
    let hosts = format!("{}, {}", count(report.hosts.len(), "host"), count(slots, "slot"));
    format!(
        "{} · {} · as {}@{}",
        if report.left_for_start.is_empty() { &hosts } else { "before submission" },
        report.mpi.as_deref().or(report.framework.as_deref()).unwrap_or("no MPI found"),
        report.user,
        report.launch_host
    )
}

/// "; left out: dns, ssh", to follow a verdict.
pub fn left_out(report: &Report) -> String {
    if report.left_out.is_empty() {
        String::new()
    } else {
        let is_predicted = report.left_out.iter().any(|area| area == "launch");
        let meaning = if is_predicted { ", so this is a prediction" } else { "" };
        printable(&format!("; left out: {}{meaning}", report.left_out.join(", ")))
    }
}

/// "1 error, 2 notes".
pub fn tally(findings: &[Finding]) -> String {
    let counts: Vec<String> = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter_map(|severity| {
            let number = findings.iter().filter(|finding| finding.severity == severity).count();
            (number > 0).then(|| count(number, severity.name()))
        })
        .collect();
    if counts.is_empty() { "nothing wrong found".to_owned() } else { counts.join(", ") }
}

fn status_word(status: Status) -> (&'static str, Style) {
    match status {
        Status::Ok => ("ok", GREEN),
        Status::Warn => ("WARN", YELLOW),
        Status::Fail => ("FAIL", RED),
        Status::Unknown => ("UNKNOWN", YELLOW),
        Status::Skipped => ("skipped", DIM),
    }
}

/// Columns without rules, wrapped to `width`. Cells must already be printable.
pub fn columns(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, width: Option<usize>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    if let Some(width) = width {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width.min(1000) as u16);
    }
    table.trim_fmt() + "\n"
}

fn areas(report: &Report, width: Option<usize>) -> String {
    let rows = report
        .checks
        .iter()
        .map(|check| vec![printable(&check.id), status_word(check.status).0.to_owned(), printable(&check.detail)]);
    let plain = columns(&["check", "result", "detail"], rows, width);
    // Colour goes in after layout, so that its codes take no room.
    let mut checks = report.checks.iter().peekable();
    let mut out = String::new();
    for line in plain.lines() {
        let starts_row = |id: &str| line.strip_prefix(&format!(" {id} "));
        match checks.next_if(|check| starts_row(&check.id).is_some()) {
            Some(check) => {
                let (word, style) = status_word(check.status);
                let rest =
                    starts_row(&check.id).unwrap_or_default().replacen(word, &format!("{style}{word}{style:#}"), 1);
                let _ = writeln!(out, " {} {rest}", check.id);
            }
            None => {
                let _ = writeln!(out, "{line}");
            }
        }
    }
    out
}

/// One finding, ending in a newline. A note is kept to its headline and evidence.
pub fn finding(finding: &Finding, width: Option<usize>) -> String {
    let style = match finding.severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        Severity::Note => CYAN,
    };
    let label = format!("{}[{}]:", finding.severity.name(), printable(finding.code.as_str()));
    let headline = wrap(&finding.summary, &format!("{label} "), "  ", width);
    let mut out = format!("{style}{label}{style:#}{BOLD}{}{BOLD:#}\n", &headline[label.len()..]);
    for span in finding.spans.iter().take(MAX_SPANS) {
        out += &underline(span, style);
    }
    if finding.spans.len() > MAX_SPANS {
        let _ = writeln!(out, "  and {} more; --format json lists them all", finding.spans.len() - MAX_SPANS);
    }
    for (index, evidence) in finding.evidence.iter().enumerate() {
        out += &field(if index == 0 { "seen:" } else { "" }, evidence, width);
    }
    if !finding.effect.is_empty() {
        out += &field("effect:", &finding.effect, width);
    }
    for fix in &finding.fixes {
        out += &remedy(fix, width);
    }
    out
}

fn field(label: &str, text: &str, width: Option<usize>) -> String {
    wrap(text, &format!("  {label:<0$}", LABEL_WIDTH - 2), &" ".repeat(LABEL_WIDTH), width) + "\n"
}

fn remedy(fix: &Fix, width: Option<usize>) -> String {
    let mut place = Vec::new();
    if fix.needs_root {
        place.push("as root".to_owned());
    }
    if !fix.hosts.is_empty() {
        place.push(format!("on {}", fold(&fix.hosts)));
    }
    let mut text = fix.description.clone();
    if !place.is_empty() {
        let _ = write!(text, " ({})", place.join(" "));
    }
    let label = if fix.confidence == Confidence::Tentative { "try:" } else { "fix:" };
    if fix.command.is_empty() {
        return field(label, &text, width);
    }
    // A command is never wrapped, so that it can be pasted.
    let command = printable(&fix.command_for(Shell::of_reader()));
    format!("{}{:LABEL_WIDTH$}  {BOLD}{command}{BOLD:#}\n", field(label, &(text + ":"), width), "")
}

fn underline(span: &Span, style: Style) -> String {
    let mut out = format!("  {CYAN}-->{CYAN:#} {}:{}\n", printable(&span.file), span.line);
    if span.label.is_empty() {
        return out;
    }
    let shown = |skip: usize, take: usize| {
        printable(&span.text.chars().skip(skip).take(take).collect::<String>().replace('\t', " "))
    };
    let start = span.column.saturating_sub(60);
    let cut = if start > 0 { "…" } else { "" };
    let before = cut.chars().count() + shown(start, span.column - start).chars().count();
    let marks = "^".repeat(shown(span.column, span.length.min(60)).chars().count().max(1));
    let _ = writeln!(out, "   {CYAN}|{CYAN:#} {cut}{}", shorten(&shown(start, 200), 160));
    let _ = writeln!(out, "   {CYAN}|{CYAN:#} {:before$}{style}{marks} {}{style:#}", "", printable(&span.label));
    out
}

/// Makes `text` printable, and wraps it between words.
pub fn wrap(text: &str, first_indent: &str, indent: &str, width: Option<usize>) -> String {
    let text = printable(text);
    let Some(width) = width else { return format!("{first_indent}{text}") };
    let options = textwrap::Options::new(width)
        .initial_indent(first_indent)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&text, options)
}

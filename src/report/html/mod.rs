//! The report as one page to send to an administrator. It has no script and loads nothing.

mod connectivity;
mod matrix;
mod pingpong;

use std::fmt::Write;

use super::grid::{Grid, status_name};
use super::markup::{escape, timestamp};
use super::table::{heading, tally};
use crate::base::text::{count, shorten};
use crate::job::hosts::fold;
use crate::rules::finding::{Confidence, Finding, Fix};
use crate::rules::report::{Report, Status};

/// Up to this many hosts each get a row of the grid; beyond it, hosts with equal results share one.
const MAX_SINGLE_ROWS: usize = 16;
const MAX_SPANS: usize = 10;

pub fn render(report: &Report) -> String {
    let (verdict, heading) = (report.verdict.name(), escape(&heading(report)));
    let mut out = format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>clustercheck: {verdict}, {heading}</title>
<style>
{style}</style>
</head>
<body>
<header class="{verdict}">
<h1>{verdict}: {tally}</h1>
<p>{heading} · {started} UTC · checked by clustercheck in {seconds:.1} s</p>
</header>
"#,
        style = include_str!("style.css"),
        tally = tally(&report.findings),
        started = timestamp(report.started).replace('T', " "),
        seconds = report.seconds,
    );
    if !report.findings.is_empty() {
        out += "<h2>Findings</h2>\n";
        out.extend(report.findings.iter().enumerate().map(|(index, one)| finding(index, one)));
    }
    out.extend([checks(report), hosts(report), connectivity::section(report), pingpong::section(report)]);
    out + "</body>\n</html>\n"
}

fn finding(index: usize, finding: &Finding) -> String {
    let (severity, code, summary) = (finding.severity.name(), escape(finding.code.as_str()), escape(&finding.summary));
    let mut out = format!(
        "<article id=\"f{index}\" class=\"{severity}\">\n<h3><code>{severity}[{code}]</code> {summary}</h3>\n<dl>\n"
    );
    let mut field = |name: &str, values: Vec<String>| {
        if !values.is_empty() {
            let _ = writeln!(out, "<dt>{name}</dt><dd>{}</dd>", values.join("</dd><dd>"));
        }
    };
    let unless_empty = |text: &str| if text.is_empty() { Vec::new() } else { vec![escape(text)] };
    field("hosts", unless_empty(&fold(&finding.hosts)));
    let mut places: Vec<String> = (finding.spans.iter().take(MAX_SPANS))
        .map(|span| {
            let (file, text, label) = (escape(&span.file), escape(&shorten(&span.text, 200)), escape(&span.label));
            format!("{file}:{} <code>{text}</code> {label}", span.line)
        })
        .collect();
    if finding.spans.len() > MAX_SPANS {
        places.push(format!("and {} more", finding.spans.len() - MAX_SPANS));
    }
    field("at", places);
    field("seen", finding.evidence.iter().map(|evidence| escape(evidence)).collect());
    field("effect", unless_empty(&finding.effect));
    for fix in &finding.fixes {
        field(if fix.confidence == Confidence::Tentative { "try" } else { "fix" }, vec![remedy(fix)]);
    }
    out + "</dl>\n</article>\n"
}

fn remedy(fix: &Fix) -> String {
    let mut out = escape(&fix.description);
    if fix.needs_root {
        out += " <b>as root</b>";
    }
    if !fix.hosts.is_empty() {
        let _ = write!(out, " <b>on {}</b>", escape(&fold(&fix.hosts)));
    }
    if !fix.command.is_empty() {
        let _ = write!(out, "<pre>{}</pre>", escape(&fix.command));
    }
    out
}

fn status_cell(status: Status, finding: Option<usize>) -> String {
    let name = status_name(status);
    match finding {
        Some(index) => format!(r##"<td class="{name}"><a href="#f{index}">{name}</a></td>"##),
        None => format!(r#"<td class="{name}">{name}</td>"#),
    }
}

/// `header` is text, and `rows` are markup.
fn table<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl IntoIterator<Item = String>) -> String {
    let header: String = header.into_iter().map(|name| format!("<th>{}</th>", escape(name))).collect();
    let rows: String = rows.into_iter().map(|row| format!("<tr>{row}</tr>\n")).collect();
    format!("<div class=\"wide\"><table>\n<tr>{header}</tr>\n{rows}</table></div>\n")
}

/// Each colour's class, and what it stands for.
fn legend(keys: &[(&str, &str)]) -> String {
    let keys: String =
        keys.iter().map(|(class, text)| format!("<span><i class=\"{class}\"></i>{text}</span>")).collect();
    format!("<p class=\"legend\">{keys}</p>\n")
}

fn checks(report: &Report) -> String {
    let rows = report.checks.iter().map(|check| {
        format!("<th>{}</th>{}<td>{}</td>", escape(&check.id), status_cell(check.status, None), escape(&check.detail))
    });
    format!("<h2>Checks</h2>\n{}", table(["check", "result", "detail"], rows))
}

fn hosts(report: &Report) -> String {
    let grid = Grid::of(report);
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for (row, host) in grid.hosts.iter().enumerate() {
        let cells = grid.columns.iter().map(|column| &column.cells[row]);
        let cells: String = cells.map(|cell| status_cell(cell.status, cell.findings.first().copied())).collect();
        match groups.iter_mut().find(|(theirs, _)| grid.hosts.len() > MAX_SINGLE_ROWS && *theirs == cells) {
            Some((_, hosts)) => hosts.push(host),
            None => groups.push((cells, vec![host])),
        }
    }
    let rows = groups.iter().map(|(cells, hosts)| {
        let number =
            if hosts.len() > 1 { format!(" <small>{}</small>", count(hosts.len(), "host")) } else { String::new() };
        format!("<th>{}{number}</th>{cells}", escape(&fold(hosts)))
    });
    format!(
        "<h2>Hosts</h2>\n{}",
        table(["host"].into_iter().chain(grid.columns.iter().map(|column| column.area)), rows)
    )
}

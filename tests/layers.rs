//! Holds `src` to the layers of `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Lowest first. Each imports only those before it, so there is no circle among them.
const LAYERS: [&str; 10] = ["base", "job", "facts", "launch", "agent", "survey", "rules", "report", "tools", "cli"];

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|it| *it == "rs").map(|_| path.to_owned())),
    }
}

/// The lines that match, as `file: line`. Tests and comments are left out.
fn matches(folder: &str, pattern: &str) -> Vec<String> {
    let (pattern, mut found) = (Regex::new(pattern).unwrap(), Vec::new());
    let files = files_under(&Path::new("src").join(folder));
    assert!(!files.is_empty(), "there is no src/{folder}");
    for path in files
        .iter()
        .filter(|it| !it.starts_with("src/rules/tests") && !it.ends_with("simulation.rs") && !it.ends_with("tests.rs"))
    {
        let text = fs::read_to_string(path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let lines = code.filter(|line| !line.trim_start().starts_with("//") && pattern.is_match(line));
        found.extend(lines.map(|line| format!("{}: {}", path.display(), line.trim())));
    }
    found
}

#[test]
fn src_has_only_the_layers() {
    let mut parts =
        Vec::from_iter(fs::read_dir("src").unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()));
    parts.retain(|part| !LAYERS.contains(&part.as_str()));
    parts.sort();
    assert_eq!(parts, ["lib.rs", "main.rs"]);
}

#[test]
fn a_layer_imports_only_those_below_it() {
    for (height, layer) in LAYERS.iter().enumerate() {
        let above = [&LAYERS[height + 1..], &["testing"]].concat().join("|");
        assert_eq!(matches(layer, &format!(r"\bcrate::(\{{.*)?\b({above})\b")), [""; 0]);
    }
}

#[test]
fn only_launch_tells_one_launcher_from_another() {
    // `trial` and `place` write a launcher's arguments.
    let is_excused = |line: &String| line.starts_with("src/tools/trial/") || line.starts_with("src/tools/place/");
    for layer in LAYERS.into_iter().filter(|layer| *layer != "launch") {
        let mut lines = matches(layer, r"\b(Flavor|Family|StarterKind|Syntax)::|\.family\b");
        lines.retain(|line| !is_excused(line));
        assert_eq!(lines, [""; 0]);
    }
}

#[test]
fn launch_and_the_rules_do_no_io() {
    let io = r"std::(fs|process|env)\b|\bprocess::(run|which)|\brustix::|text::read|\.(exists|is_file|is_dir|canonicalize)\(\)";
    let mut lines = [matches("launch", io), matches("rules", io)].concat();
    // It reads the YAML checks, before any rule runs.
    lines.retain(|line| !line.starts_with("src/rules/declared/library.rs"));
    assert_eq!(lines, [""; 0]);
}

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

/// The lines of `src` that match, apart from those in these files and folders.
fn outside(excused: &[&str], pattern: &str) -> Vec<String> {
    let mut lines = matches("", pattern);
    lines.retain(|line| !excused.iter().any(|path| line.starts_with(&format!("src/{path}"))));
    lines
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
    let writers = ["launch/", "tools/trial/", "tools/place/"];
    assert_eq!(outside(&writers, r"\b(Flavor|Family|Syntax)::|\.family\b"), [""; 0]);
    // A stored snapshot spreads the launcher over three fields.
    let converter = "facts/stored/v1/convert.rs";
    assert_eq!(outside(&["launch/", converter], r"\b(LaunchedBy|StarterKind)::[A-Z{*]"), [""; 0]);
}

#[test]
fn only_launch_and_pytorchs_rules_tell_its_launchers_apart() {
    let askers = ["launch/", "rules/torch/", "job/launched_by.rs", "job/mod.rs", "facts/stored/v1/convert.rs"];
    assert_eq!(outside(&askers, r"\bTorchLauncher::|\.torch_launcher\b|\bjob\.torch\b"), [""; 0]);
}

#[test]
fn only_a_schedulers_own_code_and_the_choice_of_connector_name_a_way_to_the_hosts() {
    let choosers = ["survey/connect.rs", "survey/slurm.rs", "rules/scheduler/"];
    assert_eq!(outside(&choosers, r"\bVia::[A-Z{*]"), [""; 0]);
}

#[test]
fn only_the_gate_and_the_helpers_for_processes_make_a_command() {
    assert_eq!(outside(&["base/process.rs", "agent/gate.rs"], r"\bCommand::new\b"), [""; 0]);
}

#[test]
fn only_what_the_user_asked_to_run_goes_round_the_gate() {
    let runners = ["tools/run/", "tools/scaling/", "survey/rehearsal/launcher.rs"];
    assert_eq!(outside(&runners, r"\bgate::(\{.*)?(\brequested\b|\*)"), [""; 0]);
}

#[test]
fn launch_and_the_rules_do_no_io() {
    let io = r"std::(fs|process|env)\b|\bprocess::(run|which)|\brustix::|text::read|\.(exists|is_file|is_dir|canonicalize)\(\)";
    let mut lines = [matches("launch", io), matches("rules", io)].concat();
    // It reads the YAML checks, before any rule runs.
    lines.retain(|line| !line.starts_with("src/rules/declared/library.rs"));
    assert_eq!(lines, [""; 0]);
}

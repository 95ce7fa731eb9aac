//! `clustercheck scaling`, through the real executable.

use std::process::{Command, Output};

use serde_json::{Value, json};

fn scaling(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clustercheck"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).arg("scaling").args(args).output().unwrap()
}

fn study(args: &[&str]) -> Value {
    json_of(&scaling(&[&["--format", "json"], args].concat()))
}

fn json_of(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

fn on_text(text: &str, args: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    scaling(&[&[file.path().to_str().unwrap(), "--format", "json"], args].concat())
}

fn study_of(text: &str) -> Value {
    json_of(&on_text(text, &[]))
}

fn column(study: &Value, name: &str) -> Vec<f64> {
    study["points"].as_array().unwrap().iter().map(|point| point[name].as_f64().unwrap()).collect()
}

fn percentages(study: &Value) -> Vec<f64> {
    column(study, "efficiency").iter().map(|efficiency| (efficiency * 100.0).round()).collect()
}

fn answer(study: &Value) -> Value {
    json!([study["max_ranks"], study["max_ranks_basis"], study["limited_by"]])
}

fn curve(ranks: &[u32], seconds: impl Fn(f64) -> f64) -> String {
    ranks.iter().map(|&ranks| format!("{ranks},{:.4}\n", seconds(ranks.into()))).collect()
}

#[test]
fn a_serial_part_of_two_hours_in_ten() {
    let file = "fixtures/timings/serial-part.csv";
    assert_eq!(percentages(&study(&[file])), [100.0, 83.0, 42.0]);
    assert_eq!(answer(&study(&[file])), json!([6, "interpolated", "serial"]));
    for share in ["10%", "0.1", "10"] {
        assert_eq!(answer(&study(&[file, "--min-efficiency", share])), json!([46, "extrapolated", "serial"]));
    }
}

#[test]
fn an_overhead_of_one_hour() {
    let file = "fixtures/timings/fixed-overhead.csv";
    assert_eq!(percentages(&study(&[file])), [100.0, 83.0, 50.0]);
    assert_eq!(answer(&study(&[file])), json!([10, "measured", "overhead"]));
    assert_eq!(answer(&study(&[file, "--min-efficiency", "10%"])), json!([90, "extrapolated", "overhead"]));
}

#[test]
fn the_parts_of_a_known_curve_are_recovered() {
    let ranks = [1, 2, 4, 8, 16, 32, 64];
    for (growth, grown) in [("linear", (|p| p - 1.0) as fn(f64) -> f64), ("logarithmic", f64::log2)] {
        let fit = &study_of(&curve(&ranks, |p| 20.0 + 400.0 / p + 6.0 * grown(p)))["fit"];
        assert_eq!(fit["overhead_growth"], growth);
        for (part, seconds) in [("serial_seconds", 20.0), ("parallel_seconds", 400.0), ("overhead_seconds", 6.0)] {
            assert!((fit[part].as_f64().unwrap() - seconds).abs() < 0.01, "{fit}");
        }
    }
}

#[test]
fn what_the_timings_cannot_tell_is_said_and_not_guessed() {
    for (text, ranks, note) in [("1,10\n2,6\n", 2, "too few points"), ("1,100\n2,20\n4,40\n8,5\n", 8, "no curve fits")]
    {
        let study = study_of(text);
        assert_eq!((answer(&study), &study["fit"]), (json!([ranks, "at_least", null]), &Value::Null));
        assert!(study["notes"][0].as_str().unwrap().starts_with(note), "{study}");
    }
    assert_eq!(answer(&study_of(&curve(&[1, 2, 4, 8], |p| 80.0 / p))), json!([8, "at_least", "neither"]));
}

#[test]
fn repeats_give_their_median_and_the_fewest_ranks_are_the_base() {
    let study = study_of("ranks,seconds\n32,60\n16,100\n16,500\n16,90\n");
    assert_eq!((column(&study, "seconds"), percentages(&study)), (vec![100.0, 60.0], vec![100.0, 83.0]));
}

#[test]
fn every_way_of_saving_gives_the_same_points() {
    let expected = &study(&["fixtures/timings/serial-part.csv"])["points"];
    assert_eq!(&study(&["fixtures/timings/spreadsheet.csv"])["points"], expected);
    for text in [
        "1,36000\n2,21600\n8,10800",
        "My solver runs\n1 10 h\n2 6 h\n8 3 h\n",
        "ranks\tseconds\r1\t36,000.0\r2\t21,600\r8\t10,800\r",
        "sep=;\nRanks;Seconds\n1;36.000,00\n2;21 600,00\n8;1,08E+04\n",
        "seconds,np,note\n36000,1,\"cold, first\"\n21600,2.0,\n,4,crashed\n10800,8,\n",
        "# ranks time (min)\n1 600\n# 2 999\n2 360\n8 180\n",
        "NTasks|CPUTime|Elapsed\n1|10:00:00|10:00:00\n2|12:00:00|0-06:00:00\n8|1-00:00:00|03:00:00\n",
        "| cores | h:mm |\n|---|---|\n| 1 | 10:00 |\n| 2 | 6:00 |\n| 8 | 3:00 |\n",
        "```\nrun,ranks,seconds\na,1,36000\nb,2,21600\nc,8,10800\nTotal,11,68400\n```\n",
        "of,ranks,seconds\nmean,1,36000\nmean,2,21600\nmean,8,10800\n",
        "ranks,real\n1,600m0.000s\n2,5h 60min\n8,0.125 days\n",
    ] {
        assert_eq!(&study_of(text)["points"], expected, "{text}");
    }
}

#[test]
fn three_digits_after_a_mark_are_settled_by_the_file_or_by_the_option() {
    let seconds = |text, args| column(&json_of(&on_text(text, args)), "seconds");
    assert_eq!(seconds("1,1.234\n2,1.111\n", &[]), [1.234, 1.111]);
    assert_eq!(seconds("1;1,234\n2;1,111\n", &[]), [1.234, 1.111]);
    assert_eq!(seconds("1;1.234\n2;700,5\n", &[]), [1234.0, 700.5]);
    assert_eq!(seconds("1\t1,234\n2\t700\n", &["--decimal", "point"]), [1234.0, 700.0]);
    assert_eq!(column(&study_of("ranks\tseconds\n512\t20\n1,024\t10\n"), "ranks"), [512.0, 1024.0]);
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_line_and_cause() {
    for (text, cause) in [
        ("ranks\tseconds\n\n1\t1,234\n2\t700\n", "line 3: `1,234` is ambiguous"),
        ("ranks;seconds\n1;1.234\n2;700\n", "line 2: `1.234` is ambiguous"),
        ("ranks,seconds\n1,10,5\n2,6,5\n", "line 2: more cells than columns"),
        ("ranks;seconds\n1;10,5\n2;6.5\n", "line 3: `6.5` does not have the decimal mark"),
        ("ranks,time\n1,10:30\n", "line 2: `10:30` is ambiguous"),
        ("ranks,time\n1,10 h\n2,6\n", "line 3: `6` lacks a unit"),
        ("ranks,seconds\n1,10\n2,0\n", "line 3: `0` is not a time"),
        ("ranks,seconds\n1,10\n2,-6\n", "line 3: `-6` is not a time"),
        ("ranks,seconds\n1,10\n2.5,6\n", "line 3: `2.5` is not a rank count"),
        ("ranks,run 1 (s),run 2 (s)\n1,10,11\n", "could each be the time"),
        ("ranks,seconds\n#REF!,10\n2,6\n", "line 2: `#REF!` is not a rank count"),
        ("size,cost\n1,10\n", "`ranks,seconds`"),
        ("", "`ranks,seconds`"),
    ] {
        let output = on_text(text, &[]);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(cause) && output.status.code() == Some(3), "{text:?}: {stderr}");
    }
}

#[test]
fn a_command_is_timed_on_each_count_and_its_output_kept_off_stdout() {
    let output =
        scaling(&["--ranks", "1,2", "--repeat", "2", "--format", "json", "--", "sh", "-c", "echo n={}; sleep 0.0{}"]);
    let study = json_of(&output);
    assert_eq!((column(&study, "ranks"), column(&study, "runs")), (vec![1.0, 2.0], vec![2.0, 2.0]));
    assert!(column(&study, "seconds")[1] >= 0.02);
    assert_eq!(String::from_utf8_lossy(&output.stderr).lines().filter(|line| *line == "n=2").count(), 2);
}

#[test]
fn a_failed_run_keeps_the_timings_before_it() {
    let output = scaling(&["--ranks", "1,2,4,8", "--format", "json", "--", "test", "{}", "-lt", "4"]);
    assert_eq!((output.status.code(), column(&json_of(&output), "ranks")), (Some(3), vec![1.0, 2.0]));
    let unrun = scaling(&["--ranks", "1,2", "--", "true"]);
    assert!(String::from_utf8_lossy(&unrun.stderr).contains("has no {}"));
}

#[test]
fn the_manual_shows_real_output() {
    let output = scaling(&["fixtures/timings/serial-part.csv", "--min-efficiency", "10%"]);
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(stdout.contains("at most 46 ranks") && include_str!("../docs/scaling.md").contains(&stdout), "{stdout}");
}

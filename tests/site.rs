//! Declared checks, the configuration file and the state file, on this machine alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clustercheck::testing::{Library, Report, Verdict, catalog};
use tempfile::TempDir;

struct Home(TempDir);

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Home {
    fn with_checks(yaml: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write(".config/clustercheck/checks/site.yaml", yaml);
        home.write(".config/clustercheck/config.yaml", "");
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `HOME` in the text stands for this folder.
    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text.replace("HOME", self.0.path().to_str().unwrap())).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn run_with(&self, line: &str, variables: &[(&str, &str)]) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clustercheck"));
        command.args(line.split(' ')).current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        let output = command.env("PATH", "/usr/bin:/bin").envs(variables.iter().copied()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code().unwrap(), stdout, stderr }
    }

    fn run(&self, line: &str) -> Ran {
        self.run_with(line, &[])
    }

    fn findings(&self, options: &str) -> Vec<String> {
        let ran = self.run(&format!("--local --only site --format json{options}"));
        let report: Report = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
        report
            .findings
            .iter()
            .map(|it| format!("{} {}: {}", it.severity.name(), it.code, it.evidence.join("; ")))
            .collect()
    }
}

#[test]
fn the_title_of_a_check_is_not_made_a_part_of_a_sentence() {
    let home = Home::with_checks("{id: site.a, title: No uncorrected ECC errors, run: exit 1}");
    let report: Report = serde_json::from_str(&home.run("--local --only site --format json").stdout).unwrap();
    let host = clustercheck::testing::hostname();
    assert_eq!(
        report.findings[0].summary.as_str(),
        format!("a check fails on {host} (expected: No uncorrected ECC errors)")
    );
}

#[test]
fn names_are_read_in_any_case_and_ports_need_no_list() {
    let home = Home::with_checks("{id: site.a, title: t, run: exit 1, severity: ERROR}");
    home.write(".config/clustercheck/config.yaml", "via: SSH\nports: 20000-20010, 5000\n");
    assert_eq!(
        home.findings(""),
        ["error site.a: ".to_owned() + &clustercheck::testing::hostname() + ": exit status 1"]
    );
}

#[test]
fn every_kind_of_check_passes_and_fails() {
    let listener = std::net::TcpListener::bind(std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let port = format!("port: {}", listener.local_addr().unwrap().port());
    let cases = [
        ("run: exit 3", "exit: 3", "exit: 0"),
        ("run: echo 1.10", "equals: 1.10", "equals: 1.1"),
        ("run: echo temp 71 C, extract: 'temp (\\d+)'", "at_most: 80", "at_most: 70"),
        ("file: HOME/data, key: Free", "at_least: 2MiB", "at_least: 3MiB"),
        ("file: HOME/data", "matches: '^Free'", "lacks: '^Free'"),
        ("file: HOME/da*a", "contains: kB", "contains: MB"),
        ("file: HOME/absent", "present: false", ""),
        ("count: HOME/da*", "equals: 1", "at_least: 2"),
        ("mount: /proc", "contains: proc", "contains: nfs"),
        ("space: HOME", "at_least: 1KiB", "at_least: 101%"),
        ("process: clustercheck", "at_least: 1", "present: false"),
        (&port, "", "present: false"),
        ("sysctl: kernel.ostype", "equals: Linux", "equals: Hurd"),
        ("fact: cpus", "at_least: 1", "at_most: 0"),
    ];
    let pair = |(index, (source, good, bad)): (usize, &(&str, &str, &str))| {
        [("good", good), ("bad", bad)]
            .map(|(name, it)| format!("- {{id: site.{name}{index}, title: t, {source}, expect: {{{it}}}}}\n"))
    };
    let home = Home::with_checks(&cases.iter().enumerate().flat_map(pair).collect::<String>());
    home.write("data", "Name: a\nFree:  2048 kB\n");
    let found = home.findings("");
    let codes: Vec<&str> = found.iter().map(|it| it.split(':').next().unwrap()).collect();
    assert_eq!(codes, Vec::from_iter((0..cases.len()).map(|index| format!("warning site.bad{index}"))), "{found:#?}");
}

#[test]
fn a_check_is_made_only_where_it_applies() {
    let home = Home::with_checks(
        "- {id: site.second, title: t, needs: other.first, run: touch HOME/ran}\n\
         - {id: other.first, title: t, run: 'false'}\n\
         - {id: site.device, title: t, only_if: /dev/absent*, run: touch HOME/ran}\n\
         - {id: site.elsewhere, title: t, hosts: elsewhere*, run: touch HOME/ran}",
    );
    assert_eq!(home.findings("").len(), 1);
    let report: Report = serde_json::from_str(&home.run("--local --only site --format json").stdout).unwrap();
    let row = report.checks.iter().find(|row| row.id == "site").unwrap();
    assert_eq!(row.left_out, [report.hosts[0].name.clone()]);
    assert!(!home.path("ran").exists());
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    for (yaml, message) in [
        ("run: a\nexpct: {}", "site.yaml:4: unknown field `expct`; did you mean `expect`?"),
        ("run: a\nseverity: eror", "site.yaml:4: severity: unknown variant `eror`; did you mean `error`?"),
        ("run: a\nexpect:\n  at_least: 5 gigs", "site.yaml:5: expect.at_least: `5 gigs` is not a number"),
        ("run: a\nextract: (", "site.yaml:4: extract: not a regular expression: unclosed group"),
        ("run: a\nfile: /b", "site.yaml:4: a check has `run` or `file`, not both"),
        ("file: b", "site.yaml:3: `file` takes a full path"),
        ("run: echo a: b", "site.yaml:3: mapping values are not allowed in this context; check"),
        ("run: a\nneeds: system.kernl", "did you mean `system.kernel`?"),
        ("run: a\nneeds: site.a", "lead in a circle"),
    ] {
        let ran = Home::with_checks(&format!("id: site.a\ntitle: t\n{yaml}\n")).run("checks");
        assert!(ran.status == 3 && ran.stderr.contains(message), "{message}\n{}", ran.stderr);
    }
}

#[test]
fn a_bound_holds_for_every_line_and_the_finding_names_it() {
    for (source, said) in [
        ("run: cat HOME/counts", "line 3: 7 is above 0"),
        ("file: HOME/count*", "counts: line 3: 7 is above 0"),
        ("file: HOME/table, key: ecc", "line 4: 7 is above 0"),
        ("run: cat HOME/table, extract: 'ecc: (\\d+)'", "line 4: 7 is above 0"),
    ] {
        let home = Home::with_checks(&format!("{{id: site.a, title: t, {source}, expect: {{at_most: 0}}}}"));
        home.write("counts", "0\n0\n7\n0\n");
        home.write("table", "gpu: 1\necc: 0\ngpu: 2\necc: 7\n");
        let found = home.findings(" --save saved").concat();
        assert!(found.ends_with(&format!(": {said}")), "{found}");
        assert!(home.run("report saved").stdout.contains(said));
    }
}

#[test]
fn a_checks_own_timeout_fails_it_and_the_runs_deadline_does_not() {
    let status = |timeout: &str, line: &str| {
        let check = format!("{{id: site.a, title: t, run: sleep 600, timeout: {timeout}, severity: error}}");
        Home::with_checks(&check).run(line).status
    };
    assert_eq!([status("100ms", "--local --only site"), status("5m", "--local --only site --timeout 2")], [2, 3]);
}

#[test]
fn a_bound_that_could_be_a_number_or_a_version_is_not_guessed() {
    let home = |more: &str| {
        Home::with_checks(&format!(
            "{{id: site.a, title: t, run: echo 5.4, severity: error, expect: {{at_least: 5.14{more}}}}}"
        ))
    };
    assert_eq!(["", ", as: version", ", as: number"].map(|it| home(it).run("--local --only site").status), [3, 2, 0]);
    assert!(home("").run("checks").stderr.contains("the bound 5.14 of site.a may be a number or a version"));
}

#[test]
fn a_file_with_a_mistake_is_reported_and_the_others_run() {
    let home = Home::with_checks(FAILS);
    home.write(".config/clustercheck/checks/other.yaml", "{id: site.b, titel: t, run: 'true'}");
    for config in ["thresholds: {site.b: {severity: note}}", "timout: 1m"] {
        home.write(".config/clustercheck/config.yaml", config);
        let found = home.findings("");
        assert!(
            found[0].starts_with("error site.a") && found[1].starts_with("warning system.bad-check-file"),
            "{found:?}"
        );
    }
    home.write("mended", "");
    let ran = home.run("--local --only site --format nagios");
    assert!(ran.status == 3 && ran.stdout.contains("other.yaml:1: unknown field `titel`"), "{}", ran.stdout);
}

#[test]
fn reports_and_metrics_say_how_often_a_finding_has_come_this_week() {
    let home = Home::with_checks(FAILS);
    fs::copy(project("fixtures/state/version-1.json"), home.path("state")).unwrap();
    let run = |format: &str| home.run(&format!("--local --only site --state state --format {format}")).stdout;
    assert!(!run("table").contains("this week"));
    home.write("mended", "");
    run("table");
    fs::remove_file(home.path("mended")).unwrap();
    assert!(["table", "nagios", "html"].iter().all(|format| run(format).contains("2 times this week")));
    let metric = format!("_times_this_week{{code=\"site.a\",host=\"{}\"}} 2\n", clustercheck::testing::hostname());
    assert!(run("prometheus").contains(&metric));
}

#[test]
fn a_stored_history_opens() {
    let home = Home::with_checks(FAILS);
    fs::copy(project("fixtures/state/version-1-with-history.json"), home.path("state")).unwrap();
    let ran = home.run("-H localhost --only site --state state --format json");
    let report: Report = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        Vec::from_iter(report.history.iter().map(|it| (it.came, it.went, it.times_this_week))),
        [(3000, None, 1)]
    );
    assert!(home.read("state").contains("exit status 1"));
}

#[test]
fn a_file_from_windows_reads_alike() {
    let yaml = "# ours\nid: site.a\ntitle: t\nrun: |\n  echo one\n  exit 4\n";
    let saved = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    assert_eq!(Home::with_checks(&saved).findings(""), Home::with_checks(yaml).findings(""));
}

#[test]
fn nothing_is_loaded_from_the_working_directory_or_an_open_file() {
    let home = Home::with_checks("{id: site.a, title: t, run: 'true'}");
    assert!(home.run("checks").stdout.contains("site.a") && home.run("explain site.a").stdout.contains("`true`"));
    assert!(!home.run_with("checks", &[("HOME", "."), ("XDG_CONFIG_HOME", ".config")]).stdout.contains("site.a"));
    fs::set_permissions(home.path(".config/clustercheck/checks/site.yaml"), fs::Permissions::from_mode(0o666)).unwrap();
    assert!(home.run("checks").stderr.contains("chmod o-w"));
}

#[test]
fn a_snapshot_holds_no_secret() {
    let home = Home::with_checks(
        "- {id: site.a, title: t, run: 'true --password hunter2'}\n\
         - {id: site.b, title: t, file: HOME/key, expect: {same_everywhere: true}}\n\
         - {id: site.c, title: t, file: HOME/conf, expect: {contains: user, same_everywhere: true}}",
    );
    home.write("key", "hunter2");
    home.write("conf", "user=a\npassword=hunter2\n");
    fs::set_permissions(home.path("key"), fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(home.findings(" --save saved"), [""; 0]);
    assert!(!home.read("saved").contains("hunter2"));
    assert_eq!(home.run("report saved").status, 0);
}

#[test]
fn thresholds_and_accepted_findings() {
    let home = Home::with_checks("{id: site.a, title: t, run: echo 5, severity: error, expect: {at_most: 4}}");
    let under = |config: &str| {
        home.write("c.yaml", config);
        home.findings(" --config c.yaml").concat()
    };
    assert_eq!(under("thresholds: {site.a: {at_most: 5}}"), "");
    assert!(under("accept: [{code: site.a, hosts: elsewhere, reason: r}]").starts_with("error"));
    let accepted = under("accept: [{code: site.a, reason: on order}]");
    assert!(accepted.starts_with("note") && accepted.ends_with("accepted: on order"), "{accepted}");
    home.write("c.yaml", "accept:\n  - {code: site.b, reason: r}");
    assert!(home.run("--local --config c.yaml").stderr.contains("c.yaml:2: there is no code `site.b`; did you mean"));
}

#[test]
fn a_watch_may_choose_a_built_in_codes_severity_and_a_job_takes_none() {
    let home = Home::with_checks("");
    home.write("c.yaml", "thresholds: {paths.missing: {severity: note}}\naccept: [{code: ssh.srun-failed, reason: r}]");
    let status = |more: &str| home.run(&format!("--local --config c.yaml --only paths --path /no/where{more}")).status;
    assert_eq!([status(""), status(" --severity paths.missing=error"), status(" -- true")], [0, 2, 2]);
    home.write("c.yaml", "thresholds: {paths.missing: {at_most: 1}}");
    assert!(home.run("--local --config c.yaml").stderr.contains("only its `severity` can be set"));
}

#[test]
fn a_standard_configuration_yields_to_an_allocation() {
    let home = Home::with_checks("");
    home.write(".config/clustercheck/config.yaml", "hosts: site[1-2]\noutput: HOME/watched");
    let allocation = [("SLURM_JOB_NODELIST", "given[1-2]")];
    assert!(home.run("--dry-run").stdout.contains("site2"));
    assert!(home.run_with("--dry-run", &allocation).stdout.contains("given2"));
    let local = home.run_with("--local --only hostfile", &[("SLURM_JOB_NODELIST", "given[")]);
    assert!(local.stdout.starts_with("1 host,") && !home.path("watched").exists(), "{}", local.stderr);
}

#[test]
fn the_state_tells_only_news_and_keeps_what_was_not_checked() {
    let home = Home::with_checks("{id: site.a, title: t, run: 'date +%N; test ! -e HOME/broken', severity: error}");
    let run = |areas: &str| home.run(&format!("--local --quiet --state state --only {areas}"));
    assert_eq!(run("site").stdout, "");
    home.write("broken", "");
    assert!(run("site").stdout.contains("new:\nerror[site.a]"));
    assert_eq!(run("hostfile").stdout, "");
    let still = run("site");
    assert_eq!((still.status, &*still.stdout), (2, ""));
    fs::remove_file(home.path("broken")).unwrap();
    assert!(run("site").stdout.contains("cleared: error[site.a]"));
}

#[test]
fn a_state_file_of_version_1_opens_and_no_other_file_is_replaced() {
    let home = Home::with_checks("{id: site.driver, title: t, run: 'true'}");
    home.write(".config/clustercheck/config.yaml", "timeout: 1m");
    fs::copy(project("fixtures/state/version-1.json"), home.path("state")).unwrap();
    assert!(home.run("--state state").stderr.contains("state watches node[1-4]"));
    let run = || home.run("--local --only site --quiet --state state").stdout;
    let first = run();
    assert!(first.contains("no longer checked: error[site.driver] on node3") && !first.contains("cleared"), "{first}");
    assert_eq!(run(), "");
    for text in ["node1\n", "{\"format_version\": 1}", "{\"kind\": \"clustercheck-state\", \"format_version\": 2}"] {
        home.write("other", text);
        assert_eq!((home.run("--local --state other").status, &*home.read("other")), (3, text));
    }
}

#[test]
fn a_configuration_of_version_1_opens() {
    let home = Home::with_checks("");
    fs::copy(project("fixtures/config/version-1.yaml"), home.path("c.yaml")).unwrap();
    let ran = home.run("--config c.yaml");
    let report: Report = serde_json::from_str(&home.read("report.json")).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert!(report.left_out.iter().any(|area| area == "dns") && home.path("state.json").exists());
}

const FAILS: &str = "{id: site.a, title: t, run: 'test -e HOME/mended', severity: error}";

#[test]
fn a_job_takes_nothing_from_a_watch() {
    let home = Home::with_checks(FAILS);
    let accept = "accept: [{code: site.a, reason: r}]\n";
    for hosts in ["", "hosts: localhost\n"] {
        home.write(".config/clustercheck/config.yaml", &format!("{hosts}{accept}"));
        let status = |line: &str| home.run(format!("--only site {line}").trim()).status;
        let named = "--config .config/clustercheck/config.yaml";
        assert_eq!(["", "--local", named].map(status), [0; 3], "{hosts}");
        let with_program = format!("{named} -- true");
        assert_eq!(["-H localhost", "-- true", "--local -- true", &with_program].map(status), [2; 4], "{hosts}");
        assert_eq!(status(&format!("{named} -H localhost")), if hosts.is_empty() { 0 } else { 2 });
    }
    home.write(".config/clustercheck/config.yaml", "hosts: localhost\nskip: site\nstate: state\noutput: watched");
    assert_eq!(home.run("-- true").status, 2);
    assert!(!home.path("state").exists() && !home.path("watched").exists());
    assert_eq!(home.run("--config .config/clustercheck/config.yaml -- true").status, 2);
}

#[test]
fn a_watch_of_typed_hosts_takes_the_users_own_file_unless_that_names_other_hosts() {
    let home = Home::with_checks(FAILS);
    for (hosts, start) in [("", "CLUSTERCHECK OK"), ("hosts: elsewhere\n", "blocked")] {
        home.write(".config/clustercheck/config.yaml", &format!("{hosts}format: nagios\nonly: hostfile"));
        let said = home.run("-H localhost --state state").stdout;
        assert!(said.starts_with(start), "{said}");
    }
}

#[test]
fn an_emptied_configuration_checks_nothing() {
    let home = Home::with_checks("");
    for text in ["", "# The watch\n", "hosts:\ntimeout: 2m\n"] {
        home.write("watch.yaml", text);
        let ran = home.run("--config watch.yaml --format nagios");
        assert_eq!(ran.status, 3, "{text}");
        assert!(ran.stdout.starts_with("CLUSTERCHECK UNKNOWN: watch.yaml names no hosts"), "{}", ran.stdout);
        assert_eq!(home.run("--config watch.yaml --local --only hostfile").status, 0);
    }
    let standard = home.run("--only hostfile");
    assert!(standard.status == 3 && standard.stderr.contains("config.yaml names no hosts"), "{}", standard.stderr);
}

#[test]
fn the_watch_hears_of_a_check_that_matches_no_host() {
    let home = Home::with_checks("{id: site.a, title: t, hosts: lokalhost, run: 'true'}");
    home.write("watch.yaml", "hosts: localhost");
    let run = |line: &str| home.run(&format!("--only site --strict {line}"));
    let watch = run("--config watch.yaml");
    assert_eq!(watch.status, 1);
    for words in ["warning[site.a]", "`hosts: lokalhost` matches no host", "did you mean `localhost`?"] {
        assert!(watch.stdout.contains(words), "{}", watch.stdout);
    }
    assert!(run("-H localhost --state state").stdout.contains("new:\nwarning[site.a]"));
    let typed = run("-H localhost");
    assert!(typed.status == 0 && typed.stdout.contains("note[site.a]"), "{}", typed.stdout);
    assert!(["--local", "-H localhost -- true"].iter().all(|line| !run(line).stdout.contains("site.a")));
}

#[test]
fn an_alarm_that_was_not_looked_for_does_not_clear() {
    let second = "{id: site.b, title: t, needs: site.a, run: 'test -e HOME/b-mended'}";
    let home = Home::with_checks(&format!("[{FAILS}, {second}]"));
    let run = |more: &str| home.run(&format!("--local --only site,paths --quiet --state state{more}")).stdout;
    home.write("mended", "");
    assert!(run(" --path /absent").contains("new:\nwarning[site.b]"));
    fs::remove_file(home.path("mended")).unwrap();
    let hidden = run("");
    assert!(hidden.contains("new:\nerror[site.a]") && hidden.contains("no longer checked: error[paths.missing]"));
    home.write(".config/clustercheck/config.yaml", "accept: [{code: site.a, reason: r}]");
    let accepted = run("");
    assert!(accepted.contains("no longer checked: error[site.a]"), "{accepted}");
    home.write(".config/clustercheck/config.yaml", "thresholds: {site.b: {enabled: false}}");
    home.write("mended", "");
    let removed = run("");
    assert!(removed.contains("no longer checked: warning[site.b]"), "{removed}");
    assert!(!(hidden + &accepted + &removed).contains("cleared"));
    assert_eq!(run(""), "");
}

#[test]
fn our_own_trouble_is_a_finding_beside_the_faults() {
    let home = Home::with_checks(FAILS);
    home.write("foreign", "node1\n");
    home.write("damaged", "{\"kind\": \"clustercheck-state\", \"form");
    let held = fs::File::create(home.path("held.lock")).unwrap();
    held.lock().unwrap();
    let cases = [
        ("--state foreign", "system.state-unusable"),
        ("--state damaged", "system.state-unusable"),
        ("--state absent/state", "system.state-unusable"),
        ("--state held --timeout 4", "system.state-unusable"),
        ("--output /dev/full", "system.output-failed"),
        ("--save /dev/full", "system.output-failed"),
    ];
    let run = |options: &str, format: &str| home.run(&format!("--local --only site -q --format {format} {options}"));
    for (options, code) in cases {
        let ran = run(options, "json");
        let report: Report = serde_json::from_str(&ran.stdout).unwrap();
        let codes = Vec::from_iter(report.findings.iter().map(|it| it.code.as_str()));
        assert_eq!((ran.status, report.verdict, codes), (2, Verdict::Blocked, vec!["site.a", code]), "{options}");
    }
    for format in ["table", "nagios", "prometheus", "junit", "html"] {
        let said = run("--state foreign", format).stdout;
        assert!(said.contains("site.a") && said.contains("system.state-unusable"), "{said}");
    }
    home.write("mended", "");
    let ran = run("--state damaged", "nagios");
    assert!(ran.status == 3 && ran.stdout.starts_with("CLUSTERCHECK UNKNOWN: clustercheck cannot use"));
    assert!(home.read("foreign") == "node1\n" && !home.path("foreign.lock").exists() && !home.path("held").exists());
}

#[test]
fn news_is_told_once_and_only_when_somebody_gets_it() {
    let home = Home::with_checks("{id: site.a, title: t, run: 'sleep 0.3; false', severity: error}");
    let shell = |script: &str| {
        let script = format!("run() {{ \"$0\" --local --only site -q --state state; }}; {script}");
        let mut bash = Command::new("bash");
        bash.args(["-c", &script, env!("CARGO_BIN_EXE_clustercheck")]).current_dir(home.0.path());
        let output = bash.env_clear().env("HOME", home.0.path()).env("PATH", "/usr/bin:/bin").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(shell("run >/dev/full; echo $?; run | true; echo $PIPESTATUS"), "2\n2\n");
    let overlapping = shell("run & run & run; wait");
    assert_eq!(overlapping.matches("new:").count(), 1, "{overlapping}");
}

#[test]
fn a_check_that_would_outlast_the_run_costs_no_other() {
    let home = Home::with_checks(
        "[{id: site.a, title: t, run: sleep 600, timeout: 5m}, {id: site.b, title: t, run: 'false'}]",
    );
    let found = home.findings(" --timeout 3").join("\n");
    assert!(found.contains("was cut off after") && found.contains("site.b"), "{found}");
}

#[test]
fn the_watchdog_ends_a_run_whose_hostfile_hangs() {
    let home = Home::with_checks("");
    assert!(Command::new("mkfifo").arg(home.path("hosts")).status().unwrap().success());
    let ran = home.run("hosts --timeout 0.1 --format nagios");
    assert!(ran.status == 3 && ran.stdout.starts_with("CLUSTERCHECK UNKNOWN"), "{}", ran.stdout);
}

#[test]
fn the_shipped_checks_and_their_schema_are_documented() {
    let (library, listed) = (Library::load(&[]).unwrap(), Home::with_checks("").run("checks").stdout);
    for check in library.entries.iter().filter(|entry| entry.file.is_none()).map(|entry| &entry.check) {
        assert!(
            listed.contains(&format!(" {} ", check.id)) && clustercheck::testing::Code::named(&check.id).is_none(),
            "{}",
            check.id
        );
        assert!(check.needs.0.iter().all(|need| library.codes().chain(catalog::AREAS).any(|it| it == need)));
    }
    let (schema, path) = (Home::with_checks("").run("checks --schema").stdout, project("docs/check.schema.json"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema, "run UPDATE_DOCS=1 cargo test --test site");
}

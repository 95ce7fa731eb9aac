//! Declared checks, the configuration file and the state file, on this machine alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clustercheck::catalog;
use clustercheck::declared::Library;
use clustercheck::report::Report;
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
fn names_are_read_in_any_case_and_ports_need_no_list() {
    let home = Home::with_checks("{id: site.a, title: t, run: exit 1, severity: ERROR}");
    home.write(".config/clustercheck/config.yaml", "via: SSH\nports: 20000-20010, 5000\n");
    assert_eq!(
        home.findings(""),
        ["error site.a: ".to_owned() + &clustercheck::agent::machine::hostname() + ": exit status 1"]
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
    fs::copy(project("fixtures/state/version-1.json"), home.path("state")).unwrap();
    assert!(home.run("--local --only site --state state").stdout.contains("cleared: error[site.driver] on node3"));
    for text in ["node1\n", "{\"format_version\": 1}", "{\"kind\": \"clustercheck-state\", \"format_version\": 2}"] {
        home.write("other", text);
        assert_eq!((home.run("--local --state other").status, &*home.read("other")), (3, text));
    }
}

#[test]
fn a_later_run_leaves_at_once() {
    let home = Home::with_checks("{id: site.a, title: t, run: touch HOME/ran}");
    let held = fs::File::create(home.path("state.lock")).unwrap();
    held.lock().unwrap();
    let ran = home.run("--local --state state");
    assert!(ran.status == 3 && ran.stderr.contains("another run") && !home.path("ran").exists());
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
    let (library, manual) = (Library::load(&[]).unwrap(), fs::read_to_string(project("docs/checks.md")).unwrap());
    for check in library.entries.iter().filter(|entry| entry.file.is_none()).map(|entry| &entry.check) {
        assert!(manual.contains(&format!("`{}`", check.id)) && catalog::entry(&check.id).is_none(), "{}", check.id);
        assert!(check.needs.0.iter().all(|need| library.codes().chain(catalog::AREAS).any(|it| it == need)));
    }
    let (schema, path) = (Home::with_checks("").run("checks --schema").stdout, project("docs/check.schema.json"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema, "run UPDATE_DOCS=1 cargo test --test site");
}

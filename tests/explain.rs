//! `clustercheck explain`, on the catalog's examples and on what real launchers printed.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clustercheck::testing::catalog::{self, Rank};
use clustercheck::testing::{Code, Finding, Report, Scan, Severity, Verdict, confirm, manual, text};
use proptest::prelude::*;
use serde_json::{Value, json};

fn causes(log: &str, file_name: &str) -> Vec<Finding> {
    clustercheck::testing::causes(&Scan::new(log), file_name)
}

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture(name: &str) -> String {
    text::read(&project(&format!("fixtures/logs/{name}.log")), 1 << 20).unwrap()
}

fn files_under(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// "code host,host; code".
fn outline(findings: &[Finding]) -> String {
    let one = |finding: &Finding| format!("{} {}", finding.code, finding.hosts.join(",")).trim_end().to_owned();
    findings.iter().map(one).collect::<Vec<_>>().join("; ")
}

fn explain(arguments: &[&str], stdin: &[u8]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clustercheck"));
    command.arg("explain").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), text::decode(&output.stdout), text::decode(&output.stderr))
}

#[test]
fn the_catalog_is_consistent() {
    let mut codes = BTreeSet::new();
    for entry in catalog::entries() {
        assert!(codes.insert(&entry.code), "{} is listed twice", entry.code);
        let file = project(&format!("checks/findings/{}.yaml", entry.code.area()));
        assert!(fs::read_to_string(file).unwrap().contains(&format!("code: {}\n", entry.code)), "{}", entry.code);
        assert!(!entry.fixes(&[]).is_empty() && !entry.title.ends_with('.'), "{}", entry.code);
        let hosts = ["gpu1".to_owned()];
        let ways_to_tell = entry.messages.iter().filter_map(|message| message.way_to_tell(&hosts));
        let of_messages = entry.messages.iter().flat_map(|message| message.fixes(entry, &hosts));
        for fix in entry.fixes(&hosts).into_iter().chain(ways_to_tell).chain(of_messages) {
            assert!(Command::new("sh").args(["-nc", &fix.command]).status().unwrap().success(), "{}", fix.command);
        }
        for code in entry.messages.iter().flat_map(|message| &message.alternatives) {
            assert!(*code != entry.code, "{} refers to {code}", entry.code);
        }
    }
    let undocumented = Vec::from_iter(Code::ALL.iter().filter(|code| !codes.contains(code)));
    assert!(undocumented.is_empty(), "add to checks/findings: {undocumented:?}");
}

#[test]
fn every_example_gives_its_own_code() {
    let mut wrong = Vec::new();
    for entry in catalog::entries() {
        for message in &entry.messages {
            let mut log = message.example.clone();
            if message.rank == Rank::Warning {
                assert_eq!(outline(&causes(&log, "log")), "", "a warning alone is no failure");
                log += "\nassert (!closed) failed";
            }
            let found = causes(&log, "log");
            let places = if message.rank == Rank::Warning { found.len() } else { 1 };
            if found.iter().take(places).all(|finding| finding.code != entry.code) {
                wrong.push(format!("{}: {log} gave {}", entry.code, outline(&found)));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_reference_is_current() {
    let path = project("docs/findings.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, manual::markdown()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == manual::markdown(), "run UPDATE_DOCS=1 cargo test --test explain");
}

#[test]
fn real_logs_give_their_causes_and_hosts() {
    let line = |path: &PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap();
        format!("{name}: {}\n", outline(&causes(&fixture(name), name)))
    };
    insta::assert_snapshot!(files_under(&project("fixtures/logs")).iter().map(line).collect::<String>());
}

#[test]
fn decoration_changes_nothing() {
    let decorations: [fn(&str) -> String; 8] = [
        |line| format!("{line}\r\n"),
        |line| format!(" 12: {line}\n"),
        |line| format!("[1,0]<stderr>:{line}\n"),
        |line| format!("2031-01-02T03:04:05.678Z worker-1  | {line}\n"),
        |line| format!("> {line}\n"),
        |line| line.replace(' ', "\u{a0}") + "\n",
        |line| format!("\x1b[1;31m{line}\x1b[0m\0\n"),
        |line| format!("\t{}\n\n", line.replace(' ', "  ")),
    ];
    for name in ["docker-bridge.openmpi-4", "home-not-mounted.openmpi-5", "head-unknown-to-node.mpich-4"] {
        let log = fixture(name);
        for decorate in decorations {
            let decorated: String = log.lines().map(decorate).collect();
            assert_eq!(outline(&causes(&decorated, "log")), outline(&causes(&log, "log")), "{decorated}");
        }
    }
}

#[test]
fn help_text_may_be_wrapped_anywhere() {
    let words = fixture("home-not-mounted.openmpi-4").split_whitespace().collect::<Vec<_>>().join("\n");
    assert_eq!(outline(&causes(&words, "log")[..1]), "paths.missing node3");
}

#[test]
fn a_field_is_not_taken_from_the_next_help_text() {
    let log = format!("Open MPI tried to bind a new process, but\n{}\nLocal host: other\n", "-".repeat(74));
    assert_eq!(outline(&causes(&log, "log")), "placement.binding");
}

#[test]
fn a_torn_copy_of_pmixs_harmless_message_is_no_cause() {
    let rule = "-".repeat(74);
    let torn = |rest: &str| {
        format!("{rule}\nA requested component was not found, or was unable to be opened.\nHost: gpu2\n{rest}\n")
    };
    let help = |rest: &str| format!("{}{rule}\n", torn(rest));
    let harmless = torn("Framework: psec") + &torn("") + &help("Framework: psec\nComponent: munge");
    assert_eq!(outline(&causes(&harmless, "log")), "");
    let beside_a_real_one = harmless + &help("Framework: pml\nComponent: ucx");
    assert_eq!(outline(&causes(&beside_a_real_one, "log")[..1]), "mpi.bad-component gpu2");
}

#[test]
fn the_span_marks_the_message_in_the_line_as_printed() {
    let span = &causes("start\n\n 3: é  ssh: Could  not resolve hostname gpu7: unknown\r\n", "job.out")[0].spans[0];
    let marked: String = span.text.chars().skip(span.column).take(span.length).collect();
    assert_eq!((span.file.as_str(), span.line, marked.as_str()), ("job.out", 3, "Could  not resolve hostname gpu7"));
}

#[test]
fn a_progress_bar_does_not_hide_a_message() {
    let span = &causes("start\n10% (ignored)\r20%\rorted: command not found\n", "log")[0].spans[0];
    assert_eq!((span.line, span.text.as_str()), (2, "orted: command not found"));
}

#[test]
fn output_without_a_failure_is_unknown() {
    let harmless = "No protocol specified\n\
        Warning: Permanently added 'gpu2' (ED25519) to the list of known hosts.\n\
        [gpu1:45] unable to open mca_btl_openib: Too many open files (ignored)\n\
        [0] DAPL startup: RLIMIT_MEMLOCK too small\n\
        Hello from rank 0 of 1\nrank 0 of 16\nrank 0 of 16\n";
    for log in ["", harmless] {
        let (status, stdout, _) = explain(&["-", "--format", "json"], log.as_bytes());
        let mut report: Value = serde_json::from_str(&stdout).unwrap();
        assert_eq!(report.as_object_mut().unwrap().remove("harmless").is_some(), !log.is_empty());
        assert_eq!((status, report), (3, json!({"schema_version": 1, "verdict": "unknown", "findings": []})));
    }
}

/// What the ranks that wait print, once another has died.
fn echoes(ranks: std::ops::Range<usize>) -> String {
    let one = |rank: usize| {
        let error = [
            "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE) ran for 600000 ms",
            "torch.distributed.DistStoreError: wait timeout after 30000ms, keys: /0",
            "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.7]:4021",
            "torch.distributed.DistNetworkError: The client socket has timed out after 60s while trying to connect to (gpu1, 29500).",
            "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, remote process exited or there was a network error",
        ][rank % 5];
        let frames =
            (0..9).map(|frame| format!("frame #{frame}: c10::Error::Error(std::string) + 0xac (in libc10.so)\n"));
        format!("[rank{rank}]: {error}\n{}", String::from_iter(frames))
    };
    ranks.map(one).collect()
}

#[test]
fn one_ranks_own_error_is_found_under_the_timeouts_of_the_others() {
    for (error, code) in [
        ("KeyError: 'label'", Code::TorchWorkerError),
        ("RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x3 and 5x2)", Code::TorchWorkerError),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", Code::TorchGpuOutOfMemory),
        ("ImportError: cannot import name 'solve' from 'model'", Code::PythonImportFails),
    ] {
        let end = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n";
        let log = format!("{}[rank100]: {error}\n{}{end}", echoes(0..100), echoes(101..200));
        let found = causes(&log, "log");
        assert_eq!((found[0].code.built_in(), found[0].spans[0].line), (Some(code), 1001), "{error}");
        assert!(found[0].evidence.iter().any(|it| it.contains("rank 100")), "{error}");
        assert!(found[1..].iter().all(|it| it.severity == Severity::Warning), "{}", outline(&found));
    }
}

#[test]
fn timeouts_alone_give_a_guess_and_a_way_to_tell() {
    let found = causes(&echoes(0..100), "log");
    assert!(found[0].code == Code::TorchCollectiveTimeout && found[0].summary.starts_with("perhaps"));
    assert!(found[0].fixes[0].description.contains("several causes") && found.len() > 1);
}

#[test]
fn a_lost_exit_barrier_is_not_blamed_on_memory_and_hides_no_error() {
    let barrier = "[c10d] recvValueWithTimeout failed on SocketImpl(fd=4): Failed to recv, got 0 bytes.\n\
        Error waiting on exit barrier. Elapsed: 0.03 seconds\n";
    let alone = causes(barrier, "log");
    assert_eq!(outline(&alone), "torch.peer-gone");
    assert!(alone[0].summary.contains("had finished"), "{alone:#?}");
    let beside = causes(&format!("{barrier}[rank1]: torch.OutOfMemoryError: CUDA out of memory.\n"), "log");
    assert_eq!(beside[0].code, Code::TorchGpuOutOfMemory);
}

#[test]
fn an_error_with_no_known_cause_is_shown_with_its_source() {
    for (log, code, line) in [
        ("Traceback (most recent call last):\nKeyError: 'label'", Code::PythonRankError, 2),
        ("step 1\nERROR: lost atoms\nMPI_ABORT was invoked on rank 0 in communicator", Code::ProgramError, 2),
        ("srun: error: gpu1: task 0: Exited with exit code 1\nFatal error: no cells", Code::ProgramError, 2),
        ("step 1\nsrun: error: gpu1: task 0: Exited with exit code 1", Code::ProgramFailed, 2),
        ("job.sh: line 2: [: too many arguments", Code::ScriptOtherError, 1),
        ("slurmstepd: error: a plug-in of the site gives up", Code::SchedulerOtherError, 1),
        ("[mpiexec@gpu1] new_function (new.c:1): unable to go on", Code::MpiOtherError, 1),
    ] {
        let found = causes(log, "log");
        assert_eq!((found[0].code.built_in(), found[0].spans[0].line), (Some(code), line), "{log}");
        assert_eq!((found.len(), Verdict::of(&found)), (1, Verdict::Unknown), "{log}");
    }
}

#[test]
fn ranks_that_say_the_same_are_folded() {
    let crash = |rank: u32| format!("{rank:2}: [gpu{}:7{rank}] Fatal error: cell {rank} has no volume\n", 1 + rank / 8);
    let log = String::from_iter([5].into_iter().chain(0..5).chain(6..16).map(crash)) + "16: Fatal error: other words\n";
    let found = causes(&log, "log");
    assert_eq!(outline(&found), "program.error gpu1,gpu2");
    assert_eq!(found[0].evidence, ["ranks 0-15 on gpu[1-2] print this; rank 5 was first"]);
}

#[test]
fn the_systems_reason_is_read_in_any_wrapping() {
    for (log, codes) in [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'a.h5'", "paths.missing; python.rank-error"),
        ("job.sh: line 3: out/a.log: Permission denied", "paths.denied; script.other-error"),
        ("solver: cannot read 'mesh' (Permission denied)\nMPI_ABORT was invoked on rank 0", "paths.denied"),
        ("Fatal error: no server\n  reason: Name or service not known", "dns.peer-unresolvable; program.error"),
    ] {
        assert_eq!(outline(&causes(log, "log")), codes, "{log}");
    }
}

#[test]
fn a_sound_log_gets_nothing() {
    let work = String::from_iter((0..40).map(|step| format!("step {step}: relative error: 0.01\n")));
    for log in [
        work.clone(),
        format!("ls: cannot access 'old.dat': No such file or directory\n{work}"),
        format!("/home/a/.bashrc: line 3: module: command not found\n{work}Total wall time: 0:01:00\n"),
        format!("Open MPI failed an OFI Libfabric library call (fi_domain).\n{work}Done.\n"),
        format!("{work}WARNING: could not read the cache: Permission denied\n"),
        format!("{work}Failed to load the plug-in, falling back to the built-in code\n"),
        format!("{work}12 passed, 0 failed\n0 tests failed\nERROR estimate: 0.002\n"),
        "FileNotFoundError: 'a.pt'\nepoch 1\nepoch 2\nepoch 3\nepoch 4\nTraining complete\n".to_owned(),
        format!("Running on 1 procs\n0 1.5\n{work}Running on 1 procs\n0 2.5\n{work}"),
    ] {
        assert_eq!(outline(&causes(&log, "log")), "", "{log}");
    }
}

#[test]
fn the_log_is_read_as_a_whole() {
    let code = |log: &str| causes(log, "log")[0].code.built_in().unwrap();
    let no_pmi = "[unset]: write_line error; fd=-1 buf=:cmd=abort\n";
    assert_eq!(code(&format!("{no_pmi}srun: Job step aborted")), Code::PlacementNoPmi);
    assert_eq!(outline(&causes(&format!("{no_pmi}mpirun detected that"), "log")), "mpi.wrong-library");
    assert_eq!(code("torchrun: error: argument --node-rank: invalid int value: '$SLURM_PROCID'"), Code::TorchBadValue);
    let quoted = "  File \"a.py\", line 3, in f\n    check('Too many open files')\nKeyError: 'label'";
    assert_eq!(code(quoted), Code::PythonRankError);
}

#[test]
fn the_first_error_is_not_lost_behind_a_later_one() {
    let refused = "WARNING: Open MPI failed to TCP connect to a peer MPI process.\n";
    assert_eq!(
        causes(&format!("Caught signal 11 (Segmentation fault)\n{refused}"), "log")[0].code,
        Code::ProgramCrashed
    );
    let summary = String::from_iter(('a'..='t').map(|key| format!("field {key}: 12\n"))) + "Job finished\n";
    assert_eq!(outline(&causes(&format!("KeyError: 'label'\n{summary}"), "log")), "python.rank-error");
    for log in [
        "job.sh: line 2: N: command not found\nmpirun was unable to find the specified executable file",
        "grid 100 is not divisible by 3\nsrun: Job step aborted\nsrun: error: gpu2: task 1: Exited with exit code 1",
    ] {
        let quote = format!("before it, line 1 says: {}", log.lines().next().unwrap());
        assert!(causes(log, "log")[0].evidence.contains(&quote), "{log}");
    }
    let found = causes("CondaError: Run 'conda init' before\nModuleNotFoundError: No module named 'numpy'", "log");
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.severity)), [Severity::Error, Severity::Note]);
}

#[test]
fn an_error_far_down_a_long_log_keeps_its_line() {
    let log =
        "step: error estimate is small\n\n".repeat(100_000) + &"x ".repeat(9000) + "\n3: forrtl: severe (24): end";
    let found = causes(&log, "log");
    assert_eq!((found[0].spans[0].line, found[0].evidence[0].as_str()), (200_002, "rank 3 prints this"));
}

#[test]
fn noise_is_called_harmless_once() {
    let log = "[W socket.cpp:207] [c10d] The hostname of the client socket cannot be retrieved. err=-3\n".repeat(3);
    let (status, stdout, _) = explain(&["-"], log.as_bytes());
    assert_eq!((status, stdout.matches("harmless: line").count()), (3, 1), "{stdout}");
}

#[test]
fn a_log_is_explained_for_a_person() {
    let (status, stdout, _) = explain(&["-"], fixture("host-key-unknown.openmpi-5").as_bytes());
    assert_eq!(status, 2);
    insta::assert_snapshot!(stdout);
}

#[test]
fn a_code_is_taught_and_a_mistyped_one_corrected() {
    let (status, stdout, _) = explain(&["DNS.self-unresolvable"], b"");
    assert!(status == 0 && stdout.contains("business card"), "{stdout}");
    for mistake in ["dns.self-unresolveable", "self-unresolvable", "dns.self"] {
        let (status, _, stderr) = explain(&[mistake], b"");
        assert!(status == 3 && stderr.contains("did you mean `dns.self-unresolvable`"), "{stderr}");
    }
    assert!(explain(&["no/such.log"], b"").2.contains("cannot read no/such.log"));
}

#[test]
fn a_log_over_the_limit_is_refused() {
    let (status, _, stderr) = explain(&["/dev/zero"], b"");
    assert!(status == 3 && stderr.contains("limit of 64 MiB"), "{stderr}");
}

#[test]
fn text_from_a_log_steers_neither_the_terminal_nor_a_fix() {
    let log = "\x1b]0;title\x07\u{9b}ssh: connect to host -oProxyCommand=x port 22: Connection refused\n\
        \u{202e}ssh: Could not resolve hostname a;reboot\x1b[2J\n";
    let (_, stdout, _) = explain(&["-"], log.as_bytes());
    assert!(!stdout.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{stdout}");
    assert_eq!(causes(log, "log")[0].fixes[0].command, "getent ahostsv4 a");
}

fn preflight(findings: Vec<Finding>) -> Report {
    serde_json::from_value(json!({
        "schema_version": 1, "verdict": Verdict::of(&findings), "findings": findings, "hosts": [], "mpi": null,
        "checks": [{"id": "ports", "status": "ok", "detail": ""}], "user": "ada", "launch_host": "node1",
        "started": 0, "seconds": 1.0, "connectivity": {"tested": 0, "all_pairs": true, "failed": []}, "pingpong": []
    }))
    .unwrap()
}

#[test]
fn the_preflight_picks_among_the_readings_of_one_message() {
    let stale =
        Finding::new(Severity::Error, Code::DnsDisagree, "node3 has an old address").on(["node3"]).seen("proof");
    let found = confirm(causes(&fixture("stale-hosts-entry.mpich-3"), "log"), &preflight(vec![stale]));
    assert_eq!(outline(&found), "dns.disagree node3");
    assert_eq!((found[0].summary.as_str(), found[0].spans[0].line), ("confirmed: node3 has an old address", 1));
    assert_eq!(found[0].evidence, ["proof"]);
}

#[test]
fn an_error_in_the_same_area_confirms_only_on_the_same_host() {
    let confirms = |host: &str| {
        let refused = Finding::new(Severity::Error, Code::SshKeyRefused, "refused").on([host]);
        let found = confirm(causes(&fixture("home-world-writable.intel"), "log"), &preflight(vec![refused]));
        found[0].summary.starts_with("confirmed")
    };
    assert!(confirms("node2.example.org"));
    assert!(!confirms("node22"));
}

#[test]
fn a_cause_that_the_preflight_does_not_see_leaves_the_verdict_unknown() {
    let found = confirm(causes(&fixture("firewall-open-range.mpich-3"), "log"), &preflight(Vec::new()));
    assert!(found.iter().all(|finding| finding.summary.starts_with("not confirmed")));
    assert_eq!(Verdict::of(&found), Verdict::Unknown);
}

#[test]
fn the_preflights_word_takes_the_place_of_a_hedge() {
    let guesses = causes(&fixture("stale-hosts-entry.mpich-3"), "log");
    assert!(guesses.iter().any(|it| it.summary.starts_with("less likely")));
    for finding in confirm(guesses, &preflight(Vec::new())) {
        assert!(
            !["less likely", "perhaps", "probably"].iter().any(|it| finding.summary.contains(it)),
            "{}",
            finding.summary
        );
    }
}

#[test]
fn a_silent_hang_is_explained_by_the_preflight_alone() {
    let dropped = Finding::new(Severity::Error, Code::PortsDropped, "dropped");
    let note = Finding::new(Severity::Note, Code::SecurityFirewall, "active");
    assert_eq!(confirm(causes("", "log"), &preflight(vec![dropped.clone(), note])), [dropped]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_span_lies_within_its_line(before in "[é\u{a0}\x1b\0\r\n\x0c \t>|:0-9a-c\\[\\]-]{0,40}", after in "\\PC{0,20}") {
        for finding in causes(&format!("{before} orted: command not found{after}"), "log") {
            let span = &finding.spans[0];
            prop_assert!(span.column + span.length <= span.text.chars().count());
        }
    }
}

#[test]
fn a_placeholder_is_no_host() {
    let example = &catalog::entries()
        .iter()
        .flat_map(|it| &it.messages)
        .find(|it| it.example.contains("Peer host: gpu2"))
        .unwrap()
        .example;
    let hosts = |peer: &str| causes(&example.replace("gpu2", peer), "log").remove(0).hosts;
    assert_eq!((hosts("gpu2"), hosts("Unknown")), (vec!["gpu2".to_owned()], vec![]));
}

#[test]
fn an_error_after_a_failed_module_is_not_hidden() {
    let log = "Lmod has detected the following error: The following module(s) are unknown: \"solver/9\"\n\n\
        #%Module\n\nERROR: Cannot open input a.in: No such file or directory\n\
        srun: error: a: tasks 0-1: Exited with exit code 1\n";
    let found = causes(log, "log");
    assert_eq!(outline(&found), "script.no-module");
    assert!(found[0].evidence.iter().any(|it| it.starts_with("after it, line 5 says: ERROR: Cannot")), "{found:#?}");
    assert!(!found[0].evidence.iter().any(|it| it.contains("line 3")), "{found:#?}");
}

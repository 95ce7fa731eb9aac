//! The reading of a script, held against what bash does with it.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::{Reading, Start, UNKNOWN, read};
use crate::agent::this_machine::ThisMachine;
use crate::job::{Environment, Premise};

struct Folder(TempDir);

impl Folder {
    /// Its `launch` prints its directory, `$MARK` and its arguments.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let path = folder.0.path();
        std::fs::create_dir(path.join("sub")).unwrap();
        std::fs::write(path.join("site.sh"), "MARK=site; export MARK; [ $# = 0 ] || return; N=0\n").unwrap();
        std::fs::write(path.join("launch"), "#!/bin/sh\nIFS='|'; echo \"$PWD|$MARK|$*\" >&3\n").unwrap();
        std::fs::set_permissions(path.join("launch"), std::fs::Permissions::from_mode(0o755)).unwrap();
        folder
    }

    fn environment(&self) -> Environment {
        let path = self.0.path().to_str().unwrap();
        [("PATH", format!("{path}:/usr/bin:/bin")), ("HOME", path.to_owned())]
            .map(|(name, it)| (name.to_owned(), it))
            .into()
    }

    fn read(&self, script: &str) -> Reading {
        let (arguments, directory) =
            (["./run.sh", "-n", "two words"].map(String::from), self.0.path().to_str().unwrap());
        let environment = &self.environment();
        let start = Start {
            shell: &["bash".to_owned()],
            arguments: &arguments,
            environment,
            directory,
            may_be_set: |_| false,
            runs_elsewhere: false,
        };
        read("./run.sh", script, &start, &ThisMachine)
    }

    fn launches_read(&self, script: &str) -> String {
        let commands = self.read(script).commands.into_iter().filter(|it| it.name() == "launch");
        let mark = |environment: &Environment| environment.get("MARK").cloned().unwrap_or_default();
        commands.map(|it| format!("{}|{}|{}\n", it.directory, mark(&it.environment), it.words[1..].join("|"))).collect()
    }

    fn launches_run(&self, script: &str) -> String {
        std::fs::write(self.0.path().join("run.sh"), script).unwrap();
        let mut bash = Command::new("sh");
        bash.args(["-c", "bash ./run.sh -n 'two words' 3>&1 >/dev/null"]).current_dir(self.0.path());
        String::from_utf8(bash.env_clear().envs(self.environment()).output().unwrap().stdout).unwrap()
    }
}

const PIECES: &[&str] = &[
    r#"N=4; launch -n $N "$N  x" '$N' \$N ${N}0 $((N * 2 + 1)) """#,
    r#"O="-a  b"; launch $O "$O" $UNSET "$UNSET" ${UNSET:-d e} "${O:+set}""#,
    "launch one \\\n  two # three",
    r#"A=(x "y z"); A+=(w); launch "${A[@]}" ${A[1]} "${A[*]}""#,
    r#"launch "$@" $# $1"#,
    "MARK=once launch; launch",
    "MARK=kept; export MARK",
    "unset MARK",
    r#"export "MARK=a b" N=7"#,
    "(MARK=inner; export MARK; cd ~/sub; launch)",
    "cd ~/sub",
    "cd ~ && cd nowhere || launch failed",
    "pushd ~/sub >/dev/null; launch; popd >/dev/null",
    r#"cd ~; launch "$(cd "$(dirname "$0")" && pwd)" `basename /a/b` ${0%/*}"#,
    "source ~/site.sh",
    r#"f() { launch f "$@"; return 1; launch never; }; f a "b c" || launch after"#,
    r#"for n in 1 "2 3"; do [ "$n" = 1 ] && continue; launch $n; done"#,
    r#"if [[ -z ${N:-} || $N -lt 5 ]]; then launch few; elif [ -d ~/sub ]; then launch sub; else launch no; fi"#,
    r#"case "${1:-}" in -x|-y) launch no ;; -?) launch option ;; *) launch other ;; esac"#,
    r#"while [ $# -gt 1 ]; do launch "$1"; shift; done"#,
    "g() { local N=9 MARK=own; launch $N; }; g; launch $N",
    "set -- a b",
    r#"eval "launch e \$HOME""#,
    "cat <<END\nlaunch not this\nEND",
    "set -e; ! true; false && launch no",
    "[ -f ~/nothing ] || exit 1",
    "exec launch last",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_script_is_read_as_bash_runs_it(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..7)) {
        let (folder, script) = (Folder::new(), pieces.join("\n") + "\n");
        let (read, run) = (folder.launches_read(&script), folder.launches_run(&script));
        // Once a program has run, a file that was missing may be there.
        let first_test = script.find("nothing").into_iter().chain(script.rfind("nowhere")).max();
        prop_assume!(first_test.is_none_or(|at| !script[..at].contains("launch")));
        prop_assert_eq!(read, run, "{}", script);
    }
}

#[test]
fn what_only_running_would_tell_stays_unknown() {
    let folder = Folder::new();
    let last = |script: &str| folder.read(script).commands.pop().unwrap();
    for script in
        ["launch $(nproc)", "launch *.in", "N=1; if grep -q a b; then N=2; fi; launch $N", "read N; launch $N"]
    {
        assert!(last(script).words[1].contains(UNKNOWN), "{script}");
    }
    for (script, about) in [
        ("module load mpi; launch", Premise::Environment),
        ("source $(which setup); launch", Premise::Environment),
        ("export LD_LIBRARY_PATH=$(cat folders); launch", Premise::Environment),
        ("if grep -q a b; then launch; fi", Premise::Reached),
    ] {
        assert_eq!(Vec::from_iter(last(script).doubts.iter().map(|it| it.about)), [about], "{script}");
    }
    assert_eq!(last("module list; export STAMP=$(date); ulimit -s unlimited; launch").doubts, []);
}

#[test]
fn a_script_that_stops_says_where() {
    let stop = |script: &str| Folder::new().read(script).stop.map(|span| span.line);
    assert_eq!(stop("set -u\necho $NOT_SET\nlaunch"), Some(2));
    assert_eq!(stop("set -e\n\ncd /no/where\nlaunch"), Some(3));
    assert_eq!(stop("\nlaunch <input"), Some(2));
    assert_eq!(stop("launch >logs/out"), Some(1));
    assert_eq!(stop("mkdir logs; launch >logs/out"), None);
    assert_eq!(stop("grep -q a b || exit 1\nlaunch"), None);
}

#[test]
fn a_script_without_end_is_given_up() {
    let nested = format!("launch {}x{}", "$(".repeat(500), ")".repeat(500));
    let loops = "for a in $L; do for b in $L; do for c in $L; do for d in $L; do :; done; done; done; done";
    for script in ["f() { f; f; }; f", &nested, &format!("L='{}'; {loops}", "x ".repeat(50)), "if then"] {
        assert!(Folder::new().read(script).gap.is_some(), "{script}");
    }
    let doubling = Folder::new().read("A=x; while true; do A=$A$A; done; launch $A");
    assert!(doubling.commands.last().unwrap().words[1].contains(UNKNOWN));
}

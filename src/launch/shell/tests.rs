//! The reading of a script, held against what bash does with it.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::files::Files;
use super::{Place, Reading, Start, read};
use crate::agent::this_machine::ThisMachine;
use crate::job::{Environment, MistakeKind, Premise, Sequel, Word};

struct Folder(TempDir);

impl Folder {
    /// Its `launch` prints its directory, `$MARK` and its arguments.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let path = folder.0.path();
        std::fs::create_dir(path.join("sub")).unwrap();
        std::fs::write(path.join("site.sh"), "MARK=site; export MARK; [ $# = 0 ] || return; N=0\n").unwrap();
        for name in ["a.in", "b.in"] {
            std::fs::write(path.join(name), "one 1\ntwo 2\n").unwrap();
        }
        std::fs::write(path.join("launch"), "#!/bin/sh\nIFS='|'; printf '%s\\n' \"$PWD|$MARK|$*\" >&3\n").unwrap();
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
        let environment = self.environment();
        let start = Start {
            shell: &["bash".to_owned()],
            arguments: &Word::all(&["./run.sh", "-n", "two words"]),
            exported: &environment.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect(),
            inherited: &environment,
            directory: &self.0.path().to_str().unwrap().into(),
            files: &Files::default(),
            place: Place::Here,
        };
        read("./run.sh", script, &start, &ThisMachine)
    }

    /// The launches that we claim to know, up to the first that we do not, and whether those are all.
    fn launches_read(&self, script: &str) -> (String, bool) {
        let (reading, mut lines) = (self.read(script), String::new());
        for command in reading.commands.iter().filter(|it| it.name() == "launch") {
            let mark = command.variables.exported().remove("MARK").unwrap_or_default();
            let line = Word::join([&command.directory, &mark, &Word::join(&command.words[1..], "|")], "|");
            if !line.is_known() || !command.doubts.is_empty() {
                return (lines, false);
            }
            lines += &format!("{line}\n");
        }
        (lines, reading.gap.is_none())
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
    "cd ~ && cd /no/where || launch failed",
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
    "[ -d ~/a.in ] && exit 1",
    "launch x{a,b}y {1..3} {08..10} {c..a} '{a,b}' {a,{b,c}}d {}",
    "F=dir/case.tar.gz; launch ${F%.*} ${F%%.*} ${F#*/} ${F##*.} ${F/a/X} ${F//a/} ${#F} ${F:4:4} ${F: -2} ${F^^} \
     \"${F%\".gz\"}\"",
    r#"A=(p q r); A[1]=Q; launch ${#A[@]} "${A[@]:1}" ${A[-1]} "${!A[@]}" "${@:1:1}""#,
    r#"I=3; launch $((I++)) $I $((I *= 2, I ** 2)) $((I > 4 ? 1 : 0)) $((7 / 2)) $((I % 3 == 0 && 0))"#,
    "for ((i = 0; i < 2; i++)); do launch $i; done",
    "for a in 1 2; do for b in 3 4; do launch $a$b; continue 2; done; done",
    "i=0; ((i++))",
    "let J=2+3; launch $J",
    "launch $(seq 3 | tail -n 2 | tr '\\n' ,) $(echo a:b | cut -d: -f2) $(printf '%s-%02d ' a 1 b 2)",
    "launch $(echo 'x 5' | awk '{print $2 * 2}') $(echo abc | sed s/b/B/) $(expr 2 + 2)",
    r#"IFS=, read -r X Y <<<"1,2,3"; launch "$X" "$Y""#,
    r#"printf 'l 1\nm 2\n' | while read K V; do launch $V $K; done"#,
    r#"mapfile -t L < <(echo u; echo v); launch "${L[@]}""#,
    r#"L=a:b::c; OLD=$IFS; IFS=:; launch $L; IFS=$OLD"#,
    r#"launch $'a\\tb' "a\"b" 'a\b' a\ b "~" ~/x"#,
    "set -a; MARK=all; set +a; launch",
    "export -n MARK",
    "false",
    "{ false && true; }",
    "(exit 3)",
    "false | true",
    "set -o pipefail",
    "set -e",
    "set -u",
    "set +e",
    "V=$(false) || launch substitution",
    r#"V=$(false; echo on); launch "$V""#,
    "case b.in in [ab].in) launch class ;& x) launch next ;; *) launch no ;; esac",
    r#"[[ abc == a* && abc != "a*" ]] && launch pattern"#,
    "[ -n x -a 1 -lt 2 ] && launch both",
    "command -v no-such-command >/dev/null || launch absent",
    "no-such-command",
    "exec launch last",
];

/// These read files, which a program that has run before may have changed.
const OPENINGS: &[&str] = &[
    "",
    "launch *.in s?b nothing* '*.in'",
    "launch $(wc -l <a.in) $(grep -c o b.in) $(<a.in)",
    "mkdir -p out/{x,y}; cp a.in out/x; cd out/x; [ -f a.in ] && launch copied",
    "echo 4 >count; echo 5 >>count; launch $(cat count)",
    "set -e; rm b.in; cp b.in c.in",
    "set -e; mkdir sub",
    "launch >nowhere/log; launch <nothing; launch",
    "if grep -q two a.in; then launch found; fi",
];

fn scripts() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(PIECES).prop_map(str::to_owned);
    let nested = piece.prop_recursive(2, 8, 3, |inner| {
        let frames =
            ["if true; then\n@\nfi", "(\n@\n)", "{\n@\n} || true", "h() {\n@\n}; h x y", "for k in 1 2; do\n@\ndone"];
        (prop::sample::select(frames.to_vec()), prop::collection::vec(inner, 1..3))
            .prop_map(|(frame, body)| frame.replace('@', &body.join("\n")))
    });
    (prop::sample::select(OPENINGS), prop::collection::vec(nested, 1..6))
        .prop_map(|(first, rest)| format!("{first}\n{}\n", rest.join("\n")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn where_we_claim_to_know_a_launch_bash_runs_it(script in scripts()) {
        let folder = Folder::new();
        let ((read, are_all), run) = (folder.launches_read(&script), folder.launches_run(&script));
        prop_assert_eq!(Some(&*read), if are_all { Some(&*run) } else { run.get(..read.len()) }, "{}", script);
    }
}

#[test]
fn each_piece_alone_is_known_in_full() {
    for script in PIECES.iter().chain(OPENINGS) {
        let folder = Folder::new();
        assert_eq!(folder.launches_read(script), (folder.launches_run(script), true), "{script}");
    }
}

#[test]
fn what_only_running_would_tell_stays_unknown() {
    let folder = Folder::new();
    let last = |script: &str| folder.read(script).commands.pop().unwrap();
    for script in
        ["launch $(./launch)", "launch; launch *.in", "N=1; if launch; then N=2; fi; launch $N", "read N; launch $N"]
    {
        assert!(!last(script).words[1].has_shape(), "{script}");
    }
    for (script, about) in
        [("source $(launch); launch", Premise::Environment), ("if launch; then launch; fi", Premise::Reached)]
    {
        assert_eq!(Vec::from_iter(last(script).doubts.iter().map(|it| it.about)), [about], "{script}");
    }
    assert_eq!(last("export LD_LIBRARY_PATH=$(launch); launch").variables.doubts(Place::Here).len(), 1);
    let stamped = last("module list; ulimit -s unlimited; launch run-$(date +%s)");
    assert!(stamped.doubts.is_empty() && stamped.words[1].has_shape() && !stamped.words[1].is_known());
}

#[test]
fn a_tool_that_may_write_or_run_a_command_is_not_run() {
    let folder = Folder::new();
    for tool in [
        "sed -i s/o/x/ a.in",
        "sed -n 'w made' a.in",
        "sed '1e touch made' a.in",
        "sort -o made a.in",
        "sort --out=made a.in",
        "uniq a.in made",
        r#"awk '{print > "made"}' a.in"#,
        r#"awk 'BEGIN {system("touch made")}'"#,
        "echo made | xargs touch",
        "echo 1 | tee made",
        "cat a.in >made",
    ] {
        folder.read(&format!("X=$({tool})"));
        assert!(!folder.0.path().join("made").exists(), "{tool}");
        assert!(std::fs::read_to_string(folder.0.path().join("a.in")).unwrap().starts_with("one"), "{tool}");
    }
}

#[test]
fn a_script_that_stops_says_where() {
    let stop = |script: &str| Folder::new().read(script).first_failure().map(|span| span.line);
    assert_eq!(stop("set -u\necho $NOT_SET\nlaunch"), Some(2));
    assert_eq!(stop("set -e\n\ncd /no/where\nlaunch"), Some(3));
    assert_eq!(stop("\n./launch <input"), Some(2));
    assert_eq!(stop("./launch >logs/out"), Some(1));
    assert_eq!(stop("true\nif true; then\n  launch\ndone\n"), Some(4));
    assert_eq!(stop("mkdir logs; ./launch >logs/out"), None);
    assert_eq!(stop("launch || exit 1\nlaunch"), None);
    assert_eq!(stop("launch\nexit\nnotes (to self\n"), None);
}

#[test]
fn a_failure_after_which_the_script_goes_on_is_noted_with_the_likely_name() {
    let (_, mistake) = Folder::new().read("cd subb\nlaunch\ncd nowhere 2>/dev/null").mistakes.pop().unwrap();
    let MistakeKind::NoFolder(folder) = mistake.kind else { panic!("{mistake:?}") };
    assert_eq!((folder.near.as_deref(), mistake.sequel), (Some("sub"), Sequel::GoesOn));
}

#[test]
fn a_script_without_end_is_given_up() {
    let nested = format!("launch {}x{}", "$(".repeat(500), ")".repeat(500));
    let loops = "for a in $L; do for b in $L; do for c in $L; do for d in $L; do :; done; done; done; done";
    for script in ["f() { f; f; }; f", &nested, &format!("L='{}'; {loops}", "x ".repeat(50))] {
        assert!(Folder::new().read(script).gap.is_some(), "{script}");
    }
    let doubling = Folder::new().read("A=x; while true; do A=$A$A; done; launch $A");
    assert!(!doubling.commands.last().unwrap().words[1].has_shape());
}

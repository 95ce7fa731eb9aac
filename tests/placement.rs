//! Rankfiles and `place`, with no cluster.

use std::fs;
use std::process::{Command, Output};

use clustercheck::testing::{Core, FlawKind, Picked, Rankfile, Topology};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const CLEAN: &str = "rank 0=a slot=0-1\nrank 1=+n1 slot=1:0,1:2\n";

fn read(bytes: impl AsRef<[u8]>) -> (Vec<(u32, String, String)>, Vec<FlawKind>) {
    let file = Rankfile::parse("ranks", bytes.as_ref()).unwrap();
    let entries = file.entries.into_iter().map(|entry| (entry.rank, entry.host, entry.slots));
    (entries.collect(), file.flaws.iter().map(|flaw| flaw.kind).collect())
}

#[test]
fn a_rankfile_as_people_save_it_is_read_as_meant_and_flagged_only_where_open_mpi_differs() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(Vec<u8>, &[FlawKind]); 10] = [
        (CLEAN.trim_end().into(), &[]),
        (format!("\n# a (note)\r\n/* and\nanother */\n{}", CLEAN.replace('=', " =\t")).into(), &[]),
        (CLEAN.replace('\n', ";;\n").into(), &[]),
        (format!("Ranks for run 3:\n{CLEAN}").into(), &[FlawKind::Title]),
        (CLEAN.replace('\n', "\r\n").into(), &[FlawKind::Saving]),
        (CLEAN.replace('\n', "\r").into(), &[FlawKind::Saving]),
        (utf16, &[FlawKind::Saving]),
        (CLEAN.replacen("rank", "Rank", 1).into(), &[FlawKind::Rejected]),
        (CLEAN.replacen(" slot", ";slot", 1).into(), &[FlawKind::Rejected]),
        (CLEAN.replacen('\n', ", 2\n", 1).into(), &[FlawKind::Ignored]),
    ];
    for (bytes, flaws) in cases {
        assert_eq!(read(&bytes), (read(CLEAN).0, flaws.to_vec()), "{:?}", String::from_utf8_lossy(&bytes));
    }
}

/// Two sockets of four cores.
fn topology() -> Topology {
    Topology { cores: (0..8).map(|cpu| Core { socket: cpu / 4, cpus: vec![cpu], usable: true }).collect() }
}

#[test]
fn a_slot_list_picks_cores_as_open_mpi_numbers_them() {
    let picks = |slots: &str| {
        Rankfile::parse("ranks", format!("rank 0=a slot={slots}").as_bytes()).unwrap().entries[0].picks(&topology())
    };
    for (slots, cores) in [("*", &[0][..]), ("0,6-7", &[0, 6, 7]), ("1:0-1;0", &[0, 4, 5]), ("S1", &[4, 5, 6, 7])] {
        assert_eq!(picks(slots), Picked::Cores(cores.iter().copied().collect()), "{slots}");
    }
    assert_eq!(
        ["8", "0:4", "2:*", "0:0,1"].map(picks),
        [Picked::Absent, Picked::Absent, Picked::Absent, Picked::Unclear]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_spacing_case_and_line_end_gives_the_same_ranks(
        entries in prop::collection::vec((any::<u32>(), "[a-z][a-z0-9.-]{0,9}", "([0-9]:)?[0-9]{1,3}(-[0-9]{1,3})?"), 1..8),
        (gap, rank, slot) in ("[ \t]{0,2}", "rank|Rank|RANK", "slot|slots|Slot"),
        (mark, comment, ending) in ("\u{feff}?", "( # rank 9=z slot=9)?", "\n|\r\n|\r|\n\n"),
    ) {
        let line = |(number, host, cores): &(u32, String, String)| {
            format!("{gap}{rank} {number}{gap}={gap}{host} {slot}{gap}={gap}{cores}{comment}{ending}")
        };
        prop_assert_eq!(&read(mark + &entries.iter().map(line).collect::<String>()).0, &entries);
    }

    #[test]
    fn no_text_crashes_the_reader(text in "(rank|slot|[ =#/*;:,\"\r\n@S-]|[0-9]{1,11}|é|rank 1=a slot=){0,30}") {
        let Ok(file) = Rankfile::parse("ranks", text.as_bytes()) else { return Ok(()) };
        file.entries.iter().for_each(|entry| _ = entry.picks(&topology()));
        for flaw in file.flaws {
            prop_assert!(flaw.span.column + flaw.span.length <= flaw.span.text.chars().count());
        }
    }
}

/// Inside a pretended allocation of three nodes with three tasks each. For MPICH no host is contacted.
fn place(folder: &tempfile::TempDir, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clustercheck"));
    command.args(["place", "--mpi", "mpich-ch3"]).args(arguments).current_dir(folder).env_clear();
    command.env("SLURM_JOB_NODELIST", "a[1-3]").env("SLURM_JOB_CPUS_PER_NODE", "3(x3)").output().unwrap()
}

#[test]
fn place_prints_only_a_command_that_a_shell_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let output = place(&folder, &["-n", "7", "--layout", "1,rest", "-o", "my ranks", "--", "./solver", "$(a b)"]);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "mpirun -n 7 -machinefile 'my ranks' ./solver '$(a b)'\n");
    assert_eq!(fs::read_to_string(folder.path().join("my ranks")).unwrap(), "a1:1\na2:3\na3:3\n");
}

#[test]
fn place_refuses_what_does_not_fit_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (layout, request) in [("1,4,2", "--nodes=3 --ntasks-per-node=4"), ("1,1,1,2", "--nodes=4 --ntasks-per-node=2")]
    {
        let output = place(&folder, &["--layout", layout, "-o", "ranks"]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&output.stderr).contains(request), "{output:?}");
    }
    assert!(!folder.path().join("ranks").exists());
}

#[test]
fn place_overwrites_no_input() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine"), "a1\n").unwrap();
    for naming in [&["./mine"][..], &["--", "./solver", "mine"], &["--", "./solver", "--input=mine"]] {
        assert_eq!(place(&folder, &[&["-n", "1", "-o", "mine"], naming].concat()).status.code(), Some(3));
    }
    assert_eq!(fs::read_to_string(folder.path().join("mine")).unwrap(), "a1\n");
}

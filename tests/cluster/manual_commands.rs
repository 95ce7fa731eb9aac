//! The manual's own commands, typed into a healthy cluster.

use crate::lab::{Lab, in_repository};

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

/// The lines of a page's `sh` blocks, its prompts, and the README's table, that run clustercheck with nothing left out.
fn commands(page: &str) -> Vec<String> {
    let text = read(page);
    let typed = blocks(&text, "sh").into_iter().flat_map(str::lines);
    let prompted = text.lines().filter_map(|line| line.strip_prefix("$ "));
    let rows = text.lines().filter(|line| page == "README.md" && line.starts_with('|'));
    let all = typed.chain(prompted).chain(rows.flat_map(|line| line.split('`').skip(1).step_by(2)));
    let is_built = |line: &&str| cfg!(feature = "builtin-ssh") || !line.contains("builtin-ssh");
    let runnable = all.filter(|line| line.contains("clustercheck ") && !line.contains('…')).filter(is_built);
    runnable.map(|line| line.split(" # ").next().unwrap().trim().to_owned()).collect()
}

/// The files that the examples name.
fn lab() -> Lab {
    let file = |path: &str, text: &str| format!("on node1 'install -D -m 644 /dev/stdin {path}' <<'END'\n{text}END\n");
    let files = [
        file("/home/user/job/slurm-1234.out", &read("fixtures/logs/sshd-down.openmpi-4.log")),
        file("/home/user/job/timings.csv", &read("fixtures/timings/communication.csv")),
        file("/home/user/job/fixtures/timings/serial-part.csv", &read("fixtures/timings/serial-part.csv")),
        file("/home/user/job/site/driver.yaml", blocks(&read("docs/checks.md"), "yaml")[0]),
        file("/home/user/job/run.sh", "#!/bin/sh\nmpirun --hostfile hosts.txt -n 4 --map-by node ./ring\n"),
        file("/home/user/job/job.sbatch", "#!/bin/sh\n#SBATCH -N 2\nsrun --mpi=pmix ./ring\n"),
        file("/etc/clustercheck/watch.yaml", &read("docs/recipes/config.yaml")),
    ];
    let rest = "everywhere 'echo 535 >/etc/driver-version'; on node1 'cp -p /home/user/job/{ring,solver}; chmod +x /home/user/job/run.sh'";
    Lab::new("openmpi-4").setup(&(files.concat() + rest))
}

/// `situations` gives, for the commands that hold a phrase, what to type around them and the status to expect.
fn type_in(lab: Lab, pages: &[&str], situations: &[(&str, &str, i32)]) {
    let (mut script, mut expected) = (String::new(), String::new());
    for page in pages {
        let commands = commands(page);
        assert!(!commands.is_empty(), "{page}");
        for line in commands {
            let (_, around, status) = situations.iter().find(|it| line.contains(it.0)).unwrap_or(&("", "sh -c", 0));
            let quoted = clustercheck::testing::text::quote(&line);
            script += &format!("{around} {quoted} >&2 </dev/null; echo $? {quoted}\n");
            expected += &format!("{status} {line}\n");
        }
    }
    let outcome = lab.run(&format!("{HELPERS}\n{script}"));
    assert_eq!(outcome.stdout, expected, "{}", outcome.stderr);
}

const HELPERS: &str = r#"
    export OMPI_MCA_mpi_yield_when_idle=1
    spin='while :; do :; done'
    beside_job() { mpirun --hostfile hosts.txt --map-by node -n $1 sh -c "$spin" & sleep 2; eval "$2"; s=$?; kill $!; wait; return $s; }
    beside_slurm_job() {
        id=$(sbatch --parsable -N2 -n2 -o /dev/null --wrap "srun sh -c '$spin'")
        until squeue -hs -j $id | grep -q "$id\.0"; do sleep 0.2; done
        eval "${1/1234/$id}"; s=$?; scancel $id; return $s
    }
    inside_slurm_job() { salloc -Q -N2 -n2 sh -c "srun --overlap timeout 8 sh -c '$spin' & sleep 1; $1"; }"#;

const ON_PLAIN_HOSTS: [&str; 10] = [
    "README.md",
    "docs/hangs.md",
    "docs/commands.md",
    "docs/launchers.md",
    "docs/explain.md",
    "docs/rehearsal.md",
    "docs/network.md",
    "docs/scaling.md",
    "docs/checks.md",
    "docs/monitoring.md",
];
const UNDER_SLURM: [&str; 3] = ["docs/batch.md", "docs/jobs.md", "docs/placement.md"];
const WITH_PYTORCH: [&str; 1] = ["docs/pytorch.md"];

#[test]
fn every_page_with_commands_is_tried() {
    for entry in std::fs::read_dir(in_repository("docs")).unwrap() {
        let page = format!("docs/{}", entry.unwrap().file_name().display());
        let is_tried = ON_PLAIN_HOSTS.iter().chain(&UNDER_SLURM).chain(&WITH_PYTORCH).any(|it| *it == page);
        assert!(!page.ends_with(".md") || is_tried || commands(&page).is_empty(), "{page}");
    }
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_commands_for_plain_hosts_do_as_the_pages_say() {
    let situations = [
        ("explain slurm-1234.out", "sh -c", 2),
        // The launch succeeds, so its output shows no failure.
        ("| clustercheck explain -", "sh -c", 3),
        // There is no Slurm here.
        ("-- sbatch", "sh -c", 3),
        ("--partition", "sh -c", 3),
        ("--drain", "sh -c", 3),
        (" usage ", "beside_job 8", 0),
        (" --job ", "sh -c", 3),
        ("clustercheck why", "spin='while sleep 0.1; do echo; done' beside_job 4", 0),
        ("scaling --ranks", "OMPI_MCA_rmaps_base_oversubscribe=1 sh -c", 0),
    ];
    type_in(lab().with_features(), &ON_PLAIN_HOSTS, &situations);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_commands_for_slurm_do_as_the_pages_say() {
    let situations = [
        ("clustercheck place", "salloc -Q --nodes=3 --ntasks-per-node=3 sh -c", 0),
        ("-n 64 --threads 4", "sh -c", 2),
        ("-- srun", "SLURM_MPI_TYPE=pmix salloc -Q -N2 sh -c", 0),
        ("--job 1234", "beside_slurm_job", 0),
        // One rank on each host leaves its other cores idle.
        ("--min-use 90%", "beside_job 4", 2),
        ("clustercheck usage", "inside_slurm_job", 0),
    ];
    type_in(lab().fault("slurm").alone(), &UNDER_SLURM, &situations);
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_commands_for_pytorch_do_as_the_page_says() {
    let case = in_repository("tests/launches/faults/torch-healthy.sh");
    type_in(Lab::new("openmpi-4").nodes(3).setup(&format!("source {}", case.display())), &WITH_PYTORCH, &[]);
}

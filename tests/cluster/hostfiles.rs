//! The table of what each launcher does with a hostfile, held against the launchers.

use clustercheck::testing::text::quote;

use crate::lab::{Lab, in_repository};

/// A file counts as rejected unless `mpirun` ends well; some launchers hang on a name that does not resolve.
fn agrees_with_the_table(mpi: &str, column: &str, options: &str) {
    let table = std::fs::read_to_string(in_repository("fixtures/hostfiles/launchers.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split('\t').collect()).collect();
    let column = rows[0].iter().position(|&name| name == column).unwrap();
    let (mut script, mut expected) = (String::new(), String::new());
    for row in &rows[1..] {
        let (case, text) = (row[0], serde_json::from_str::<String>(row[1]).unwrap());
        // Open MPI 5 now and then fails a sound launch on a busy machine; a file that it rejects never runs.
        let (outcome, seconds, tries) = if row[column] == "rejects" { ("fails", 4, 1) } else { ("runs", 20, 3) };
        let launch = format!("timeout -s KILL {seconds} mpirun {options} hosts -n 2 true &>/dev/null");
        script += &format!(
            "printf %s {} >hosts; {} && echo {case} runs || echo {case} fails\n",
            quote(&text),
            vec![launch; tries].join(" || ")
        );
        expected += &format!("{case} {outcome}\n");
    }
    let stdout = Lab::new(mpi).beside_others().nodes(3).run(&script).stdout;
    let surprises: Vec<_> = stdout.lines().filter(|line| !expected.lines().any(|wanted| wanted == *line)).collect();
    assert_eq!((surprises, stdout.lines().count()), (vec![], rows.len() - 1));
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn open_mpi_4() {
    agrees_with_the_table("openmpi-4", "open_mpi", "--map-by node --oversubscribe --hostfile");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn open_mpi_5() {
    agrees_with_the_table("openmpi-5", "open_mpi", "--map-by node:oversubscribe --hostfile");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn mpich_3() {
    agrees_with_the_table("mpich-3", "hydra", "-ppn 1 -f");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn mpich_4() {
    agrees_with_the_table("mpich-4", "hydra43", "-ppn 1 -f");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn intel_2018() {
    agrees_with_the_table("intel-2018", "intel2018", "-ppn 1 -f");
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn intel_2021() {
    agrees_with_the_table("intel", "intel", "-ppn 1 -f");
}

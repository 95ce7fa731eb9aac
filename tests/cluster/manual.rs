//! The manual's own commands, typed into a healthy cluster.

use crate::lab::{Lab, in_repository};

/// The lines of a page's `sh` blocks, and its inline commands, that run clustercheck with nothing left out.
fn commands(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines());
    let inline = text
        .lines()
        .filter(|line| page == "README.md" && line.starts_with('|'))
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    let runnable = blocks.chain(inline).filter(|line| line.contains("clustercheck ") && !line.contains('…'));
    runnable.map(|line| line.replace("./solver", "./ring")).collect()
}

#[test]
#[ignore = "needs root and the lab: run tests/run"]
fn the_commands_of_the_main_pages_succeed() {
    let commands: Vec<String> =
        ["README.md", "docs/commands.md", "docs/launchers.md"].into_iter().flat_map(commands).collect();
    assert!(commands.len() > 10, "{commands:?}");
    // `usage` needs a job to look at.
    let with_job = |line: &String| match line.contains(" usage ") {
        true => format!(
            "mpirun --hostfile hosts.txt --map-by node -n 4 sh -c 'while :; do :; done' & sleep 2; {line}; kill $!"
        ),
        false => line.clone(),
    };
    let script: Vec<String> = commands.iter().map(with_job).collect();
    let outcome = Lab::new("openmpi-4").alone().limit(240).run(&format!("set -ex\n{}", script.join("\n")));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
}

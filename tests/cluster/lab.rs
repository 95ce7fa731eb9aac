//! Runs a script on the first node of a throwaway cluster, with the built binary on its `PATH`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clustercheck::testing::Report;
use tempfile::NamedTempFile;

/// Printed once the cluster stands, to tell its failure from the script's.
const STARTED: &str = "lab: the script starts";

/// Labs share the cores, so a long script takes several times what it takes alone.
const TAKEN_FOR_HUNG: Duration = Duration::from_secs(600);

/// The debug build that cargo makes beside these tests, with their features.
const CARGOS_BINARY: &str = env!("CARGO_BIN_EXE_clustercheck");

pub const MPIS: [&str; 7] = ["openmpi-4.0", "openmpi-4", "mpich-3", "mpich-4", "intel-2018", "intel", "openmpi-5"];

/// `judge` prints the verdict and the codes of the alarms on one line. `real` prints whether the job runs.
const JUDGE: &str = r#"judge() { clustercheck --format json "$@" | jq -r '[.verdict, (.findings[] | select(.severity != "note").code)] | join(" ")'; }
    real() { LIMIT=${1:-20} job >&2 && echo runs || echo fails; }"#;

pub struct Lab {
    alone: bool,
    binary: OsString,
    options: Vec<OsString>,
    limit: Duration,
    setups: Vec<NamedTempFile>,
}

#[derive(Debug)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    pub status: i32,
}

/// A path from the root of the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Lab {
    /// Four healthy nodes with this MPI.
    pub fn new(mpi: &str) -> Self {
        // Open MPI 5 now and then fails a sound launch on a busy machine.
        let lab = Self {
            alone: mpi == "openmpi-5",
            binary: std::env::var_os("LAB_BINARY").unwrap_or_else(|| CARGOS_BINARY.into()),
            options: vec!["--cheap-logins".into()],
            limit: TAKEN_FOR_HUNG,
            setups: Vec::new(),
        };
        lab.option("--mpi", mpi)
    }

    /// For a test of a cargo feature, which the binary that `LAB_BINARY` names may lack.
    pub fn with_features(mut self) -> Self {
        self.binary = CARGOS_BINARY.into();
        self
    }

    fn option(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.options.extend([name.into(), value.into()]);
        self
    }

    pub fn nodes(self, nodes: usize) -> Self {
        self.option("-n", nodes.to_string())
    }

    /// One of `tests/lab/faults`. Faults and set-ups apply in the order given.
    pub fn fault(self, name: &str) -> Self {
        self.option("--fault", in_repository(&format!("tests/lab/faults/{name}.sh")))
    }

    /// One of `tests/lab/setups`.
    pub fn with(self, name: &str) -> Self {
        self.option("--fault", in_repository(&format!("tests/lab/setups/{name}.sh")))
    }

    /// Shell lines as in a fault file, such as `on node2 'chmod 0 /tmp'`.
    pub fn setup(mut self, lines: &str) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        writeln!(file, "{lines}").unwrap();
        let path = file.path().to_owned();
        self.setups.push(file);
        self.option("--fault", path)
    }

    /// Puts another file in node1's `/opt/local/bin`, which is on the user's `PATH`.
    pub fn bin(self, file: impl AsRef<Path>) -> Self {
        self.option("--bin", file.as_ref())
    }

    /// Runs the script as root, in the same directory as the user would.
    #[allow(clippy::wrong_self_convention, reason = "names an account, not a conversion")]
    pub fn as_root(mut self) -> Self {
        self.options.push("--root".into());
        self
    }

    /// For a test of measured rates or CPU time: no other lab runs meanwhile.
    pub fn alone(mut self) -> Self {
        self.alone = true;
        self
    }

    /// For a test that starts no job under Open MPI 5, or allows for its lapses.
    pub fn beside_others(mut self) -> Self {
        self.alone = false;
        self
    }

    pub fn limit(mut self, seconds: u64) -> Self {
        self.limit = Duration::from_secs(seconds);
        self
    }

    /// So that a few tests can be run without all the lab's software.
    fn install_what_it_names(&self, script: &str) {
        let options = self.options.iter().map(|option| option.to_string_lossy().into_owned());
        let setups = self.setups.iter().map(|file| std::fs::read_to_string(file).unwrap());
        let text = Vec::from_iter(options.chain(setups).chain([script.to_owned()])).join(" ");
        let status = Command::new(in_repository("tests/lab/setup")).args(["--for", &text]).status().unwrap();
        assert!(status.success(), "tests/lab/setup failed");
    }

    /// Runs a bash script in a fresh cluster. Panics if the cluster does not start or the time runs out.
    pub fn run(&self, script: &str) -> Outcome {
        self.install_what_it_names(script);
        let _cores = crate::cores::take(self.alone);
        let started = Instant::now();
        let output = Command::new("timeout")
            .args(["--foreground", "--signal=KILL", &self.limit.as_secs().to_string()])
            .arg(in_repository("tests/lab/lab"))
            .args(&self.options)
            .arg("--bin")
            .arg(&self.binary)
            .args(["--", "bash", "-c", &format!("echo '{STARTED}' >&2; {script}")])
            .stdin(Stdio::null())
            .output()
            .expect("cannot run `timeout`");
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(started.elapsed() < self.limit, "still running after {:?}:\n{stdout}\n{stderr}", self.limit);
        let Some((_, stderr)) = stderr.split_once(&format!("{STARTED}\n")) else {
            panic!("the lab did not start:\n{stderr}");
        };
        Outcome { stdout: stdout.into_owned(), stderr: stderr.to_owned(), status: output.status.code().unwrap_or(-1) }
    }
}

impl Outcome {
    pub fn json(&self) -> serde_json::Value {
        self.parse()
    }

    pub fn report(&self) -> Report {
        self.parse()
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| {
            panic!(
                "stdout is not the JSON expected ({error}); status {}\n{}\n{}",
                self.status, self.stdout, self.stderr
            )
        })
    }
}

pub fn prints(lab: Lab, script: &str, expected: &[&str]) {
    let outcome = lab.run(&format!("{JUDGE}\n{script}"));
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), expected, "{}", outcome.stderr);
}

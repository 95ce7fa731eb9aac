//! The script that a launch line stands in, and what cannot be known without running it.

use crate::base::span::Span;

#[derive(Clone, Debug)]
pub struct Script {
    /// As typed.
    pub path: String,
    /// None if no launch line was found.
    pub launch_line: Option<Span>,
    /// Also those of the scripts that call it, or that it calls.
    pub faults: Vec<FaultIn>,
    /// Some if it is given to `sbatch`.
    pub batch: Option<Batch>,
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The most that its request allows.
    pub most_nodes: Option<u32>,
    /// The first option of each `#SBATCH` line. One for which Slurm refuses the request has a label.
    pub directives: Vec<Span>,
}

#[derive(Clone, Debug)]
pub struct FaultIn {
    pub script: String,
    pub fault: ScriptFault,
}

/// Why the script does not come to start its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScriptFault {
    WindowsLineEnds,
    NotExecutable,
    /// The span's label says why.
    Stops(Span),
    NoLauncher(String),
    /// What `sbatch --test-only` said.
    Refused(String),
    NoOutputFolder(String),
}

/// Something that the judgement rests on, and that only running the script would tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub about: Premise,
    /// What is not known, as a sentence.
    pub what: String,
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Premise {
    Hosts,
    /// The launch line's own words, or the program behind a wrapper.
    Line,
    /// The variables, and so which MPI and which libraries are found.
    Environment,
    /// How many there are.
    Ranks,
    /// That no earlier command makes or changes the job's files.
    Files,
    /// That the launch line is run at all.
    Reached,
}

impl Premise {
    /// Whether the job may fail even though every check passes. The others put only a failed check in doubt.
    pub fn may_hide_faults(self) -> bool {
        self <= Self::Ranks
    }
}

impl Doubt {
    pub fn new(about: Premise, what: impl Into<String>, span: impl Into<Option<Span>>) -> Self {
        Self { about, what: what.into(), span: span.into() }
    }

    pub fn goes_on_after(launch: impl Into<Option<Span>>) -> Self {
        Self::new(Premise::Reached, "the script goes on if this launch fails", launch)
    }
}

impl Script {
    pub fn add_faults(&mut self, script: &str, faults: impl IntoIterator<Item = ScriptFault>) {
        for fault in faults {
            if !self.faults.iter().any(|known| known.script == script && known.fault == fault) {
                self.faults.push(FaultIn { script: script.to_owned(), fault });
            }
        }
    }
}

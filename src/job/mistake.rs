//! What reading a script or a line has shown to be wrong with it.

use crate::base::span::Span;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub kind: MistakeKind,
    /// The line that is to be changed. None for a line that was typed.
    pub span: Option<Span>,
    /// Where the slip itself is, such as a misspelt name, if that is another line.
    pub spelt_at: Option<Span>,
    pub sequel: Sequel,
}

/// What becomes of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// Its work is not started, or fails.
    Fails,
    /// It fails unless the nodes differ from this machine.
    MayFail,
    /// The script goes on to its work.
    GoesOn,
    /// Its work is done by then.
    IsDone,
}

/// A name that leads to nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Absent {
    pub name: String,
    /// The nearest name that does exist.
    pub near: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MistakeKind {
    /// With what bash says.
    Syntax(String),
    NoCommand(Absent),
    NotExecutable(String),
    /// `cd` is given it.
    NoFolder(Absent),
    NoFile(Absent),
    /// Nothing sets it, although the script seems to count on it.
    NoVariable(Absent),
    NoOutputFolder(String),
    Unwritable(String),
    FolderExists(String),
    /// As in `export A = 1`.
    SpacedAssignment,
    NoModule(Absent),
    /// A tool such as `module` or `conda activate` fails, in these words.
    SetUpFails {
        tool: String,
        said: String,
    },
    /// The script's shell lacks the tool's function. The file that defines it, if that is known.
    NotInitialised {
        tool: String,
        file: Option<String>,
    },
    /// It follows the first command.
    LateDirective,
    NoLauncher {
        nodes: u32,
    },
    TooManyRanks {
        asked: u32,
        room: u32,
        unit: String,
    },
    /// Only the job's first node has it.
    OnOwnDisk(String),
    NoInput {
        program: String,
        file: Absent,
    },
    /// `rule` says what the program asks of the number of its ranks.
    RanksDoNotFit {
        program: String,
        ranks: u32,
        rule: String,
    },
    /// An option of a PyTorch launcher has a value that is no number or address.
    BadTorchValue {
        option: String,
        value: String,
    },
    /// The script seems to read this variable, and nothing sets it.
    TorchVariableUnset(String),
    /// The same, where the batch script sets it without `export`.
    NotExported(String),
    /// The batch script sets `RANK` once, for all tasks.
    TorchRankShared,
    /// Lightning's `setting` is not what Slurm's `option` gives.
    LightningDisagrees {
        setting: String,
        value: u32,
        option: String,
        given: Option<u32>,
    },
}

/// What a job's script and its request tell of it, with no host asked.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    pub mistakes: Vec<Mistake>,
    pub queued: Option<Queued>,
    /// How many copies of its command are started, where that does not follow from the hosts.
    pub copies: Option<u32>,
    /// Those that the scheduler gives the job on each node, if that is known.
    pub gpus_per_node: Option<u32>,
    /// Where the script spells a file or an option that the launch does not find.
    pub suspect: Option<Span>,
}

/// A job that the scheduler has not yet given its nodes.
#[derive(Clone, Debug, Default)]
pub struct Queued {
    /// None if the scheduler chooses how many.
    pub nodes: Option<u32>,
    /// This machine is itself a node that the job may get, so it has the nodes' software.
    pub is_on_a_node: bool,
    /// The job's program and scripts are where the nodes see the same files as this machine.
    pub has_shared_files: bool,
    /// What only the job's start can show, beside its nodes.
    pub remainders: Vec<Remainder>,
}

/// Only the job's start can show this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remainder {
    FilesMadeBy { line: usize },
    Other(String),
}

impl std::fmt::Display for Remainder {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::FilesMadeBy { line } => write!(out, "the files that line {line} makes"),
            Self::Other(what) => out.write_str(what),
        }
    }
}

impl Absent {
    pub fn among<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { name: name.to_owned(), near: crate::base::text::nearest(name, known).map(str::to_owned) }
    }
}

impl Mistake {
    pub fn new(kind: MistakeKind, span: impl Into<Option<Span>>, sequel: Sequel) -> Self {
        Self { kind, span: span.into(), spelt_at: None, sequel }
    }
}

impl MistakeKind {
    pub fn misspelt(&self) -> Option<&Absent> {
        match self {
            Self::NoCommand(name)
            | Self::NoFolder(name)
            | Self::NoFile(name)
            | Self::NoVariable(name)
            | Self::NoModule(name)
            | Self::NoInput { file: name, .. } => Some(name),
            _ => None,
        }
    }

    /// What is wrong, as a headline.
    pub fn summary(&self) -> String {
        match self {
            Self::Syntax(_) => "bash cannot read this line of the script".to_owned(),
            Self::NoCommand(command) => format!("there is no command `{}`", command.name),
            Self::NotExecutable(path) => format!("you may not run {path}"),
            Self::NoFolder(folder) => format!("the script goes to the folder {}, which does not exist", folder.name),
            Self::NoFile(file) => format!("the script needs {}, which does not exist", file.name),
            Self::NoVariable(variable) => format!("the script uses ${}, which nothing sets", variable.name),
            Self::NoOutputFolder(folder) => format!("the script writes in the folder {folder}, which does not exist"),
            Self::Unwritable(path) => format!("the script writes {path}, and you may not write there"),
            Self::FolderExists(folder) => format!("the script makes the folder {folder}, which exists already"),
            Self::SpacedAssignment => "this line has a space beside its `=`".to_owned(),
            Self::NoModule(module) => format!("there is no module `{}`", module.name),
            Self::SetUpFails { tool, .. } => format!("`{tool}` fails in the script"),
            Self::NotInitialised { tool, .. } => format!("the script's shell does not have `{tool}`"),
            Self::LateDirective => "the scheduler ignores the requests that follow the first command".to_owned(),
            Self::NoLauncher { nodes } => format!("the job asks for {nodes} nodes, but works on only the first"),
            Self::TooManyRanks { asked, room, unit } => {
                format!("the launch needs {asked} {unit}, but the job asks for only {room}")
            }
            Self::OnOwnDisk(path) => format!("{path} is on the first node's own disk, which the others cannot see"),
            Self::NoInput { program, file } => format!("{program} needs {}, which does not exist", file.name),
            Self::RanksDoNotFit { program, ranks, .. } => {
                format!("{program} cannot run with {ranks} as its number of ranks")
            }
            // An empty variable leaves the next option in the place of the value.
            Self::BadTorchValue { option, value } if value.is_empty() || value.starts_with("--") => {
                format!("`{option}` has no value")
            }
            Self::BadTorchValue { option, value } => format!("`{option}` gets the value `{value}`"),
            Self::TorchVariableUnset(name) => {
                format!("the script seems to need the variable {name}, and nothing sets it")
            }
            Self::NotExported(name) => format!("the script sets {name}, but does not export it"),
            Self::TorchRankShared => "every task gets the same RANK".to_owned(),
            Self::LightningDisagrees { setting, value, option, given: Some(given) } => {
                format!("the script gives Lightning `{setting}={value}`, but the job has `{option}={given}`")
            }
            Self::LightningDisagrees { option, .. } => {
                format!("Lightning needs `{option}`, and the job does not have it")
            }
        }
    }
}

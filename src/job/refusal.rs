//! Why a launcher turns its line down.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// As typed, without its value.
    UnknownOption(String),
    /// It belongs to the other family of launchers.
    ForeignOption(String),
    /// The option exists, but not as `--option=value`.
    JoinedValue(String),
    UnknownPolicy {
        option: String,
        policy: String,
    },
    BadValue {
        option: String,
        value: String,
        advice: String,
    },
    Repeated(String),
    Conflict([String; 2]),
    /// Such as `node[1-4]`, which only Slurm and clustercheck expand.
    HostRange,
    NoProgram,
    AsRoot,
    /// As pasted from a document, in place of a hyphen.
    LongDash,
    /// A comment or a blank line, in the file of `--app`.
    LineWithoutProgram,
    NoOutputFolder(String),
    /// An option names it, for the launcher to read.
    NoFile(String),
    /// What srun said of an option.
    BySrun(String),
}

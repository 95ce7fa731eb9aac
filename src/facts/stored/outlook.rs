//! The stored form of what a script and its request tell of a job. No name here may change.

use serde::{Deserialize, Serialize};

use super::v1::job::Span;
use crate::base::mirror::{Mirror, mirror};
use crate::job;

mirror! {
    #[derive(Default)]
    struct Outlook = job::Outlook {
        mistakes: Vec<Mistake>,
        queued: Option<Queued>,
        copies: Option<u32>,
        gpus_per_node: Option<u32>,
        suspect: Option<Span>,
    }

    struct Queued = job::Queued {
        nodes: Option<u32>,
        is_on_a_node: bool,
        has_shared_files: bool,
        remainders: Vec<Remainder>,
    }

    struct Mistake = job::Mistake { kind: MistakeKind, span: Option<Span>, spelt_at: Option<Span>, sequel: Sequel }

    #[serde(rename_all = "snake_case")]
    enum Sequel = job::Sequel { Fails, MayFail, GoesOn, IsDone }

    struct Absent = job::Absent { name: String, near: Option<String> }

    #[serde(rename_all = "snake_case")]
    enum MistakeKind = job::MistakeKind {
        Syntax(value: String),
        NoCommand(value: Absent),
        NotExecutable(value: String),
        NoFolder(value: Absent),
        NoFile(value: Absent),
        NoOutputFolder(value: String),
        Unwritable(value: String),
        FolderExists(value: String),
        SpacedAssignment,
        NoVariable(value: Absent),
        NoModule(value: Absent),
        SetUpFails { tool: String, said: String },
        NotInitialised { tool: String, file: Option<String> },
        LateDirective,
        NoLauncher { nodes: u32 },
        TooManyRanks { asked: u32, room: u32, unit: String },
        OnOwnDisk(value: String),
        NoInput { program: String, file: Absent },
        RanksDoNotFit { program: String, ranks: u32, rule: String },
        BadTorchValue { option: String, value: String },
        TorchVariableUnset(value: String),
        NotExported(value: String),
        TorchRankShared,
        LightningDisagrees { setting: String, value: u32, option: String, given: Option<u32> },
    }
}

/// A snapshot holds it in words.
#[derive(Serialize, Deserialize)]
pub struct Remainder(String);

impl Mirror<job::Remainder> for Remainder {
    fn load(self) -> job::Remainder {
        let line = self.0.strip_prefix("the files that line ").and_then(|it| it.strip_suffix(" makes")?.parse().ok());
        line.map_or(job::Remainder::Other(self.0), |line| job::Remainder::FilesMadeBy { line })
    }

    fn store(live: job::Remainder) -> Self {
        match live {
            job::Remainder::FilesMadeBy { line } => Self(format!("the files that line {line} makes")),
            job::Remainder::Other(what) => Self(what),
        }
    }
}

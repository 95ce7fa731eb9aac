//! What a command of a script may do to the files that a later launch needs.

use std::path::Path;

use super::{Invoked, UNKNOWN, is_known};
use crate::base::text::wildcard_matches;
use crate::launch::line::command;

/// They start no job, and write only to their output.
const READERS: &str = "awk cat clustercheck cut echo grep head ldd ls printf sort stat tail uniq wc which";
/// They start no job either.
const OTHER_TOOLS: &str = "basename bc chmod date df dirname du expr find free getconf hostname id ln logger lscpu mkdir \
    mktemp nproc nvidia-smi printenv ps pwd readlink realpath rm rmdir sacct scontrol sed seq sinfo sleep squeue sync \
    tee touch tr uname uptime whoami";
const COMPILERS: &str = "cc c++ gcc g++ gfortran mpicc mpicxx mpic++ mpif77 mpif90 mpifort";

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

impl Invoked {
    pub fn name(&self) -> &str {
        self.words.first().map_or("", |word| command::file_name(word))
    }

    /// Whether it is a tool that starts no job.
    pub fn is_plain_tool(&self) -> bool {
        if command::is_guarded(&self.words) {
            return false;
        }
        let only_prints = self.words.len() == 1 && ["env", "numactl"].contains(&self.name());
        only_prints
            || self.words.is_empty()
            || [READERS, OTHER_TOOLS, COMPILERS].iter().any(|it| is_among(it, self.name()))
    }

    /// Whether it names a file of this name as one that it may write.
    pub fn names(&self, file: &str) -> bool {
        let name = Path::new(file).file_name().map_or(file.into(), |name| name.to_string_lossy());
        let operands = if is_among(READERS, self.name()) { &[] } else { self.words.get(1..).unwrap_or_default() };
        self.writes.iter().chain(operands).any(|word| word.split(['/', '=', ':']).any(|part| part == name))
    }

    /// Whether this file may be there, or be another, after the command.
    pub fn may_make(&self, file: &str) -> bool {
        let may_be_file = |target: &String| {
            wildcard_matches(&command::file_name(target).replace(UNKNOWN, "*"), command::file_name(file))
        };
        self.names(file) || self.writes.iter().any(may_be_file) || self.may_make_unnamed_files()
    }

    fn may_make_unnamed_files(&self) -> bool {
        let has_unknown_word = !self.words.iter().all(|word| is_known(word));
        let has = |option: &str| self.words.iter().any(|word| word.starts_with(option));
        match self.name() {
            // The first three have languages of their own, and a link brings a whole folder with it.
            "awk" | "find" | "sed" | "ln" => true,
            "clustercheck" => has("--write-hostfile") || has("place") || !self.is_plain_tool(),
            "sort" => has("-o") || has("--output"),
            "uniq" => self.words.iter().skip(1).filter(|word| !word.starts_with('-')).count() > 1,
            "chmod" | "mkdir" | "tee" | "touch" => has_unknown_word,
            name if is_among(COMPILERS, name) => has_unknown_word || !self.words.iter().any(|word| word == "-o"),
            _ if command::is_launch(&self.words) => self.words.last().is_none_or(|program| program != "hostname"),
            _ => !self.is_plain_tool(),
        }
    }
}

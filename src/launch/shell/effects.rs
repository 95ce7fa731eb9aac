//! What a program does to the files that a later launch needs.

use std::path::Path;

use super::files::{Made, Presence, Use};
use super::{Shell, Status};
use crate::job::{MistakeKind, Word};
use crate::launch::line::command::{self, file_name};
use crate::launch::line::scripts::is_shell;

/// They start no job, and write only to their output.
const REPORTERS: &str = "arch awk basename bc cat cmp cut date df diff dirname du env expr file free getconf getent \
    grep head hostname ibstat id ifconfig ip jq ldd logger ls lscpu md5sum nproc numactl nvidia-smi paste printenv ps \
    readlink realpath rev rocm-smi sacct scontrol sed seff seq sha256sum sinfo sleep sort squeue sstat stat sync tac \
    tail tr tree uname uniq uptime wc which whoami";
const COMPILERS: &str = "cc c++ CC ftn gcc g++ gfortran clang clang++ icc icx icpx ifort ifx nvcc nvfortran mpicc \
    mpicxx mpic++ mpiCC mpif77 mpif90 mpifort mpiicc mpiicx mpiifort mpiifx";
const SOURCE_ENDINGS: [&str; 9] = [".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".F", ".f90", ".F90"];
/// They may put a program anywhere, or replace one.
const INSTALLERS: &str = "make gmake cmake ninja meson wmake configure pip pip3 uv conda mamba micromamba spack \
    cargo install tar unzip git";
/// With these, they only tell something.
const QUESTIONS: &str = "list freeze show --version rev-parse log status diff describe branch";
/// They may put files on other hosts.
const SPREADERS: &str = "scp rsync sbcast pdcp pdsh clush ssh";

pub(super) fn is_reporter(name: &str) -> bool {
    is_among(REPORTERS, name)
}

pub(super) fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

fn parent_of(path: &Word) -> Option<Word> {
    Some(path.part(path.trim_end_matches('/').rsplit_once('/')?.0)).filter(|parent| !parent.is_empty())
}

impl Shell<'_> {
    /// None unless it is a tool that starts no job, and whose changes we know.
    pub(super) fn run_plain_tool(&mut self, words: &[Word]) -> Option<Status> {
        let (options, operands): (Vec<&Word>, Vec<&Word>) = words[1..].iter().partition(|it| it.starts_with('-'));
        let has = |letter: char, long: &str| {
            options.iter().any(|it| if it.starts_with("--") { it.starts_with(long) } else { it.contains(letter) })
        };
        let status = match file_name(&words[0]) {
            "mkdir" => {
                self.make_folders(&operands[usize::from(options.iter().any(|it| *it == "-m"))..], has('p', "--par"))
            }
            "touch" | "tee" => {
                for path in operands {
                    if file_name(&words[0]) == "tee" || self.has_file("-e", path) != Some(true) {
                        self.make(path, Made::File(Word::unknown()));
                    }
                }
                Status::LikelySuccess
            }
            "rm" | "rmdir" => {
                operands.iter().for_each(|path| self.make(path, Made::Removed));
                Status::LikelySuccess
            }
            name @ ("cp" | "mv" | "ln") if !has('t', "--target") => self.copy(name, &operands, has('s', "--symbolic")),
            "mktemp" => self.make_temporary(has('d', "--directory"), words.len() - 1 == usize::from(has('d', "--dir"))),
            "chmod" => {
                operands.iter().skip(1).for_each(|path| self.files.note_chmod(path, &self.at));
                Status::LikelySuccess
            }
            name if is_among(COMPILERS, name) => self.compile(words),
            "clustercheck"
                if !command::is_guarded(words)
                    && !has('\0', "--write-hostfile")
                    && words.get(1).is_none_or(|it| it != "place") =>
            {
                Status::LikelySuccess
            }
            "env" | "numactl" if !operands.is_empty() => return None,
            name if is_among(REPORTERS, name) => {
                // These have a language of their own, or an option for their output.
                let may_write = match name {
                    "awk" => {
                        words.iter().any(|word| word.contains(['>', '|']) || word.contains("system") || word == "-f")
                    }
                    "sed" => has('i', "--in") || operands.iter().any(|word| word.contains("w ")),
                    "sort" => has('o', "--o"),
                    "uniq" => operands.len() > 1,
                    _ => false,
                };
                if may_write && name == "awk" && !words.iter().any(|word| word == "-i" || word == "-v") {
                    // It only reads its operands.
                    self.allow_for_program(&words[..words.len().min(2)], Use::Data);
                } else if may_write {
                    self.allow_for_program(words, Use::Data);
                }
                Status::LikelySuccess
            }
            _ => return None,
        };
        Some(status)
    }

    /// For any other program.
    pub(super) fn allow_for_unknown(&mut self, words: &[Word]) {
        let holds = |names: &str| words.iter().any(|word| is_among(names, file_name(word)));
        let is_launch = command::is_launch(words);
        let copies = holds(SPREADERS) || (is_launch && (holds("cp mkdir tar") || words.iter().any(|it| is_shell(it))));
        self.files.are_spread |= copies;
        let is_script = !is_launch && (is_shell(&words[0]) || words[0].ends_with(".sh"));
        if (holds(INSTALLERS) && !holds(QUESTIONS)) || holds(COMPILERS) || holds("setup.py") || is_script {
            self.allow_for_program(words, Use::Installed);
        } else if !is_launch || copies || words.iter().any(|word| word.ends_with(".sh")) {
            self.allow_for_program(words, Use::Program);
        } else if words.last().is_some_and(|program| program != "hostname") {
            self.files.allow_for(Use::Data, &self.at);
        }
    }

    fn allow_for_program(&mut self, words: &[Word], kind: Use) {
        words[1..].iter().for_each(|word| self.files.note_named(word, &self.at));
        self.files.allow_for(kind, &self.at);
    }

    /// Why this path cannot be made, if that is certain.
    pub(super) fn obstacle_to(&self, path: &Word) -> Option<MistakeKind> {
        let folder = parent_of(path).unwrap_or(if path.starts_with('/') { "/" } else { "." }.into());
        match self.presence(&folder) {
            Presence::Absent => Some(MistakeKind::NoOutputFolder(folder.to_string())),
            _ => self.is_barred(path).then(|| MistakeKind::Unwritable(path.to_string())),
        }
    }

    fn is_barred(&self, path: &Word) -> bool {
        let (located, home) = (self.place(path), self.value("HOME"));
        let is_as_here = || self.start.place.lacks_too(&located, &[self.start.directory, &home], self.system);
        let is_untouched = located.is_known() && self.files.maker_of(&located, Use::Program).is_none();
        is_untouched
            && self.files.made_by(&located).is_none()
            && !self.system.may_create(Path::new(located.as_str()))
            && is_as_here()
    }

    fn make_folders(&mut self, paths: &[&Word], with_parents: bool) -> Status {
        let mut status = Status::Success;
        for &path in paths {
            let obstacle = match self.has_file("-d", path) {
                Some(true) if with_parents => continue,
                Some(true) => Some(MistakeKind::FolderExists(path.to_string())),
                _ if with_parents => self.is_barred(path).then(|| MistakeKind::Unwritable(path.to_string())),
                _ => self.obstacle_to(path),
            };
            if let Some(obstacle) = obstacle {
                status = self.fail(obstacle);
                continue;
            }
            let new = std::iter::successors(Some(self.place(path)), parent_of);
            for folder in Vec::from_iter(new.take_while(|folder| self.has_file("-d", folder) != Some(true))) {
                // Where the nodes may have it already, it may hold anything.
                let is_new = self.presence(&folder) == Presence::Absent || !folder.is_known();
                self.make(&folder, if is_new { Made::Folder } else { Made::Anything });
            }
        }
        if status == Status::Failure { status } else { Status::LikelySuccess }
    }

    fn make_temporary(&mut self, is_folder: bool, is_plain: bool) -> Status {
        let base = Some(self.value("TMPDIR")).filter(|it| !it.is_empty()).unwrap_or("/tmp".into());
        let name = Word::example(format!("tmp.{}", self.commands_left));
        let path = if is_plain { Word::join(&[base, name], "/") } else { Word::unknown() };
        self.make(&path, if is_folder { Made::Folder } else { Made::File(Word::default()) });
        self.print(&Word::join(&[path, Word::default()], "\n"));
        Status::Success
    }

    fn copy(&mut self, tool: &str, operands: &[&Word], is_symbolic: bool) -> Status {
        let (target, sources) = match operands {
            [_] if tool == "ln" => (&Word::from("."), operands),
            [sources @ .., target] => (*target, sources),
            [] => return Status::Unknown,
        };
        let is_folder = self.has_file("-d", target).or((sources.len() > 1 || target.ends_with('/')).then_some(true));
        let mut status = Status::LikelySuccess;
        for &source in sources {
            let name = source.part(file_name(source.trim_end_matches('/')));
            let copy = if is_folder == Some(false) { target.clone() } else { Word::join([target, &name], "/") };
            // A link's path counts from the link's own folder.
            let is_relative_link = is_symbolic && !source.starts_with('/');
            let original =
                parent_of(&copy).filter(|_| is_relative_link).map_or(source.clone(), |it| super::place(&it, source));
            let made = match self.presence(&original) {
                Presence::Absent if !is_symbolic => {
                    status = self.fail(MistakeKind::NoFile(self.absent(source)));
                    continue;
                }
                _ if let Some(obstacle) = self.obstacle_to(&copy) => return self.fail(obstacle),
                Presence::Real(real) if name != *"." && self.files.changer_of(&real).is_none() => Made::Copy(real),
                Presence::Made(made @ Made::File(_)) => made,
                _ => Made::Anything,
            };
            let is_exact = is_folder.is_some()
                && name.has_shape()
                && !(made != Made::Anything && self.has_file("-d", &copy) == Some(true));
            self.make(
                if name.has_shape() && is_folder.is_some() { &copy } else { target },
                if is_exact { made } else { Made::Anything },
            );
            if tool == "mv" {
                self.make(source, Made::Removed);
            }
        }
        status
    }

    fn compile(&mut self, words: &[Word]) -> Status {
        let sources = Vec::from_iter(words.iter().filter(|word| SOURCE_ENDINGS.iter().any(|it| word.ends_with(it))));
        if let Some(source) = sources.iter().find(|source| self.presence(source) == Presence::Absent) {
            return self.fail(MistakeKind::NoFile(self.absent(source)));
        }
        match words.windows(2).find(|pair| pair[0] == *"-o") {
            _ if !words.iter().all(Word::has_shape) => self.files.allow_for(Use::Program, &self.at),
            Some([_, output]) => self.make(output, Made::File(Word::unknown())),
            _ if words[1..].iter().any(|word| !word.starts_with('-')) => {
                self.make(&"a.out".into(), Made::Anything);
                self.files.allow_for(Use::Data, &self.at);
            }
            _ => {}
        }
        Status::LikelySuccess
    }
}

//! The shell's own commands, and the few tools whose output a script needs to find itself.

use std::path::Path;

use brush_parser::ast::CommandPrefixOrSuffixItem as Item;

use super::{Flow, Jump, Shell, Status, UNKNOWN, is_known, locate};
use crate::job::INHERITED;

/// Shell functions that change the environment, but not with these first words.
const LOADERS: [&str; 9] = ["module", "ml", "conda", "mamba", "micromamba", "spack", "workon", "deactivate", "use"];
const NOT_LOADING: [&str; 11] =
    ["list", "avail", "show", "spider", "info", "env", "find", "run", "install", "create", "--version"];

impl Shell<'_> {
    /// `export`, `local` and their kind.
    pub(super) fn declare(&mut self, command: &str, items: &[Item]) -> Flow {
        let mut exports = command == "export";
        for item in items {
            match item {
                Item::AssignmentWord(assignment, _) => {
                    if command == "local" {
                        self.shadow(&assignment.name.to_string());
                    }
                    self.assign(assignment, exports)?
                }
                Item::Word(word) if word.value.starts_with('-') => exports |= word.value.contains('x'),
                Item::Word(word) => {
                    for field in self.fields([word])? {
                        let (name, value) =
                            field.split_once('=').map_or((&*field, None), |(name, it)| (name, Some(it)));
                        if !is_known(name) {
                            self.lose_track("which variables this exports is known only when the script runs");
                        } else if let Some(value) = value {
                            self.set(name, vec![value.to_owned()]);
                        }
                        self.state.variables.entry(name.replace(UNKNOWN, "")).or_default().is_exported |= exports;
                    }
                }
                _ => {}
            }
        }
        Ok(Status::Success)
    }

    /// None if it is a program.
    pub(super) fn run_builtin(&mut self, words: &[String]) -> Option<Flow> {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let operands = Vec::from_iter(words.iter().skip(1).copied().filter(|word| !word.starts_with('-')));
        let number = operands.first().map(|it| it.parse::<usize>().ok());
        Some(Ok(match words[..] {
            [] | [":" | "true" | "exec" | "trap" | "wait" | "shopt" | "alias" | "umask" | "hash" | "type", ..] => {
                Status::success(words.first().is_none_or(|it| [":", "true"].contains(it)))
            }
            ["source" | "pushd" | "popd", ..] if self.is_dash => Status::Failure,
            ["false", ..] => Status::Failure,
            // No command's name has a Windows line end in it.
            [name, ..] if name.contains('\r') => Status::Failure,
            ["test", ref test @ ..] | ["[", ref test @ .., "]"] => self.test(test),
            ["exit", ..] if matches!(number, Some(Some(1..))) => {
                return Some(Err(self.failure("the script exits here")));
            }
            ["exit", ..] => return Some(Err(Jump::Exit(None))),
            ["return", ..] => return Some(Err(Jump::Return(Status::of(number.flatten().map(|it| it == 0))))),
            ["break", ..] => return Some(Err(Jump::Break)),
            ["continue", ..] => return Some(Err(Jump::Continue)),
            ["cd" | "pushd", ..] => {
                self.change_directory(words[0] == "pushd", operands.first().copied(), words.contains(&"-"))
            }
            ["popd", ..] => {
                let mut stack = self.state.variables.get("DIRSTACK").map(|it| it.values.clone()).unwrap_or_default();
                self.state.directory = stack.pop().unwrap_or(UNKNOWN.to_string());
                self.set("DIRSTACK", stack);
                Status::Success
            }
            ["set", ref options @ ..] => self.set_options(options),
            ["shift", ..] if self.state.arguments.iter().all(|it| is_known(it)) => {
                let count = number.flatten().unwrap_or(1).min(self.state.arguments.len() - 1);
                self.state.arguments.drain(1..=count);
                Status::Success
            }
            ["shift", ..] => Status::Unknown,
            ["unset", ..] => {
                operands.iter().for_each(|name| _ = self.state.variables.remove(*name));
                Status::Success
            }
            ["read" | "mapfile" | "readarray" | "getopts" | "let", ..] | ["printf", "-v", ..] => {
                operands.iter().chain(&["OPTARG", "OPTIND"]).for_each(|word| self.forget_variables_in(word));
                Status::Unknown
            }
            ["source" | ".", path, ref arguments @ ..] => return Some(self.source_file(path, arguments)),
            ["eval", ref rest @ ..] if rest.iter().all(|it| is_known(it)) => {
                return Some(self.run_fragment(&rest.join(" ")));
            }
            ["eval", ..] => self.run_unseen("what this `eval` does is known only when the script runs"),
            // Only a limit that is lowered far can stop MPI.
            ["ulimit", ..] if words.contains(&"-c") || operands.iter().all(|it| is_ample(it, &words)) => {
                Status::LikelySuccess
            }
            ["ulimit", ..] => self.lose_track("the checks were not made under this limit"),
            [name, ..] if LOADERS.contains(&name) && !words.get(1).is_some_and(|it| NOT_LOADING.contains(it)) => {
                self.lose_track(format!("what `{name}` does to the environment is known only when the script runs"))
            }
            _ => return self.print(&words, &operands).map(Ok),
        }))
    }

    fn print(&mut self, words: &[&str], operands: &[&str]) -> Option<Status> {
        let line = match (words, operands) {
            (["echo", rest @ ..], _) if rest.len() == operands.len() => rest.join(" "),
            (["pwd", ..], []) => self.state.directory.clone(),
            (["dirname", ..], [path]) if is_known(path) => match Path::new(path).parent()?.to_str()? {
                "" => ".".to_owned(),
                parent => parent.to_owned(),
            },
            (["basename", ..], [path]) if is_known(path) => Path::new(path).file_name()?.to_str()?.to_owned(),
            (["realpath", ..] | ["readlink", "-f", ..], [path]) => {
                self.system.real_path(Path::new(&locate(&self.state.directory, path)))?.to_str()?.to_owned()
            }
            (["which", _] | ["command", "-v", _], [name]) if self.state.doubts.is_empty() => {
                let path = Some(self.value("PATH")).filter(|it| is_known(it) && !it.contains(INHERITED))?;
                self.system.which(name, Some(&path))?.to_str()?.to_owned()
            }
            (["command", "-v", ..], _) => UNKNOWN.to_string(),
            _ => return None,
        };
        self.output += &(line.clone() + "\n");
        Some(Status::success(is_known(&line)))
    }

    fn change_directory(&mut self, is_pushed: bool, path: Option<&str>, goes_back: bool) -> Status {
        let path = path.map_or_else(|| self.value(if goes_back { "OLDPWD" } else { "HOME" }), str::to_owned);
        let exists = self.has_file("-d", if path.is_empty() { "." } else { &path });
        if exists == Some(false) {
            return Status::Failure;
        }
        let next = locate(&self.state.directory, &path);
        let earlier = std::mem::replace(&mut self.state.directory, next);
        if is_pushed {
            let stack = self.state.variables.get("DIRSTACK").map(|it| it.values.clone()).unwrap_or_default();
            self.set("DIRSTACK", [stack, vec![earlier.clone()]].concat());
        }
        self.set("OLDPWD", vec![earlier]);
        Status::success(exists.is_some())
    }

    pub(super) fn set_options(&mut self, options: &[&str]) -> Status {
        let mut options = options.iter().copied().peekable();
        while let Some(word) = options.next_if(|word| word.starts_with(['-', '+']) && *word != "--") {
            let long = if word.ends_with('o') { options.next().unwrap_or_default() } else { "" };
            let (is_on, has) = (word.starts_with('-'), |letter, name| word.contains(letter) || long == name);
            if has('e', "errexit") {
                self.state.exits_on_failure = is_on;
            }
            if has('u', "nounset") {
                self.state.refuses_unset = is_on;
            }
            if long == "pipefail" {
                self.state.has_pipefail = is_on;
                self.need_bash();
            }
            if has('a', "allexport") && is_on {
                self.lose_track("`set -a` is not followed");
            }
        }
        if options.next_if_eq(&"--").is_some() || options.peek().is_some() {
            self.state.arguments.splice(1.., options.map(str::to_owned));
        }
        Status::Success
    }

    fn source_file(&mut self, path: &str, arguments: &[&str]) -> Flow {
        let located = locate(&self.state.directory, path);
        if let Some(root) = located.strip_suffix("/bin/activate")
            && self.system.exists(&Path::new(root).join("pyvenv.cfg"))
        {
            for (name, value) in
                [("PATH", format!("{root}/bin:{}", self.value("PATH"))), ("VIRTUAL_ENV", root.to_owned())]
            {
                self.set(name, vec![value]);
                self.state.variables.entry(name.to_owned()).and_modify(|it| it.is_exported = true);
            }
            self.state.variables.remove("PYTHONHOME");
            return Ok(Status::Success);
        }
        match (self.has_file("-f", path), self.system.read(Path::new(&located))) {
            (Some(true), Ok(text)) => {
                let given = Vec::from_iter(arguments.iter().map(|it| (*it).to_owned()));
                let given = if given.is_empty() { self.state.arguments[1..].to_vec() } else { given };
                self.with_arguments(&given, |shell| shell.run_file(&located, &text))
            }
            // A bare name is also sought on PATH.
            (Some(false), _) if path.contains('/') && !self.system.is_stream(Path::new(&located)) => {
                Ok(Status::Failure)
            }
            _ => Ok(self.run_unseen("the file that is read in here is known only when the script runs")),
        }
    }
}

fn is_ample(limit: &str, words: &[&str]) -> bool {
    limit == "unlimited" || (words.contains(&"-n") && limit.parse::<u64>().is_ok_and(|files| files >= 1024))
}

impl Status {
    fn success(is_certain: bool) -> Self {
        if is_certain { Self::Success } else { Self::LikelySuccess }
    }
}

//! The shell's own commands.

use brush_parser::ast::CommandPrefixOrSuffixItem as Item;

use super::effects::is_among;
use super::{Flow, Jump, Shell, Status};
use crate::job::{MistakeKind, Word};

/// They change nothing that a launch depends on.
const INERT: &str =
    "trap wait alias unalias umask hash type jobs disown dirs times complete compgen bind history kill enable help";
const OTHERS: &str = ": . [ break builtin cd command continue declare echo eval exec exit export false getopts let \
    local mapfile popd printf pushd pwd read readarray readonly return set shift shopt source test time \
    true typeset ulimit unset";

pub(super) fn is_builtin(name: &str) -> bool {
    is_among(INERT, name) || is_among(OTHERS, name)
}

impl Shell<'_> {
    /// `export`, `local` and their kind.
    pub(super) fn declare(&mut self, command: &str, items: &[Item]) -> Flow {
        let (mut options, mut status) = (String::new(), Status::Success);
        for item in items {
            let exports = (command == "export" && !options.contains('n')) || options.contains('x');
            match item {
                Item::Word(word) if word.value.starts_with('-') => options += &word.value,
                _ if options.contains(['f', 'F', 'p']) => return Ok(Status::Unknown),
                Item::AssignmentWord(assignment, _) => {
                    if command == "local" {
                        self.shadow(&assignment.name.to_string());
                    }
                    self.assign(assignment, exports)?;
                    // We follow neither names for indices, nor references, nor values that are worked out as
                    // they are set.
                    if command != "export" && options.contains(['A', 'n', 'i', 'l', 'u']) {
                        self.set(&assignment.name.to_string(), vec![Word::unknown()]);
                    }
                }
                Item::Word(word) => {
                    for field in self.fields([word])? {
                        let (name, value) =
                            field.split_once('=').map_or((&*field, None), |(name, it)| (name, Some(it)));
                        if !field.part(name).is_known() {
                            self.lose_track("which variables this exports is known only when the script runs");
                            continue;
                        } else if name.is_empty() {
                            return Ok(self.fail(MistakeKind::SpacedAssignment));
                        } else if !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                            status = Status::Failure;
                            continue;
                        } else if command == "local" {
                            self.shadow(name);
                            self.unset(name);
                        }
                        let value = value.map(|it| field.part(it)).or(options.contains('A').then(Word::unknown));
                        value.into_iter().for_each(|value| self.set(name, vec![value]));
                        if exports || command == "export" {
                            self.mark_exported(name, exports);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(status)
    }

    /// None if it is a program.
    pub(super) fn run_builtin(&mut self, words: &[Word]) -> Option<Flow> {
        let (name, arguments) = (words[0].known()?, &words[1..]);
        let operands = Vec::from_iter(arguments.iter().filter(|word| !word.starts_with('-')));
        let number = operands.first().map(|it| it.known().and_then(|it| it.parse::<usize>().ok()));
        let loops = number.flatten().unwrap_or(1).saturating_sub(1);
        let status = number.map_or(self.last_status, |number| Status::of(number.map(|it| it == 0)));
        Some(Ok(match (name, arguments) {
            (":" | "true", _) | ("exec", []) => Status::Success,
            ("source" | "pushd" | "popd", _) if self.is_dash => {
                self.fail(MistakeKind::NotInitialised { tool: name.to_owned(), file: None })
            }
            ("false", _) => Status::Failure,
            // No command's name has a Windows line end in it.
            _ if name.contains('\r') => Status::Failure,
            ("test", test) => self.test(test),
            ("[", [test @ .., end]) if end == "]" => self.test(test),
            ("[", _) => Status::Unknown,
            ("exit", _) if status == Status::Failure => return Some(Err(self.failure("the script exits here"))),
            ("exit", _) => return Some(Err(Jump::Exit(None))),
            ("return", _) => return Some(Err(Jump::Return(status))),
            ("break", _) => return Some(Err(Jump::Break(loops))),
            ("continue", _) => return Some(Err(Jump::Continue(loops))),
            ("cd" | "pushd", _) => {
                let goes_back = arguments.iter().any(|word| word == "-");
                let path = operands
                    .first()
                    .map_or_else(|| self.value(if goes_back { "OLDPWD" } else { "HOME" }), |&it| it.clone());
                self.change_directory(name == "pushd", &path)
            }
            ("popd", _) => {
                let mut stack = self.own_values("DIRSTACK").unwrap_or_default();
                let Some(directory) = stack.pop() else { return Some(Ok(Status::Failure)) };
                self.state.directory = directory;
                self.set("DIRSTACK", stack);
                Status::Success
            }
            ("set", options) => self.set_options(options),
            ("shopt", _) => {
                self.state.has_other_globs |= operands.iter().any(|it| it.contains("glob") && *it != "extglob");
                Status::LikelySuccess
            }
            ("shift", _) if self.state.arguments[1..].iter().all(Word::has_shape) => {
                let count = number.flatten().unwrap_or(1);
                let fits = count < self.state.arguments.len();
                self.state.arguments.drain(1..=if fits { count } else { 0 });
                Status::of(Some(fits))
            }
            ("shift", _) => Status::Unknown,
            ("unset", _) => {
                for name in operands {
                    if arguments[0] == *"-f" {
                        self.state.functions.remove(name.as_str());
                    } else {
                        self.unset(name);
                    }
                }
                Status::Success
            }
            ("let", _) => {
                let last = arguments.iter().map(|word| self.calculate_text(word)).fold(Word::unknown(), |_, it| it);
                Status::of(last.known().map(|value| value != "0"))
            }
            ("getopts", [_, variable]) => {
                if self.state.arguments.get(1).is_none_or(|it| it.is_known() && !it.starts_with('-')) {
                    self.set("OPTIND", vec!["1".into()]);
                    return Some(Ok(Status::Failure));
                }
                [variable, "OPTARG", "OPTIND"].into_iter().for_each(|name| self.set(name, vec![Word::unknown()]));
                Status::Unknown
            }
            ("source" | ".", [path, arguments @ ..]) => return Some(self.source_file(path, arguments)),
            ("eval", _) if arguments.iter().all(Word::is_known) => {
                return Some(self.run_fragment(&Word::join(arguments, " ")));
            }
            ("eval", _) if arguments.iter().all(Word::has_shape) => {
                return Some(self.run_example(&Word::join(arguments, " ")));
            }
            ("eval", _) => self.run_unseen("what this `eval` does is known only when the script runs"),
            ("ulimit", _) if may_stop_mpi(arguments) => self.lose_track("the checks were not made under this limit"),
            ("ulimit", _) => Status::LikelySuccess,
            _ => {
                return self.run_text_builtin(words).or(is_among(INERT, name).then_some(Status::LikelySuccess)).map(Ok);
            }
        }))
    }

    /// Code that holds an example is followed as it stands, but a file that it lacks may be the example's fault.
    fn run_example(&mut self, code: &Word) -> Flow {
        let mistakes = self.reading.mistakes.len();
        let flow = self.run_fragment(code);
        self.reading.mistakes.truncate(mistakes);
        flow.map(|_| Status::LikelySuccess)
    }

    fn change_directory(&mut self, is_pushed: bool, path: &Word) -> Status {
        let exists = if path.is_empty() { Some(true) } else { self.has_file("-d", path) };
        if exists == Some(false) {
            return self.fail(MistakeKind::NoFolder(self.absent(path)));
        }
        let next = self.place(path);
        let earlier = std::mem::replace(&mut self.state.directory, next);
        if is_pushed {
            self.set("DIRSTACK", [self.own_values("DIRSTACK").unwrap_or_default(), vec![earlier.clone()]].concat());
        }
        self.set("OLDPWD", vec![earlier]);
        if exists.is_some() { Status::Success } else { Status::LikelySuccess }
    }

    pub(super) fn set_options(&mut self, options: &[Word]) -> Status {
        let mut options = options.iter().peekable();
        while let Some(word) = options.next_if(|word| word.starts_with(['-', '+']) && *word != "--") {
            let long = if word.ends_with('o') { options.next().map_or("", Word::as_str) } else { "" };
            let (is_on, state) = (word.starts_with('-'), &mut self.state);
            for (letter, name, option) in [
                ('e', "errexit", &mut state.exits_on_failure),
                ('u', "nounset", &mut state.refuses_unset),
                ('a', "allexport", &mut state.exports_all),
                ('f', "noglob", &mut state.has_other_globs),
                (' ', "pipefail", &mut state.has_pipefail),
            ] {
                if word.contains(letter) || long == name {
                    *option = is_on;
                }
            }
            if long == "pipefail" {
                self.need_bash();
            }
        }
        if options.next_if(|word| *word == "--").is_some() || options.peek().is_some() {
            self.state.arguments.splice(1.., options.cloned());
        }
        Status::Success
    }
}

/// Only a limit that is lowered far can do so.
fn may_stop_mpi(arguments: &[Word]) -> bool {
    let has = |letter: char| arguments.iter().any(|word| word.starts_with('-') && word.contains(letter));
    let least = if has('n') || has('u') {
        1024
    } else if has('s') {
        8192
    } else {
        4 << 20
    };
    let is_low = |limit: &Word| {
        !["unlimited", "hard"].contains(&limit.as_str()) && !limit.parse::<u64>().is_ok_and(|it| it >= least)
    };
    !has('c') && arguments.iter().filter(|word| !word.starts_with('-')).any(is_low)
}

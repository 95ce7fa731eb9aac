//! Start-up files, `source`, and the tools that set a job's environment up. A tool is asked for the shell code that it
//! would have the shell run, and that code is followed like any other.

use std::path::{Path, PathBuf};

use super::effects::is_among;
use super::files::{Made, Presence};
use super::{Flow, Function, Jump, Place, Shell, Status};
use crate::base::process::{Ending, Output};
use crate::base::text::{nearest, shorten};
use crate::job::{Absent, MistakeKind, Word};
use crate::launch::line::command::file_name;
use crate::launch::system::{Call, Program, SetUp};

/// Each tool's function, and words of which its maker's definition holds one.
const TOOLS: [(&str, &[&str]); 6] = [
    ("module", &["LMOD_CMD", "modulecmd", "_module_raw", "MODULES_CMD"]),
    ("ml", &["LMOD_DIR", "ml_cmd", "module ml"]),
    ("conda", &["__conda_", "CONDA_EXE"]),
    ("mamba", &["__mamba_", "__conda_"]),
    ("micromamba", &["__mamba_", "MAMBA_EXE"]),
    ("spack", &["_spack_shell_wrapper"]),
];
/// The commands of `module` that change the environment, and no file.
const CHANGING: &str = "load add try-load try-add load-any unload rm del remove swap sw switch purge use unuse reset \
    restore refresh reload update is-loaded is-avail";
const REPORTING: &str = "list li avail av show display spider whatis help keyword overview save";

pub(super) fn is_tools_own(name: &str, definition: &str) -> bool {
    TOOLS.iter().any(|(tool, marks)| *tool == name && marks.iter().any(|mark| definition.contains(mark)))
}

/// The gist of a tool's complaint.
fn complaint(output: &Output) -> String {
    let mut paragraphs = output.stderr.trim().split("\n\n");
    let words = Vec::from_iter(paragraphs.next().unwrap_or_default().split_whitespace()).join(" ");
    shorten(words.trim_start_matches("Lmod has detected the following error: "), 300)
}

impl Shell<'_> {
    /// What bash does before the script's first line.
    pub(super) fn start_up(&mut self, is_login: bool) {
        let inherited = self.start.exported.iter().filter(|_| !self.is_dash);
        for (variable, definition) in inherited {
            let Some(name) = variable.strip_prefix("BASH_FUNC_").map(|it| it.trim_end_matches(['%', '(', ')'])) else {
                continue;
            };
            let function = if is_tools_own(name, definition) { Function::OfTool } else { Function::Unseen };
            self.state.functions.insert(name.to_owned(), function);
        }
        let home = self.value("HOME");
        let own =
            [".bash_profile", ".bash_login", ".profile"].map(|name| Word::join(&[home.clone(), name.into()], "/"));
        let own = own.into_iter().find(|path| matches!(self.presence(path), Presence::Real(_)));
        let mut files = Vec::from_iter(["/etc/profile".into()].into_iter().chain(own).filter(|_| is_login));
        // Lmod and Environment Modules name their own set-up there, which only defines what we may have already.
        let is_needed = |file: &Word| !(file.contains("/init/") && self.state.functions.contains_key("module"));
        files.extend(self.own_values("BASH_ENV").into_iter().flatten().filter(|it| !self.is_dash && is_needed(it)));
        for file in files {
            let _ = self.as_set_up(|shell| shell.source_file(&file, &[]));
        }
    }

    /// Nothing that fails in it is a mistake of the script's, and none of its commands is the job.
    fn as_set_up(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let (was_in_set_up, was_tested) = (self.is_in_set_up, self.is_tested);
        let (commands, files) = (self.reading.commands.len(), self.files.clone());
        (self.is_in_set_up, self.is_tested) = (true, true);
        let flow = run(self);
        (self.is_in_set_up, self.is_tested, self.files, self.cause) = (was_in_set_up, was_tested, files, None);
        self.reading.commands.truncate(commands);
        flow
    }

    pub(super) fn source_file(&mut self, name: &Word, arguments: &[Word]) -> Flow {
        let on_path = || {
            let folders = self.value_here("PATH");
            let mut paths = folders.split(':').map(|folder| Word::join([&folders.part(folder), name], "/"));
            paths.find(|path| self.has_file("-f", path) == Some(true))
        };
        let path = if name.contains('/') { name.clone() } else { on_path().unwrap_or(name.clone()) };
        let located = self.place(&path);
        let text = match self.presence(&path) {
            Presence::Absent if self.is_dash => {
                self.fail(MistakeKind::NoFile(self.absent(name)));
                return Err(self.failure(""));
            }
            Presence::Absent if self.state.doubts.is_empty() => {
                return Ok(self.fail(MistakeKind::NoFile(self.absent(name))));
            }
            Presence::Real(real) if self.files.changer_of(&real).is_none() => {
                if let Some(status) = self.activate_venv(&real).or_else(|| self.run_set_up_file(&real, arguments)) {
                    return Ok(status);
                }
                self.system.read(Path::new(&real)).ok()
            }
            Presence::Made(Made::File(text)) => text.known().map(str::to_owned),
            _ => None,
        };
        let Some(text) = text else {
            return Ok(self.run_unseen("the file that is read in here is known only when the script runs"));
        };
        let run = |shell: &mut Self| match shell.run_file(&located, &text) {
            Err(Jump::Return(status)) => Ok(status),
            flow => flow,
        };
        let run =
            |shell: &mut Self| if arguments.is_empty() { run(shell) } else { shell.with_arguments(arguments, run) };
        let is_start_up = [".bashrc", ".bash_profile", ".profile"].contains(&file_name(&located));
        if is_start_up { self.as_set_up(run).map(|_| Status::LikelySuccess) } else { run(self) }
    }

    fn activate_venv(&mut self, path: &str) -> Option<Status> {
        let root = path
            .strip_suffix("/bin/activate")
            .filter(|root| self.system.exists(&Path::new(root).join("pyvenv.cfg")))?;
        self.export("PATH", Word::join(&[format!("{root}/bin").into(), self.value("PATH")], ":"));
        self.export("VIRTUAL_ENV", root.into());
        self.unset("PYTHONHOME");
        Some(Status::Success)
    }

    /// None if it is not an installation's own, and so may only be read.
    fn run_set_up_file(&mut self, path: &str, arguments: &[Word]) -> Option<Status> {
        // A conda's own files only define its function, or call that.
        let is_condas = ["conda.sh", "mamba.sh", "activate"].contains(&file_name(path));
        if is_condas || !arguments.iter().all(Word::has_shape) || !self.state.doubts.is_empty() {
            return None;
        }
        let before = self.environment_here();
        let SetUp { exported, others, functions, succeeded } =
            self.system.set_up(Path::new(path), &Word::texts(arguments), &before)?;
        before.keys().filter(|name| !exported.contains_key(*name)).for_each(|name| self.unset(name));
        for (name, value) in exported.into_iter().filter(|(name, value)| before.get(name) != Some(value)) {
            self.export(&name, value.into());
        }
        others.into_iter().for_each(|(name, value)| self.set(&name, vec![value.into()]));
        for name in functions {
            let function =
                if TOOLS.iter().any(|(tool, _)| *tool == name) { Function::OfTool } else { Function::Unseen };
            self.state.functions.insert(name, function);
        }
        Some(if succeeded { Status::Success } else { Status::Unknown })
    }

    /// None unless it is a tool's command that changes the environment, or that prints the code to do so.
    pub(super) fn run_tool(&mut self, words: &[Word]) -> Option<Flow> {
        let (name, arguments) = (file_name(&words[0]), &words[1..]);
        let has_function = matches!(self.state.functions.get(words[0].as_str()), Some(Function::OfTool));
        let action = arguments.iter().find(|word| !word.starts_with('-')).map_or("", Word::as_str);
        match (name, action) {
            ("module" | "ml", _) if is_among(REPORTING, action) || arguments.is_empty() => {
                Some(Ok(Status::LikelySuccess))
            }
            ("module" | "ml", _) if has_function => Some(self.run_module(name, arguments)),
            ("conda" | "mamba" | "micromamba", "activate" | "deactivate") if has_function => {
                Some(self.activate(name, arguments))
            }
            ("spack", "load" | "unload" | "env") if has_function => Some(self.run_spack(arguments)),
            ("conda" | "mamba" | "micromamba", "shell" | "shell.bash" | "shell.posix" | "info")
            | ("spack", "location")
                if self.output.is_some() =>
            {
                let is_harmless = |word: &Word| !["init", "deinit", "reinit"].contains(&word.as_str());
                let tool = self.find_tool(&words[0]).filter(|_| arguments.iter().all(is_harmless))?;
                let output = self.ask_tool(&tool, arguments).filter(Output::succeeded)?;
                self.print(&output.stdout.into());
                Some(Ok(Status::Success))
            }
            ("conda" | "mamba" | "micromamba", "list" | "info" | "env" | "init" | "config" | "") => {
                Some(Ok(Status::LikelySuccess))
            }
            ("module" | "ml", _)
            | ("conda" | "mamba" | "micromamba", "activate" | "deactivate")
            | ("spack", "load") => Some(Ok(self.lack_function(name, action))),
            ("deactivate", _) if self.own_values("VIRTUAL_ENV").is_none() => Some(Ok(Status::LikelySuccess)),
            ("deactivate", _) => {
                let (own, folders) = (format!("{}/bin", self.value("VIRTUAL_ENV")), self.value("PATH"));
                let rest = Vec::from_iter(folders.split(':').filter(|it| *it != own).map(|it| folders.part(it)));
                self.set("PATH", vec![Word::join(&rest, ":")]);
                self.unset("VIRTUAL_ENV");
                Some(Ok(Status::Success))
            }
            _ => None,
        }
    }

    fn cannot_ask(&mut self, tool: &str) -> Status {
        self.lose_track(format!("what `{tool}` does to the environment is known only when the script runs"))
    }

    fn lack_function(&mut self, tool: &str, action: &str) -> Status {
        let program = self.find_tool(&tool.into());
        // A site may have a program of that name, or nodes whose shells start differently.
        let is_sure = match self.start.place {
            Place::Here | Place::OneRank => true,
            Place::Batch { is_on_a_node, .. } => is_on_a_node || program.is_some(),
            Place::AnyRank => false,
        };
        let is_program = tool.starts_with('m') && !tool.contains("mamba") && program.is_some();
        if !is_sure || is_program || !self.state.doubts.is_empty() || !self.start.shell[0].ends_with("sh") {
            return self.cannot_ask(tool);
        }
        let root = program.as_deref().and_then(|path| path.ancestors().nth(2)).map(Path::to_owned);
        let root = root.or_else(|| Some(self.own_values("MODULESHOME")?.pop()?.known()?.into()));
        let files = ["etc/profile.d/conda.sh", "share/spack/setup-env.sh", "init/sh"];
        let file = root.and_then(|root| files.map(|it| root.join(it)).into_iter().find(|it| self.system.exists(it)));
        let tool = if program.is_some() { format!("{tool} {action}") } else { tool.to_owned() };
        self.fail(MistakeKind::NotInitialised { tool, file: file.map(|it| it.to_string_lossy().into_owned()) })
    }

    fn find_tool(&self, word: &Word) -> Option<PathBuf> {
        let in_variable = |name: &str| Some(PathBuf::from(self.own_values(name)?.pop()?.known()?));
        let own = match word.as_str() {
            "conda" => in_variable("CONDA_EXE"),
            "mamba" | "micromamba" => in_variable("MAMBA_EXE"),
            "spack" => in_variable("SPACK_ROOT").map(|root| root.join("bin/spack")),
            _ => None,
        };
        own.or_else(|| self.system.which(word, Some(&self.value_here("PATH"))))
    }

    /// None if it could not be asked.
    fn ask_tool(&self, tool: &Path, arguments: &[Word]) -> Option<Output> {
        if !arguments.iter().all(Word::is_known) || !self.state.doubts.is_empty() {
            return None;
        }
        let directory = self.state.directory.known().filter(|it| self.system.is_directory(Path::new(it)));
        let (arguments, environment) = (Word::texts(arguments), self.environment_here());
        let call = Call {
            program: Program::Tool(tool),
            arguments: &arguments,
            environment: &environment,
            directory: directory.unwrap_or("/"),
            input: "",
        };
        Some(self.system.call(&call)).filter(|output| matches!(output.ending, Ending::Exited(_)))
    }

    /// Follows the code that a tool has printed.
    fn obey(&mut self, tool: &str, output: Option<Output>) -> Flow {
        let Some(output) = output else { return Ok(self.cannot_ask(tool)) };
        // Environment Modules leaves the status to its code.
        let status = self.as_set_up(|shell| shell.run_fragment(&output.stdout))?;
        let ends_in_failure = status == Status::Failure
            && ["false", "test 0 = 1;"].iter().any(|it| output.stdout.trim_end().ends_with(it));
        if output.succeeded() && !ends_in_failure {
            return Ok(Status::Success);
        }
        // The script may have installed what is missing.
        if self.files.maker_of_any(super::files::Use::Installed).is_some() || self.start.place == Place::AnyRank {
            return Ok(self.cannot_ask(tool));
        }
        Ok(self.fail(MistakeKind::SetUpFails { tool: tool.to_owned(), said: complaint(&output) }))
    }

    fn run_module(&mut self, name: &str, arguments: &[Word]) -> Flow {
        let Some(action) = arguments.iter().find(|word| !word.starts_with("--")) else {
            return Ok(Status::LikelySuccess);
        };
        if name == "ml" && !is_among(CHANGING, action) {
            let (unloaded, loaded): (Vec<Word>, Vec<Word>) =
                arguments.iter().cloned().partition(|it| it.starts_with('-') && !it.starts_with("--"));
            for module in unloaded {
                self.run_module("module", &["unload".into(), module.part(&module[1..])])?;
            }
            return if loaded.is_empty() {
                Ok(Status::Success)
            } else {
                self.run_module("module", &[vec!["load".into()], loaded].concat())
            };
        }
        let variable = |name: &str| self.own_values(name)?.pop()?.known().map(PathBuf::from);
        let tool =
            variable("LMOD_CMD").or_else(|| variable("MODULES_CMD")).or_else(|| self.find_tool(&"modulecmd".into()));
        let Some(tool) = tool else { return Ok(self.cannot_ask(name)) };
        let ask = |shell: &Self, arguments: &[Word]| shell.ask_tool(&tool, &[&["sh".into()], arguments].concat());
        let available = |shell: &Self, like: &str| {
            let listing = ask(shell, &Word::all(&["--terse", "avail"])).map(|it| it.stderr).unwrap_or_default();
            let full =
                listing.lines().filter(|it| !it.ends_with([':', '/'])).filter_map(|it| it.split([' ', '(']).next());
            let names = full.map(|it| if like.contains('/') { it } else { it.split('/').next().unwrap_or(it) });
            Vec::from_iter(names.map(str::to_owned))
        };
        // A command that we do not know may write files, so it is not run.
        if !arguments.iter().any(|word| is_among(CHANGING, word)) {
            let verbs = CHANGING.split_whitespace();
            let is_shortened = verbs.clone().any(|verb| verb.starts_with(action.as_str()));
            let said = match nearest(action, verbs.filter(|verb| verb.len() > 3)) {
                _ if is_shortened || !action.is_known() || action.contains('-') && !action.contains('/') => None,
                _ if action.contains('/') || available(self, action).iter().any(|it| action == it.as_str()) => {
                    Some(format!("`{action}` is none of its commands. Write `module load {action}`"))
                }
                near => near.map(|verb| format!("`{action}` is none of its commands. Did you mean `{verb}`?")),
            };
            return Ok(match said {
                Some(said) => self.fail(MistakeKind::SetUpFails { tool: name.to_owned(), said }),
                None => self.cannot_ask(name),
            });
        }
        let output = ask(self, arguments);
        if let Some(output) = output.as_ref().filter(|_| action.starts_with("is-")) {
            return Ok(Status::of(Some(
                output.succeeded() && !output.stdout.contains("false") && !output.stdout.contains("0 = 1"),
            )));
        }
        let status = self.obey("module", output)?;
        let said = match self.cause.as_ref().map(|it| &it.kind) {
            Some(MistakeKind::SetUpFails { said, .. }) if status == Status::Failure => said.clone(),
            _ => return Ok(status),
        };
        let is_unknown = said.contains("are unknown") || said.contains("Unable to locate a modulefile");
        let is_named =
            |module: &&Word| ['"', '\''].iter().any(|quote| said.contains(&format!("{quote}{module}{quote}")));
        if let Some(module) = arguments.iter().find(is_named).filter(|_| is_unknown) {
            let names = available(self, module);
            self.fail(MistakeKind::NoModule(Absent::among(module, names.iter().map(String::as_str))));
        }
        Ok(status)
    }

    fn activate(&mut self, name: &str, arguments: &[Word]) -> Flow {
        // Before its release 2, mamba left this to conda.
        let is_mambas = name == "micromamba" || (name == "mamba" && self.own_values("MAMBA_EXE").is_some());
        let (tool, words) = match is_mambas {
            true => (name, [&["shell".into()], arguments, &Word::all(&["--shell", "bash"])].concat()),
            false => ("conda", [&["shell.posix".into()], arguments].concat()),
        };
        let tool = self.find_tool(&tool.into());
        let ask = |shell: &Self, words: &[Word]| shell.ask_tool(tool.as_ref()?, words);
        let mut output = ask(self, &words);
        if let Some(output) = output.as_mut().filter(|it| it.stderr.contains("EnvironmentNameNotFound")) {
            let listing = ask(self, &Word::all(&["info", "--envs"])).map(|it| it.stdout).unwrap_or_default();
            let names = listing.lines().filter(|it| !it.starts_with(['#', ' '])).filter_map(|it| it.split(' ').next());
            let first_line = output.stderr.trim().lines().next().unwrap_or_default();
            if let Some(near) = arguments.last().and_then(|environment| nearest(environment, names)) {
                output.stderr = format!("{first_line}. Did you mean `{near}`?");
            }
        }
        self.obey(&format!("{name} {}", arguments[0]), output)
    }

    fn run_spack(&mut self, arguments: &[Word]) -> Flow {
        let action = arguments.iter().position(|word| is_among("load unload activate deactivate", word));
        let Some((action, rest)) = action.map(|at| arguments.split_at(at + 1)) else {
            return Ok(Status::LikelySuccess);
        };
        // These would make an environment.
        let is_harmless = !rest.iter().any(|word| word.starts_with("--temp") || word.starts_with("--create"));
        let tool = self.find_tool(&"spack".into()).filter(|_| is_harmless && !rest.is_empty());
        let output = tool.and_then(|tool| self.ask_tool(&tool, &[action, &["--sh".into()], rest].concat()));
        self.obey(&format!("spack {}", Word::join(action, " ")), output)
    }
}

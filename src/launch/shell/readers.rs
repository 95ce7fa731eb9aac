//! The tools that only read, such as `cut` and `hostname`.
//! The system's own copies are run, on what the script gives them.

use std::path::Path;
use std::time::Duration;

use super::files::{Made, Presence};
use super::{Place, Shell, Status};
use crate::base::process::{Ending, Output};
use crate::job::hosts::expand;
use crate::job::{Environment, MistakeKind, Word};
use crate::launch::line::command::file_name;
use crate::launch::system::{Call, Program};

/// Past this, what a tool would print is not known.
pub(super) const TIME_FOR_ALL: Duration = Duration::from_secs(2);
const MAX_FILE_BYTES: u64 = 16 << 20;
const LONG_OPTIONS: [&str; 12] = [
    "--all",
    "--short",
    "--fqdn",
    "--long",
    "--ip-address",
    "--all-ip-addresses",
    "--lines=",
    "--delimiter=",
    "--fields=",
    "--count",
    "--utc",
    "--iso-8601",
];

/// Any option that is not listed may write, run a command or wait, and so keeps the tool from being run.
struct Reader {
    name: &'static str,
    flags: &'static str,
    valued: &'static str,
    operands: Operands,
}

#[derive(Clone, Copy, PartialEq)]
enum Operands {
    /// It takes its input from these, or else from standard input.
    Files,
    /// A pattern or a program comes first.
    CodeAndFiles,
    /// It reads only standard input.
    Settings,
    /// It reads nothing.
    Values,
    /// It takes none, and tells of the host.
    None,
}

const fn reader(name: &'static str, flags: &'static str, valued: &'static str, operands: Operands) -> Reader {
    Reader { name, flags, valued, operands }
}

const READERS: [Reader; 28] = [
    reader("cat", "ns", "", Operands::Files),
    reader("head", "q0123456789", "nc", Operands::Files),
    reader("tail", "q0123456789", "nc", Operands::Files),
    reader("cut", "s", "dfcb", Operands::Files),
    reader("sort", "nruVgfhb", "kt", Operands::Files),
    reader("uniq", "cdu", "", Operands::Files),
    reader("wc", "lwcm", "", Operands::Files),
    reader("paste", "s", "d", Operands::Files),
    reader("rev", "", "", Operands::Files),
    reader("tac", "", "", Operands::Files),
    reader("ls", "1dtraAvS", "", Operands::Files),
    reader("grep", "EFPivwxocqlhHsn", "mABC", Operands::CodeAndFiles),
    reader("sed", "nEre", "", Operands::CodeAndFiles),
    reader("awk", "", "Fv", Operands::CodeAndFiles),
    reader("tr", "dsc", "", Operands::Settings),
    reader("bc", "lq", "", Operands::Settings),
    reader("xargs", "", "n", Operands::Settings),
    reader("seq", "w", "sf", Operands::Values),
    reader("expr", "", "", Operands::Values),
    reader("date", "uIR", "d", Operands::Values),
    reader("getconf", "", "", Operands::Values),
    reader("getent", "", "", Operands::Values),
    reader("hostname", "sfiIdA", "", Operands::None),
    reader("uname", "amnrsp", "", Operands::None),
    reader("id", "ungG", "", Operands::None),
    reader("whoami", "", "", Operands::None),
    reader("nproc", "", "", Operands::None),
    reader("lscpu", "", "", Operands::None),
];

impl Reader {
    /// The places of the operands that are files. None if the tool may do more than read.
    fn files_among(&self, arguments: &[Word]) -> Option<Vec<usize>> {
        let (mut operands, mut words) = (Vec::new(), arguments.iter().enumerate());
        while let Some((place, word)) = words.next() {
            let letters = word.strip_prefix('-').filter(|it| !it.is_empty() && self.name != "expr");
            let Some(letters) = letters else {
                operands.push(place);
                continue;
            };
            let (flags, valued) = letters.split_at(letters.find(|c| !self.flags.contains(c)).unwrap_or(letters.len()));
            if flags.is_empty() && valued.starts_with('-') {
                LONG_OPTIONS.iter().find(|it| word == **it || (it.ends_with('=') && word.starts_with(*it)))?;
            } else if !valued.is_empty() {
                valued.strip_prefix(|c| self.valued.contains(c))?.is_empty().then(|| words.next());
            }
        }
        let text = |place: &usize| arguments[*place].as_str();
        let is_safe = match self.name {
            "awk" => !["system", "getline", "|", ">", "@", "ARGV"]
                .iter()
                .any(|it| operands.first().map_or("", text).contains(it)),
            "sed" => arguments.iter().filter(|it| it.starts_with('-') && it.contains('e')).count() < 2,
            "date" => operands.iter().map(text).all(|it| it.starts_with('+')),
            "uniq" => operands.len() < 2,
            "bc" | "xargs" => operands.is_empty(),
            _ => self.operands != Operands::None || operands.is_empty(),
        };
        is_safe.then(|| match self.operands {
            Operands::Files => operands,
            Operands::CodeAndFiles => operands.into_iter().skip(1).collect(),
            Operands::Settings | Operands::Values | Operands::None => Vec::new(),
        })
    }
}

fn line(text: Word) -> Word {
    Word::join(&[text, Word::default()], "\n")
}

impl Shell<'_> {
    /// None unless the command was answered. It is asked only if the script looks at its output or its status.
    pub(super) fn run_reader(&mut self, words: &[Word]) -> Option<Status> {
        if (self.output.is_none() && !self.is_tested) || !words.iter().all(Word::has_shape) || self.time_left.is_zero()
        {
            return None;
        }
        let (name, arguments) = (file_name(&words[0]), &words[1..]);
        if let Some(answer) = self.answer_for_job(name, arguments) {
            self.print(&answer);
            return Some(Status::Success);
        }
        let reader = READERS.iter().find(|reader| reader.name == name)?;
        let (files, mut texts) = (reader.files_among(arguments)?, Word::texts(arguments));
        let is_fed = reader.operands != Operands::Values && reader.operands != Operands::None && name != "ls";
        let mut input =
            if is_fed && files.iter().all(|&place| texts[place] == "-") { self.input.clone() } else { Word::default() };
        for &place in files.iter().filter(|&&place| arguments[place] != *"-") {
            match self.presence(&arguments[place]) {
                Presence::Real(real) if self.is_plain_file(&real, name) && *self.place(&arguments[place]) == *real => {}
                Presence::Made(Made::File(text)) if files.len() == 1 && is_fed && name != "wc" => {
                    (input, texts[place]) = (text, "-".to_owned())
                }
                Presence::Absent => return Some(self.fail(MistakeKind::NoFile(self.absent(&arguments[place])))),
                _ => return None,
            }
        }
        if !input.has_shape() || (name == "ls" && !self.files.leaves_alone(&self.state.directory)) {
            return None;
        }
        texts.splice(..0, (name == "sed").then(|| "--sandbox".to_owned()));
        let directory = Some(self.state.directory.as_str()).filter(|it| self.system.is_directory(Path::new(it)));
        let (program, environment) = (Program::System(reader.name), self.environment_for_readers());
        let call = Call {
            program,
            arguments: &texts,
            environment: &environment,
            directory: directory.unwrap_or("/"),
            input: &input,
        };
        let output = self.system.call(&call);
        self.time_left = self.time_left.saturating_sub(Duration::from_millis(output.millis.max(1)));
        let Output { ending: Ending::Exited(status), stdout, stderr, .. } = output else { return None };
        if !stderr.is_empty() {
            return None;
        }
        let is_of_host = ["hostname", "nproc", "lscpu", "getconf"].contains(&name) && self.runs_elsewhere();
        let varies = Word::example(if name == "date" || is_of_host { "varies" } else { "" });
        let sources = arguments.iter().chain([&input, &varies]);
        self.print(&Word::derived(sources.clone(), || stdout));
        self.input = if is_fed && files.is_empty() { Word::default() } else { self.input.clone() };
        let is_sure = sources.into_iter().all(Word::is_known);
        Some(if is_sure { Status::of(Some(status == 0)) } else { Status::LikelySuccess })
    }

    fn runs_elsewhere(&self) -> bool {
        matches!(self.start.place, Place::Batch { .. } | Place::AnyRank)
    }

    fn is_plain_file(&self, path: &str, tool: &str) -> bool {
        let is_small = self.system.size(Path::new(path)).is_some_and(|bytes| bytes <= MAX_FILE_BYTES);
        tool == "ls" || (is_small && !self.system.is_stream(Path::new(path)) && self.files.changer_of(path).is_none())
    }

    /// Others might make a tool load or run something of the user's.
    fn environment_for_readers(&self) -> Environment {
        let names = ["LANG", "LC_ALL", "LC_COLLATE", "TZ", "OMP_NUM_THREADS"];
        let own = names.into_iter().filter_map(|name| Some((name, self.own_values(name)?.pop()?)));
        own.filter(|(_, value)| value.has_shape()).map(|(name, value)| (name.to_owned(), value.to_string())).collect()
    }

    /// What a tool that reads nothing prints, without the end of its line.
    pub(super) fn printed_by(&self, name: &'static str, arguments: &[&str]) -> Word {
        if name == "hostname" && self.start.place == Place::AnyRank {
            return Word::unknown();
        }
        let (arguments, environment) = (Word::texts(&Word::all(arguments)), Environment::new());
        let call = Call {
            program: Program::System(name),
            arguments: &arguments,
            environment: &environment,
            directory: "/",
            input: "",
        };
        Some(self.system.call(&call))
            .filter(Output::succeeded)
            .map_or(Word::unknown(), |it| it.stdout.trim_end().into())
    }

    /// For what depends on the job's nodes.
    fn answer_for_job(&self, name: &str, arguments: &[Word]) -> Option<Word> {
        let is_batch = matches!(self.start.place, Place::Batch { .. });
        let asks_address = arguments.iter().any(|it| ["-i", "-I"].contains(&it.as_str()) || it.contains("ip-address"));
        let first_node = || line(if asks_address { Word::example("192.0.2.1") } else { self.value("HOSTNAME") });
        match (name, arguments) {
            ("scontrol", [show, what, list @ ..]) if show == "show" && what.starts_with("hostname") => {
                let list = list.first().cloned().unwrap_or_else(|| self.value("SLURM_JOB_NODELIST"));
                let names = expand(&list).ok().filter(|_| list.has_shape() && !list.starts_with('-'))?;
                Some(line(Word::derived([&list], || names.join("\n"))))
            }
            ("hostname", _) if is_batch => Some(first_node()),
            ("hostname", _) if self.start.place == Place::AnyRank => Some(line(Word::unknown())),
            ("nproc", _) if is_batch => self.own_values("SLURM_CPUS_ON_NODE")?.pop().map(|it| line(Word::example(it))),
            ("srun", _) if self.output.is_some() => {
                let (options, command) =
                    arguments.split_at(arguments.iter().position(|it| file_name(it) == "hostname")?);
                READERS.iter().find(|it| it.name == "hostname")?.files_among(&command[1..])?;
                let is_for_one = options.iter().any(|it| it == "1" || it.ends_with("n1") || it.ends_with("tasks=1"));
                match self.start.place {
                    Place::Batch { .. } if is_for_one || asks_address => Some(first_node()),
                    Place::Batch { .. } => self.answer_for_job("scontrol", &Word::all(&["show", "hostnames"])),
                    Place::Here => self.ask_nodes(options, &command[1..]),
                    Place::AnyRank | Place::OneRank => None,
                }
            }
            _ => None,
        }
    }

    /// Inside an allocation, a step that shares its CPUs asks the nodes for their names.
    fn ask_nodes(&self, options: &[Word], of_hostname: &[Word]) -> Option<Word> {
        const CHOOSING: [&str; 8] = ["-N", "-n", "-w", "-r", "--nodes", "--ntasks", "--nodelist", "--relative"];
        let mut environment = self.environment_here();
        environment.get("SLURM_JOB_ID")?;
        environment.retain(|name, _| !crate::launch::slurm::SIDE_EFFECTS.contains(&name.as_str()));
        environment.insert("SLURM_OVERLAP".to_owned(), "1".to_owned());
        let mut arguments = Word::texts(&Word::all(&["--job-name=clustercheck", "--immediate=2", "--input=none"]));
        for option in options.chunk_by(|_, next| !next.starts_with('-')) {
            let takes_next = CHOOSING.contains(&option[0].as_str());
            CHOOSING.iter().find(|it| option[0].starts_with(*it) && option.len() == 1 + usize::from(takes_next))?;
            arguments.extend(Word::texts(option));
        }
        arguments.extend(["/bin/hostname".to_owned()].into_iter().chain(Word::texts(of_hostname)));
        let srun = self.system.which("srun", environment.get("PATH").map(String::as_str))?;
        let call = Call {
            program: Program::Installed(&srun),
            arguments: &arguments,
            environment: &environment,
            directory: "/",
            input: "",
        };
        Some(self.system.call(&call)).filter(Output::succeeded).map(|output| output.stdout.into())
    }
}

//! The stand-in, which a launcher starts in place of each rank. It is given the rank's own command, works out which
//! MPI that would load here, and has that MPI exchange messages. Nothing of the user's is run.

mod library;
pub mod order;
mod python;
#[allow(dead_code, reason = "the helper uses the rest")]
#[path = "helper/terms.rs"]
pub mod terms;
mod wiring;

use std::ffi::{CStr, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::{Resource, Rlimit, Signal};

use self::order::{Order, Report, Task, host_number};
use super::machine::hostname;
use super::this_machine::ThisMachine;
use super::{container, gate, preload};
use crate::base::process;
use crate::facts::{Linked, RankStage, Trouble};
use crate::job::{Environment, Word};
use crate::launch::contexts::Context;
use crate::launch::contexts::container::{Run, without_runscript};
use crate::launch::rehearsal::SIDE_EFFECTS;
use crate::launch::search::RankStart;

const HELPER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libstand_in_helper.so"));
/// Set on the launcher by `trial`, which shows how each rank was wired up.
pub const WIRING_MARK: &str = "wiring";
/// In place of a process's name, for a stand-in that has not yet reported its start.
const NAME_SEPARATOR: char = '+';

struct StandIn {
    mark: String,
    /// Unique among the job's stand-ins.
    name: String,
    order: Order,
}

/// `arguments` are the mark, the order and the rank's command. Returns the exit status.
pub fn main(arguments: &[String]) -> u8 {
    let [mark, order, command @ ..] = arguments else { return 2 };
    let Some(order) = Order::read(order) else { return 2 };
    // A stand-in that goes on behind a wrapper, or inside a container, is given its name with the mark.
    let (mark, name) = mark.split_once(NAME_SEPARATOR).map_or((mark.as_str(), None), |(mark, it)| (mark, Some(it)));
    let own_name =
        || format!("{:x}.{}", host_number(&hostname()), crate::base::text::hex(&super::listen::random::<4>()));
    let stand_in = StandIn { mark: mark.to_owned(), name: name.map_or_else(own_name, str::to_owned), order };
    // SAFETY: a bare system call.
    unsafe { libc::alarm(stand_in.order.seconds) };
    // A rank that crashes must leave no core file among the user's.
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if name.is_none() {
        let wiring = if mark.ends_with(WIRING_MARK) { wiring::whole() } else { wiring::place() };
        stand_in.report(&Report::Started(Box::new(wiring)));
    }
    match stand_in.act(command) {
        Ok(()) => 0,
        Err(trouble) => {
            stand_in.report(&Report::Trouble(trouble));
            1
        }
    }
}

fn variable(name: &CStr) -> &OsStr {
    OsStr::from_bytes(name.to_bytes())
}

fn no_stand_in(reason: impl ToString) -> Trouble {
    Trouble::NoStandIn(reason.to_string())
}

impl StandIn {
    fn report(&self, report: &Report) {
        let (prefix, json) = (order::prefix(&self.mark, &self.name), serde_json::to_string(report).unwrap_or_default());
        // One write keeps the line whole among those of the other ranks.
        let _ = std::fs::File::from(rustix::io::dup(std::io::stdout()).expect("stdout is open"))
            .write_all(format!("\n{prefix}{json}\n").as_bytes());
    }

    /// This same stand-in, for the rest of the command.
    fn again(&self, binary: &str, command: &[String]) -> Vec<String> {
        let mark = format!("{}{NAME_SEPARATOR}{}", self.mark, self.name);
        [&self.order.words(binary, &mark), command].concat()
    }

    fn act(&self, command: &[String]) -> Result<(), Trouble> {
        if matches!(self.order.task, Task::Start) {
            self.report(&Report::Reached(RankStage::Finished));
            return Ok(());
        }
        let environment = process::environment();
        if let Some(library) = &self.order.library {
            self.report(&Report::Linked(Linked::Library(library.clone())));
            return self.call_mpi(std::slice::from_ref(library), &environment, None);
        }
        // A shell would set this variable, but a launcher takes it for the program.
        let assignment = command.first().filter(|it| !Path::new(it).exists()).and_then(|it| it.split_once('='));
        if let Some((name, _)) = assignment {
            return Err(Trouble::NoProgram(format!("{name}=…")));
        }
        let binary = std::env::current_exe().map_err(no_stand_in)?;
        if let Some((mut wrapper, inner)) = gate::plain_wrappers(command) {
            let again = self.again(&binary.to_string_lossy(), inner);
            return self.wait_for(process::detach(wrapper.args(again), Some(Signal::KILL)));
        }
        let directory = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
        let plain = without_runscript(command).filter(|_| !Path::new(&command[0]).exists());
        let context = Context::of_one_rank(plain.as_deref().unwrap_or(command), &environment, &directory, &ThisMachine);
        if let Some(stop) = &context.stop {
            return Err(Trouble::WrapperStops(format!("line {} of {}: {}", stop.line, stop.file, stop.label)));
        }
        if let Some(doubt) = context.doubts.iter().find(|doubt| doubt.about.may_hide_faults()) {
            return Err(no_stand_in(&doubt.what));
        }
        for words in context.plain_wrappers.iter().filter(|words| words.iter().all(Word::has_shape)) {
            self.try_wrapper(&Word::texts(words), &binary)?;
        }
        let environment = context.environment(&environment);
        let mut start = RankStart::here(&context.command, &environment, &directory);
        start.search.path.prepended.clone_from(&self.order.program_path);
        let program = find(&start)?;
        start.words[0] = program.to_string_lossy().into_owned();
        let scripts = Vec::from_iter(context.files.iter().map(|file| Path::new(&directory).join(file)));
        if let Some(Run::Entered(entry)) = Run::of(&context.command.words) {
            let mut runtime = container::command(&start, &entry, &binary).map_err(no_stand_in)?;
            runtime.envs(context.command.variables.keys().filter_map(|name| environment.get_key_value(name)));
            runtime.args(self.again(container::BOUND_AT, &entry.command));
            return self.wait_for(process::detach(&mut runtime, Some(Signal::KILL)));
        }
        if let Some(line) = &context.torch {
            return self.call_torch_launcher(line, start, &context, &environment, &binary.to_string_lossy());
        } else if context.rank.is_python {
            return self.call_python(&start, &context, &environment);
        }
        let library_path = environment.get("LD_LIBRARY_PATH").map(String::as_str);
        let own = library::of_program(&program, &scripts, library_path)?;
        // A program with no MPI that is given one with an MPI, as a profiler is, goes on to start it.
        let given = start.words[1..].iter().filter(|word| own.load_order.is_empty() && word.contains('/'));
        let given = given.map(|word| Path::new(&start.directory).join(word)).filter(|it| process::is_executable(it));
        let mut given = given.filter_map(|it| library::of_program(&it, &[], library_path).ok());
        let found = given.find(|it| !it.load_order.is_empty()).unwrap_or(own);
        self.report(&Report::Linked(found.linked));
        if found.load_order.is_empty() {
            self.report(&Report::Reached(RankStage::Finished));
            return Ok(());
        }
        self.call_mpi(&found.load_order, &environment, context.command.directory.as_deref())
    }

    /// A script's `taskset` or `numactl` fails if it names a CPU that this host lacks.
    fn try_wrapper(&self, words: &[String], binary: &Path) -> Result<(), Trouble> {
        let words = [words, &[binary.to_string_lossy().into_owned(), "--version".to_owned()]].concat();
        let Some((mut wrapper, inner @ [_, _])) = gate::plain_wrappers(&words) else { return Ok(()) };
        self.wait_for(wrapper.args(inner).stdout(Stdio::null()))
    }

    fn call_mpi(
        &self,
        libraries: &[String],
        environment: &Environment,
        directory: Option<&str>,
    ) -> Result<(), Trouble> {
        let mut host = preload::host();
        host.env_clear().envs(environment).env(variable(terms::LIBRARIES_VARIABLE), libraries.join("\n"));
        directory.map(|directory| host.current_dir(directory));
        let image = self.brief(&mut host)?;
        image.preload(&mut host);
        self.wait_for(&mut host)
    }

    /// Gives a child the helper and its task. Keep the image until the child has started.
    fn brief(&self, child: &mut Command) -> Result<preload::Image, Trouble> {
        process::detach(child, Some(Signal::KILL));
        let image = preload::Image::for_child(HELPER, child).map_err(no_stand_in)?;
        for name in SIDE_EFFECTS {
            child.env_remove(name);
        }
        // Omni-Path's and InfiniPath's libraries would write a file of their own if a rank crashed.
        child.envs([("HFI_NO_BACKTRACE", "1"), ("IPATH_NO_BACKTRACE", "1")]);
        child.env(variable(terms::IMAGE_VARIABLE), image.descriptor().to_string());
        child.env(variable(terms::PREFIX_VARIABLE), order::prefix(&self.mark, &self.name));
        child.env(variable(terms::TASK_VARIABLE), self.task_lines().join("\n"));
        Ok(image)
    }

    fn task_lines(&self) -> Vec<String> {
        let name = |name: &CStr| name.to_string_lossy().into_owned();
        match &self.order.task {
            Task::Start => Vec::new(),
            Task::Exchange { pause_seconds, doubted } => {
                let numbers = [&[*pause_seconds, host_number(&hostname())], doubted.as_flattened()].concat();
                [name(terms::EXCHANGE)].into_iter().chain(numbers.iter().map(u32::to_string)).collect()
            }
            Task::Spawn { children, info, words } => {
                let head = [name(terms::SPAWN), children.to_string(), info.len().to_string()];
                let keys = info.iter().flat_map(|(key, value)| [key.clone(), value.clone()]);
                head.into_iter().chain(keys).chain(words.iter().cloned()).collect()
            }
            Task::AnswerParent => vec![name(terms::ANSWER_PARENT)],
        }
    }

    fn wait_for(&self, child: &mut Command) -> Result<(), Trouble> {
        let status = process::when_there_is_room(|| child.spawn()).and_then(|mut it| it.wait());
        trouble_of(status.map_err(no_stand_in)?).map_or(Ok(()), Err)
    }
}

fn trouble_of(status: ExitStatus) -> Option<Trouble> {
    Some(match (status.code(), status.signal()) {
        (Some(0), _) => return None,
        (Some(terms::NOT_LOADED), _) => Trouble::Libraries("the MPI library does not load".to_owned()),
        (Some(terms::UNKNOWN_ABI), _) => {
            no_stand_in("this MPI's interface is not Open MPI's, MPICH's or the standard one")
        }
        (Some(terms::WRONG_DATA), _) => Trouble::WrongData,
        (Some(status), _) => Trouble::Exited(status),
        (None, signal) => Trouble::Signalled(signal.unwrap_or_default()),
    })
}

/// Every launcher seeks a program on `PATH`. The survey has judged whether this one also looks in the directory.
fn find(start: &RankStart) -> Result<PathBuf, Trouble> {
    let name = start.words.first().ok_or_else(|| no_stand_in("the line names no program"))?;
    let search_path = start.search.path.value(None).unwrap_or_default();
    let on_path = process::which_on(search_path.as_ref(), name).filter(|_| !name.contains('/'));
    let path = Path::new(&start.directory).join(on_path.unwrap_or(name.into()));
    if process::is_executable(&path) { Ok(path) } else { Err(Trouble::NoProgram(name.clone())) }
}

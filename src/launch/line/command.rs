//! What follows `--`: a program, or a launch line behind the words that job scripts put before it.

use anyhow::{Result, bail};

use super::scripts::is_shell;
use super::torch::is_torchrun;
use crate::job::{Environment, Word};
use crate::launch::contexts::python::is_interpreter;

/// They run the rest of their line here, as this user.
const WRAPPERS: [&str; 13] = [
    "timeout", "time", "nohup", "env", "nice", "ionice", "stdbuf", "setsid", "exec", "command", "taskset", "numactl",
    "perf",
];
const WRAPPERS_OPERANDS: [&str; 3] = ["stat", "record", "all"];
/// Their options whose values need not be numbers.
const VALUED: [&str; 10] = ["-u", "--unset", "-C", "--chdir", "-s", "--signal", "-o", "--output", "-f", "--format"];
/// They run it somewhere else, as someone else, or through a shell.
const OPAQUE: [&str; 9] = ["sh", "bash", "zsh", "sudo", "su", "singularity", "apptainer", "docker", "podman"];
/// They run it on other hosts, which is also how `torchrun` is started.
const REMOTE: [&str; 5] = ["ssh", "pdsh", "clush", "pssh", "parallel-ssh"];
/// They take a program's name to find or end its processes, as in `pkill mpirun`.
const PROCESS_TOOLS: [&str; 6] = ["pkill", "killall", "pgrep", "pidof", "ps", "grep"];
/// Launchers that we have no model of, and that run only where they are typed.
const UNKNOWN: &str =
    "sbatch salloc qsub bsub aprun jsrun lrun ibrun mpirun_rsh mpprun charmrun upcrun oshrun flux poe prun";
/// Likewise, but each host needs them too.
const UNKNOWN_ON_EVERY_HOST: &str = "horovodrun colossalai ray";
const SCRIPT_ENDINGS: [&str; 9] = ["sh", "bash", "csh", "py", "pl", "slurm", "sbatch", "pbs", "job"];
/// Interpreters, and the ending of their scripts.
const SCRIPTS: [(&str, &str); 5] =
    [("bash", ".sh"), ("sh", ".sh"), ("julia", ".jl"), ("Rscript", ".R"), ("perl", ".pl")];

/// What words such as `env A=1` set, or with no value unset.
pub type Variables<'a> = Vec<(&'a str, Option<&'a str>)>;

#[derive(Debug, Default, PartialEq)]
pub struct Wrapped<'a> {
    pub variables: Variables<'a>,
    pub launcher: &'a str,
    pub arguments: &'a [Word],
}

pub fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Going by its name alone, as with Debian's `mpirun.openmpi`. Only the gate tells whether it may be run.
fn is_launcher(word: &str) -> bool {
    let mut parts = file_name(word).split('.');
    parts.next().is_some_and(|name| ["mpirun", "mpiexec", "orterun", "prterun", "srun"].contains(&name))
        && parts.all(|ending| !SCRIPT_ENDINGS.contains(&ending))
}

#[derive(Debug, PartialEq)]
pub struct UnknownLauncher<'a> {
    pub name: &'a str,
    /// The program that every host needs, if there is one.
    pub program: Option<&'a Word>,
}

/// The launcher that starts `command`, behind any wrappers, if it is one that we know only by name.
pub fn unknown_launcher(command: &[Word]) -> Option<UnknownLauncher<'_>> {
    let first = command.first()?;
    let is_wrapped = WRAPPERS.contains(&file_name(first)) || assignment(first).is_some();
    let places = 0..if is_wrapped { command.len() } else { 1 };
    places.take_while(|&at| !is_launcher(&command[at])).find_map(|at| {
        let word = Some(&command[at]).filter(|word| assignment(word).is_none())?;
        let name = file_name(word);
        let is_among = |names: &str| names.split_whitespace().any(|known| known == name);
        let program = is_among(UNKNOWN_ON_EVERY_HOST).then_some(word);
        (program.is_some() || is_among(UNKNOWN)).then_some(UnknownLauncher { name, program })
    })
}

/// The value of one of these options, among those before the program.
pub fn option_value(arguments: &[Word], names: [&str; 2]) -> Option<String> {
    let mut words = arguments.iter().take_while(|word| !is_interpreter(word));
    let word = words.find(|word| names.contains(&word.split('=').next().unwrap_or_default()))?;
    let value = word.split_once('=').map(|(_, value)| word.part(value)).or(words.next().cloned())?;
    value.known().map(str::to_owned)
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

fn is_process_tool(word: &str) -> bool {
    PROCESS_TOOLS.contains(&file_name(word))
}

/// The words of a line of shell that may name a program for it to run.
fn possible_programs<'a>(line: &'a str, separators: &'a [char]) -> impl Iterator<Item = &'a str> + Clone {
    let commands = line.split([';', '&', '|', '\n', ')', '`']);
    commands.flat_map(move |command| command.split(separators).take_while(|word| !is_process_tool(word)))
}

/// None if the command is a program alone.
pub fn launch_line(command: &[Word]) -> Result<Option<Wrapped<'_>>> {
    let Some(first) = command.first() else { return Ok(None) };
    let (is_remote, line) = (REMOTE.contains(&file_name(first)), Word::join(command, " "));
    let mut inner = possible_programs(&line, &[' ']);
    if is_remote && inner.clone().any(is_torchrun) {
        bail!(
            "`{first}` hides how `torchrun` would start; give the hosts and its own line: clustercheck \
             HOSTFILE -- torchrun ..."
        );
    }
    if (is_remote || OPAQUE.contains(&file_name(first)))
        && let Some(launcher) = inner.find(|word| is_launcher(word))
    {
        bail!("`{first}` hides how `{launcher}` would start; after `--` give the launcher's own line");
    }
    if first.split_once(' ').is_some_and(|(word, _)| is_launcher(word)) {
        bail!("the launch line is in quotes, which make it one word; leave them out");
    }
    let may_lead = is_launcher(first) || WRAPPERS.contains(&file_name(first)) || assignment(first).is_some();
    let is_start = |word: &Word| is_launcher(word) && assignment(word).is_none();
    let start = command.iter().take_while(|word| !is_process_tool(word)).position(is_start);
    let Some(start) = start.filter(|_| may_lead) else { return Ok(None) };
    Ok(Some(Wrapped {
        variables: variables(&command[..start]),
        launcher: &command[start],
        arguments: &command[start + 1..],
    }))
}

fn variables(words: &[Word]) -> Variables<'_> {
    let change = |(at, word): (usize, &'_ Word)| match at.checked_sub(1).map(|before| words[before].as_str()) {
        Some("-u" | "--unset") => Some((words[at].as_str(), None)),
        _ => assignment(&words[at]).filter(|_| word.has_shape()).map(|(name, value)| (name, Some(value))),
    };
    words.iter().enumerate().filter_map(change).collect()
}

pub fn apply(variables: &Variables, environment: &mut Environment) {
    for &(name, value) in variables {
        match value {
            Some(value) => environment.insert(name.to_owned(), value.to_owned()),
            None => environment.remove(name),
        };
    }
}

/// The command behind `env`, `timeout` and their kind, and what they set.
pub fn past_wrappers(command: &[Word]) -> (Variables<'_>, &[Word]) {
    let is_wrapper = |word: &str| WRAPPERS.contains(&file_name(word)) || assignment(word).is_some();
    let is_operand = |at: usize| {
        let word = command[at].as_str();
        let is_number = word.starts_with(|c: char| c.is_ascii_digit()) || !command[at].has_shape();
        word.starts_with('-') || is_number || WRAPPERS_OPERANDS.contains(&word) || VALUED.contains(&&*command[at - 1])
    };
    let start = (0..command.len()).find(|&at| !is_wrapper(&command[at]) && (at == 0 || !is_operand(at))).unwrap_or(0);
    (variables(&command[..start]), &command[start..])
}

/// Whether it starts a job, by a launcher that we model or one that we know by name.
pub fn is_launch(command: &[Word]) -> bool {
    let is_hidden = command
        .first()
        .is_some_and(|first| OPAQUE.iter().chain(&REMOTE).any(|it| *it == file_name(first)) && !is_shell(first));
    let is_torch = super::torch::Line::of(past_wrappers(command).1).is_some();
    is_torch || unknown_launcher(command).is_some() || launch_line(command).map_or(is_hidden, |line| line.is_some())
}

/// The line that started a running process, if it is a launcher. The kernel shows a script behind its interpreter.
pub fn as_typed(words: &[String], environment: &Environment) -> Option<Vec<String>> {
    let words = &Word::all(words)[..];
    let starts =
        |words: &&[Word]| words.first().is_some_and(|it| is_launcher(it)) || super::torch::Line::of(words).is_some();
    let behind =
        words.split_first().filter(|(first, _)| is_shell(first) || is_interpreter(first)).map(|(_, rest)| rest);
    let mut line = Word::texts([words].into_iter().chain(behind).find(starts)?);
    // Open MPI 5's mpirun replaces itself.
    if file_name(&line[0]) == "prterun" && environment.contains_key("OMPI_VERSION") {
        let typed = environment.get("_").filter(|it| is_launcher(it));
        line[0] = typed.map_or("mpirun", String::as_str).to_owned();
    }
    Some(line)
}

/// The line behind `clustercheck run --`, or else the command itself.
pub fn past_guard(command: &[Word]) -> &[Word] {
    let is_guard = matches!(command, [first, second, ..] if file_name(first) == "clustercheck" && second == "run");
    command.iter().position(|word| is_guard && word == "--").map_or(command, |at| &command[at + 1..])
}

pub fn is_guarded(command: &[Word]) -> bool {
    let (_, inner) = past_wrappers(command);
    past_guard(inner).len() < inner.len()
}

pub fn mentions_launcher(script: &str) -> bool {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(|line| possible_programs(line, &[' ', '\t', '\r', '=', '"', '\'', '(']))
        .any(|word| is_launcher(word) || is_torchrun(word))
}

/// The script that `program`, with its arguments, has an interpreter run.
pub fn script(program: &[Word]) -> Option<&Word> {
    let (interpreter, arguments) = program.split_first()?;
    let name = file_name(interpreter).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let (_, ending) = SCRIPTS.iter().find(|(known, _)| *known == name)?;
    let mut words = arguments.iter().take_while(|word| *word != "-e");
    words.find(|word| !word.starts_with('-')).filter(|word| word.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_torchrun_is_refused_behind_pdsh() {
        for line in ["torchrun train.py", "python -m torch.distributed.run train.py"] {
            let refusal = launch_line(&words(&format!("pdsh -w a,b {line}"))).err().unwrap();
            assert!(refusal.to_string().contains("hides how `torchrun`"));
        }
    }

    fn words(line: &str) -> Vec<Word> {
        Word::all(&shlex::split(line).unwrap())
    }

    #[test]
    fn the_launcher_is_found_behind_wrappers_and_not_among_a_programs_arguments() {
        let command = words("timeout 600 env -u A B=/bin/mpirun mpirun.mpich -n 2 ./a");
        let variables = vec![("A", None), ("B", Some("/bin/mpirun"))];
        let expected = Wrapped { variables, launcher: "mpirun.mpich", arguments: &command[7..] };
        assert_eq!(launch_line(&command).unwrap(), Some(expected));
        for program in ["./solver --launcher mpirun", "numactl -l ./solver", "bash job.sh"] {
            assert_eq!(launch_line(&words(program)).unwrap(), None);
        }
        for hidden in ["bash -c 'cd run; mpirun ./a'", "'mpirun -n 2 ./a'"] {
            assert!(launch_line(&words(hidden)).is_err());
        }
    }

    #[test]
    fn ending_or_listing_a_launchers_processes_is_no_launch() {
        let lines = ["timeout 5 pkill -9 mpirun", "sudo killall mpiexec", "pdsh -w a,b 'pkill -f torchrun'"];
        for line in lines.into_iter().chain(["ssh a 'ps aux | grep mpirun'"]) {
            assert_eq!(launch_line(&words(line)).unwrap(), None);
            assert!(!mentions_launcher(line), "{line}");
        }
        assert!(launch_line(&words("ssh a 'pkill mpirun; mpirun ./a'")).is_err());
        for line in ["pkill mpirun || true && mpirun ./a", "N=$(grep -c . hosts) mpirun ./a", "$(which mpirun) ./a"] {
            assert!(mentions_launcher(line), "{line}");
        }
    }

    #[test]
    fn other_launchers_are_known_by_name_and_a_script_is_no_launcher() {
        let found = |line: &str| {
            unknown_launcher(&words(line)).map(|it| format!("{} {}", it.name, it.program.map_or("-", Word::as_str)))
        };
        assert_eq!(found("time sbatch --wrap 'mpirun ./a'").unwrap(), "sbatch -");
        assert_eq!(found("A=1 /env/bin/horovodrun -np 2 a.py").unwrap(), "horovodrun /env/bin/horovodrun");
        for line in ["./solver sbatch", "time srun ray a.py"] {
            assert_eq!(found(line), None);
        }
        assert_eq!(launch_line(&words("./mpirun.sh 4")).unwrap(), None);
    }

    #[test]
    fn only_an_interpreters_first_operand_is_its_script() {
        let found = ["perl5.36 -w a.pl b.pl", "julia tool a.jl", "perl -e a.pl", "./solver a.pl"]
            .map(|line| script(&words(line)).cloned());
        assert_eq!(found, [Some("a.pl".into()), None, None, None]);
    }
}

//! What follows `--`: a program, or a launch line behind the words that job scripts put before it.

use anyhow::{Result, bail};

/// They run the rest of their line here, as this user.
const WRAPPERS: [&str; 13] = [
    "timeout", "time", "nohup", "env", "nice", "ionice", "stdbuf", "setsid", "exec", "command", "taskset", "numactl",
    "perf",
];
/// They run it somewhere else, as someone else, or through a shell.
const OPAQUE: [&str; 10] = ["sh", "bash", "zsh", "sudo", "su", "ssh", "singularity", "apptainer", "docker", "podman"];
/// Interpreters, and the ending of their scripts.
const SCRIPTS: [(&str, &str); 6] =
    [("python", ".py"), ("julia", ".jl"), ("Rscript", ".R"), ("perl", ".pl"), ("bash", ".sh"), ("sh", ".sh")];

#[derive(Debug, Default, PartialEq)]
pub struct Wrapped<'a> {
    /// What the words before the launcher set, or with no value unset.
    pub variables: Vec<(&'a str, Option<&'a str>)>,
    pub launcher: &'a str,
    pub arguments: &'a [String],
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Debian's `mpirun.openmpi` and the like included.
fn is_launcher(word: &str) -> bool {
    let name = file_name(word).split('.').next().unwrap_or_default();
    ["mpirun", "mpiexec", "orterun", "prterun", "srun"].contains(&name)
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// None if the command is a program alone.
pub fn launch_line(command: &[String]) -> Result<Option<Wrapped<'_>>> {
    let Some(first) = command.first() else { return Ok(None) };
    if OPAQUE.contains(&file_name(first))
        && let Some(launcher) = command.iter().flat_map(|word| word.split([' ', ';'])).find(|word| is_launcher(word))
    {
        bail!("`{first}` hides how `{launcher}` would start; after `--` give the launcher's own line");
    }
    if first.split_once(' ').is_some_and(|(word, _)| is_launcher(word)) {
        bail!("the launch line is in quotes, which make it one word; leave them out");
    }
    let may_lead = is_launcher(first) || WRAPPERS.contains(&file_name(first)) || assignment(first).is_some();
    let is_start = |word: &String| is_launcher(word) && assignment(word).is_none();
    let Some(start) = command.iter().position(is_start).filter(|_| may_lead) else { return Ok(None) };
    let mut variables = Vec::new();
    for (at, word) in command[..start].iter().enumerate() {
        match (at.checked_sub(1).map(|before| command[before].as_str()), assignment(word)) {
            (Some("-u" | "--unset"), _) => variables.push((word.as_str(), None)),
            (_, Some((name, value))) => variables.push((name, Some(value))),
            _ => {}
        }
    }
    Ok(Some(Wrapped { variables, launcher: &command[start], arguments: &command[start + 1..] }))
}

/// The script that `program`, with its arguments, has an interpreter run.
pub fn script(program: &[String]) -> Option<&String> {
    let (interpreter, arguments) = program.split_first()?;
    let name = file_name(interpreter).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let (_, ending) = SCRIPTS.iter().find(|(known, _)| *known == name)?;
    let mut words = arguments.iter().take_while(|word| *word != "-c");
    words.find(|word| !word.starts_with('-') && *word != "mpi4py").filter(|word| word.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        shlex::split(line).unwrap()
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
    fn only_an_interpreters_first_operand_is_its_script() {
        let found = ["python3.12 -u -m mpi4py a.py b.py", "python -m tool a.py", "python -c a.py", "./solver a.py"]
            .map(|line| script(&words(line)).cloned());
        assert_eq!(found, [Some("a.py".to_owned()), None, None, None]);
    }
}

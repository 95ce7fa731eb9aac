//! The line of a launcher whose options we do not know, such as a site's `ibrun`. Only the program is sought on it.

use super::command::{self, file_name};
use super::found::Found;
use crate::job::{LinePart, TypedLauncher, TypedLine, TypedOption, Word};
use crate::launch::contexts::container::Run;
use crate::launch::contexts::python::is_interpreter;
use crate::launch::search::Search;
use crate::launch::{System, abi};

/// For a line that is no `srun`, and no `mpirun` that we know.
/// None if it may not be run, or its program cannot be told.
pub fn read(found: &Found, system: &dyn System) -> Option<TypedLine> {
    let (variables, words) = command::past_wrappers(&found.words);
    let (name, arguments) = words.split_first()?;
    let path = system.which(name, None)?;
    let is_known_by_name = command::is_launch(words);
    let is_admitted = is_known_by_name && system.admits(&path);
    let is_modelled = file_name(name) == "sbatch" || super::torch::Line::of(words).is_some();
    // Flux's other commands submit a job, or manage the system.
    let starts_job = file_name(name) != "flux" || arguments.first().is_some_and(|it| it == "run");
    let launcher = match found.trusts_launcher {
        _ if is_modelled || !starts_job => return None,
        true if is_known_by_name || !is_program(name, found, system) => TypedLauncher::Requested(name.to_string()),
        false if is_admitted => TypedLauncher::Named(name.to_string()),
        _ => return None,
    };
    let (options, program) = arguments.split_at(program_among(arguments, found, system)?);
    let mut environment = found.environment.clone();
    command::apply(&variables, &mut environment);
    Some(TypedLine {
        wrappers: Word::texts(&found.words[..found.words.len() - words.len()]),
        launcher,
        parts: vec![LinePart { options: options_in(&Word::texts(options)), program: Word::texts(program) }],
        programs_by_rank: None,
        environment,
        directory: found.directory.clone(),
        beside: Vec::new(),
    })
}

/// For a compiled program that has no MPI and is given one that has. It may start that in any way, on any host.
pub fn starter_and_program<'a>(found: &'a Found, system: &dyn System) -> Option<(&'a Word, &'a Word)> {
    let (name, arguments) = command::past_wrappers(&found.words).1.split_first()?;
    let libraries = |word: &str| system.libraries(word, &found.directory, Search::on(&found.environment));
    let mut paths = arguments.iter().filter(|word| word.contains('/') && system.which(word, None).is_some());
    let program = paths.find(|word| libraries(word).is_some_and(|it| abi::loads_mpi(&it)))?;
    let is_known = is_interpreter(name) || Run::of(&Word::texts(&found.words)).is_some();
    (!is_known && !abi::loads_mpi(&libraries(name)?)).then_some((name, program))
}

fn is_program(word: &str, found: &Found, system: &dyn System) -> bool {
    let libraries = || system.libraries(word, &found.directory, Search::on(&found.environment));
    is_interpreter(word) || libraries().is_some_and(|it| abi::loads_mpi(&it))
}

/// It must be the first word that can be run, or else the launcher might run an earlier one.
fn program_among(arguments: &[Word], found: &Found, system: &dyn System) -> Option<usize> {
    let can_run = |word: &Word| system.which(word, None).or_else(|| system.which(&format!("./{word}"), None)).is_some();
    let place = arguments.iter().position(|word| !word.starts_with('-') && can_run(word))?;
    let may_be_value = place > 0 && arguments[place - 1].starts_with('-') && !arguments[place - 1].contains('=');
    (!may_be_value || is_program(&arguments[place], found, system)).then_some(place)
}

/// Each word that starts with a dash, with the words up to the next.
fn options_in(words: &[String]) -> Vec<TypedOption> {
    let option = |words: &[String]| TypedOption {
        name: words[0].trim_start_matches('-').split('=').next().unwrap_or_default().to_owned(),
        values: words[1..].to_vec(),
        words: words.to_vec(),
    };
    words.chunk_by(|_, next| !next.starts_with('-')).map(option).collect()
}

//! Pipes, FIFOs and stdin among the files of a command. What we read of one would be lost to the job.

use std::path::Path;

use super::scripts::is_shell;
use crate::job::Word;
use crate::launch::System;
use crate::launch::contexts::python::is_interpreter;
use crate::launch::shell::locate;

const DESCRIPTORS: [&str; 3] = ["/dev/stdin", "/dev/fd/", "/proc/self/fd/"];
/// The options with which a launcher is given a file to read.
const FILE_OPTIONS: &str = "hostfile machinefile machine default-hostfile add-hostfile deepspeed-hostfile f H rf \
    rankfile map-by app configfile tune am multi-prog w nodelist x exclude F nodefile export-file env-file";

/// Makes the name of each stream unknown, so that nothing opens it, and no program that we ask is given it.
pub fn hide(words: &mut [Word], directory: &str, system: &dyn System) {
    for at in 1..words.len() {
        if let Some(start) = stream_in(&words[at], &words[at - 1], directory, system) {
            words[at] = Word::join(&[words[at].part(&words[at][..start]), Word::unknown()], "");
        }
    }
}

/// Where in `word` a stream's name starts. A program's arguments are not looked up: one may be on a dead mount.
fn stream_in(word: &Word, before: &str, directory: &str, system: &dyn System) -> Option<usize> {
    let is_code = word.contains(char::is_whitespace);
    if !is_code && let Some(start) = DESCRIPTORS.iter().find_map(|name| word.find(name)) {
        return Some(start);
    }
    let start = word.rfind('=').map_or(0, |at| at + 1);
    let is_operand = is_shell(before) || is_interpreter(before) || before.ends_with("sbatch");
    let is_read = is_operand || takes_file(before) || (start > 0 && takes_file(word.split('=').next()?));
    let name = &word[start..];
    let is_stream = is_read && word.part(name).is_known() && system.is_stream(Path::new(&locate(directory, name)));
    is_stream.then_some(start)
}

fn takes_file(option: &str) -> bool {
    option.starts_with('-') && FILE_OPTIONS.split_whitespace().any(|it| it == option.trim_start_matches('-'))
}

//! A command line of Python's.

use serde::Serialize;

use crate::launch::line::command::file_name;

#[derive(Debug, PartialEq, Serialize)]
pub struct Run<'a> {
    /// Those that change where modules are sought.
    #[serde(skip)]
    pub flags: Vec<String>,
    pub target: Target<'a>,
    /// It is started by `-m mpi4py`.
    pub through_mpi4py: bool,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "kind", content = "text")]
pub enum Target<'a> {
    Script(&'a str),
    Module(&'a str),
    Code(&'a str),
}

pub fn is_interpreter(program: &str) -> bool {
    let version = file_name(program).strip_prefix("python");
    version.is_some_and(|it| it.trim_end_matches(['m', 't']).chars().all(|c| c.is_ascii_digit() || c == '.'))
}

/// What the standard library's profilers are told to run.
fn profiled<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Target<'a>> {
    let mut is_module = false;
    loop {
        match words.next()? {
            "-o" | "--outfile" | "-s" | "--sort" => _ = words.next(),
            "-m" => is_module = true,
            option if option.starts_with('-') => {}
            module if is_module => return Some(Target::Module(module)),
            script => return Some(Target::Script(script)),
        }
    }
}

impl<'a> Run<'a> {
    /// None if it is no Python, or one that reads its input.
    pub fn of(command: &'a [String]) -> Option<Self> {
        command.first().filter(|first| is_interpreter(first))?;
        let (mut words, mut flags, mut through_mpi4py) = (command[1..].iter().map(String::as_str), Vec::new(), false);
        loop {
            let word = words.next()?;
            let Some(letters) = word.strip_prefix('-') else {
                return Some(Self { flags, target: Target::Script(word), through_mpi4py });
            };
            if through_mpi4py && ["-rc", "-mpe", "-vt", "-profile", "-p"].contains(&word) {
                words.next();
                continue;
            } else if letters.starts_with('-') {
                continue;
            }
            let (plain, valued) = letters.split_at(letters.find(['c', 'm', 'W', 'X']).unwrap_or(letters.len()));
            flags.extend(plain.chars().filter(|flag| "EISsP".contains(*flag)).map(|flag| format!("-{flag}")));
            let Some((option, value)) = valued.split_at_checked(1) else { continue };
            let target = match (option, if value.is_empty() { words.next()? } else { value }) {
                ("m", "mpi4py" | "mpi4py.run" | "mpi4py.futures") => {
                    through_mpi4py = true;
                    continue;
                }
                ("m", "cProfile" | "profile") => profiled(&mut words)?,
                ("m", module) => Target::Module(module),
                ("c", code) => Target::Code(code),
                _ => continue,
            };
            return Some(Self { flags, target, through_mpi4py });
        }
    }

    pub fn script(&self) -> Option<&'a str> {
        if let Target::Script(path) = self.target { Some(path) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_python_is_to_run() {
        for (line, expected) in [
            ("python3.12 -us -W ignore -m mpi4py a.py -m b", Some((Target::Script("a.py"), vec!["-s"], true))),
            ("/env/bin/python -Im pkg.tool a.py", Some((Target::Module("pkg.tool"), vec!["-I"], false))),
            ("python -Xdev -c 'import a'", Some((Target::Code("import a"), vec![], false))),
            ("python -m cProfile -o out a.py", Some((Target::Script("a.py"), vec![], false))),
            ("python", None),
            ("python-config a.py", None),
        ] {
            let words = shlex::split(line).unwrap();
            let run = Run::of(&words);
            let found = run
                .as_ref()
                .map(|it| (&it.target, Vec::from_iter(it.flags.iter().map(String::as_str)), it.through_mpi4py));
            assert_eq!(
                found,
                expected.as_ref().map(|(target, flags, through)| (target, flags.clone(), *through)),
                "{line}"
            );
        }
    }
}

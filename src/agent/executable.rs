//! What kind of program a file is, and what the loader makes of it. The program itself is never run.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use object::elf::{FileHeader64, PT_DYNAMIC, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

use super::gate;
use crate::base::process;
use crate::base::process::Ending;
use crate::facts::{Format, Libraries, Library, is_mpi_library};

struct Elf {
    machine: u16,
    dynamic: bool,
    is_whole: bool,
    loader: Option<String>,
}

/// `forwarded` is a second library path, tried if something is missing under the first.
pub fn format(path: &Path, search_path: &str, library_path: Option<&str>, forwarded: Option<&str>) -> Format {
    let mut head = [0; 256];
    let Ok(length) = File::open(path).and_then(|file| file.read_at(&mut head, 0)) else { return Format::Other };
    if let Some(line) = head[..length].strip_prefix(b"#!") {
        return script(String::from_utf8_lossy(line).split('\n').next().unwrap_or_default(), search_path);
    }
    let elf = match read_elf(path) {
        Some(elf) if elf.is_whole => elf,
        Some(_) => return Format::Truncated,
        None if head[..length].contains(&0) => return Format::Other,
        None => return Format::Text,
    };
    let native = read_elf(Path::new("/proc/self/exe")).is_none_or(|own| own.machine == elf.machine);
    let list = |library_path| match trace(path, library_path) {
        Trace::Listed(text) => Some(parse_trace(&text)),
        Trace::Failed(how) => Some(Libraries { unasked: Some(how), ..Libraries::default() }),
        Trace::NotDynamic => None,
    };
    let mut libraries = native.then(|| list(library_path)).flatten().map(Box::new);
    if let Some(libraries) = libraries.as_mut().filter(|it| !it.missing.is_empty() && forwarded.is_some()) {
        libraries.found_if_forwarded = list(forwarded).is_some_and(|it| it.missing.is_empty() && it.unasked.is_none());
    }
    Format::Elf { native, libraries }
}

fn script(first_line: &str, search_path: &str) -> Format {
    // The kernel keeps a carriage return as part of the name.
    let mut words = first_line.split([' ', '\t']).filter(|word| !word.is_empty());
    let (interpreter, interpreter_exists) = match (words.next().unwrap_or_default(), words.next()) {
        (env, Some(name)) if env.ends_with("/env") && !name.starts_with('-') => {
            (name, process::which_on(search_path.as_ref(), name).is_some())
        }
        (path, _) => (path, Path::new(path).exists()),
    };
    Format::Script { interpreter: interpreter.to_owned(), interpreter_exists }
}

/// Only 64-bit files: no MPI of this century's clusters is anything else.
fn read_elf(path: &Path) -> Option<Elf> {
    let file = File::open(path).ok()?;
    let (size, data) = (file.metadata().ok()?.len(), &ReadCache::new(file));
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let table = header.program_headers(endian, data);
    let segments = || table.iter().copied().flatten();
    let fits = |(start, length): (u64, u64)| length == 0 || start.checked_add(length).is_some_and(|end| end <= size);
    let loader = segments().find_map(|segment| segment.interpreter(endian, data).ok()?);
    Some(Elf {
        machine: header.e_machine(endian),
        is_whole: table.is_ok() && segments().all(|it| it.p_type(endian) != PT_LOAD || fits(it.file_range(endian))),
        dynamic: segments().any(|segment| segment.p_type(endian) == PT_DYNAMIC),
        loader: loader.map(|name| String::from_utf8_lossy(name).into_owned()),
    })
}

/// What a program's loader says of it.
pub(super) enum Trace {
    Listed(String),
    NotDynamic,
    /// With the reason why the loader could not be asked.
    Failed(String),
}

pub(super) fn trace(program: &Path, library_path: Option<&str>) -> Trace {
    let Some(elf) = read_elf(program) else { return Trace::NotDynamic };
    // A shared library names no loader; the shell's is the system's.
    let is_library = elf.dynamic && program.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"));
    let Some(loader) = elf.loader.or_else(|| read_elf(Path::new("/bin/sh")).filter(|_| is_library)?.loader) else {
        return Trace::NotDynamic;
    };
    if !Path::new(&loader).exists() {
        return Trace::Listed(format!("{loader} => not found"));
    }
    // Any loader but glibc's would ignore the variable, and run the program.
    let Ok(admitted) = gate::admit(&loader) else {
        return Trace::Failed(format!("its loader, {loader}, is not one that can be asked"));
    };
    let mut command = admitted.command();
    command.arg(program).env("LD_TRACE_LOADED_OBJECTS", "1").env("LC_ALL", "C");
    command.envs(library_path.map(|path| ("LD_LIBRARY_PATH", path)));
    // The caller's own deadline is shorter, and reports the hang.
    let output = process::run(&mut command, Duration::from_secs(600), 1 << 20);
    match output.ending {
        Ending::Exited(0 | 1 | 127) => Trace::Listed(output.stdout + &output.stderr),
        _ => Trace::Failed(format!("its loader, {loader}, ended without an answer")),
    }
}

/// Each library's name, and the path at which the loader finds it.
pub(super) fn found_in(trace: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = trace.lines().filter_map(|line| Some(line.trim().rsplit_once(" (0x")?.0));
    // A library that the program names by its path has no arrow.
    lines.map(|line| line.split_once(" => ").unwrap_or((line.rsplit('/').next().unwrap_or(line), line)))
}

pub(super) fn parse_trace(trace: &str) -> Libraries {
    let mut libraries = Libraries::default();
    for line in trace.lines().map(str::trim) {
        if let Some(name) = line.strip_suffix(" => not found") {
            libraries.missing.push(name.to_owned());
        } else if let Some((_, rest)) = line.split_once(": error while loading shared libraries: ")
            && let Some((name, defect)) = rest.split_once(": ")
        {
            libraries.missing.push(name.rsplit('/').next().unwrap_or(name).to_owned());
            libraries.defect = Some(defect.to_owned());
        } else if let Some((_, rest)) = line.split_once(": version `") {
            libraries
                .missing
                .extend(rest.split_once("' not found").map(|(version, _)| format!("symbol version {version}")));
        }
    }
    found_in(trace).for_each(|(name, path)| note_library(&mut libraries, name, Path::new(path)));
    libraries.missing.sort();
    libraries.missing.dedup();
    libraries
}

/// Adds one that was loaded, if it is MPI's or tells which network that uses.
pub(super) fn note_library(libraries: &mut Libraries, name: &str, path: &Path) {
    if is_mpi_library(name) {
        libraries.mpi.push(Library {
            name: name.to_owned(),
            real_path: path.canonicalize().unwrap_or_else(|_| path.into()).to_string_lossy().into_owned(),
            bytes: path.metadata().map_or(0, |file| file.len()),
        });
    } else if let Some(stem @ ("libucp" | "libfabric")) = name.split(".so").next() {
        libraries.networks.push(stem.to_owned());
    } else if matches!(name.split(".so").next(), Some("libuct" | "libibverbs")) {
        libraries.rdma.push(path.components().collect::<std::path::PathBuf>().to_string_lossy().into_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_missing_libraries_and_symbol_versions() {
        let libraries = parse_trace(
            "./a: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./a)\n\tlibhdf5.so.200 => not found\n\
             \tlibmpi.so.40 => /no where/libmpi.so.40 (0x7f00)\n\tlibmpfr.so.6 => /lib/libmpfr.so.6 (0x7f01)",
        );
        assert_eq!(libraries.missing, ["libhdf5.so.200", "symbol version GLIBC_2.34"]);
        assert_eq!(libraries.mpi.iter().map(|it| &*it.real_path).collect::<Vec<_>>(), ["/no where/libmpi.so.40"]);
    }

    #[test]
    fn reads_why_a_library_cannot_be_used() {
        let libraries = parse_trace("./a: error while loading shared libraries: /sw/libhdf5.so.200: file too short");
        assert_eq!(libraries.complaint().unwrap(), "the loader cannot use libhdf5.so.200: file too short");
    }

    #[test]
    fn an_interpreter_is_sought_as_the_kernel_and_env_would() {
        let script = tempfile::NamedTempFile::new().unwrap();
        for (line, exists) in [
            ("/bin/sh\r", false),
            ("/usr/bin/env sh\r", false),
            ("/usr/bin/env absent", false),
            (" /usr/bin/env sh", true),
            ("/bin/sh -e", true),
        ] {
            std::fs::write(&script, format!("#!{line}\ntrue\n")).unwrap();
            let found = format(script.path(), "/usr/bin:/bin", None, None);
            assert!(
                matches!(found, Format::Script { interpreter_exists, .. } if interpreter_exists == exists),
                "{line}"
            );
        }
    }
}

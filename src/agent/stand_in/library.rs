//! Asking the loader which MPI library a program gets. The program is never run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, FileHeader64, SHT_DYNSYM};
use object::read::elf::{Dyn, FileHeader, Sym};
use object::{Endianness, ReadCache};

use crate::agent::executable::{self, Trace};
use crate::facts::{Linked, Trouble};

/// A profiler defines `MPI_Init` too, and so does a serial stub. Only an MPI defines this.
const OWN_SYMBOL: &[u8] = b"PMPI_Init";
/// The host program has these already.
const C_LIBRARY: [&str; 2] = ["libc.so.", "ld-"];

/// What the helper is to load: the libraries that MPI needs, each after its own, and then MPI.
pub struct Found {
    pub linked: Linked,
    pub load_order: Vec<String>,
}

/// `scripts` are those that the program, an interpreter, is given.
pub fn of_program(program: &Path, scripts: &[PathBuf], library_path: Option<&str>) -> Result<Found, Trouble> {
    let trace = match executable::trace(program, library_path) {
        Trace::Listed(text) => text,
        Trace::NotDynamic => String::new(),
        Trace::Failed(how) => return Err(Trouble::NoStandIn(how)),
    };
    if let Some(complaint) = executable::parse_trace(&trace).complaint() {
        return Err(Trouble::Libraries(complaint));
    }
    let paths = BTreeMap::from_iter(executable::found_in(&trace));
    let mut candidates = executable::found_in(&trace).filter(|(name, _)| name.contains("mpi"));
    let Some((_, library)) = candidates.find(|(_, path)| defines_mpi(Path::new(path))) else {
        return Ok(Found { linked: without_library(program, scripts), load_order: Vec::new() });
    };
    let mut load_order = Vec::new();
    add_with_needs(library, &paths, &mut Vec::new(), &mut load_order);
    Ok(Found { linked: Linked::Library(library.to_owned()), load_order })
}

fn add_with_needs<'a>(path: &'a str, paths: &BTreeMap<&str, &'a str>, met: &mut Vec<&'a str>, order: &mut Vec<String>) {
    if met.contains(&path) {
        return;
    }
    met.push(path);
    for name in needed(Path::new(path)).unwrap_or_default() {
        if let Some(path) = paths.get(name.as_str()).filter(|_| !C_LIBRARY.iter().any(|it| name.starts_with(it))) {
            add_with_needs(path, paths, met, order);
        }
    }
    order.push(path.to_owned());
}

fn needed(library: &Path) -> Option<Vec<String>> {
    let data = &ReadCache::new(File::open(library).ok()?);
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let (entries, link) = sections.dynamic(endian, data).ok()??;
    let strings = sections.strings(endian, data, link).ok()?;
    let names = entries.iter().filter(|entry| entry.tag32(endian) == Some(DT_NEEDED));
    Some(
        names
            .filter_map(|it| Some(String::from_utf8_lossy(strings.get(it.val32(endian)?).ok()?).into_owned()))
            .collect(),
    )
}

fn defines_mpi(library: &Path) -> bool {
    let search = || {
        let data = &ReadCache::new(File::open(library).ok()?);
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let symbols = sections.symbols(endian, data, SHT_DYNSYM).ok()?;
        // One read of all the names is far quicker than a read for each.
        let names =
            object::read::elf::SectionHeader::data(sections.section(symbols.string_section()).ok()?, endian, data);
        let names = names.ok()?;
        let name_at = |at: u32| names.get(at as usize..)?.split(|&byte| byte == 0).next();
        Some(symbols.iter().any(|it| !it.is_undefined(endian) && name_at(it.st_name(endian)) == Some(OWN_SYMBOL)))
    };
    search().unwrap_or(false)
}

/// For a program that loads no MPI library as it starts. Its text shows whether it may still use one.
pub fn without_library(program: &Path, scripts: &[PathBuf]) -> Linked {
    if holds_any(program, &["MPI_Init"]) || scripts.iter().any(|script| holds_any(script, &["MPI", "Rmpi"])) {
        return Linked::Hidden;
    }
    let mut files = [program].into_iter().chain(scripts.iter().map(PathBuf::as_path));
    if files.any(reads_its_rank) { Linked::OnlyRank } else { Linked::Nothing }
}

/// Such a program shares its work out with no MPI, by the number that the launcher gives each copy.
pub fn reads_its_rank(file: &Path) -> bool {
    holds_any(file, &["_RANK", "_PROCID"])
}

fn holds_any(path: &Path, words: &[&str]) -> bool {
    const OVERLAP: usize = 16;
    let (Ok(mut file), mut buffer) = (File::open(path), vec![0; 1 << 20]) else { return false };
    while let Ok(length @ 1..) = file.read(&mut buffer[OVERLAP..]) {
        if words.iter().any(|word| memchr::memmem::find(&buffer[..OVERLAP + length], word.as_bytes()).is_some()) {
            return true;
        }
        buffer.copy_within(length..OVERLAP + length, 0);
    }
    false
}

//! The files as a script's earlier commands have left them. None of those commands is run.

use std::path::Path;

use imbl::{OrdMap, Vector};

use super::{Place, Shell};
use crate::base::span::Span;
use crate::base::text::wildcard_matches;
use crate::job::{Absent, Word};
use crate::launch::System;
use crate::launch::line::command::file_name;

/// Past this many names that are partly open, any file may have been written.
const MAX_PATTERNS: usize = 64;
const MAX_FOLDERS_TRIED: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Made {
    Folder,
    /// A file, with its text as far as that is known.
    File(Word),
    /// A copy of this real file or folder, or a link to it.
    Copy(String),
    /// It, and anything below it, may or may not be there.
    Anything,
    Removed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// It is on this machine, at this path, or is a copy of what is.
    Real(String),
    Made(Made),
    Perhaps,
    Absent,
}

/// What a file is wanted for. Fewer commands make programs than make data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Data,
    Program,
    /// A program that is sought on `PATH`, or a package.
    Installed,
}

/// A copy costs nothing, so each command may have its own.
#[derive(Clone, Default)]
pub struct Files {
    /// By absolute path.
    changes: OrdMap<String, (Made, Span)>,
    /// The names of files that were written at a path that is not known.
    patterns: Vector<(String, Span)>,
    /// The file names among the arguments of programs that we know nothing of.
    named: OrdMap<String, Span>,
    /// The same for the names that `chmod` was given. Their text stays as it is.
    permitted: OrdMap<String, Span>,
    /// The last command that may have made any file for this use, and so for those before it.
    makers: OrdMap<Use, Span>,
    /// A command has put files on other hosts.
    pub are_spread: bool,
}

impl Files {
    /// `path` is absolute.
    pub fn change(&mut self, path: &Word, made: Made, by: &Span) {
        if path.has_shape() {
            let below = Vec::from_iter(self.below(path).filter(|_| made == Made::Removed).cloned());
            below.iter().for_each(|path| _ = self.changes.remove(path));
            self.changes.insert(path.to_string(), (made, by.clone()));
        } else if made != Made::Removed && self.patterns.len() < MAX_PATTERNS {
            self.patterns.push_back((file_name(&path.pattern()).to_owned(), by.clone()));
        } else if made != Made::Removed {
            self.allow_for(Use::Program, by);
        }
    }

    /// Notes a command that may make any file of this kind.
    pub fn allow_for(&mut self, kind: Use, by: &Span) {
        self.makers.insert(kind, by.clone());
    }

    pub(super) fn allow_for_installer(&mut self, by: &Span) {
        self.allow_for(Use::Installed, by);
    }

    pub(super) fn note_named(&mut self, word: &str, by: &Span) {
        word.split(['/', '=', ':']).for_each(|name| _ = self.named.insert(name.to_owned(), by.clone()));
    }

    pub(super) fn note_chmod(&mut self, path: &str, by: &Span) {
        self.permitted.insert(file_name(path).to_owned(), by.clone());
    }

    /// The command that may have changed who can run this file.
    pub fn permitter_of(&self, path: &str) -> Option<&Span> {
        self.changer_of(path).or_else(|| self.permitted.get(file_name(path)))
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = &String> {
        let start = format!("{}/", folder.trim_end_matches('/'));
        self.changes.range(start.clone()..).map(|(path, _)| path).take_while(move |path| path.starts_with(&start))
    }

    /// The change to this path or to the nearest folder above it, and the rest of the path.
    fn change_at<'p>(&self, path: &'p str) -> Option<(&(Made, Span), &'p str)> {
        let mut ends = [path.len()].into_iter().chain(path.rmatch_indices('/').map(|(at, _)| at));
        ends.find_map(|end| Some((self.changes.get(&path[..end])?, &path[end..])))
    }

    /// Whether this folder's list of files is still the real one.
    pub(super) fn leaves_alone(&self, folder: &str) -> bool {
        self.change_at(folder).is_none()
            && !self.has_changes_in(folder)
            && self.makers.is_empty()
            && self.patterns.is_empty()
    }

    pub fn has_changes_in(&self, folder: &str) -> bool {
        self.below(folder).next().is_some()
    }

    /// The command that has made this very path.
    pub fn made_by(&self, path: &str) -> Option<&Span> {
        self.change_at(path).filter(|((made, _), _)| *made != Made::Removed).map(|((_, by), _)| by)
    }

    pub fn remover_of(&self, path: &str) -> Option<&Span> {
        self.change_at(path).filter(|((made, _), _)| *made == Made::Removed).map(|((_, by), _)| by)
    }

    /// The command that has written this file, or that was given its name and so may have.
    pub fn changer_of(&self, path: &str) -> Option<&Span> {
        let written = self.change_at(path).filter(|((made, _), rest)| rest.is_empty() || *made == Made::Anything);
        let of_pattern = || self.patterns.iter().find(|(pattern, _)| wildcard_matches(pattern, file_name(path)));
        let written = written.filter(|((made, _), _)| *made != Made::Removed).map(|((_, by), _)| by);
        written.or_else(|| self.named.get(file_name(path))).or_else(|| of_pattern().map(|(_, by)| by))
    }

    /// The command that may make this file, if it is not there.
    pub fn maker_of(&self, path: &str, kind: Use) -> Option<&Span> {
        self.permitter_of(path).or_else(|| self.maker_of_any(kind))
    }

    pub fn maker_of_any(&self, kind: Use) -> Option<&Span> {
        self.makers.range(kind..).next().map(|(_, by)| by)
    }

    /// `path` is absolute.
    pub fn presence(&self, path: &Word, kind: Use, system: &dyn System) -> Presence {
        if !path.has_shape() {
            return Presence::Perhaps;
        }
        let real = match self.change_at(path) {
            Some(((Made::Anything, _), _)) if !system.exists(Path::new(path.as_str())) => return Presence::Perhaps,
            Some(((Made::Anything, _), _)) => Some(path.to_string()),
            Some(((Made::Copy(original), _), rest)) => Some(format!("{original}{rest}")),
            Some(((Made::Removed, _), _)) => None,
            Some(((made, _), "")) => return Presence::Made(made.clone()),
            Some(_) => None,
            None if !path.is_known() => return Presence::Perhaps,
            None => Some(path.to_string()),
        };
        match real.filter(|real| system.exists(Path::new(real))) {
            Some(real) => Presence::Real(real),
            None if self.maker_of(path, kind).is_some() => Presence::Perhaps,
            None => Presence::Absent,
        }
    }
}

impl Place {
    /// Whether the script's host lacks a path that this machine lacks. It shares `shared` with this machine.
    pub fn lacks_too(self, path: &str, shared: &[&str], system: &dyn System) -> bool {
        match self {
            Self::Here | Self::OneRank => true,
            Self::AnyRank => false,
            Self::Batch { is_on_a_node, .. } => {
                let is_shared = shared.iter().any(|folder| !folder.is_empty() && Path::new(path).starts_with(folder));
                is_on_a_node || is_shared || system.is_on_file_server(Path::new(path))
            }
        }
    }
}

/// `typed` leads to `path`, which does not exist. The first of its parts that is missing may be misspelt, or may
/// be one folder further down.
pub fn absent(typed: &str, path: &str, system: &dyn System) -> Absent {
    let missing = Path::new(path).ancestors().take_while(|it| !system.exists(it)).last().unwrap_or(Path::new(path));
    let name = missing.file_name().unwrap_or_default().to_string_lossy();
    let others = system.list(missing.parent().unwrap_or(missing));
    let near = Absent::among(&name, others.iter().map(String::as_str)).near;
    let in_place =
        |near: String| typed.rfind(&*name).map(|at| [&typed[..at], &near, &typed[at + name.len()..]].concat());
    let has_it =
        |folder: &&String| !folder.starts_with('.') && system.exists(&missing.with_file_name(folder).join(&*name));
    let one_down = || Some(format!("{}/{name}", others.iter().take(MAX_FOLDERS_TRIED).find(has_it)?));
    Absent { name: typed.to_owned(), near: near.filter(|near| *near != name).or_else(one_down).and_then(in_place) }
}

impl Shell<'_> {
    pub(super) fn presence(&self, path: &Word) -> Presence {
        self.presence_for(Use::Data, path)
    }

    pub(super) fn presence_for(&self, kind: Use, path: &Word) -> Presence {
        if path.is_empty() {
            return Presence::Absent;
        }
        let (path, home) = (self.place(path), self.value("HOME"));
        let shared = [self.start.directory.as_str(), &home];
        let is_sure =
            || self.files.change_at(&path).is_some() || self.start.place.lacks_too(&path, &shared, self.system);
        match self.files.presence(&path, kind, self.system) {
            Presence::Absent if self.others_make_folders || !is_sure() => Presence::Perhaps,
            presence => presence,
        }
    }

    pub(super) fn absent(&self, path: &Word) -> Absent {
        absent(path, &self.place(path), self.system)
    }

    /// In a branch that may not be taken, nothing is sure.
    pub(super) fn make(&mut self, path: &Word, made: Made) {
        let path = self.place(path);
        let made = if self.branch.is_some() { Made::Anything } else { made };
        self.files.change(&path, made, &self.at);
    }
}

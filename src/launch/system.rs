//! All that this part may learn of the launch host by itself.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::process::Output;
use crate::facts::Libraries;
use crate::launch::search::Search;

pub trait System {
    /// Runs a program that only prints facts. A variable with no value is unset.
    fn run(&self, program: &Path, arguments: &[&str], variables: &[(&str, Option<&str>)]) -> Output;

    /// A small text file.
    fn read(&self, path: &Path) -> Result<String>;

    /// The names in a directory.
    fn list(&self, folder: &Path) -> Vec<String>;

    /// With links followed; none if it does not exist.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;

    fn is_directory(&self, path: &Path) -> bool;

    /// Whether it exists, or this user could make it.
    fn may_create(&self, path: &Path) -> bool;

    /// As a shell would find it, with this `PATH` or our own.
    fn which(&self, name: &str, path: Option<&str>) -> Option<PathBuf>;

    /// What the loader finds for a program that is started in `directory`.
    fn libraries(&self, program: &str, directory: &str, search: Search) -> Option<Libraries>;

    /// That of the user's account; not `$SHELL`, which the user may have changed since logging in.
    fn login_shell(&self) -> Option<String>;

    fn is_root(&self) -> bool;

    /// What a program prints, on both streams.
    fn ask(&self, program: &Path, arguments: &[&str]) -> String {
        let output = self.run(program, arguments, &[]);
        output.stdout + &output.stderr
    }

    fn exists(&self, path: &Path) -> bool {
        self.real_path(path).is_some()
    }
}

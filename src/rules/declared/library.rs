//! Finding and reading checks: the shipped ones, then the site's, the user's, and those named on the command line.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use yaml_serde::{Deserializer, Value};

use crate::base::quantity::Quantity;
use crate::base::yaml::Parsed;
use crate::base::{text, yaml};
use crate::job::declared::Check;
use crate::job::{Areas, Severity};
use crate::rules::{Code, catalog};

const SHIPPED: [(&str, &str); 3] = [
    ("checks/alike.yaml", include_str!("../../../checks/alike.yaml")),
    ("checks/health.yaml", include_str!("../../../checks/health.yaml")),
    ("checks/devices.yaml", include_str!("../../../checks/devices.yaml")),
];
const MAX_CHECKS: usize = 500;
pub const SITE_FOLDER: &str = "/etc/clustercheck";

pub struct Loaded {
    pub check: Check,
    /// None for a shipped check.
    pub file: Option<PathBuf>,
    line: usize,
}

/// Checks with distinct ids, each after those that it needs.
#[derive(Default)]
pub struct Library {
    pub entries: Vec<Loaded>,
}

/// What a configuration may change in a check.
#[derive(Clone)]
pub struct Threshold {
    pub at_least: Option<Parsed<Quantity>>,
    pub at_most: Option<Parsed<Quantity>>,
    pub tolerance: Option<Parsed<Quantity>>,
    pub severity: Option<Severity>,
    pub enabled: Option<bool>,
}

/// The site's folder, then the user's. A relative `HOME` would mean the working directory, and is ignored.
pub fn standard_folders() -> Vec<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let own = absolute("XDG_CONFIG_HOME").or_else(|| Some(absolute("HOME")?.join(".config")));
    [PathBuf::from(SITE_FOLDER)].into_iter().chain(own.map(|folder| folder.join("clustercheck"))).collect()
}

impl Loaded {
    fn place(&self) -> String {
        format!("{}:{}", self.file.as_deref().unwrap_or(Path::new("checks")).display(), self.line)
    }
}

impl Library {
    /// A check replaces one with the same id from an earlier folder.
    pub fn load(named: &[PathBuf]) -> Result<Self> {
        let mut library = Self::default();
        for (name, text) in SHIPPED {
            library.entries.extend(parse(name, text, None)?);
        }
        let standard = standard_folders().into_iter().map(|folder| folder.join("checks")).filter(|it| it.is_dir());
        for folder in standard {
            library.add(&yaml_files(&folder)?)?;
        }
        for path in named {
            let files = if path.is_dir() { yaml_files(path)? } else { vec![path.clone()] };
            ensure!(!files.is_empty(), "{} holds no .yaml or .yml file", path.display());
            library.add(&files)?;
        }
        library.sort()?;
        Ok(library)
    }

    fn add(&mut self, files: &[PathBuf]) -> Result<()> {
        let mut places: HashMap<String, String> = HashMap::new();
        for path in files {
            let (name, text) = (path.to_string_lossy(), yaml::read_trusted(path)?);
            for loaded in parse(&name, &text, Some(path))? {
                let (id, place) = (&loaded.check.id, loaded.place());
                ensure!(Code::named(id).is_none(), "{place}: `{id}` is a built-in code; choose another id");
                if let Some(first) = places.insert(id.clone(), place.clone()) {
                    bail!("{place}: `{id}` is already declared at {first}; choose another id");
                }
                self.entries.retain(|earlier| earlier.check.id != *id);
                self.entries.push(loaded);
                ensure!(self.entries.len() <= MAX_CHECKS, "{place}: there may be at most {MAX_CHECKS} checks");
            }
        }
        Ok(())
    }

    fn sort(&mut self) -> Result<()> {
        for loaded in self.entries.iter().filter(|loaded| loaded.file.is_some()) {
            for need in &loaded.check.needs.0 {
                let known = || self.codes().chain(catalog::AREAS);
                let hint = || text::suggestion(need, known());
                ensure!(known().any(|it| it == need), "{}: there is no check `{need}`{}", loaded.place(), hint());
            }
        }
        let mut waiting = std::mem::take(&mut self.entries);
        while let Some(first) = waiting.first() {
            let is_ready = |it: &Loaded| !waiting.iter().any(|other| it.check.needs.0.contains(&other.check.id));
            let circle = || format!("{}: the `needs` of `{}` lead in a circle", first.place(), first.check.id);
            let next = waiting.iter().position(is_ready).with_context(circle)?;
            self.entries.push(waiting.remove(next));
        }
        Ok(())
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.entries.iter().map(|loaded| &loaded.check)
    }

    /// Every code that a finding can have.
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.checks().map(|check| check.id.as_str()).chain(Code::ALL.iter().map(|code| code.as_str()))
    }

    pub fn adjust(&mut self, id: &str, threshold: Threshold) -> Result<()> {
        let Threshold { at_least, at_most, tolerance, severity, enabled } = threshold;
        let Some(index) = self.checks().position(|check| check.id == id) else {
            ensure!(
                Code::named(id).is_some(),
                "there is no declared check or code `{id}`{}",
                text::suggestion(id, self.codes())
            );
            let has_more = at_least.or(at_most).or(tolerance).is_some() || enabled.is_some();
            ensure!(!has_more, "`{id}` is built in, so only its `severity` can be set");
            return Ok(());
        };
        let check = &mut self.entries[index].check;
        check.expect.at_least = at_least.or(check.expect.at_least.take());
        check.expect.at_most = at_most.or(check.expect.at_most.take());
        check.expect.tolerance = tolerance.or(check.expect.tolerance.take());
        check.severity = severity.or(check.severity);
        if let Some((key, reason)) = check.mistake() {
            bail!("`{key}` does not suit `{id}`: {reason}");
        }
        if enabled == Some(false) {
            self.entries.remove(index);
        }
        Ok(())
    }

    /// Keeps the checks of these areas, and those that they need.
    pub fn narrow(&mut self, areas: &Areas) {
        let mut needed: Vec<String> = Vec::new();
        for index in (0..self.entries.len()).rev() {
            let check = &self.entries[index].check;
            if areas.includes(check.area()) || needed.contains(&check.id) {
                needed.extend(check.needs.0.iter().cloned());
            } else {
                self.entries.remove(index);
            }
        }
    }
}

/// Editors' hidden files and backups are left out.
fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml")) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// Each document of a file is one check, or a list of them.
fn parse(name: &str, text: &str, file: Option<&Path>) -> Result<Vec<Loaded>> {
    let located = |error| yaml::located(name, text, &error);
    let mut checks = Vec::new();
    for (shape, document) in Deserializer::from_str(text).zip(Deserializer::from_str(text)) {
        match Value::deserialize(shape).map_err(located)? {
            Value::Null => {}
            Value::Sequence(_) => checks.extend(Vec::<Check>::deserialize(document).map_err(located)?),
            _ => checks.push(Check::deserialize(document).map_err(located)?),
        }
    }
    let mut line = 0;
    let mut loaded = Vec::new();
    for check in checks {
        line = yaml::line_of_key(text, "id", line + 1);
        if let Some((key, reason)) = check.mistake() {
            bail!("{name}:{}: {reason}", yaml::line_of_key(text, key, line));
        }
        loaded.push(Loaded { check, file: file.map(Path::to_owned), line });
    }
    Ok(loaded)
}

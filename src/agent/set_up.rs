//! Running what sets a job's environment up, in a child: an installation's file for `source`, or a tool such as Lmod.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::gate;
use crate::base::{installed, process};
use crate::job::Environment;
use crate::launch::{Call, SetUp};

/// A busy shared file system may make these slow.
pub const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_MODULE_FILES: usize = 20_000;
/// With these in the environment, a shell, Lua, Tcl or Python would load code that the user may have written.
const LOADING: [&str; 9] = [
    "BASH_ENV",
    "ENV",
    "LD_PRELOAD",
    "LD_AUDIT",
    "LUA_INIT",
    "PYTHONSTARTUP",
    "PYTHONPATH",
    "PYTHONHOME",
    "PROMPT_COMMAND",
];
/// With these, a modulefile in Lua or Tcl runs a command, or writes a file, while it is read.
const ACTING: &str = r"(?x)
    \b(subprocess|capture|source_sh|require|dofile|loadfile|loadstring)\b\ *[(\x22'{]
    | \b(io|posix|lfs)[.:\[]
    | \bos[.\[](execute|remove|rename|\x22|')
    | (?m:(^|[\[;{])\s*(exec|system|open|source|source-sh|eval|file\ +(delete|mkdir|copy|rename|link))\s)";
/// Prints the status, and then each name with its kind and its value.
const SCRIPT: &str = r#"
__before=" $(compgen -v | tr '\n' ' ') __before __file __name __status PIPESTATUS FUNCNAME "
__file=$1; shift
. "$__file" "$@" >/dev/null 2>&1 </dev/null; __status=$?
set +eu; unset IFS; builtin printf '%s\0' "$__status"
for __name in $(compgen -e); do builtin printf '%s\0' exported "$__name" "${!__name}"; done
for __name in $(compgen -v); do
    [[ $__before == *" $__name "* ]] || builtin printf '%s\0' other "$__name" "${!__name}"
done
for __name in $(compgen -A function); do builtin printf '%s\0' function "$__name" ''; done
"#;

fn is_withheld(name: &str) -> bool {
    LOADING.contains(&name) || name.starts_with("BASH_FUNC_")
}

/// Only an installation's programs may be found by what we run.
fn installed_folders(search_path: &str) -> impl Iterator<Item = &str> {
    search_path.split(':').filter(|folder| folder.starts_with('/') && installed::is_packaged(Path::new(folder)))
}

/// None if the file may not be run, or did not come to its end.
pub fn source(file: &Path, arguments: &[String], environment: &Environment) -> Option<SetUp> {
    gate::is_set_up_file(file).then_some(())?;
    // In an empty home it can neither write the user's files nor read in the user's own set-up.
    let home = tempfile::tempdir().ok()?;
    let (stand_in, real) = (home.path().to_str()?, environment.get("HOME").map_or("", String::as_str));
    let mut bash = process::system_tool("bash");
    let search_path = environment.get("PATH").map_or("", String::as_str);
    let own_path = Vec::from_iter(installed_folders(search_path).chain(["/usr/bin", "/bin"])).join(":");
    bash.env_clear().envs(environment.iter().filter(|(name, _)| !is_withheld(name) && !name.starts_with("XDG_")));
    bash.env("HOME", stand_in).env("PATH", &own_path).current_dir(stand_in);
    let output = process::run(
        bash.args(["--noprofile", "--norc", "-c", SCRIPT, "bash"]).arg(file).args(arguments),
        TIMEOUT,
        8 << 20,
    );
    let fields = Vec::from_iter(output.stdout.split('\0'));
    let (status, entries) = fields.split_first().filter(|(_, entries)| output.succeeded() && !entries.is_empty())?;
    let kept = |name: &&String| {
        is_withheld(name) || name.starts_with("XDG_") || ["PWD", "OLDPWD", "SHLVL", "_"].contains(&name.as_str())
    };
    let mut set_up = SetUp { succeeded: *status == "0", ..SetUp::default() };
    for [kind, name, value] in entries.as_chunks().0 {
        let (name, value) = ((*name).to_owned(), value.replace(stand_in, real));
        match *kind {
            "function" => set_up.functions.push(name),
            _ if kept(&&name) && !name.starts_with("PYTHON") => {}
            "exported" if name == "PATH" => _ = set_up.exported.insert(name, value.replacen(&own_path, search_path, 1)),
            "exported" => _ = set_up.exported.insert(name, value),
            _ => _ = set_up.others.insert(name, value),
        }
    }
    for name in environment.keys().filter(kept) {
        // It has added to an empty list what it would have added to the user's.
        let added = set_up.exported.remove(name).filter(|_| name == "PYTHONPATH");
        let parts = added.iter().map(|it| it.trim_matches(':')).chain([environment[name].as_str()]);
        set_up.exported.insert(name.clone(), Vec::from_iter(parts).join(":"));
    }
    Some(set_up)
}

/// For a tool that prints shell code. The error says why it may not be asked.
pub fn tool(path: &Path, call: &Call) -> Result<Command, String> {
    let environment = call.environment;
    let mut command = gate::admit(path).map_err(|barred| barred.to_string())?.command();
    let is_for_modules = ["lmod", "modulecmd"].iter().any(|name| path.to_string_lossy().contains(name));
    if let Some(file) = is_for_modules.then(|| acting_module_file(environment)).flatten() {
        return Err(format!("{} is your own file, and runs commands", file.display()));
    }
    // A module may add to this list, and its tool does not load Python.
    let is_needed = |name: &str| !is_withheld(name) || (is_for_modules && name == "PYTHONPATH");
    command.env_clear().envs(environment.iter().filter(|(name, _)| is_needed(name)));
    // These keep Lmod from writing a cache in the user's home, and Python from reading or writing there.
    command.envs([("LMOD_SHORT_TIME", "86400"), ("PYTHONDONTWRITEBYTECODE", "1"), ("PYTHONNOUSERSITE", "1")]);
    command.current_dir(call.directory);
    Ok(command)
}

/// A file that the module tool may read, that this user can change, and that does more than set variables.
fn acting_module_file(environment: &Environment) -> Option<PathBuf> {
    let acting = regex::bytes::Regex::new(ACTING).ok()?;
    let lists = ["MODULEPATH", "LMOD_PACKAGE_PATH", "LMOD_RC", "MODULERCFILE", "LMOD_MODULERC"].into_iter();
    let mut paths = Vec::from_iter(lists.filter_map(|name| environment.get(name)).flat_map(std::env::split_paths));
    let own = [".modulerc", ".modulerc.lua", ".lmodrc.lua", ".lmod.d", ".config/lmod", ".module"];
    paths.extend(environment.get("HOME").into_iter().flat_map(|home| own.map(|name| Path::new(home).join(name))));
    paths.retain(|path| !installed::is_packaged(path));
    for _ in 0..MAX_MODULE_FILES {
        let path = paths.pop()?;
        paths.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        let text = path.is_file().then(|| crate::base::text::read_bytes(&path, 1 << 20).ok()).flatten();
        if text.is_some_and(|text| acting.is_match(&text)) {
            return Some(path);
        }
    }
    paths.pop()
}

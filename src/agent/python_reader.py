"""Reads what a job's Python script imports, and runs none of the user's own code.

The interpreter was started with -S and without PYTHONPATH, so only the standard library is in reach at first.
Code that is appended to this file may import `installed_imports` and `possible_imports`, and nothing of the user's.
"""

import sys

# With -c the working directory comes first, and a file of the user's there could stand in for a module below.
sys.path = [folder for folder in sys.path if folder]

import os
import site

# The job has loaded these before its script starts, so no file can hide them.
preloaded = set(sys.modules) | set(sys.builtin_module_names)

import ast
import functools
import json
from importlib.machinery import ModuleSpec, PathFinder

MAX_FILES = 300
# Calls that cannot make a module appear, by the last part of their names.
HARMLESS_CALLS = set(
    """print len str int float bool list dict set tuple range isinstance format join split get getenv setdefault
    dirname abspath realpath exists getcwd time getLogger basicConfig filterwarnings simplefilter use rc seed
    namedtuple TypeVar Get_rank Get_size Get_processor_name Barrier barrier""".split()
)
PATH_FUNCTIONS = {name: getattr(os.path, name) for name in ("join", "dirname", "abspath", "realpath", "normpath")}
SIGNS_OF_PATH_EDITS = ("sys.path", "addsitedir", "meta_path")

request = json.loads(os.environ["CLUSTERCHECK_PYTHON"])
kind, target = request["target"]["kind"], request["target"]["text"]
standard_folders = list(sys.path)
facts = {"packages": {}, "missing": [], "needs_mpi": False}
# Installed modules that are imported as the job starts, in order.
installed_imports = []  # type: list[str]
# For `from package import name`, which may or may not be a submodule.
possible_imports = []  # type: list[str]
trees = []  # type: list[ast.Module]
# Editable installs that a hook would find: each name with its folder, if that is known.
editable = {}  # type: dict[str, str | None]
own_modules = {}  # type: dict[str, ast.Module | None]
standard_modules_read = set()  # type: set[str]
# Missing modules that the job may find all the same, since code with unknown effects comes first.
maybe_missing = []  # type: list[str]
is_in_doubt = False


class ScriptEnds(Exception):
    """Nothing after an unconditional `sys.exit()` is imported."""


def text_of(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@functools.lru_cache(maxsize=None)
def entries(folder: str) -> "list[str]":
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def is_for_packages(folder: str) -> bool:
    return folder in standard_folders or bool({"site-packages", "dist-packages"} & set(folder.split("/")))


@functools.lru_cache(maxsize=None)
def names_installed_in(folder: str) -> "set[str]":
    """What `pip install --target` or the like has put there. A project's own egg-info does not count."""
    is_project = any({"setup.py", "pyproject.toml"} & set(entries(it)) for it in (folder, os.path.dirname(folder)))
    names = set()
    for entry in entries(folder):
        if entry.endswith(".dist-info"):
            lines = text_of(os.path.join(folder, entry, "RECORD")).splitlines()
            names.update(line.split("/")[0].split(".")[0] for line in lines or [entry.split("-")[0]])
        elif entry.endswith(".egg-info") and not is_project and folder != os.getcwd():
            names.update(text_of(os.path.join(folder, entry, "top_level.txt")).split() or [entry.split("-")[0]])
    return names


def is_installed(folder: str, name: str) -> bool:
    if not is_for_packages(folder):
        return name in names_installed_in(folder)
    # A link is the oldest kind of editable install.
    links = [os.path.realpath(it) for it in (folder + "/" + name, folder + "/" + name + ".py") if os.path.islink(it)]
    return folder in standard_folders or all(is_for_packages(it) or not os.access(it, os.W_OK) for it in links)


class InstalledFinder(PathFinder):
    """Takes the place of Python's own finder, so that not even an installed package can import the user's code."""

    @classmethod
    def find_spec(cls, name: str, path: "list[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        if path is None:
            path = [it for it in sys.path if is_installed(os.path.abspath(it), name)]
        return PathFinder.find_spec(name, path, target)


def is_set_up_of_installation(path: str) -> bool:
    """A start-up file that the user could have written counts only if a package lists it."""
    folder, name = os.path.split(path)
    if folder in standard_folders or (is_for_packages(folder) and not os.access(path, os.W_OK)):
        return True
    records = [os.path.join(folder, it, "RECORD") for it in entries(folder) if it.endswith(".dist-info")]
    # The right one was written at about the same time, so few are read.
    records = sorted(filter(os.path.exists, records), key=lambda it: abs(os.path.getmtime(it) - os.path.getmtime(path)))
    return name == "distutils-precedence.pth" or any("\n" + name + "," in "\n" + text_of(it) for it in records)


def note_unrun_set_up(source: str) -> None:
    global is_in_doubt
    is_in_doubt |= "import" in source and any(sign in source for sign in SIGNS_OF_PATH_EDITS)


def note_editable(folder: str, file_name: str, line: str) -> None:
    """Its hook is not run, since some hooks build the project. That of setuptools holds a table of folders."""
    global is_in_doubt
    hook = text_of(os.path.join(folder, line.split()[1].rstrip(";") + ".py"))
    table = next((it.split("=", 1)[1] for it in hook.splitlines() if it.startswith("MAPPING")), None)
    try:
        places = ast.literal_eval(table.strip())
        editable.update({name.split(".")[0]: None if "." in name else os.path.dirname(it) for name, it in places.items()})
    except (AttributeError, SyntaxError, ValueError):
        editable[file_name[: -len(".pth")].replace("editable", "").strip("_-.").split("-")[0]] = None
        is_in_doubt = True


def add_path_file(sitedir: str, name: str, known_paths: "set[str] | None") -> "set[str] | None":
    """Takes the place of `site.addpackage`, which would run any line of a .pth file."""
    path = os.path.join(sitedir, name)
    for line in text_of(path).splitlines():
        if not line.startswith(("import ", "import\t")):
            folder = os.path.abspath(os.path.join(sitedir, line.rstrip()))
            if line.strip() and os.path.exists(folder) and folder not in sys.path:
                sys.path.append(folder)
        elif "editable" in name + line:
            note_editable(sitedir, name, line)
        elif is_set_up_of_installation(path):
            try:
                exec(line)
            except Exception:
                note_unrun_set_up(line)
        else:
            note_unrun_set_up(line)
    return known_paths


def customize(name: str) -> None:
    spec = PathFinder.find_spec(name)
    if not spec or not spec.has_location:
        return
    if name == "usercustomize" or not os.path.isfile(spec.origin) or not is_set_up_of_installation(spec.origin):
        note_unrun_set_up(text_of(spec.origin))
        return
    try:
        __import__(name)
    except Exception:
        note_unrun_set_up(text_of(spec.origin))


def start_as_the_job_would() -> "list[str]":
    """Returns the folders that the job searches, and leaves only those of installed packages in `sys.path`."""
    sys.meta_path[sys.meta_path.index(PathFinder)] = InstalledFinder
    if request["python_path"]:
        sys.path[:0] = map(os.path.abspath, request["python_path"].split(":"))
    if request["uses_site"]:
        site.addpackage = add_path_file
        site.execsitecustomize = lambda: customize("sitecustomize")
        site.execusercustomize = lambda: customize("usercustomize")
        site.main()
    folders = [os.path.abspath(it) for it in sys.path]
    sys.path = [it for it in folders if is_for_packages(it) or names_installed_in(it)]
    if request["has_safe_path"] and sys.version_info >= (3, 11) or request["is_isolated"]:
        return folders
    return [os.path.dirname(os.path.realpath(target)) if kind == "script" else os.getcwd()] + folders


def find_in(folders: "list[str]", name: str) -> "ModuleSpec | None":
    """For a name with no dot. It imports nothing."""
    try:
        spec = PathFinder.find_spec(name, folders)
    except SyntaxError as error:
        # To find a module in a zip file is to compile it.
        note_syntax_error(error, name)
        return ModuleSpec(name, None)
    if spec and spec.submodule_search_locations is not None:
        spec.submodule_search_locations = list(spec.submodule_search_locations)
    return spec


def find(name: str) -> "ModuleSpec | None":
    """Finds the module, with or without dots, as the job would."""
    parent, _, last = name.rpartition(".")
    if parent:
        package = find(parent)
        return find_in(package.submodule_search_locations or [], last) if package else None
    if name in preloaded:
        return ModuleSpec(name, None)
    spec = find_in(job_path, name)
    if name in editable and not (spec and spec.has_location):
        return (editable[name] and find_in([editable[name]], name)) or ModuleSpec(name, None)
    if spec:
        return spec
    # The hook of setuptools loads it when it is asked, so it is not asked.
    if name == "distutils" and "_distutils_hack" in sys.modules:
        return ModuleSpec(name, None)
    hooks = (it for it in sys.meta_path if it is not InstalledFinder and hasattr(it, "find_spec"))
    return next(filter(None, (it.find_spec(name, None) for it in hooks)), None)


def folders_of(spec: ModuleSpec) -> "list[str]":
    """The folders in which this top-level module was found."""
    return [os.path.dirname(it) for it in spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])]


def is_own(name: str) -> bool:
    """A namespace package is the user's if none of its parts is installed."""
    first = name.split(".")[0]
    spec = find(first)
    folders = folders_of(spec) if spec else []
    if not folders:
        return first in editable
    installed = [it + "/" for it in folders if is_installed(it, first)]
    if len(installed) in (0, len(folders)):
        return not installed
    module = find(name)
    return bool(module and module.has_location and not module.origin.startswith(tuple(installed)))


def version(name: str, spec: ModuleSpec) -> "str | None":
    for entry in (entry for folder in folders_of(spec) for entry in entries(folder)):
        stem, ending = os.path.splitext(entry)
        if ending in (".dist-info", ".egg-info") and stem.lower().startswith(name.lower() + "-"):
            return stem.split("-")[1]
    return None


def add_once(names: "list[str]", name: str) -> None:
    if name not in names:
        names.append(name)


def note_missing(name: str) -> None:
    if name not in facts["missing"]:
        add_once(maybe_missing if is_in_doubt else facts["missing"], name)


def note_syntax_error(error: Exception, path: str) -> None:
    place = "%s, line %s" % (getattr(error, "filename", None) or path, getattr(error, "lineno", 1))
    facts.setdefault("syntax_error", "%s: %s" % (place, getattr(error, "msg", error)))


def parse(source: bytes, path: str) -> "ast.Module | None":
    try:
        return ast.parse(source, path)
    except (SyntaxError, ValueError) as error:
        note_syntax_error(error, path)
        return None


def parse_compiled(data: bytes, path: str) -> "ast.Module | None":
    """Gives the imports that a .pyc file begins with, and then a call that stands for the rest."""
    import dis
    import marshal
    from importlib.util import MAGIC_NUMBER

    if not data.startswith(MAGIC_NUMBER):
        facts.setdefault("syntax_error", "%s was compiled by another version of Python" % path)
        return None
    lines, constants = [], [0, None]
    for step in dis.get_instructions(marshal.loads(data[16 if sys.version_info >= (3, 7) else 12 :])):
        if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            constants.append(step.argval)
        elif step.opname == "IMPORT_NAME":
            level, names = constants[-2:]
            module = "." * level + step.argval
            lines.append("from %s import %s" % (module, ", ".join(names)) if names else "import " + module)
        elif not step.opname.startswith(("RESUME", "IMPORT_", "STORE_NAME", "POP_TOP", "EXTENDED_ARG")):
            break
    return ast.parse("\n".join(lines + ["exec(rest)"]))


def parse_module(spec: ModuleSpec) -> "ast.Module | None":
    if not spec.has_location or not spec.origin.endswith((".py", ".pyc")):
        return None
    data = spec.loader.get_data(spec.origin)
    return parse_compiled(data, spec.origin) if spec.origin.endswith(".pyc") else parse(data, spec.origin)


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return dotted(node.value) + "." + node.attr
    return dotted(node.value) if isinstance(node, ast.Subscript) else getattr(node, "id", "")


def imported(statement: ast.AST, package: str = "") -> "list[str]":
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if not isinstance(statement, ast.ImportFrom):
        return []
    parents = package.split(".") if package else []
    if statement.level > len(parents):
        return ["." * statement.level + (statement.module or statement.names[0].name)]
    parents = parents[: len(parents) + 1 - statement.level] if statement.level else []
    return [".".join(parents + ([statement.module] if statement.module else []))]


def may_define(statements: "list[ast.stmt]", name: str) -> bool:
    """It errs towards yes."""
    signs = {name, "*", "__getattr__", "globals", "locals", "vars", "exec", "setattr", "modules", "__dict__", "__path__"}
    fields = ("id", "name", "asname", "attr")
    nodes = (node for statement in statements for node in ast.walk(statement))
    return name.startswith("__") or any(str(getattr(node, it, "")).split(".")[0] in signs for node in nodes for it in fields)


def require(name: str) -> bool:
    """Follows `import name`, and says whether the module is there."""
    global is_in_doubt
    parent, first = name.rpartition(".")[0], name.split(".")[0]
    if not first or not find(first):
        facts["needs_mpi"] |= first == "mpi4py"
        note_missing(first or name)
        return False
    if not is_own(name):
        facts["needs_mpi"] |= first == "mpi4py"
        if first != "__main__":
            facts["packages"].setdefault(first, version(first, find(first)))
            add_once(installed_imports, name)
        read_standard_module(name)
        return True
    if parent and not require(parent):
        return False
    spec = find(name)
    if not spec:
        if not may_have(parent, name.rpartition(".")[2]):
            note_missing(name)
        return False
    if name in own_modules:
        return True
    if len(own_modules) >= MAX_FILES:
        is_in_doubt = True
        return True
    tree = own_modules[name] = parse_module(spec)
    if tree:
        read(tree, spec.origin, name if spec.submodule_search_locations else parent, is_main=False)
    return True


def may_have(module: str, name: str) -> bool:
    spec, tree = find(module), own_modules.get(module)
    if not spec:
        return True
    if not spec.has_location:
        return not spec.submodule_search_locations
    # Its own `from module import name` is no proof that it has the name.
    asks_itself = lambda it: isinstance(it, ast.ImportFrom) and not it.level and it.module == module
    return not tree or may_define([it for it in tree.body if not asks_itself(it)], name)


def require_from(module: str, names: "list[str]") -> None:
    if not require(module):
        return
    for name in (it for it in names if it != "*"):
        full_name = module + "." + name
        if not is_own(full_name):
            if find(module.split(".")[0]).submodule_search_locations:
                add_once(possible_imports, full_name)
        elif find(full_name):
            require(full_name)
        elif not may_have(module, name):
            note_missing(full_name)


def follow(statement: ast.AST, module: str) -> None:
    if isinstance(statement, ast.ImportFrom):
        require_from(module, [alias.name for alias in statement.names])
    else:
        require(module)


@functools.lru_cache(maxsize=None)
def hides_standard_module() -> bool:
    names = lambda folders: {it[:-3] for folder in folders for it in entries(folder) if it.endswith(".py")}
    return bool(names(it for it in job_path if not is_for_packages(it)) & names(standard_folders) - preloaded)


def read_standard_module(name: str) -> None:
    """A file such as the user's own random.py breaks those parts of the standard library that import `random`."""
    if name in standard_modules_read or not hides_standard_module():
        return
    standard_modules_read.add(name)
    spec = find(name)
    if not spec or not spec.has_location or not set(folders_of(find(name.split(".")[0]))) <= set(standard_folders):
        return
    package = name if spec.submodule_search_locations else name.rpartition(".")[0]
    for statement in getattr(parse_module(spec), "body", []):
        for module in imported(statement, package):
            if is_own(module):
                follow(statement, module)
            else:
                read_standard_module(module)


def path_of(node: ast.AST, file: str) -> "str | None":
    """The value of a string, of `__file__`, or of a function of os.path on those."""
    if not isinstance(node, ast.Call):
        value = file if dotted(node) == "__file__" else vars(node).get("value", vars(node).get("s"))
        return value if isinstance(value, str) else None
    function = PATH_FUNCTIONS.get(dotted(node.func).rpartition("os.path.")[2])
    parts = [path_of(it, file) for it in node.args]
    return function(*parts) if function and parts and None not in parts else None


def extends_path(call: ast.Call, file: str, tree: ast.Module) -> bool:
    """Follows a plain `sys.path.append` or `sys.path.insert`."""
    owner, _, method = dotted(call.func).rpartition(".")
    is_from_sys = any(isinstance(it, ast.ImportFrom) and it.module == "sys" for it in tree.body)
    if method not in ("append", "insert") or not call.args or not (owner == "sys.path" or owner == "path" and is_from_sys):
        return False
    folder = path_of(call.args[-1], file)
    if folder is None:
        return False
    folder = os.path.abspath(folder)
    job_path.insert(len(job_path) if method == "append" else 0, folder)
    if is_for_packages(folder) or names_installed_in(folder):
        sys.path.insert(len(sys.path) if method == "append" else 0, folder)
    return True


def has_unknown_effect(node: ast.AST, package: str) -> bool:
    """It may write a module, change where modules are sought, or end the script well."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)):
        return False
    if isinstance(node, ast.Call) and dotted(node.func).split(".")[-1] not in HARMLESS_CALLS:
        return True
    is_assigned = isinstance(getattr(node, "ctx", None), ast.Store)
    if is_assigned and {"path", "__path__", "modules", "meta_path"} & set(dotted(node).split(".")):
        return True
    if any(is_own(it) for it in imported(node, package) if not it.startswith(".")):
        return True
    return any(has_unknown_effect(it, package) for it in ast.iter_child_nodes(node))


def is_main_guard(statement: ast.AST) -> bool:
    test = ast.dump(statement.test) if isinstance(statement, ast.If) else ""
    return test.startswith("Compare") and all(it in test for it in ("'__name__'", "[Eq()]", "'__main__'"))


def read(tree: ast.Module, file: str, package: str, is_main: bool) -> None:
    global is_in_doubt
    trees.append(tree)
    for outer in tree.body:
        for statement in (outer.body if is_main else outer.orelse) if is_main_guard(outer) else [outer]:
            modules = imported(statement, package)
            for module in modules:
                follow(statement, module)
            call = statement.value if isinstance(statement, ast.Expr) else getattr(statement, "exc", None)
            if isinstance(call, ast.Call) and dotted(call.func) in ("sys.exit", "os._exit", "SystemExit"):
                raise ScriptEnds
            if not modules and not (isinstance(call, ast.Call) and extends_path(call, file, tree)):
                is_in_doubt |= has_unknown_effect(statement, package)


def read_main(tree: "ast.Module | None", file: str, package: str = "") -> None:
    if tree:
        read(tree, file, package, is_main=True)


def read_module(name: str) -> None:
    spec = find(name)
    if spec and spec.submodule_search_locations:
        return read_module(name + ".__main__")
    package = name.rpartition(".")[0]
    if package and not require(package):
        return
    if spec:
        read_main(parse_module(spec), spec.origin, package)
    elif not package or getattr(find(package), "submodule_search_locations", None):
        note_missing(name)


def read_script(path: str) -> None:
    # A folder or a zip file is run through its __main__.
    spec = find_in([os.path.abspath(path)], "__main__")
    if spec:
        job_path[: 0 if request["is_isolated"] else 1] = [os.path.abspath(path)]
        return read_main(parse_module(spec), spec.origin)
    if os.path.isdir(path):
        return note_missing("__main__")
    # To read a pipe would take the script away from the job.
    if os.path.exists(path) and not os.path.isfile(path):
        sys.exit("the script is not a plain file, so it was not read")
    with open(path, "rb") as file:
        data = file.read()
    read_main(parse_compiled(data, path) if path.endswith(".pyc") else parse(data, path), os.path.abspath(path))


job_path = start_as_the_job_would()
try:
    if request["through_mpi4py"]:
        require("mpi4py")
    if kind == "code":
        read_main(parse(os.fsencode(target), "-c"), "-c")
    elif kind == "module":
        read_module(target)
    else:
        read_script(target)
except ScriptEnds:
    pass
facts["edits_path"] = bool(maybe_missing) and not facts["missing"]
facts["missing"] = facts["missing"] or maybe_missing
mentions_mpi = any(it.split(".")[0] == "mpi4py" for tree in trees for node in ast.walk(tree) for it in imported(node))

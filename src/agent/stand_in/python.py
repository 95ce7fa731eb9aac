"""The stand-in for a Python program. It follows `python_reader.py`, and imports only installed packages."""

import ctypes
import importlib
import json
import os
import sys

PREFIX = os.environ["CLUSTERCHECK_PREFIX"]


def report(kind: str, value: object) -> None:
    os.write(1, ("\n%s%s\n" % (PREFIX, json.dumps({kind: value}))).encode())


def load(name: str, is_certain: bool) -> None:
    report("importing", name)
    try:
        importlib.import_module(name)
    except BaseException as error:
        if is_certain or (isinstance(error, ImportError) and not isinstance(error, ModuleNotFoundError)):
            lines = [line for line in str(error).splitlines() if line.strip()] or [""]
            said = "%s: %s" % (type(error).__name__, lines[-1].strip())
            report("trouble", {"import": {"module": name, "error": said[:300]}})
            os._exit(1)


def loaded_mpi() -> "str | None":
    with open("/proc/self/maps") as maps:
        paths = {line.split(None, 5)[-1].strip() for line in maps}
    for path in sorted(path for path in paths if os.path.basename(path).startswith("libmpi")):
        try:
            if hasattr(ctypes.CDLL(path), "PMPI_Init"):
                return path
        except OSError:
            continue
    return None


helper = ctypes.CDLL("/proc/self/fd/" + os.environ["CLUSTERCHECK_IMAGE"])
for module in installed_imports:
    load(module, is_certain=True)
    for submodule in possible_imports:
        if submodule.rpartition(".")[0] == module and hasattr(sys.modules[module], "__path__"):
            load(submodule, is_certain=False)
if mentions_mpi and find("mpi4py") and not is_own("mpi4py"):
    load("mpi4py.MPI", is_certain=False)
library = loaded_mpi()
if library:
    report("linked", {"library": library})
    os.environ["CLUSTERCHECK_LIBRARIES"] = library
    helper.clustercheck_stand_in()
else:
    report("reached", "finished")
# The packages' own handlers would call MPI after its end.
os._exit(0)

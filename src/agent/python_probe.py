"""Follows python_reader.py, whose names it uses. Says which environment this is, and which MPI mpi4py loads."""


def load_mpi() -> None:
    try:
        import mpi4py

        mpi4py.rc.initialize = mpi4py.rc.finalize = False
        from mpi4py import MPI
    except Exception as error:
        facts["mpi_error"] = (str(error).strip() or repr(error)).splitlines()[0][:300]
        return
    with open("/proc/self/maps") as maps:
        facts["loaded"] = sorted({line.split(None, 5)[-1].strip() for line in maps if "/lib" in line})
    facts["extension"] = MPI.__file__


facts.update(prefix=sys.prefix, version=sys.version.split()[0], loaded=[])
if (mentions_mpi or facts["needs_mpi"]) and find("mpi4py") and not is_own("mpi4py"):
    load_mpi()

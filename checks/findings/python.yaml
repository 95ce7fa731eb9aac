# Python environments.

- code: python.other-environment
  title: other hosts find another Python
  meaning: Activating a conda environment or a venv changes PATH in that shell only. Open MPI does not hand PATH on, so `python` on the other hosts is the one that a fresh login finds.
  effect: The ranks there fail to import a package, or use other versions.
  fixes:
    - do: Launch the environment's Python by its full path
      run: mpirun {OPTIONS} "$(command -v python)" {SCRIPT}
    - do: Or hand PATH on
      run: mpirun -x PATH {OPTIONS} python {SCRIPT}

- code: python.module-missing
  title: Python does not find a module that the script imports
  meaning: The package is not in that host's environment, or is found only through a PYTHONPATH that the launcher does not hand on.
  effect: The ranks there stop as they start, and the others may hang.
  fixes:
    - do: Use one environment, in a directory that all hosts share
  messages:
    - pattern: 'ModuleNotFoundError: No module named'
      rank: cause
      or: [python.other-environment]
      example: "ModuleNotFoundError: No module named 'mpi4py'"

- code: python.mpi-not-loaded
  title: mpi4py cannot load an MPI library
  meaning: mpi4py holds no MPI itself. It loads the one that it was built for, or the first that it finds on LD_LIBRARY_PATH.
  effect: The ranks stop at `from mpi4py import MPI`.
  fixes:
    - do: Load your MPI, and hand its libraries on
      run: mpirun -x LD_LIBRARY_PATH {OPTIONS} python {SCRIPT}
  messages:
    - pattern: 'RuntimeError: cannot load MPI library'
      rank: cause
      example: 'RuntimeError: cannot load MPI library'

- code: python.bad-syntax
  title: Python cannot read the script
  meaning: The script, or a module beside it, has a mistake, or was written for a later Python than that host's.
  effect: The ranks stop with "SyntaxError".
  fixes:
    - do: Correct that line, or use the Python that it was written for

- code: python.versions-differ
  title: the hosts have other versions of Python or of a package
  meaning: Each host has its own copy of the environment, and they are not alike.
  effect: The job starts, but its ranks may compute other results.
  fixes:
    - do: Use one environment, in a directory that all hosts share

- code: python.cannot-start
  title: Python cannot start
  meaning: The interpreter does not find its own library. PYTHONHOME may name another Python, or the installation is incomplete on that host.
  effect: The ranks there stop with "Fatal Python error".
  fixes:
    - do: If it is set, unset it
      run: unset PYTHONHOME

- code: python.unchecked
  title: Python could not be asked about its packages
  meaning: The interpreter failed, was too slow, or is older than Python 3.6.
  effect: The verdict is at best `unknown`.
  fixes:
    - do: See that it starts on that host
      run: ssh {HOST} python -c pass

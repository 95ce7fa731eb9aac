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
  messages:
    - pattern: '(?:execve\(\): |\s|^)(?P<value>torchrun|python3?|deepspeed|accelerate): (?:(?:command )?not found|No such file or directory)'
      rank: cause
      or: [paths.missing]
      example: 'bash: line 1: torchrun: command not found'

- code: python.module-missing
  title: Python does not find a module that the script imports
  meaning: The package is not in that host's environment, or is found only through a PYTHONPATH that the launcher does not pass on.
  effect: The ranks there stop as they start, and the others may hang.
  fixes:
    - do: Use one environment, in a directory that all hosts share
  messages:
    - pattern: '(?:ModuleNotFoundError|ImportError|python[\d.]*): No module named {value}'
      unless: Warning|WARN|'encodings'
      rank: cause
      or: [python.other-environment]
      blames_speaker: true
      example: 'ModuleNotFoundError: No module named ''mpi4py'''

- code: python.import-fails
  title: a Python package is there, but does not load
  meaning: It was built for another version of Python, PyTorch, NumPy or a library, or two packages do not fit together. If only some ranks fail, their hosts have other files.
  effect: Those ranks stop as they start, and the others may hang.
  fixes:
    - do: On that host, see which Python runs and whether its packages fit
      run: command -v python; python -m pip check
  messages:
    - pattern: 'ImportError: [^\n]*undefined symbol: {value}'
      unless: 'symbol: (?:ompi|opal|orte|P?MPI[A-Z]?|p?mpi)_|Warning'
      rank: cause
      or: [paths.library-missing]
      blames_speaker: true
      example: 'ImportError: /env/ext.so: undefined symbol: _ZN3c104cuda9SetDeviceEi'
    - pattern: 'ImportError: cannot import name|numpy\.dtype size changed|bad marshal data|bad magic number in'
      unless: Warning
      rank: cause
      or: [python.versions-differ]
      blames_speaker: true
      example: 'ImportError: cannot import name ''solve'' from ''model'''
    - pattern: 'ImportError: '
      unless: 'Warning|except '
      rank: symptom
      or: [python.other-environment]
      blames_speaker: true
      fallback: true
      example: 'ImportError: numpy.core.multiarray failed to import'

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
  messages:
    - pattern: '(?:Syntax|Indentation)Error: '
      rank: symptom
      or: [python.other-environment]
      blames_speaker: true
      example: 'SyntaxError: invalid syntax'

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
      run: !unset PYTHONHOME
  messages:
    - pattern: 'Fatal Python error: (?:init_fs_encoding|Py_Initialize|init_import_site|initfsencoding|Failed to import encodings)|No module named ''encodings'''
      rank: cause
      or: [python.other-environment]
      blames_speaker: true
      example: 'Fatal Python error: init_fs_encoding: failed to get the Python codec'

- code: python.rank-error
  title: a rank stopped with a Python error of its own
  meaning: This is the first error in the log that is not about waiting for another rank. It probably comes from the script or its data.
  effect: The launcher stops the other ranks, or they wait for ever.
  fixes:
    - do: Read the traceback above that line. If only some ranks fail, compare the files and packages of their hosts
  messages:
    - pattern: '(?:^|[\s:\]])(?P<value>(?:[a-z_][\w.]*\.)?(?:[A-Z]\w*[a-zS]Error|\w*Exception))(?:: |$)'
      unless: '(?i)MPI\.Exception|timed? ?out|connect|socket|nccl|gloo|c10d|rendezvous|Dist\w*Error|ChildFailed|Signal|Process(?:Exited|Raised)|CalledProcess|Broken ?pipe|Warning|raise |except |Import|frame #|Ray\w+Error'
      beside: 'srun: error|mpirun|mpiexec|prterun|MPI_ABORT|MPI_Abort|BAD TERMINATION|mpi4py|\]<stderr>'
      rank: symptom
      blames_speaker: true
      fallback: true
      example: |-
        ValueError: bad shape
        srun: error: gpu2: task 3: Exited with exit code 1
    - pattern: '(?:^|[\s:\]])(?P<value>(?:[a-z_][\w.]*\.)?(?:[A-Z]\w*[a-zS]Error|\w*Exception))(?:: |$)'
      unless: '(?i)timed? ?out|connect|socket|nccl|gloo|c10d|rendezvous|Dist\w*Error|ChildFailed|Signal|Process(?:Exited|Raised)|CalledProcess|Broken ?pipe|Warning|\bINFO\b|raise |except |frame #|Ray\w+Error|java\.'
      rank: fatal
      fallback: true
      says: the program stopped with a Python error of its own, and its cause is not known
      fixes:
        - do: Read the traceback above that line. Its last entry is the place of the error
      example: 'KeyError: ''label'''
    - pattern: '\.py: error: '
      rank: fatal
      fallback: true
      says: the Python script does not accept its arguments
      fixes:
        - do: Correct the arguments on the launch line. The options of the launcher go before the name of the script
      example: 'train.py: error: unrecognized arguments: --epoch 3'
    - pattern: '(?:^|[\s:\]])(?P<value>(?:[a-z_][\w.]*\.)?(?:[A-Z]\w*[a-zS]Error|\w*Exception))(?:: |$)'
      unless: 'Warning|\bINFO\b|raise |except |frame #'
      rank: ending
      fallback: true
      says: Python stopped as it waited for another process, and this log does not say why
      fixes:
        - do: Explain the whole output of all hosts together
          run: cat {LOG_OF_EACH_HOST} | clustercheck explain -
      example: 'TimeoutError: no answer'
    - pattern: 'train_batch_size is not equal to micro_batch_per_gpu'
      rank: cause
      or: [placement.wrong-count]
      says: the batch sizes in DeepSpeed's configuration do not fit the number of ranks
      fixes:
        - do: Leave `train_batch_size` out of the configuration, so that DeepSpeed works it out. If the last number in the message is not your number of GPUs, some ranks did not start
      example: 'AssertionError: Check batch related parameters. train_batch_size is not equal to micro_batch_per_gpu * gradient_acc_step * world_size'
    - pattern: 'Traceback \(most recent call last\)'
      without: '\w(?:Error|Exception|Interrupt)(?::|$)'
      rank: ending
      fallback: true
      says: Python stopped with an error, and the log lacks the end of its traceback
      fixes:
        - do: Give `explain` the whole log. The last line of a traceback names the error
      example: 'Traceback (most recent call last):'

- code: python.unchecked
  title: Python could not be asked about its packages
  meaning: The interpreter failed, was too slow, or is older than Python 3.6.
  effect: The verdict is at best `unknown`.
  fixes:
    - do: See that it starts on that host
      run: ssh {HOST} python -c pass

# The program's own failures. Their messages are known only by their form.

- code: program.error
  title: the program reports an error of its own, and its cause is not known
  meaning: This is the first error in the log. It comes from the program, and no line shows a fault of the launch.
  effect: The launcher then stops the other ranks.
  fixes:
    - do: Look for these words in the program's manual, and check the input that they name
    - do: Run the same input on one host. Only if that works, check the hosts with your launch line
      run: !preflight clustercheck -- {LAUNCH_LINE}
  messages:
    - pattern: 'terminate called (?:after throwing|without an active)|Fortran runtime error: |forrtl: severe|ERROR STOP|panicked at|Exception in thread "main"|Execution halted|ERROR: LoadError'
      details: 'what\(\): (?P<value>[^\n]+)'
      rank: fatal
      fallback: true
      example: |-
        terminate called after throwing an instance of 'std::out_of_range'
          what():  no such cell
    - pattern: '\bFATAL\b|Fatal [Ee]rror|fatal error:|PETSC ERROR: [A-Z]|::Abort::|\[ABORT\]|Error in routine |ERROR on proc \d|ENDRUN:|Check failed: |[Aa]ssertion [^\n]*failed'
      rank: fatal
      fallback: true
      example: 'Fatal error: the mesh has no cells'
    - pattern: '\bERROR\b|(?:Error|error) ?[:!#]|(?:^|[:\]*] )Error\b|\berror (?:in|on|at|while|during|when|reading|writing|opening|occurr?ed|detected|code)\b|\b(?:Failed|failed|FAILED|Unable to|unable to|Could not|could not|Cannot|cannot|Invalid|Aborting|ABORTING|not found|does not exist|timed out)\b'
      unless: '(?i)\b(?:relative|absolute|max(?:imum)?|mean|rms|l2|norm|standard|estimated?|energy|total|train(?:ing)?|validation|test|no|0) (?:errors?|failed)|\b(?:0|no) \w+ failed|error (?:estimate|norm|bound|bar|rate)|error ?[:=] ?-?\d*\.\d|failed ?[:=] ?0\b'
      rank: complaint
      example: 'ERROR: Unknown command: pair_stile lj/cut'
    - pattern: 'An error occurred in MPI_[^\n]*\n(?:[^\n]*\n){0,3}[^\n]*(?P<value>MPI_ERR_(?:TRUNCATE|RANK|COUNT|ARG|BUFFER|TAG|TYPE|ROOT|REQUEST|DIMS)\b[^\n]*)|[^\n]*Fatal error in \w+: (?:Message truncated|Invalid (?:rank|count|tag|root|buffer|argument|MPI_Request))[^\n]*'
      rank: fatal
      fallback: true
      says: the program calls MPI with arguments that do not fit
      note: this comes from the program, or from a number of ranks that its input does not allow
      fixes:
        - do: Correct that call in the program. If it is not your own program, try another number of ranks, and tell its authors
      example: |-
        *** An error occurred in MPI_Recv
        *** MPI_ERR_TRUNCATE: message truncated

- code: program.crashed
  title: the program crashed, and the cause is not known
  meaning: >-
    The kernel ended a rank that used memory which it does not have, or did impossible arithmetic. Most often that is a
    fault of the program or its input. A small stack, or a library from another build, can do the same.
  effect: The launcher then stops the other ranks.
  fixes:
    - do: Give the ranks a larger stack, in the script above the launch line
      run: ulimit -s unlimited
    - do: Run the same input on one host. Only if that works, check the hosts with your launch line
      run: !preflight clustercheck -- {LAUNCH_LINE}
  messages:
    - pattern: 'rank {rank} with PID \d+ on node {host} exited on signal (?:11|8)\b'
      rank: fatal
      example: 'mpirun noticed that process rank 2 with PID 0 on node gpu2 exited on signal 11 (Segmentation fault).'
    - pattern: 'error: {host}: tasks? {rank}[\d,-]*: (?:Segmentation fault|Floating point exception)'
      rank: fatal
      example: 'srun: error: gpu2: task 3: Segmentation fault (core dumped)'
    - pattern: '[Ss]egmentation (?:[Ff]ault|[Vv]iolation)|SIGSEGV|SIGFPE|Floating.point exception|double free or corruption|corrupted (?:size vs|double-linked)|(?:free|malloc|munmap_chunk)\(\): (?:invalid|corrupted|unaligned)|stack smashing detected|buffer overflow detected'
      unless: 'exceptions are signalling|(?i:trapping|trap enabled)'
      rank: fatal
      example: 'Program received signal SIGSEGV: Segmentation fault - invalid memory reference.'

- code: program.failed
  title: a rank ended with an error, and this log does not say why
  meaning: The launcher reports only that the program ended. No line sounds like the program's own error, which may be in another file.
  effect: The launcher then stops the other ranks.
  fixes:
    - do: Read the lines above this one, and the end of the program's own log files
    - do: If the job's errors go to a file of their own, give `explain` that file too
  messages:
    - pattern: 'error: {host}: tasks? {rank}[\d,-]*: (?:Exited with exit code|Aborted|Killed|Terminated|Trace)'
      rank: ending
      example: 'srun: error: gpu2: task 3: Exited with exit code 1'
    - pattern: 'rank {rank} with PID \d+ on node {host} (?:exited|exiting|calling)'
      rank: ending
      example: 'mpirun noticed that process rank 2 with PID 0 on node gpu2 exited on signal 6 (Aborted).'
    - pattern: 'MPI_ABORT was invoked on rank {rank}'
      rank: ending
      example: 'MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD'
    - pattern: 'application called MPI_Abort'
      details: 'process {rank}'
      rank: ending
      example: 'application called MPI_Abort(MPI_COMM_WORLD, 1) - process 2'
    - pattern: 'BAD TERMINATION OF ONE OF YOUR'
      details: '(?:RANK {rank} )?PID \d+ RUNNING AT {host}'
      rank: ending
      example: |-
        =   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
        =   RANK 3 PID 88 RUNNING AT gpu2
    - pattern: '{host}: rank {rank} (?:exited with code|died from signal)'
      rank: ending
      example: 'gpu2: rank 3 exited with code 1'
    - pattern: 'Primary job terminated normally|exited with non-zero status|Process received signal|received signal SIG|Caught signal \d|SIGABRT|core dumped|internal ABORT|Job step aborted|forrtl: error|help-mpi-api.txt / mpi-abort|Exited with exit code [1-9]|(?:non-?zero|failed with) (?:exit|return|error) (?:code|status)|Error termination'
      rank: ending
      example: '[gpu2:41] *** Process received signal ***'
    - pattern: 'Broken pipe|Connection reset by peer'
      unless: '(?i)warn|retry|info'
      without: '(?i)\b(?:done|finished|completed|success)'
      rank: ending
      fallback: true
      says: the connection to another process broke, and this log does not say why
      fixes:
        - do: That process has probably ended first. Explain the whole output of all hosts together
          run: cat {LOG_OF_EACH_HOST} | clustercheck explain -
      example: 'write to rank 3 failed: Broken pipe'

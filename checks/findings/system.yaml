# docs/explain.md describes the keys.

- code: system.tmp-unusable
  title: the temporary directory cannot be used on a host
  meaning: Open MPI keeps a session directory and its sockets under TMPDIR, or /tmp. It must exist on every host, be writable, have room, and have a short path.
  effect: The host's daemon exits while it starts; under Open MPI 5 it gives no reason.
  fixes:
    - do: Print the settings that move it
      run: clustercheck env hosts.txt
    - do: Look at it there
      run: ssh {host} 'df -h /tmp; df -i /tmp; ls -ld /tmp'
  messages:
    - pattern: A call to mkdir was unable to create the desired directory
      details: 'Directory: {value}'
      rank: cause
      example: |-
        A call to mkdir was unable to create the desired directory:
        Directory: /tmp/ompi.gpu3.2000
    - pattern: '(?:orte_|prte_)?session_dir failed'
      rank: symptom
      example: orte_session_dir failed
    - pattern: ERROR[^\n]* in file \S*session_dir\.c
      rank: symptom
      blames_speaker: true
      lends_host: true
      example: '[gpu3:00027] [[1,0],2] ORTE_ERROR_LOG: Error in file util/session_dir.c at line 107'
    - pattern: restriction for Unix's socket's path-length
      rank: cause
      example: restriction for Unix's socket's path-length.
    - pattern: temporary directory path that is too long
      rank: cause
      example: PMIx has detected a temporary directory path that is too long
    - pattern: results in a path that is too long for the Unix domain socket
      rank: cause
      example: |-
        PMIx has detected a temporary directory name that results
        in a path that is too long for the Unix domain socket:
    - pattern: is on the list of prohibited locations
      rank: cause
      example: 'is on the list of prohibited locations:'
    - pattern: Unable to create TMPDIR
      rank: warning
      example: 'slurmstepd: error: Unable to create TMPDIR [/scratch/ada]: Permission denied'
    - pattern: No space left on device
      rank: symptom
      or: [system.shm-unusable, paths.read-only]
      blames_speaker: true
      example: 'write: No space left on device'
    - pattern: listener thread failed to start
      rank: symptom
      or: [iface.pinned-absent]
      example: The PMIx server's listener thread failed to start. We cannot continue.
    - pattern: 'usock_peer\w*: received unexpected process identifier'
      rank: symptom
      note: a long TMPDIR cuts the names of two sockets to the same path
      example: '[gpu1:7] usock_peer_recv_connect_ack: received unexpected process identifier'
    - pattern: 'AF_UNIX path (?:too long|length cannot exceed)'
      rank: cause
      says: the name of the temporary directory is too long for a socket
      fixes:
        - do: Use a short one on each host's own disk
          run: !export TMPDIR=/tmp RAY_TMPDIR=/tmp
      example: 'OSError: AF_UNIX path length cannot exceed 107 bytes'

- code: system.shm-unusable
  title: shared memory is too small or cannot be used on a host
  meaning: Ranks on one host talk through files in /dev/shm. Containers get 64 MiB by default, and crashed jobs leave files behind.
  effect: MPI_Init fails, or a rank dies of a bus error.
  fixes:
    - do: Look at it there
      run: ssh {host} 'df -h /dev/shm; ls -la /dev/shm'
    - do: In a container, ask for more, as with `docker run --shm-size=1g`
  messages:
    - pattern: It appears as if there is not enough space for {value}
      details: 'Local host: {host}'
      rank: cause
      example: |-
        It appears as if there is not enough space for /dev/shm/vader_segment.0 (the shared-memory backing
        Local host: gpu2
    - pattern: A system call failed during [\w ]*shared memory
      details: 'Local host: {host}'
      rank: symptom
      example: |-
        A system call failed during shared memory initialization that should
        Local host: gpu2
    - pattern: Please check that /dev/shm
      rank: cause
      blames_speaker: true
      example: '[gpu2:7 :0] UCX ERROR Not enough memory to write total of 4292720 bytes. Please check that /dev/shm or the directory you specified has more available memory.'
    - pattern: '(?:shm_open|shmget)\([^\n]*failed: (?:No space|Permission|Read-only|No such|Operation not|Function not)'
      rank: cause
      blames_speaker: true
      example: '[gpu2:7 :0] UCX ERROR shm_open(file_name=/ucx_shm_posix_4c flags=0xc2) failed: Permission denied'
    - pattern: Error while creating shared memory segment
      rank: cause
      or: [torch.small-shm]
      blames_speaker: true
      example: gpu1:7:7 [0] NCCL WARN Error while creating shared memory segment /dev/shm/nccl-x (size 9637888)
    - pattern: NCCL WARN [^\n]*(?:failed to extend /dev/shm|posix_fallocate failed)
      rank: cause
      blames_speaker: true
      example: 'gpu1:7:7 [0] NCCL WARN Error: failed to extend /dev/shm/nccl-x to 9637892 bytes'
    - pattern: '(?:[Uu]nable|[Ff]ailed) to (?:allocate|create|attach to) (?:a )?shared memory'
      rank: symptom
      example: 'MPIDU_Init_shm_init(195): unable to allocate shared memory'
    - pattern: '(?:on node {host} exited on signal 7 \()?Bus error'
      rank: symptom
      or: [paths.stale]
      example: mpirun noticed that process rank 2 with PID 0 on node gpu2 exited on signal 7 (Bus error).
    - pattern: Error while attaching to shared memory segment
      rank: symptom
      or: [torch.small-shm]
      note: the ranks of one host must see the same /dev/shm, and nothing may clean it while they run
      example: NCCL WARN Error while attaching to shared memory segment /dev/shm/nccl-a1 (size 9637888)
    - pattern: Not enough memory to write total of \d+ bytes
      rank: cause
      example: UCX ERROR Not enough memory to write total of 4292720 bytes.

- code: system.tight-limit
  title: a limit of your login is too tight for MPI
  meaning: "`ulimit -v`, `-s` or `-f` allows less than MPI itself needs, or the umask takes away your own rights. What your program needs is not known."
  effect: A daemon or rank dies as it starts, often without a word about the limit.
  fixes:
    - do: See what a non-interactive login gets, and look for the setting in your start-up files and in limits.conf
      run: ssh {host} 'ulimit -a; umask'
  messages:
    - pattern: 'File size limit exceeded|File too large|CPU time limit exceeded|Argument list too long'
      rank: passed-on
      says: the job has met one of your limits
      fixes:
        - do: See the limits inside the job
          run: ulimit -a
      example: 'cannot write out.dat: File too large'

- code: system.no-sysfs
  title: /sys is not mounted on a host
  meaning: UCX lists a host's interfaces from /sys/class/net, which some containers and chroots lack.
  effect: MPI_Init fails with "no active messages transport".
  fixes:
    - do: Mount it, as root
      run: test -d /sys/class || mount -t sysfs sysfs /sys
  messages:
    - pattern: scandir\(/sys/class/net\) failed
      rank: cause
      blames_speaker: true
      example: '[gpu3:42 :0] tcp_iface.c:984 UCX ERROR scandir(/sys/class/net) failed: No such file or directory'

- code: system.open-files
  title: the limit on open files is too low on a host
  meaning: A daemon needs several descriptors for each rank, and a rank needs one for each peer. The limit that counts is that of a non-interactive login.
  effect: The launch fails, often with messages about something else.
  fixes:
    - do: See the soft and hard limits there; `ulimit -n` at the top of ~/.bashrc raises the first, and limits.conf the second
      run: ssh {host} 'ulimit -Sn; ulimit -Hn'
  messages:
    - pattern: Too many open files
      rank: cause
      blames_speaker: true
      example: '[gpu3:25 :0] mm_posix.c:238 UCX ERROR socket() failed: Too many open files'
    - pattern: system limit (?:exceeded )?on number of (?:pipes|files|network connections)
      rank: cause
      blames_speaker: true
      example: '[gpu3:00024] ORTE_ERROR_LOG: The system limit on number of pipes a process can open was reached'
    - pattern: maximal number of files that could be opened
      rank: cause
      blames_speaker: true
      example: '[gpu3:25 :0] UCX ERROR socket: the maximal number of files that could be opened simultaneously was reached'
    - pattern: 'error while loading shared libraries: [^\n]*: Error 24'
      rank: cause
      example: 'orted: error while loading shared libraries: libm.so.6: cannot open shared object file: Error 24'

- code: system.process-limit
  title: the limit on processes is too low on a host
  meaning: Every rank and each of its threads counts against `ulimit -u` and the control group's `pids.max`.
  effect: Daemons or ranks cannot be started.
  fixes:
    - do: See the limit there
      run: ssh {host} 'ulimit -u'
  messages:
    - pattern: 'fork(?:: retry:|:| error| failed:?) \(?Resource temporarily unavailable'
      rank: cause
      blames_speaker: true
      example: 'bash: fork: retry: Resource temporarily unavailable'
    - pattern: system limit (?:exceeded )?on number of (?:children|processes)
      rank: cause
      blames_speaker: true
      example: '[gpu3:24] ORTE_ERROR_LOG: The system limit on number of children a process can have was reached'
    - pattern: pthread_create[^\n]*Resource temporarily unavailable
      rank: cause
      blames_speaker: true
      example: 'pthread_create() failed: Resource temporarily unavailable'
    - pattern: 'progress[_ ]thread(?:_start)? failed'
      rank: symptom
      or: [system.out-of-memory]
      example: 'pmix_progress_thread_start failed'
    - pattern: 'ERROR in file \S*progress_threads\.c'
      rank: symptom
      or: [system.out-of-memory]
      blames_speaker: true
      example: '[gpu2:24] PMIX ERROR: ERROR in file runtime/pmix_progress_threads.c at line 260'
    - pattern: '(?i:thread|fork|spawn|worker|process|BlockingIOError)[^\n]*Resource temporarily unavailable|can''t start new thread|Thread creation failed|unable to create (?:new )?native thread'
      unless: 'lock|recv|read|send'
      rank: passed-on
      or: [paths.no-locks]
      says: the job may not start more threads or processes
      fixes:
        - do: Give each rank fewer threads
          run: !export OMP_NUM_THREADS=1
        - do: See your limit inside the job
          run: ulimit -u
      example: 'cannot start a worker: Resource temporarily unavailable'

- code: system.out-of-memory
  title: a host ran out of memory
  meaning: The ranks on a host needed more than it has, or more than the job or `ulimit -v` allows.
  effect: The kernel kills a rank, and the launcher ends the job.
  fixes:
    - do: Ask for more memory, or run fewer ranks on each host
  messages:
    - pattern: Detected \d+ oom.kill event
      rank: cause
      example: 'slurmstepd: error: Detected 1 oom-kill event(s) in StepId=12.0'
    - pattern: 'error: {host}: tasks? [\d,-]+: Out Of Memory'
      rank: cause
      example: 'srun: error: gpu2: task 3: Out Of Memory'
    - pattern: on node {host} exited on signal 9\b
      rank: symptom
      note: 'signal 9 comes from outside the program: from the kernel, the scheduler or a person'
      example: mpirun noticed that process rank 2 with PID 0 on node gpu2 exited on signal 9 (Killed).
    - pattern: Cannot allocate memory
      rank: consequence
      or: [system.process-limit, system.locked-memory]
      example: 'mmap failed: Cannot allocate memory'
    - pattern: 'exitcode ?: -9\b|Signal 9 \(SIGKILL\) received|terminated with signal SIGKILL|is killed by signal: Killed|exits with return code = -9\b'
      rank: symptom
      or: [torch.worker-failed]
      tell: ssh {host} 'dmesg -T | grep -i -E "out of memory|oom"'
      note: 'signal 9 comes from outside the program: from the kernel, the scheduler or a person'
      example: 'failed (exitcode: -9) local_rank: 0 (pid: 7)'
    - pattern: '[Ee]xceeded (?:job|step) memory limit|exceeded (?:virtual )?memory limit|Out of memory: Kill(?:ed)? process|OOMKilled'
      rank: cause
      example: 'slurmstepd: error: Exceeded job memory limit'
    - pattern: 'DefaultCPUAllocator: (?:can''t allocate|not enough) memory|std::bad_alloc|(?:^|[\s.]|Array)MemoryError\b'
      rank: symptom
      example: 'RuntimeError: DefaultCPUAllocator: can''t allocate memory'
    - pattern: '[Oo]ut of memory|insufficient virtual memory|[Nn]ot enough memory|Allocation would exceed|Error allocating \d+ bytes|(?:[Ff]ailed to|[Uu]nable to|[Cc]ould not|[Cc]annot) allocate|(?:malloc|allocation) fail'
      unless: 'resources|(?i:cuda|gpu|device)'
      rank: passed-on
      says: the program could not get the memory that it needs
      fixes:
        - do: Ask for more memory, or run fewer ranks on each host
      example: 'Error allocating 8000 bytes'
    - pattern: ': line \d+: \d+ Killed\b|KILLED BY SIGNAL: 9\b|: tasks? [\d,-]+: Killed|Killed \(signal 9\)|^Killed$|died from signal 9\b'
      without: '(?i)segmentation|abort|fatal|error(?:[^:]|: [^\n:]*$)|Traceback|CANCELLED|Exited with exit|SIGNAL: (?:[1-8]|11)\b'
      rank: symptom
      or: [scheduler.cancelled]
      note: the process was killed from outside, which the kernel does when memory runs out
      tell: sacct -j {JOB} --format=JobID,State%30,MaxRSS,ReqMem
      example: 'job.sh: line 9: 4021 Killed ./solver'
    - pattern: 'TERM_MEMLIMIT|job killed: v?mem \S+ exceeded|[Cc]group mem(?:sw)? limit exceeded|due to the node running low on memory|More than \d+% of the memory on node|OOM killer terminated'
      rank: cause
      example: 'TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.'
    - pattern: 'BrokenProcessPool|TerminatedWorkerError'
      rank: consequence
      or: [program.crashed]
      example: 'concurrent.futures.process.BrokenProcessPool: A process was terminated abruptly'

- code: system.locked-memory
  title: the limit on locked memory is too low for RDMA
  meaning: InfiniBand and its kin pin their buffers in memory. Ranks inherit the limit from sshd or the scheduler's daemon, not from your shell. Over TCP it does not matter.
  effect: MPI_Init fails, or falls back to a slower network.
  fixes:
    - do: See the limit there
      run: ssh {host} 'ulimit -l'
    - do: Ask the administrator for `memlock unlimited` in limits.conf, and `LimitMEMLOCK=infinity` in the scheduler daemon's unit
  messages:
    - pattern: RLIMIT_MEMLOCK (?:too small|is \d+ bytes)
      rank: warning
      example: '[2] DAPL startup: RLIMIT_MEMLOCK too small'
    - pattern: Please set max locked memory \(ulimit -l\)
      rank: warning
      blames_speaker: true
      example: '[gpu1:7 :0] UCX ERROR ibv_reg_mr(length=4096) failed. Please set max locked memory (ulimit -l) to ''unlimited'''
    - pattern: '"memlock" limits are set too low'
      details: 'Local host: {host}'
      rank: symptom
      example: |-
        This typically can indicate that the "memlock" limits are set too low.
        Local host: gpu2
    - pattern: memlock limits are set too low
      details: 'Local host: {host}'
      rank: symptom
      example: |-
        allocate some locked memory. This typically can indicate that the
        memlock limits are set too low.
        Local host: gpu2
    - pattern: (?:ibv_(?:reg_mr|create_cq|create_qp|create_srq)|Unable to register memory)[^\n]*Cannot allocate memory
      unless: Please set max locked
      rank: symptom
      or: [fabric.cannot-register]
      blames_speaker: true
      example: NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory
    - pattern: 'failed: Cannot allocate memory ?[:.] Please set max locked memory'
      unless: 'current: unlimited'
      rank: cause
      or: [fabric.cannot-register]
      blames_speaker: true
      example: '[gpu1:7 :0] UCX ERROR ibv_reg_mr(length=4096) failed: Cannot allocate memory : Please set max locked memory (ulimit -l)'

- code: system.clock-skew
  title: the hosts' clocks disagree
  meaning: MPI itself does not mind, but Slurm's and Kerberos's credentials expire, and `make` misjudges files on a shared disk.
  effect: Steps are refused, and times in logs cannot be compared.
  fixes:
    - do: See whether the host keeps time
      run: ssh {host} timedatectl
  messages:
    - pattern: '(?:Expired|Rewound) credential'
      rank: cause
      example: 'slurmd: error: Munge decode failed: Expired credential'
    - pattern: Job credential expired
      rank: cause
      example: 'srun: error: Task launch for StepId=12.0 failed on node gpu2: Job credential expired'
    - pattern: Clock skew too great
      rank: cause
      example: Clock skew too great

- code: system.unknown-user
  title: your user id has no account on a host
  meaning: The id is in neither /etc/passwd nor the directory service, as in a container started with `--user`.
  effect: ssh and Open MPI refuse to start.
  fixes:
    - do: Look it up there, and have the account added
      run: getent passwd "$(id -u)"
  messages:
    - pattern: No user exists for uid
      rank: cause
      example: No user exists for uid 1234
    - pattern: was unable to obtain the username
      rank: cause
      example: Open MPI was unable to obtain the username in order to create a path
    - pattern: The user \(\d+\) is unknown to the system
      rank: cause
      example: The user (1234) is unknown to the system (i.e. there is no corresponding

- code: system.out-of-time
  title: the run reached its deadline
  meaning: The time given by `--timeout` passed before every question was answered.
  effect: What is reported holds, but the rest is not known.
  fixes:
    - do: Give a longer `--timeout`, or a larger `--fanout`

- code: system.bad-check-file
  title: a YAML file of checks or settings has a mistake
  meaning: That file was left out, and the other checks were made. A mistake in a file of the site is only a warning for a user's job.
  effect: Nobody is told of the faults that its checks would find.
  fixes:
    - do: Correct the line that the finding names, and read the files again
      run: clustercheck checks

- code: system.state-unusable
  title: clustercheck cannot use its state file
  meaning: The file of `--state` is damaged, is some other file, cannot be written, or is locked by a run that is stuck. The hosts were checked all the same.
  effect: Nothing is remembered, so each run tells the same news again.
  fixes:
    - do: Free some space, delete a damaged file, or end the stuck run; the finding says which

- code: system.output-failed
  title: clustercheck cannot write a file that was asked for
  meaning: The file of `--output`, `--save` or `--write-hostfile`, or stdout, could not be written. The hosts were checked all the same.
  effect: An old file keeps its old contents, so whatever reads it is out of date.
  fixes:
    - do: Free some space there, or name a file that you may write

- code: system.check-limited
  title: a limit on this machine is too tight for clustercheck
  meaning: The check needs one process and one open file for each host, and a few more for itself. A part of it failed, and `ulimit -u`, `-n`, `-v` or `-s` is low enough to be the reason.
  effect: What is reported holds, but the rest is not known.
  fixes:
    - do: See the limits, and raise the one that the finding names
      run: ulimit -a

# docs/explain.md describes the keys.

- code: paths.missing
  title: the program or the working directory is not found on a host
  meaning: Launchers copy nothing. Each host must have the program and the working directory at the same path; where the directory is missing or closed to you, some launchers start in your home directory and miss a relative program there. A program with no directory in its name is sought on PATH, and a module or a conda environment that is active in your shell may not be active on that host.
  effect: The ranks on that host never start.
  fixes:
    - do: See whether the file, the directory or the PATH is at fault
      run: !preflight clustercheck -- {LINE}
    - do: Look for the working directory there
      run: ssh {host} ls -ld "$PWD"
    - do: Run from a directory that every host mounts, and give the program's absolute path
  messages:
    - pattern: execvp error on file {value} \((?:No such file or directory|Not a directory)\)
      rank: cause
      or: [paths.denied]
      blames_speaker: true
      example: '[proxy:0:2@gpu3] HYDU_create_process (launch.c:825): execvp error on file ./solver (No such file or directory)'
    - pattern: unable to change wdir to {value} \((?:No such|Not a dir)
      rank: cause
      blames_speaker: true
      example: '[proxy:2@gpu3] launch_procs (proxy/pmip_cb.c:872): unable to change wdir to /data/run (No such file or directory)'
    - pattern: application as it could not (?:access|find)
      details: 'Executable: {value} Node: {host}'
      rank: cause
      or: [paths.denied]
      example: |-
        mpirun was unable to launch the specified application as it could not access
        or execute an executable:
        Executable: ./solver
        Node: gpu3
    - pattern: application as it lacked permissions to execute
      details: 'Executable: {value} Node: {host}'
      rank: cause
      or: [paths.denied]
      note: Open MPI 5 speaks of permissions even when the file is not there
      example: |-
        prterun was unable to launch the specified application as it lacked
        permissions to execute an executable:
        Executable: ./solver
        Node: gpu3
    - pattern: was unable to find the specified executable file
      details: 'Node: {host} Executable: {value}'
      rank: cause
      example: |-
        mpirun was unable to find the specified executable file, and therefore
        Node: gpu3
        Executable: solver
    - pattern: '(?:could not|unable to) (?:change to|find|access) the (?:specified )?working directory'
      details: 'Working directory: {value} Node: {host}'
      rank: cause
      example: |-
        mpirun was unable to launch the specified application as it could not
        change to the specified working directory:
        Working directory: /data
        Node: gpu3
    - pattern: 'execve\(\): {value}: No such file or directory'
      rank: cause
      example: 'slurmstepd: error: execve(): /data/solver: No such file or directory'
    - pattern: couldn't chdir to {value}
      rank: warning
      example: 'slurmstepd: error: couldn''t chdir to `/data/run'': No such file or directory: going to /tmp instead'
    - pattern: 'Could not chdir to home directory {value}:'
      rank: warning
      example: 'Could not chdir to home directory /home/ada: No such file or directory'
    - pattern: ': bad interpreter'
      rank: cause
      example: 'bash: ./run.sh: /opt/bin/bash: bad interpreter: No such file or directory'
    - pattern: 'can''t open file ''{value}'': \[Errno 2\]'
      rank: symptom
      example: 'python3: can''t open file ''/data/train.py'': [Errno 2] No such file or directory'
    - pattern: fork a new process via the "execve" system call but failed
      details: 'Local host: {host}'
      rank: symptom
      or: [paths.wrong-architecture]
      example: |-
        Open MPI tried to fork a new process via the "execve" system call but
        failed.
        Local host: gpu3
    - pattern: 'No such file or directory|Not a directory|[Ff]ile (?:\S+ )?(?:was )?not found|(?:[Ff]ile|[Dd]irectory|[Pp]ath) \S+ does not exist|FileNotFoundError'
      rank: passed-on
      says: a file or a folder is missing
      fixes:
        - do: See that the path is spelt right, and starts from the directory that the job runs in
        - do: If it is there on the first host, put it in a folder that all hosts share
      example: 'cannot open mesh.dat: No such file or directory'
    - pattern: '{value}: (?:[Cc]ommand not found|not found$)'
      rank: passed-on
      says: the shell does not find a command
      fixes:
        - do: In the script, load its module or activate its environment first; or give its full path
      example: 'solver: command not found'

- code: paths.denied
  title: you may not use the program or the working directory on a host
  meaning: The file lacks its execute bit, the file system is mounted `noexec`, or your account has other ids on that host.
  effect: The ranks on that host never start.
  fixes:
    - do: Compare your ids and the directory's owner there
      run: ssh {host} "id; ls -ldn '$PWD'"
  messages:
    - pattern: execvp error on file {value} \(Permission denied\)
      rank: cause
      or: [paths.ids-differ]
      blames_speaker: true
      example: '[proxy:0:2@gpu3] execvp error on file ./solver (Permission denied)'
    - pattern: unable to change wdir to {value} \(Permission denied\)
      rank: cause
      or: [paths.ids-differ]
      blames_speaker: true
      example: '[proxy:0:2@gpu3] launch_procs (pmip_cb.c:643): unable to change wdir to /data/run (Permission denied)'
    - pattern: 'execve\(\): {value}: Permission denied'
      rank: cause
      example: 'slurmstepd: error: execve(): /data/solver: Permission denied'
    - pattern: failed to map segment from shared object
      rank: cause
      or: [system.out-of-memory]
      note: the library is on a file system mounted `noexec`, or address space is limited
      example: './solver: error while loading shared libraries: libm.so: failed to map segment from shared object'
    - pattern: Could not open std(?:out|err) file {value}
      rank: cause
      or: [paths.missing]
      example: 'slurmstepd: error: Could not open stdout file /work/a.out: Permission denied'
    - pattern: 'Permission denied|Operation not permitted|PermissionError'
      rank: passed-on
      says: you may not use a file or a folder
      fixes:
        - do: See who owns it, and each folder above it
          run: namei -l {PATH}
      example: 'cannot create out.dat: Permission denied'

- code: paths.hung
  title: a file system does not answer on a host
  meaning: A hard NFS mount whose server is gone blocks every process that touches it.
  effect: The launch hangs without a message.
  fixes:
    - do: See which server it waits for
      run: ssh {host} grep nfs /proc/mounts
    - do: Write a list of the hosts that work
      run: !preflight clustercheck hosts.txt --write-hostfile working.txt
  messages:
    - pattern: 'nfs: server {peer} not responding'
      rank: cause
      example: 'nfs: server store1 not responding, still trying'

- code: paths.stale
  title: a mount has gone stale on a host
  meaning: The server's export was replaced or its connection was lost, and the host still holds the old mount.
  effect: Every access under it fails.
  fixes:
    - do: Mount it again
      run: findmnt --fstab {MOUNT_POINT} && umount -l {MOUNT_POINT} && mount {MOUNT_POINT}
      root: true
  messages:
    - pattern: Stale (?:NFS )?file handle
      rank: cause
      blames_speaker: true
      example: '[proxy:0:1@gpu2] unable to change wdir to /data (Stale file handle)'
    - pattern: '(?:unable to change wdir to|execvp error on file) {value} \((?:Transport endpoint is not connected|Input/output error)'
      rank: cause
      blames_speaker: true
      example: '[proxy:0:1@gpu2] unable to change wdir to /data (Transport endpoint is not connected)'
    - pattern: 'Input/output error|Transport endpoint is not connected|Remote I/O error|transport endpoint shutdown'
      unless: 'OFI|socket'
      rank: passed-on
      says: a disk or a file server failed
      fixes:
        - do: Try the job again. If it comes back, tell your administrator the path, the host and the time
      example: 'cannot write out.dat: Input/output error'

- code: paths.not-shared
  title: a directory is not shared among the hosts
  meaning: The path exists everywhere, but a file written on one host does not appear on another.
  effect: Ranks read different inputs, and their output is scattered over the hosts.
  fixes:
    - do: Run from a shared file system, or copy the inputs to every host and collect the output afterwards

- code: paths.differs
  title: the program differs between hosts
  meaning: A host has its own copy of the program, and it is not the one on the launch host.
  effect: 'Ranks run different code: the job crashes, hangs or gives wrong results.'
  fixes:
    - do: Copy the current build there, or run it from a shared directory
      run: scp {PROGRAM} {host}:{PROGRAM}

- code: paths.read-only
  title: the working directory cannot be written on a host
  meaning: The file system is mounted read-only there, is full, or your quota is used up.
  effect: The job starts, and fails when it first writes.
  fixes:
    - do: Look at the mount and its free space
      run: ssh {host} "findmnt -T '$PWD'; df -h '$PWD'"
  messages:
    - pattern: Read-only file system
      rank: symptom
      or: [system.tmp-unusable]
      example: 'cannot create out.dat: Read-only file system'
    - pattern: Disk quota exceeded
      rank: symptom
      example: 'write failed: Disk quota exceeded'

- code: paths.library-missing
  title: a shared library is missing or unusable on a host
  meaning: The program needs a library, or a version of one, that the loader does not find on that host, or finds cut short or on a noexec mount.
  effect: The ranks there exit with status 127 before MPI_Init.
  fixes:
    - do: Find the hosts that lack it
      run: !preflight clustercheck hosts.txt -- {PROGRAM}
    - do: Install it there, or keep it in a shared directory that the program's rpath names
  messages:
    - pattern: 'error while loading shared libraries: {value}: cannot open'
      rank: cause
      or: [paths.library-not-forwarded]
      example: './solver: error while loading shared libraries: libhdf5.so.200: cannot open shared object file: No such file or directory'
    - pattern: 'error while loading shared libraries: {value}: (?:file too short|invalid ELF header)'
      rank: cause
      example: './solver: error while loading shared libraries: libhdf5.so.200: file too short'
    - pattern: No components were able to be opened in the \w+ framework
      details: 'Host: +{host}'
      rank: cause
      beside: 'unable to open mca_\w+: \S+: (?:file too short|invalid ELF header)'
      example: |-
        mca_base_component_repository_open: unable to open mca_pml_ob1: /sw/lib/openmpi/mca_pml_ob1.so: file too short (ignored)
        No components were able to be opened in the pml framework.
          Host:      node3
    - pattern: version .(?P<value>[A-Z]+[\w.]+)' not found
      rank: cause
      example: './solver: /lib64/libc.so.6: version `GLIBC_2.34'' not found (required by ./solver)'
    - pattern: '(?:ImportError|OSError): {value}: cannot open shared object file'
      rank: cause
      or: [paths.library-not-forwarded]
      example: 'ImportError: libmpi.so.40: cannot open shared object file: No such file or directory'
    - pattern: 'symbol lookup error: [^\n]*undefined symbol: {value}'
      rank: symptom
      or: [mpi.wrong-library]
      example: './solver: symbol lookup error: ./solver: undefined symbol: H5open'
    - pattern: '{value}: cannot open shared object file|undefined symbol: |Cannot load lib\w+\.so|Library not loaded'
      rank: passed-on
      or: [paths.library-not-forwarded]
      example: 'dlopen failed: libsolver.so: cannot open shared object file'

- code: paths.library-not-forwarded
  title: a library is found only through your shell's LD_LIBRARY_PATH
  meaning: '`module load` sets LD_LIBRARY_PATH in your shell. Open MPI does not pass it to ranks on other hosts unless asked.'
  effect: Local ranks start, and remote ones exit with status 127.
  fixes:
    - do: Under Open MPI, forward it
      run: mpirun -x LD_LIBRARY_PATH {ARGUMENTS}

- code: paths.ids-differ
  title: your account has different ids on different hosts
  meaning: NFS grants access by number. With another uid or gid, your own files belong to someone else on that host.
  effect: Ranks there cannot enter the working directory or write to it.
  fixes:
    - do: Compare the ids, and ask the administrator to make them equal
      run: id; ssh {host} id

- code: paths.mount-differs
  title: a path is mounted differently on some hosts
  meaning: The same path comes from another server or export, or has other options, on some hosts.
  effect: Ranks may see different files, or the same files with other rights.
  fixes:
    - do: Compare the mounts
      run: findmnt -T .; ssh {host} findmnt -T "$PWD"

- code: paths.not-a-program
  title: the program is cut short, or is text with no interpreter
  meaning: A copy or a build that ran out of room leaves part of a program. A script with no `#!` line runs from a shell, but Open MPI starts it directly.
  effect: The ranks die as they start, often with a bus error or "Exec format error".
  fixes:
    - do: See what the file is, then build or copy it again
      run: file {PROGRAM}

- code: paths.wrong-architecture
  title: the program is not built for a host's processor
  meaning: It was built for another architecture, or with `-march=native` on a newer processor than this host's.
  effect: The ranks there die at once, or at the first instruction that the processor lacks.
  fixes:
    - do: Rebuild for the oldest processor among the hosts; this shows a host's
      run: ssh {host} lscpu
  messages:
    - pattern: Exec format error
      rank: cause
      blames_speaker: true
      example: '[proxy:0:1@gpu2] execvp error on file ./solver (Exec format error)'
    - pattern: '(?:on node {host} exited on signal 4 \()?Illegal instruction'
      rank: cause
      example: mpirun noticed that process rank 2 with PID 0 on node gpu2 exited on signal 4 (Illegal instruction).
    - pattern: cannot execute binary file
      rank: cause
      example: 'bash: ./solver: cannot execute binary file'
    - pattern: Please verify that both the operating system and the processor support
      rank: cause
      example: Please verify that both the operating system and the processor support Intel(R) AVX512F instructions.
    - pattern: CPU ISA level is lower than required
      rank: cause
      example: './solver: CPU ISA level is lower than required'
    - pattern: wrong ELF class
      rank: cause
      example: './solver: error while loading shared libraries: libm.so: wrong ELF class: ELFCLASS32'
    - pattern: support for heterogeneous architectures
      rank: cause
      example: |-
        This installation of Open MPI was configured without support for
        heterogeneous architectures
    - pattern: 'FATAL: kernel too old|This program was not built to run (?:in|on) '
      rank: cause
      says: the program was built for a newer kernel or processor than this host's
      example: 'FATAL: kernel too old'

- code: paths.no-locks
  title: the file system cannot lock files
  meaning: 'MPI-IO and HDF5 lock parts of a shared file. An NFS mount without a lock service, or Lustre without `flock`, refuses.'
  effect: 'The job aborts when it first writes in parallel.'
  fixes:
    - do: 'Write to a parallel file system, or show the administrator how this one is mounted'
      run: 'findmnt -T .'
  messages:
    - pattern: 'File locking failed in ADIOI_'
      rank: cause
      example: 'File locking failed in ADIOI_Set_lock(fd 5,cmd F_SETLKW/7,type F_WRLCK/1,whence 0)'
    - pattern: 'No locks available'
      rank: symptom
      example: 'unable to lock file, errno = 37, error message = No locks available'
    - pattern: 'unable to lock file, errno|file locking disabled on this file system'
      rank: symptom
      says: HDF5 cannot lock a file
      note: another process has the file open, or the file system has no locks
      fixes:
        - do: If only one job writes that file, go on without locks
          run: !export HDF5_USE_FILE_LOCKING=FALSE
      example: 'unable to lock file, errno = 38, error message = Function not implemented'

- code: paths.shared-cache
  title: ranks write to one cache at the same time
  meaning: Triton, PyTorch and Hugging Face keep generated code in your home directory. When many ranks write there at once, one reads a file that another is replacing.
  effect: Some ranks fail, and not the same ones each time.
  fixes:
    - do: Keep the cache on each host's own disk
      run: !export TRITON_CACHE_DIR=/tmp/{YOUR_NAME}/triton TORCH_EXTENSIONS_DIR=/tmp/{YOUR_NAME}/torch HF_MODULES_CACHE=/tmp/{YOUR_NAME}/hf
  messages:
    - pattern: '(?:FileNotFoundError|FileExistsError|OSError): [^\n]*(?:triton/cache|triton_cache|torchinductor|transformers_modules)'
      unless: quota|No space|Read-only
      rank: symptom
      or: [python.import-fails]
      example: 'FileNotFoundError: [Errno 2] No such file or directory: ''/home/ada/.triton/cache/a1/k.json'''
    - pattern: (?:triton/cache|triton_cache|torchinductor|transformers_modules)[^\n]*(?:Stale file handle|file too short)
      rank: cause
      or: [paths.stale]
      example: 'ImportError: /home/ada/.triton/cache/a1/k.so: cannot read file data: Stale file handle'
    - pattern: module 'transformers_modules\S+ has no attribute
      rank: symptom
      or: [python.import-fails]
      example: 'AttributeError: module ''transformers_modules.net'' has no attribute ''Net'''

- code: paths.unchecked
  title: files could not be looked at on a host
  meaning: Files are examined by a child process, so that a hung mount cannot hold the agent. On this host that process could not be started, usually because of a limit on processes, memory or open files. Or the program's loader could not be asked for its libraries.
  effect: Nothing is known of the job's files there, and the same limit may stop the job.
  fixes:
    - do: See the limits of a login to that host
      run: ulimit -a

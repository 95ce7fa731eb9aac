# docs/explain.md describes the keys.

- code: mpi.not-found
  title: no MPI launcher is on PATH
  meaning: No `mpirun` or `mpiexec` was found. On most clusters a module provides it.
  effect: Nothing can be launched, and checks that depend on the MPI cannot be judged.
  fixes:
    - do: Load your MPI, as your job script does
      run: module load {MPI_MODULE}
  messages:
    - pattern: '\b(?:mpirun|mpiexec)(?:\.\w+)?: (?:[Cc]ommand )?not found'
      rank: cause
      example: 'job.sh: line 9: mpirun: command not found'
    - pattern: 'command not found: mpi(?:run|exec)'
      rank: cause
      example: 'zsh: command not found: mpirun'
    - pattern: unable to (?:find|locate) (?:an? |the )?(?:underlying )?\W?prterun\W? executable|unable to launch \W?prterun
      rank: cause
      example: Open MPI's mpirun command was unable to find an underlying prterun executable

- code: mpi.unmodelled
  title: this MPI is not one that clustercheck models
  meaning: The launcher's family or version is unknown, so its way of logging in and choosing addresses is too.
  effect: What breaks every MPI is reported as an error, and what breaks only some as a warning.
  fixes:
    - do: Launch a tiny job to be sure
      run: clustercheck trial hosts.txt

- code: mpi.daemon-missing
  title: the MPI's daemon is not installed at the same path on a host
  meaning: A launcher starts a helper on every host (`orted`, `prted`, `hydra_pmi_proxy`), at the path that it has on the launch host.
  effect: The remote shell finds no such file, and the launch stops or hangs.
  fixes:
    - do: See what each host has
      run: !preflight clustercheck hosts.txt
    - do: Install the same MPI at the same path on every host, or use one in a shared directory
  messages:
    - pattern: '(?P<value>/\S*(?:orted|prted|pmi_proxy|bstrap_proxy)): (?:No such file or directory|(?:[Cc]ommand )?not found)'
      rank: cause
      example: 'bash: line 1: /opt/mpich/bin/hydra_pmi_proxy: No such file or directory'
    - pattern: Unable to run bstrap_proxy on {host} \(pid \d+, exit code 32(?:512|256)\)
      rank: symptom
      lends_host: true
      example: 'Error: Unable to run bstrap_proxy on gpu2 (pid 35, exit code 32512)'
    - pattern: 'no such file or directory: (?P<value>/\S*(?:orted|prted|_proxy))\b'
      rank: cause
      example: 'zsh:1: no such file or directory: /opt/ompi/bin/prted'
    - pattern: 'error: execve\(\): (?P<value>\S*(?:orted|prted|_proxy)): No such file or directory'
      rank: cause
      example: 'slurmstepd: error: execve(): orted: No such file or directory'

- code: mpi.daemon-not-on-path
  title: a non-interactive login does not find the MPI's daemon
  meaning: Open MPI runs `orted` through ssh, whose shell skips your profile and most of ~/.bashrc. An MPI that works when you log in may not be on that PATH.
  effect: The remote shell says "command not found", and the launch stops.
  fixes:
    - do: Start mpirun by its absolute path, which makes it set the remote PATH
      run: '"$(command -v mpirun)" {ARGUMENTS}'
  messages:
    - pattern: '(?:^|\s)[op]rted: (?:[Cc]ommand )?not found'
      rank: cause
      or: [mpi.daemon-missing]
      example: 'bash: line 1: orted: command not found'
    - pattern: 'command not found: [op]rted'
      rank: cause
      or: [mpi.daemon-missing]
      example: 'zsh:1: command not found: orted'
    - pattern: not able to find the executable "[op]rted"
      rank: cause
      example: The singleton application was not able to find the executable "orted" in
    - pattern: daemon (?:\(pid \d+\) )?died unexpectedly with status 127
      rank: consequence
      example: A daemon (pid 411) died unexpectedly with status 127 while attempting

- code: mpi.daemon-broken
  title: the MPI's daemon cannot start on a host
  meaning: The daemon is there, but lacks a library or a plug-in, may not be executed, or belongs to an installation that was moved.
  effect: The daemon exits before it connects back to the launcher, and the launch stops.
  fixes:
    - do: See what stops it on each host
      run: !preflight clustercheck hosts.txt
    - do: '`-x LD_LIBRARY_PATH` does not reach the daemon: start mpirun by its absolute path, or install the library there'
  messages:
    - pattern: '(?:orted|prted|_proxy): error while loading shared libraries: {value}: cannot open'
      rank: cause
      or: [paths.library-missing]
      example: 'orted: error while loading shared libraries: libhwloc.so.15: cannot open shared object file'
    - pattern: '(?:orted|prted|_proxy): symbol lookup error: [^\n]*undefined symbol: {value}'
      rank: cause
      or: [mpi.version-differs]
      example: 'orted: symbol lookup error: orted: undefined symbol: orte_daemon'
    - pattern: '(?:orted|prted|_proxy): Permission denied'
      rank: cause
      or: [paths.denied]
      example: 'bash: line 1: /opt/mpich/bin/hydra_pmi_proxy: Permission denied'
    - pattern: But I couldn't open the help file
      rank: symptom
      note: the installation is incomplete, or is not where it was built for (OPAL_PREFIX says where it is)
      example: 'But I couldn''t open the help file:'
    - pattern: was unable to reliably start one or more daemons
      rank: consequence
      or: [ssh.startup-fails, ports.rejected]
      note: this banner follows any failure of a daemon, and its list of causes is always the same; the reason is usually on the line above it
      example: ORTE was unable to reliably start one or more daemons.
    - pattern: daemon has unexpectedly failed after launch
      rank: consequence
      or: [iface.unreachable-address, ports.rejected]
      example: An ORTE daemon has unexpectedly failed after launch and before
    - pattern: '(?i)Unable to run bstrap_proxy(?: on {host})?'
      rank: consequence
      or: [ssh.login-failed, dns.head-unresolvable]
      lends_host: true
      example: '[mpiexec@head] Error: Unable to run bstrap_proxy on gpu2 (pid 35, exit code 256)'
    - pattern: Launch proxy failed
      rank: consequence
      or: [ssh.login-failed]
      example: '[mpiexec@head] ui_cmd_cb (mpiexec/pmiserv_pmci.c:51): Launch proxy failed.'
    - pattern: assert \(!closed\) failed
      rank: consequence
      or: [paths.missing, mpi.version-differs]
      note: this says only that a helper went away, as it also does when a rank crashes
      example: '[mpiexec@head] control_cb (pm/pmiserv/pmiserv_cb.c:208): assert (!closed) failed'
    - pattern: It looks like "?(?:orte|prte|opal)_init
      rank: consequence
      or: [system.tmp-unusable]
      example: It looks like orte_init failed for some reason; your parallel process is
    - pattern: daemon died unexpectedly on signal \d+
      rank: symptom
      or: [mpi.version-differs]
      example: A daemon died unexpectedly on signal 11 while attempting to launch
    - pattern: '[Uu]nable to run proxy on {host}|rror setting up the boo?t?strap proxies|Cannot launch \S+ or it crashed on one of the hosts|error launching bstrap proxy'
      rank: consequence
      or: [ssh.login-failed, scheduler.step-failed]
      example: '[mpiexec@gpu1] check_exit_codes (hydra_demux_poll.c:114): unable to run proxy on gpu2 (pid 40)'

- code: mpi.version-differs
  title: hosts run different versions of the MPI
  meaning: The launcher and its daemons speak a private protocol that changes between releases. A host may have been upgraded alone, or find another installation first.
  effect: The launch stops with unpacking errors or unknown options, or hangs.
  fixes:
    - do: Compare what each host really runs
      run: !preflight clustercheck hosts.txt
    - do: Use one installation, at one path, on every host
  messages:
    - pattern: detected a mismatch in versions between two processes
      details: 'Peer host: {host}'
      rank: cause
      example: |-
        Open MPI detected a mismatch in versions between two processes.
        Peer host: gpu2
    - pattern: version string does not match proxy version
      rank: cause
      blames_speaker: true
      example: '[proxy:0:1@gpu2] UI version string does not match proxy version'
    - pattern: '\[(?:proxy|bstrap):[^\n]*unrecognized argument {value}'
      rank: cause
      blames_speaker: true
      example: '[proxy:unset@gpu3] match_arg (utils/args/args.c:159): unrecognized argument pmi-port'
    - pattern: cannot find proxy with ID
      rank: cause
      example: '[mpiexec@head] HYD_pmcd_pmiserv_proxy_init_cb (pmiserv_cb.c:467): cannot find proxy with ID 4479304'
    - pattern: '[op]rted: (?:Error: unknown|unrecognized) option'
      rank: cause
      example: 'orted: Error: unknown option "--tree-spawn"'
    - pattern: Data unpack (?:would read past end of buffer|had inadequate space|failed)
      rank: symptom
      or: [mpi.build-differs]
      example: '[gpu2:311] [[1,0],1] ORTE_ERROR_LOG: Data unpack would read past end of buffer in file grpcomm_direct.c at line 355'
    - pattern: UNPACK[-_](?:PAST-END|READ_PAST_END|INADEQUATE|FAILURE)
      rank: symptom
      or: [mpi.build-differs]
      example: '[gpu2:311] PMIX ERROR: UNPACK-PAST-END in file base/bfrop_base_unpack.c at line 1087'
    - pattern: '(?i)(?:Pack data |PACK[-_])mismatch'
      rank: symptom
      example: 'ORTE_ERROR_LOG: Pack data mismatch in file base/odls_base_default_fns.c'
    - pattern: 'tcp_peer_recv_connect_ack: (?:received different version|invalid header type)'
      rank: symptom
      example: '[head:2] tcp_peer_recv_connect_ack: received different version from [[1,0],1]: 3.0.0 instead of 4.0.0'
    - pattern: version of PMIx was (?:loaded|detected that is too old)
      rank: cause
      example: 'An unexpected version of PMIx was loaded:'
    - pattern: does not meet the minimum supported version
      rank: cause
      example: |-
        PRRTE has detected that the PMIx library being used to run this
        executable does not meet the minimum supported version:

- code: mpi.build-differs
  title: hosts have different builds of one MPI version
  meaning: The version is equal, but the builds have other options or plug-ins, such as zlib or UCX on only some hosts.
  effect: One side sends what the other cannot read, or picks a transport that the other lacks.
  fixes:
    - do: Build the MPI once, and share or copy that build; this compares them
      run: !preflight clustercheck hosts.txt
  messages:
    - pattern: A compressed message was received
      details: '\bnode(?: without compression support)?: {host}'
      rank: cause
      example: |-
        A compressed message was received that could not be decompressed.
        node: gpu2
    - pattern: selected pml \w+, but peer \S+ on {host} selected pml
      rank: cause
      or: [iface.fabric-unusable]
      example: '[gpu1:9] [[1,1],0] selected pml ob1, but peer [[1,1],1] on gpu2 selected pml ucx'

- code: mpi.wrong-library
  title: the program was built for another MPI than the launcher's
  meaning: A rank learns who it is from its launcher, in a way that only the same MPI understands.
  effect: MPI_Init fails, or every process runs alone as rank 0 of 1.
  fixes:
    - do: See which library the program loads, and use the mpirun beside it, or rebuild
      run: ldd {PROGRAM} | grep -i mpi
  messages:
    - pattern: launcher not compatible with PMI
      rank: cause
      example: '[unset]: launcher not compatible with PMI1 client'
    - pattern: '(?:symbol lookup error|ImportError): [^\n]*undefined symbol: (?P<value>(?:ompi|opal|orte|P?MPI[A-Z]?|p?mpi)_\w+)'
      rank: cause
      example: './solver: symbol lookup error: ./solver: undefined symbol: ompi_mpi_comm_world'
    - pattern: '(?i)(?:rank|process|processor|task|proc|I am):? ?#?0,? (?:out )?of 1\b'
      rank: symptom
      or: [placement.no-pmi]
      repeated: true
      note: several processes each believe that they are alone
      example: |-
        Hello from rank 0 of 1
        Hello from rank 0 of 1
    - pattern: suspicious MPI execution environment
      rank: cause
      example: 'RuntimeWarning: suspicious MPI execution environment'
    - pattern: PMI2?_Init (?:returned|failed)
      rank: symptom
      or: [placement.no-pmi]
      example: 'pmi1_init(14)........: PMI_Init returned -1'
    - pattern: PMIx_Init failed
      rank: symptom
      or: [placement.no-pmi]
      example: 'PMIx_Init failed for the following reason:'
    - pattern: 'Fatal error in \w*Comm_(?:rank|size): Invalid communicator'
      rank: symptom
      note: the program may have been compiled with one MPI's mpi.h and linked to another's library
      example: 'Fatal error in PMPI_Comm_rank: Invalid communicator, error stack:'
    - pattern: 'ompi_rte_init failed'
      rank: symptom
      or: [placement.no-pmi]
      note: the rank could not reach a launcher that it understands
      example: 'ompi_mpi_init: ompi_rte_init failed'
    - pattern: '\b1 (?:MPI )?(?:proc(?:s|ess|esses|essors?)?|ranks?|tasks?)\b|(?:processes|processors|procs|ranks|tasks|[Ww]orld.size|[Cc]omm.size) ?(?:[=:]|is) ?1\b(?:[^.]|$)'
      unless: '(?i)\bper\b|\beach\b|/|returned|\w 1 ranks? ?[=:\d]|(?:rank|node|step|gpu|device) 1 |\.1 '
      without: '(?:^|[^\d.])(?:[2-9]|\d\d+) (?:MPI )?(?:procs|processes|processors|ranks|tasks)\b|(?:processes|procs|ranks|[Ww]orld.size) ?[=:] ?(?:[2-9]|\d\d)|torch|Traceback'
      rank: symptom
      or: [placement.no-pmi]
      by_each_copy: true
      says: each rank ran alone, as a job of one rank
      note: this happens when the launcher is not of the program's MPI, or when srun lacks `--mpi`
      fixes:
        - do: If srun starts the job, add `--mpi=pmix` or `--mpi=pmi2` to its line
        - do: This tells which of the two causes it is. Put your own launch line, or `sbatch` and your script, at its end
          run: !preflight clustercheck -- {LAUNCH_LINE}
      example: |-
        Running on 1 MPI processes
        Running on 1 MPI processes
    - pattern: 'Attempting to use an MPI routine (?:\S+ )?before initializing|function was called before MPI_INIT was invoked'
      rank: symptom
      or: [program.error]
      says: MPI is called before it has been started
      note: this happens when the program and one of its libraries were built with two different MPIs
      fixes:
        - do: See that only one MPI is listed
          run: ldd {PROGRAM} | grep -i mpi
      example: 'Attempting to use an MPI routine before initializing MPICH'

- code: mpi.not-inspected
  title: the MPI that the program uses could not be inspected
  meaning: The program is a script, is linked statically, or is not seen to load an MPI library. A rehearsal that starts every rank replaces this note.
  effect: A missing or different MPI would go unseen.
  fixes:
    - do: If the script starts another program, name that program
      run: !preflight clustercheck hosts.txt -- {PROGRAM}

- code: mpi.bad-option
  title: the launcher does not understand its command line
  meaning: Options differ between MPIs and between versions, so a script written for one fails under another. An option may also have a value that cannot be read, or be given twice.
  effect: The launcher stops before it logs in anywhere.
  fixes:
    - do: Check that this is the launcher that the script was written for
      run: command -v mpirun; mpirun --version
  messages:
    - pattern: '\[mpiexec@[^\n]*unrecognized argument {value}'
      rank: cause
      example: '[mpiexec@head] match_arg (utils/args/args.c:159): unrecognized argument mca'
    - pattern: '(?:mpirun|mpiexec|prterun)\S*: (?:Error: unknown|unrecognized) option {value}'
      rank: cause
      example: 'mpirun: Error: unknown option "-ppn"'
    - pattern: An unrecognized option was included on the
      rank: cause
      example: 'An unrecognized option was included on the prterun command line:'
    - pattern: No executable was specified on the
      rank: cause
      example: No executable was specified on the mpirun command line.
    - pattern: multiple instances of an MCA param
      rank: cause
      example: mpirun has detected multiple instances of an MCA param being specified on
    - pattern: The following MCA parameter has been listed multiple times
      rank: cause
      example: The following MCA parameter has been listed multiple times on the
    - pattern: The specified (?:binding|mapping|ranking) policy is not recognized
      details: 'Policy: {value}'
      rank: cause
      example: |-
        The specified binding policy is not recognized:
        Policy: cores
    - pattern: Conflicting directives for \w+ policy|request contains (?:an unrecognized modifier|a pattern that doesn)|value was given for the number of processes per resource|does not support multiple different \S+ (?:options|settings)|directive contains an unrecognized (?:qualifier|option)|The specified \S+ directive is not recognized
      rank: cause
      example: The mapping request contains an unrecognized modifier
    - pattern: too many directives for the target option|option was given more than once|Please correct (?:the|your) command line and try again
      rank: cause
      example: The result generated too many directives for the target option
    - pattern: 'does not support recursive calls'
      rank: cause
      says: a process that mpirun started calls mpirun again
      fixes:
        - do: Start the outer program without mpirun, if it starts its own ranks
      example: 'Open MPI does not support recursive calls of mpirun'

- code: mpi.bad-component
  title: MPI is told to use a component that it cannot
  meaning: A list such as `--mca btl`, `OMPI_MCA_pml`, `MPIR_CVAR_CH4_NETMOD` or `FI_PROVIDER` names a component that this build lacks or that needs a fabric, or has a `^` after its start. Lists from old job scripts do this, since `sm` went in version 3 and `openib` in version 5.
  effect: The job stops as it starts.
  fixes:
    - do: Leave the choice to MPI; under Open MPI, name only what this lists
      run: ompi_info | grep -E 'MCA (pml|btl|mtl|coll|osc)'
  messages:
    - pattern: A requested component was not found, or was unable to be opened
      details: 'Host: {host} Framework: \S+ Component: {value}'
      without: 'Framework: psec Component: munge'
      rank: symptom
      or: [iface.fabric-unusable, mpi.build-differs]
      example: |-
        A requested component was not found, or was unable to be opened.
        Host: gpu2
        Framework: pml
        Component: ucx
    # PMIx's harmless message starts in the same way, and many ranks tear it apart. Beside it, only a name tells.
    - pattern: 'Host: {host} Framework: \S+ Component: {value}'
      beside: 'Framework: psec Component: munge'
      unless: 'Framework: psec Component: munge'
      rank: symptom
      or: [iface.fabric-unusable, mpi.build-differs]
      example: |-
        Host: gpu2
        Framework: pml
        Component: ucx
        Framework: psec
        Component: munge
    - pattern: MCA framework parameters can only take a single negation operator
      rank: cause
      example: MCA framework parameters can only take a single negation operator
    - pattern: the "sm" BTL is no longer available
      rank: cause
      example: As of version 3.0.0, the "sm" BTL is no longer available in Open MPI.

- code: mpi.not-set-up
  title: Intel MPI's variables were not loaded
  meaning: From 2019 on, Intel MPI opens libfabric and its providers as a rank starts, and finds them only by `LD_LIBRARY_PATH` and `FI_PROVIDER_PATH`. To have `mpirun` on `PATH` is not enough.
  effect: Every rank stops in MPI_Init.
  fixes:
    - do: Load Intel MPI's module, source its `vars.sh`, or activate its conda environment
  messages:
    - pattern: failed to load libfabric\.so
      rank: cause
      example: '[1] MPI startup(): failed to load libfabric.so.1: libfabric.so.1: cannot open shared object file'
    - pattern: 'MPIDI_OFI_mpi_init_hook\(\d+\): \(unknown\)\(\)'
      rank: symptom
      or: [iface.fabric-unusable]
      example: |-
        MPIDI_OFI_mpi_init_hook(1586):
        (unknown)(): Other MPI error

- code: mpi.no-allocation
  title: the launcher is told to use a scheduler outside an allocation
  meaning: A site's module may set `I_MPI_HYDRA_BOOTSTRAP`, `HYDRA_LAUNCHER` or `OMPI_MCA_plm` to a scheduler such as `slurm` or `pbs`, which suits a batch job and not a login shell. A line of srun has no hosts there either.
  effect: The job fails or waits in the queue, and the hosts that it would get were not checked.
  fixes:
    - do: Unset that variable, or launch inside `salloc` or `sbatch`

- code: mpi.unknown-launch
  title: clustercheck cannot tell how the command starts a job
  meaning: The command is a launcher that clustercheck has no model of, such as `aprun` or `deepspeed`, and no rehearsal has passed under it. Or no hosts were given, and the command is a script or a program that loads no MPI library.
  effect: What that launch needs was not checked.
  fixes:
    - do: Give the hosts, and the program that runs on them
      run: !preflight clustercheck hosts.txt -- {PROGRAM}
    - do: For an MPI job, have that launcher start a stand-in in place of your program
      run: clustercheck trial -- {LINE}
    - do: If the job runs only on this machine, add `--local`

- code: mpi.ignores-allocation
  title: the MPI was built without support for this scheduler
  meaning: Such a build does not read the hosts that PBS, LSF or SGE gave the job, and logs in by ssh.
  effect: Unless mpirun is given a hostfile, every rank starts on one host.
  fixes:
    - do: Write the hosts to a file, and give that file to mpirun
      run: !preflight clustercheck --dry-run --write-hostfile job-hosts.txt

- code: mpi.no-home
  title: the ranks get no HOME, which Open MPI 5 needs
  meaning: Open MPI 5 looks for its settings under `$HOME`, and stops if that is not set. srun leaves it out under `--export=NONE` or a list of names, also when it inherits that from `sbatch`.
  effect: Every rank stops in MPI_Init.
  fixes:
    - do: Add `--export=ALL` to the srun line, or add `HOME` to its list
  messages:
    - pattern: 'Error: Unable to get the user home directory'
      rank: cause
      example: '[node2:00046] Error: Unable to get the user home directory'

- code: mpi.run-as-root
  title: Open MPI refuses to run as root
  meaning: Open MPI guards against a mistake that could damage every host at once. Containers often run as root.
  effect: The launcher stops at once.
  fixes:
    - do: Run as an ordinary user; in a disposable container, pass `--allow-run-as-root`
  messages:
    - pattern: has detected an attempt to run as root
      rank: cause
      example: mpirun has detected an attempt to run as root.

- code: mpi.trial-failed
  title: the trial job failed or hung, and the launcher did not say why
  meaning: The rehearsal that `trial` made did not finish, and no other check names the cause. If no rank started on a host, its login or its connection back to the launcher is at fault; if all started, the connections between ranks are.
  effect: Your own job would do the same.
  fixes:
    - do: Have the preflight test each host and connection
      run: !preflight clustercheck hosts.txt

- code: mpi.trial-incomplete
  title: the trial did not test everything
  meaning: Either the stand-in could not be started or could not load the program's MPI, so that no messages were passed, or the ranks ran on fewer hosts than are listed.
  effect: A fault in what was left out would not have shown.
  fixes:
    - do: Have the preflight test each host and connection
      run: !preflight clustercheck hosts.txt

- code: mpi.spawn-misplaced
  title: MPI_Comm_spawn starts its children on the wrong hosts
  meaning: The MPI ignores the info key that names the hosts. Open MPI 5 does so with `add-host` and `add-hostfile` when the parent was started without mpirun.
  effect: The spawn reports success, and the children crowd the parent's host.
  fixes:
    - do: Name every host at the start, and spawn with the `host` key
      run: mpirun -n 1 --hostfile hosts.txt {PROGRAM}

- code: mpi.spawn-failed
  title: processes started by MPI_Comm_spawn never reported back
  meaning: The parent waits for a key that its children publish. The message says only that the key did not arrive; raising `pmix_server_max_wait` does not help.
  effect: The parent waits for about five minutes, then fails or hangs on.
  fixes:
    - do: Find the form of spawn that works here
      run: clustercheck trial --spawn hosts.txt
    - do: Name every host at the start
      run: mpirun -n 1 --hostfile hosts.txt {PROGRAM}
  messages:
    - pattern: A request has timed out and will therefore fail
      details: 'Operation: (?P<value>\w+)'
      rank: symptom
      or: [iface.unreachable-address, ports.dropped]
      example: |-
        A request has timed out and will therefore fail:
        Operation: LOOKUP: orted/pmix/pmix_server_pub.c:345
    - pattern: MPI_ERR_SPAWN
      rank: consequence
      or: [placement.too-few-slots]
      example: '*** MPI_ERR_SPAWN: could not spawn processes'

- code: mpi.init-failed
  title: MPI_Init failed for a reason that the log does not show
  meaning: 'The ranks started, but could not set up their connections. The first error that a rank printed usually says why.'
  effect: 'The job aborts before it does any work.'
  fixes:
    - do: 'Check the hosts and the program'
      run: !preflight 'clustercheck hosts.txt -- {PROGRAM}'
  messages:
    - pattern: '(?i)(?:It looks like MPI_INIT failed|(?:Fatal error|An error occurred) in (?:P?MPI|internal)_Init)'
      rank: consequence
      or: [iface.no-common-network]
      example: 'Fatal error in PMPI_Init: Other MPI error, error stack:'

- code: mpi.no-gpu-support
  title: the program gives GPU memory to an MPI that cannot read it
  meaning: The program passes buffers on the GPU straight to MPI. This MPI, or the UCX under it, was built or started without GPU support.
  effect: A rank crashes inside MPI at its first such message.
  fixes:
    - do: Load an MPI that was built for CUDA or ROCm. With Cray's MPI, set `MPICH_GPU_SUPPORT_ENABLED=1`
    - do: Or turn off the program's option for GPU-aware MPI
  messages:
    - pattern: 'invalid permissions for mapped object|process_vm_readv: Bad address|GPU_SUPPORT_ENABLED is requested, but GTL'
      beside: 'ucp_|uct_|process_vm_readv|GTL'
      rank: symptom
      tell: ompi_info --parsable --all | grep -i cuda_support
      example: |-
        Caught signal 11 (Segmentation fault: invalid permissions for mapped object at address 0x1554)
         4 libucp.so.0(ucp_dt_pack+0x69)

- code: mpi.other-error
  title: MPI or its launcher reports an error, and the cause is not known
  meaning: This is the first error in the log. It comes from the launch or from the MPI library, and not from the program itself.
  effect: The job stops, or does not start.
  fixes:
    - do: Check the hosts with your launch line
      run: !preflight clustercheck -- {LAUNCH_LINE}
  messages:
    - pattern: '\[(?:mpiexec@|proxy:|bstrap:)[^\n]*(?:rror|nable|fail|annot|abnormally)[^\n]*|[^\n]*(?:ORTE|PRTE|OPAL)_ERROR_LOG[^\n]*|(?:mpirun|mpiexec|prterun|orterun|Open MPI|Open RTE|ORTE|PRTE) (?:was unable|has detected|could not|failed to|has encountered)[^\n]*|An internal error has occurred in \w+|(?:mpdboot|mpdallexit|mpiexec_|mpirun_rsh|mpispawn)[^\n]*(?:rror|fail|cannot)[^\n]*'
      rank: fatal
      fallback: true
      example: '[mpiexec@gpu1] main (mpiexec.c:12): error waiting for event'
    - pattern: '[^\n]*(?:An error occurred in MPI_|\*\*\* An error occurred in |Fatal error in (?:P?MPI|internal)_|MPICH ERROR|MPI_Init: \w|MPI\.Exception: |Assertion failed in file \S*(?:mpid|/mpi/)|pml_\w+\.c:\d+ (?:FATAL|Error))[^\n]*'
      rank: fatal
      fallback: true
      example: '*** An error occurred in MPI_Win_create'
    - pattern: '[^\n]*(?:PMIX ERROR|PRTE ERROR|MPI startup\(\): (?:Error|Unable)|_pmi_\w+:)[^\n]*'
      rank: complaint
      example: '[gpu1:52] PMIX ERROR: UNREACHABLE in file pmix_server.c at line 12'
    - pattern: '(?:job|process) will now abort|This is a fatal error|will (?:abort|terminate) your job'
      rank: fatal
      fallback: true
      example: 'Your MPI job will now abort.'

- code: mpi.lone-copies
  title: the program uses no MPI, so its copies run alone
  meaning: mpirun starts the program once for each rank, but the program loads no MPI library and does not read its rank.
  effect: Each copy does all the work, and they may write over each other's files.
  fixes:
    - do: use the build of the program that has MPI, or start it once, with no launcher
  messages:
    - pattern: '(?i)(?:compiled|built|configured) without MPI|not (?:been )?(?:compiled|built|configured) with MPI|without MPI support'
      rank: passed-on
      says: the program was built without MPI
      fixes:
        - do: Use a build with MPI, or start only one process
      example: 'Error: this program was built without MPI'

# docs/explain.md describes the keys.

- code: placement.too-few-slots
  title: more ranks were asked for than there are slots
  meaning: Slots come from the hostfile, the allocation, or the number of physical cores. `--host` gives each host one slot unless a count follows its name.
  effect: The launcher refuses to start.
  fixes:
    - do: Ask for fewer ranks, or give the hosts more slots (`slots=N`, `--host name:N`, or more tasks from the scheduler)
    - do: To share cores on purpose, under Open MPI
      run: mpirun --oversubscribe {ARGUMENTS}
  messages:
    - pattern: here are not enough slots available in the
      rank: cause
      example: There are not enough slots available in the system to satisfy the 8
    - pattern: nodes which are allocated for this job are already filled
      rank: cause
      example: All nodes which are allocated for this job are already filled.
    - pattern: number of processes exceeds the allocated number of slots
      rank: cause
      example: |-
        The requested number of processes exceeds the allocated
        number of slots:
    - pattern: More processors requested than permitted
      rank: cause
      example: 'srun: error: More processors requested than permitted'
    - pattern: Requested node configuration is not available
      rank: cause
      example: 'srun: error: Requested node configuration is not available'
    - pattern: has requested more processes than the ppr
      rank: cause
      example: Your job has requested more processes than the ppr for
    - pattern: No nodes are available for this job
      rank: symptom
      or: [hostfile.misread]
      example: No nodes are available for this job, either due to a failure to
    - pattern: mapping directives resulted in too many processes|requested a conflicting number of processes|There are no available nodes allocated to this job
      rank: cause
      example: The provided mapping directives resulted in too many processes being placed on a node

- code: placement.wrong-count
  title: the program cannot run with this number of ranks
  meaning: One of its options or files fixes the number, or needs a multiple of some number. OpenFOAM's `numberOfSubdomains` is one such setting.
  effect: The program stops as it starts.
  fixes:
    - do: Change the number of ranks, or that setting
  messages:
    - pattern: '(?i)(?:number|no\.) of (?:mpi )?(?:process(?:es|ors)|procs|ranks|tasks|cpus|cores)[^\n]*(?:must|should|match|not |differ|than|supposed|divisible)|(?:wrong|invalid|incorrect|inconsistent) (?:number of|total) (?:mpi )?(?:proc|rank|task)|no domain decomposition for|too many (?:mpi )?(?:processors|processes|ranks)|specifies \d+ processors but|must be (?:run|started) (?:with|on) (?:at least )?\d+ (?:mpi )?(?:proc|rank|task)'
      rank: passed-on
      or: [mpi.wrong-library]
      says: the program cannot run with this number of ranks
      fixes:
        - do: Change the number of ranks, or the setting of the program that must match it
        - do: If the program counts only one rank, its MPI does not fit the launcher. Check the line
          run: !preflight clustercheck -- {LAUNCH_LINE}
      example: 'Error: the number of MPI processes must be 16'

- code: placement.binding
  title: ranks cannot be bound to the processors asked for
  meaning: The binding or mapping needs more cores than a host has, or cores outside the job's control group.
  effect: The launcher refuses to start, or kills the rank.
  fixes:
    - do: Under Open MPI, see whether it runs unbound
      run: mpirun --bind-to none {ARGUMENTS}
  messages:
    - pattern: binding (?:more processes than cpus|processes to more cpus than)
      details: 'Node: {host}'
      rank: cause
      or: [placement.too-few-slots]
      example: |-
        A request was made to bind to that would result in binding more
        processes than cpus on a resource:
        Node: gpu2
    - pattern: tried to bind a new process, but
      details: 'Local host: {host}'
      rank: cause
      example: |-
        Open MPI tried to bind a new process, but something went wrong.
        Local host: gpu2
    - pattern: we found no available cpus on
      rank: cause
      example: While computing bindings, we found no available cpus on
    - pattern: not enough cpus are available to meet
      rank: cause
      example: 'but not enough cpus are available to meet the request:'
    - pattern: Your job failed to map
      rank: cause
      example: Your job failed to map. Either no mapper was available, or none
    - pattern: No objects of the specified type were found
      rank: cause
      example: 'No objects of the specified type were found on at least one node:'
    - pattern: CPU binding outside of job step allocation
      rank: cause
      example: 'srun: error: CPU binding outside of job step allocation'
    - pattern: more cpus per process\(rank\) than there are|A request for multiple cpus-per-proc was given|A request was made to bind to \S+ but an appropriate target|does NOT support binding processes to cpus|No bindable objects of the specified type
      rank: cause
      example: A request for multiple cpus-per-proc was given, but a conflicting binding policy was specified
    - pattern: binding lies above the mapping object|bound to CPUs in more than one package|Unable to satisfy cpu bind request|Unable to layout tasks on given cpus
      rank: cause
      or: [mpi.bad-option]
      example: The specified binding lies above the mapping object type
    - pattern: 'sched_setaffinity|hwloc_set_cpubind|pthread_setaffinity_np|(?:set|setting) (?:cpu |thread )?affinity'
      rank: passed-on
      example: 'Error: sched_setaffinity failed'

- code: placement.rankfile
  title: the rankfile is incomplete or does not match the hosts
  meaning: Every rank needs a line with a host and `slot=`. The host must be spelt as the launcher spells it, and the cores must exist.
  effect: The launcher refuses to start, at times without a message.
  fixes:
    - do: Have `clustercheck place` write the layout for the installed launcher
      run: clustercheck place --help
  messages:
    - pattern: '(?:parse error in|invalid syntax in|unable to open|invalid rank \S+ in) the rankfile'
      rank: cause
      example: Open RTE detected a parse error in the rankfile (ranks)
    - pattern: The rankfile that was used claimed that a host
      details: 'Host: {host}'
      rank: cause
      or: [dns.short-name]
      example: |-
        The rankfile that was used claimed that a host was either not
        Host: gpu2
    - pattern: Rankfile claimed host {value}
      rank: cause
      example: Rankfile claimed host +n4 by index that is bigger than number of allocated hosts.
    - pattern: A rank is missing its location specification
      rank: cause
      example: 'A rank is missing its location specification:'
    - pattern: While parsing the rankfile
      rank: cause
      example: 'While parsing the rankfile, prterun encountered a line that specified a non-existent CPU:'
    - pattern: no-slot-list
      rank: cause
      example: |-
        Sorry! You were supposed to get help about:
        no-slot-list

- code: placement.no-pmi
  title: srun and the MPI have no process-management interface in common
  meaning: Started by `srun`, ranks find each other through PMI-2 or PMIx. Slurm must offer the one that the MPI was built with.
  effect: MPI_Init aborts, or every process runs alone as rank 0 of 1.
  fixes:
    - do: See what Slurm offers, then pass `--mpi=pmix` for Open MPI, or `--mpi=pmi2` for MPICH and Intel MPI
      run: !choose-pmi srun --mpi=list
    - do: Or launch with `mpirun` from the batch script
  messages:
    - pattern: appears to have been direct launched using
      rank: cause
      or: [mpi.wrong-library]
      note: another MPI's mpirun inside a Slurm job gives this message too
      example: The application appears to have been direct launched using "srun",
    - pattern: No PMIx server was reachable, but a PMI1/2 was detected
      rank: cause
      or: [mpi.wrong-library]
      example: No PMIx server was reachable, but a PMI1/2 was detected.
    - pattern: PMI server not found
      rank: cause
      or: [mpi.wrong-library]
      example: 'MPI startup(): PMI server not found. Please set I_MPI_PMI_LIBRARY variable if it is not a singleton case.'
    - pattern: Invalid MPI (?:type|plugin name)
      rank: cause
      example: 'srun: error: Invalid MPI type ''pmix'', --mpi=list for acceptable types'
    - pattern: '(?:[Cc]annot (?:find|create)|Couldn''t find the specified) (?:mpi )?(?:plugin|context)(?: name)? for mpi/'
      rank: cause
      example: 'srun: error: Couldn''t find the specified plugin name for mpi/pmix looking at all files'
    - pattern: can ?not load PMIx library
      rank: cause
      example: 'srun: error: mpi/pmix_v4: init: (null) [0]: mpi_pmix.c:197: pmi/pmix: can not load PMIx library'
    - pattern: PMI2_Job_GetId returned
      rank: symptom
      example: 'MPIR_pmi_init(167): PMI2_Job_GetId returned 14'
    - pattern: 'write_line error; fd=-1'
      rank: symptom
      or: [mpi.wrong-library]
      example: '[unset]: write_line error; fd=-1 buf=:cmd=get kvsname=singinit_kvs_1_0'

- code: placement.oversubscribed
  title: ranks or their threads outnumber the CPUs
  meaning: A host would run more ranks times threads than it has CPUs, or than the scheduler gave the job there. MPICH and Intel MPI do not refuse this; they go round the hosts again.
  effect: The job runs many times more slowly, since a rank that waits for a message keeps its CPU.
  fixes:
    - do: Ask for fewer ranks or threads, or spread the ranks in proportion to the cores
      run: clustercheck place -n {RANKS} --layout cores -o ranks -- {PROGRAM}

- code: placement.idle-hosts
  title: hosts that the job holds do no work
  meaning: Launchers fill one host before they start on the next, so a job with fewer ranks than slots leaves its last hosts empty. In a running job, the ranks of a host may also all be asleep.
  effect: The job is charged for those hosts, and some sites stop it.
  fixes:
    - do: Ask for fewer nodes, or spread the ranks
      run: clustercheck place -n {RANKS} --layout even -o ranks -- {PROGRAM}

- code: placement.counts-ignored
  title: the launcher ignores the counts that it is given
  meaning: Intel MPI reads `host:N` only from `-machinefile`; with `-f` it fills each host's cores. With `-machinefile` it ignores `-ppn`, and so does Intel MPI 2018 inside an allocation.
  effect: The job runs with other counts than were meant, and no message.
  fixes:
    - do: Have the layout written for the installed launcher
      run: clustercheck place --layout {COUNTS} -o ranks -- {PROGRAM}

- code: placement.rank-order
  title: rank 0 does not run on the first host of the list
  meaning: Open MPI starts with the host that mpirun runs on, wherever the hostfile lists it.
  effect: Each host gets its count, but a rank 0 that was meant to be alone is not.
  fixes:
    - do: Launch from the first host, or use a rankfile
      run: clustercheck place --layout {COUNTS} -o ranks -- {PROGRAM}

- code: placement.piled
  title: several ranks are bound to one core
  meaning: A rankfile or a binding option gives ranks the same core. In a rankfile, `slot=*` means the first core, not all of them. Two launches on one host also both bind from core 0.
  effect: Those ranks take turns, while other cores are free.
  fixes:
    - do: Give each rank a core of its own
      run: clustercheck place -n {RANKS} --threads 1 -o ranks -- {PROGRAM}

- code: placement.misplaced
  title: a probe did not land as the layout says
  meaning: '`place --verify` launched a probe, whose ranks ran on other hosts, or did not get cores of their own. Slurm binds only if the site has a task plugin.'
  effect: The job would run, on other hosts or cores than were meant.
  fixes:
    - do: Look for a setting of the launcher or the scheduler that overrules the file or turns binding off

- code: placement.unreached
  title: some hosts could not be asked about their cores
  meaning: No agent could be started there, so neither their cores nor what runs on them is known.
  effect: No layout is written, and a job's use is known only in part.
  fixes:
    - do: Have the preflight say why
      run: !preflight clustercheck hosts.txt

- code: placement.low-use
  title: the job uses too few of the cores that it asked for
  meaning: Over the sample, its processes used less CPU time than `--min-use` of its cores could give.
  effect: A site with that rule stops the job.
  fixes:
    - do: Ask for fewer cores, after seeing how many are worth having
      run: clustercheck scaling --ranks 1,2,4,8 -- mpirun -n {} {PROGRAM}

- code: placement.one-rank-works
  title: one rank works while the others sleep
  meaning: The job is in a serial phase, such as reading its input, or only rank 0 has anything to do.
  effect: The other cores are idle for as long as that lasts.
  fixes:
    - do: Sample again later; if it lasts, run the serial phase as a job of its own

- code: placement.asleep
  title: every rank is asleep
  meaning: No rank used a CPU or waited for a disk. They wait for a message, a lock, a licence or their input.
  effect: The job holds its cores and does nothing.
  fixes:
    - do: If it has never printed anything, test the hosts
      run: !preflight clustercheck hosts.txt

- code: placement.io-wait
  title: ranks are waiting for a disk or a file server
  meaning: They spent most of the sample in uninterruptible sleep, which is nearly always I/O, or inside a network file system.
  effect: More cores would not make the job faster.
  fixes:
    - do: Write less often or from fewer ranks, or use a local or parallel file system

- code: placement.no-job
  title: no job of yours is running on these hosts
  meaning: None of your processes there is an MPI rank, or uses a CPU.
  effect: There is nothing to measure.
  fixes:
    - do: Name the job's hostfile, or under Slurm its number
      run: clustercheck usage --job {ID}

- code: placement.unchecked
  title: it could not be checked where the ranks go
  meaning: The hosts' cores were not counted, or srun did not say which values of `--mpi` it has.
  effect: The ranks may not fit, or may not find each other.
  fixes:
    - do: see whether srun answers
      run: srun --mpi=list

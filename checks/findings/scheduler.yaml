# Slurm and Grid Engine.

- code: scheduler.no-controller
  title: Slurm's controller does not answer
  meaning: slurmctld is down or cannot be reached, or munge on this machine does not work.
  effect: No job or step starts.
  fixes:
    - do: See which controller is down
      run: scontrol ping
  messages:
    - pattern: Unable to contact slurm controller
      rank: cause
      example: 'srun: error: Unable to allocate resources: Unable to contact slurm controller (connect failure)'
    - pattern: Socket timed out on send/recv operation
      unless: Task launch
      rank: symptom
      or: [ports.dropped]
      tell: scontrol ping
      note: the controller may only be busy
      example: 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation'

- code: scheduler.slurmd-down
  title: slurmd is not running on a node
  meaning: slurmd starts every task on its node. The controller takes minutes to notice that it has died, and gives the node to jobs meanwhile.
  effect: srun fails after about ten seconds, with "Communication connection failure".
  fixes:
    - do: Start it
      run: systemctl restart slurmd
      root: true

- code: scheduler.slurmd-unreachable
  title: a node's slurmd cannot be reached
  meaning: The machine is off, its name does not resolve, or a firewall guards `SlurmdPort`.
  effect: srun cannot start a task there.
  fixes:
    - do: See that the machine is on, and that its firewall admits `SlurmdPort`, which is usually 6818
      root: true
  messages:
    - pattern: Can't find an address, check slurm\.conf|Header lengths are longer than data received
      rank: symptom
      or: [dns.unresolvable, scheduler.bad-configuration]
      example: 'srun: error: Application launch failed: Can''t find an address, check slurm.conf'

- code: scheduler.auth-failed
  title: munge fails on a node
  meaning: Slurm signs every message with munge. That needs munged to run on each node, with one key, and clocks within five minutes of each other.
  effect: slurmd turns every request down, and srun says "Zero Bytes were transmitted or received".
  fixes:
    - do: See which of the three it is
      run: munge -n | ssh {HOST} unmunge
  messages:
    - pattern: Invalid (?:job|authentication) credential
      rank: symptom
      or: [system.clock-skew, paths.ids-differ]
      example: 'srun: error: Application launch failed: Invalid job credential'
    - pattern: 'failed on node {host}: Zero Bytes were transmitted'
      rank: cause
      example: 'srun: error: Task launch for StepId=12.0 failed on node gpu2: Zero Bytes were transmitted or received'
    - pattern: 'Munge (?:en|de)code failed: (?:Failed to|Invalid cred|Socket comm)|If munged is up, restart'
      rank: cause
      example: 'srun: error: Munge encode failed: Failed to access "/run/munge/munge.socket.2"'
    - pattern: Protocol authentication error|Zero Bytes were transmitted or received
      rank: symptom
      or: [system.clock-skew, scheduler.bad-configuration]
      tell: munge -n | ssh {HOST} unmunge
      example: 'srun: error: Unable to allocate resources: Protocol authentication error'

- code: scheduler.spool-full
  title: Slurm's spool directory is full
  meaning: slurmd keeps each step's sockets and PMIx's files in `SlurmdSpoolDir`.
  effect: Steps fail with "Unspecified error", and Slurm drains the node.
  fixes:
    - do: Make room on that file system, and resume the node
      root: true
  messages:
    - pattern: I/O error writing script/environment to file
      rank: cause
      note: this is the controller's `StateSaveLocation`
      example: 'sbatch: error: Batch job submission failed: I/O error writing script/environment to file'

- code: scheduler.no-callback
  title: tasks cannot connect back to srun
  meaning: Every task connects to the host that srun runs on, for its input and output. srun listens on ports of `SrunPortRange`, or on any port if that is not set.
  effect: srun hangs, and prints nothing.
  fixes:
    - do: Set `SrunPortRange` in slurm.conf, and allow those TCP ports on every host that runs srun
      root: true
  messages:
    - pattern: 'Slurmd could not connect IO|error: IO setup failed'
      rank: symptom
      or: [ports.rejected]
      example: 'srun: error: task 0 launch failed: Slurmd could not connect IO'

- code: scheduler.step-failed
  title: the scheduler could not start tasks on the hosts
  meaning: Inside an allocation, tasks and mpirun's daemons are started by `srun`, or under Grid Engine by `qrsh`. That fails when the allocation has ended, another step holds its resources, or a node lacks a plug-in.
  effect: The job does not start, or waits for ever.
  fixes:
    - do: Try a step of your own
      run: srun --overlap --ntasks-per-node=1 hostname
  messages:
    - pattern: Unable to create (?:job )?step
      rank: symptom
      example: 'srun: error: Unable to create step for job 12: Job/step already completing or completed'
    - pattern: step creation (?:temporarily|still) disabled
      rank: symptom
      example: 'srun: Job 12 step creation temporarily disabled, retrying (Requested nodes are busy)'
    - pattern: Unable to confirm allocation for job
      rank: cause
      example: 'srun: error: Unable to confirm allocation for job 12: Invalid job id specified'
    - pattern: Task launch for \S+ failed on node {host}
      rank: symptom
      or: [scheduler.slurmd-down, ports.rejected]
      example: 'srun: error: Task launch for StepId=12.0 failed on node gpu2: Communication connection failure'
    - pattern: unable to locate a usable "srun"
      rank: cause
      example: |-
        The SLURM process starter for OpenMPI was unable to locate a
        usable "srun" command in its path.
    - pattern: srun returned non-zero exit status
      rank: consequence
      example: srun returned non-zero exit status (512) from launching
    - pattern: STEPD TERMINATED ON {host} AT \S+ DUE TO JOB NOT ENDING
      rank: symptom
      or: [paths.hung]
      tell: sinfo -R
      note: a process could not be killed. It was probably stuck in a file system or a driver
      example: '*** STEP 12.0 STEPD TERMINATED ON gpu2 AT 2031-01-02T03:04:05 DUE TO JOB NOT ENDING WITH SIGNALS ***'
    - pattern: Slurm job \d+ has expired
      rank: cause
      example: 'srun: error: Slurm job 12 has expired'
    - pattern: 'Application launch failed|srun: error: (?:task \d+ launch failed|Unable to launch)'
      rank: consequence
      or: [scheduler.node-setup-failed]
      example: 'srun: error: task 0 launch failed: Unspecified error'
    - pattern: '(?:srun|sbatch|salloc): fatal: |srun: (?:unrecognized|invalid) option'
      rank: consequence
      or: [scheduler.bad-configuration]
      fallback: true
      example: 'srun: fatal: No command given to execute.'

- code: scheduler.request-refused
  title: Slurm refuses what the job asks for
  meaning: "`sbatch --test-only` turned the request down, or srun asks for more than the allocation has."
  effect: The job is not queued, or its step does not start.
  fixes:
    - do: See what the partitions and nodes have
      run: sinfo --format='%P %D %c %m %G %f %l'
  messages:
    - pattern: Only allocated \d+ nodes asked for \d+
      rank: cause
      or: [placement.too-few-slots]
      example: 'srun: error: Only allocated 2 nodes asked for 3'
    - pattern: '(?:Unable to allocate resources|Job submit/allocate failed|allocation failure): [^\n]*'
      unless: contact slurm|Socket timed|Zero Bytes|uthentication|Incompatible|Protocol|Communication
      rank: cause
      example: 'srun: error: Unable to allocate resources: Invalid qos specification'
    - pattern: 'Unable to create (?:job )?step[^\n]*: (?:Requested node conf|More processors|Memory required|Invalid generic|Insufficient GRES|Invalid Trackable)[^\n]*'
      rank: cause
      or: [placement.too-few-slots]
      example: 'srun: error: Unable to create step for job 12: More processors requested than permitted'
    - pattern: '(?:srun|sbatch|salloc): error: (?:Memory specification can not|invalid partition|Invalid generic resource|Invalid --\S+ specification|Invalid numeric value|QOS\w+|Assoc\w+Limit)'
      rank: cause
      example: 'sbatch: error: Memory specification can not be satisfied'
    - pattern: Batch job submission failed[^\n]*
      unless: contact slurm|Socket timed|Zero Bytes|uthentication|Incompatible|Protocol|I/O error
      rank: cause
      example: 'sbatch: error: Batch job submission failed: Invalid partition name specified'
    - pattern: 'qsub: (?:Job (?:violates|rejected|exceeds)|Unknown (?:queue|resource)|Illegal attribute|submit error|Request rejected|Unauthorized|Invalid)[^\n]*|Bad resource requirement|Request aborted by esub|claim exceeds reservation'
      rank: cause
      example: 'qsub: Job violates queue and/or server resource limits'

- code: scheduler.pmi-blocked
  title: Slurm's PMI cannot connect between nodes
  meaning: Under `--mpi=pmix` the nodes call each other's slurmd, and then connect directly on any port. Under `--mpi=pmi2` before Slurm 23.11, they call srun on a port outside `SrunPortRange`.
  effect: The ranks start, and then hang or abort in MPI_Init.
  fixes:
    - do: If only the direct connections are blocked, do without them
      run: !export SLURM_PMIX_DIRECT_CONN=false
  messages:
    - pattern: Cannot establish direct connection to {host}
      rank: cause
      or: [ports.rejected]
      example: 'slurmstepd: error:  mpi/pmix_v4: pmixp_dconn_connect: gpu3 [2]: pmixp_dconn.h:245: Cannot establish direct connection to gpu2 (1)'
    - pattern: 'pmixp_coll\w*[^\n]*(?:collective timeout|Cannot send)|pmixp_(?:p2p_send|server)[^\n]*(?:send failed|Cannot send message)|mpi/pmi2: failed to send temp kvs'
      rank: consequence
      or: [ports.dropped]
      tell: !preflight clustercheck hosts.txt
      example: 'slurmstepd: error: mpi/pmix_v4: pmixp_coll_ring_reset_if_to: gpu2 [1]: collective timeout seq=0'

- code: scheduler.time-limit
  title: the job reached its time limit
  meaning: It needs more time than it asked for, or it hung. If its output stopped long before the end, it hung.
  effect: The scheduler stops the job.
  fixes:
    - do: If it was still working, ask for more time with `--time`
    - do: If it hung, look at it the next time while it hangs
      run: clustercheck why --job {JOB}
  messages:
    - pattern: 'DUE TO TIME LIMIT|job killed: walltime \d+ exceeded|TERM_RUNLIMIT|has exceeded its time limit'
      rank: symptom
      example: 'slurmstepd: error: *** JOB 12 ON gpu1 CANCELLED AT 2031-01-02T03:04:05 DUE TO TIME LIMIT ***'
    - pattern: 'exceeded wallclock limit|exceeded hard wallclock|job killed: cput '
      rank: symptom
      example: 'MOAB_INFO: job exceeded wallclock limit'

- code: scheduler.node-failed
  title: a node failed during the job
  meaning: Slurm lost contact with a node. It crashed, restarted or lost its network. The host in the CANCELLED line only reports this.
  effect: Slurm stops the job, and may queue it again.
  fixes:
    - do: See which node it was, and why
      run: sinfo -R
    - do: Submit the job again with `--exclude` for that node, and tell the administrator
  messages:
    - pattern: DUE TO NODE FAILURE|[Nn]ode failure on {host}
      rank: cause
      example: 'srun: error: Node failure on gpu2'

- code: scheduler.cancelled
  title: the job was stopped from outside
  meaning: A person ran scancel, or a job with higher priority took its nodes. Slurm also cancels the rest of a step after one task has failed.
  effect: All its tasks get a signal and end.
  fixes:
    - do: See who or what stopped it
      run: sacct -j {JOB} --format=JobID,State%30,ExitCode,Elapsed,Timelimit,MaxRSS,ReqMem,NodeList
  messages:
    - pattern: DUE TO (?:PREEMPTION|JOB REQUEUE)
      rank: cause
      example: 'slurmstepd: error: *** JOB 12 ON gpu1 CANCELLED AT 2031-01-02T03:04:05 DUE TO PREEMPTION ***'
    - pattern: \*\*\* JOB \S+ ON \S+ CANCELLED AT|Job allocation \d+ has been revoked
      rank: consequence
      fallback: true
      example: 'slurmstepd: error: *** JOB 12 ON gpu1 CANCELLED AT 2031-01-02T03:04:05 ***'
    - pattern: '\*\*\* STEP \S+ ON \S+ CANCELLED AT'
      rank: ending
      says: Slurm stopped the step, and this log does not say why
      note: it does that when a task fails, and when someone cancels the job
      fixes:
        - do: Add Slurm's own record
          run: clustercheck explain --job {JOB}
      example: 'slurmstepd: error: *** STEP 12.0 ON gpu1 CANCELLED AT 2031-01-02T03:04:05 ***'

- code: scheduler.pending
  title: the job waits in the queue
  meaning: Slurm has not started it yet. `clustercheck explain --job ID` gives Slurm's reason in plain words.
  effect: It starts by itself when that reason has passed.
  fixes:
    - do: See when Slurm expects to start it
      run: squeue --start --jobs {JOB}

- code: scheduler.never-starts
  title: the job waits in the queue, and will not start by itself
  meaning: It is held, it waits for a job that has failed, or it asks for more than a limit allows.
  effect: It stays in the queue until someone changes or cancels it.
  fixes:
    - do: See the reason, and what to type
      run: clustercheck explain --job {JOB}

- code: scheduler.other-error
  title: the scheduler reports an error, and the cause is not known
  meaning: This is the first error in the log. It comes from the scheduler, and not from the program.
  effect: The job stops, or does not start.
  fixes:
    - do: Check the hosts with your launch line
      run: !preflight clustercheck -- {LAUNCH_LINE}
    - do: If it comes again, send this line and the job's number to your administrator
  messages:
    - pattern: '(?:srun|sbatch|salloc|slurmstepd[\w.-]*): (?:error|fatal): [^\n]*|(?:^|\s)(?:qsub|aprun|jsrun|bsub): \w[^\n]*|=>> PBS: job killed[^\n]*|Job not submitted|TERM_[A-Z_]+: job [^\n]*|job\.exception[^\n]*'
      unless: 'CANCELLED AT|: tasks? [\d,-]+: |waiting for job|job \S+ ready|acct_gather|removing step cgroup'
      rank: fatal
      fallback: true
      example: 'srun: error: Unable to set up the step'

- code: scheduler.node-setup-failed
  title: Slurm could not prepare a node for the job
  meaning: The site's prolog, a plug-in or the cgroup setup failed there. Your job is probably not at fault.
  effect: The tasks do not start, and Slurm may drain the node.
  fixes:
    - do: See the reason, and send it to the administrator
      run: sinfo -R
  messages:
    - pattern: '[Pp]rolog (?:failed|failure|hung)|TaskProlog failed|Job prolog failed|spank: required plugin {value}|Plug-in initialization failed|Error configuring interconnect|Slurmd could not execve job|error: [^\n]*(?:[Uu]nable to (?:create|instantiate|add task)[^\n]*cgroup|cgroup namespace \S+ not mounted)|Something is wrong with the boot of the nodes'
      rank: symptom
      example: 'srun: error: Prolog hung on node gpu2'
    - pattern: 'error: (?:(?:container|namespace|switch|proctrack)_[gp]_\w+|job_container\S+|_forkexec_slurmstepd)[^\n]*(?:failed|[Uu]nable)'
      rank: symptom
      example: 'slurmstepd: error: container_g_join failed: 12'

- code: scheduler.bad-configuration
  title: Slurm's programs or settings do not fit together
  meaning: slurm.conf is missing, wrong or not the same on every host, or the versions of Slurm are too far apart. A container often lacks the file or has its own Slurm.
  effect: Slurm's commands fail.
  fixes:
    - do: Compare these on each host
      run: srun --version; scontrol show config | grep -E "SLURM_(CONF|VERSION)"
  messages:
    - pattern: Could not establish a configuration source|Unable to (?:process|establish) (?:configuration file|control machine)|Incompatible versions of client and server|Protocol version has changed|Incompatible Slurm plugin|Invalid Protocol Version|Invalid user for SlurmUser
      rank: cause
      example: 'srun: fatal: Could not establish a configuration source'
    - pattern: appears to have a different slurm.conf
      rank: warning
      example: 'error: Node gpu2 appears to have a different slurm.conf than the slurmctld.'

- code: scheduler.settings-conflict
  title: srun's options and inherited variables contradict each other
  meaning: srun takes SLURM_ variables as options. A job that was submitted from inside another job inherits those of the first.
  effect: The step does not start.
  fixes:
    - do: See the variables, and unset the one that the message names
      run: env | grep ^SLURM_
  messages:
    - pattern: SLURM_\w+(?:,| and)[^\n]* are mutually exclusive|cpus.per.task set by two different environment variables
      rank: cause
      example: 'srun: fatal: SLURM_MEM_PER_CPU and SLURM_MEM_PER_NODE are mutually exclusive.'

- code: scheduler.out-of-service
  title: a node is drained, down or switched off
  meaning: Slurm already starts no jobs there. A watch shows the reason, and raises no alarm for that node.
  effect: None on jobs that Slurm starts.
  fixes:
    - do: List the reasons
      run: sinfo -R
  messages:
    - pattern: Required node not available|ReqNodeNotAvail|Nodes required for job are DOWN
      rank: symptom
      example: 'srun: Required node not available (down, drained or reserved)'

- code: scheduler.too-many-out
  title: too many nodes are out of service
  meaning: Slurm has drained, or marked as down, more than a quarter of the nodes that are watched. Nodes that are switched off to save power do not count. It is an error if no node is left.
  effect: Jobs wait longer in the queue, and large ones may not start at all.
  fixes:
    - do: List the reasons
      run: sinfo -R
    - do: "To allow another share, put `scheduler.too-many-out: {at_most: 50%}` under `thresholds` in the configuration"

- code: scheduler.busy-nodes
  title: the nodes that run jobs were not checked
  meaning: With `--partition` and `--via srun`, the check is a short job on the idle nodes. It does not wait for the others.
  effect: The verdict is about the idle nodes only.
  fixes:
    - do: Check again later, or have slurmd run `clustercheck --local --drain` on every node

- code: scheduler.drain
  title: the node was drained or resumed
  meaning: "`--drain` has changed the node's state in Slurm, or has left it as somebody else set it. The finding says which."
  effect: Slurm starts no new job on a drained node. The jobs that are running go on.
  fixes:
    - do: Mend the fault that the reason names; the next check then resumes the node

- code: scheduler.drain-withheld
  title: the node has an error, and was not drained
  meaning: Half of a partition is already drained for the same check. The cause is then probably shared, such as a file server or a mistake in the check.
  effect: Jobs still start on this node, and may fail.
  fixes:
    - do: See what the drained nodes have in common
      run: sinfo -R

- code: scheduler.drain-failed
  title: the node's state in Slurm could not be read or changed
  meaning: "`--drain` needs Slurm's `sinfo` and `scontrol`, a controller that answers and knows this node, and root."
  effect: A broken node stays in service, or a mended one stays drained.
  fixes:
    - do: Run the check as root on a node of Slurm, with Slurm's commands on PATH

- code: scheduler.flapping
  title: the node keeps failing, and stays drained
  meaning: The node passes its checks now, but `--drain` has drained it three times within a day. It is resumed when the first of those is a day old.
  effect: Slurm starts no new job there.
  fixes:
    - do: Find the cause, and then resume the node with `scontrol`

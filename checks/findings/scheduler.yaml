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

- code: scheduler.spool-full
  title: Slurm's spool directory is full
  meaning: slurmd keeps each step's sockets and PMIx's files in `SlurmdSpoolDir`.
  effect: Steps fail with "Unspecified error", and Slurm drains the node.
  fixes:
    - do: Make room on that file system, and resume the node
      root: true

- code: scheduler.no-callback
  title: tasks cannot connect back to srun
  meaning: Every task connects to the host that srun runs on, for its input and output. srun listens on ports of `SrunPortRange`, or on any port if that is not set.
  effect: srun hangs, and prints nothing.
  fixes:
    - do: Set `SrunPortRange` in slurm.conf, and admit those TCP ports on every host that runs srun
      root: true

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

- code: scheduler.request-refused
  title: Slurm refuses what the job asks for
  meaning: "`sbatch --test-only` turned the request down, or srun asks for more than the allocation has."
  effect: The job is not queued, or its step does not start.
  fixes:
    - do: See what the partitions and nodes have
      run: sinfo --format='%P %D %c %m %G %f %l'
  messages:
    - pattern: Batch job submission failed
      rank: cause
      example: 'sbatch: error: Batch job submission failed: Invalid partition name specified'

- code: scheduler.pmi-blocked
  title: Slurm's PMI cannot connect between nodes
  meaning: Under `--mpi=pmix` the nodes call each other's slurmd, and then connect directly on any port. Under `--mpi=pmi2` before Slurm 23.11, they call srun on a port outside `SrunPortRange`.
  effect: The ranks start, and then hang or abort in MPI_Init.
  fixes:
    - do: If only the direct connections are blocked, do without them
      run: export SLURM_PMIX_DIRECT_CONN=false
  messages:
    - pattern: Cannot establish direct connection to {host}
      rank: cause
      example: 'slurmstepd: error:  mpi/pmix_v4: pmixp_dconn_connect: gpu3 [2]: pmixp_dconn.h:245: Cannot establish direct connection to gpu2 (1)'

- code: scheduler.out-of-service
  title: a node is drained, down or switched off
  meaning: Slurm already starts no jobs there. A watch shows the reason, and raises no alarm for that node.
  effect: None on jobs that Slurm starts.
  fixes:
    - do: List the reasons
      run: sinfo -R

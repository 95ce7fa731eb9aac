# docs/explain.md describes the keys.

- code: hang.stopped
  title: a process of the job has been stopped
  meaning: A signal such as SIGSTOP or Ctrl-Z, or a debugger, holds the process still.
  effect: The other ranks wait for it for ever.
  fixes:
    - do: Let it go on, on its host
      run: kill -CONT {PID}

- code: hang.rank-gone
  title: a rank has ended, and the others still wait for it
  meaning: It crashed, or was killed, and the launcher has not stopped the rest of the job.
  effect: The job never ends.
  fixes:
    - do: Look for the reason in the job's output
      run: clustercheck explain {LOGFILE}

- code: hang.not-started
  title: a host has no rank of the job
  meaning: The launcher has not started the job there, or what it started has ended.
  effect: The other hosts wait for it.
  fixes:
    - do: Look for the reason in the job's output
      run: clustercheck explain {LOGFILE}

- code: hang.in-program
  title: the hosts are sound, so the hang is probably in the program
  meaning: Every rank is there, no connection is stuck, and no data moves. A deadlock looks like this, but so does a long computation.
  effect: If it is a deadlock, the job never ends.
  fixes:
    - do: See where each rank is in its code
      run: clustercheck why --stacks

- code: hang.stacks
  title: where each rank is in its code
  meaning: Ranks that are in the same place are named together, and the smallest group comes last.
  effect: If a second look shows the same, the ranks that differ may hold up the rest.
  fixes:
    - do: Look again, and then read your program at the place where the odd rank is
      run: clustercheck why --stacks

- code: hang.no-stacks
  title: a rank's stack could not be taken
  meaning: The host has no eu-stack, gdb or py-spy, or does not allow ptrace, or something else holds the process.
  effect: It is not known where that rank is. The job itself is not harmed.
  fixes:
    - do: See whether the host forbids ptrace; 0 allows it
      run: sysctl kernel.yama.ptrace_scope

- code: hang.hostfile-changed
  title: the hostfile has changed since the job started
  meaning: The file was not used. Only the hosts that are connected to the launcher were looked at.
  effect: A host that the launcher has never reached is not seen, and the cause of a hang may be there.
  fixes:
    - do: Check the hosts that the job was started on
      run: clustercheck -H {HOSTS}

- code: hang.makes-progress
  title: the job is making progress
  meaning: Between two looks, its ranks sent data or wrote output, and nothing was stuck.
  effect: None.
  fixes:
    - do: If it is slower than it should be, see how it uses its cores
      run: clustercheck usage hosts.txt

- code: hang.unchecked
  title: the job could not be seen on a host
  meaning: clustercheck could not start its agent there.
  effect: The cause of the hang may be on that host.
  fixes:
    - do: See why the host cannot be reached
      run: !preflight clustercheck hosts.txt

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
  title: a host has no process of the job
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
    - do: See where a rank is, on its host
      run: gdb -batch -ex bt -p {PID}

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

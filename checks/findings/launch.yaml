- code: launch.failed
  title: the launch fails in a rehearsal
  meaning: >-
    clustercheck started your own launch line, with a small stand-in in place of your program, and it failed. No other
    check names the cause. The finding says how far the ranks came, and shows what the launcher said.
  effect: Your job would stop in the same way.
  fixes:
    - do: read what the launcher says in the finding; it names what it did not accept

- code: launch.stalled
  title: the launch stalls
  meaning: >-
    clustercheck started your own launch line, with a small stand-in in place of your program, and nothing moved for
    several seconds. It is an error if a connection of the job went unanswered. Otherwise the cluster may only be slow.
    `why` gives this code for a launcher that is running, and has no rank on any host.
  effect: Your job would probably hang at the same stage.
  fixes:
    - do: start the job, and ask why it hangs while it still runs
      run: clustercheck why

- code: launch.unchecked
  title: the launch itself could not be tried
  meaning: >-
    An MPI job is `ready` only after a rehearsal has passed. This one could not be made, or could not try the program's MPI.
    The finding says why.
  effect: The job may still fail as it starts, or at its first message.
  fixes:
    - do: start the job with a small input; or add `--skip launch`, to go by the other checks alone

- code: launch.second-try
  title: the launcher failed once, and then worked
  meaning: Some launchers crash now and then on a sound cluster, so a rehearsal that fails for no known reason is made twice.
  effect: The job may now and then fail as it starts.
  fixes:
    - do: if it does, start it again

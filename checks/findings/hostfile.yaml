# docs/explain.md describes the keys.

- code: hostfile.syntax
  title: a line of the hostfile cannot be read
  meaning: The line is not a host, a count or a comment in any launcher's dialect. A stray character or a pasted prompt is the usual reason.
  effect: The launcher stops at that line, or takes the stray text for a hostname.
  fixes:
    - do: Find the line and the character
      run: !preflight clustercheck hosts.txt

- code: hostfile.rejected
  title: the launcher refuses the hostfile
  meaning: 'Each launcher has its own grammar: Open MPI reads `node1 slots=4`, while MPICH and Intel MPI read `node1:4`. Open MPI also refuses Windows line ends and a byte-order mark.'
  effect: The launcher stops before it logs in anywhere.
  fixes:
    - do: Find the line and the character
      run: !preflight clustercheck hosts.txt
    - do: If the file was saved on Windows, write a copy with Unix line ends
      run: tr -d '\r' < hosts.txt > hosts.unix.txt
  messages:
    - pattern: detected a parse error in the hostfile
      details: '(?P<value>line number \d+)'
      rank: cause
      example: |-
        Open RTE detected a parse error in the hostfile:
        hosts.txt
        It occured on line number 1 on token 1.
    - pattern: detected a bad parameter in the hostfile
      rank: cause
      example: 'PRTE detected a bad parameter in the hostfile:'
    - pattern: token {value} not supported at this time
      rank: cause
      example: '[mpiexec@head] HYDU_process_mfile_token (utils/args/args.c:296): token slots not supported at this time'
    - pattern: error parsing (?:hostfile|machinefile|machine file)
      rank: symptom
      example: '[mpiexec@head] mfile_fn (ui/mpich/utils.c:336): error parsing hostfile'
    - pattern: multiple definitions of the slot count
      details: '\bnode: {host}'
      rank: cause
      or: [dns.short-name]
      note: names that are equal up to the first dot count as one node
      example: |-
        A hostfile was provided that contains multiple definitions
        of the slot count for at least one node:
        hostfile: hosts
        node: gpu
    - pattern: 'Could not resolve hostname (?P<value>[\w.-]+(?::\d+|,\S*|\\r|\\015|\^M)):'
      rank: cause
      note: the launcher passed a count, a comma or a line end to ssh as part of the name
      example: 'ssh: Could not resolve hostname gpu1:4: Name or service not known'
    - pattern: hostname contains invalid characters
      rank: cause
      example: hostname contains invalid characters
    - pattern: relative host was (?:improperly )?specified
      rank: cause
      example: A relative host was specified, but no prior allocation has been made.
    - pattern: '(?:resolve hostname|bstrap_proxy on) (?:\\\d{3}|[^\x20-\x7e\s])\S*'
      rank: cause
      note: the name starts with a byte that no hostname has, such as a byte-order mark
      example: 'ssh: Could not resolve hostname \357\273\277gpu1: Name or service not known'
    - pattern: 'bstrap_proxy on [\w.-]+[^\w.\s-]\S* \(pid'
      rank: cause
      example: 'Error: Unable to run bstrap_proxy on gpu1,gpu2 (pid 34, exit code 65280)'
    - pattern: 'Hostfile contains (?:a bad entry|multiple entries)|Hostfile is (?:empty or )?not formatted correctly|Hostname ''\S+'' not found in hostfile|No slot ''\d+'' specified on host'
      rank: cause
      says: DeepSpeed refuses the hostfile
      fixes:
        - do: Write each host once, as `NAME slots=GPUS`. `--include` and `--exclude` may name only those hosts and slots
      example: 'ValueError: Hostfile contains a bad entry: gpu1, unable to proceed with launching'

- code: hostfile.unreadable
  title: the launcher cannot open the hostfile
  meaning: The path is wrong, or is relative to another directory than the one that the job starts in.
  effect: The launcher stops before it logs in anywhere.
  fixes:
    - do: Give the hostfile's absolute path, and check that you can read it
  messages:
    - pattern: unable to open (?:the )?host ?file:? {value}
      rank: cause
      example: |-
        Open RTE was unable to open the hostfile:
        hosts
    - pattern: No nodes were found in the PBS_NODEFILE
      rank: cause
      example: 'No nodes were found in the PBS_NODEFILE:'
    - pattern: add hosts from a hostfile, but the file could not be opened
      rank: cause
      example: 'A request was made to add hosts from a hostfile, but the file could not be opened for reading:'
    - pattern: 'Unable to find hostfile, will proceed'
      without: 'Error\b|ERROR|exits with return code|exits successfully|(?i:epoch|loss\b|it/s)'
      rank: symptom
      says: DeepSpeed found no hostfile, and uses only this host
      note: that is no fault if the job is meant for one host
      fixes:
        - do: For several hosts, put this before the name of your script
          run: deepspeed --hostfile {HOSTFILE} {SCRIPT}
      example: '[WARNING] [runner.py:191:fetch_hostfile] Unable to find hostfile, will proceed with training with local resources only.'
    - pattern: 'no extra nodes available via hostfile'
      rank: cause
      says: DeepSpeed is asked for several hosts, and found no hostfile that lists them
      fixes:
        - do: Put this before the name of your script
          run: deepspeed --hostfile {HOSTFILE} {SCRIPT}
      example: 'ValueError: Num nodes is >1 but no extra nodes available via hostfile'

- code: hostfile.misread
  title: the launcher reads the hostfile differently from how it was meant
  meaning: The launcher accepts the file, but takes other hosts or counts from it, as when one dialect's counts are given to another launcher.
  effect: The job starts on the wrong hosts, or with the wrong number of ranks on each.
  fixes:
    - do: See which lines are misread
      run: !preflight clustercheck hosts.txt

- code: hostfile.localhost
  title: '`localhost` is listed beside remote hosts'
  meaning: Hydra, the launcher of MPICH and Intel MPI, tells every host to call back to the launch host under the name that the host list gives it. Told `localhost`, each host connects to itself.
  effect: The launch stops with "check for firewalls!", although no firewall is involved.
  fixes:
    - do: In the host list, replace `localhost` with a name that the other hosts know this machine by
      run: hostname
  messages:
    - pattern: unable to connect from "{peer}" to "(?:localhost[\w.]*|127\.[\d.]+)" \([^)]*\)
      rank: cause
      or: [dns.loopback]
      note: a remote host was told to connect to itself
      example: '[proxy:0:1@gpu2] HYDU_sock_connect (utils/sock/sock.c:180): unable to connect from "gpu2" to "localhost" (Connection refused)'
    - pattern: unable to connect to server (?:localhost|127\.)
      rank: symptom
      or: [dns.loopback]
      example: unable to connect to server localhost at port 33803 (check for firewalls!)

- code: hostfile.outside-allocation
  title: a listed host is not in the scheduler's allocation
  meaning: Inside a batch job, the launcher may use only the hosts that the scheduler granted, spelt as the scheduler spells them.
  effect: The launcher refuses the list, or the host refuses the login.
  fixes:
    - do: 'Leave out the hostfile: inside a job, the launcher reads the allocation itself'
  messages:
    - pattern: requested hosts (?:is|are) not included in the current allocation
      details: 'Missing requested host: {host}'
      rank: cause
      example: |-
        At least one of the requested hosts is not included in the current
        allocation.
        Missing requested host: gpu9
    - pattern: at least one node not present in the allocation
      details: '\bnode: {host}'
      rank: cause
      example: |-
        A hostfile was provided that contains at least one node not
        present in the allocation:
        node: gpu9
    - pattern: There are no allocated resources for the application
      rank: cause
      or: [dns.short-name]
      example: 'There are no allocated resources for the application:'

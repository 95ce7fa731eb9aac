# docs/explain.md describes the keys.

- code: ports.dropped
  title: connections to MPI's ports get no answer
  meaning: A firewall or cloud security group lets ssh through and silently drops the rest. MPI listens on arbitrary high ports, on the launch host too.
  effect: The job hangs without a message, for minutes or for ever.
  fixes:
    - do: Look for an open range of ports, and print the settings that use it
      run: !find-ports clustercheck env hosts.txt --find-ports
    - do: Ask the administrator to allow TCP among the cluster's own addresses
  messages:
    - pattern: unable to connect from "{peer}" to "{host}" \((?:Connection|Operation) timed out\)
      rank: symptom
      or: [dns.disagree, iface.unreachable-address]
      example: unable to connect from "gpu2" to "head" (Connection timed out)
    - pattern: 'Communication error with rank \d+: Connection timed out'
      rank: symptom
      or: [iface.unreachable-address]
      example: 'MPID_nem_tcp_connpoll(1845): Communication error with rank 0: Connection timed out'
    - pattern: timeout waiting for task launch
      rank: symptom
      or: [scheduler.step-failed, paths.hung]
      example: 'srun: error: timeout waiting for task launch, started 2 of 4 tasks'
    - pattern: 'connect io: (?:Connection timed out|No route to host)'
      rank: symptom
      example: 'slurmstepd: error: connect io: Connection timed out'
    - pattern: does not know how to route a message
      rank: consequence
      or: [ssh.login-failed]
      note: this says only that a daemon never reported
      example: ORTE does not know how to route a message to the specified daemon
    - pattern: unable to connect to server {host} at port
      rank: consequence
      or: [dns.head-unresolvable, dns.loopback]
      note: Hydra says "check for firewalls!" whatever the reason, which is on the line above
      example: unable to connect to server head at port 38837 (check for firewalls!)
    - pattern: client socket has failed to connect to [^\n]*Connection timed out
      rank: symptom
      or: [torch.endpoint, iface.unreachable-address]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: '[c10d] The client socket has failed to connect to gpu1:29500 (errno: 110 - Connection timed out).'
    - pattern: 'Connection timed out'
      rank: passed-on
      or: [iface.unreachable-address]
      says: a connection gets no answer
      fixes:
        - do: Check the hosts with your launch line
          run: !preflight clustercheck -- {LAUNCH_LINE}
        - do: If the address is of a server on the internet, fetch the files before the job
      example: 'connect to gpu1:6000 failed: Connection timed out'
    - pattern: 'DEADLINE_EXCEEDED: [^\n]*(?:Barrier|[Cc]oordinat|RegisterTask|Deadline)|Timeout waiting for node-program to connect'
      rank: consequence
      or: [torch.node-count, iface.unreachable-address]
      example: 'DEADLINE_EXCEEDED: Barrier timed out.'

- code: ports.rejected
  title: a firewall rejects connections to MPI's ports
  meaning: A firewall lets ssh through and rejects the rest, which callers see as "No route to host". MPI listens on arbitrary high ports, on the launch host too.
  effect: Daemons cannot connect back to the launcher, or ranks cannot connect, and the job stops.
  fixes:
    - do: Look for an open range of ports, and print the settings that use it
      run: !find-ports clustercheck env hosts.txt --find-ports
    - do: Ask the administrator to allow TCP among the cluster's own addresses
  messages:
    - pattern: unable to connect from "{peer}" to "{host}" \((?:No route to host|Permission denied|Operation not permitted)\)
      rank: symptom
      or: [dns.disagree, iface.unreachable-address]
      note: a firewall's rejection and an address that nobody holds give the same error; if only one host complains, suspect its /etc/hosts
      example: unable to connect from "gpu2" to "head" (No route to host)
    - pattern: A process or daemon was unable to complete a TCP connection
      details: 'Local host: {peer} Remote host: {host}'
      rank: symptom
      or: [iface.unreachable-address]
      example: |-
        A process or daemon was unable to complete a TCP connection
        Local host: gpu4
        Remote host: head
    - pattern: 'Communication error with rank \d+: (?:No route to host|Network is unreachable)'
      rank: symptom
      or: [iface.unreachable-address, dns.disagree]
      example: 'MPID_nem_tcp_connpoll(1845): Communication error with rank 0: No route to host'
    - pattern: has lost communication with (?:a remote|its) daemon
      details: 'Remote daemon: \S+ on node {host}'
      rank: consequence
      or: [system.tmp-unusable, mpi.daemon-broken, iface.unreachable-address, ssh.startup-fails]
      lends_host: true
      note: the daemon gave no reason; it leaves in silence when it cannot connect back to the launcher or cannot make its session directory
      example: |-
        PRTE has lost communication with a remote daemon.
        Remote daemon: [prterun-head-28@0,1] on node gpu2
    - pattern: Communication error with rank
      rank: consequence
      or: [iface.unreachable-address]
      note: a rank that has crashed gives its peers this error too
      example: 'MPID_nem_tcp_connpoll(1826): Communication error with rank 3'
    - pattern: 'rank = \d+, revents = \d+, state = \d+'
      rank: symptom
      or: [iface.unreachable-address, dns.loopback]
      note: a TCP connection between two ranks failed
      example: 'rank = 1, revents = 8, state = 1'
    - pattern: 'revents & POLLERR\) == 0'
      rank: symptom
      or: [iface.unreachable-address, dns.loopback]
      note: a TCP connection between two ranks failed
      example: 'Assertion failed in file socksm.c at line 2988: (it_plfd->revents & POLLERR) == 0'
    - pattern: client socket has failed to connect to [^\n]*(?:No route to host|Network is unreachable)
      rank: symptom
      or: [iface.unreachable-address, dns.disagree]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: '[c10d] The client socket has failed to connect to gpu1:29500 (errno: 113 - No route to host).'

- code: ports.refused
  title: connections to MPI's ports are refused
  meaning: A firewall answers with a reset, the address leads to another machine, or the process that listened has already died.
  effect: Daemons cannot connect back to the launcher, or ranks cannot connect, and the job stops.
  fixes:
    - do: Test the connections that MPI makes
      run: !preflight clustercheck hosts.txt
  messages:
    - pattern: 'dest_addr={host}:\d+\) failed: Connection refused'
      rank: consequence
      or: [iface.shared-address]
      example: 'sock.c:348 UCX ERROR connect(fd=26, dest_addr=192.0.2.2:40805) failed: Connection refused'
    - pattern: An attempt was made to make a TCP connection between two hosts
      details: 'Initiating host: {peer} Receiving host: {host}'
      rank: symptom
      example: |-
        An attempt was made to make a TCP connection between two hosts:
        Initiating host: gpu1
        Receiving host: gpu2
    - pattern: 'Connection refused|ConnectionRefusedError'
      rank: passed-on
      or: [dns.loopback]
      says: nothing listens at the address that the job calls
      fixes:
        - do: See that the other side has started and is still running, and that the address and the port are right
        - do: Check the hosts with your launch line
          run: !preflight clustercheck -- {LAUNCH_LINE}
      example: 'connect to gpu1:6000 failed: Connection refused'

- code: ports.wrong-answerer
  title: something other than the intended host answers
  meaning: The connection succeeds, but to a proxy, a NAT gateway or another machine with the same address.
  effect: The handshake fails, and the job hangs or aborts.
  fixes:
    - do: Print the settings that keep the job on a network that works
      run: clustercheck env hosts.txt
  messages:
    - pattern: did not receive the expected network identification
      rank: symptom
      or: [iface.shared-address]
      example: 'WARNING: Open MPI accepted a TCP connection but did not receive the expected network identification'
    - pattern: failed to handshake with a connecting peer
      rank: symptom
      or: [iface.shared-address]
      example: 'WARNING: Open MPI failed to handshake with a connecting peer MPI'
    - pattern: 'socketFinalizeAccept: wrong magic'
      rank: symptom
      or: [iface.shared-address]
      example: 'NCCL WARN socketFinalizeAccept: wrong magic 1 != 2'
    - pattern: 'hdr\.pkt_type == MPIDI_NEM_TCP_SOCKSM_PKT_ID_INFO'
      rank: symptom
      or: [mpi.version-differs]
      says: another program has called one of the job's ports
      fixes:
        - do: Ask your administrator whether a port scanner ran at that time
      example: 'Assertion failed in file socksm.c at line 596: hdr.pkt_type == MPIDI_NEM_TCP_SOCKSM_PKT_ID_INFO'

- code: ports.loopback-blocked
  title: a firewall blocks a host's connections to itself
  meaning: Under Open MPI each rank reaches the daemon of its own host at 127.0.0.1, and MPICH needs loopback with libfabric's `sockets` provider. Rules that drop by default must accept `lo`.
  effect: The job hangs, under MPICH only as it ends, and says nothing.
  fixes:
    - do: As root, start the input rules with `iif lo accept`, or under iptables `-i lo -j ACCEPT`

- code: ports.unreachable
  title: connections fail, for a reason in an area that was left out
  meaning: The cause is a name or a network, and `dns` or `iface` was left out with `--only` or `--skip`.
  effect: The job hangs or stops as it starts.
  fixes:
    - do: Check every area
      run: !preflight clustercheck hosts.txt

- code: ports.unchecked
  title: a connection that the job would make was never tried
  meaning: A snapshot holds only the connections that were tried under its own settings. Other settings use other ports or addresses. A host may also have stopped answering before its connections were tried.
  effect: A blocked connection would go unseen.
  fixes:
    - do: Ask the hosts themselves
      run: clustercheck env hosts.txt

- code: ports.cannot-listen
  title: a process cannot open a port to listen on
  meaning: The port is taken, the range is reserved, or a security policy forbids listening.
  effect: The daemon or rank stops while it starts.
  fixes:
    - do: See what is listening
      run: ssh {host} ss -ltnp
  messages:
    - pattern: No sockets were able to be opened on the available protocols
      rank: cause
      or: [iface.pinned-absent]
      example: No sockets were able to be opened on the available protocols
    - pattern: Address already in use
      rank: symptom
      or: [ports.range-too-small]
      blames_speaker: true
      example: '[gpu1][[1,1],0] bind() failed: Address already in use (98)'
    - pattern: unable to listen on port
      rank: symptom
      or: [ports.range-too-small]
      blames_speaker: true
      example: '[mpiexec@head] HYDU_sock_create_and_listen_portstr (sock.c:597): unable to listen on port'
    - pattern: 'bind error (?:on port \d+ )?\(Permission denied\)'
      rank: cause
      blames_speaker: true
      example: '[mpiexec@head] HYD_sock_listen_on_port (hydra_sock_intel.c:70): bind error on port 22 (Permission denied)'
    - pattern: 'error trying to listen on port|create listening on port range'
      rank: symptom
      or: [ports.range-too-small]
      example: '[mpiexec@head] HYD_bstrap_setup (i_hydra_bstrap.c:1016): create listening on port range'
    - pattern: server socket has failed to (?:bind|listen)[^\n]*(?:Permission denied|EACCES|Cannot assign)
      rank: symptom
      or: [torch.endpoint]
      example: 'The server socket has failed to bind to 0.0.0.0:80 (errno: 13 - Permission denied).'

- code: ports.range-too-small
  title: a range of ports is too small
  meaning: Every rank listens on a port of its own, and Open MPI's mpirun takes every port of the daemons' range. With no pinned range, the kernel's `ip_local_port_range` counts.
  effect: The ranks that find no free port fail in MPI_Init.
  fixes:
    - do: Widen the range beyond the number of ranks on a host, and give daemons and ranks separate ranges
  messages:
    - pattern: no port available in the range
      rank: cause
      blames_speaker: true
      example: '[gpu1][[1,1],0] bind() failed: no port available in the range [5000..5001]'
    - pattern: failed to bind to any port
      rank: cause
      blames_speaker: true
      example: '[mpiexec@head] HYDU_sock_listen (sock.c:93): failed to bind to any port'
    - pattern: HYDU_sock_listen \S+ no port to bind
      rank: cause
      blames_speaker: true
      example: '[mpiexec@head] HYDU_sock_listen (sock.c:93): no port to bind'

- code: ports.bad-range
  title: the launcher cannot read its range of ports
  meaning: MPICH and Intel MPI take a range only as `low:high`. A hyphen, a comma or one port alone is refused.
  effect: The launcher stops before it starts any rank.
  fixes:
    - do: Write the range with a colon, as in `MPIR_CVAR_CH3_PORT_RANGE=20000:20199`
  messages:
    - pattern: error parsing port range
      rank: cause
      example: '[mpiexec@head] HYDU_sock_listen (lib/utils/sock.c:45): error parsing port range'

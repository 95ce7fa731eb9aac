# docs/explain.md describes the keys.

- code: dns.unresolvable
  title: the launch host cannot resolve a listed name
  meaning: The name is misspelt, or is in neither /etc/hosts nor DNS.
  effect: ssh cannot find the host, so its daemon never starts.
  fixes:
    - do: Check the spelling, and see what the name resolves to
      run: getent ahostsv4 {host}
    - do: List the host by its address instead
  messages:
    - pattern: Could not resolve hostname {host}
      rank: cause
      or: [dns.short-name]
      example: 'ssh: Could not resolve hostname gpu7: Name or service not known'
    - pattern: unable to resolve (?:host(?:name)?|the hostname):? {host}
      rank: cause
      example: '[mpiexec@head] unable to resolve hostname gpu7'
    - pattern: can't find address for host {host}
      rank: cause
      example: 'srun: error: fwd_tree_thread: can''t find address for host gpu7, check slurm.conf'
    - pattern: 'error: [\w: ]*Unable to resolve "{host}"'
      rank: cause
      example: 'srun: error: slurm_set_addr: Unable to resolve "gpu7"'
    - pattern: '\[mpiexec@[\w.-]+\] [^\n]*unable to get host address for {host}'
      rank: cause
      or: [dns.self-unresolvable]
      example: '[mpiexec@head] HYDU_sock_is_local (sock.c:536): unable to get host address for gpu7 (1)'

- code: dns.self-unresolvable
  title: a host cannot resolve its own hostname
  meaning: MPICH's ch3 device and Intel MPI before 2019 look up, on each host, the name that the host list gives it, and publish the IPv4 address in a "business card". An ssh alias, or a name that only the launch host knows, finds nothing there.
  effect: Logins work and `mpirun hostname` succeeds, but MPI_Init stops.
  fixes:
    - do: Print the settings that choose the address by interface instead
      run: clustercheck env hosts.txt
    - do: Add the name, with the host's real address, to its own /etc/hosts
      run: printf '\n%s %s\n' {ADDRESS} {host} >> /etc/hosts
      root: true
  messages:
    - pattern: Missing (?:ifname|hostname) or invalid host/port description
      rank: cause
      or: [iface.pinned-absent]
      note: the rank that complains is reading the card of another rank, whose host is at fault
      example: 'MPID_nem_tcp_get_addr_port_from_bc(1346): Missing ifname or invalid host/port description in business card'
    - pattern: gethostbyname failed, {host}
      rank: cause
      example: 'MPID_nem_tcp_init(379).....: gethostbyname failed, gpu3 (errno 2)'
    - pattern: getaddrinfo failed, {host}
      rank: cause
      example: 'MPID_nem_tcp_init(379).....: getaddrinfo failed, gpu3 (errno 2)'
    - pattern: 'GetSockInterfaceAddr\(\d+\)\.*: [^\n]*failed'
      rank: cause
      or: [iface.pinned-absent]
      example: 'GetSockInterfaceAddr(369)....: ioctl failed'
    - pattern: Unable to resolve hostname to a \(local\) address
      rank: warning
      example: 'Warning: Unable to resolve hostname to a (local) address. Using the loopback address as fallback.'

- code: dns.head-unresolvable
  title: a host cannot resolve the launch host's name
  meaning: Hydra, the launcher of MPICH and Intel MPI, gives each host one name to call back to, and each host looks it up for itself.
  effect: The launch stops with "check for firewalls!", although no packet was sent.
  fixes:
    - do: Print the settings that make hosts call back by address
      run: clustercheck env hosts.txt
    - do: Add the launch host to /etc/hosts there
      run: printf '\n%s %s\n' {ADDRESS} {LAUNCH_HOST} >> /etc/hosts
      root: true
  messages:
    - pattern: unable to get host address for {peer}
      rank: cause
      blames_speaker: true
      example: '[proxy:0:2@gpu3] HYDU_sock_connect (utils/sock/sock.c:146): unable to get host address for head (2)'
    - pattern: sock_connect \S+ getaddrinfo returned error
      rank: cause
      blames_speaker: true
      example: '[bstrap:0:2@gpu3] HYD_sock_connect (hydra_sock_intel.c:209): getaddrinfo returned error -3 (Temporary failure in name resolution)'

- code: dns.peer-unresolvable
  title: a host cannot resolve another host's name
  meaning: A host that starts further daemons, or that meets its peers by name, must resolve their names itself.
  effect: Small jobs work, and larger ones stop while they start.
  fixes:
    - do: Find which host lacks which name
      run: !preflight clustercheck hosts.txt
    - do: Give every host the same /etc/hosts, or list the hosts by address
  messages:
    - pattern: network addresses of \({peer}, \d+\) cannot be retrieved
      unless: IPv4 network
      rank: warning
      example: '[c10d] The IPv6 network addresses of (head, 29500) cannot be retrieved (gai error: -2 - Name or service not known).'
    - pattern: 'NCCL WARN Net : error encountered when getting address info'
      rank: cause
      blames_speaker: true
      example: 'gpu1:7:7 [0] misc/socket.cc:215 NCCL WARN Net : error encountered when getting address info : Name or service not known'
    - pattern: IPv4 network addresses of \({peer}, \d+\) cannot be retrieved
      rank: symptom
      or: [torch.endpoint]
      example: '[c10d] The IPv4 network addresses of (gpu1, 29500) cannot be retrieved (gai error: -2).'
    - pattern: 'socket\.gaierror: |(?:Runtime|Value)Error: (?:host not found|Name or service not known)'
      rank: symptom
      or: [dns.self-unresolvable]
      tell: !preflight clustercheck hosts.txt
      example: 'socket.gaierror: [Errno -2] Name or service not known'
    - pattern: \[W\d+ [^\n]*IPv6 network addresses of \({peer}, \d+\) cannot be retrieved
      rank: consequence
      repeated: true
      note: PyTorch tries again until the name resolves. If the job went on, this did no harm
      example: |-
        [W102 03:04:05.6 socket.cpp:764] [c10d] The IPv6 network addresses of (gpu1, 29500) cannot be retrieved (gai error: -3).
        [W102 03:04:05.6 socket.cpp:764] [c10d] The IPv6 network addresses of (gpu1, 29500) cannot be retrieved (gai error: -3).
    - pattern: 'Name or service not known|Temporary failure in name resolution|Name does not resolve|nodename nor servname|[Uu]nknown host|UnknownHostException|No address associated with hostname|Could not resolve host'
      rank: passed-on
      says: a host's name cannot be resolved
      fixes:
        - do: On the host that prints this, look the name up
          run: getent hosts {NAME}
        - do: If the name is of a server on the internet, fetch the files before the job. Compute nodes often cannot reach it
      example: 'getaddrinfo: Name or service not known'

- code: dns.short-name
  title: Open MPI cuts a name at its first dot, and the rest is not enough
  meaning: Open MPI drops the domain from listed names. The short name may not resolve, or may be the same for several hosts.
  effect: ssh is given a name that you never wrote, or several hosts count as one.
  fixes:
    - do: If the host list has full names, keep them (Open MPI 4 and 5)
      run: !export OMPI_MCA_orte_keep_fqdn_hostnames=1 PRTE_MCA_prte_keep_fqdn_hostnames=1
  messages:
    - pattern: A daemon has no recorded node
      details: 'nodename: {host}'
      rank: cause
      or: [dns.same-name]
      example: |-
        A daemon has no recorded node:
        Reported from nodename: gpu2
    - pattern: a node was detected to be missing a daemon
      details: 'Node: {host}'
      rank: cause
      or: [hostfile.misread]
      example: |-
        While attempting to build a map of this job, a node
        was detected to be missing a daemon:
        Node: gpu2

- code: dns.loopback
  title: a host's name resolves to a loopback address
  meaning: Debian and Ubuntu map the host's own name to 127.0.1.1 in /etc/hosts. MPI or PyTorch may give that address to the other hosts, which then connect to themselves.
  effect: Connections are refused, as the job starts or at its first message.
  fixes:
    - do: Print the settings that choose the address by interface instead
      run: clustercheck env hosts.txt
    - do: On each host, check that its name gives its real address; an administrator corrects it in /etc/hosts
      run: getent ahostsv4 "$(hostname)"
  messages:
    - pattern: ifname#(?P<value>127\.[\d.]+)
      rank: cause
      example: business card port#41234$description#gpu1$ifname#127.0.1.1$
    - pattern: 'Communication error with rank \d+: Connection refused'
      rank: symptom
      or: [ports.refused]
      example: 'MPID_nem_tcp_connpoll(1845): Communication error with rank 0: Connection refused'
    - pattern: unable to connect from "{peer}" to "{host}" \(Connection refused\)
      rank: symptom
      or: [ports.refused, dns.disagree]
      note: 'something answered, but not the launcher: the name may mean another machine on the host that connected'
      example: unable to connect from "gpu2" to "head" (Connection refused)
    - pattern: (?:connect |connect(?:ing|FullMesh)?\b[^\n]*remote=)\[(?P<value>127\.[\d.]+|::1)\]:\d+
      rank: cause
      or: [iface.loopback-offered]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      note: Gloo offers the address of its hostname, unless GLOO_SOCKET_IFNAME names an interface
      example: '[gloo/transport/tcp/pair.cc:799] connect [127.0.1.1]:4021: Connection refused'

- code: dns.disagree
  title: hosts resolve one name to different addresses
  meaning: A stale line in one host's /etc/hosts outranks DNS there, so that host connects to an old address.
  effect: That host calls the wrong machine, or nobody, and the launch stops or hangs.
  fixes:
    - do: Compare what every host makes of every name
      run: !preflight clustercheck hosts.txt

- code: dns.same-machine
  title: two listed names are one machine
  meaning: An alias, an address or a copied /etc/hosts line leads to a machine that is already in the list.
  effect: That machine gets twice its share of ranks, and another may get none.
  fixes:
    - do: List each machine once, and check the addresses of both names
      run: getent ahostsv4 {host}

- code: dns.same-name
  title: different machines have the same hostname
  meaning: Machines cloned from one image keep its hostname. MPI libraries use the hostname to decide which ranks can share memory.
  effect: Ranks on different machines try to talk through shared memory, and crash or hang.
  fixes:
    - do: Give each machine its own name
      run: hostnamectl set-hostname {NEW_NAME}
      root: true

- code: dns.slow
  title: name look-ups are slow
  meaning: A dead server listed first in /etc/resolv.conf costs a timeout on every look-up.
  effect: Every login and call-back waits for seconds, and a large launch may time out.
  fixes:
    - do: Have the dead server removed from /etc/resolv.conf, or the cluster's names put into /etc/hosts

- code: dns.unchecked
  title: names could not be checked
  meaning: clustercheck resolves names with `getent` on each host, as MPI's C library would. It was missing there, or did not answer.
  effect: A fault in name resolution would go unseen.
  fixes:
    - do: Try it on that host
      run: ssh {host} getent ahostsv4 {host}

- code: dns.odd-name
  title: a host's name trips the launcher's parser
  meaning: 'Launchers compress and expand lists of names. Some versions fail on an underscore, a very long run of digits, or a name with no number at its end.'
  effect: 'The launcher stops or crashes before it starts anything.'
  fixes:
    - do: 'Under Open MPI 4, turn the compression off'
      run: !export OMPI_MCA_regx=naive
    - do: 'Otherwise list the hosts yourself, use a newer MPI, or have the host renamed'
  messages:
    - pattern: 'illegal character in the following node name'
      details: 'node: {host}'
      rank: cause
      or: [hostfile.rejected]
      example: 'presence of an illegal character in the following node name: node: gpu_1'
    - pattern: 'node list format not recognized'
      rank: cause
      or: [hostfile.rejected]
      example: 'Error: node list format not recognized. Try using ''-hosts=<hostnames>''.'
    - pattern: 'ORTE_ERROR_LOG: [^\n]* in file \S*regx\w*\.c'
      rank: symptom
      or: [mpi.version-differs]
      example: '[gpu1:7] [[1,0],1] ORTE_ERROR_LOG: Not found in file base/regx_base_default_fns.c at line 201'

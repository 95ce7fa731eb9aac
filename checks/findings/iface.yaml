# docs/explain.md describes the keys.

- code: iface.shared-address
  title: several hosts have the same address, and MPI connects to it
  meaning: Bridges such as `docker0` and `virbr0` have one address on every host. Open MPI takes that for a common network, so a rank that connects to its peer reaches its own host.
  effect: The job hangs or aborts at its first messages.
  fixes:
    - do: Print the settings that keep the job on a network that works
      run: clustercheck env hosts.txt
  messages:
    - pattern: cannot find a corresponding process entry for that peer
      details: 'Local host: {host}'
      rank: cause
      example: |-
        another Open MPI process but cannot find a corresponding process
        entry for that peer.
        Local host: gpu3
    - pattern: server accept cannot find guid
      rank: cause
      example: '2 more processes have sent help message help-mpi-btl-tcp.txt / server accept cannot find guid'
    - pattern: btl_tcp_endpoint[^\n]*received unexpected process identifier
      rank: cause
      blames_speaker: true
      example: '[gpu1][[1,1],0][btl_tcp_endpoint.c:626:mca_btl_tcp_endpoint_recv_connect_ack] received unexpected process identifier [[1,1],3]'
    - pattern: received unexpected process identifier
      rank: symptom
      or: [system.tmp-unusable]
      example: received unexpected process identifier [[1,1],3]
    - pattern: '(?:connect\(\) to |dest_addr=|onnect to )(?P<value>172\.17\.0\.1|192\.168\.122\.1)\b'
      rank: cause
      note: this is the default address of Docker's or libvirt's bridge
      example: 'Message: connect() to 172.17.0.1:1024 failed'

- code: iface.unreachable-address
  title: MPI chose an address that another host cannot reach
  meaning: A host offers every address that it has, or the one that its name resolves to. That may be on an outside, virtual or unplugged network.
  effect: The launch or the first message hangs, then fails with "No route to host" or a timeout.
  fixes:
    - do: Print the settings that keep the job on a network that works
      run: clustercheck env hosts.txt
  messages:
    - pattern: unable to connect from "{peer}" to "{host}" \(Network is unreachable\)
      rank: cause
      or: [dns.disagree]
      note: the name resolves to an address on a network that the caller has no route to; a firewall would give another error
      example: unable to connect from "gpu2" to "head" (Network is unreachable)
    - pattern: Open MPI failed to TCP connect to a peer MPI process
      details: 'Local host: {peer}…connect\(\) to {host}'
      rank: symptom
      or: [ports.rejected]
      example: |-
        WARNING: Open MPI failed to TCP connect to a peer MPI process.
        Local host: gpu1
        Message: connect() to 192.0.2.3:1024 failed
    - pattern: 'connect\(\) to {host}(?::\d+)? failed: '
      rank: symptom
      or: [ports.rejected]
      example: '[gpu1][[1,1],0][btl_tcp_endpoint.c:638:mca_btl_tcp_endpoint_complete_connect] connect() to 192.0.2.3 failed: No route to host (113)'
    - pattern: 'dest_addr={host}:\d+\) failed: (?:No route|Network is unr|Connection timed)'
      rank: symptom
      or: [ports.rejected]
      example: '[gpu1:35 :0] sock.c:348 UCX ERROR connect(fd=33, dest_addr=192.0.2.3:56885) failed: No route to host'
    - pattern: is unable to establish a communication connection to the specified daemon
      rank: symptom
      or: [ports.rejected]
      example: ORTE is unable to establish a communication connection to the specified daemon
    - pattern: 'OFI \w+(?: \w+)? failed \([^\n]*(?:Input/output error|Connection|No route|unreachable)'
      rank: consequence
      or: [fabric.transfer-failed, ports.rejected]
      example: 'MPIDI_OFI_handle_cq_error(593): OFI poll failed (ofi_events.c:593:MPIDI_OFI_handle_cq_error:Input/output error)'
    - pattern: Endpoint timeout
      rank: consequence
      or: [fabric.dropped, ports.dropped]
      example: 'UCX ERROR ep 0x7f: error Endpoint timeout'
    - pattern: '[Cc]onnect(?:ing)? to (?P<value>[\w.:%-]+)<\d+>'
      rank: symptom
      or: [ports.rejected, torch.peer-gone]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      note: NCCL_SOCKET_IFNAME chooses the interface that NCCL uses
      example: 'socketStartConnect: Connect to 192.0.2.3<4021> failed : Software caused connection abort'
    - pattern: (?:NCCL WARN|socket\w+Connect:) [^\n]*(?:No route to host|Network is unreachable|Connection timed out|exceeded (?:retries|timeouts|error retry))
      unless: ibv_
      rank: symptom
      or: [ports.rejected]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      note: NCCL_SOCKET_IFNAME chooses the interface that NCCL uses
      example: 'socketPollConnect: connect returned No route to host, exceeded error retry count (35)'
    - pattern: Gloo connectFullMesh failed
      rank: symptom
      or: [dns.loopback, ports.rejected, dns.self-unresolvable]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      note: GLOO_SOCKET_IFNAME chooses the interface that Gloo uses
      example: 'RuntimeError: Gloo connectFullMesh failed with a timeout'
    - pattern: gloo/transport[^\n]*(?:connect \[|[Cc]onnect timeout|timed out connecting|failed to connect, willRetry=0)
      rank: symptom
      or: [ports.rejected, dns.loopback]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: '[gloo/transport/tcp/pair.cc:799] connect [192.0.2.3]:4021: No route to host'
    - pattern: 'Network is unreachable|No route to host|Cannot assign requested address'
      rank: passed-on
      or: [ports.rejected]
      says: the job uses an address that this host cannot reach
      fixes:
        - do: Check the hosts with your launch line
          run: !preflight clustercheck -- {LAUNCH_LINE}
        - do: If the address is of a server on the internet, fetch the files before the job
      example: 'connect to 192.0.2.7 failed: Network is unreachable'
    - pattern: '(?:to|peer): {host} Unable to connect to the peer {value}'
      rank: symptom
      or: [ports.rejected]
      example: '[btl_tcp_endpoint.c:793] from gpu2 to: gpu3 Unable to connect to the peer 192.0.2.3 on port 1024: Network is unreachable'

- code: iface.broken-network
  title: a network that the hosts share does not carry traffic between all of them
  meaning: The hosts have addresses on one subnet, but a cable, switch port or VLAN does not join them. Open MPI and UCX use every network that they find.
  effect: The job starts, then hangs when a message takes that network.
  fixes:
    - do: Print the settings that keep the job on a network that works
      run: clustercheck env hosts.txt

- code: iface.no-common-network
  title: the ranks have no network in common
  meaning: 'No transport that MPI may use joins all the hosts: they share no subnet, sit behind NAT, or the settings exclude the network that they do share.'
  effect: MPI_Init or the first message fails.
  fixes:
    - do: See each host's networks, and which of them connect
      run: !preflight clustercheck hosts.txt
  messages:
    - pattern: At least one pair of MPI processes are unable to reach each other
      details: 'is on host: {host}'
      rank: symptom
      or: [iface.pinned-absent]
      example: |-
        At least one pair of MPI processes are unable to reach each other for
        Process 1 ([[1,1],2]) is on host: gpu3
    - pattern: Unable to find reachable pairing
      rank: cause
      blames_speaker: true
      example: '[gpu1][[1,1],0][btl_tcp_proc.c:266] Unable to find reachable pairing between local and remote interfaces'
    - pattern: at least one MPI process is unreachable from another
      rank: symptom
      example: |-
        MPI_INIT has failed because at least one MPI process is unreachable
        from another.
    - pattern: UCX ERROR no active messages transport
      rank: symptom
      or: [fabric.provider-fails, iface.pinned-absent]
      example: '[gpu3:28 :0] select.c:657 UCX ERROR no active messages transport to <no debug data>'
    - pattern: No network interfaces were found for out-of-band
      rank: cause
      or: [iface.pinned-absent]
      example: No network interfaces were found for out-of-band communications.
    - pattern: Destination is unreachable
      rank: consequence
      example: ucx function returned with failed status(ucx_init.c 106 Destination is unreachable)
    - pattern: message to a process whose address is unknown
      rank: consequence
      example: |-
        An attempt was made to send a message to a process whose
        address is unknown:
    - pattern: ss1\.ss_family == ss2\.ss_family
      rank: cause
      or: [dns.disagree]
      note: one host offers an IPv4 address, and another an IPv6 address
      example: '[enforce fail at gloo/transport/tcp/device.cc:276] ss1.ss_family == ss2.ss_family. 2 vs 10'
    - pattern: 'Unable to find a set of common task-to-task'
      rank: cause
      example: 'Exception: Unable to find a set of common task-to-task communication interfaces'

- code: iface.partial-network
  title: a network reaches only some of the hosts
  meaning: Some hosts have a network that others lack, so pairs of ranks choose different paths.
  effect: Some pairs are slower than others, or connect to an address that they cannot reach.
  fixes:
    - do: Print the settings that keep the job on a network that all hosts share
      run: clustercheck env hosts.txt

- code: iface.pinned-absent
  title: a setting names an interface that a host does not have
  meaning: A variable, option or configuration file pins MPI to an interface, but the interface has another name on some host, or is down.
  effect: That host has no address to offer, so MPI_Init or the first message fails.
  fixes:
    - do: List the interfaces there
      run: ssh {host} ip -brief address
    - do: Print settings that fit every host
      run: clustercheck env hosts.txt
  messages:
    - pattern: An invalid value was given for \w+_if_(?:in|ex)clude
      details: 'Local host: {host} Value: {value}'
      rank: warning
      example: |-
        WARNING: An invalid value was given for btl_tcp_if_include. This
        Local host: gpu3
        Value: eth0
    - pattern: None of the TCP networks specified to be included
      details: 'Value given: {value}'
      rank: cause
      example: |-
        None of the TCP networks specified to be included for out-of-band communications
        Value given: eth0
    - pattern: resulted in no networks being available
      rank: cause
      example: 'communications resulted in no networks being available:'
    - pattern: The network interface, "{value}", specified in
      rank: cause
      example: 'MPID_nem_tcp_init(311)...: The network interface, "eth0", specified in MPIR_CVAR_CH3_NETWORK_IFACE was not found.'
    - pattern: unable to find interface {value}
      rank: cause
      blames_speaker: true
      example: '[mpiexec@head] HYDU_sock_get_iface_ip (sock.c:451): unable to find interface ib0'
    - pattern: network devices? {value}[^\n]* not available, please use
      rank: warning
      blames_speaker: true
      example: '[gpu3:28 :0] ucp_context.c:1381 UCX WARN network device ''eth0'' is not available, please use one or more of: ''ens3''(tcp)'
    - pattern: Missing port or invalid host/port description
      rank: cause
      or: [dns.self-unresolvable]
      example: 'MPID_nem_tcp_get_addr_port_from_bc(1341): Missing port or invalid host/port description in business card'
    - pattern: matches the netmask
      rank: cause
      example: 'MPID_nem_tcp_get_business_card: no endpoint matches the netmask ib'
    - pattern: 'Unable to find address for: {value}'
      rank: cause
      example: 'RuntimeError: [enforce fail at gloo/transport/tcp/device.cc:83] Unable to find address for: eth0'
    - pattern: '(?:Bootstrap|NET/Socket) ?: (?:no (?:socket )?interface found|No usable listening interface)'
      rank: cause
      note: see NCCL_SOCKET_IFNAME
      example: |-
        Last error:
        Bootstrap : no socket interface found

- code: iface.settings-conflict
  title: network settings contradict each other
  meaning: Two settings that exclude each other are both in force. One often comes from a site's configuration file.
  effect: The launcher or MPI_Init stops.
  fixes:
    - do: Keep one of the two; this shows those in your environment
      run: env | grep -E '_MCA_|IFACE|INTERFACE'
  messages:
    - pattern: Both TCP interface include and exclude lists
      rank: cause
      example: 'Both TCP interface include and exclude lists were specified:'
    - pattern: Both static and dynamic port ranges were specified
      rank: cause
      example: Both static and dynamic port ranges were specified for the
    - pattern: mutually.exclusive MCA variables
      rank: cause
      example: Two mutually-exclusive MCA variables were specified.
    - pattern: '_INTERFACE_HOSTNAME and \w+_IFACE'
      rank: cause
      example: MPIR_CVAR_CH3_INTERFACE_HOSTNAME and MPIR_CVAR_CH3_NETWORK_IFACE may not both be set
    - pattern: The specified network is not parseable
      rank: cause
      example: The specified network is not parseable.

- code: iface.mtu-differs
  title: hosts on one network have different MTUs
  meaning: One host sends frames that are larger than another accepts.
  effect: Small messages pass, and the job may hang at its first large one.
  fixes:
    - do: Compare the MTUs, and have them made equal on every host and switch
      run: ssh {host} ip link

- code: iface.large-packets-lost
  title: full-size packets are lost between hosts
  meaning: The hosts use jumbo frames, but a switch or tunnel between them does not carry them.
  effect: Logins and small messages work, and the job hangs at its first large message.
  fixes:
    - do: Send a full-size packet (SIZE is the MTU less 28)
      run: ping -c 3 -M do -s {SIZE} {host}
    - do: Lower the MTU until the switch is fixed
      run: ip link set {INTERFACE} mtu 1500
      root: true

- code: iface.fabric-not-exercised
  title: the ranks will use a network that was not tested
  meaning: clustercheck sends messages over TCP, InfiniBand and RoCE. Over EFA, Slingshot, Omni-Path, iWARP or UDP only a rehearsal sends them, and none has passed.
  effect: A fault in the fabric would go unseen.
  fixes:
    - do: Pass real messages
      run: clustercheck trial hosts.txt

- code: iface.fabric-unusable
  title: the MPI cannot open or use the fabric
  meaning: The provider or device that MPI was told to use, or chose, is absent, down or misconfigured on a host.
  effect: MPI_Init fails, or messages are retried until the job aborts.
  fixes:
    - do: See which devices and providers the host has
      run: ssh {host} 'ibv_devinfo; fi_info -l; ucx_info -d'
    - do: Check that these settings name only what every host has
      run: env | grep -E '^(FI_|UCX_|I_MPI_(OFI|FABRICS))'
  messages:
    - pattern: OFI (?:addrinfo\(\)|fi_getinfo\(\)|getinfo|endpoint open|EP enable|fi_open domain|fabric open|get address vector map|address vector \w+) failed
      rank: symptom
      or: [fabric.provider-fails, iface.pinned-absent, system.locked-memory]
      example: 'MPIDI_OFI_mpi_init_hook(1601): OFI addrinfo() failed (ofi_init.c:1601:No data available)'
    - pattern: no usable transports/devices
      rank: cause
      or: [fabric.no-port, iface.pinned-absent]
      blames_speaker: true
      example: '[gpu1:7 :0] ucp_context.c:1073 UCX ERROR no usable transports/devices (asked rc on network:mlx5_0:1)'
    - pattern: fabric is not available and fallback fabric is not enabled
      rank: cause
      example: '[0] MPI startup(): ofa fabric is not available and fallback fabric is not enabled'
    - pattern: Open MPI failed an OFI Libfabric library call
      details: 'Local host: {host}'
      rank: symptom
      or: [fabric.provider-fails]
      example: |-
        Open MPI failed an OFI Libfabric library call (fi_endpoint).
        Local host: gpu2
    - pattern: No components were able to be opened in the (?:pml|mtl|btl) framework
      details: 'Host: {host}'
      rank: symptom
      or: [mpi.build-differs, fabric.provider-fails]
      example: |-
        No components were able to be opened in the pml framework.
        Host: gpu2

- code: iface.loopback-offered
  title: the choice of interfaces lets the job use loopback between hosts
  meaning: Hosts offer 127.0.0.1 to each other if a setting names `lo`, as in `-iface lo` or `GLOO_SOCKET_IFNAME=lo`. They also do if Open MPI's `btl_tcp_if_exclude` is set and lacks `lo`.
  effect: A rank connects to its own host, and the job hangs or aborts at its first message.
  fixes:
    - do: Take `lo` out of the setting that chooses it. If you have set Open MPI's `btl_tcp_if_exclude`, add `lo` to that
  messages:
    - pattern: 'Message: connect\(\) to 127\.0\.0\.1:\d+ failed'
      rank: cause
      example: 'Message: connect() to 127.0.0.1:1026 failed'
    - pattern: '[Cc]onnect to (?P<value>127\.[\d.]+)<\d+> (?:failed|returned)'
      rank: cause
      or: [dns.loopback, torch.peer-gone]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      note: NCCL chose loopback. Between hosts, name the right interface in NCCL_SOCKET_IFNAME
      example: 'socketStartConnect: Connect to 127.0.0.1<4021> failed : Connection refused'

- code: iface.translated-address
  title: connections between the hosts pass through NAT
  meaning: Open MPI and libfabric know a peer by the address that it published. When NAT or masquerading rewrites the source of its connection, the rank that is called does not recognise it.
  effect: The job hangs at its first messages.
  fixes:
    - do: Exempt traffic between the hosts from NAT; in containers, use the host's network
  messages:
    - pattern: detected an inbound MPI TCP connection request from a peer
      details: 'Peer hostname: {host}'
      rank: cause
      or: [iface.several-addresses, iface.unreachable-address]
      note: the connection came from an address that the peer did not announce, as with NAT or two addresses on one network
      example: |-
        Open MPI detected an inbound MPI TCP connection request from a peer
        Peer hostname: gpu2

- code: iface.several-addresses
  title: an interface has more than one IPv4 address
  meaning: Over TCP, Open MPI 4 calls from an interface's first address but is known by its last. A floating address, or an alias such as `eth0:1`, is enough, and no list of interfaces or subnets tells the two apart.
  effect: The peers drop the connections, and the job hangs or aborts.
  fixes:
    - do: Use another network or Open MPI 5, or leave the host out
    - do: As root, give each further address a device of its own, such as a macvlan

- code: iface.login-setting
  title: a host's own start-up files set a transport or interface that cannot work
  meaning: Remote ranks inherit their login's variables, except those that the launcher passes on. So a line in ~/.bashrc on the hosts still counts after `unset` in your shell.
  effect: The ranks there cannot reach the others.
  fixes:
    - do: See what a non-interactive login sets, and remove it
      run: ssh {host} "env | grep -E '^(OMPI_MCA|UCX|FI|I_MPI)_'"

- code: iface.node-setting
  title: a host's own file of MPI settings differs from the launch host's
  meaning: Each host reads `openmpi-mca-params.conf`, `~/.openmpi/mca-params.conf` and `ucx.conf` for itself. A transport or interface that cannot work there is an error. Other ports or daemon settings were not tried, so the verdict is `unknown`.
  effect: The ranks there cannot reach the others.
  fixes:
    - do: Make the file the same on every host, or print the settings that overrule it
      run: clustercheck env hosts.txt

- code: iface.unchecked
  title: the network could not be checked
  meaning: Connections fail, and the area that would name the cause was left out with `--only` or `--skip`.
  effect: The job probably hangs.
  fixes:
    - do: Check every area
      run: !preflight clustercheck hosts.txt

- code: iface.no-loopback
  title: loopback is down on a host
  meaning: Under Open MPI each rank reaches the daemon of its own host over `lo`. MPICH needs it with libfabric's `sockets` provider.
  effect: The job hangs.
  fixes:
    - do: Bring it up, as root
      run: ip link set lo up

# docs/explain.md describes the keys.

- code: fabric.no-port
  title: a host has no active RDMA port, though the others have one
  meaning: Its driver is not loaded, its cable or switch port is down, or no subnet manager has set the port up.
  effect: The job falls back to TCP for that host, which is many times slower, or stops as it starts.
  fixes:
    - do: See the state of its ports
      run: ssh {host} rdma link
  messages:
    - pattern: 'Got async event ?: port error|async fatal event|IB Async event[^\n]*(?:port error|fatal|catastrophic)|IBV_EVENT_(?:PORT_ERR|DEVICE_FATAL)'
      rank: symptom
      or: [fabric.transfer-failed]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      example: 'NCCL WARN NET/IB : mlx5_0:1 Got async event : port error'
    - pattern: there are no active ports detected|but there are no active ports
      rank: warning
      example: There is at least one OpenFabrics device found, but there are no active ports detected

- code: fabric.no-library
  title: a host has an RDMA port, but not the library that uses it
  meaning: libibverbs, or the module of UCX that calls it, does not load there.
  effect: The job falls back to TCP for that host, or stops as it starts.
  fixes:
    - do: Install libibverbs and its drivers. The package is `ibverbs-providers` on Debian and Ubuntu, and `libibverbs` elsewhere
      root: true
  messages:
    - pattern: '(?P<value>lib(?:ibverbs|rdmacm|mlx5|efa|psm2|cxi)\.so[.\d]*): cannot open shared object file[^\n]*'
      unless: (?i)warn|unable to (?:open|load)
      beside: error while loading|ImportError
      rank: cause
      or: [paths.library-missing]
      example: './a: error while loading shared libraries: libibverbs.so.1: cannot open shared object file: No such file or directory'
    - pattern: 'libibverbs: Warning: (?:couldn''t (?:load driver|open config)|no userspace device-specific driver)'
      rank: warning
      example: 'libibverbs: Warning: couldn''t load driver ''libmlx5-rdmav34.so'''

- code: fabric.device-unusable
  title: you cannot open an RDMA device
  meaning: Its file in /dev/infiniband is absent or closed to you, or libibverbs has no driver for it. A container often lacks those files.
  effect: The job falls back to TCP for that host, or stops as it starts.
  fixes:
    - do: See what libibverbs makes of the device
      run: ssh {host} 'ls -l /dev/infiniband; ibv_devinfo'
  messages:
    - pattern: 'NET/IB ?: Unable to (?:open|query) (?:device|port)|ibv_(?:open_device|alloc_pd|query_device|query_port|get_device_list)(?:\([^)\n]*\))? failed'
      rank: symptom
      or: [iface.fabric-unusable]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      example: 'NCCL WARN NET/IB : Unable to open device mlx5_0'
    - pattern: (?:ibv_create_(?:qp|cq|srq)\w*|mlx5dv_\w+)(?:\([^)\n]*\))? failed|failed to create (?:UD|RC|DC\w?) QP
      unless: Cannot allocate
      rank: symptom
      or: [system.locked-memory]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      example: NCCL WARN Call to ibv_create_qp failed with error Invalid argument
    - pattern: There was an error initializing an OpenFabrics device|No OpenFabrics connection schemes reported
      rank: warning
      example: 'WARNING: There was an error initializing an OpenFabrics device.'

- code: fabric.no-such-address
  title: a setting names a GID or partition that the RDMA port lacks
  meaning: A GID is one of a port's addresses. Its index differs from cluster to cluster, so a copied setting is often wrong.
  effect: The port is not used, so the job falls back to TCP or stops.
  fixes:
    - do: Let the library choose
      run: !unset UCX_IB_GID_INDEX UCX_IB_PKEY NCCL_IB_GID_INDEX
  messages:
    - pattern: ibv_modify_qp failed|[Ff]ailed to modify (?:UD )?QP to RT|ibv_create_ah\([^\n]*failed|error modifing QP to RTR
      rank: symptom
      or: [iface.fabric-unusable, fabric.addresses-differ]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      example: NCCL WARN Call to ibv_modify_qp failed with error Invalid argument
    - pattern: ibv_query_gid\([^\n]*failed|failed to find a gid which|read failed in ncclIbRoceGetVersionNum|[Uu]nable to find (?:a )?pkey|no valid pkeys? found
      rank: symptom
      blames_speaker: true
      example: 'UCX ERROR ibv_query_gid(dev=mlx5_0 port=1 index=7) failed: Invalid argument'
    - pattern: Invalid gid\[\d+\] on {value}
      rank: symptom
      or: [fabric.no-port]
      blames_speaker: true
      note: UCX_NET_DEVICES chooses the ports that UCX uses
      example: '[gpu1:7 :0] UCX ERROR Invalid gid[0] on mlx5_2:1'
    - pattern: 'multiple full-membership pkey'
      rank: cause
      says: the RDMA port has several partitions, and the MPI must be told which to use
      fixes:
        - do: See the partitions, and give one in `MPI_IB_PKEY`
          run: grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*
      example: 'MPI_Init: multiple full-membership pkey found in partition key table, please choose one via MPI_IB_PKEY'

- code: fabric.addresses-differ
  title: the RDMA addresses of two hosts do not fit
  meaning: One uses RoCE v1 and the other v2, or one IPv4 and the other IPv6; or no route joins them; or they share no InfiniBand partition.
  effect: Those hosts talk over TCP, or the job stops.
  fixes:
    - do: Compare the GIDs of the hosts
      run: ssh {host} 'ibv_devinfo -v | grep GID'
  messages:
    - pattern: Attempted to (?:connect|merge) incompatible devices|device is incompatible with the local
      rank: cause
      blames_speaker: true
      note: choose adapters of one kind with NCCL_IB_HCA
      example: 'NCCL WARN NET/IB : Remote RoCE device is incompatible with the local [0]mlx5_0:1/IB.'
    - pattern: Received (?:CONNECT|connect) [^\n]*different subnet|Trying to connect[^\n]*on a different subnet|Detected connection timeout
      rank: symptom
      or: [iface.no-common-network]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      example: 'gpu1:rank0: Trying to connect from eth0 to a node on a different subnet'

- code: fabric.dropped
  title: RDMA messages do not arrive
  meaning: The ports are active, but a cable, a switch or a firewall loses the packets. RoCE uses UDP port 4791.
  effect: The job hangs as it starts, or stops after a while with a timeout.
  fixes:
    - do: Find the host and the port
      run: !preflight clustercheck hosts.txt --only fabric
  messages:
    - pattern: RETRY EXCEEDED ERROR|[Tt]ransport retry count(?:er)? exceeded|IBV_WC_RETRY_EXC_ERR
      unless: RECEIVER NOT READY
      rank: symptom
      or: [iface.fabric-unusable, fabric.addresses-differ]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      note: the other end did not answer. It may also have died first
      example: '[gpu1:7 :0] ib_mlx5_log.c:177 Transport retry count exceeded on mlx5_0:1/IB'
    - pattern: Got completion (?:from peer \S+ )?with (?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR)
      rank: symptom
      or: [iface.fabric-unusable, fabric.addresses-differ, torch.peer-gone]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      note: the other end did not answer. It may also have died first
      example: 'gpu1:7:7 [0] NCCL WARN NET/IB : Got completion from peer 192.0.2.3<4021> with error 12, opcode 0'
    - pattern: UD endpoint [^\n]*unhandled timeout error
      rank: symptom
      or: [ports.dropped]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      note: the other end did not answer. It may also have died first
      example: '[gpu1:7 :0:7] ud_ep.c:296 Fatal: UD endpoint 0x1 to <no debug data>: unhandled timeout error'
    - pattern: '[Uu]nresponsive receiver|Unreachable remote|Error: \d+ \(UNDELIVERABLE'
      rank: symptom
      or: [ports.dropped]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      note: on EFA, the security group must admit all traffic from and to itself
      example: 'NCCL WARN NET/OFI Request 0x1 completed with error. RC: 103. Error: 15 (Unresponsive receiver)'
    - pattern: 'ibv_modify_qp failed with (?:error |110 )Connection timed out|ibv_create_ah\([^\n]*failed: Connection timed out'
      rank: symptom
      or: [fabric.addresses-differ, iface.unreachable-address]
      blames_speaker: true
      tell: !preflight clustercheck hosts.txt --only fabric
      example: NCCL WARN Call to ibv_modify_qp failed with 110 Connection timed out

- code: fabric.dead-rail
  title: one RDMA port of a host loses messages, and another works
  meaning: A rail is one port of every host, with the switches between them. MPI uses every active rail, even a broken one.
  effect: The job hangs when a message takes that rail.
  fixes:
    - do: Use only the rails that work
      run: !eval clustercheck env hosts.txt

- code: fabric.large-packets-lost
  title: small RDMA messages arrive, but full-size ones do not
  meaning: The ports are set to a larger MTU than a switch between them passes.
  effect: ping works, but the job hangs at its first large message.
  fixes:
    - do: Have the switch ports pass frames of that size, or lower the MTU on every host
      root: true

- code: fabric.provider-fails
  title: the network library cannot start on the fast network
  meaning: libfabric, UCX or a plug-in of NCCL chose a provider (a driver, such as verbs, efa, cxi or psm3) that is missing on the host or does not fit its adapter.
  effect: The job stops as it starts, hangs, or falls back to TCP.
  fixes:
    - do: See which providers and devices the host has
      run: ssh {host} 'fi_info -l; ibv_devinfo'
    - do: As a test, use TCP. This is slower
      run: !export FI_PROVIDER=tcp UCX_TLS=tcp,self,sm NCCL_NET=Socket
  messages:
    - pattern: 'PSM[23]? (?:was unable to open an endpoint|can''t open (?:hfi|nic) unit)|hfi_userinit: |hfi_wait_for_device|Could not detect network connectivity|No free (?:InfiniPath|HFI|hfi) contexts'
      rank: symptom
      or: [iface.fabric-unusable]
      blames_speaker: true
      example: 'gpu1:rank0: PSM3 can''t open nic unit: 0 (err=23)'
    - pattern: NET/OFI (?:Couldn't|Could not|Unable to|Failed to) (?:open|create|allocate|enable|bind|find|initialize|set)|NET/OFI [^\n]*(?:initialization failed|requires at least libfabric)|No eligible providers|Only EFA provider is supported
      rank: symptom
      or: [iface.fabric-unusable]
      blames_speaker: true
      example: NCCL WARN NET/OFI aws-ofi-nccl initialization failed
    - pattern: 'Failed to initialize any NET plugin|Error: network \S+(?: Libfabric)? not found'
      rank: symptom
      or: [torch.nccl-fails]
      blames_speaker: true
      note: NCCL_NET names a network that this host cannot open
      example: 'NCCL WARN Error: network IB not found.'
    - pattern: BTL OFI will now abort
      rank: symptom
      or: [mpi.bad-component]
      blames_speaker: true
      note: 'Open MPI can do without this component: --mca btl ^ofi'
      example: '[gpu1][[7,1],0][btl_ofi_component.c:244:mca_btl_ofi_exit] BTL OFI will now abort.'
    - pattern: 'UCX ERROR no [\w /-]+ transport to '
      unless: no active messages
      rank: symptom
      or: [iface.no-common-network]
      blames_speaker: true
      example: UCX ERROR no remote registered memory access transport to gpu2:7
    - pattern: Failed to create UCP worker|ucp_(?:worker_create|init)[^\n]*failed|uct_iface_open\([^\n]*failed
      rank: symptom
      or: [system.locked-memory]
      blames_speaker: true
      example: '[gpu1:7] pml_ucx.c:309 Error: Failed to create UCP worker'
    - pattern: 'fi_getinfo: provider \w+ returned -61|UCP version is incompatible|UCP API version is incompatible'
      rank: warning
      example: 'fi_getinfo: provider verbs returned -61 (No data available)'
    - pattern: call to the fork\(\) system call…Libfabric EFA provider
      rank: cause
      note: set FI_EFA_FORK_SAFE=1
      example: A process has made a call to the fork() system call. The Libfabric EFA provider is not safe then.
    - pattern: NCCL WARN NET/OFI [^\n]*(?:endpoint|domain|provider)[^\n]* failed
      rank: symptom
      or: [iface.fabric-unusable]
      blames_speaker: true
      example: 'NCCL WARN NET/OFI Creating new endpoint for domain 0x1 failed: Invalid argument'
    - pattern: NCCL WARN NET/(?:OFI|IB|UCX)
      unless: (?i)GDRCopy|async event|GID table changed
      rank: consequence
      or: [fabric.transfer-failed]
      tell: !preflight clustercheck hosts.txt --only fabric
      example: 'NCCL WARN NET/IB : unable to allocate requests'
    - pattern: UCX +ERROR|ucp_ep_create\S* failed
      unless: unreachable|Connection re|Endpoint timeout
      rank: consequence
      or: [iface.unreachable-address, system.locked-memory]
      tell: !preflight clustercheck hosts.txt
      example: '[gpu1:7] pml_ucx.c:431 Error: ucp_ep_create(proc=5) failed: Input/output error'

- code: fabric.cannot-register
  title: the adapter cannot use a buffer of the job
  meaning: RDMA must register each buffer with the adapter. That fails if the limit on locked memory is low. For a GPU's memory it also needs `nvidia_peermem` or DMA-BUF, and library versions that fit.
  effect: The job stops at its first large message.
  fixes:
    - do: See the limit and the module
      run: ssh {host} 'ulimit -l; lsmod | grep -E "peermem|nv_peer|efa"'
    - do: As a test, send GPU data through main memory
      run: !export NCCL_NET_GDR_LEVEL=LOC
  messages:
    - pattern: (?:Unable to|Could not|Couldn't) register memory|ibv_reg_(?:dmabuf_)?mr\w*(?:\([^)\n]*\))? failed|fi_mr_reg\w* failed|OFI memory registration failed|failed to register address
      unless: Cannot allocate memory|max locked memory
      rank: symptom
      or: [system.locked-memory]
      blames_speaker: true
      example: 'NCCL WARN NET/OFI Unable to register memory (type = 2) for device 0. RC: -14'

- code: fabric.transfer-failed
  title: the adapter reports a failed transfer
  meaning: The status in the message says why. A protection or access error often means that the adapter may not reach a GPU's memory, because of ACS or the IOMMU. A flush error only follows an earlier error, often on another host.
  effect: The job stops.
  fixes:
    - do: Test the fabric without the job
      run: !preflight clustercheck hosts.txt --only fabric
    - do: As a test, send GPU data through main memory
      run: !export NCCL_NET_GDR_LEVEL=LOC
  messages:
    - pattern: Got completion (?:from peer \S+ )?with (?:error |status=)
      unless: (?:error |status=)(?:5|12)\b|WR_FLUSH_ERR|WC_RETRY_EXC
      rank: symptom
      blames_speaker: true
      example: 'NCCL WARN NET/IB : Got completion from peer 192.0.2.3<4021> with error 4, opcode 0'
    - pattern: '(?:[Ll]ocal (?:protection|length|QP operation)|[Rr]emote (?:access|operation|invalid request|OP))(?: error)? on \w+:\d|(?:send|receive) completion[^\n]* with error|error polling \w+ CQ with status|got completion with error|RNR retry count(?:er)? exceeded'
      unless: (?i)transport retry|status RETRY EXC|flush
      rank: symptom
      blames_speaker: true
      example: '[gpu1:7 :0] ib_mlx5_log.c:177 Local protection on mlx5_0:1/IB (synd 0x4)'
    - pattern: NET/OFI Request \S+ completed with error
      unless: nresponsive|Unreachable remote|UNDELIVERABLE
      rank: symptom
      or: [torch.peer-gone]
      blames_speaker: true
      example: 'NCCL WARN NET/OFI Request 0x1 completed with error. RC: 5.'
    - pattern: Got completion (?:from peer \S+ )?with (?:error |status=)(?:5\b|IBV_WC_WR_FLUSH_ERR)|Work Request Flushed Error|WORK REQUEST FLUSHED
      rank: consequence
      or: [torch.peer-gone]
      tell: !preflight clustercheck hosts.txt --only fabric
      example: 'NCCL WARN NET/IB: Got completion from peer 192.0.2.3<4021> with status=5 opcode=0'
    - pattern: LE resources not recovered during flow control|PTLTE_NOT_FOUND
      rank: symptom
      note: on Slingshot, try FI_CXI_RX_MATCH_MODE=hybrid
      example: 'libfabric:cxi: LE resources not recovered during flow control.'
    - pattern: OFI [a-z_ ]+ failed \(|fi_cq_readerr|Error returned from fi_cq_read
      rank: consequence
      or: [fabric.provider-fails, iface.unreachable-address]
      tell: !preflight clustercheck hosts.txt --only fabric
      example: 'MPIDI_OFI_handle_cq_error(9): OFI poll failed (ofi_events.c:9: Invalid argument)'
    - pattern: 'OFI is failing to make progress'
      rank: symptom
      says: the adapter cannot take more messages, so the job stands still
      fixes:
        - do: Raise the setting that the message names
      example: 'MPICH WARNING: OFI is failing to make progress on posting a receive.'

- code: fabric.other-error
  title: a library of the fast network reports an error, and the cause is not known
  meaning: This is the first error in the log. It comes from UCX, libfabric, DAPL or the verbs library, and not from the program itself.
  effect: The job stops.
  fixes:
    - do: Check the hosts with your launch line
      run: !preflight clustercheck -- {LAUNCH_LINE}
  messages:
    - pattern: '[^\n]*(?:\b(?:ib_|rc_|ud_|dc_|ucp_|uct_|wireup)\w*\.(?:c|inl):\d+ (?:Assertion|Fatal)|DAPL conn event|Assertion failed in file \S*(?:dapl|netmod/ofi|netmod/ucx|mrail))[^\n]*'
      rank: fatal
      fallback: true
      example: '[gpu1:78 :0:78] ib_iface.c:764 Assertion `a != 0'' failed'
    - pattern: '[^\n]*(?:\bibv_\w+|\brdma_\w+|libfabric|InfiniBand|mlx5|DAPL)[^\n]*(?:rror|ERR|fail|annot|nable|wrong)[^\n]*'
      rank: complaint
      example: 'rdma_bind_addr failed'

- code: fabric.unchecked
  title: RDMA could not be tested on a host
  meaning: A call to libibverbs did not return, or the small program that makes those calls could not run.
  effect: If the adapter or its driver is stuck, the job hangs as it starts.
  fixes:
    - do: See whether the adapter answers
      run: ssh {host} timeout 10 ibv_devinfo

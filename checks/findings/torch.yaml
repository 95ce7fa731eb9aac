# docs/explain.md describes the keys.

- code: torch.node-count
  title: torchrun waits for another number of hosts than it is started on
  meaning: '`--nnodes` must be the number of times that torchrun is started. That is once on each host; under srun, once for each task.'
  effect: With too few, every host waits, and stops with a timeout. With too many, the last ones fail.
  fixes:
    - do: Make `--nnodes` the number of hosts. Under srun, add `--ntasks-per-node=1`
  messages:
    - pattern: Timed out after \d+ seconds waiting for clients
      rank: consequence
      or: [ports.dropped, torch.node-rank, torch.endpoint]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: 'DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined.'
    - pattern: RendezvousTimeoutError|timed out waiting for all \d+ members to join
      unless: 'keep-alive|raise '
      rank: consequence
      or: [ports.dropped, torch.endpoint]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError
    - pattern: Timed out initializing process group in store based barrier
      rank: consequence
      or: [ports.dropped, torch.node-rank]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: 'RuntimeError: Timed out initializing process group in store based barrier on rank: 0'
    - pattern: 'in Lightning, but the number of (?:tasks per node|nodes) configured in SLURM'
      rank: cause
      says: Lightning's settings do not fit the Slurm job
      fixes:
        - do: Give the job as many tasks on each node as Lightning's `devices`, and as many nodes as its `num_nodes`
      example: 'ValueError: You set `devices=2` in Lightning, but the number of tasks per node configured in SLURM `--ntasks-per-node=1` does not match.'

- code: torch.node-rank
  title: several hosts have the same node rank
  meaning: Without `--rdzv-backend c10d`, each host needs a `--node-rank` of its own. In a batch script, `$SLURM_NODEID` on the srun line is 0 for all of them.
  effect: The hosts wait for each other, and stop after many minutes.
  fixes:
    - do: Use `--rdzv-backend c10d --rdzv-endpoint HOST:29500`, which assigns the ranks
  messages:
    - pattern: rank \d+ of \d+ ranks has already checked in
      rank: cause
      example: 'NCCL WARN Bootstrap Root : rank 0 of 4 ranks has already checked in'
    - pattern: rank is absent in RendezvousParameters
      rank: cause
      example: 'ValueError: rank is absent in RendezvousParameters.'
    - pattern: more than one node have assigned same rank
      rank: cause
      example: 'RuntimeError: more than one node have assigned same rank'

- code: torch.endpoint
  title: no host opens the store at which the others are to meet
  meaning: The endpoint must be one of the job's hosts, and not `localhost`. Under c10d, that host must also take the name for its own, which it does not if its hostname resolves to 127.0.1.1 and the endpoint is an address.
  effect: The hosts wait for each other, and stop after many minutes.
  fixes:
    - do: Check the launch line against the hosts
      run: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
  messages:
    - pattern: client socket has timed out after \S+ while trying to connect to \({host}|client socket has timed out after
      rank: consequence
      or: [ports.dropped, dns.loopback, dns.peer-unresolvable]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: '[c10d] The client socket has timed out after 60s while trying to connect to (gpu1, 29500).'
    - pattern: while trying to connect to \((?P<value>localhost|127\.[\d.]+),
      rank: symptom
      or: [dns.loopback]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: The client socket has timed out after 60s while trying to connect to (127.0.0.1, 29500).
    - pattern: client socket has failed to connect to [^\n]*Connection refused
      rank: consequence
      or: [ports.refused, dns.loopback, dns.peer-unresolvable]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: '[c10d] The client socket has failed to connect to gpu1:29500 (errno: 111 - Connection refused).'
    - pattern: client socket has failed to connect to any network address of \({host}
      rank: consequence
      or: [ports.rejected, dns.peer-unresolvable]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: The client socket has failed to connect to any network address of (gpu1, 29500).
    - pattern: The connection to the C10d store has failed
      rank: consequence
      or: [ports.dropped, dns.peer-unresolvable, torch.peer-gone]
      fallback: true
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: 'RendezvousConnectionError: The connection to the C10d store has failed.'
    - pattern: '(?:RuntimeError|TimeoutError): connect\(\) timed out'
      rank: consequence
      or: [ports.dropped]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: 'RuntimeError: connect() timed out.'
    - pattern: The (?:hostname|port number) of the rendezvous endpoint|(?:[Pp]ort|[Ee]ndpoint) is (?:absent|missing) in endpoint
      rank: cause
      example: 'ValueError: The port number of the rendezvous endpoint ''gpu1:'' must be an integer'

- code: torch.bad-value
  title: an option of the launcher gets a value that it cannot use
  meaning: A variable is empty, or is still written as `$NAME` because no shell expands it, or a whole list of nodes stands where one address belongs.
  effect: The launcher stops, or the hosts never meet.
  fixes:
    - do: For a variable of each task, such as `$SLURM_NODEID`, write `srun bash -c '…'` around the command
    - do: For the address, take the first node, as in `$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)`
  messages:
    - pattern: '(?:invalid int value|invalid literal for int\(\) with base 10|Unsupported nproc_per_node value): ''?(?P<value>\$[\w{}]+)'
      rank: cause
      says: a variable's name reached the launcher in place of its value
      note: srun starts the command without a shell, so nothing replaces the name
      fixes:
        - do: Write `srun bash -c '…'` around the command
      example: 'torchrun: error: argument --node-rank/--node_rank: invalid int value: ''$SLURM_PROCID'''
    - pattern: 'argument {value}: (?:invalid int value|expected one)'
      unless: 'value: ''\$'
      beside: '--(?:node.rank|nnodes|nproc.per.node|master.port|master.addr|machine.rank|num.machines|rdzv.\w+)\S*: (?:invalid|expected)'
      rank: cause
      example: 'torchrun: error: argument --node-rank/--node_rank: invalid int value: '''''

- code: torch.socket-fallback
  title: NCCL uses TCP sockets beside an RDMA fabric
  meaning: In a rehearsal, NCCL found no adapter that it may use. The finding gives NCCL's own reason.
  effect: The job runs, but its collectives are many times slower.
  fixes:
    - do: Unset `NCCL_IB_DISABLE` and `NCCL_NET`, and see that `NCCL_IB_HCA` names the hosts' adapters
    - do: See that the job finds libibverbs, also inside its container

- code: torch.port-busy
  title: the port where the hosts of a PyTorch job meet is in use
  meaning: Another program listens there. It is often an earlier run that has not ended, or a second torchrun on the same host.
  effect: The job stops, or its hosts talk to the wrong program and hang.
  fixes:
    - do: See what holds the port, on the host of the endpoint
      run: ss -ltnp
    - do: Choose another port with `--master-port`, or in `--rdzv-endpoint`
  messages:
    - pattern: server socket has failed to (?:bind|listen)[^\n]*(?:ddress already in use|EADDRINUSE)
      rank: symptom
      or: [ports.cannot-listen]
      example: '[c10d] The server socket has failed to bind to [::]:29500 (errno: 98 - Address already in use).'
    - pattern: 'RuntimeError: Address already in use'
      rank: symptom
      or: [ports.cannot-listen]
      example: 'RuntimeError: Address already in use'
    - pattern: Ping failed, invalid value returned from server
      rank: cause
      or: [ports.wrong-answerer]
      example: 'Ping failed, invalid value returned from server. Expected: 24, Got: 7'

- code: torch.too-few-gpus
  title: a host has fewer GPUs than workers
  meaning: NCCL needs one GPU for each worker. The scheduler or CUDA_VISIBLE_DEVICES may hide some, and a script that never calls `torch.cuda.set_device` puts every worker on the first.
  effect: The job stops as it starts.
  fixes:
    - do: See the GPUs that the job gets
      run: nvidia-smi -L
    - do: Lower `--nproc-per-node`, or ask for more GPUs
  messages:
    - pattern: Duplicate GPU detected|Multiple Ranks are using the same GPU
      rank: cause
      example: 'Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1000'
    - pattern: invalid device ordinal|local_rank \d+ exceeds available GPUs|device >= 0 && device < num_gpus
      rank: cause
      example: 'RuntimeError: CUDA error: invalid device ordinal'

- code: torch.hosts-differ
  title: the hosts differ in NCCL's version, its settings or the GPU driver
  meaning: Each host chooses its network and its algorithms alone, and they must choose the same.
  effect: The first collective fails or hangs.
  fixes:
    - do: Use one environment for all hosts, and set NCCL's variables on the launch line
  messages:
    - pattern: Mismatched NCCL version detected
      rank: cause
      example: 'NCCL WARN Mismatched NCCL version detected : rank 1 version 22105 rank 0 version 22703'
    - pattern: Detected mixed local (?:Coll)?Net device counts
      rank: cause
      or: [fabric.no-port]
      example: NCCL WARN Detected mixed local Net device counts across ranks (min 1, max 2).
    - pattern: '[Mm]essage truncated : receiv(?:ed|ing) [\d,]+ bytes instead of'
      rank: symptom
      or: [iface.node-setting, torch.ranks-disagree]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'NCCL WARN Message truncated : received 128 bytes instead of 64'
    - pattern: 'socketFinalizeAccept: wrong type|Bootstrap Root : mismatch in'
      rank: symptom
      or: [iface.node-setting]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'NCCL WARN socketFinalizeAccept: wrong type 3 != 4'

- code: torch.nccl-fails
  title: NCCL fails as it starts
  meaning: PyTorch shows only the kind of error. NCCL's own log has the reason, in a line with `NCCL WARN`.
  effect: The first collective fails.
  fixes:
    - do: Run the job again with this set on every host, and explain that log
      run: !export NCCL_DEBUG=WARN
  messages:
    - pattern: unhandled system error|ncclSystemError
      rank: consequence
      or: [iface.unreachable-address, fabric.device-unusable, torch.small-shm, system.locked-memory]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'ncclSystemError: System call or external library call failed'
    - pattern: ncclInternalError|NCCL [Ee]rror[^\n]*internal error
      rank: consequence
      or: [iface.unreachable-address, torch.hosts-differ]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'ncclInternalError: Internal check failed.'
    - pattern: ncclUnhandledCudaError|unhandled cuda error
      rank: consequence
      or: [torch.gpu-unusable, torch.gpu-out-of-memory]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'ncclUnhandledCudaError: Call to CUDA function failed.'
    - pattern: ncclInvalid(?:Usage|Argument)|NCCL [Ee]rror[^\n]*invalid (?:usage|argument)
      rank: consequence
      or: [torch.too-few-gpus]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'ncclInvalidUsage: This usually reflects invalid usage of NCCL library.'
    - pattern: NCCL [Ee]rror|Test NCCL failure|NCCL communicator was aborted
      rank: consequence
      fallback: true
      example: 'RuntimeError: NCCL Error 7: no reason'

- code: torch.small-shm
  title: /dev/shm is too small for PyTorch
  meaning: NCCL and the workers of a DataLoader pass their data through /dev/shm. A Docker container gets only 64 MiB.
  effect: Workers die of a bus error, or say that no space is left.
  fixes:
    - do: In Docker, add `--shm-size=8g` or `--ipc=host`. Elsewhere, remove what dead jobs have left there
  messages:
    - pattern: insufficient shared memory \(shm\)|out of shared memory|unable to (?:write to|open shared memory object|allocate shared memory)[^\n]*</torch_
      unless: Too many open|read-write mode
      rank: cause
      or: [system.shm-unusable]
      example: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).
    - pattern: 'exitcode ?: -7\b|Signal 7 \(SIGBUS\) received|is killed by signal: Bus error|exits with return code = -7\b'
      rank: symptom
      or: [system.shm-unusable]
      tell: df -h /dev/shm
      example: 'failed (exitcode: -7) local_rank: 0 (pid: 7)'

- code: torch.not-launched
  title: the script was not started by torchrun
  meaning: PyTorch reads RANK, WORLD_SIZE, MASTER_ADDR and LOCAL_RANK from the environment. torchrun sets them; python, srun and mpirun do not.
  effect: The script stops at `init_process_group`, or at its first collective.
  fixes:
    - do: Start it with torchrun, and call `init_process_group` first
      run: torchrun --nproc-per-node {GPUS} {SCRIPT}
  messages:
    - pattern: environment variable {value} expected, but not set
      rank: cause
      example: 'ValueError: environment variable RANK expected, but not set'
    - pattern: 'KeyError: ''(?P<value>LOCAL_RANK|RANK|WORLD_SIZE|MASTER_ADDR|MASTER_PORT)'''
      rank: cause
      example: 'KeyError: ''LOCAL_RANK'''
    - pattern: Default process group has not been initialized
      rank: symptom
      example: 'ValueError: Default process group has not been initialized'
    - pattern: 'unrecognized arguments: --local.rank'
      rank: cause
      note: the old torch.distributed.launch passes this option; torchrun does not
      example: 'train.py: error: unrecognized arguments: --local-rank=1'

- code: torch.gpu-unusable
  title: PyTorch cannot use the GPUs of a host
  meaning: The job has no GPU there, or the driver is missing or too old, or this PyTorch was built for other GPUs or for none.
  effect: The workers stop when they first use a GPU.
  fixes:
    - do: Inside the job, see the driver and its GPUs
      run: nvidia-smi
    - do: See what this PyTorch was built for
      run: python -m torch.utils.collect_env
  messages:
    - pattern: CUDA driver version is insufficient|NVIDIA driver on your system is too old|Driver/library version mismatch|unsupported display driver / cuda driver|forward compatibility was attempted
      unless: Warning
      rank: cause
      example: 'RuntimeError: CUDA driver version is insufficient for CUDA runtime version'
    - pattern: no kernel image is available|Torch not compiled with CUDA|doesn't have (?:NCCL|MPI) built in
      rank: cause
      example: 'RuntimeError: CUDA error: no kernel image is available for execution on the device'
    - pattern: No (?:CUDA|HIP) GPUs are available|no GPUs found|Found no NVIDIA driver|no CUDA-capable device is detected|CUDA driver initialization failed|busy or unavailable
      unless: Warning|cuInit
      rank: symptom
      or: [torch.too-few-gpus]
      example: 'RuntimeError: No CUDA GPUs are available'
    - pattern: nvml\w+\(\d*\) failed
      rank: symptom
      example: 'NCCL WARN nvmlInit_v2() failed: Unknown Error'
    - pattern: 'Unable to proceed, no GPU resources available'
      rank: cause
      example: 'RuntimeError: Unable to proceed, no GPU resources available'

- code: torch.gpu-link
  title: the GPUs of one host cannot reach each other
  meaning: NCCL copies straight from GPU to GPU, over NVLink or PCIe. A stopped Fabric Manager, the IOMMU or a container can prevent that.
  effect: The first collective fails or hangs.
  fixes:
    - do: See how the GPUs are linked
      run: nvidia-smi topo -m
    - do: As a test, do without the direct links. This is slower
      run: !export NCCL_P2P_DISABLE=1 NCCL_NVLS_ENABLE=0
  messages:
    - pattern: 'Failed to bind NVLink SHARP|P2P is disabled between NVLINK|peer access is not supported between|failed to peer with device|Error 802: system not yet init|peer mapping resources exhausted'
      rank: cause
      blames_speaker: true
      example: NCCL WARN Cuda failure 217 'peer access is not supported between these two devices'
    - pattern: (?:nvls|p2p)\.cc:\d+ NCCL WARN Cuda failure|cudaIpc\w+Handle failed
      rank: symptom
      blames_speaker: true
      example: transport/nvls.cc:157 NCCL WARN Cuda failure 1 'invalid argument'

- code: torch.gpu-out-of-memory
  title: a GPU ran out of memory
  meaning: The model and its batch do not fit, or several processes use the same GPU.
  effect: That worker stops. The others lose their connection, or wait until a timeout.
  fixes:
    - do: See whether other processes use that GPU
      run: nvidia-smi
    - do: Use a smaller batch, and call `torch.cuda.set_device` with LOCAL_RANK
  messages:
    - pattern: '(?:CUDA|HIP) (?:error: )?out of memory|Cuda failure (?:\d+ )?''out of memory|CUBLAS_STATUS_ALLOC_FAILED|cudaErrorMemoryAllocation'
      rank: cause
      blames_speaker: true
      example: 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB'

- code: torch.gpu-fault
  title: work on a GPU failed
  meaning: Most often the program used a wrong index or address. If it is always the same GPU, or the message names ECC or NVLink, the hardware may be broken.
  effect: That worker stops. The others lose their connection, or wait until a timeout.
  fixes:
    - do: Run again with this, so that the traceback shows the right line
      run: !export CUDA_LAUNCH_BLOCKING=1
    - do: Look for errors of the hardware
      run: ssh {host} 'dmesg | grep Xid'
  messages:
    - pattern: uncorrectable (?:ECC|NVLink) error|GPU has fallen off the bus
      rank: cause
      blames_speaker: true
      example: 'RuntimeError: CUDA error: uncorrectable ECC error encountered'
    - pattern: 'an illegal (?:memory access|instruction) was encountered|device-side assert triggered|unspecified launch failure|CUDA error: misaligned address'
      rank: symptom
      blames_speaker: true
      example: 'RuntimeError: CUDA error: device-side assert triggered'

- code: torch.worker-error
  title: a worker stopped with a Python error of its own
  meaning: This is the first error in the log that is not about waiting for another rank. It probably comes from the script or its data.
  effect: The other ranks then lose their connection, or wait until a timeout.
  fixes:
    - do: Read the traceback above that line. If only some ranks fail, compare the files and packages of their hosts
  messages:
    - pattern: '(?:^|[\s:\]])(?P<value>(?:[a-z_][\w.]*\.)?(?:[A-Z]\w*[a-zS]Error|\w*Exception))(?:: |$)'
      unless: '(?i)timed? ?out|connect|socket|nccl|gloo|c10d|rendezvous|Dist\w*Error|ChildFailed|Signal|Process(?:Exited|Raised)|CalledProcess|Broken ?pipe|Warning|raise |except |Import|frame #|Ray\w+Error'
      beside: torch[./](?:distributed|multiprocessing)|torchrun|init_process_group|DistributedDataParallel|ChildFailedError|ProcessGroup|c10d|Watchdog caught|deepspeed|gloo/
      rank: symptom
      blames_speaker: true
      fallback: true
      example: |-
        [rank3]: KeyError: 'label'
        ChildFailedError:

- code: torch.worker-failed
  title: a worker ended, and this log does not say why
  meaning: The launcher reports only how the worker ended. The worker's own error is higher up, or in the log of another host.
  effect: The launcher stops the other workers.
  fixes:
    - do: Explain the whole output of all hosts together
      run: cat {LOG_OF_EACH_HOST} | clustercheck explain -
    - do: Run again with this, so that a crash prints its place
      run: !export PYTHONFAULTHANDLER=1
  messages:
    - pattern: 'ChildFailedError|failed \(exitcode: -?\d+\)|exits with return code = -?\d+|ProcessExitedException'
      details: 'host : {host}'
      rank: consequence
      fallback: true
      example: |-
        torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
        host : gpu2
    - pattern: 'failed \(exitcode: -11\)|Signal 11 \(SIGSEGV\) received by PID|terminated with signal SIGSEGV'
      rank: symptom
      note: signal 11 is a crash in compiled code. Packages that were built for different versions often cause it
      example: 'failed (exitcode: -11) local_rank: 0 (pid: 7)'
    - pattern: 'worker died (?:unexpectedly|or was killed)|actor died unexpectedly|actor is dead because|has been marked dead because|local raylet died'
      rank: consequence
      or: [system.out-of-memory]
      fallback: true
      example: 'The actor died unexpectedly before finishing this task.'

- code: torch.stopped-by-signal
  title: torchrun was stopped from outside
  meaning: Signal 1 means that its terminal closed; `nohup` does not protect torchrun. Signal 15 comes from the scheduler or a person, often after another host has failed.
  effect: torchrun stops its workers.
  fixes:
    - do: Run it in tmux or in a batch job. For signal 15, read the logs of the other hosts
  messages:
    - pattern: '(?:got signal: 1|Received (?:1|Signals\.SIGHUP) death signal)\b'
      rank: symptom
      example: 'SignalException: Process 7 got signal: 1'
    - pattern: 'got signal: \d+|death signal, shutting down workers'
      rank: consequence
      or: [scheduler.cancelled]
      fallback: true
      example: 'SignalException: Process 7 got signal: 15'

- code: torch.ranks-disagree
  title: the ranks do not make the same calls
  meaning: Every rank must build the same model, and make the same collective calls in the same order and with the same sizes.
  effect: The job stops, or hangs until a timeout.
  fixes:
    - do: Run again with this, so that PyTorch names the call that differs
      run: !export TORCH_DISTRIBUTED_DEBUG=DETAIL
  messages:
    - pattern: Detected mismatch between collectives|Expected to have finished reduction in the prior iteration|appears not to match sizes of the same param
      rank: cause
      example: 'RuntimeError: Detected mismatch between collectives on ranks.'
    - pattern: DDP expects same model across all ranks|op\.preamble\.length <= op\.nbytes
      rank: symptom
      or: [iface.unreachable-address]
      example: 'RuntimeError: DDP expects same model across all ranks, but Rank 1 has 4 params'

- code: torch.collective-timeout
  title: ranks waited for a rank that never came
  meaning: One rank has died, is slow, or skipped the call; or the network loses the data. The rank that prints this is usually not the one at fault. If the very first call (SeqNum=1) times out, suspect the network.
  effect: The job stops after the timeout, which is often 10 or 30 minutes.
  fixes:
    - do: Find the rank that prints no timeout, and read its last lines
    - do: Run again with this, so that PyTorch names the late rank
      run: !export TORCH_DISTRIBUTED_DEBUG=DETAIL TORCH_NCCL_DESYNC_DEBUG=1
  messages:
    - pattern: Watchdog caught collective operation timeout|Timed out waiting \d+ms for (?:recv|send) operation|failed to pass monitoredBarrier|watchdog got stuck for|Heartbeat monitor timed out
      rank: consequence
      or: [iface.unreachable-address, fabric.dropped, torch.ranks-disagree]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: '[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)'
    - pattern: 'wait timeout after \d+ms|(?:Error|got error): Socket Timeout|waitForInput: [^\n]*timed out'
      rank: consequence
      or: [ports.dropped, torch.node-count]
      tell: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}
      example: 'DistStoreError: wait timeout after 30000ms, keys: /0'
    - pattern: 'were submitted to be reduced, gathered or broadcasted by subset of ranks|NCCL operations have failed or timed out'
      rank: consequence
      or: [iface.unreachable-address, fabric.dropped, torch.ranks-disagree]
      example: 'One or more tensors were submitted to be reduced, gathered or broadcasted by subset of ranks'

- code: torch.peer-gone
  title: another rank or host ended first
  meaning: The other end closed the connection. Most often it had failed for a reason of its own, which is in its log.
  effect: The remaining ranks stop too.
  fixes:
    - do: Explain the whole output of all hosts together
      run: cat {LOG_OF_EACH_HOST} | clustercheck explain -
  messages:
    - pattern: Connection (?:closed|reset) by (?:remote )?peer \[?(?P<value>[\w.-]+)(?:\]:|<)\d+|gloo/transport[^\n]*(?:Read error|Connection reset|Socket closed|Connection closed|writev)
      rank: consequence
      or: [iface.unreachable-address, system.out-of-memory]
      tell: grep -n -m 5 -E "Error|Killed|Signal|NCCL WARN" {LOG_OF_EACH_HOST}
      example: '[gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.7]:4021'
    - pattern: '[Ff]ailed to recv, got 0 bytes|(?:DistNetworkError|RuntimeError|got error|NCCL WARN[^\n]*): (?:Connection reset by peer|Broken pipe)|RendezvousClosedError|TCPStore server has shut down too early'
      without: Error waiting on exit barrier
      rank: consequence
      or: [ports.wrong-answerer, system.out-of-memory]
      tell: grep -n -m 5 -E "Error|Killed|Signal|NCCL WARN" {LOG_OF_EACH_HOST}
      example: 'DistNetworkError: Failed to recv, got 0 bytes.'
    # torchrun comes to this barrier only after all of its own workers have succeeded.
    - pattern: Error waiting on exit barrier
      rank: consequence
      says: the workers of one host had finished, and then its torchrun lost the other hosts
      fixes:
        - do: If your results are there, this did no harm. If they are not, a worker on another host has failed, so look in the output of that host
      example: 'Error waiting on exit barrier. Elapsed: 0.03 seconds'
    - pattern: ncclRemoteError|remote process exited or there was a network error
      rank: consequence
      or: [fabric.dropped, iface.unreachable-address]
      tell: NCCL_DEBUG=INFO {LAUNCH_LINE} 2>&1 | grep -E "NCCL WARN|NET/"
      example: 'ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.'

- code: torch.cannot-compile
  title: GPU code cannot be compiled as the job starts
  meaning: DeepSpeed and PyTorch's extensions compile some code on first use. That needs ninja, a C++ compiler, and the CUDA toolkit of the version that PyTorch was built with.
  effect: The workers stop before they train.
  fixes:
    - do: See PyTorch's CUDA version. Then load that toolkit in the script, and set CUDA_HOME
      run: python -c 'import torch; print(torch.version.cuda)'
  messages:
    - pattern: 'CUDA_HOME (?:does not exist|environment variable is not set)|unable to compile CUDA op|Installed CUDA version \S+ does not match|DeepSpeed ops were compiled and installed|Unable to JIT load the|Ninja is required to load|Error building extension'
      rank: cause
      or: [python.import-fails]
      example: 'MissingCUDAException: CUDA_HOME does not exist, unable to compile CUDA op(s)'

- code: torch.ray-fails
  title: Ray cannot start, or cannot reach its head node
  meaning: The head is not running at that address, its port is closed, or the nodes have different versions of Ray or Python.
  effect: The job waits, and then stops.
  fixes:
    - do: See which nodes Ray has, and under which addresses
      run: ray status --verbose
    - do: Start the head first, and give every node the same address for it
  messages:
    - pattern: 'Could not find any running Ray instance|(?:Failed|Unable) to connect to GCS|current node (?:timed out during startup|has not been updated)|while waiting for node to startup|Failed to start GCS|Ray is trying to start at|Version mismatch: The cluster was started|raylet\S* [^\n]*(?:Could not connect to socket|Unable to register worker|Failed to register worker)'
      rank: symptom
      or: [ports.dropped]
      example: 'ConnectionError: Could not find any running Ray instance.'
    - pattern: 'No available node types can fulfill|cannot be scheduled right now|Waiting for creating a placement group'
      rank: symptom
      or: [iface.unreachable-address]
      says: Ray has no node with what the job asks for
      note: 'a request that starts with `node:` must give the address under which Ray knows that node'
      fixes:
        - do: See which nodes, addresses and GPUs Ray has
          run: ray status --verbose
      example: 'Error: No available node types can fulfill resource request {''GPU'': 8.0}.'

- code: torch.other-error
  title: CUDA or the GPU libraries report an error, and the cause is not known
  meaning: This is the first error in the log. It comes from the GPU, its driver or its libraries.
  effect: The job stops.
  fixes:
    - do: On that host, see that the GPUs answer
      run: nvidia-smi
    - do: Check the hosts with your launch line
      run: !preflight clustercheck -- {LAUNCH_LINE}
  messages:
    - pattern: '[^\n]*(?:CUDA [Ee]rror|[Cc]uda(?: runtime)? (?:error|failure)|cudaError[A-Z]|CUDA_ERROR_|hipError[A-Z]|HIP error|CUDNN_STATUS_|CUBLAS_STATUS_|Memory access fault by GPU)[^\n]*'
      unless: '(?i)warn|cuInit|might be asynchronously'
      rank: fatal
      fallback: true
      example: 'CUDA error 3 in file device.cpp line 16: initialization error'

- code: torch.unchecked
  title: where PyTorch's hosts meet could not be checked
  meaning: The hosts were not given, the endpoint is known only when the script runs, or the rendezvous uses a server such as etcd.
  effect: The hosts may fail to find each other.
  fixes:
    - do: Give the hosts and the whole line
      run: !preflight clustercheck hosts.txt -- {TORCHRUN_LINE}

# What the sample configuration of LBNL Node Health Check asks of a node, as YAML checks.
# Save it in /etc/clustercheck/checks. The first six are the ones that the sample has switched on.
# The others hold example values, and apply only to nodes with the feature `example` in Slurm.
# To use one, put in your own values, and change or remove its `feature`.

- id: nhc.some-memory
  title: Some memory or swap is free
  run: awk '/^(MemFree|SwapFree):/ { free += $2 } END { print free, "kB" }' /proc/meminfo
  expect: { at_least: 1MiB }
  severity: error

- id: nhc.root-writable
  title: The root file system is mounted for writing
  mount: /
  expect: { matches: ' rw(,|$)' }
  severity: error

- id: nhc.temporary-folders
  title: /tmp and /var/tmp are sticky and open to all
  run: stat -L -c '%n %F %a' /tmp /var/tmp
  expect: { equals: /tmp directory 1777 /var/tmp directory 1777 }
  severity: error

- id: nhc.accounts
  title: The lists of users and groups are not empty
  run: grep -q . /etc/passwd && grep -q . /etc/group
  severity: error

- id: nhc.null-and-zero
  title: /dev/null and /dev/zero are the devices that they should be
  run: stat -c '%t:%T %a %U' /dev/null /dev/zero
  expect: { equals: 1:3 666 root 1:5 666 root }
  severity: error

- id: nhc.sshd
  title: sshd runs
  process: sshd
  severity: error

# Hardware. The shipped `system.slurm-hardware` already compares CPUs, memory and GPUs with slurm.conf.
- { id: nhc.sockets, title: It has two sockets, feature: example, run: lscpu, key: Socket(s), expect: { equals: 2 } }
- { id: nhc.cores, title: A socket has six cores, feature: example, run: lscpu, key: Core(s) per socket, expect: { equals: 6 } }
- { id: nhc.threads, title: It has 24 threads, feature: example, fact: cpus, expect: { equals: 24 } }
- { id: nhc.memory, title: It has 32 GiB, feature: example, file: /proc/meminfo, key: MemTotal, expect: { at_least: 30GiB, at_most: 34GiB } }
- { id: nhc.swap, title: It has 8 GiB of swap, feature: example, file: /proc/meminfo, key: SwapTotal, expect: { at_least: 7.7GiB } }
- { id: nhc.memory-free, title: Some memory is free, feature: example, file: /proc/meminfo, key: MemFree, expect: { at_least: 1MiB } }
- { id: nhc.swap-free, title: Some swap is free, feature: example, file: /proc/meminfo, key: SwapFree, expect: { at_least: 1MiB } }
- { id: nhc.infiniband, title: An InfiniBand port is active at 40 Gb/s, feature: example, fact: fabric-rates, expect: { at_least: 40Gb/s, any: true } }
- { id: nhc.ethernet, title: eth1 is up, feature: example, file: /sys/class/net/eth1/operstate, expect: { equals: up } }
- { id: nhc.address, title: eth3 has its address, feature: example, run: ip -brief address show eth3, expect: { matches: 'UP .*10\.0\.0\.1/24' } }
- { id: nhc.bios, title: The BIOS is up to date, feature: example, file: /sys/class/dmi/id/bios_version, expect: { at_least: 2.0.1 } }
- { id: nhc.memory-speed, title: Every memory module runs at full speed, feature: example, run: dmidecode -t 17, extract: '^\s*Speed: (\d+)', expect: { at_least: 1866 } }
- { id: nhc.memory-errors, title: The memory has had no uncorrected error, feature: example, file: /sys/devices/system/edac/mc/mc*/ue_count, expect: { at_most: 0 } }

# File systems and files.
- { id: nhc.tmp-in-memory, title: /tmp is a tmpfs, feature: example, mount: /tmp, expect: { contains: ' tmpfs rw' } }
- { id: nhc.terminals, title: /dev/pts is mounted, feature: example, mount: /dev/pts, expect: { contains: ' devpts rw' } }
- { id: nhc.root-space, title: / has room, feature: example, space: /, expect: { at_least: 3% } }
- { id: nhc.root-inodes, title: / has free inodes, feature: example, inodes: /, expect: { at_least: 1024 } }
- { id: nhc.home, title: /home comes from its server by NFS 3, feature: example, mount: /home, expect: { matches: '^server:/home nfs .*\bvers=3\b' } }
- { id: nhc.recent-log, title: The log was written in the last two hours, feature: example, run: find /var/log/messages -mmin -120, expect: { contains: messages } }
- { id: nhc.system-accounts, title: root and sshd have accounts, feature: example, file: /etc/passwd, expect: { matches: '(?s)^root:x:0:0:.*^sshd:' } }

# Processes. The shipped `system.leftovers` already names users who have no job on the node.
- { id: nhc.cron, title: cron runs, feature: example, process: cron* }
- { id: nhc.nfs-locks, title: NFS can lock files, feature: example, process: rpc.statd }
- { id: nhc.audit, title: auditd runs as root, feature: example, run: pgrep -x -u root auditd }
- { id: nhc.syslog, title: rsyslogd runs, feature: example, process: rsyslogd }
- { id: nhc.no-logins, title: Only root is logged in by ssh, feature: example, run: 'ps -C sshd,sshd-session -o user= | sed /^root$/d', expect: { lacks: . } }
- { id: nhc.load, title: The load is at most twice the cores, feature: example, file: /proc/loadavg, expect: { at_most: 24 } }
- { id: nhc.no-selinux, title: SELinux is off, feature: example, file: /sys/fs/selinux/enforce, expect: { present: false } }

# What takes the place of each part of NHC.
#
# a host mask
#     Use hosts, partition, feature. Not offered: regular expressions.
# check_cmd_status, check_cmd_output
#     Use run. Not offered: more than one matches and one lacks in a check.
# check_cmd_dmesg
#     Use run: dmesg with lacks. Output over 64 KiB must be cut down in the command.
# check_file_contents
#     Use file.
# check_file_test, check_file_stat
#     Use file for existence, or run: test … or run: stat …. Not offered: keys for owner, mode or age.
# check_fs_mount, _rw, _ro
#     Use mount. The preflight's paths proves sharing. Not offered: mounting it again.
# check_fs_free, _ifree
#     Use space, inodes.
# check_fs_size, _used, _inodes, _iused
#     Use a percentage free, or run: df …. Not offered: keys for totals.
# check_hw_cpuinfo, check_hw_physmem
#     Use system.slurm-hardware, or run: lscpu with key.
# check_hw_swap, _mem, and the _free checks
#     Use file: /proc/meminfo with key, or run: awk … for a sum.
# check_hw_ib, check_hw_eth
#     Use fact: fabric-rates, or file: /sys/class/net/….
# check_hw_gm, check_hw_mcelog, check_dmi_*
#     Use run or file. Not offered: Myrinet, mcelog's thresholds, and a parser of DMI tables.
# check_net_socket
#     Use port. Not offered: UDP and Unix sockets, owners, starting a service.
# check_net_ping
#     Use the preflight's ports and pingpong, or run: ping ….
# check_nv_healthmon, check_nvsmi_healthmon
#     Use system.gpu-*. Not offered: diagnostics that put load on a GPU.
# check_ps_daemon, _service, _blacklist
#     Use process, or run: pgrep … for an owner. Not offered: starting, restarting or killing.
# check_ps_cpu, _loadavg, _kswapd
#     Use system.busy-processes, system.memory-pressure, or file: /proc/loadavg. Not offered: bounds for one process.
# check_ps_unauth_users
#     Use system.leftovers. Not offered: killing them, and a list of allowed users.
# check_ps_mem, _physmem, _time, _userproc_lineage
#     Nothing takes their place.
# check_moab_*
#     Nothing takes their place.
# marking a node offline
#     Use --drain. Not offered: any scheduler but Slurm, and NHC's detached mode.

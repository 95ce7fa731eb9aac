# docs/explain.md describes the keys.

- code: security.selinux-execmod
  title: SELinux forbids a change to code in memory
  meaning: Open MPI with UCX writes into the C library's code, to see memory being freed. A policy that denies `execmem` or `execmod` stops that.
  effect: The ranks crash in MPI_Init.
  fixes:
    - do: Do without those hooks
      run: !export OMPI_MCA_memory=^patcher
    - do: Find the booleans that allow it under this policy
      run: getsebool -a | grep -E 'execmem|execmod'
  messages:
    - pattern: 'MemHook: mprotect failed'
      rank: cause
      details: '\[{host}:\d+\] \*\*\* Process received signal'
      example: |-
        MemHook: mprotect failed: Permission denied
        [gpu2:7] *** Process received signal ***
    - pattern: cannot restore segment prot after reloc
      rank: cause
      example: './a: error while loading shared libraries: libx.so: cannot restore segment prot after reloc: Permission denied'
    - pattern: 'Failed to change page protection: Permission denied'
      rank: warning
      example: 'UCX ERROR Failed to change page protection: Permission denied'

- code: security.fapolicyd
  title: fapolicyd does not trust a program
  meaning: fapolicyd lets only trusted files run, and by default those are the ones that came in a package.
  effect: The program fails to start, with "Operation not permitted".
  fixes:
    - do: Trust the file, on each host
      run: fapolicyd-cli --file add {PROGRAM} && fapolicyd-cli --update
      root: true
  messages:
    - pattern: '(?:execvp error on file \S+ \(|execve\(\): \S+ |cannot open shared object file: )Operation not permitted'
      rank: symptom
      or: [paths.denied]
      example: execvp error on file ./solver (Operation not permitted)

- code: security.firewall
  title: a firewall is active
  meaning: A firewall runs on the host. That matters only where a connection was seen to fail.
  effect: If it filters traffic among the hosts, daemons and ranks cannot connect.
  fixes:
    - do: With firewalld, trust the cluster's own subnet
      run: firewall-cmd --zone=trusted --add-source={SUBNET} && firewall-cmd --permanent --zone=trusted --add-source={SUBNET}
      root: true
    - do: With ufw, likewise
      run: ufw allow from {SUBNET}
      root: true

- code: security.selinux-home
  title: SELinux keeps sshd out of NFS home directories
  meaning: In enforcing mode, sshd may read authorized_keys on NFS only if the boolean `use_nfs_home_dirs` is on.
  effect: Key logins fail, although the key and its permissions are right.
  fixes:
    - do: Allow it
      run: setsebool -P use_nfs_home_dirs 1
      root: true
  messages:
    - pattern: 'avc: +denied [^\n]*comm="sshd[^\n]*:nfs_t'
      rank: cause
      example: 'avc: denied { read } for pid=9 comm="sshd" name="authorized_keys" tcontext=system_u:object_r:nfs_t:s0'

- code: security.selinux-label
  title: a file has an SELinux label that denies access
  meaning: Files that were moved or restored keep their old label. sshd may not read a ~/.ssh that is not labelled `ssh_home_t`.
  effect: Key logins fail, although the key and its permissions are right.
  fixes:
    - do: Restore the labels on that host
      run: /sbin/restorecon -R ~/.ssh
  messages:
    - pattern: 'avc: +denied [^\n]*comm="sshd'
      rank: symptom
      example: 'avc: denied { read } for pid=9 comm="sshd" name="authorized_keys" tcontext=unconfined_u:object_r:default_t:s0'

- code: security.ptrace
  title: ranks may not read each other's memory
  meaning: Single-copy transfers between ranks on one host need the permission to trace, which containers and Yama withhold.
  effect: Large messages within a host fail.
  fixes:
    - do: Use ordinary shared memory (Open MPI 4 and 5, UCX)
      run: !export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma UCX_TLS=^cma
  messages:
    - pattern: Read -1, expected \d+, errno = 1\b
      rank: symptom
      blames_speaker: true
      example: '[gpu1:00031] Read -1, expected 40000, errno = 1'
    - pattern: process_vm_(?:readv|writev)[^\n]*Operation not permitted
      rank: cause
      blames_speaker: true
      example: 'cma_ep.c:81 process_vm_readv(pid=31) returned -1: Operation not permitted'
    - pattern: 'open\(file_name=/proc/\d+/fd/\d+[^\n]*failed: Permission denied'
      rank: symptom
      or: [container.isolated]
      note: ranks in separate user namespaces need UCX_POSIX_USE_PROC_LINK=n
      example: 'UCX ERROR open(file_name=/proc/7/fd/21 flags=0x0) failed: Permission denied'
    - pattern: Cannot read from remote process
      rank: cause
      or: [container.isolated]
      note: under Intel MPI, set I_MPI_SHM_LMT=shm
      example: 'dcp_recv(165): Internal MPI error! Cannot read from remote process'

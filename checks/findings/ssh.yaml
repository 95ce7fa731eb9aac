# docs/explain.md describes the keys.

- code: ssh.no-client
  title: there is no ssh client
  meaning: Outside a scheduler, launchers start their daemons with `ssh`. Containers often lack it.
  effect: No remote daemon can start.
  fixes:
    - do: Install the OpenSSH client, or run inside a scheduler's allocation
  messages:
    - pattern: '_agent" was set to a path that could not be found'
      rank: cause
      example: |-
        The value of the MCA parameter "plm_rsh_agent" was set to a path
        that could not be found:
    - pattern: No available launching agents were found
      rank: cause
      example: No available launching agents were found.
    - pattern: execvp error on file (?:\S*/)?[sr]sh \(No such file or directory\)
      rank: cause
      example: '[mpiexec@head] HYDU_create_process (launch.c:74): execvp error on file /usr/bin/ssh (No such file or directory)'
    - pattern: 'launcher ''{value}'' not installed'
      rank: cause
      says: the program with which DeepSpeed reaches the other hosts is not installed
      fixes:
        - do: Install it, or choose another with `--launcher`
      example: 'RuntimeError: launcher ''pdsh'' not installed.'

- code: ssh.no-route
  title: a host cannot be reached
  meaning: The host is off or unplugged, its name gives an old address, or a firewall rejects ssh.
  effect: Its daemon never starts, and the launch stops or hangs.
  fixes:
    - do: See whether it answers
      run: ssh -o BatchMode=yes {host} true
    - do: Write a list of the hosts that work
      run: !preflight clustercheck hosts.txt --write-hostfile working.txt
  messages:
    - pattern: 'connect to host {host} port \d+: (?:No route to host|Network is unreachable|Host is down)'
      rank: cause
      or: [dns.disagree]
      example: 'ssh: connect to host gpu3 port 22: No route to host'

- code: ssh.refused
  title: a host refuses connections to its ssh port
  meaning: The machine is up, but sshd is stopped or listens on another port.
  effect: Its daemon never starts, and the launch stops or hangs.
  fixes:
    - do: If sshd uses another port, set `Port` for this host in ~/.ssh/config
    - do: Start sshd (the unit is `ssh` on Debian and Ubuntu)
      run: systemctl start sshd
      root: true
  messages:
    - pattern: 'connect to host {host} port \d+: (?:Connection refused|Cannot assign requested address)'
      rank: cause
      example: 'ssh: connect to host gpu3 port 22: Connection refused'

- code: ssh.timeout
  title: a host does not answer ssh
  meaning: The host is off or overloaded, or a firewall or cloud security group drops the packets.
  effect: The launch hangs for minutes, then stops.
  fixes:
    - do: See whether it answers
      run: ssh -o BatchMode=yes -o ConnectTimeout=10 {host} true
    - do: Write a list of the hosts that work
      run: !preflight clustercheck hosts.txt --write-hostfile working.txt
  messages:
    - pattern: 'connect to host {host} port \d+: (?:Connection|Operation) timed out'
      rank: cause
      or: [dns.disagree]
      example: 'ssh: connect to host gpu3 port 22: Connection timed out'
    - pattern: timed out during banner exchange
      rank: cause
      example: Connection timed out during banner exchange

- code: ssh.host-key-unknown
  title: a host's key is not yet known
  meaning: ssh wants you to confirm the key of a host that it has not met under this name. A launcher cannot answer that question.
  effect: The login fails, or waits for an answer for ever.
  fixes:
    - do: Log in once, and accept the key if its fingerprint is right
      run: ssh {host} true
  messages:
    - pattern: Host key verification failed
      rank: symptom
      or: [ssh.between-nodes]
      example: Host key verification failed.
    - pattern: host key is known for {host} and you have requested strict
      rank: cause
      example: No ED25519 host key is known for gpu3 and you have requested strict checking.
    - pattern: The authenticity of host '\[?{host}
      rank: symptom
      example: The authenticity of host 'gpu3 (192.0.2.3)' can't be established.

- code: ssh.host-key-changed
  title: a host's key has changed
  meaning: The host was reinstalled, its name now leads to another machine, or someone is intercepting the connection.
  effect: ssh refuses to log in.
  fixes:
    - do: Once the administrator has confirmed the new fingerprint, forget the old key and log in again
      run: ssh-keygen -R {host}
  messages:
    - pattern: ost key for \[?{host}\S* has changed
      rank: cause
      example: Host key for gpu3 has changed and you have requested strict checking.
    - pattern: REMOTE HOST IDENTIFICATION HAS CHANGED
      rank: warning
      example: '@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @'

- code: ssh.key-refused
  title: a host does not accept your ssh key
  meaning: The key is not in ~/.ssh/authorized_keys there, the home directory is not mounted, or sshd ignores the file because others can write to it or to a directory above it.
  effect: The login fails, so the host's daemon never starts.
  fixes:
    - do: Authorise your key
      run: ssh-copy-id {host}
    - do: If it is already authorised, close the permissions on that host
      run: chmod go-w ~ ~/.ssh ~/.ssh/authorized_keys
  messages:
    - pattern: '(?:@{host}: )?Permission denied \((?:publickey|password|gssapi|keyboard|hostbased)'
      rank: cause
      example: 'ada@gpu2: Permission denied (publickey,password).'
    - pattern: Too many authentication failures
      rank: cause
      example: 'Received disconnect from 192.0.2.3 port 22:2: Too many authentication failures'
    - pattern: UNPROTECTED PRIVATE KEY FILE
      rank: cause
      note: 'ssh ignores a private key that others can read: `chmod 600` it'
      example: '@ WARNING: UNPROTECTED PRIVATE KEY FILE! @'
    - pattern: Permission denied, please try again
      rank: symptom
      example: Permission denied, please try again.
    - pattern: 'No authentication methods available|not a valid \w+ private key file|paramiko\S*AuthenticationException'
      rank: symptom
      says: the launcher's own ssh client, in Python, has no key that it can use
      fixes:
        - do: See that a plain login works without a password. If it does, give the launcher that key
          run: ssh {host} true
      example: 'SSHException: No authentication methods available'

- code: ssh.password-wanted
  title: a login asks for a password or passphrase
  meaning: A launcher logs in to many hosts at once, with nobody to type.
  effect: The launch waits at a prompt, or fails.
  fixes:
    - do: Authorise your key
      run: ssh-copy-id {host}
    - do: If the key has a passphrase, load it into an agent
      run: !load-key
  messages:
    - pattern: '@{host}''s password:'
      rank: symptom
      example: 'ada@gpu2''s password:'
    - pattern: Enter passphrase for key
      rank: symptom
      example: 'Enter passphrase for key ''/home/ada/.ssh/id_ed25519'':'
    - pattern: 'ssh_askpass: exec'
      rank: symptom
      or: [ssh.host-key-unknown]
      example: 'ssh_askpass: exec(/usr/bin/ssh-askpass): No such file or directory'

- code: ssh.account-refused
  title: a host does not let your account in
  meaning: 'The key may be fine, but a policy refuses the session: no job of yours runs there, the account has expired, or logins are closed.'
  effect: The login fails, so the host's daemon never starts.
  fixes:
    - do: On a cluster with a scheduler, launch from inside an allocation; otherwise ask the administrator about your account there
  messages:
    - pattern: 'Access denied(?: by pam_slurm_adopt|: user \S+ \S+ has no active jobs)'
      rank: cause
      example: 'Access denied by pam_slurm_adopt: you have no active jobs on this node'
    - pattern: This account is currently not available
      rank: cause
      example: This account is currently not available.
    - pattern: Your (?:account|password) has expired
      rank: cause
      example: Your account has expired; please contact your system administrator.
    - pattern: Unprivileged users are not permitted to log in
      rank: cause
      example: System is booting up. Unprivileged users are not permitted to log in yet.
    - pattern: There were too many logins for
      rank: cause
      example: There were too many logins for 'ada'.
    - pattern: This service allows sftp connections only
      rank: cause
      example: This service allows sftp connections only.

- code: ssh.closed
  title: a host closes the ssh connection
  meaning: sshd hung up before the command ran. It does so when too many logins arrive at once (MaxStartups), or when an access rule refuses the caller.
  effect: The host's daemon never starts; it may work on the next try.
  fixes:
    - do: See how far the login gets
      run: ssh -v -o BatchMode=yes {host} true
  messages:
    - pattern: '_exchange_identification: '
      rank: cause
      example: 'kex_exchange_identification: read: Connection reset by peer'
    - pattern: Connection (?:closed|reset) by {host} port \d+
      rank: symptom
      or: [ssh.account-refused]
      example: Connection closed by 192.0.2.3 port 22
    - pattern: Connection to {host} closed by remote host
      rank: symptom
      example: Connection to gpu3 closed by remote host.
    - pattern: ': (?:send disconnect|Connection to \S+ port \d+): Broken pipe'
      rank: symptom
      example: 'client_loop: send disconnect: Broken pipe'

- code: ssh.login-failed
  title: ssh could not log in to a host
  meaning: 'ssh failed, for a reason of its own configuration or one that the launcher hides: Intel MPI runs `ssh -q`.'
  effect: The host's daemon never starts.
  fixes:
    - do: See the reason
      run: ssh -o BatchMode=yes {host} true
    - do: Try every login at once
      run: !preflight clustercheck hosts.txt
  messages:
    - pattern: Unable to run bstrap_proxy on {host} \(pid \d+, exit code 65280\)
      rank: symptom
      or: [dns.unresolvable]
      lends_host: true
      note: exit code 65280 is status 255, which is how ssh itself fails; the list of possible reasons below it is always the same
      example: '[mpiexec@head] Error: Unable to run bstrap_proxy on gpu2 (pid 35, exit code 65280)'
    - pattern: Unable to negotiate with {host} port
      rank: cause
      example: 'Unable to negotiate with 192.0.2.3 port 22: no matching host key type found.'
    - pattern: OpenSSL version mismatch
      rank: cause
      note: LD_LIBRARY_PATH gives ssh another OpenSSL than its own, as conda environments can
      example: OpenSSL version mismatch. Built against 30000020, you have 30200010
    - pattern: daemon (?:\(pid \d+\) )?died unexpectedly with status 255
      rank: consequence
      example: A daemon (pid 411) died unexpectedly with status 255 while attempting
    - pattern: 'host={host} was not reachable via ssh|Command ''[^\n]{0,4}ssh [^\n]*returned non-zero exit status 255|SSH was not successful for host'
      rank: cause
      example: 'RuntimeError: Using hostfile at /job/hostfile but host=gpu1 was not reachable via ssh.'
    - pattern: 'pdsh@\S+ {host}: (?:ssh exited with exit code 255|connect: |rcmd: )'
      rank: consequence
      example: 'pdsh@gpu1: gpu2: ssh exited with exit code 255'

- code: ssh.startup-hangs
  title: a login succeeds, but its command never starts
  meaning: A shell start-up file waits for input, starts another shell, or touches a file system that hangs.
  effect: The launch hangs without a message.
  fixes:
    - do: Make ~/.bashrc return at once in a non-interactive shell, then try
      run: timeout 10 ssh {host} true

- code: ssh.startup-fails
  title: a login succeeds, but the shell fails before the command
  meaning: A shell start-up file exits, has an error or leaves `set -u` on, or the remote shell is not the kind that the launcher wrote its command for.
  effect: The host's daemon never starts.
  fixes:
    - do: See what the shell prints
      run: ssh {host} true
  messages:
    - pattern: 'export: Command not found'
      rank: symptom
      note: the launcher wrote a command for sh, and the remote shell is csh
      example: 'export: Command not found.'
    - pattern: 'bash: (?:line 1: )?(?:DY)?LD_LIBRARY_PATH: unbound variable'
      rank: cause
      note: a start-up file has `set -u`, and the launcher's command uses a variable that is not set
      example: 'bash: line 1: LD_LIBRARY_PATH: unbound variable'
    - pattern: Illegal variable name\.
      rank: symptom
      example: Illegal variable name.
    - pattern: could not determine the type of remote shell
      rank: cause
      example: |-
        has been given a prefix to use, but could not determine
        the type of remote shell being used
    - pattern: shell request failed on channel
      rank: cause
      or: [system.process-limit]
      example: shell request failed on channel 0
    - pattern: exec request failed on channel
      rank: cause
      or: [system.process-limit]
      example: exec request failed on channel 0

- code: ssh.agent-cannot-run
  title: clustercheck's agent cannot run on a host
  meaning: 'The login works, but the copy of clustercheck that examines the host could not be stored or started there: no directory is both writable and executable, or the processor is of another kind.'
  effect: The host was not examined. This says nothing about MPI.
  fixes:
    - do: Put clustercheck in a directory that every host shares, and run it from there

- code: ssh.agent-lost
  title: clustercheck's agent stopped answering
  meaning: The connection broke, or the agent was killed, in the middle of the checks.
  effect: The host was only partly examined.
  fixes:
    - do: Run the checks again, and if it recurs look at the host's load and memory
      run: ssh {host} 'uptime; free -m'

- code: ssh.between-nodes
  title: one compute host cannot log in to another
  meaning: 'In a large job, daemons start further daemons: above 64 hosts in Open MPI, and above 16 in Intel MPI. Those logins need your key and the host keys on the compute hosts too.'
  effect: Small jobs run, and large ones stop while they start.
  fixes:
    - do: Print the settings that make the launch host do every login
      run: clustercheck env hosts.txt
  messages:
    - pattern: '\[bstrap:[\d:]+@{peer}\] Error: Unable to run bstrap_proxy on {host} \(pid \d+, exit code 65280\)'
      rank: cause
      or: [dns.peer-unresolvable]
      note: the failed login was made by a compute host, not by mpiexec
      example: '[bstrap:0:6@gpu7] Error: Unable to run bstrap_proxy on gpu8 (pid 26, exit code 65280)'

- code: ssh.not-tried
  title: a login was not tried
  meaning: The run reached its time limit before this host's turn, or the hosts were reached in another way than the launcher will use.
  effect: A fault in that login would go unseen.
  fixes:
    - do: Try it
      run: ssh -o BatchMode=yes {host} true

- code: ssh.bad-configuration
  title: ssh rejects its own configuration
  meaning: ssh stops before it connects if `~/.ssh/config` has a line that it does not know, or if others can write to the file.
  effect: No login works, so no daemon starts.
  fixes:
    - do: Let no one else write to it, and correct the line that ssh names
      run: chmod go-w ~/.ssh/config
  messages:
    - pattern: Bad owner or permissions on {value}
      rank: cause
      example: Bad owner or permissions on /home/ada/.ssh/config
    - pattern: 'Bad configuration option: {value}'
      rank: cause
      example: '/home/ada/.ssh/config: line 3: Bad configuration option: usekeychain'

- code: ssh.jump-host
  title: a jump host does not let your logins through
  meaning: Your ssh configuration reaches the hosts through another one, by `ProxyJump` or `ProxyCommand`, and that one fails. The hosts behind it may be fine.
  effect: No daemon starts on the hosts behind it. Each of them adds a failed login there, which can get you banned.
  fixes:
    - do: See where one login stops
      run: ssh -v -o BatchMode=yes {host} true
  messages:
    - pattern: 'channel \d+: open failed: administratively prohibited'
      rank: cause
      note: the jump host's sshd does not allow forwarding to this host
      example: 'channel 0: open failed: administratively prohibited: open failed'

- code: ssh.penalised
  title: sshd refuses logins from this machine for now
  meaning: Since OpenSSH 9.8, sshd refuses an address for a while after failed logins from it (`PerSourcePenalties`). It answers in the same way while too many logins arrive at once (`MaxStartups`).
  effect: Even a correct login fails, for up to ten minutes by default.
  fixes:
    - do: Stop any script whose logins keep failing, wait ten minutes, and try again
  messages:
    - pattern: 'banner line \d+: Not allowed at this time'
      rank: cause
      example: 'kex_exchange_identification: banner line 0: Not allowed at this time'

- code: ssh.option-stops-job
  title: an ssh option stops the launcher's logins
  meaning: Some options suit one login by hand, but not a launcher. With `ExitOnForwardFailure yes`, only one login can have the port of a `LocalForward`. `SessionType none` runs no command, and a `ControlPath` needs a directory that exists.
  effect: Some daemons never start, and the launch stops or hangs.
  fixes:
    - do: In ~/.ssh/config, keep the option for a `Host` alias that you use only by hand
  messages:
    - pattern: Could not request local forwarding
      rank: warning
      note: this ends the login only under `ExitOnForwardFailure yes`
      example: Could not request local forwarding.
    - pattern: 'unix_listener: (?:cannot bind to path|.*too long for Unix domain socket)'
      rank: cause
      example: 'unix_listener: cannot bind to path /home/ada/.ssh/sockets/gpu2.Xq3: No such file or directory'

- code: ssh.startup-reads-input
  title: a start-up file waits for input
  meaning: A command in a file such as ~/.bashrc reads the login's input, for example to ask a question.
  effect: MPICH and Intel MPI hang without a message. Open MPI gives its logins no input, so its job may run, but clustercheck cannot examine the host.
  fixes:
    - do: Give that command `</dev/null`, until this prints ok
      run: echo ok | ssh {host} cat

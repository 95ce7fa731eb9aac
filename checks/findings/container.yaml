# Apptainer and Singularity.

- code: container.not-started
  title: the container does not start
  meaning: The runtime stops on that host. The image may be damaged, a path that is bound into it may be missing, or the host may not allow containers.
  effect: The ranks there never start.
  fixes:
    - do: Start the container by hand on that host
      run: apptainer exec {IMAGE} true
  messages:
    - pattern: 'FATAL: +(?:container creation failed|.*could not open image)'
      rank: cause
      example: "FATAL:   container creation failed: mount hook function failure: mount /data->/data error: while mounting /data: mount source /data doesn't exist"
    - pattern: 'failed to (?:find|attach) loop device|no loop devices available|squashfuse\w* exited|pyxis: (?:couldn''t start container|container start failed)|OCI runtime create failed|nvidia-container-cli: \w+ error'
      rank: cause
      example: 'FATAL:   failed to find loop device: no loop devices available'
    - pattern: 'FATAL: +\w'
      beside: (?i)apptainer|singularity|\.sif\b
      rank: symptom
      fallback: true
      example: |-
        FATAL:   while applying cgroups config: no access
        apptainer exited
    - pattern: 'unrecognized option ''--container-'
      rank: cause
      says: this Slurm does not have pyxis, the plug-in that starts containers
      fixes:
        - do: Ask your administrator which container runtime the site has. Most have `apptainer exec`
      example: 'srun: unrecognized option ''--container-image'''

- code: container.bad-image
  title: the image cannot be fetched or read
  meaning: The file is missing, damaged or for another processor, or the registry refuses it. Many ranks that pull one image at the same time can damage the cache.
  effect: The ranks never start.
  fixes:
    - do: Pull it once, to a directory that all hosts share, and run that file
      run: apptainer pull {FILE} {ADDRESS}
  messages:
    - pattern: 'image''s architecture \S+ could not run|image format not recognized|bad superblock for squashfs|FATAL: [^\n]*(?:Unable to handle \S+ uri|[Ww]hile making image from oci|[Ww]hile pulling|SIF image \S+ is corrupted)|pyxis: failed to import docker image'
      rank: cause
      example: 'FATAL:   Unable to handle docker://solver uri: manifest unknown'

- code: container.not-allowed
  title: the container lacks a right that it needs
  meaning: Without root, a container needs user namespaces and FUSE, or a setuid installation. Inside Docker or Kubernetes, it may lack a capability.
  effect: The container, or a service in it, does not start.
  fixes:
    - do: See whether the host gives you a user namespace
      run: ssh {host} unshare --user true
    - do: Otherwise, ask the administrator for the right that the message names
  messages:
    - pattern: '[Ff]ailed to create (?:\w+ )?namespace|may need to enable user namespaces|user namespaces may not be enabled|User namespace required but not allowed|Could not write info to setgroups|No setuid installation found|starter-suid doesn.t have setuid|fuse: (?:device not found|failed to open /dev/fuse)|[Ff]ailed to set (?:mount propagation|effective UID)|no mapping entry found in /etc/subuid'
      rank: cause
      example: 'ERROR  : Failed to create user namespace: user namespace disabled'
    - pattern: 'chroot\("[^"\n]*"\): Operation not permitted'
      rank: cause
      or: [ssh.closed]
      note: sshd needs the capability SYS_CHROOT
      example: 'chroot("/var/empty"): Operation not permitted'

- code: container.host-libraries
  title: the host's libraries do not fit the container
  meaning: '`--nv`, `--rocm` and `--bind` put libraries of the host into the container. They may need a newer C library than the image has.'
  effect: The program does not load.
  fixes:
    - do: Build the image on a system that is at least as new as the host
  messages:
    - pattern: version .GLIBC[\w.]+' not found \(required by /\.singularity\.d/libs
      rank: cause
      or: [paths.library-missing]
      example: 'libc.so.6: version `GLIBC_2.34'' not found (required by /.singularity.d/libs/libGLX.so.0)'

- code: container.program-missing
  title: the container lacks the program
  meaning: A container sees its own files, your home and working directories, and what is bound into it. It has its own PATH.
  effect: The ranks stop at once.
  fixes:
    - do: Give the path that the program has inside, or bind its directory with `--bind`
  messages:
    - pattern: '{value}: executable file not found in \$PATH|FATAL: stat \S+: no such file|/\.singularity\.d/\S+: [^\n]*not found'
      unless: GLIBC
      rank: cause
      or: [paths.missing]
      example: 'FATAL:   "solver": executable file not found in $PATH'

- code: container.isolated
  title: the container cuts the ranks off from their launcher
  meaning: A rank finds its launcher through environment variables, which `--cleanenv`, `--containall` and `--compat` drop. Under the mpirun of Open MPI 5 it also needs the host's temporary directory, which `--contain` hides.
  effect: MPI_Init fails, or each rank runs alone as rank 0 of 1.
  fixes:
    - do: Remove that option

- code: container.unchecked
  title: the inside of a container was not checked
  meaning: Only Apptainer and Singularity are looked into, and only for an image that is a file or a directory. Nothing is downloaded.
  effect: The verdict is at best `unknown`. The hosts are still checked.
  fixes:
    - do: Pull the image to a file, and launch it with `apptainer exec`

# Apptainer and Singularity.

- code: container.not-started
  title: the container does not start
  meaning: The runtime stops on that host. The image may be damaged, a path that is bound into it may be missing, or the host may not allow containers.
  effect: The ranks there never start.
  fixes:
    - do: Start it by hand on that host
      run: apptainer exec {IMAGE} true
  messages:
    - pattern: 'FATAL: +(?:container creation failed|.*could not open image)'
      rank: cause
      example: "FATAL:   container creation failed: mount hook function failure: mount /data->/data error: while mounting /data: mount source /data doesn't exist"

- code: container.program-missing
  title: the container lacks the program
  meaning: A container sees its own files, your home and working directories, and what is bound into it. It has its own PATH.
  effect: The ranks stop at once.
  fixes:
    - do: Give the path that the program has inside, or bind its directory with `--bind`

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

# Scripts that hold a launch line.

- code: script.windows-line-ends
  title: the script was saved with Windows line ends
  meaning: Each line ends in a carriage return, which the shell takes for part of the last word. `sbatch` refuses such a file.
  effect: The script does not start, or says that a file which is there does not exist.
  fixes:
    - do: Convert its line ends
      run: sed -i 's/\r$//' {SCRIPT}
  messages:
    - pattern: Batch script contains DOS line breaks
      rank: cause
      example: 'sbatch: error: Batch script contains DOS line breaks (\r\n)'
    - pattern: '\$''[^''\n]*\\r'': command not found|\^M: bad interpreter: No such file'
      rank: cause
      example: 'line 2: $''\r'': command not found'

- code: script.bad-batch-file
  title: sbatch cannot read the script
  meaning: Its first line must start with `#!`, and each `#SBATCH` line must hold valid options.
  effect: The job is not queued.
  fixes:
    - do: Correct the line, and try it without submitting
      run: sbatch --test-only {SCRIPT}
  messages:
    - pattern: 'This does not look like a batch script|Invalid directive found in batch script|Batch script is empty|sbatch: (?:unrecognized|invalid) option'
      rank: cause
      or: [scheduler.request-refused]
      example: 'sbatch: error: This does not look like a batch script.'

- code: script.stops
  title: the script ends before its launch line
  meaning: With these arguments, variables and files, it comes to an `exit` or a syntax error, fails under `set -e` or `set -u`, or lacks a file or a folder that its launch line needs.
  effect: No job is started.
  fixes:
    - do: Give the script what that line needs, as you would for the real job

- code: script.no-module
  title: the script loads a module that does not exist
  meaning: The module system was asked, and does not know that name. The name may be misspelt, or another module must be loaded first.
  effect: The job runs without that module, so it may not find its program or its libraries.
  fixes:
    - do: See which modules there are
      run: module avail
  messages:
    - pattern: 'module\(s\) are unknown: {value}'
      rank: cause
      example: 'Lmod has detected the following error: The following module(s) are unknown: "gcc/99"'
    - pattern: 'Unable to locate a modulefile for {value}'
      rank: cause
      example: 'ERROR: Unable to locate a modulefile for ''gcc/99'''
    - pattern: 'exist but cannot be loaded as requested: {value}'
      rank: cause
      says: the script loads a module that needs another one first
      fixes:
        - do: See which modules to load before it
          run: module spider {MODULE}
      example: 'These module(s) or extension(s) exist but cannot be loaded as requested: "fftw"'

- code: script.set-up-fails
  title: the script cannot set its environment up
  meaning: '`module`, `conda activate` or `spack load` fails, or the script''s shell does not have that command. A batch script does not read your `~/.bashrc`.'
  effect: The job runs with other programs and packages than you meant, or with none.
  fixes:
    - do: Type the same command yourself, and correct it until it works
    - do: Above that line, read in the tool's own file, such as `source ~/miniconda3/etc/profile.d/conda.sh`
  messages:
    - pattern: 'Cannot load module {value}|You can only have one \S+ module loaded|prevents the automatic swapping|cannot be loaded due to (?:a conflict|missing prereq)|conflicts with the currently loaded module'
      rank: cause
      says: the modules that the script loads do not fit together
      fixes:
        - do: Put this above the script's first `module load`, and load what the message asks for
          run: module purge
      example: 'Lmod has detected the following error: Cannot load module "hdf5" because these module(s) are loaded:'
    - pattern: 'Lmod has detected the following error|Module ERROR: '
      unless: '#%Module'
      rank: cause
      fallback: true
      says: a module cannot be loaded
      fixes:
        - do: Type the same `module load` yourself. If the file of the module has the mistake, tell whoever wrote it
      example: 'Lmod has detected the following error: Syntax error in file: /apps/a.lua'
    - pattern: '(?:^|\s)(?:module|spack|source): (?:[Cc]ommand )?not found'
      rank: cause
      says: the script's shell does not have the command that sets the job up
      fixes:
        - do: 'Make `#!/bin/bash -l` the first line of the script, so that it starts as a login does'
      example: 'job.sh: line 3: module: command not found'
    - pattern: '(?:conda|mamba): (?:command )?not found|Run ''conda init'' before|not been properly configured to use ''conda activate''|activate: No such file'
      rank: cause
      says: the script cannot activate its conda environment
      note: a batch script does not read your ~/.bashrc
      fixes:
        - do: Put this above `conda activate`, with the folder that `conda info --base` prints
          run: source {CONDA_FOLDER}/etc/profile.d/conda.sh
      example: 'CondaError: Run ''conda init'' before ''conda activate'''
    - pattern: '(?:Could not find conda environment|Not a conda environment): {value}'
      rank: cause
      says: the script activates a conda environment that does not exist
      fixes:
        - do: See which environments there are
          run: conda env list
      example: 'EnvironmentNameNotFound: Could not find conda environment: ml'

- code: script.command-fails
  title: a command of the script is sure to fail
  meaning: It names a command, a file or a folder that is not there. The script goes on after it. It is an error if the launch then lacks something.
  effect: The job runs without that step.
  fixes:
    - do: Correct the line, or remove it

- code: script.late-directive
  title: a request follows the script's first command
  meaning: The scheduler reads `#SBATCH` and `#PBS` lines only up to the first command. It takes the later ones for comments.
  effect: The job gets the default nodes, tasks and time.
  fixes:
    - do: Move these lines up, to just below the script's first line

- code: script.no-launcher
  title: the job asks for several nodes, and starts nothing on the others
  meaning: A batch script runs on the job's first node. Only a launcher such as `srun` or `mpirun` uses the others.
  effect: The other nodes stay idle, and you are charged for them.
  fixes:
    - do: For an MPI program, put `srun` or `mpirun` in front of it. For any other, ask for one node

- code: script.not-followed
  title: a script cannot be checked in full without running it
  meaning: clustercheck never runs your script, or a program of yours. So it does not know what such a program prints, or what an `eval` of that does. What does not depend on it is still checked.
  effect: The verdict is at best `unknown`.
  fixes:
    - do: In the script, put `clustercheck run --` in front of the launcher. It checks the job as it starts

- code: script.other-error
  title: the shell reports an error in the job's script
  meaning: A command of the script failed. The message gives the number of its line in the script. It comes from the script, and not from the program.
  effect: The script stops, or goes on without that step.
  fixes:
    - do: Correct that line, and check the script before you submit it again
      run: !preflight clustercheck -- sbatch {SCRIPT}
  messages:
    - pattern: '\S+: line \d+: \S[^\n]*|(?:^|[\s/])(?:bash|slurm_script): (?:-c: )?\S[^\n]*|/bin/sh: \S[^\n]*|\S+: Undefined variable\.|\S+: \d+: (?:Syntax error|Bad substitution|\S+ not found)[^\n]*'
      unless: 'warning: |setlocale|no job control|cannot set terminal|no version information|: line \d+: \d+ |column \d|Error: line \d'
      rank: fatal
      fallback: true
      example: 'job.sh: line 4: syntax error near unexpected token'

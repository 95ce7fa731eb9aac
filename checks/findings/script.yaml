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
  meaning: With these arguments, variables and files, it comes to an `exit`, fails under `set -e` or `set -u`, or redirects to or from a path that does not exist.
  effect: No job is started.
  fixes:
    - do: Give the script what that line needs, as you would for the real job

- code: script.not-followed
  title: a script cannot be checked in full without running it
  meaning: clustercheck reads a script and never runs it. So it does not know what `module load` or `$(…)` would give, or which nodes Slurm will choose. What does not depend on that is still checked.
  effect: The verdict is at best `unknown`.
  fixes:
    - do: In the script, put `clustercheck run --` in front of the launcher. It checks the job as it starts

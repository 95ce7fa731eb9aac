# The script's output is to go in a directory that does not exist.
# area: paths scheduler
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait job.sbatch && cat logs/*
# says: logs
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH -N3 -o logs/%j.out  # kept for later
srun --mpi=pmix ./ring
SCRIPT

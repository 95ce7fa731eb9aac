# The script's srun asks for more nodes than the job.
# area: scheduler placement
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH -N 2
srun -N 3 --mpi=pmix ./ring
SCRIPT

# The script names a program that does not exist.
# area: paths
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
# says: rnig
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes 3
cd $SLURM_SUBMIT_DIR
echo "on $(hostname)"
srun --mpi=pmix ./rnig
SCRIPT

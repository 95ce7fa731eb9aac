# The batch script does not start with #!.
# area: scheduler script
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#SBATCH -N 3
srun --mpi=pmix ./ring
SCRIPT

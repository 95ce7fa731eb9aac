# Harmless: a batch script is checked inside its allocation.
# area: none
# culprit: none
# mpi: openmpi-4
# within: salloc -Q -N 3
# check: -- bash job.sbatch
# job: bash job.sbatch
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH -N 3
cd "$SLURM_SUBMIT_DIR"
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1} SLURM_MPI_TYPE=pmix
ulimit -s unlimited
srun hostname | sort >nodes
srun -n $SLURM_NNODES ./ring
SCRIPT

# The batch script has Windows line ends.
# area: script
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
# says: Windows
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH -N 3
srun --mpi=pmix ./ring
SCRIPT
on node1 'sed -i "s/$/\r/" /home/user/job/job.sbatch'

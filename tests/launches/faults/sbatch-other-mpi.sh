# The script's mpirun is not the program's.
# area: mpi
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH -N 3
export PATH=/opt/mpi/mpich-4/bin:$PATH
mpirun ./ring
SCRIPT

# The script's Python has no mpi4py.
# area: python
# culprit: any
# mpi: openmpi-5
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
# says: mpi4py
# unsure: yes
source "$HERE/../launches/helpers.sh"
also slurm
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH -N 3
srun --mpi=pmix python3 ring.py
SCRIPT

# Harmless: Lightning's own Slurm example.
# area: none
# culprit: none
# mpi: openmpi@trixie
# nodes: 2
# limit: 45
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../sites/helpers.sh"
slurm_with_gpus
give lit.py
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gres=gpu:2
source /opt/apps/frameworks/bin/activate
export NCCL_DEBUG=INFO PYTHONFAULTHANDLER=1
srun python3 lit.py
SCRIPT

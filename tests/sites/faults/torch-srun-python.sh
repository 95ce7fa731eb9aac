# Harmless: srun starts one Python a GPU, which takes its rank from Slurm.
# area: none
# culprit: none
# mpi: openmpi@trixie
# nodes: 2
# limit: 45
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../sites/helpers.sh"
slurm_with_gpus
give ddp_slurm.py
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gres=gpu:2
source /opt/apps/frameworks/bin/activate
export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_PORT=29500
srun python ddp_slurm.py
SCRIPT

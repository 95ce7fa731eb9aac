# --nnodes is left over from a larger run.
# area: torch
# culprit: any
# mpi: openmpi@trixie
# nodes: 2
# limit: 45
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../sites/helpers.sh"
slurm_with_gpus
give ddp.py
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=4
source /opt/apps/frameworks/bin/activate
export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_PORT=29500
srun torchrun --nnodes 4 --nproc_per_node 1 --rdzv_id $SLURM_JOB_ID --rdzv_backend c10d --rdzv_endpoint $MASTER_ADDR:$MASTER_PORT ddp.py
SCRIPT

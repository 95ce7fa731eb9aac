# The machine rank is not escaped, so it is 0 on every node.
# area: torch
# culprit: any
# mpi: openmpi@trixie
# nodes: 2
# limit: 45
# check: -- sbatch job.sbatch
# job: sbatch -Q --wait -o out job.sbatch; s=$?; cat out 2>/dev/null; exit $s
source "$HERE/../sites/helpers.sh"
slurm_with_gpus
give acc.py
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=4
source /opt/apps/frameworks/bin/activate
export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_PORT=29500
export START="accelerate launch --multi_gpu --num_processes $SLURM_NNODES --num_machines $SLURM_NNODES \
    --machine_rank $SLURM_PROCID --main_process_ip $MASTER_ADDR --main_process_port $MASTER_PORT"
export PROGRAM="acc.py"
srun bash -c "$START $PROGRAM"
SCRIPT

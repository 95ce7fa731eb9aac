# Lightning has two devices a node, and Slurm one task.
# area: torch placement python
# unsure: yes
# culprit: any
# mpi: openmpi@trixie
# nodes: 2
# limit: 45
# check: -- ./job.sbatch
# job: ./job.sbatch
# within: salloc -Q -J train --nodes=2 --ntasks-per-node=1 --gres=gpu:2 --cpus-per-task=4
source "$HERE/../sites/helpers.sh"
slurm_with_gpus
give lit.py
in_job job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=4
source /opt/apps/frameworks/bin/activate
srun python3 lit.py
SCRIPT

# Harmless: the job asked for a task on each GPU.
# area: none
# culprit: none
# mpi: openmpi-5
# within: salloc -Q -N 3 --gpus=3 --ntasks-per-gpu=1
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring
source "$HERE/../launches/helpers.sh"
everywhere 'touch /srv/gpu0 /srv/gpu1; echo "Name=gpu File=/srv/gpu[0-1]" >/etc/slurm/gres.conf'
slurm_with 's/RealMemory=1000/& Gres=gpu:2\nGresTypes=gpu/'

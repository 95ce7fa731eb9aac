# The step asks for more memory than the job has.
# area: scheduler
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3 --mem=200
# check: -- srun --mpi=pmix --mem=900 ./ring
# job: srun --mpi=pmix --mem=900 ./ring
# says: memory
source "$HERE/../launches/helpers.sh"
slurm_with s/CR_CPU/CR_CPU_Memory/

# Limits are not propagated, and slurmd on the launch host may write only small files, which two ranks do not survive.
# area: system
# culprit: node1
# mpi: openmpi-5
# within: salloc -Q -N 3 --ntasks-per-node=2
# check: -- srun --mpi=pmix ./ring
# job: srun --mpi=pmix ./ring | sed s/6/3/
source "$HERE/../launches/helpers.sh"
slurm_with '/^MpiDefault/a PropagateResourceLimits=NONE'
on node1 'prlimit --pid $(cat /run/slurm/slurmd.pid) --fsize=200000:200000'

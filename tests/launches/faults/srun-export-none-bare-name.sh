# srun hands on no PATH, and the program is named without a directory.
# area: paths scheduler
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix --export=NONE solver
# job: srun --mpi=pmix --export=NONE solver
source "$HERE/../launches/helpers.sh"
also slurm
on node1 'install -D /home/user/job/ring /home/user/bin/solver'
in_this_shell 'PATH=$HOME/bin:$PATH'

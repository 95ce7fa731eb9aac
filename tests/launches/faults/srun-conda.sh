# Harmless: srun hands on the conda environment of this shell.
# area: none
# culprit: none
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix python ring.py
# job: srun --mpi=pmix python ring.py
source "$HERE/../launches/helpers.sh"
also slurm
in_this_shell 'PATH=/opt/apps/conda-mpi/bin:$PATH'

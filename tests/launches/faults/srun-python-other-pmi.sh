# A venv's mpi4py loads MPICH, and srun offers PMIx.
# area: placement
# culprit: any
# mpi: mpich-4
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix python ring.py
# job: srun --mpi=pmix python ring.py
# says: pmi2
source "$HERE/../launches/helpers.sh"
also slurm
in_this_shell ". /opt/apps/venv/bin/activate; export LD_LIBRARY_PATH=$PREFIX/lib"

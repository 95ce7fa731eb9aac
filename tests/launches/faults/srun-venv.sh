# Harmless: srun hands on the venv of this shell.
# area: none
# culprit: none
# mpi: mpich-4 intel
# within: salloc -Q -N 3
# check: -- srun --mpi=pmi2 python ring.py
# job: srun --mpi=pmi2 python ring.py
source "$HERE/../launches/helpers.sh"
also slurm
in_this_shell ". /opt/apps/venv/bin/activate; export LD_LIBRARY_PATH=$PREFIX/lib"

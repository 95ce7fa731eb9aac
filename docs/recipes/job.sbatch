#!/bin/sh
# sbatch --nodes 4 job.sbatch ./solver
# The job ends at once on hosts where it would fail or hang. `unknown` is no reason to give up an allocation.
clustercheck --quiet --timeout 60 -- "$1"
[ $? -ne 2 ] || exit 2

mpirun "$@"

#!/bin/sh
# sbatch --nodes 4 job.sbatch ./solver
# The job ends at once on hosts where it would fail or hang. `unknown` is no reason to give up an allocation.
clustercheck run --timeout 60 -- mpirun "$@"

# The rank's wrapper has Windows line ends.
# area: paths script
# culprit: any
# mpi: openmpi-5
# within: salloc -Q -N 3
# check: -- srun --mpi=pmix ./wrap.sh
# job: srun --mpi=pmix ./wrap.sh
# says: Windows
source "$HERE/../launches/helpers.sh"
also slurm
printf '#!/bin/sh\r\nexec ./ring\r\n' | in_job wrap.sh

/* steps N [deadlock]: N sums over all ranks, a twentieth of a second apart. With a second argument, the last rank
   then never joins the others. While the file `hold` exists the sums go on uncounted, so that a test decides when
   the job ends. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, size, total = 0, steps = atoi(argv[1]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int round = 0, step = 0; step < steps; round++) {
    int mine[2] = {1, rank == 0 && access("hold", F_OK) == 0}, all[2];
    MPI_Allreduce(mine, all, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    int sum = all[0], is_held = all[1];
    if (sum != size) MPI_Abort(MPI_COMM_WORLD, 1);
    if (!is_held) {
      total += sum;
      step++;
    }
    if (rank == 0 && round == 0) fclose(fopen("started", "w"));
    usleep(50000);
  }
  if (argc > 2 && rank == size - 1) pause();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("total %d\n", total);
  return MPI_Finalize();
}

/* The MPI program of a trial.
 *   MARK SECONDS exchange -- ...
 *   MARK SECONDS spawn COUNT [KEY=VALUE]... child COMMAND... -- ...
 * What follows `--` is this program's own code. COMMAND runs to the end of the arguments, or to `end`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef MPICH_ABI
/* A runtime without headers. These values are fixed by the ABI that MPICH and Intel MPI share. */
typedef int MPI_Comm, MPI_Info;
enum { MPI_COMM_WORLD = 0x44000000, MPI_COMM_SELF = 0x44000001, MPI_COMM_NULL = 0x04000000, MPI_CHAR = 0x4c000101 };
#define MPI_STATUS_IGNORE ((void *)1)
#define MPI_ERRCODES_IGNORE ((int *)0)
int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Comm_rank(MPI_Comm, int *), MPI_Comm_size(MPI_Comm, int *),
    MPI_Alltoall(const void *, int, int, void *, int, int, MPI_Comm), MPI_Comm_get_parent(MPI_Comm *),
    MPI_Send(const void *, int, int, int, int, MPI_Comm), MPI_Recv(void *, int, int, int, int, MPI_Comm, void *),
    MPI_Info_create(MPI_Info *), MPI_Info_set(MPI_Info, const char *, const char *), MPI_Comm_disconnect(MPI_Comm *),
    MPI_Comm_spawn(const char *, char **, int, MPI_Info, int, MPI_Comm, MPI_Comm *, int *);
#else
#include <mpi.h>
#endif

/* More than a jumbo frame holds, so that a path that drops large packets shows. */
enum { BYTES = 16384, NAME_BYTES = 256 };

static void exchange(const char *mark) {
  int rank, size, intact = 1, i;
  char *out, *in;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  out = malloc((size_t)size * BYTES);
  in = malloc((size_t)size * BYTES);
  if (!out || !in) exit(1);
  memset(out, rank % 100 + 1, (size_t)size * BYTES);
  /* First one at a time round a ring. When two ranks dial at once, a fault in one direction can go unseen. */
  if (size > 1 && rank > 0) MPI_Recv(in, BYTES, MPI_CHAR, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (size > 1) MPI_Send(out, BYTES, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
  if (size > 1 && rank == 0) MPI_Recv(in, BYTES, MPI_CHAR, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Alltoall(out, BYTES, MPI_CHAR, in, BYTES, MPI_CHAR, MPI_COMM_WORLD);
  for (i = 0; i < size; i++) intact &= in[(size_t)i * BYTES + BYTES - 1] == i % 100 + 1;
  if (intact) printf("\n%s\texchanged\t%d\n", mark, size);
}

static void spawn(const char *mark, char **words) {
  int count = atoi(*words++), i;
  char host[NAME_BYTES];
  MPI_Comm children;
  MPI_Info info;
  MPI_Info_create(&info);
  for (; strcmp(*words, "child"); words++) {
    char *value = strchr(*words, '=');
    *value++ = '\0';
    MPI_Info_set(info, *words, value);
  }
  for (i = 0; words[i] && strcmp(words[i], "end");) i++;
  words[i] = NULL;
  MPI_Comm_spawn(words[1], words + 2, count, info, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
  for (i = 0; i < count; i++) {
    MPI_Recv(host, NAME_BYTES, MPI_CHAR, i, 0, children, MPI_STATUS_IGNORE);
    printf("\n%s\tchild\t%s\n", mark, host);
  }
  fflush(stdout);
  MPI_Comm_disconnect(&children);
}

int main(int argc, char **argv) {
  char host[NAME_BYTES] = "";
  MPI_Comm parent;
  alarm(atoi(argv[2]));
  if (!freopen("/dev/null", "r", stdin)) return 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    gethostname(host, NAME_BYTES - 1);
    MPI_Send(host, NAME_BYTES, MPI_CHAR, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
  } else if (!strcmp(argv[3], "spawn")) {
    spawn(argv[1], argv + 4);
  } else {
    exchange(argv[1]);
  }
  fflush(stdout);
  return MPI_Finalize();
}

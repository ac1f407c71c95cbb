// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * checks point-to-point|collective|one-sided: an MPI program for any even number
 * of ranks. Each rank checks all that it receives, and prints "ok".
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_WORDS (1 << 18)

/* From one word, which goes inline, to a size that MPI fetches by RDMA Read. */
static const int sizes[] = { 1, 1000, 9001, MOST_WORDS };
#define SIZES ((int)(sizeof(sizes) / sizeof(*sizes)))

static int rank, ranks;
static uint32_t *out, *in;

static void require(int truth, const char *what)
{
	if (truth)
		return;
	fprintf(stderr, "rank %d: %s is wrong\n", rank, what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static uint32_t word(int from, int to, int size, int index)
{
	return (from * 131U + to * 17U + size) * 2654435761U + index;
}

static void fill(uint32_t *words, int to, int size)
{
	for (int i = 0; i < size; i++)
		words[i] = word(rank, to, size, i);
}

static void check(const uint32_t *words, int from, int to, int size,
		  const char *what)
{
	for (int i = 0; i < size; i++)
		require(words[i] == word(from, to, size, i), what);
}

static void point_to_point(int size)
{
	for (int step = 1; step < ranks; step++) {
		int to = (rank + step) % ranks;
		int from = (rank + ranks - step) % ranks;

		fill(out, to, size);
		MPI_Sendrecv(out, size, MPI_UINT32_T, to, step, in, size,
			     MPI_UINT32_T, from, step, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
		check(in, from, rank, size, "a message");
	}
}

static void collective(int size)
{
	fill(out, 0, size);
	MPI_Allreduce(out, in, size, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < size; i++) {
		for (int from = 0; from < ranks; from++)
			in[i] -= word(from, 0, size, i);
		require(!in[i], "a sum");
	}
	MPI_Bcast(out, size, MPI_UINT32_T, ranks - 1, MPI_COMM_WORLD);
	check(out, ranks - 1, 0, size, "a broadcast");

	for (int to = 0; to < ranks; to++)
		fill(out + (size_t)to * size, to, size);
	MPI_Alltoall(out, size, MPI_UINT32_T, in, size, MPI_UINT32_T,
		     MPI_COMM_WORLD);
	for (int from = 0; from < ranks; from++)
		check(in + (size_t)from * size, from, rank, size,
		      "an exchange");
}

/* The partner is on the other host. The window's last word counts the ranks. */
static void one_sided(int size)
{
	int partner = (rank + ranks / 2) % ranks;
	uint32_t *shared, one = 1, before;
	MPI_Win window;

	MPI_Win_allocate((size + 1L) * 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD,
			 &shared, &window);
	shared[size] = 0;
	fill(out, partner, size);
	MPI_Win_fence(0, window);
	MPI_Put(out, size, MPI_UINT32_T, partner, 0, size, MPI_UINT32_T,
		window);
	MPI_Win_fence(0, window);
	check(shared, partner, rank, size, "a put");
	MPI_Get(in, size, MPI_UINT32_T, partner, 0, size, MPI_UINT32_T, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	check(in, rank, partner, size, "a get");

	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Fetch_and_op(&one, &before, MPI_UINT32_T, 0, size, MPI_SUM, window);
	MPI_Win_unlock(0, window);
	one <<= before;
	MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_UINT32_T, MPI_SUM,
		      MPI_COMM_WORLD);
	require(one == (1U << ranks) - 1, "a fetch-and-add");
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	const char *kind = argc == 2 ? argv[1] : "";
	void (*run)(int size) = NULL;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (!strcmp(kind, "point-to-point"))
		run = point_to_point;
	if (!strcmp(kind, "collective"))
		run = collective;
	if (!strcmp(kind, "one-sided"))
		run = one_sided;
	out = calloc((size_t)ranks * MOST_WORDS, sizeof(*out));
	in = calloc((size_t)ranks * MOST_WORDS, sizeof(*in));
	require(run && out && in, "the argument, or the memory limit,");
	for (int i = 0; run && out && in && i < SIZES; i++)
		run(sizes[i]);
	printf("rank %d ok\n", rank);
	return MPI_Finalize();
}

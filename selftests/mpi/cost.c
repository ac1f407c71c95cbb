// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * cost stream|round-trip BYTES COUNT: prints the nanoseconds per message between
 * two ranks, as the median of three runs.
 */
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RUNS 3

static int rank;

/*
 * MPI's own waits spin. With one CPU they would use up their time slices, and
 * those would be measured in place of the messages.
 */
static void transfer(int sender, char *data, int size)
{
	MPI_Request request;
	int done = 0;

	if (rank == sender)
		MPI_Isend(data, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD,
			  &request);
	else
		MPI_Irecv(data, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD,
			  &request);
	for (;;) {
		MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
		if (done)
			break;
		sched_yield();
	}
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static double one_run(bool stream, char *data, int size, int count)
{
	double start;

	transfer(1, data, 0);
	start = MPI_Wtime();
	for (int i = 0; i < count; i++) {
		data[size - 1] = (char)(i + rank);
		transfer(0, data, size);
		if (data[size - 1] != (char)i)
			MPI_Abort(MPI_COMM_WORLD, 1);
		if (!stream || i == count - 1)
			transfer(1, data, stream ? 0 : size);
	}
	return (MPI_Wtime() - start) * 1e9 / count;
}

static int compare(const void *one, const void *other)
{
	double difference = *(const double *)one - *(const double *)other;

	return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv)
{
	int size = argc == 4 ? atoi(argv[2]) : 0;
	char *data = size > 0 ? malloc(size) : NULL;
	double costs[RUNS];
	bool stream;

	if (!data)
		return EXIT_FAILURE;
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	stream = !strcmp(argv[1], "stream");
	memset(data, 1, size);
	one_run(stream, data, size, 2);
	for (int i = 0; i < RUNS; i++)
		costs[i] = one_run(stream, data, size, atoi(argv[3]));
	qsort(costs, RUNS, sizeof(*costs), compare);
	if (!rank)
		printf("ns_per_message=%.0f\n", costs[RUNS / 2]);
	free(data);
	return MPI_Finalize();
}

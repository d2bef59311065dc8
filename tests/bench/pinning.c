/* Times the two ways to make a message's bytes readable to the first RDMA device, by size:
 * registering and deregistering them, or copying them into a ring that is registered already. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include <infiniband/verbs.h>

#define KIB ((size_t)1024)
#define DATAGRAM_BYTES (4 * KIB)
#define RING_BYTES (256 * KIB)
#define LARGEST_BYTES (2048 * KIB) /* the link's largest window */
#define HEAD_BYTES 40
#define TRIALS 101

static struct ibv_pd *domain;
static char *ring;
static char *source;

static void pin(size_t size)
{
    struct ibv_mr *mr = ibv_reg_mr(domain, source, size, 0);

    if (!mr)
        err(EXIT_FAILURE, "ibv_reg_mr");
    ibv_dereg_mr(mr);
}

static void copy(size_t size)
{
    static size_t place;

    for (size_t done = 0; done < size; done += DATAGRAM_BYTES - HEAD_BYTES) {
        memcpy(ring + place + HEAD_BYTES, source + done,
               MIN(DATAGRAM_BYTES - HEAD_BYTES, size - done));
        place = (place + DATAGRAM_BYTES) % RING_BYTES;
    }
}

static double now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *first, const void *second)
{
    double difference = *(const double *)first - *(const double *)second;

    return (difference > 0) - (difference < 0);
}

static void measure(size_t size)
{
    void (*const ways[])(size_t) = {pin, copy};
    double times[2][TRIALS];

    for (int trial = 0; trial < TRIALS; trial++) {
        for (int way = 0; way < 2; way++) {
            double start = now_us();

            ways[way](size);
            times[way][trial] = now_us() - start;
        }
    }

    for (int way = 0; way < 2; way++)
        qsort(times[way], TRIALS, sizeof(double), compare);
    printf("%8zu %12.1f %12.1f %8.2f\n", size / KIB, times[0][TRIALS / 2], times[1][TRIALS / 2],
           times[0][TRIALS / 2] / times[1][TRIALS / 2]);
}

int main(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;

    domain = context ? ibv_alloc_pd(context) : NULL;
    if (!domain)
        errx(EXIT_FAILURE, "no RDMA device can be opened");

    ring = malloc(RING_BYTES);
    source = malloc(LARGEST_BYTES);
    if (!ring || !source || !ibv_reg_mr(domain, ring, RING_BYTES, 0))
        err(EXIT_FAILURE, "cannot make the buffers");
    memset(source, 1, LARGEST_BYTES);

    printf("%8s %12s %12s %8s\n", "KiB", "register us", "copy us", "ratio");
    for (size_t size = DATAGRAM_BYTES; size <= LARGEST_BYTES; size *= 2)
        measure(size);
    return EXIT_SUCCESS;
}

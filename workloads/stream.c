/*
 * Measures memory bandwidth with the four kernels of John McCalpin's STREAM. Each rate is measured
 * over all passes. The original STREAM reports only the best pass, which would hide the slowdown
 * from other containers.
 */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "stream_kernels.h"
#include "work.h"

/*
 * A pass multiplies the values by 2s + s^2, where s is SCALAR. That factor is just over 1, so the
 * check notices a missed pass, and the values take very many passes to grow large.
 */
#define SCALAR 0.41422
#define REFILL_ABOVE 1e100
#define TOLERANCE 1e-7

enum array {
    A,
    B,
    C,
    ARRAY_COUNT
};

static const struct {
    const char *name;
    enum array out, x, y;
    unsigned arrays_moved;
} kernels[STREAM_KERNEL_COUNT] = {
    [STREAM_COPY] = {"copy", C, A, A, 2},
    [STREAM_SCALE] = {"scale", B, C, C, 2},
    [STREAM_ADD] = {"add", C, A, B, 3},
    [STREAM_TRIAD] = {"triad", A, B, C, 3},
};

/* A thread's job is either an enum stream_kernel or one of these. */
enum {
    JOB_FILL = STREAM_KERNEL_COUNT,
    JOB_CHECK
};

static double *arrays[ARRAY_COUNT];
static double expected[ARRAY_COUNT];
static size_t thread_count, share; /* `share` is one thread's part of each array */
static struct stream_code code;
static pthread_barrier_t barrier;
static int job;

static void do_job(size_t first)
{
    if (job < STREAM_KERNEL_COUNT) {
        code.run(job, arrays[kernels[job].out] + first, arrays[kernels[job].x] + first,
                 arrays[kernels[job].y] + first, SCALAR, share);
        return;
    }
    for (enum array array = A; array < ARRAY_COUNT; array++) {
        double *values = arrays[array] + first, value = expected[array];

        for (size_t i = 0; i < share; i++) {
            if (job == JOB_FILL)
                values[i] = value;
            else if (!(fabs(values[i] - value) <= TOLERANCE * value))
                fail("%c[%zu] is %g, not %g", 'a' + array, first + i, values[i], value);
        }
    }
}

static void *thread_main(void *part)
{
    for (;;) {
        pthread_barrier_wait(&barrier);
        do_job((size_t)((double *)part - arrays[A]));
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void run_on_all_threads(int next_job)
{
    job = next_job;
    if (thread_count > 1)
        pthread_barrier_wait(&barrier);
    do_job(0);
    if (thread_count > 1)
        pthread_barrier_wait(&barrier);
}

/*
 * Each thread touches its own part first, so that the pages are allocated on that thread's NUMA
 * node.
 */
static void fill(void)
{
    expected[A] = expected[B] = expected[C] = 1;
    run_on_all_threads(JOB_FILL);
}

static void set_up(void)
{
    const char *stores = work_text("stores");
    pthread_t thread;

    code = stream_code_for(stores && strcmp(stores, "streaming") == 0);
    reply(REPLY_FACT, "vectors %s", code.name);
    thread_count = work_number("threads", 1);
    share = work_number("bytes", 128 << 20) / sizeof(double) / thread_count;
    share = share < STREAM_STEP ? STREAM_STEP : share - share % STREAM_STEP;

    size_t bytes = share * thread_count * sizeof(double);
    for (enum array array = A; array < ARRAY_COUNT; array++) {
        arrays[array] = work_allocate(bytes);
        madvise(arrays[array], bytes, MADV_HUGEPAGE);
    }
    pthread_barrier_init(&barrier, NULL, (unsigned)thread_count);
    for (size_t i = 1; i < thread_count; i++)
        if ((errno = pthread_create(&thread, NULL, thread_main, arrays[A] + i * share)))
            fail("cannot start a thread: %m");
    fill();
}

static void run_pass(uint64_t *elapsed_ns)
{
    if (expected[A] > REFILL_ABOVE)
        fill();
    for (int kernel = 0; kernel < STREAM_KERNEL_COUNT; kernel++) {
        uint64_t begin_ns = now_ns();

        run_on_all_threads(kernel);
        elapsed_ns[kernel] += now_ns() - begin_ns;
    }
    expected[B] = SCALAR * expected[A];
    expected[C] = expected[A] + expected[B];
    expected[A] = expected[B] + SCALAR * expected[C];
}

static void run(void)
{
    uint64_t elapsed_ns[STREAM_KERNEL_COUNT] = {0}, passes = work_number("passes", 5);
    double array_bytes = (double)(share * thread_count * sizeof(double));

    for (uint64_t pass = 0; pass < passes; pass++)
        run_pass(elapsed_ns);
    if (!work_is_measured())
        return;
    run_on_all_threads(JOB_CHECK);
    for (int kernel = 0; kernel < STREAM_KERNEL_COUNT; kernel++)
        work_report_rate(kernels[kernel].name,
                         array_bytes * kernels[kernel].arrays_moved * (double)passes,
                         elapsed_ns[kernel]);
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){set_up, run});
}

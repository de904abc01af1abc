/* Solves a dense random system with OpenBLAS, and checks the residual as HPL does. */
#include <cblas.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "work.h"

#define RESIDUAL_LIMIT 16

void dgesv_(const int *order, const int *columns, double *matrix, const int *matrix_stride,
            int *pivots, double *sides, const int *sides_stride, int *info);

/* Each holds a matrix and one more column: the right-hand side, or the solution in `solved`. */
static double *problem, *solved;
static double *residual;
static int *pivots;
static int order;
static size_t cells;
static double matrix_norm;

/*
 * OpenBLAS picks its compute kernel by the CPU's model, and falls back to SSE3 on a model that it
 * does not know. We pick by the CPU's features instead. OpenBLAS reads both variables in a
 * constructor, so this function runs from .preinit_array, which comes before all constructors.
 */
static void configure_openblas(void)
{
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        setenv("OPENBLAS_CORETYPE", "SkylakeX", 1);
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        setenv("OPENBLAS_CORETYPE", __builtin_cpu_is("amd") ? "Zen" : "Haswell", 1);
#endif
}
__attribute__((section(".preinit_array"),
               used)) static void (*const configure)(void) = configure_openblas;

static double largest(const double *vector)
{
    double most = 0;

    for (int i = 0; i < order; i++)
        if (isnan(vector[i]) || fabs(vector[i]) > most)
            most = fabs(vector[i]);
    return most;
}

static void check_residual(void)
{
    const double *side = problem + cells, *solution = solved + cells;

    memcpy(residual, side, (size_t)order * sizeof(double));
    cblas_dgemv(CblasColMajor, CblasNoTrans, order, order, -1, problem, order, solution, 1, 1,
                residual, 1);
    double scaled = largest(residual) /
                    (DBL_EPSILON * (matrix_norm * largest(solution) + largest(side)) * order);
    if (!(scaled < RESIDUAL_LIMIT))
        fail("the scaled residual is %g, and must be under %d", scaled, RESIDUAL_LIMIT);
}

static uint64_t time_solve_ns(void)
{
    const int one = 1;
    int info;

    memcpy(solved, problem, (cells + (size_t)order) * sizeof(double));
    uint64_t begin_ns = now_ns();
    dgesv_(&order, &one, solved, &order, pivots, solved + cells, &order, &info);
    uint64_t elapsed_ns = now_ns() - begin_ns;
    if (info != 0)
        fail("dgesv failed with %d", info);
    check_residual();
    return elapsed_ns;
}

static void make_problem(void)
{
    uint64_t state = 1;

    for (size_t i = 0; i < cells + (size_t)order; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        problem[i] = (double)(state >> 11) * 0x1p-53 - 0.5;
    }
    for (size_t column = 0; column < cells; column += (size_t)order)
        for (int row = 0; row < order; row++)
            residual[row] += fabs(problem[column + (size_t)row]);
    matrix_norm = largest(residual);
}

static void set_up(void)
{
    order = (int)work_number("order", 1000);
    cells = (size_t)order * (size_t)order;
    size_t bytes = (cells + (size_t)order) * sizeof(double);
    problem = work_allocate(bytes);
    solved = work_allocate(bytes);
    madvise(solved, bytes, MADV_HUGEPAGE);
    residual = work_allocate((size_t)order * sizeof(double));
    pivots = work_allocate((size_t)order * sizeof(int));
    make_problem();

    openblas_set_num_threads((int)work_number("threads", 1));
    reply(REPLY_FACT, "kernel %s", openblas_get_corename());
    reply(REPLY_FACT, "threads %d", openblas_get_num_threads());
    time_solve_ns(); /* a warm-up, which takes the page faults of OpenBLAS's buffers */
}

static void run(void)
{
    uint64_t solves = work_number("solves", 1), elapsed_ns = 0;
    double n = order;

    for (uint64_t i = 0; i < solves; i++)
        elapsed_ns += time_solve_ns();
    work_report_rate("rate", (2 * n * n * n / 3 + 2 * n * n) * (double)solves, elapsed_ns);
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){set_up, run});
}

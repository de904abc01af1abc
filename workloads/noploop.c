/*
 * Measures NOPs per second, and the CPU's clock rate. A core retires several NOPs in a cycle, so
 * the clock rate comes from a chain of additions instead. Each addition needs the result of the one
 * before, and so takes exactly one cycle.
 */
#include <stdlib.h>

#include "work.h"

#define BLOCK 256
#define CHAIN_BLOCKS 2048
#define MAX_CHAINS 63

/* The addend is in a register, because recent cores add constants in less than one cycle. */
#if defined(__x86_64__)
#define ADD "add %1, %0"
#elif defined(__aarch64__)
#define ADD "add %0, %0, %1"
#else
#error "noploop supports x86-64 and arm64"
#endif

#define QUOTE(text) #text
#define REPEAT(count, instruction) ".rept " QUOTE(count) "\n" instruction "\n.endr"

static uint64_t run_nops(uint64_t blocks)
{
    uint64_t done = 0;

    for (; done < blocks; done++)
        __asm__ volatile(REPEAT(BLOCK, "nop") : "+r"(done));
    return done;
}

static uint64_t time_chain_ns(void)
{
    const uint64_t addend = 3;
    uint64_t sum = 0, begin_ns = now_ns();

    for (int i = 0; i < CHAIN_BLOCKS; i++)
        __asm__ volatile(REPEAT(BLOCK, ADD) : "+&r"(sum) : "r"(addend) : "cc");
    uint64_t elapsed_ns = now_ns() - begin_ns;
    if (sum != addend * BLOCK * CHAIN_BLOCKS)
        fail("the chain of additions gave a wrong sum");
    return elapsed_ns;
}

static int compare_times(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/*
 * Times many chains of additions and uses the median. A chain is far shorter than a scheduler time
 * slice, so too few chains are preempted to affect the median.
 */
static void report_clock(uint64_t blocks)
{
    uint64_t times_ns[MAX_CHAINS], count = 5 + blocks / (CHAIN_BLOCKS * 64);

    count = count < MAX_CHAINS ? count : MAX_CHAINS;
    for (uint64_t i = 0; i < count; i++)
        times_ns[i] = time_chain_ns();
    qsort(times_ns, count, sizeof(times_ns[0]), compare_times);
    work_report_rate("clock", BLOCK * CHAIN_BLOCKS, times_ns[count / 2]);
}

static void run(void)
{
    uint64_t blocks = (work_number("nops", 1000000000) + BLOCK - 1) / BLOCK;
    uint64_t begin_ns = now_ns(), done = run_nops(blocks);
    uint64_t elapsed_ns = now_ns() - begin_ns;

    if (done != blocks)
        fail("the loop ran a wrong number of times");
    work_report_rate("rate", (double)blocks * BLOCK, elapsed_ns);
    if (work_is_measured())
        report_clock(blocks);
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){.run = run});
}

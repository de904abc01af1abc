/*
 * Computes decimal digits of pi with the Chudnovsky series and binary splitting:
 *   pi = 426880 sqrt(10005) Q / T
 * Every step is checked modulo a prime, in arithmetic that does not use GMP's multiplication.
 */
#include <gmp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define PRIME ((UINT64_C(1) << 61) - 1)
#define GUARD_DIGITS 20
#define DIGITS_PER_TERM 14
#define Q_FACTOR UINT64_C(10939058860032000) /* 640320^3 / 24 */
#define FIRST_DIGITS "314159265358979323846264338327950288419716939937510"

struct sums {
    mpz_t p, q, t;
};

struct answer {
    struct sums sums;
    mpz_t root, root_rest, pi, pi_rest;
    char *text;
};

static uint64_t term_factor(uint64_t k)
{
    return 13591409 + 545140134 * k;
}

static void set_term(struct sums *sums, uint64_t k)
{
    mpz_set_ui(sums->p, 1);
    mpz_set_ui(sums->q, 1);
    if (k > 0) {
        mpz_set_si(sums->p, -(long)(6 * k - 5));
        mpz_mul_ui(sums->p, sums->p, (2 * k - 1) * (6 * k - 1));
        mpz_set_ui(sums->q, k * k);
        mpz_mul_ui(sums->q, sums->q, k);
        mpz_mul_ui(sums->q, sums->q, Q_FACTOR);
    }
    mpz_mul_ui(sums->t, sums->p, term_factor(k));
}

static void sum_terms(struct sums *sums, uint64_t first, uint64_t end, bool needs_p)
{
    uint64_t middle = (first + end) / 2;
    struct sums right;

    if (end - first == 1) {
        set_term(sums, first);
        return;
    }
    mpz_inits(right.p, right.q, right.t, NULL);
    sum_terms(sums, first, middle, true);
    sum_terms(&right, middle, end, needs_p);
    mpz_mul(sums->t, sums->t, right.q);
    mpz_addmul(sums->t, sums->p, right.t);
    mpz_mul(sums->q, sums->q, right.q);
    if (needs_p)
        mpz_mul(sums->p, sums->p, right.p);
    mpz_clears(right.p, right.q, right.t, NULL);
}

static void compute(struct answer *answer, uint64_t digits, uint64_t terms)
{
    sum_terms(&answer->sums, 0, terms, false);
    mpz_ui_pow_ui(answer->pi, 100, digits);
    mpz_mul_ui(answer->pi, answer->pi, 10005);
    mpz_sqrtrem(answer->root, answer->root_rest, answer->pi);
    mpz_mul(answer->pi, answer->root, answer->sums.q);
    mpz_mul_ui(answer->pi, answer->pi, 426880);
    mpz_tdiv_qr(answer->pi, answer->pi_rest, answer->pi, answer->sums.t);
    answer->text = mpz_get_str(NULL, 10, answer->pi);
}

static uint64_t times(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b % PRIME);
}

static uint64_t residue(const mpz_t number)
{
    return mpz_fdiv_ui(number, PRIME);
}

static bool series_is_right(const struct sums *sums, uint64_t terms)
{
    uint64_t p = 1, q = 1, t = term_factor(0);

    for (uint64_t k = 1; k < terms; k++) {
        uint64_t term_q = times(times(k * k, k), Q_FACTOR);

        p = times(p, PRIME - times(6 * k - 5, (2 * k - 1) * (6 * k - 1)));
        t = (times(t, term_q) + times(p, term_factor(k))) % PRIME;
        q = times(q, term_q);
    }
    return residue(sums->q) == q && residue(sums->t) == t;
}

static void check(const struct answer *answer, uint64_t digits, uint64_t terms)
{
    uint64_t root = residue(answer->root), square = 10005, pi = 0;

    if (!series_is_right(&answer->sums, terms))
        fail("the sum of the series is wrong");
    for (uint64_t power = 100, rest = digits; rest; rest /= 2, power = times(power, power))
        square = rest % 2 ? times(square, power) : square;
    if ((times(root, root) + residue(answer->root_rest)) % PRIME != square)
        fail("the square root is wrong");
    for (const char *digit = answer->text; *digit; digit++)
        pi = (times(pi, 10) + (uint64_t)(*digit - '0')) % PRIME;
    if ((times(pi, residue(answer->sums.t)) + residue(answer->pi_rest)) % PRIME !=
            times(times(root, residue(answer->sums.q)), 426880) ||
        strncmp(answer->text, FIRST_DIGITS, strlen(FIRST_DIGITS)) != 0)
        fail("the digits are wrong");
}

static void run(void)
{
    uint64_t wanted = work_number("digits", 1000000), digits = wanted + GUARD_DIGITS;
    uint64_t terms = digits / DIGITS_PER_TERM + 2;
    struct answer answer;

    if (wanted < strlen(FIRST_DIGITS))
        fail("%" PRIu64 " digits are too few to check", wanted);
    mpz_inits(answer.sums.p, answer.sums.q, answer.sums.t, answer.root, answer.root_rest, answer.pi,
              answer.pi_rest, NULL);
    uint64_t begin_ns = now_ns();
    compute(&answer, digits, terms);
    uint64_t elapsed_ns = now_ns() - begin_ns;

    check(&answer, digits, terms);
    answer.text[wanted + 1] = '\0';
    if (work_is_measured())
        reply(REPLY_FACT, "last_digits %s", answer.text + wanted + 1 - 10);
    work_report_time("time", elapsed_ns);
    free(answer.text);
    mpz_clears(answer.sums.p, answer.sums.q, answer.sums.t, answer.root, answer.root_rest,
               answer.pi, answer.pi_rest, NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){.run = run});
}

#include "stats/mean.h"

#include <math.h>

/*
 * The probability that |T| is below sqrt(freedom) * tan(angle), by the finite series in Abramowitz
 * and Stegun, 26.7.3 and 26.7.4.
 */
static double t_within(double angle, size_t freedom)
{
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;

    for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double t_quantile(double risk, size_t freedom)
{
    double low = 0, high = M_PI_2;

    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;

        *(t_within(middle, freedom) < 1 - risk ? &low : &high) = middle;
    }
    return sqrt((double)freedom) * tan(high);
}

struct mean mean_of(const double *values, size_t count, double risk, double least_error)
{
    double mean = 0, squares = 0;

    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    if (count < 2)
        return (struct mean){mean, -INFINITY, INFINITY};
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);

    double error = fmax(least_error, sqrt(squares / (double)(count * (count - 1))));
    double margin = t_quantile(risk, count - 1) * error;
    return (struct mean){mean, mean - margin, mean + margin};
}

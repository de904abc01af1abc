#include "report/csv.h"

#include <math.h>
#include <string.h>

#include "util/text.h"

/* The text as a safe CSV field. The caller frees it. */
static char *text_field(const char *text)
{
    AUTO_FREE char *safe = text_printable(text);
    char first = safe[strspn(safe, " ")];
    bool quoted = strpbrk(safe, ",;\"");
    char *field = xcalloc(2 * strlen(safe) + 4, 1);
    char *out = stpcpy(field, quoted ? "\"" : "");

    if (first && strchr("=+-@", first))
        *out++ = '\'';
    for (const char *at = safe; *at; at++)
        out = *at == '"' ? stpcpy(out, "\"\"") : mempcpy(out, at, 1);
    stpcpy(out, quoted ? "\"" : "");
    return field;
}

void csv_write_text(FILE *out, const char *text, char end)
{
    AUTO_FREE char *field = text_field(text);

    fprintf(out, "%s%c", field, end);
}

void csv_write_number(FILE *out, double number, char end)
{
    if (number == rint(number) && fabs(number) < 0x1p53)
        fprintf(out, "%lld", (long long)number);
    else if (isfinite(number))
        fprintf(out, "%.12g", number);
    fputc(end, out);
}

/* The first fields of a row, in both samples.csv and summary.csv. The caller frees the text. */
static char *key_fields(const struct series *series)
{
    AUTO_FREE char *params = params_text(series->key.params);
    const char *texts[] = {series->key.metric, series->key.target, series->key.host, params,
                           series->unit};
    AUTO_STRINGS struct strings fields = {0};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        AUTO_FREE char *field = text_field(texts[i]);
        strings_add(&fields, field);
    }
    return strings_join(&fields, ",");
}

void csv_write_samples(const struct result *result, FILE *out)
{
    fputs("metric,target,host,params,unit,round,value\n", out);
    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];
        AUTO_FREE char *key = key_fields(series);

        for (size_t j = 0; j < series->count; j++) {
            fprintf(out, "%s,%u,", key, series->rounds[j]);
            csv_write_number(out, series->samples[j], '\n');
        }
    }
}

static void write_summary_row(FILE *out, const struct series *series)
{
    const struct comparison *comparison = series->comparison;
    const struct summary *of = &series->summary;
    const double figures[] = {of->median, of->ci_low, of->ci_high, of->p95, of->min, of->max};
    AUTO_FREE char *key = key_fields(series);

    fprintf(out, "%s,%s,%zu,%zu,", key, better_name(series->better), series->count,
            series->failures);
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        csv_write_number(out, series->count ? figures[i] : NAN, ',');
    if (!comparison) {
        fputs(",,,,\n", out);
        return;
    }
    csv_write_text(out, comparison->baseline->key.target, ',');
    csv_write_number(out, comparison->ratio, ',');
    csv_write_number(out, comparison->ci_low, ',');
    csv_write_number(out, comparison->ci_high, ',');
    csv_write_text(out, verdict_name(comparison->verdict), '\n');
}

void csv_write_summary(const struct result *result, FILE *out)
{
    fputs("metric,target,host,params,unit,better,samples,failures,median,ci_low,ci_high,p95,min,"
          "max,baseline,ratio,ratio_low,ratio_high,verdict\n",
          out);
    for (size_t i = 0; i < result->series_count; i++)
        write_summary_row(out, result->series[i]);
}

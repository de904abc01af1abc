#include "result/rollback.h"

struct result_mark result_mark(const struct result *result)
{
    struct result_mark mark = {xcalloc(result->series_count + 1, sizeof(*mark.series)),
                               result->series_count, json_object_new_object()};

    for (size_t i = 0; i < result->series_count; i++)
        mark.series[i] =
            (struct series_mark){result->series[i]->count, result->series[i]->failures};
    json_member_foreach (result->document, member)
        json_set_int(mark.lengths, member.key, (int64_t)json_length(member.val));
    return mark;
}

void result_roll_back(struct result *result, const struct result_mark *mark)
{
    for (size_t i = 0; i < result->series_count; i++) {
        struct series_mark before =
            i < mark->series_count ? mark->series[i] : (struct series_mark){0};

        result->series[i]->count = before.count;
        result->series[i]->failures = before.failures;
    }
    json_member_foreach (result->document, member) {
        size_t kept = (size_t)json_get_int(mark->lengths, member.key);

        for (size_t i = json_length(member.val); i > kept; i--)
            if (json_get(json_object_array_get_idx(member.val, i - 1), RECORD_ROUND, json_type_int))
                json_object_array_del_idx(member.val, i - 1, 1);
    }
}

void result_mark_clear(struct result_mark *mark)
{
    free(mark->series);
    json_object_put(mark->lengths);
}

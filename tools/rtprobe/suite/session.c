#include "suite/session.h"

#include <string.h>

#include "result/rescue.h"
#include "suite/surroundings.h"
#include "util/suspension.h"

static bool same_text(json_object *a, json_object *b, const char *key)
{
    return strcmp(json_text_or_empty(a, key), json_text_or_empty(b, key)) == 0;
}

void session_put_entry(struct session *session, const char *list, json_object *entry)
{
    json_object *entries = json_ensure_array(session->recorder.result->document, list);
    size_t i = 0;

    for (; i < json_length(entries); i++) {
        json_object *other = json_object_array_get_idx(entries, i);
        if (same_text(entry, other, "name") && same_text(entry, other, "label") &&
            same_text(entry, other, "host"))
            break;
    }
    json_object_array_put_idx(entries, i, entry);
}

struct target *session_control(struct session *session)
{
    for (size_t i = 0; i < session->target_count; i++)
        if (session->targets[i].driver == session->machine.driver)
            return &session->targets[i];
    session_put_entry(session, "targets", json_object_get(session->machine.info));
    return &session->machine;
}

static void between_rounds(void *context)
{
    const struct surroundings *surroundings = context;

    result_back_up(surroundings->session->recorder.result, &surroundings->session->workspace);
    surroundings_sample(context);
}

/* Runs the rounds, and records the conditions that they ran under. */
static int run_watched(struct session *session, struct rounds *rounds, struct error *err)
{
    struct schedule *schedule = &session->schedule;
    struct surroundings surroundings;

    schedule->suspensions = suspension_count;
    schedule->before_round = between_rounds;
    schedule->watcher = &surroundings;
    surroundings_begin(&surroundings, session, rounds);
    int r = rounds_run(rounds, schedule, &session->recorder, err);
    surroundings_end(&surroundings);
    schedule->watcher = NULL;
    return r;
}

int session_run_rounds(struct session *session, struct rounds *rounds, struct error *err)
{
    struct schedule *schedule = &session->schedule;
    uint64_t *budget_ns = &session->settings.budget_ns, begin_ns = schedule->now_ns();
    size_t cells_left = session->cell_count - (size_t)(session->cell - session->cells);
    size_t parts = rounds->parts_before + 1 + rounds->parts_after;
    size_t parts_left = (cells_left - 1) * parts + 1 + rounds->parts_after;

    /* Each part gets an equal share of the budget, and leaves what it does not use to the rest. */
    schedule->gate = (struct gate){session->settings.detect, session->cell_count * parts};
    schedule->gate_deadline_ns = begin_ns + *budget_ns / parts_left;
    if (session->settings.has_gate && rounds->min_runs < GATE_MIN_ROUNDS)
        rounds->min_runs = GATE_MIN_ROUNDS;
    int r = run_watched(session, rounds, err);

    uint64_t used_ns = schedule->now_ns() - begin_ns;
    *budget_ns -= used_ns < *budget_ns ? used_ns : *budget_ns;
    return r;
}

struct session *trial_session(const struct trial *trial)
{
    return (struct session *)((char *)trial->recorder - offsetof(struct session, recorder));
}

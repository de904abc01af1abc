#include "suite/scenario.h"

#include "driver/payload.h"
#include "util/stop.h"

#define POD_OPS (OP_BIT(OP_SANDBOX_CREATE) | OP_BIT(OP_SANDBOX_DELETE))

/* A life being lived. */
struct living {
    struct session *session;
    struct life *life;
    struct container *container;
    uint64_t cpu_so_far_ns;
};

unsigned life_ops(enum life_kind kind, const struct target *target)
{
    static const unsigned timed[LIFE_KIND_COUNT] = {
        [LIFE_PLAIN] =
            OP_BIT(OP_CREATE) | OP_BIT(OP_START) | OP_BIT(OP_KILL) | OP_BIT(OP_DELETE) | POD_OPS,
        [LIFE_EVENTFUL] =
            OP_BIT(OP_EXEC) | OP_BIT(OP_PAUSE) | OP_BIT(OP_RESUME) | OP_BIT(OP_FORCE_DELETE),
        [LIFE_ONE_SHOT] = OP_BIT(OP_RUN),
        [LIFE_IMAGE] = OP_BIT(OP_BUILD) | OP_BIT(OP_IMAGE_REMOVE),
    };

    return timed[kind] & target->ops & ~target->idle_ops;
}

static uint64_t cpu_since_last_look(struct living *living)
{
    uint64_t before_ns = living->cpu_so_far_ns;

    scope_cpu_ns(&living->container->scope, &living->cpu_so_far_ns, &living->life->no_cpu_why);
    return living->cpu_so_far_ns - before_ns;
}

/*
 * Up to a tenth more, at random. Kernel waits end on a timer tick, so after a fixed gap a container
 * would start at a point between ticks that the one before it had chosen.
 */
static int idle(struct living *living, struct error *err)
{
    struct life *life = living->life;

    for (size_t i = 0; life->evict && i < life->evict->count; i++)
        page_cache_evict(life->evict->items[i], &life->eviction);
    if (life->gap_ns && sleep_for(life->gap_ns + random_below(&living->session->schedule.random,
                                                              life->gap_ns / 10)) < 0)
        return error_set(err, ECANCELED, "interrupted");
    cpu_since_last_look(living);
    return 0;
}

static bool has_payload(const struct living *living)
{
    return !living->life->spec.bundle;
}

static int check_not_started(struct container *container, struct error *err)
{
    char byte;

    if (!target_can(container->target, CAN_PASS_FDS) || container_read(container, &byte, 1) <= 0)
        return 0;
    return error_set(err, EIO,
                     "create wrote to the container's stdout, or ran the payload before start");
}

/* The time between the calls is ours, and is left out. */
static uint64_t time_to_ready(const struct life *life, const struct operation *start,
                              uint64_t arrived_ns)
{
    const struct phase *pod = &life->phases[OP_SANDBOX_CREATE], *create = &life->phases[OP_CREATE];

    return pod->end_ns - pod->begin_ns + create->end_ns - create->begin_ns + arrived_ns -
           start->begin_ns;
}

static int time_phase(struct living *living, enum op op, struct error *err)
{
    struct life *life = living->life;
    struct container *container = living->container;
    struct operation operation = {.op = op, .container = container, .argv = payload_once};
    bool reports = has_payload(living) && (op == OP_START || op == OP_EXEC || op == OP_RUN);
    uint64_t arrived_ns = 0;

    if (!(life_ops(life->kind, container->target) & OP_BIT(op)))
        return target_offers(container->target, op) ? container_do(container, op, err) : 0;

    if (life->observe)
        life->observe(life, op, false);
    if (operation_run(&operation, reports && op == OP_START ? &arrived_ns : NULL, err) < 0)
        return error_code(err);
    if (reports && payload_await(container, &arrived_ns, err) < 0)
        return err->code == ECANCELED ? -ECANCELED
                                      : error_wrap(err, "%s reported success", op_name(op));
    if (op == OP_CREATE && has_payload(living) && check_not_started(container, err) < 0)
        return error_code(err);

    struct phase *phase = &life->phases[op];
    *phase = (struct phase){true, operation.begin_ns, operation.end_ns, operation.child.pid,
                            cpu_since_last_look(living)};
    scope_peak_memory(&container->scope, &phase->peak_memory_bytes, &life->no_memory_why);
    if (reports && op == OP_START)
        life->ready_ns = time_to_ready(life, &operation, arrived_ns);
    if (life->observe)
        life->observe(life, op, true);
    return 0;
}

static int time_phases(struct living *living, const enum op *ops, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (time_phase(living, ops[i], err) < 0)
            return error_code(err);
    return 0;
}

static int live_plain(struct living *living, struct error *err)
{
    static const enum op birth[] = {OP_SANDBOX_CREATE, OP_CREATE, OP_START};
    static const enum op end[] = {OP_DELETE, OP_SANDBOX_DELETE};

    if (idle(living, err) < 0 || time_phases(living, birth, ARRAY_SIZE(birth), err) < 0)
        return error_code(err);
    if (living->life->exits_by_itself) {
        if (container_do(living->container, OP_WAIT, err) < 0)
            return error_code(err);
        cpu_since_last_look(living); /* the program's, and not the runtime's */
    } else if (time_phase(living, OP_KILL, err) < 0) {
        return error_code(err);
    }
    return time_phases(living, end, ARRAY_SIZE(end), err);
}

/* The gap comes after the start, since these happen to a container that has been running. */
static int live_eventful(struct living *living, struct error *err)
{
    static const enum op freezing[] = {OP_PAUSE, OP_RESUME};
    struct container *container = living->container;
    unsigned ops = life_ops(LIFE_EVENTFUL, container->target) & living->life->ops;
    uint64_t arrived_ns = 0;

    if (container_launch(container, err) < 0 ||
        (has_payload(living) && payload_await(container, &arrived_ns, err) < 0) ||
        idle(living, err) < 0)
        return error_code(err);
    if (ops & OP_BIT(OP_EXEC) && time_phase(living, OP_EXEC, err) < 0)
        return error_code(err);
    if (ops & (OP_BIT(OP_PAUSE) | OP_BIT(OP_RESUME)) &&
        time_phases(living, freezing, ARRAY_SIZE(freezing), err) < 0)
        return error_code(err);
    if (!(ops & OP_BIT(OP_FORCE_DELETE)))
        return container_destroy(container, err);
    return time_phases(living, (const enum op[]){OP_FORCE_DELETE, OP_SANDBOX_DELETE}, 2, err);
}

int life_run(struct session *session, struct target *target, struct life *life, struct error *err)
{
    AUTO_CONTAINER struct container *container = NULL;

    life->spec.argv = life->kind == LIFE_ONE_SHOT ? payload_once : payload_hold;
    if (container_new(target, &life->spec, &container, err) < 0)
        return error_code(err);

    struct living living = {session, life, container};
    if (life->kind == LIFE_PLAIN)
        return live_plain(&living, err);
    if (life->kind == LIFE_EVENTFUL)
        return live_eventful(&living, err);
    if (idle(&living, err) < 0)
        return error_code(err);
    if (life->kind == LIFE_ONE_SHOT)
        return time_phase(&living, OP_RUN, err);
    return time_phases(&living, (const enum op[]){OP_BUILD, OP_IMAGE_REMOVE}, 2, err);
}

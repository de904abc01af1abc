#include "trace/timeline.h"

#include <json-c/linkhash.h>
#include <linux/sched.h>
#include <string.h>

#include "common/alloc.h"
#include "trace/thread.h"

#define MAX_CPUS 8192

struct builder {
    struct timeline *timeline;
    const struct event_log *log;
    struct lh_table *threads;        /* TID -> the latest thread with that TID */
    struct lh_table *pids;           /* TID -> an event that gives that thread's PID */
    struct lh_table *older_programs; /* PID -> its program, for processes that predate the trace */
    /* System call name (interned) -> an earlier call, whose `rule` is reused. */
    struct lh_table *rules;
};

static void *look_up(struct lh_table *table, const void *key)
{
    void *found = NULL;

    lh_table_lookup_ex(table, key, &found);
    return found;
}

static void insert(struct lh_table *table, const void *key, const void *value)
{
    if (lh_table_insert(table, key, value) < 0)
        abort();
}

static void *tid_key(pid_t tid)
{
    return (void *)(uintptr_t)(uint32_t)tid;
}

static void index_thread(struct builder *builder, struct thread *thread, pid_t tid)
{
    thread->tid = tid;
    lh_table_delete(builder->threads, tid_key(tid));
    insert(builder->threads, tid_key(tid), thread);
}

static struct program_image *add_program(struct timeline *timeline, pid_t leader, uint64_t now_ns)
{
    struct program_image *program = xcalloc(1, sizeof(*program));

    *program = (struct program_image){.leader = leader, .first_ns = now_ns, .last_ns = now_ns};
    *ARRAY_APPEND(timeline->programs, timeline->program_count) = program;
    return program;
}

static void join_program(struct thread *thread, struct program_image *program)
{
    thread->now.program = program;
    *ARRAY_APPEND(program->threads, program->thread_count) = thread;
}

static struct thread *add_thread(struct builder *builder, pid_t tid, struct program_image *program)
{
    struct thread *thread = xcalloc(1, sizeof(*thread));

    *ARRAY_APPEND(builder->timeline->threads, builder->timeline->thread_count) = thread;
    thread->now.thread = thread;
    join_program(thread, program);
    index_thread(builder, thread, tid);
    if (pids_include(&builder->log->ignored, tid))
        thread->is_ignored = program->has_user_code = true;
    return thread;
}

/*
 * Returns the program of a thread that existed before the trace began. The trace lacks the clone()
 * of such threads, so only a common PID shows that they belong to one process.
 */
static struct program_image *older_program(struct builder *builder, pid_t tid, uint64_t now_ns)
{
    const struct event *with_pid = look_up(builder->pids, tid_key(tid));
    struct program_image *program =
        with_pid ? look_up(builder->older_programs, tid_key(with_pid->pid)) : NULL;

    if (program)
        return program;
    program = add_program(builder->timeline, tid, now_ns);
    program->lacks_older_mappings = true;
    if (with_pid)
        insert(builder->older_programs, tid_key(with_pid->pid), program);
    return program;
}

/*
 * Returns the thread with this TID, or NULL for the idle task. A thread that appears for the first
 * time is assumed to have been waiting until now.
 */
static struct thread *find_thread(struct builder *builder, pid_t tid, uint64_t now_ns)
{
    struct thread *thread = tid > 0 ? look_up(builder->threads, tid_key(tid)) : NULL;

    if (thread || tid <= 0)
        return thread;
    thread = add_thread(builder, tid, older_program(builder, tid, now_ns));
    thread->now.state = SPAN_WAITING;
    if (tid == builder->log->observer)
        builder->timeline->observer = thread;
    return thread;
}

static struct processor *processor_of(struct timeline *timeline, unsigned cpu)
{
    while (timeline->processor_count <= cpu)
        *ARRAY_APPEND(timeline->processors, timeline->processor_count) = (struct processor){0};
    return &timeline->processors[cpu];
}

static struct thread *running_thread(const struct processor *processor)
{
    return processor->switch_count ? processor->switches[processor->switch_count - 1].thread : NULL;
}

/*
 * Records that `thread` (NULL for the idle task) is running on the event's CPU at the event's time.
 */
static void mark_running(struct timeline *timeline, struct thread *thread,
                         const struct event *event)
{
    struct processor *processor = processor_of(timeline, event->cpu);

    if (running_thread(processor) != thread)
        *ARRAY_APPEND(processor->switches, processor->switch_count) =
            (struct cpu_switch){event->time_ns, thread};
    if (!thread)
        return;
    thread->now.cpu = event->cpu;
    thread->now.program->last_ns = event->time_ns;
    if (thread->now.state != SPAN_RUNNING) {
        thread_end_span(thread, event->time_ns);
        thread->now.state = SPAN_RUNNING;
    }
}

static void begin_call(struct builder *builder, struct thread *thread, const struct event *event)
{
    struct timeline *timeline = builder->timeline;
    const struct call *same_name = look_up(builder->rules, event->text);
    struct call *call = xcalloc(1, sizeof(*call));

    call->name = event->text;
    call->rule = same_name ? same_name->rule : call_rule_for(call->name);
    call->program = thread->now.program;
    memcpy(call->args, event->args, sizeof(call->args));
    call_resolve(call, thread->next_path, &call->program->open, timeline->names);
    if (!same_name)
        insert(builder->rules, call->name, call);
    *ARRAY_APPEND(timeline->calls, timeline->call_count) = call;

    /* Kernel threads make no system calls, so this thread was in user space until now. */
    if (thread->now.mode == MODE_UNKNOWN)
        thread->now.mode = MODE_USER;
    thread_set_mode(thread, MODE_CALL, event->time_ns);
    thread->now.call = call;
    thread->next_path = NULL;
    thread->mappings_before_call = call->program->mapping_count;
    call->program->has_user_code = true;
    if (call->rule.category == CATEGORY_EXEC || strcmp(call->name, "exit_group") == 0) {
        call->program->killer = thread;
        call->program->signalled_ns = 0;
    }
}

static void switch_in(struct timeline *timeline, struct thread *thread, const struct event *event)
{
    if (thread)
        thread_switch_in(thread);
    mark_running(timeline, thread, event);
}

static void spawn(struct builder *builder, struct thread *parent, const struct event *event)
{
    struct program_image *from = parent->now.program, *program = from;

    if (thread_call(parent))
        parent->now.call->clone_flags = (uint64_t)event->value;
    if (!(event->value & CLONE_THREAD)) {
        program = add_program(builder->timeline, event->other, event->time_ns);
        program->name = from->name;
        program->predecessor = from;
        program->is_fork = true;
        program->root_spawn_ns =
            parent == builder->timeline->observer ? event->time_ns : from->root_spawn_ns;
        program->open = descriptors_copy(&from->open);
    }

    struct thread *child = add_thread(builder, event->other, program);
    child->parent = parent;
    child->now.begin_ns = event->time_ns;
    child->now.state = SPAN_READY;
    if (thread_call(parent)) {
        /* The child begins by returning from its parent's call. */
        struct call *call = xcalloc(1, sizeof(*call));

        *call = (struct call){parent->now.call->name, parent->now.call->rule, .is_inherited = true,
                              .program = program};
        *ARRAY_APPEND(builder->timeline->calls, builder->timeline->call_count) = call;
        child->now.mode = MODE_CALL;
        child->now.call = call;
    }
}

/*
 * A program that is executed through /proc/self/exe or a descriptor is named "exe" or a number.
 * Such a name is useless in a report.
 */
static bool is_useful_name(const char *name)
{
    return name && strcmp(name, "exe") != 0 && name[strspn(name, "0123456789")];
}

static void exec_program(struct builder *builder, struct thread *thread, const struct event *event)
{
    struct program_image *old = thread->now.program;
    struct program_image *program = add_program(builder->timeline, event->tid, event->time_ns);
    struct call *call = thread_call(thread);

    program->name = is_useful_name(thread->next_name) ? thread->next_name : old->name;
    program->root_spawn_ns = old->root_spawn_ns;
    old->pid = event->pid;
    program->starting = program->has_user_code = true;
    program->predecessor = old;
    thread_hand_over_mappings(thread, program);
    thread_end_span(thread, event->time_ns);
    join_program(thread, program);
    if (call) {
        call->program = program;
        call->path = event->text;
    }
}

static void send_kill(struct builder *builder, const struct thread *sender,
                      const struct event *event)
{
    const struct thread *target = find_thread(builder, event->other, event->time_ns);

    if (target && target != sender) {
        target->now.program->killer = sender;
        target->now.program->signalled_ns = event->time_ns;
    }
}

/* Bills the exit of a killed thread to a made-up system call named "exit". */
static void die(struct builder *builder, struct thread *thread, const struct event *event)
{
    const struct event call = {event->time_ns, .text = "exit"};

    thread_note_killer(thread, event->time_ns);
    thread->now.program->starting = false;
    begin_call(builder, thread, &call);
}

static void apply(struct builder *builder, struct thread *thread, const struct event *event)
{
    struct call *call = thread_call(thread);
    enum span_mode mode = thread->now.mode;

    switch (event->kind) {
    case EVENT_CALL:
        begin_call(builder, thread, event);
        break;
    case EVENT_RETURN:
        thread_return(thread, event);
        break;
    case EVENT_PATH:
        if (call)
            call_resolve(call, event->text, &call->program->open, builder->timeline->names);
        else
            thread->next_path = event->text;
        break;
    case EVENT_CGROUP:
    case EVENT_CGROUP_JOIN:
        if (call) {
            call->cgroup = event->text;
            call->joins = event->kind == EVENT_CGROUP_JOIN;
        }
        break;
    case EVENT_FAULT:
        thread_set_mode(thread, MODE_FAULT, event->time_ns);
        break;
    case EVENT_SOFTIRQ:
        if (mode == MODE_USER)
            thread_set_mode(thread, MODE_SOFTIRQ, event->time_ns);
        break;
    case EVENT_FAULT_END:
    case EVENT_SOFTIRQ_END:
        if (mode == (event->kind == EVENT_FAULT_END ? MODE_FAULT : MODE_SOFTIRQ))
            thread_set_mode(thread, MODE_USER, event->time_ns);
        break;
    case EVENT_SWITCH:
        thread_switch_out(thread, event);
        break;
    case EVENT_SPAWN:
        spawn(builder, thread, event);
        break;
    case EVENT_RENAME:
        thread_rename(thread, event->text);
        break;
    case EVENT_EXEC:
        exec_program(builder, thread, event);
        break;
    case EVENT_KILL:
        send_kill(builder, thread, event);
        break;
    case EVENT_KILLED:
        die(builder, thread, event);
        break;
    case EVENT_MAPPING:
        *ARRAY_APPEND(thread->now.program->mappings, thread->now.program->mapping_count) =
            (struct mapped_code){event->time_ns, *event->mapping};
        break;
    case EVENT_SAMPLE:
        thread_add_stack(thread, event);
        break;
    case EVENT_WAKE:
    case EVENT_QUOTA_REFILL:
    case EVENT_WAIT_STACK:
        break;
    }
}

static struct thread *thread_of_event(struct builder *builder, const struct event *event)
{
    struct thread *running = running_thread(processor_of(builder->timeline, event->cpu));

    if (event->kind == EVENT_FAULT || event->kind == EVENT_FAULT_END ||
        event->kind == EVENT_MAPPING || event->kind == EVENT_SAMPLE)
        return running;
    /* When a thread other than the main one calls execve(), it takes over the main thread's TID. */
    if (running && event->tid > 0 && running->tid != event->tid && thread_call(running) &&
        running->now.call->rule.category == CATEGORY_EXEC &&
        running->now.program->leader == event->tid)
        index_thread(builder, running, event->tid);
    return find_thread(builder, event->tid, event->time_ns);
}

static void replay_event(struct builder *builder, const struct event *event)
{
    struct timeline *timeline = builder->timeline;
    struct thread *thread = thread_of_event(builder, event);

    /* This may come just after the context switch, so it is no sign that the thread runs. */
    if (event->kind == EVENT_WAIT_STACK) {
        if (thread)
            thread_add_stack(thread, event);
        return;
    }
    if (event->kind == EVENT_QUOTA_REFILL)
        *ARRAY_APPEND(timeline->quota_refills_ns, timeline->quota_refill_count) = event->time_ns;
    mark_running(timeline, thread, event);
    if (thread) {
        apply(builder, thread, event);
        if (event->pid)
            thread->now.program->pid = event->pid;
    }
    if (event->kind == EVENT_SWITCH)
        switch_in(timeline, find_thread(builder, event->other, event->time_ns), event);
    else if (event->kind == EVENT_WAKE && event->other > 0)
        thread_wake(find_thread(builder, event->other, event->time_ns), thread, event);
}

static struct lh_table *new_table(void)
{
    struct lh_table *table = lh_kptr_table_new(512, NULL);

    if (!table)
        abort();
    return table;
}

void timeline_build(struct timeline *timeline, const struct event_log *log, struct names *names)
{
    struct builder builder = {timeline, log, new_table(), new_table(), new_table(), new_table()};

    *timeline = (struct timeline){.names = names};
    for (size_t i = 0; i < log->count; i++)
        if (log->events[i].pid && !look_up(builder.pids, tid_key(log->events[i].tid)))
            insert(builder.pids, tid_key(log->events[i].tid), &log->events[i]);
    for (size_t i = 0; i < log->count; i++)
        if (log->events[i].cpu < MAX_CPUS)
            replay_event(&builder, &log->events[i]);
    for (size_t i = 0; i < timeline->thread_count; i++) {
        thread_end_span(timeline->threads[i], log->events[log->count - 1].time_ns);
        thread_mark_idle_spans(timeline->threads[i]);
    }
    lh_table_free(builder.threads);
    lh_table_free(builder.pids);
    lh_table_free(builder.older_programs);
    lh_table_free(builder.rules);
}

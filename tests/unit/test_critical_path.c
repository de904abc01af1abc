/* Tests the analysis of a trace on synthetic events. Times here are in microseconds. */
#include "testing.h"

#include <linux/sched.h>

#include "trace/busy_threads.h"
#include "trace/profile.h"

enum {
    IDLE,
    OBSERVER = 10,
    RUNTIME,
    THREAD,
    CHILD,
    DAEMON,
    KTHREAD
};

#define US 1000
#define BEGIN 10

static struct event_log trace;
static struct names names;
static struct profile profile;
static bool has_quota;

static void add(uint64_t time, unsigned cpu, pid_t tid, struct event event)
{
    event.time_ns = time * US;
    event.cpu = cpu;
    event.tid = tid;
    event.text = event.text ? names_intern(&names, event.text) : NULL;

    struct event *place = ARRAY_APPEND(trace.events, trace.count);
    for (; place > trace.events && place[-1].time_ns > event.time_ns; place--)
        *place = place[-1];
    *place = event;
}

/* Unless a test says otherwise, each thread has a CPU to itself. */
#define AT(time, tid, ...) add((time), (tid), (tid), (struct event){.kind = __VA_ARGS__})

static void call(uint64_t from, uint64_t to, pid_t tid, const char *name, uint64_t first,
                 const char *path, int64_t result)
{
    AT(from, tid, EVENT_CALL, .text = name, .args = {first});
    if (path)
        AT(from, tid, EVENT_PATH, .text = path);
    AT(to, tid, EVENT_RETURN, .value = result);
}

/* The thread enters the call at `from` and blocks. At `to`, `waker` or else a timer wakes it. */
static void wait_in(uint64_t from, uint64_t to, pid_t tid, const char *name, pid_t waker)
{
    AT(from, tid, EVENT_CALL, .text = name, .args = {99});
    AT(from, tid, EVENT_SWITCH, .value = LEAVE_WAITING, .text = "old");
    AT(to, waker, EVENT_WAKE, .other = tid, .value = waker ? WAKE_BY_THREAD : WAKE_BY_HARDIRQ);
    AT(to, tid, EVENT_RETURN);
}

static void spawn(uint64_t time, pid_t parent, pid_t child, int64_t flags)
{
    AT(time, parent, EVENT_CALL, .text = "clone");
    AT(time, parent, EVENT_SPAWN, .other = child, .value = flags);
    AT(time, parent, EVENT_RETURN);
    AT(time, child, EVENT_RETURN);
}

/* The runtime is started at BEGIN, and its start-up is over at 20. */
static int begin(__attribute__((unused)) void **state)
{
    trace.observer = OBSERVER;
    spawn(5, OBSERVER, RUNTIME, 0);
    AT(BEGIN, RUNTIME, EVENT_CALL, .text = "execve");
    AT(15, RUNTIME, EVENT_RENAME, .text = "rt");
    AT(20, RUNTIME, EVENT_EXEC, .text = "/bin/rt");
    AT(20, RUNTIME, EVENT_RETURN);
    return 0;
}

static void start_main(void)
{
    call(20, 20, RUNTIME, "getuid", 0, NULL, 0);
}

static void analyse(uint64_t end, uint64_t resolution)
{
    struct timeline timeline;
    uint64_t by_category_ns = 0, by_cost_ns = 0, drawn_ns = 0;

    timeline_build(&timeline, &trace, &names);
    profile_make(&profile, &timeline, &(struct phase_bounds){BEGIN * US, end * US, has_quota}, NULL,
                 resolution);
    timeline_clear(&timeline);

    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        by_category_ns += profile.category_ns[category];
    for (size_t i = 0; i < profile.cost_count; i++)
        by_cost_ns += profile.costs[i].total_ns;
    for (size_t i = 0; i < profile.slice_count; i++) {
        assert_int_equal(profile.slices[i].begin_ns, drawn_ns);
        drawn_ns = profile.slices[i].end_ns;
    }
    assert_int_equal(by_category_ns, (end - BEGIN) * US);
    assert_int_equal(by_cost_ns, by_category_ns);
    assert_int_equal(drawn_ns, by_category_ns);
}

/* The runtime exits at `end`, which the observer has been waiting for. */
static void finish(uint64_t end)
{
    AT(end, RUNTIME, EVENT_CALL, .text = "exit_group");
    wait_in(6, end, OBSERVER, "ppoll", RUNTIME);
    analyse(end, 1000000);
}

static int clear_trace(__attribute__((unused)) void **state)
{
    profile_clear(&profile);
    names_clear(&names);
    free(trace.events);
    pids_clear(&trace.ignored);
    trace = (struct event_log){0};
    has_quota = false;
    return 0;
}

#define assert_us(category, us) assert_int_equal(profile.category_ns[CATEGORY_##category], (us)*US)

static void assert_sentence(const char *sentence)
{
    AUTO_STRINGS struct strings told = {0};

    for (size_t i = 0; i < profile.cost_count; i++) {
        AUTO_FREE char *text = cost_describe(&profile.costs[i], "create");
        strings_add(&told, text);
    }
    AUTO_FREE char *all = strings_join(&told, "\n");
    assert_contains(all, sentence);
}

static const struct cost *cost_of(enum cost_kind kind)
{
    size_t i = 0;

    while (i + 1 < profile.cost_count && profile.costs[i].key.kind != kind)
        i++;
    assert_int_equal(profile.costs[i].key.kind, kind);
    return &profile.costs[i];
}

TEST(calls_are_categorised_by_name_and_file)
{
    call(30, 40, RUNTIME, "mount", 0, "/proc", 0);
    call(40, 42, RUNTIME, "openat", -100, "/sys/fs/cgroup/a", 3);
    call(42, 45, RUNTIME, "openat", 3, "cgroup.procs", 4);
    call(45, 65, RUNTIME, "write", 4, NULL, 2 << 20);
    call(65, 65, RUNTIME, "close", 4, NULL, 0);
    call(65, 72, RUNTIME, "write", 4, NULL, 1); /* descriptor 4 no longer refers to that file */
    call(72, 80, RUNTIME, "prctl", 22, NULL, 0);
    call(80, 89, RUNTIME, "unshare", 0, NULL, 0);
    call(89, 100, RUNTIME, "mkdir", 0, "/run/x", 0);
    call(100, 101, RUNTIME, "syscall_999", 0, NULL, 0);
    finish(101);
    assert_us(EXEC, 10);
    assert_us(COMPUTE, 10);
    assert_us(MOUNT, 10);
    assert_us(CGROUP, 25);
    assert_us(PROCESS, 7);
    assert_us(SECCOMP, 8);
    assert_us(NAMESPACE, 9);
    assert_us(FILE, 11);
    assert_us(SYSCALL, 1);
    assert_sentence("on 1 write call in create, moving 2.00 MiB (/sys/fs/cgroup/a/cgroup.procs)");
}

static void fault(uint64_t from, uint64_t to, pid_t tid)
{
    add(from, tid, 0, (struct event){.kind = EVENT_FAULT});
    add(to, tid, 0, (struct event){.kind = EVENT_FAULT_END});
}

TEST(calls_and_faults_during_start_up_count_as_exec)
{
    call(25, 30, RUNTIME, "openat", -100, "/lib/libc.so.6", 3);
    fault(30, 37, RUNTIME);
    call(40, 50, RUNTIME, "openat", -100, "config.json", 4);
    fault(50, 53, RUNTIME);
    AT(53, RUNTIME, EVENT_SOFTIRQ);
    AT(55, RUNTIME, EVENT_SOFTIRQ_END);
    finish(55);
    assert_us(EXEC, 22);
    assert_us(COMPUTE, 8);
    assert_us(FILE, 10);
    assert_us(MEMORY, 3);
    assert_us(UNEXPLAINED, 2);
}

TEST(a_wait_is_replaced_by_what_the_waker_did)
{
    start_main();
    spawn(30, RUNTIME, CHILD, 0);
    call(30, 35, RUNTIME, "mkdir", 0, "/off/the/path", 0);
    call(30, 90, CHILD, "mount", 0, NULL, 0);
    wait_in(35, 90, RUNTIME, "read", CHILD);
    finish(100);
    assert_us(MOUNT, 60);
    assert_us(FILE, 0);
    assert_us(COMPUTE, 20);
}

TEST(a_sleep_that_is_resumed_counts_once)
{
    start_main();
    wait_in(20, 99020, RUNTIME, "epoll_pwait", IDLE);
    wait_in(99020, 100020, RUNTIME, "epoll_pwait", IDLE);
    finish(100020);
    assert_us(SLEEP, 100000);
    assert_sentence("rt sleeps 100 ms once in create");
}

TEST(polling_counts_each_sleep)
{
    start_main();
    for (uint64_t time = 20; time < 6000; time += 2000) {
        wait_in(time, time + 2000, RUNTIME, "nanosleep", IDLE);
        call(time + 2000, time + 2000, RUNTIME, "kill", 0, NULL, 0);
    }
    finish(6020);
    assert_sentence("rt sleeps 3 times in create, 6.00 ms in all");
}

TEST(a_monitor_thread_that_wakes_the_worker_does_not_turn_work_into_sleep)
{
    start_main();
    spawn(20, RUNTIME, THREAD, CLONE_THREAD);
    for (uint64_t time = 20; time < 1000; time += 100)
        wait_in(time, time + 100, THREAD, "nanosleep", IDLE);
    call(20, 1000, RUNTIME, "mount", 0, NULL, 0);
    wait_in(1000, 1020, RUNTIME, "futex", THREAD);
    finish(1020);
    assert_us(MOUNT, 980);
    assert_us(SLEEP, 20);
}

TEST(a_monitor_thread_does_not_turn_sleep_into_work)
{
    start_main();
    spawn(20, RUNTIME, THREAD, CLONE_THREAD);
    for (uint64_t time = 20; time < 4000; time += 100)
        wait_in(time, time + 90, THREAD, "nanosleep", IDLE);
    wait_in(4020, 9000, THREAD, "futex", IDLE);
    wait_in(20, 5020, RUNTIME, "futex", IDLE);
    finish(5020);
    assert_us(SLEEP, 5000);
}

static void work_beside_the_main_thread(uint64_t until)
{
    start_main();
    spawn(20, RUNTIME, THREAD, CLONE_THREAD);
    call(20, until, THREAD, "mount", 0, NULL, 0);
    AT(until, THREAD, EVENT_SWITCH, .value = LEAVE_DEAD);
}

TEST(work_that_nobody_waits_for_is_not_billed)
{
    work_beside_the_main_thread(4000);
    wait_in(20, 5020, RUNTIME, "nanosleep", IDLE);
    finish(5020);
    assert_us(SLEEP, 5000);
    assert_us(MOUNT, 0);
}

TEST(a_thread_that_an_exit_kills_was_not_waited_for)
{
    start_main();
    spawn(20, RUNTIME, THREAD, CLONE_THREAD);
    call(20, 500, RUNTIME, "mount", 0, NULL, 0);
    AT(500, RUNTIME, EVENT_CALL, .text = "exit_group");
    AT(510, RUNTIME, EVENT_SWITCH, .value = LEAVE_DEAD);
    AT(520, THREAD, EVENT_KILLED);
    wait_in(6, 600, OBSERVER, "ppoll", THREAD);
    analyse(600, 500);
    assert_us(MOUNT, 480);
    assert_us(COMPUTE, 10);
}

TEST(a_busy_process_that_a_signal_kills_was_not_waited_for)
{
    start_main();
    call(1, 2, DAEMON, "getuid", 0, NULL, 0);
    call(20, 500, RUNTIME, "mount", 0, NULL, 0);
    AT(500, RUNTIME, EVENT_KILL, .other = DAEMON);
    AT(500, DAEMON, EVENT_KILLED);
    wait_in(6, 600, OBSERVER, "ppoll", DAEMON);
    analyse(600, 500);
    assert_us(MOUNT, 480);
    assert_us(PROCESS, 100);
}

TEST(work_that_a_thread_polls_for_is_billed)
{
    work_beside_the_main_thread(4500);
    for (uint64_t time = 20; time < 5000; time += 1000)
        wait_in(time, time + 1000, RUNTIME, "nanosleep", IDLE);
    finish(5020);
    assert_us(MOUNT, 4480);
    assert_us(SLEEP, 520);
}

TEST(a_lock_is_named_by_the_function_that_takes_it)
{
    static const char *const cases[][2] = {
        {"schedule __mutex_lock mutex_lock cgroup_kn_lock_live cgroup_mkdir ", "cgroup_mutex"},
        {"schedule __mutex_lock rtnl_lock_killable register_netdev ", "rtnl_lock"},
        {"schedule rwsem_down_write_slowpath down_write copy_mnt_ns ",
         "namespace_sem (the mount table)"},
        {"schedule percpu_rwsem_wait __percpu_down_read cgroup_can_fork ",
         "cgroup_threadgroup_rwsem"},
        {"schedule __mutex_lock pipe_write ", NULL},
        {"schedule rwsem_down_read_slowpath down_read_killable m_start seq_read_iter ", NULL},
        {"schedule synchronize_rcu rcu_sync_enter percpu_down_write cgroup_attach_lock ", NULL},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(kernel_wait_from_stack(cases[i][0], &names).lock ?: "",
                            cases[i][1] ?: "");
}

TEST(a_kernel_wait_is_billed_to_its_call)
{
    start_main();
    AT(20, RUNTIME, EVENT_CALL, .text = "write", .args = {7});
    AT(20, RUNTIME, EVENT_SWITCH, .value = LEAVE_UNINTERRUPTIBLE,
       .stack = "__schedule synchronize_rcu rcu_sync_enter percpu_down_write cgroup_attach_lock ");
    AT(9020, KTHREAD, EVENT_WAKE, .other = RUNTIME, .value = WAKE_BY_THREAD);
    add(9050, RUNTIME, IDLE, (struct event){.kind = EVENT_SWITCH, .other = RUNTIME});
    AT(9050, RUNTIME, EVENT_CGROUP_JOIN, .text = "/box");
    AT(9050, RUNTIME, EVENT_RETURN);
    finish(9050);
    assert_us(CGROUP, 9000);
    assert_us(CPU_WAIT, 30);
    assert_sentence("rt waits 9.00 ms for an RCU grace period, once in create, inside write at "
                    "cgroup_attach_lock (joining the cgroup /box)");
}

TEST(a_daemon_is_billed_only_while_its_client_waits)
{
    start_main();
    call(20, 50, RUNTIME, "mount", 0, NULL, 0);
    call(1, 80, DAEMON, "unshare", 0, NULL, 0);
    wait_in(50, 80, RUNTIME, "recvmsg", DAEMON);
    finish(80);
    assert_us(MOUNT, 30);
    assert_us(NAMESPACE, 30);
}

TEST(a_daemon_whose_calls_are_ignored_is_unexplained)
{
    pids_add(&trace.ignored, DAEMON);
    start_main();
    call(20, 50, RUNTIME, "mount", 0, NULL, 0);
    AT(1, DAEMON, EVENT_RETURN);
    wait_in(50, 80, RUNTIME, "recvmsg", DAEMON);
    finish(80);
    assert_us(UNEXPLAINED, 30);
}

TEST(only_an_older_thread_of_another_process_counts_as_busy)
{
    size_t count;

    trace.reader = THREAD;
    for (uint64_t time = 30; time < 10030; time++)
        for (pid_t tid = OBSERVER; tid <= KTHREAD; tid++)
            if (tid != CHILD || time % 2)
                AT(time, tid, EVENT_CALL, .text = "getppid");
    AT(10030, DAEMON, EVENT_SWITCH, .text = "busy");
    AT(10030, CHILD, EVENT_SPAWN, .other = KTHREAD);

    AUTO_FREE struct busy_thread *threads = busy_threads_find(&trace, &count);
    assert_int_equal(count, 1);
    assert_int_equal(threads[0].tid, DAEMON);
    assert_string_equal(threads[0].name, "busy");
}

TEST(a_repeated_poll_is_one_wait_and_not_a_sleep)
{
    start_main();
    call(1, 900, DAEMON, "unshare", 0, NULL, 0);
    wait_in(20, 600, RUNTIME, "poll", IDLE);
    wait_in(610, 900, RUNTIME, "poll", DAEMON);
    finish(900);
    assert_us(NAMESPACE, 880);
}

TEST(a_daemons_threads_are_known_as_one_process_by_their_pid)
{
    start_main();
    AT(1, DAEMON, EVENT_RETURN, .pid = 77);
    AT(1, THREAD, EVENT_RETURN, .pid = 77);
    call(2, 70, DAEMON, "unshare", 0, NULL, 0);
    AT(70, DAEMON, EVENT_SWITCH, .value = LEAVE_WAITING);
    wait_in(2, 80, THREAD, "nanosleep", IDLE);
    wait_in(20, 80, RUNTIME, "recvmsg", THREAD);
    finish(80);
    assert_us(NAMESPACE, 50);
    assert_us(SLEEP, 10);
}

TEST(a_phase_may_end_before_the_observer_is_woken)
{
    call(20, 60, RUNTIME, "mount", 0, NULL, 0);
    wait_in(6, 65, OBSERVER, "ppoll", RUNTIME);
    analyse(60, 500);
    assert_us(MOUNT, 40);
}

TEST(the_observers_polls_may_time_out_while_a_driver_checks_the_result)
{
    spawn(6, OBSERVER, THREAD, CLONE_THREAD);
    call(1, 60, DAEMON, "mount", 0, NULL, 0);
    wait_in(BEGIN, 60, THREAD, "recvmsg", DAEMON);
    wait_in(61, 200, THREAD, "recvmsg", DAEMON);
    wait_in(7, 40, OBSERVER, "ppoll", IDLE);
    wait_in(41, 100, OBSERVER, "ppoll", IDLE);
    wait_in(101, 150, OBSERVER, "ppoll", IDLE);
    wait_in(151, 201, OBSERVER, "ppoll", THREAD);
    analyse(60, 500);
    assert_us(MOUNT, 50);
}

TEST(a_phase_may_end_between_two_polls_of_the_observer)
{
    call(20, 60, RUNTIME, "mount", 0, NULL, 0);
    wait_in(6, 58, OBSERVER, "ppoll", IDLE);
    AT(61, RUNTIME, EVENT_SWITCH, .value = LEAVE_DEAD);
    call(62, 63, OBSERVER, "ppoll", 0, NULL, 1);
    analyse(63, 500);
    assert_us(MOUNT, 38);
    assert_us(SLEEP, 0);
}

static void lose_cpu_to(pid_t rival)
{
    AT(30, RUNTIME, EVENT_SWITCH, .other = rival, .value = LEAVE_PREEMPTED);
    add(30, RUNTIME, rival, (struct event){.kind = EVENT_CALL, .text = "mount"});
    add(70, RUNTIME, rival, (struct event){.kind = EVENT_SWITCH, .other = RUNTIME});
    finish(70);
}

TEST(preemption_by_an_unrelated_process_is_other_work)
{
    lose_cpu_to(DAEMON);
    assert_us(OTHER_WORK, 40);
    assert_us(CPU_WAIT, 0);
}

TEST(preemption_by_a_kernel_thread_is_one_wait_for_a_cpu)
{
    AT(30, RUNTIME, EVENT_SWITCH, .other = KTHREAD, .value = LEAVE_PREEMPTED);
    add(50, RUNTIME, KTHREAD, (struct event){.kind = EVENT_SWITCH, .other = KTHREAD + 1});
    add(70, RUNTIME, KTHREAD + 1, (struct event){.kind = EVENT_SWITCH, .other = RUNTIME});
    finish(70);
    assert_us(CPU_WAIT, 40);
    assert_int_equal(cost_of(COST_CPU_WAIT)->count, 1);
}

/* The runtime is ready from 30 to 9000, while its CPU runs `rival`. A quota is refilled at 8000. */
static void wait_through_a_refill(pid_t rival)
{
    AT(30, RUNTIME, EVENT_SWITCH, .other = rival, .value = LEAVE_PREEMPTED);
    add(8000, KTHREAD, IDLE, (struct event){.kind = EVENT_QUOTA_REFILL});
    add(9000, RUNTIME, rival, (struct event){.kind = EVENT_SWITCH, .other = RUNTIME});
    finish(9000);
}

TEST(waiting_beside_an_idle_cpu_until_a_refill_is_throttling)
{
    wait_through_a_refill(IDLE);
    assert_us(THROTTLED, 7970);
    assert_us(CPU_WAIT, 1000);
}

TEST(on_a_busy_cpu_a_refill_may_be_another_cgroups)
{
    wait_through_a_refill(KTHREAD + 1);
    assert_us(THROTTLED, 0);
}

TEST(on_a_busy_cpu_the_cgroups_counter_shows_throttling)
{
    has_quota = true;
    wait_through_a_refill(KTHREAD + 1);
    assert_us(THROTTLED, 7970);
}

TEST(a_late_cpu_without_a_refill_is_no_throttling)
{
    has_quota = true;
    AT(30, RUNTIME, EVENT_SWITCH, .value = LEAVE_PREEMPTED);
    add(9000, RUNTIME, IDLE, (struct event){.kind = EVENT_SWITCH, .other = RUNTIME});
    finish(9000);
    assert_us(CPU_WAIT, 8970);
}

TEST(preemption_by_a_child_is_billed_as_the_childs_work)
{
    spawn(25, RUNTIME, CHILD, 0);
    lose_cpu_to(CHILD);
    assert_us(MOUNT, 40);
}

TEST(a_wake_up_may_come_before_the_thread_has_left_its_cpu)
{
    start_main();
    spawn(20, RUNTIME, CHILD, 0);
    call(20, 50, CHILD, "mount", 0, NULL, 0);
    AT(49, RUNTIME, EVENT_CALL, .text = "read");
    AT(50, CHILD, EVENT_WAKE, .other = RUNTIME, .value = WAKE_BY_THREAD);
    AT(50, RUNTIME, EVENT_SWITCH, .value = LEAVE_WAITING);
    add(60, RUNTIME, IDLE, (struct event){.kind = EVENT_SWITCH, .other = RUNTIME});
    finish(60);
    assert_us(MOUNT, 30);
    assert_us(UNEXPLAINED, 0);
}

TEST(time_without_a_known_cause_is_unexplained)
{
    start_main();
    AT(20, RUNTIME, EVENT_CALL, .text = "futex");
    AT(20, RUNTIME, EVENT_SWITCH, .value = LEAVE_WAITING);
    AT(50, RUNTIME, EVENT_RETURN); /* with no wake-up */
    add(50, KTHREAD, IDLE, (struct event){.kind = EVENT_SWITCH, .other = KTHREAD});
    wait_in(50, 90, RUNTIME, "ppoll", KTHREAD);
    finish(90);
    assert_us(UNEXPLAINED, 70);
}

TEST(an_empty_trace_explains_nothing)
{
    trace.count = 0;
    analyse(110, 500);
    assert_us(UNEXPLAINED, 100);
}

TEST(the_parts_add_up_whatever_the_events)
{
    static const char *const texts[] = {"read",  "openat", "execve",   "nanosleep", "clone",
                                        "close", "dup2",   "sendfile", "/a",        ""};
    struct random random = {7};

    for (int round = 0; round < 300; round++) {
        begin(NULL);
        for (uint64_t time = 20; time < 400; time += random_below(&random, 3)) {
            struct event event = {
                .kind = (enum event_kind)random_below(&random, EVENT_QUOTA_REFILL + 1),
                .other = OBSERVER + (pid_t)random_below(&random, 5),
                .value = (int64_t)random_below(&random, 4),
                .text = texts[random_below(&random, ARRAY_SIZE(texts))]};

            if (event.kind == EVENT_CALL)
                event.args[0] = event.args[1] = random_below(&random, 4);
            if (event.kind == EVENT_SPAWN && event.value)
                event.value = CLONE_THREAD;
            add(time, (unsigned)random_below(&random, 2),
                OBSERVER + (pid_t)random_below(&random, 5), event);
        }
        analyse(390, 1 + random_below(&random, 100));
        clear_trace(NULL);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, begin, clear_trace)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(calls_are_categorised_by_name_and_file),
        CASE(calls_and_faults_during_start_up_count_as_exec),
        CASE(a_wait_is_replaced_by_what_the_waker_did),
        CASE(a_sleep_that_is_resumed_counts_once),
        CASE(polling_counts_each_sleep),
        CASE(a_monitor_thread_that_wakes_the_worker_does_not_turn_work_into_sleep),
        CASE(a_monitor_thread_does_not_turn_sleep_into_work),
        CASE(a_kernel_wait_is_billed_to_its_call),
        CASE(a_daemon_is_billed_only_while_its_client_waits),
        CASE(a_daemon_whose_calls_are_ignored_is_unexplained),
        CASE(only_an_older_thread_of_another_process_counts_as_busy),
        CASE(a_daemons_threads_are_known_as_one_process_by_their_pid),
        CASE(a_phase_may_end_before_the_observer_is_woken),
        CASE(the_observers_polls_may_time_out_while_a_driver_checks_the_result),
        CASE(a_phase_may_end_between_two_polls_of_the_observer),
        CASE(a_repeated_poll_is_one_wait_and_not_a_sleep),
        CASE(work_that_nobody_waits_for_is_not_billed),
        CASE(a_thread_that_an_exit_kills_was_not_waited_for),
        CASE(a_busy_process_that_a_signal_kills_was_not_waited_for),
        CASE(work_that_a_thread_polls_for_is_billed),
        CASE(a_lock_is_named_by_the_function_that_takes_it),
        CASE(preemption_by_an_unrelated_process_is_other_work),
        CASE(preemption_by_a_kernel_thread_is_one_wait_for_a_cpu),
        CASE(waiting_beside_an_idle_cpu_until_a_refill_is_throttling),
        CASE(on_a_busy_cpu_a_refill_may_be_another_cgroups),
        CASE(on_a_busy_cpu_the_cgroups_counter_shows_throttling),
        CASE(a_late_cpu_without_a_refill_is_no_throttling),
        CASE(preemption_by_a_child_is_billed_as_the_childs_work),
        CASE(a_wake_up_may_come_before_the_thread_has_left_its_cpu),
        CASE(time_without_a_known_cause_is_unexplained),
        CASE(an_empty_trace_explains_nothing),
        cmocka_unit_test(the_parts_add_up_whatever_the_events),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

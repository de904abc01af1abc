/* Every command, suite, driver and kind of journal entry: one row each. */
#include "cmd/command.h"
#include "driver/driver.h"
#include "host/journal.h"
#include "report/section.h"
#include "suite/suite.h"

/* clang-format off */
#define COMMANDS(ROW) \
    ROW(lifecycle) \
    ROW(kernel) \
    ROW(explain) \
    ROW(workload) \
    ROW(scale) \
    ROW(limits) \
    ROW(network) \
    ROW(pidcheck) \
    ROW(audit) \
    ROW(conform) \
    ROW(ns) \
    ROW(run) \
    ROW(cluster) \
    ROW(report) \
    ROW(compare) \
    ROW(merge) \
    ROW(shell) \
    ROW(list) \
    ROW(doctor) \
    ROW(clean) \
    ROW(version)

#define SUITES(ROW) \
    ROW(lifecycle) \
    ROW(kernel) \
    ROW(explain) \
    ROW(workload) \
    ROW(scale) \
    ROW(limits) \
    ROW(network)

#if WITH_ENGINES
#define ENGINE_ROW(ROW, name) ROW(name)
#else
#define ENGINE_ROW(ROW, name)
#endif

#define DRIVERS(ROW) \
    ROW(oci) \
    ROW(host) \
    ENGINE_ROW(ROW, docker) \
    ENGINE_ROW(ROW, podman) \
    ENGINE_ROW(ROW, containerd) \
    ENGINE_ROW(ROW, cri) \
    ENGINE_ROW(ROW, crio)

#define JOURNAL_KINDS(ROW) \
    ROW(tree) \
    ROW(cgroup) \
    ROW(process) \
    ROW(samples) \
    ROW(slice) \
    ENGINE_ROW(ROW, engine) \
    ENGINE_ROW(ROW, podman_service) \
    ROW(overhead) \
    ROW(trace_instance) \
    ROW(link) \
    ROW(nft_table)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct command name##_command;
#define POINT_TO_COMMAND(name) &name##_command,
COMMANDS(DECLARE_COMMAND)
const struct command *const commands[] = {COMMANDS(POINT_TO_COMMAND) NULL};

#define DECLARE_SUITE(name) extern const struct suite name##_suite;
#define POINT_TO_SUITE(name) &name##_suite,
SUITES(DECLARE_SUITE)
const struct suite *const suites[] = {SUITES(POINT_TO_SUITE) NULL};

#define DESCRIBE_SUITE(name) {#name, &name##_suite.metrics, &name##_suite.options},
const struct suite_info suite_infos[] = {SUITES(DESCRIBE_SUITE){0}};

/* The report has a section for each suite, and then one that compares the hosts. */
#define SECTIONS(ROW) SUITES(ROW) ROW(nodes)
#define DECLARE_SECTION(name) extern const struct section name##_section;
#define POINT_TO_SECTION(name) &name##_section,
SECTIONS(DECLARE_SECTION)
const struct section *const sections[] = {SECTIONS(POINT_TO_SECTION) NULL};

const char *const reference_runtimes[] = {"builtin", NULL};

#define DECLARE_DRIVER(name) extern const struct driver name##_driver;
#define POINT_TO_DRIVER(name) &name##_driver,
DRIVERS(DECLARE_DRIVER)
const struct driver *const drivers[] = {DRIVERS(POINT_TO_DRIVER) NULL};

#define DECLARE_KIND(name) extern const struct journal_kind name##_journal_kind;
#define POINT_TO_KIND(name) &name##_journal_kind,
JOURNAL_KINDS(DECLARE_KIND)
const struct journal_kind *const journal_kinds[] = {JOURNAL_KINDS(POINT_TO_KIND) NULL};

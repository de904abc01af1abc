/* Identifying and listing containers, on a made-up procfs. */
#include "testing.h"

#include <fcntl.h>
#include <nsinspect.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/file.h"
#include "util/text.h"

#define A "aaaa456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define B "bbbb456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define C "cccc456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "11111111-2222-4333-8444-555555555555"
#define UID_ "11111111_2222_4333_8444_555555555555"
#define HASH "0123456789abcdef0123456789abcdef" /* a static pod's UID, or an ECS task's id */
#define HANDLE "01234567-89ab-cdef-0123-4567"
#define USER "/user.slice/user-1000.slice/user@1000.service"
#define BURSTABLE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_ ".slice"
#define POD "/kubepods/burstable/pod" UID

static char root[64];
static struct error err;
static struct nsi_resolver *resolver;

static void put(const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, name);
    AUTO_FREE char *dir = xstrndup(path, (size_t)(strrchr(path, '/') - path));

    assert_int_equal(directory_make(dir, 0755, &err), 0);
    assert_int_equal(file_write(path, text, &err), 0);
}

static void put_link(const char *dir, const char *name, const char *target)
{
    AUTO_FREE char *parent = xasprintf("%s/%s", root, dir);
    AUTO_FREE char *path = xasprintf("%s/%s", parent, name);

    assert_int_equal(directory_make(parent, 0755, &err), 0);
    assert_int_equal(symlink(target, path), 0);
}

static void open_resolver(const char *trusted_parent)
{
    const char *parents[] = {trusted_parent, NULL};
    struct nsi_resolver_options options = {sizeof(options), root, parents};

    nsi_resolver_free(resolver);
    assert_int_equal(nsi_resolver_new(&options, &resolver), 0);
}

static int set_up(__attribute__((unused)) void **state)
{
    snprintf(root, sizeof(root), "/tmp/rtprobe-container-XXXXXX");
    assert_non_null(mkdtemp(root));
    open_resolver(NULL);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    nsi_resolver_free(resolver);
    resolver = NULL;
    return tree_remove(root, &err);
}

/* Writes the answer on one line, with an id of 64 digits cut to its first. Frees `identity`. */
static char *describe(int r, struct nsi_identity *identity)
{
    AUTO_STRINGS struct strings words = {0};

    if (r < 0)
        return xstrdup(r == -ENOENT ? "none" : r == -ENODATA ? "hidden" : strerror(-r));
    for (const struct nsi_identity *at = identity; at; at = at->enclosing) {
        strings_addf(&words, "%s %s %.*s", nsi_certainty_name(at->certainty),
                     nsi_engine_name(at->engine), strlen(at->id) == 64 ? 1 : 99, at->id);
        if (at->pod_uid)
            strings_addf(&words, "pod %.*s", strlen(at->pod_uid) == 64 ? 1 : 99, at->pod_uid);
        if (at->qos)
            strings_add(&words, nsi_qos_name(at->qos));
        if (at->rootless)
            strings_addf(&words, "user %u", at->owner_uid);
        if (at->enclosing)
            strings_add(&words, "in");
    }
    nsi_identity_free(identity);
    return strings_join(&words, " ");
}

static void assert_path(const char *path, const char *expected)
{
    struct nsi_identity *identity = NULL;
    int r = nsi_container_identify_cgroup(resolver, NULL, path, &identity);
    AUTO_FREE char *answer = describe(r, identity);

    if (strcmp(answer, expected) != 0)
        fail_msg("%s: \"%s\", not \"%s\"", path, answer, expected);
}

/* `cgroups` is the text of /proc/PID/cgroup. */
static void assert_process(const char *cgroups, const char *expected)
{
    struct nsi_identity *identity = NULL;

    put("7/cgroup", cgroups);
    int r = nsi_container_identify(resolver, 7, &identity);
    AUTO_FREE char *answer = describe(r, identity);
    if (strcmp(answer, expected) != 0)
        fail_msg("%s: \"%s\", not \"%s\"", cgroups, answer, expected);
}

/* Each path is that of a container's top cgroup. */
static const char *const layouts[][2] = {
    /* Docker */
    {"/docker/" A, "certain docker a"},
    {"/system.slice/docker-" A ".scope", "certain docker a"},
    {"/" A, "certain unknown a"},
    {"/moby/" A, "certain docker a"},
    {"/nomad.slice/docker-" A ".scope", "certain docker a"},
    {"/actions_job/" A, "certain docker a"},
    {"/azpl_job/" A, "certain docker a"},
    {"/docker/buildkit/k2xq7v0c9mz4p1r8t5w3y6b0d", "certain docker k2xq7v0c9mz4p1r8t5w3y6b0d"},
    {"/buildkit/buildkit/k2xq7v0c9", "certain docker k2xq7v0c9"},
    {"/docker/buildx/" A, "certain docker a"},
    {"/system.slice/system.slice:docker:k2xq7v0c9", "certain docker k2xq7v0c9"},
    {"/my/parent/" A, "unverified unknown a"},
    {"/system.slice/docker.service/docker/" A, "unverified docker a"},
    {USER "/user.slice/docker-" A ".scope", "claimed docker a user 1000"},
    {USER "/docker.service/" A, "claimed unknown a user 1000"},
    /* Podman */
    {"/machine.slice/libpod-" A ".scope", "certain podman a"},
    {"/libpod_parent/libpod-" A, "certain podman a"},
    {"/libpod_parent/" B "/libpod-" A, "certain podman a pod b"},
    {"/mine/" B "/libpod-" A, "unverified podman a pod b"},
    {"/machine.slice/machine-libpod_pod_" B ".slice/libpod-" A ".scope", "certain podman a pod b"},
    {"/system.slice/web.service/libpod-payload-" A, "unverified podman a"},
    {USER "/user.slice/libpod-" A ".scope", "claimed podman a user 1000"},
    {USER "/user.slice/user-libpod_pod_" B ".slice/libpod-" A ".scope",
     "claimed podman a pod b user 1000"},
    {USER "/user.slice/podman-4242.scope/" A, "claimed unknown a user 1000"},
    /* containerd */
    {"/default/" A, "certain containerd a"},
    {"/default/redis", "unverified containerd redis"},
    {"/k8s.io/" A, "certain containerd a"},
    {"/system.slice/nerdctl-" A ".scope", "certain containerd a"},
    {"/system.slice/containerd-" A ".scope", "certain containerd a"},
    /* Kubernetes with the cgroupfs driver, which k3s long used */
    {POD "/" A, "certain unknown a pod " UID " burstable"},
    {"/kubepods/pod" UID "/" A, "certain unknown a pod " UID " guaranteed"},
    {"/kubepods/besteffort/pod" UID "/crio-" A, "certain cri-o a pod " UID " besteffort"},
    {"/kubepods/burstable/pod" HASH "/" A, "certain unknown a pod " HASH " burstable"},
    {"/kubepods/pod" UID_ "/" A, "certain unknown a pod " UID " guaranteed"},
    {"/kubepods" POD "/" A, "certain unknown a pod " UID " burstable"}, /* Docker Desktop */
    {"/pod" UID "/" A, "certain unknown a pod " UID},
    {"/other/pod" UID "/" A, "unverified unknown a pod " UID},
    {"/system.slice/k3s.service" POD "/" A, "unverified unknown a pod " UID " burstable"},
    {"/system.slice/k3s.service" BURSTABLE "/cri-containerd-" A ".scope",
     "unverified containerd a pod " UID " burstable"},
    {USER "/app.slice/k3s-rootless.service" POD "/" A,
     "claimed unknown a pod " UID " burstable user 1000"},
    /* Kubernetes with the systemd driver */
    {BURSTABLE "/cri-containerd-" A ".scope", "certain containerd a pod " UID " burstable"},
    {BURSTABLE "/crio-" A ".scope", "certain cri-o a pod " UID " burstable"},
    {BURSTABLE "/docker-" A ".scope", "certain docker a pod " UID " burstable"},
    {"/kubepods.slice/kubepods-pod" UID_ ".slice/crio-" A ".scope",
     "certain cri-o a pod " UID " guaranteed"},
    {"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" UID ".slice/docker-" A
     ".scope",
     "certain docker a pod " UID " besteffort"},
    {"/kubepods.slice/kubepods-pod" HASH ".slice/crio-" A ".scope",
     "certain cri-o a pod " HASH " guaranteed"},
    /* The kubelet uses systemd, and the runtime does not */
    {"/kubepods-besteffort-pod" UID_ ".slice:cri-containerd:" A,
     "certain containerd a pod " UID " besteffort"},
    {"/system.slice/containerd.service/kubepods-pod" UID_ ".slice:cri-containerd:" A,
     "unverified containerd a pod " UID " guaranteed"},
    /* kind, k3d, and other engines in containers */
    {"/docker/" B POD "/" A, "claimed unknown a pod " UID " burstable in certain docker b"},
    {"/docker/" B "/docker/" B "/kubelet" POD "/" A,
     "claimed unknown a pod " UID " burstable in certain docker b"},
    {"/system.slice/docker-" B ".scope/kubelet.slice/kubelet-kubepods.slice/"
     "kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-pod" UID_
     ".slice/cri-containerd-" A ".scope",
     "claimed containerd a pod " UID " besteffort in certain docker b"},
    {"/kubelet" POD "/" A, "certain unknown a pod " UID " burstable"},
    {"/docker/" B "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" UID_
     ".slice/cri-containerd-" A ".scope",
     "claimed containerd a pod " UID " guaranteed in certain docker b"},
    {"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" UID_ ".slice/cri-containerd-" A
     ".scope",
     "certain containerd a pod " UID " guaranteed"},
    {POD "/" B "/docker/" A, "claimed docker a in certain unknown b pod " UID " burstable"},
    {"/lxc.payload.ci/docker/" B "/default/job",
     "claimed containerd job in claimed docker b in certain lxc ci"},
    /* Kata */
    {POD "/kata_" A, "certain kata a pod " UID " burstable"},
    {"/kata_overhead/" A, "certain kata a"},
    {"/kata_overhead/vm1", "certain kata vm1"},
    {"/docker/kata_" A, "certain kata a"},
    {"/vc/kata_" A, "certain kata a"},
    /* LXC, LXD and Incus; libvirt */
    {"/lxc.payload.web", "certain lxc web"},
    {"/lxc.payload/web", "certain lxc web"},
    {"/lxc/101", "certain lxc 101"},
    {"/lxc/lxc.payload.web", "certain lxc web"},
    {"/lxc/" A, "certain lxc a"},
    {USER "/app.slice/run-r1.scope/lxc.payload.web", "claimed lxc web user 1000"},
    {"/machine.slice/machine-lxc\\x2d42\\x2dweb.scope", "certain libvirt lxc-42-web"},
    {"/machine/lxc-42-web.libvirt-lxc", "certain libvirt lxc-42-web"},
    {"/machine/a.partition/b.partition/lxc-42-web.libvirt-lxc", "certain libvirt lxc-42-web"},
    {"/machine.slice/machine-a.slice/machine-lxc\\x2d42\\x2dweb.scope",
     "certain libvirt lxc-42-web"},
    /* systemd-nspawn */
    {"/machine.slice/systemd-nspawn@web.service/payload", "certain systemd-nspawn web"},
    {"/machine.slice/machine-my\\x2dweb.scope/payload", "certain systemd-nspawn my-web"},
    {"/machine.slice/machine-lxc\\x2dweb.scope/payload", "certain systemd-nspawn lxc-web"},
    {"/machine.slice/web.scope/payload", "certain systemd-nspawn web"},
    {"/system.slice/job.service/payload", "unverified systemd-nspawn job.service"},
    /* Amazon ECS and Cloud Foundry */
    {"/ecs/" UID "/" A, "certain unknown a"},
    {"/ecs/" HASH "/" HASH "-1234567890", "certain unknown " HASH "-1234567890"},
    {"/ecstasks.slice/ecstasks-" HASH ".slice/docker-" A ".scope", "certain docker a"},
    {"/garden/" HANDLE, "certain garden " HANDLE},
    {"/system.slice/garden.service/garden/good/" HANDLE, "unverified garden " HANDLE},
    /* From another cgroup namespace */
    {"/../crio-" A ".scope", "unverified cri-o a"},
    {"/../../../burstable/pod" UID "/" A, "unverified unknown a pod " UID " burstable"},
    {"/../../pod" UID "/" A, "unverified unknown a pod " UID},
    {"/../../default/redis", "unverified containerd redis"},
};

TEST(knows_each_layout)
{
    static const char *const below[] = {
        "", "/container", "/init.scope", "/ns/system.slice/a", "/payload", " (deleted)"};

    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(below); j++) {
            AUTO_FREE char *path = xasprintf("%s%s", layouts[i][0], below[j]);
            struct nsi_identity *identity;

            if (strstr(path, "/payload/payload")) /* one machine in another */
                continue;
            assert_path(path, layouts[i][1]);
            assert_int_equal(nsi_container_identify_cgroup(resolver, NULL, path, &identity), 0);
            assert_string_equal(identity->cgroup, layouts[i][0]);
            nsi_identity_free(identity);
        }
    }
}

TEST(monitors_shims_and_the_host_are_in_no_container)
{
    static const char *const paths[] = {
        "/",
        "/docker",
        "/init.scope",
        "/system.slice/containerd.service",
        "/system.slice/docker.service",
        "/system.slice/var-lib-docker-containers-" A "-mounts-shm.mount",
        "/system.slice/" A ".service", /* a health check of Podman's */
        "/system.slice/web.service/runtime",
        "/machine.slice/libpod-conmon-" A ".scope",
        "/machine.slice/machine-libpod_pod_" B ".slice/libpod-conmon-" A ".scope",
        "/libpod_parent/conmon",
        "/libpod_parent/" B "/conmon",
        BURSTABLE,
        BURSTABLE "/crio-conmon-" A ".scope",
        POD,
        POD "/crio-conmon-" A,
        "/system.slice:crio-conmon:" A,
        "/lxc.monitor.web",
        "/lxc.monitor/web",
        "/lxc/lxc.monitor.web",
        "/lxc.pivot",
        "/k3s",
        "/machine/qemu-1-vm.libvirt-qemu/emulator",
        USER "/payload",
        "/machine.slice/systemd-nspawn@web.service/supervisor",
        "/machine.slice/machine-qemu\\x2d1\\x2dvm.scope/libvirt/emulator",
        "/system.slice/a.service/default/b",
        USER "/user.slice/podman-pause-0a1b2c3d.scope",
        USER "/app.slice/vte-spawn-" UID ".scope",
        "/" A "0",
        "/docker-" A ".mount",
    };

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        assert_path(paths[i], "none");
    assert_path("docker/" A, strerror(EINVAL));
}

/* Whoever controls the first cgroup makes each of the layouts below it. */
TEST(a_child_cgroup_cannot_pass_for_another_container)
{
    static const char *const controlled[] = {
        "/docker/" C,
        POD "/" C,
        "/machine.slice/libpod-" C ".scope/container",
        "/" C,
        "/lxc.payload.mine",
        "/default/mine",
        "/a-bare-runtimes-container",
        "/system.slice/delegated.service",
        USER,
    };

    for (size_t i = 0; i < ARRAY_SIZE(controlled); i++) {
        struct nsi_identity *real = NULL, *forged;

        nsi_container_identify_cgroup(resolver, NULL, controlled[i], &real);
        for (size_t j = 0; j < ARRAY_SIZE(layouts); j++) {
            AUTO_FREE char *path = xasprintf("%s%s", controlled[i], layouts[j][0]);

            if (nsi_container_identify_cgroup(resolver, NULL, path, &forged) < 0) {
                assert_null(real);
                continue;
            }
            for (const struct nsi_identity *at = forged; at; at = at->enclosing)
                if (at->certainty == NSI_CERTAIN)
                    assert_true(real && strcmp(at->id, real->id) == 0 && !at->enclosing);
            nsi_identity_free(forged);
        }
        nsi_identity_free(real);
    }
    assert_path("/docker/" C "/conmon", "certain docker c");
    assert_path("/docker/" C "/libpod-" A, "claimed podman a in certain docker c");
    assert_path("/" C "/libpod-conmon-" A, "certain unknown c");
    assert_path("/ecs/" HASH "/" C "/libpod-" A, "claimed podman a in certain unknown c");
    assert_path("/ecs/" HASH "/" C "/conmon", "certain unknown c");
    assert_path(USER "/payload/user@7.service/docker-" A ".scope", "claimed docker a user 1000");
    assert_path(USER "/user@0.service/docker-" A ".scope", "claimed docker a user 1000");
    assert_path(USER "/user@7.service/docker-" A ".scope", "claimed docker a user 1000");
}

TEST(trusts_the_parents_that_it_is_given)
{
    struct nsi_resolver_options options = {sizeof(options), root, (const char *[]){"a", NULL}};
    struct nsi_resolver *refused = NULL;

    open_resolver("/my/parent/");
    assert_path("/my/parent/" A, "certain unknown a");
    assert_path("/my/parent" POD "/" A, "certain unknown a pod " UID " burstable");
    assert_path("/my/parent/" A "/" B, "claimed unknown b in certain unknown a");
    assert_path("/my/parent/other/" A, "unverified unknown a");
    assert_path("/my/parent2/" A, "unverified unknown a");
    assert_path("/my/parent/../" A, "unverified unknown a");
    open_resolver("/docker/" B);
    assert_path("/docker/" B "/docker/" A, "certain docker a in certain docker b");
    assert_int_equal(nsi_resolver_new(&options, &refused), -EINVAL);
}

TEST(chooses_among_v1_hierarchies)
{
    assert_process("3:rdma:/\n2:cpu,cpuacct:/docker/" A "\n1:name=systemd:/a.service\n0::/\n",
                   "certain docker a");
    assert_process("2:memory:/user.slice\n1:name=systemd:" USER "/libpod-" A ".scope\n",
                   "claimed podman a user 1000");
    assert_process("2:name=systemd:" USER "/docker-" B ".scope\n1:pids:/docker/" A "\n",
                   "certain docker a");
    assert_process("2:pids:/docker/" B "\n1:name=systemd:/docker/" B "/docker/" A "\n",
                   "claimed docker a in certain docker b");
    assert_process("2:memory:/kata_overhead/" A "\n1:cpu:" POD "/kata_" A "\n",
                   "certain kata a pod " UID " burstable");
    assert_process("3:name=systemd:/docker/" B "\n2:pids:/docker/" A "\n", "unverified docker a");
    /* The engine left the container at the root of one hierarchy, where it named a cgroup. */
    assert_process("3:rdma:/docker/" B "\n2:pids:/mine/" A "\n", "unverified docker b");
    assert_process("3:pids:/mine/" A "\n2:rdma:/docker/" B "\n", "unverified docker b");
    assert_process("2:pids:/\n0::/init.scope\n", "none");
    assert_process("nonsense\n", strerror(EBADMSG));
}

static void put_status(pid_t pid, bool on_host)
{
    AUTO_FREE char *name = xasprintf("%d/status", pid);

    put(name, on_host ? "\nUid: 0 0 0 0\nGid: 0 0 0 0\nNSpid: 7\n"
                      : "\nUid: 0 0 0 0\nGid: 0 0 0 0\nNSpid: 7 1\n");
}

TEST(tells_a_monitor_from_a_container_by_its_pid_namespace)
{
    put_status(7, true);
    assert_process("0::/mine/" A "/conmon\n", "none");
    assert_process("0::/system.slice/job.service/payload\n", "none");
    assert_process("0::/machine/lxc-42-web.libvirt-lxc\n", "none");
    put_status(7, false);
    assert_process("0::/machine/lxc-42-web.libvirt-lxc\n", "certain libvirt lxc-42-web");
    assert_process("0::/mine/" A "/conmon\n", "unverified unknown a");
    assert_process("0::/system.slice/job.service/payload\n",
                   "unverified systemd-nspawn job.service");
}

#define BIND(source, target) "9 1 8:1 " source " " target " rw - ext4 /dev/sda1 rw\n"

static void bind_files(const char *mountinfo)
{
    put("self/mountinfo", mountinfo);
    open_resolver(NULL);
}

TEST(from_a_cgroup_namespace_without_the_hosts_cgroups)
{
    put_link("self/ns", "cgroup", "cgroup:[4026532999]");
    bind_files("");
    assert_process("0::/\n", "hidden");
    assert_process("0::/../../init.scope\n", "none");
    assert_process("0::/docker/" A "\n", "unverified docker a");

    bind_files(BIND("/var/lib/docker/containers/" B "/hostname", "/etc/hostname"));
    assert_process("0::/\n", "unverified docker b");
    assert_process("0::/docker/" A "\n", "claimed docker a in unverified docker b");
    assert_process("2:rdma:/\n1:pids:/../..\n", "none");
    assert_process("2:rdma:/\n1:pids:/../" A "\n", "unverified unknown a");
    open_resolver("/");
    assert_process("0::/\n", "none");
    assert_process("0::/docker/" A "\n", "certain docker a");
    assert_process("0::/../docker/" A "\n", "unverified docker a");

    bind_files(BIND("/overlay-containers/" B "/userdata/.containerenv", "/run/.containerenv"));
    assert_process("0::/\n", "unverified podman b");
    bind_files(BIND("/overlay-containers/" B "/userdata/.containerenv", "/run/.containerenv")
                   BIND("/var/lib/kubelet/pods/" UID "/etc-hosts", "/etc/hosts"));
    assert_process("0::/\n", "hidden");
}

TEST(any_path_gives_parts_of_itself)
{
    struct random random = {5};

    for (size_t i = 0; i < 20000; i++) {
        AUTO_FREE char *path = random_mutation(&random, layouts[i % ARRAY_SIZE(layouts)][0]);
        struct nsi_identity *identity = NULL;
        int r = nsi_container_identify_cgroup(resolver, NULL, path, &identity);

        assert_true(r == 0 || ((r == -ENOENT || r == -EINVAL) && !identity));
        for (const struct nsi_identity *at = identity; at; at = at->enclosing) {
            assert_true(*at->id && text_starts_with(path, at->cgroup));
            assert_true(strstr(at->cgroup, at->id) || strchr(at->cgroup, '\\'));
            assert_true(!at->enclosing || at->certainty == NSI_CLAIMED);
        }
        nsi_identity_free(identity);
    }
}

static void put_process(pid_t pid, pid_t parent, int start_ticks, char state, const char *cgroup)
{
    AUTO_FREE char *stat_name = xasprintf("%d/stat", pid), *name = xasprintf("%d/cgroup", pid);
    AUTO_FREE char *line = xasprintf("0::%s\n", cgroup);
    AUTO_FREE char *stat = xasprintf("%d (a) %c %d 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d 0\n", pid,
                                     state, parent, start_ticks);

    put(stat_name, stat);
    put(name, line);
}

/* Each container is written as its id's first character, its init, and then all its members. */
static struct nsi_containers *assert_list(struct nsi_list_options options, const char *expected)
{
    AUTO_STRINGS struct strings words = {0};
    const struct nsi_listed_container *each;
    struct nsi_containers *list;

    assert_int_equal(nsi_containers_list(resolver, &options, &list), 0);
    for (size_t i = 0; (each = nsi_containers_get(list, i)); i++) {
        strings_addf(&words, "%c%d:", *each->identity->id, each->record->init_pid);
        assert_ptr_equal(nsi_containers_records(list)[i], each->record);
        for (size_t j = 0; j < each->member_count; j++) {
            strings_addf(&words, "%d", each->members[j]->pid);
            assert_ptr_equal(nsi_containers_find(list, each->members[j]->pid), each);
        }
    }
    AUTO_FREE char *text = strings_join(&words, " ");
    assert_string_equal(text, expected);
    assert_null(nsi_containers_find(list, 1));
    return list;
}

static bool skip_a(const char *id, __attribute__((unused)) const char *cgroup, void *calls)
{
    ++*(int *)calls;
    return strcmp(id, A) == 0;
}

TEST(lists_containers_and_pods)
{
    struct nsi_list_options options = NSI_LIST_OPTIONS_INIT;
    int calls = 0;

    put_process(1, 0, 1, 'S', "/init.scope");
    put_process(10, 30, 5, 'S', POD "/" A); /* after PIDs have wrapped around */
    put_process(11, 1, 4, 'S', POD "/crio-conmon-" A);
    put_process(20, 1, 6, 'S', POD "/" B);
    put_process(21, 20, 7, 'S', POD "/" B "/docker/" C);
    put_process(30, 11, 5, 'S', POD "/" A "/init.scope");
    put_process(31, 11, 2, 'Z', POD "/" A);
    put_process(40, 1, 9, 'S', USER POD "/" A); /* a user's copy */
    put_process(50, 1, 9, 'Z', "/docker/" C);

    struct nsi_containers *list = assert_list(options, "a30: 10 30 b20: 20 21 a40: 40");
    const struct nsi_pod *pod = nsi_containers_pod(list, 0);
    assert_string_equal(pod->uid, UID);
    assert_int_equal(pod->container_count, 2);
    assert_ptr_equal(pod->containers[1], nsi_containers_get(list, 1));
    assert_ptr_equal(nsi_containers_get(list, 2)->pod, nsi_containers_pod(list, 1));
    assert_null(nsi_containers_pod(list, 2));
    assert_string_equal(pod->containers[0]->record->cgroups[0].path, POD "/" A);
    assert_false(pod->containers[0]->record->untrusted);
    assert_true(nsi_containers_get(list, 2)->record->untrusted);
    nsi_containers_free(list);

    options.nested = true;
    nsi_containers_free(assert_list(options, "a30: 10 30 b20: 20 c21: 21 a40: 40"));
    options.skip = skip_a;
    options.context = &calls;
    nsi_containers_free(assert_list(options, "b20: 20 c21: 21"));
    assert_int_equal(calls, 5);
}

TEST(the_container_of_pid_1_is_the_host)
{
    put_process(1, 0, 1, 'S', "/docker/" C "/init.scope");
    put_process(2, 1, 2, 'S', "/docker/" C);
    put_process(3, 1, 3, 'S', "/docker/" C "/docker/" A);
    put_process(4, 3, 4, 'S', "/docker/" C "/docker/" A "/docker/" B);
    nsi_containers_free(assert_list((struct nsi_list_options)NSI_LIST_OPTIONS_INIT, "a3: 3 4"));
}

TEST(a_virtual_machine_is_one_sandboxed_container)
{
    put_process(1, 0, 1, 'S', "/");
    put_process(2, 1, 2, 'S', "/kata_overhead/" A);
    put_process(3, 2, 3, 'S', POD "/kata_" A);
    put_process(4, 1, 4, 'S', BURSTABLE "/cri-containerd-" B ".scope");
    put_process(5, 1, 5, 'S', "/docker/" C);
    put_link("1/ns", "mnt", "mnt:[4026531841]");
    put_link("4/ns", "mnt", "mnt:[4026531841]");
    put_link("5/ns", "mnt", "mnt:[4026532000]");

    struct nsi_containers *list =
        assert_list((struct nsi_list_options)NSI_LIST_OPTIONS_INIT, "a2: 2 3 b4: 4 c5: 5");
    assert_string_equal(nsi_containers_get(list, 0)->pod->uid, UID);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(nsi_containers_get(list, i)->record->sandboxed, i < 2);
    nsi_containers_free(list);
}

TEST(libvirts_controller_is_not_the_containers_init)
{
    put_process(1, 0, 1, 'S', "/");
    put_process(2, 1, 2, 'S', "/machine.slice/machine-lxc\\x2d2\\x2dweb.scope/libvirt");
    put_process(3, 2, 3, 'S', "/machine.slice/machine-lxc\\x2d2\\x2dweb.scope/libvirt");
    put_status(2, true);
    put_status(3, false);
    nsi_containers_free(assert_list((struct nsi_list_options)NSI_LIST_OPTIONS_INIT, "l3: 3"));
}

TEST(a_process_in_two_containers_is_a_certain_member_of_neither)
{
    put_process(1, 0, 1, 'S', "/");
    put_process(2, 1, 2, 'S', "/");
    put_process(3, 1, 3, 'S', "/");
    put("2/cgroup", "2:rdma:/\n1:pids:/docker/" B "\n");
    put("3/cgroup", "2:rdma:/docker/" B "\n1:pids:/docker/" A "\n");

    struct nsi_containers *list =
        assert_list((struct nsi_list_options)NSI_LIST_OPTIONS_INIT, "b2: 2 b3: 3");
    assert_int_equal(nsi_containers_find(list, 2)->identity->certainty, NSI_CERTAIN);
    assert_int_equal(nsi_containers_find(list, 3)->identity->certainty, NSI_UNVERIFIED);
    nsi_containers_free(list);
}

TEST(an_exiting_thread_does_not_hide_its_process_on_v1)
{
    put_process(1, 0, 1, 'S', "/");
    put("7/stat", "7 (a) Z 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 5 0\n");
    assert_process("1:pids:/\n0::/\n", strerror(ESRCH));
    assert_process("1:pids:/\n0::/docker/" B "\n", "certain docker b");

    put("7/task/7/stat", "7 (a) Z 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 5 0\n");
    put("7/task/8/stat", "8 (a) S 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 5 0\n");
    put("7/task/8/cgroup", "1:pids:/docker/" A "\n0::/\n");
    assert_process("1:pids:/\n0::/\n", "certain docker a");
    nsi_containers_free(assert_list((struct nsi_list_options)NSI_LIST_OPTIONS_INIT, "a7: 7"));
}

/* Otherwise it would take a container's view of the cgroups for the host's. */
TEST(no_resolver_is_made_if_its_cgroup_namespace_cannot_be_read)
{
    struct nsi_resolver *refused = NULL;
    struct rlimit before;
    int lowest_free = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

    close(lowest_free);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free + 1, before.rlim_max}), 0);
    int r = nsi_resolver_new(NULL, &refused);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(r, -EMFILE);
}

#define ON_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FIXTURE(knows_each_layout),
        ON_FIXTURE(monitors_shims_and_the_host_are_in_no_container),
        ON_FIXTURE(a_child_cgroup_cannot_pass_for_another_container),
        ON_FIXTURE(trusts_the_parents_that_it_is_given),
        ON_FIXTURE(chooses_among_v1_hierarchies),
        ON_FIXTURE(tells_a_monitor_from_a_container_by_its_pid_namespace),
        ON_FIXTURE(from_a_cgroup_namespace_without_the_hosts_cgroups),
        ON_FIXTURE(any_path_gives_parts_of_itself),
        ON_FIXTURE(lists_containers_and_pods),
        ON_FIXTURE(the_container_of_pid_1_is_the_host),
        ON_FIXTURE(a_virtual_machine_is_one_sandboxed_container),
        ON_FIXTURE(libvirts_controller_is_not_the_containers_init),
        ON_FIXTURE(a_process_in_two_containers_is_a_certain_member_of_neither),
        ON_FIXTURE(an_exiting_thread_does_not_hide_its_process_on_v1),
        ON_FIXTURE(no_resolver_is_made_if_its_cgroup_namespace_cannot_be_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "plan/oci_schema.h"

#include <string.h>

#include "util/text.h"

#define MAPPINGS "[{'containerID': 'uint32', 'hostID': 'uint32', 'size': 'uint32'}]"
#define HOOKS "[{'path': 'path', 'args': ['text'], 'env': ['variable'], 'timeout': 'uint32'}]"
#define THROTTLES "[{'major': 'int', 'minor': 'int', 'rate': 'uint'}]"
#define ACTION                                                                                     \
    "'SCMP_ACT_ALLOW|SCMP_ACT_ERRNO|SCMP_ACT_KILL|SCMP_ACT_KILL_PROCESS|SCMP_ACT_KILL_THREAD|"     \
    "SCMP_ACT_LOG|SCMP_ACT_NOTIFY|SCMP_ACT_TRACE|SCMP_ACT_TRAP'"

/*
 * A node has the shape of the value that it describes. An array holds the node of its items, and
 * the key "*" stands for any key. A scalar names its type, or lists its values between "|".
 * This is JSON with single quotes, which json-c accepts.
 */
static const char process_node[] =
    "{'terminal': 'bool', 'consoleSize': {'height': 'uint32', 'width': 'uint32'},"
    " 'user': {'uid': 'uint32', 'gid': 'uint32', 'umask': 'uint32', 'additionalGids': ['uint32']},"
    " 'args': ['text'], 'env': ['variable'], 'cwd': 'path',"
    " 'capabilities': {'bounding': ['capability'], 'effective': ['capability'],"
    "   'inheritable': ['capability'], 'permitted': ['capability'], 'ambient': ['capability']},"
    " 'rlimits': [{'hard': 'uint', 'soft': 'uint', 'type': 'RLIMIT_AS|RLIMIT_CORE|RLIMIT_CPU|"
    "RLIMIT_DATA|RLIMIT_FSIZE|RLIMIT_LOCKS|RLIMIT_MEMLOCK|RLIMIT_MSGQUEUE|RLIMIT_NICE|"
    "RLIMIT_NOFILE|RLIMIT_NPROC|RLIMIT_RSS|RLIMIT_RTPRIO|RLIMIT_RTTIME|RLIMIT_SIGPENDING|"
    "RLIMIT_STACK'}],"
    " 'noNewPrivileges': 'bool', 'apparmorProfile': 'text', 'selinuxLabel': 'text',"
    " 'oomScoreAdj': 'int',"
    " 'scheduler': {'policy': 'text', 'nice': 'int', 'priority': 'int', 'flags': ['text'],"
    "   'runtime': 'uint', 'deadline': 'uint', 'period': 'uint'},"
    " 'ioPriority': {'class': 'IOPRIO_CLASS_RT|IOPRIO_CLASS_BE|IOPRIO_CLASS_IDLE',"
    "   'priority': 'int'},"
    " 'execCPUAffinity': {'initial': 'text', 'final': 'text'}}";

static const char resources_node[] =
    "{'devices': [{'allow': 'bool', 'type': 'a|b|c', 'major': 'int', 'minor': 'int',"
    "   'access': 'text'}],"
    " 'memory': {'limit': 'int', 'reservation': 'int', 'swap': 'int', 'kernel': 'int',"
    "   'kernelTCP': 'int', 'swappiness': 'uint', 'disableOOMKiller': 'bool',"
    "   'useHierarchy': 'bool', 'checkBeforeUpdate': 'bool'},"
    " 'cpu': {'shares': 'uint', 'quota': 'int', 'burst': 'uint', 'period': 'uint',"
    "   'realtimeRuntime': 'int', 'realtimePeriod': 'uint', 'cpus': 'text', 'mems': 'text',"
    "   'idle': 'int'},"
    " 'pids': {'limit': 'int'},"
    " 'blockIO': {'weight': 'uint32', 'leafWeight': 'uint32',"
    "   'weightDevice': [{'major': 'int', 'minor': 'int', 'weight': 'uint32',"
    "     'leafWeight': 'uint32'}],"
    "   'throttleReadBpsDevice': " THROTTLES ", 'throttleWriteBpsDevice': " THROTTLES ","
    "   'throttleReadIOPSDevice': " THROTTLES ", 'throttleWriteIOPSDevice': " THROTTLES "},"
    " 'hugepageLimits': [{'pageSize': 'text', 'limit': 'uint'}],"
    " 'network': {'classID': 'uint32', 'priorities': [{'name': 'text', 'priority': 'uint32'}]},"
    " 'rdma': {'*': {'hcaHandles': 'uint32', 'hcaObjects': 'uint32'}},"
    " 'unified': {'*': 'text'}}";

static const char linux_node[] =
    "{'namespaces': [{'type': 'mount|pid|network|ipc|uts|cgroup|user|time', 'path': 'path'}],"
    " 'uidMappings': " MAPPINGS ", 'gidMappings': " MAPPINGS ","
    " 'timeOffsets': {'*': {'secs': 'int', 'nanosecs': 'uint32'}},"
    " 'sysctl': {'*': 'text'}, 'cgroupsPath': 'text',"
    " 'devices': [{'path': 'path', 'type': 'b|c|p|u', 'major': 'int', 'minor': 'int',"
    "   'fileMode': 'uint32', 'uid': 'uint32', 'gid': 'uint32'}],"
    " 'netDevices': {'*': {'name': 'text'}},"
    " 'seccomp': {'defaultAction': " ACTION ", 'defaultErrnoRet': 'uint32',"
    "   'architectures': ['text'], 'flags': ['text'], 'listenerPath': 'path',"
    "   'listenerMetadata': 'text',"
    "   'syscalls': [{'names': ['text'], 'action': " ACTION ", 'errnoRet': 'uint32',"
    "     'args': [{'index': 'uint32', 'value': 'uint', 'valueTwo': 'uint', 'op': 'text'}]}]},"
    " 'rootfsPropagation': 'private|rprivate|slave|rslave|shared|rshared|unbindable|runbindable',"
    " 'maskedPaths': ['path'], 'readonlyPaths': ['path'], 'mountLabel': 'text',"
    " 'intelRdt': {'closID': 'text', 'schemata': ['text'], 'l3CacheSchema': 'text',"
    "   'memBwSchema': 'text', 'enableMonitoring': 'bool'},"
    " 'memoryPolicy': {'mode': 'text', 'nodes': 'text', 'flags': ['text']},"
    " 'personality': {'domain': 'LINUX|LINUX32', 'flags': ['text']}}";

static const char top_node[] =
    "{'ociVersion': 'text', 'root': {'path': 'text', 'readonly': 'bool'},"
    " 'hostname': 'text', 'domainname': 'text', 'annotations': {'*': 'text'},"
    " 'mounts': [{'destination': 'path', 'type': 'text', 'source': 'text', 'options': ['text'],"
    "   'uidMappings': " MAPPINGS ", 'gidMappings': " MAPPINGS "}],"
    " 'hooks': {'prestart': " HOOKS ", 'createRuntime': " HOOKS ", 'createContainer': " HOOKS ","
    "   'startContainer': " HOOKS ", 'poststart': " HOOKS ", 'poststop': " HOOKS "}}";

json_object *oci_schema(void)
{
    json_object *top = json_tokener_parse(top_node);

    json_set(top, "process", json_tokener_parse(process_node));
    json_set(json_set(top, "linux", json_tokener_parse(linux_node)), "resources",
             json_tokener_parse(resources_node));
    return top;
}

bool oci_schema_is_map(json_object *node)
{
    return json_object_object_get_ex(node, "*", NULL);
}

bool oci_schema_is_text(json_object *node)
{
    return json_object_is_type(node, json_type_string) &&
           !text_is_among(json_object_get_string(node),
                          (const char *const[]){"bool", "int", "uint", "uint32", NULL});
}

char *oci_path_join(const char *path, const char *key)
{
    return xasprintf("%s%s%s", path, *path ? "." : "", key);
}

/* Lists the full path of every member named `key`, or of every member if `key` is NULL. */
static void list_paths(json_object *node, const char *path, const char *key, struct strings *paths)
{
    json_member_foreach (node, member) {
        AUTO_FREE char *below = oci_path_join(path, member.key);

        if (!key || strcmp(member.key, key) == 0)
            strings_add(paths, below);
        if (key)
            list_paths(member.val, below, key, paths);
    }
}

int oci_schema_member(json_object *node, const char *path, const char *key, json_object **member,
                      struct error *err)
{
    AUTO_STRINGS struct strings names = {0}, elsewhere = {0};

    if (!json_object_is_type(node, json_type_object))
        return error_set(err, EINVAL, "%s is not an object, so it has no \"%.100s\"", path, key);
    if (json_object_object_get_ex(node, oci_schema_is_map(node) ? "*" : key, member))
        return 0;

    AUTO_JSON json_object *whole = oci_schema();
    AUTO_FREE char *asked = oci_path_join(path, key);
    list_paths(node, "", NULL, &names);
    list_paths(whole, "", key, &elsewhere);
    const char *nearest = text_nearest(key, &names);
    if (nearest || elsewhere.count) {
        AUTO_FREE char *meant =
            elsewhere.count ? xstrdup(elsewhere.items[0]) : oci_path_join(path, nearest);
        return error_set(err, EINVAL, "config.json has no \"%.200s\"; did you mean \"%s\"?", asked,
                         meant);
    }
    AUTO_FREE char *known = strings_join(&names, ", ");
    return error_set(err, EINVAL, "config.json has no \"%.200s\"; %s has %s", asked,
                     *path ? path : "it", known);
}

/* Returns what a scalar of this type must be, or NULL if `value` is one. */
static const char *scalar_mismatch(const char *type, json_object *value)
{
    bool is_whole = json_object_is_type(value, json_type_int);
    const char *text = json_object_get_string(value);

    if (strcmp(type, "bool") == 0)
        return json_object_is_type(value, json_type_boolean) ? NULL : "true or false";
    if (strcmp(type, "int") == 0)
        return is_whole && json_object_get_uint64(value) <= INT64_MAX ? NULL : "a whole number";
    if (strcmp(type, "uint") == 0)
        return is_whole && json_object_get_int64(value) >= 0 ? NULL : "a whole number, 0 or more";
    if (strcmp(type, "uint32") == 0)
        return is_whole && json_object_get_int64(value) == (uint32_t)json_object_get_int64(value)
                   ? NULL
                   : "a whole number from 0 to 4294967295";
    if (!json_object_is_type(value, json_type_string))
        return "a string in double quotes";
    if (strlen(text) != (size_t)json_object_get_string_len(value))
        return "a string with no NUL in it";
    if (strcmp(type, "path") == 0 && text[0] != '/')
        return "an absolute path";
    if (strcmp(type, "variable") == 0 && (text[0] == '=' || !strchr(text, '=')))
        return "NAME=VALUE";
    if (strcmp(type, "capability") == 0 && !text_starts_with(text, "CAP_"))
        return "a name such as \"CAP_KILL\"";
    return NULL;
}

static int check_choice(const char *choices, const char *path, const char *text, struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    AUTO_FREE char *copy = xstrdup(choices);

    for (char *rest = copy, *word; (word = strsep(&rest, "|"));)
        strings_add(&words, word);
    return strings_contain(&words, text) ? 0 : text_unknown(path, text, &words, err);
}

int oci_schema_check(json_object *node, const char *path, json_object *value, struct error *err)
{
    json_type shape = json_object_get_type(node);
    const char *wanted = shape == json_type_string
                             ? scalar_mismatch(json_object_get_string(node), value)
                         : json_object_is_type(value, shape) ? NULL
                         : shape == json_type_array          ? "an array"
                                                             : "an object";

    if (wanted)
        return error_set(err, EINVAL, "%s must be %s, not %.100s", path, wanted,
                         json_compact(value));
    if (shape == json_type_string && strchr(json_object_get_string(node), '|'))
        return check_choice(json_object_get_string(node), path, json_object_get_string(value), err);

    json_array_foreach (value, item) {
        AUTO_FREE char *below = xasprintf("%s[%zu]", path, item_index);

        if (oci_schema_check(json_object_array_get_idx(node, 0), below, item, err) < 0)
            return error_code(err);
    }
    json_member_foreach (value, member) {
        AUTO_FREE char *below = oci_path_join(path, member.key);
        json_object *child;

        if (oci_schema_member(node, path, member.key, &child, err) < 0 ||
            oci_schema_check(child, below, member.val, err) < 0)
            return error_code(err);
    }
    return 0;
}

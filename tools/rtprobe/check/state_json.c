#include "check/state_json.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

#define MAX_KNOWN_VALUES 16 /* for each key */
#define MAX_KNOWN_BYTES (256 << 10)

/* A member that many files have, and the values that it has had. They are never freed. */
struct repeated {
    const char *key; /* with its quotes and colon; for an item of a list, the item's start */
    json_object *(*convert)(json_object *);
    struct known_value {
        char *text;
        size_t length;
        json_object *value;
    } known[MAX_KNOWN_VALUES];
    size_t count;
};

struct file_kind {
    const char *parent; /* the top-level object that holds the profile */
    struct repeated *profile, *unread;
    size_t unread_count;
};

static struct repeated oci_profile = {"\"seccomp\":"};
static struct repeated runc_profile = {"\"seccomp\":", runc_profile_to_oci};
/* "devices" is there twice: for the nodes, and for the cgroup's rules. Only bind mounts are read.
 */
static struct repeated runc_unread[] = {
    {"\"devices\":"},          {"\"devices\":"},           {"\"capabilities\":"},
    {"\"networks\":"},         {"\"mask_paths\":"},        {"\"readonly_paths\":"},
    {"{\"source\":\"proc\""},  {"{\"source\":\"tmpfs\""},  {"{\"source\":\"devpts\""},
    {"{\"source\":\"sysfs\""}, {"{\"source\":\"cgroup\""}, {"{\"source\":\"mqueue\""},
    {"{\"source\":\"shm\""},
};

/* Guards each struct repeated, and the reference counts of the shared values. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int state_read_file(const char *path, size_t limit_mib, char **text, size_t *length,
                    struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return error_errno(err, "cannot read %s", path);
    if (!S_ISREG(file.st_mode) || fd_read_all(fd, limit_mib << 20, text, length) < 0)
        return error_set(err, EFBIG, "%s is not a file of at most %zu MiB", path, limit_mib);
    return 0;
}

int state_read_json(const char *path, json_object **value, struct error *err)
{
    AUTO_FREE char *text = NULL;
    size_t length;

    if (state_read_file(path, MAX_STATE_MIB, &text, &length, err) < 0)
        return error_code(err);
    return json_parse(text, length, value, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

/* The object or array at the start of `text`, or NULL if it is invalid or cannot be kept. */
static const struct known_value *find_or_parse(struct repeated *member, const char *text,
                                               size_t length)
{
    for (const struct known_value *known = member->known; known < member->known + member->count;
         known++)
        if (known->length <= length && memcmp(known->text, text, known->length) == 0)
            return known;
    if (member->count == MAX_KNOWN_VALUES)
        return NULL;

    json_tokener *tokener = json_tokener_new();
    AUTO_JSON json_object *value = json_tokener_parse_ex(
        tokener, text, length < MAX_KNOWN_BYTES ? (int)length : MAX_KNOWN_BYTES);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (!value)
        return NULL;
    member->known[member->count] =
        (struct known_value){memcpy(xcalloc(end, 1), text, end), end,
                             member->convert ? member->convert(value) : json_object_get(value)};
    return &member->known[member->count++];
}

/*
 * Replaces the first object or array that follows the member's key with `replacement`, a word of
 * four letters, and returns it. The key cannot match within a string, where quotes are escaped.
 */
static json_object *cut_out(struct repeated *member, const char *replacement, char *text,
                            size_t *length)
{
    const size_t width = 4;
    char *end = text + *length, *at = text;

    while ((at = memmem(at, (size_t)(end - at), member->key, strlen(member->key)))) {
        at += *member->key == '{' ? 0 : strlen(member->key);
        at += strspn(at, " ");
        if (*at == '{' || *at == '[')
            break;
    }
    if (!at)
        return NULL;
    pthread_mutex_lock(&lock);
    const struct known_value *known = find_or_parse(member, at, (size_t)(end - at));
    pthread_mutex_unlock(&lock);
    if (!known || known->length < width)
        return NULL;
    memcpy(at, replacement, width);
    memmove(at + width, at + known->length, (size_t)(end - at) - known->length + 1);
    *length -= known->length - width;
    return known->value;
}

/* Returns false if the text, which it changes, must be parsed in full instead. */
static bool parse_the_rest(const struct file_kind *kind, char *text, size_t length,
                           json_object **value)
{
    json_object *profile = cut_out(kind->profile, "true", text, &length);
    AUTO_JSON json_object *parsed = NULL;
    struct error ignored;

    for (size_t i = 0; i < kind->unread_count; i++)
        cut_out(&kind->unread[i], "null", text, &length);
    if (json_parse(text, length, &parsed, &ignored) < 0)
        return false;
    json_object *parent = json_get(parsed, kind->parent, json_type_object);
    if (profile ? !json_get(parent, "seccomp", json_type_boolean)
                : json_get(parent, "seccomp", json_type_object) && kind->profile->convert)
        return false;
    if (profile)
        json_set(parent, "seccomp", state_json_get(profile));
    *value = json_object_get(parsed);
    return true;
}

static int read_kind(const struct file_kind *kind, const char *path, json_object **value,
                     struct error *err)
{
    AUTO_FREE char *text = NULL;
    size_t length;

    if (state_read_file(path, MAX_STATE_MIB, &text, &length, err) < 0)
        return error_code(err);
    /* runsc's state holds a config.json, which must stay whole. */
    if (kind->unread && !strstr(text, "\"init_process_pid\""))
        return json_parse(text, length, value, err) < 0 ? error_wrap(err, "%s", path) : 0;
    if (parse_the_rest(kind, text, length, value))
        return 0;
    if (state_read_json(path, value, err) < 0)
        return error_code(err);
    json_object *parent = json_get(*value, kind->parent, json_type_object);
    json_object *profile = json_get(parent, "seccomp", json_type_object);
    if (profile && kind->profile->convert)
        json_set(parent, "seccomp", kind->profile->convert(profile));
    return 0;
}

int state_read_config(const char *path, json_object **value, struct error *err)
{
    return read_kind(&(struct file_kind){"linux", &oci_profile}, path, value, err);
}

int state_read_record(const char *path, json_object **value, struct error *err)
{
    const struct file_kind kind = {"config", &runc_profile, runc_unread, ARRAY_SIZE(runc_unread)};

    return read_kind(&kind, path, value, err);
}

json_object *state_json_get(json_object *value)
{
    pthread_mutex_lock(&lock);
    json_object_get(value);
    pthread_mutex_unlock(&lock);
    return value;
}

void state_json_release(json_object **value)
{
    pthread_mutex_lock(&lock);
    json_object_put(*value);
    pthread_mutex_unlock(&lock);
    *value = NULL;
}

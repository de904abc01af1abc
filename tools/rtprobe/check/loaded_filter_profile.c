/*
 * Compares loaded filters with an OCI profile. The profile is compiled with libseccomp, as runtimes
 * do, because that settles rules that conflict and the calls that i386 makes through socketcall().
 */
#include <pthread.h>
#include <seccomp.h>

#include "check/loaded_filter.h"
#include "common/seccomp_filter.h"

static bool is_list_of(json_object *object, const char *key, json_type type)
{
    json_object *list = json_object_object_get(object, key);

    json_array_foreach (list, item)
        if (!json_object_is_type(item, type))
            return false;
    return !list || json_object_is_type(list, json_type_array);
}

static bool has_valid_types(json_object *profile)
{
    json_object *entries = json_get(profile, "syscalls", json_type_array);

    json_array_foreach (entries, entry) {
        json_object *conditions = json_get(entry, "args", json_type_array);

        if (!json_get_text(entry, "action") || !is_list_of(entry, "names", json_type_string) ||
            !is_list_of(entry, "args", json_type_object))
            return false;
        json_array_foreach (conditions, condition)
            if (!json_get_text(condition, "op") ||
                json_object_get_int64(json_object_object_get(condition, "index")) < 0)
                return false;
    }
    return json_get_text(profile, "defaultAction") &&
           is_list_of(profile, "syscalls", json_type_object) &&
           is_list_of(profile, "architectures", json_type_string);
}

int loaded_filters_compile(json_object *profile, struct loaded_filters *filters, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* libseccomp has global state */
    /* Most containers have the same profile, so the last result is kept. */
    static json_object *last_profile;
    static struct filter last = {.may_delegate = true};
    int r = 0;

    *filters = (struct loaded_filters){0};
    if (!profile)
        return 0;
    if (!has_valid_types(profile))
        return error_set(err, EINVAL, "the seccomp profile is malformed");
    pthread_mutex_lock(&lock);
    if (!json_object_equal(profile, last_profile)) {
        json_object_put(last_profile);
        free(last.program);
        last_profile = NULL;
        last.program = NULL;
        r = filter_compile(profile, &last, err);
        if (r == 0)
            json_object_deep_copy(profile, &last_profile, NULL);
    }
    if (r == 0)
        loaded_filters_add(filters, last.program, last.bytes / sizeof(*last.program));
    pthread_mutex_unlock(&lock);
    return r;
}

static bool names_unknown_calls(json_object *profile)
{
    json_object *entries = json_get(profile, "syscalls", json_type_array);

    json_array_foreach (entries, entry) {
        json_object *names = json_get(entry, "names", json_type_array);

        json_array_foreach (names, name)
            if (seccomp_syscall_resolve_name(json_object_get_string(name)) == __NR_SCMP_ERROR)
                return true;
    }
    return false;
}

/*
 * The runtime's libseccomp may be newer than ours. It may know a name that ours does not, or know
 * that a call has since been added to another ABI. Then only it has compiled a rule for that call.
 */
static bool may_have_newer_rule(const struct filter_call *call, const struct loaded_filters *asked,
                                bool has_unknown_names)
{
    const struct filter_call *native = filter_call_named_natively(call);

    if (native)
        return loaded_filters_evaluate(asked, native, NULL).verdict != CALL_DENIED;
    return has_unknown_names && *call->name == '#';
}

int loaded_filters_compare(const struct loaded_filters *loaded, json_object *profile,
                           struct filter_excesses *excesses, struct error *err)
{
    AUTO_LOADED_FILTERS struct loaded_filters asked = {0};
    size_t count;
    const struct filter_call *calls = filter_calls(&count);

    *excesses = (struct filter_excesses){0};
    if (loaded_filters_compile(profile, &asked, err) < 0)
        return error_code(err);
    bool has_unknown_names = names_unknown_calls(profile);
    for (size_t i = 0; i < count; i++) {
        struct filter_excess excess;

        if (!may_have_newer_rule(&calls[i], &asked, has_unknown_names) &&
            loaded_filters_exceed(loaded, &asked, &calls[i], &excess))
            *ARRAY_APPEND(excesses->items, excesses->count) = excess;
    }
    return 0;
}

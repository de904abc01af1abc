/* Parses a policy file, and matches its `allow` entries against findings. */
#include "check/policy.h"

#include <fnmatch.h>
#include <string.h>

#include "util/text.h"
#include "util/yaml.h"

#define SHORT_ID_LENGTH 12

static int check_rule(const char *pattern, struct error *err)
{
    AUTO_STRINGS struct strings ids = {0};

    for (const struct rule *rule = rules; rule < rules + RULE_COUNT; rule++) {
        if (fnmatch(pattern, rule->id, FNM_CASEFOLD) == 0)
            return 0;
        strings_add(&ids, rule->id);
    }
    return text_unknown("rule", pattern, &ids, err);
}

static int check_path(const char *path, struct error *err)
{
    return *path == '/' ? 0 : error_set(err, EINVAL, "the path \"%s\" is not absolute", path);
}

static int check_program(const char *name, struct error *err)
{
    return strchr(name, '/') ? error_set(err, EINVAL, "give \"%s\" without its directory", name)
                             : 0;
}

static int read_list(const struct yaml_value *map, const char *key,
                     int (*check)(const char *, struct error *), struct strings *list,
                     struct error *err)
{
    const struct yaml_value *value = yaml_get(map, key);

    for (size_t i = 0; value && i < yaml_length(value); i++) {
        const struct yaml_value *item = yaml_item(value, i);

        if (yaml_expect(item, YAML_TEXT, err) < 0)
            return error_code(err);
        if (!item->text[strspn(item->text, " \t\n")])
            return yaml_fail(item, err, "%s is empty", key);
        if (check && check(item->text, err) < 0)
            return yaml_wrap(item, err);
        strings_add(list, item->text);
    }
    return 0;
}

static int read_allowance(const struct yaml_value *map, struct allowance *allowance,
                          struct error *err)
{
    static const char *const keys[] = {"rule", "container", "image", "subject", "reason", NULL};
    AUTO_STRINGS struct strings reasons = {0};

    if (yaml_expect_keys(map, keys, err) < 0 ||
        read_list(map, "rule", check_rule, &allowance->rules, err) < 0 ||
        read_list(map, "container", NULL, &allowance->containers, err) < 0 ||
        read_list(map, "image", NULL, &allowance->images, err) < 0 ||
        read_list(map, "subject", NULL, &allowance->subjects, err) < 0 ||
        read_list(map, "reason", NULL, &reasons, err) < 0)
        return error_code(err);
    if (!allowance->rules.count)
        return yaml_fail(map, err, "an allowance needs a rule");
    if (!allowance->containers.count && !allowance->images.count)
        return yaml_fail(map, err, "an allowance needs a container or an image");
    if (!reasons.count)
        return yaml_fail(map, err, "an allowance needs a reason");
    /* An empty list would match everything, so refuse a key that has no value. */
    for (size_t i = 0; i < map->count; i++)
        if (!yaml_length(map->items[i]))
            return yaml_fail(map->keys[i], err, "%s is empty", map->keys[i]->text);

    char *reason = allowance->reason = strings_join(&reasons, " ");
    for (size_t length = strlen(reason); length && reason[length - 1] == '\n'; length--)
        reason[length - 1] = '\0';
    return 0;
}

static int read_tree(const struct yaml_value *root, struct policy *policy, struct error *err)
{
    static const char *const keys[] = {"allow", "paths", "programs", NULL};

    if (root->kind == YAML_NOTHING)
        return 0;
    if (yaml_expect_keys(root, keys, err) < 0 ||
        read_list(root, "paths", check_path, &policy->paths, err) < 0 ||
        read_list(root, "programs", check_program, &policy->programs, err) < 0)
        return error_code(err);

    const struct yaml_value *list = yaml_get(root, "allow");
    for (size_t i = 0; list && i < yaml_length(list); i++)
        if (read_allowance(yaml_item(list, i),
                           ARRAY_APPEND(policy->allowances, policy->allowance_count), err) < 0)
            return error_code(err);
    return 0;
}

int policy_read(const char *path, struct policy *policy, struct error *err)
{
    AUTO_YAML struct yaml_tree tree = {0};

    if (!path)
        return 0;
    return yaml_read_file(path, &tree, err) < 0 ? error_code(err)
                                                : read_tree(tree.root, policy, err);
}

void policy_clear(struct policy *policy)
{
    for (size_t i = 0; i < policy->allowance_count; i++) {
        struct allowance *allowance = &policy->allowances[i];

        strings_clear(&allowance->rules);
        strings_clear(&allowance->containers);
        strings_clear(&allowance->images);
        strings_clear(&allowance->subjects);
        free(allowance->reason);
    }
    free(policy->allowances);
    strings_clear(&policy->paths);
    strings_clear(&policy->programs);
    *policy = (struct policy){0};
}

static bool any_matches(const struct strings *patterns, const char *text)
{
    for (size_t i = 0; text && i < patterns->count; i++)
        if (fnmatch(patterns->items[i], text, 0) == 0)
            return true;
    return false;
}

static bool names_container(const struct strings *patterns, const struct found_container *container)
{
    AUTO_FREE char *short_id =
        strlen(container->id) == 64 ? xstrndup(container->id, SHORT_ID_LENGTH) : NULL;

    return any_matches(patterns, container->name) || any_matches(patterns, container->id) ||
           (short_id && strings_contain(patterns, short_id));
}

/* A pattern without a tag or digest matches every tag and digest. */
static bool names_image(const struct strings *patterns, const char *image)
{
    if (!image)
        return false;
    AUTO_FREE char *tagged = xstrndup(image, strcspn(image, "@"));
    const char *last = basename(tagged);
    AUTO_FREE char *bare = xstrndup(tagged, (size_t)(last - tagged) + strcspn(last, ":"));

    return any_matches(patterns, image) || any_matches(patterns, tagged) ||
           any_matches(patterns, bare);
}

/* Only a pattern that starts with "unknown." allows an unknown.* finding; "*" does not. */
static bool names_rule(const struct strings *patterns, const struct finding *finding)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], finding->rule->id, FNM_CASEFOLD) == 0 &&
            (!finding->rule->unknown || text_starts_with(patterns->items[i], "unknown.")))
            return true;
    return false;
}

static void apply(const struct allowance *allowance, struct inspected *inspected)
{
    const struct found_container *container = inspected->container;

    if ((allowance->containers.count && !names_container(&allowance->containers, container)) ||
        (allowance->images.count && !names_image(&allowance->images, container->image)))
        return;
    for (size_t i = 0; i < inspected->finding_count; i++) {
        struct finding *finding = &inspected->findings[i];

        if (!finding->allowed && names_rule(&allowance->rules, finding) &&
            (!allowance->subjects.count ||
             any_matches(&allowance->subjects, json_get_text(finding->details, "subject"))))
            finding->allowed = xstrdup(allowance->reason);
    }
}

void policy_apply(const struct policy *policy, struct inspection *inspection)
{
    for (size_t i = 0; i < inspection->count; i++)
        for (size_t j = 0; j < policy->allowance_count; j++)
            apply(&policy->allowances[j], &inspection->items[i]);
}

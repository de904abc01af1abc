#include "run/plan_schema.h"

#include <string.h>

#include "plan/setting.h"
#include "run/plan_matrix.h"
#include "suite/suite.h"

/* The fixed part of the schema, in JSON with single quotes, which json-c accepts. */
static const char skeleton[] =
    "{'$schema': 'https://json-schema.org/draft/2020-12/schema', 'title': 'rtprobe plan',"
    " 'description': 'Made by rtprobe run --schema. rtprobe run --dry-run checks more.',"
    " 'type': 'object', 'anyOf': [{'required': ['suites']}, {'required': ['suite']}],"
    " 'properties': {'$schema': {'type': 'string'}, 'suites': {'$ref': '#/$defs/suites'},"
    "                'suite': {'$ref': '#/$defs/suites'}},"
    " 'patternProperties': {'^x-': true}, 'additionalProperties': false,"
    " '$defs': {"
    "  'flag': {'type': ['boolean', 'string', 'integer', 'array'],"
    "           'items': {'$ref': '#/$defs/flag'}},"
    "  'amount': {'type': ['number', 'string', 'array'], 'minimum': 0, 'pattern': '^ *[0-9.]',"
    "             'items': {'$ref': '#/$defs/amount'}},"
    "  'text': {'type': ['string', 'number', 'boolean', 'array', 'null'],"
    "           'items': {'$ref': '#/$defs/text'}},"
    "  'suites': {'type': ['string', 'array', 'object'], 'items': {'$ref': '#/$defs/suites'},"
    "             'additionalProperties': false}}}";

static json_object *one_or_more_of(const struct strings *words, bool or_assignment)
{
    AUTO_FREE char *choice = strings_join(words, "|");
    AUTO_FREE char *pattern =
        xasprintf("^(%s)([, ]+(%s))*$%s", choice, choice, or_assignment ? "|=|^[^a-z]" : "");

    return json_text(pattern);
}

static json_object *describe(const struct option_def *def, bool with_choices)
{
    bool is_text =
        def->type == OPTION_TEXT || def->type == OPTION_TEXTS || def->type == OPTION_WORDS;
    json_object *schema = json_object_new_object();
    AUTO_STRINGS struct strings choices = {0};

    json_set_text(schema, "description", def->help);
    json_set_text(schema, "$ref",
                  def->type == OPTION_FLAG ? "#/$defs/flag"
                  : is_text                ? "#/$defs/text"
                                           : "#/$defs/amount");
    strings_add_all(&choices, with_choices ? def->choices : NULL);
    if (choices.count) {
        json_set(schema, "pattern", one_or_more_of(&choices, def->takes_assignments));
        json_set(json_ensure_object(schema, "items"), "pattern",
                 one_or_more_of(&choices, def->takes_assignments));
    }
    return schema;
}

static void add_key(json_object *schema, const char *key, const struct option_def *def,
                    bool with_choices)
{
    json_object *properties = json_ensure_object(schema, "properties");
    AUTO_FREE char *plural = xasprintf("%ss", key);

    /* If two suites give one key different types, accept any text for it at the top level. */
    if (json_object_object_get(properties, key)) {
        json_object *known = json_object_object_get(properties, key);
        AUTO_JSON json_object *other = describe(def, false);

        if (strcmp(json_get_text(known, "$ref"), json_get_text(other, "$ref")) != 0)
            json_set_text(known, "$ref", "#/$defs/text");
        return;
    }
    json_set(properties, key, describe(def, with_choices));
    if (option_is_list(def) && key[strlen(key) - 1] != 's')
        json_set(properties, plural, describe(def, with_choices));
}

static void add_keys(json_object *schema, const struct option_def *defs, bool with_choices)
{
    for (; defs && defs->name; defs++) {
        AUTO_FREE char *underscored = setting_underscored(defs);

        add_key(schema, defs->name, defs, with_choices);
        add_key(schema, underscored, defs, with_choices);
    }
}

static json_object *describe_suite(const struct suite *suite)
{
    const char *const types[] = {"object", "null", suite->operand_option ? "string" : NULL, "array",
                                 NULL};
    json_object *schema = json_object_new_object();

    json_set_text(schema, "description", suite->summary);
    json_set(schema, "type", json_texts(types));
    add_keys(schema, suite->options, true);
    add_keys(schema, cell_options, true);
    json_set_bool(schema, "additionalProperties", false);
    return schema;
}

json_object *plan_schema(void)
{
    json_object *schema = json_tokener_parse(skeleton);
    json_object *entry = json_ensure_object(json_ensure_object(schema, "$defs"), "suites");
    AUTO_STRINGS struct strings names = {0};

    add_keys(schema, plan_file_options, true);
    add_keys(schema, plan_options, true);
    for (const struct suite *const *suite = suites; *suite; suite++) {
        add_keys(schema, (*suite)->options, false);
        json_set(json_ensure_object(entry, "properties"), (*suite)->name, describe_suite(*suite));
        strings_add(&names, (*suite)->name);
    }
    json_set(entry, "pattern", one_or_more_of(&names, false));
    return schema;
}

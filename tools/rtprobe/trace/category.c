#include "trace/category.h"

#include <string.h>

#define INFO(constant, name, letter, colour, summary) {name, letter, colour, summary},
const struct category_info categories[CATEGORY_COUNT] = {CATEGORIES(INFO)};

enum category category_find(const char *name)
{
    for (enum category category = 0; name && category < CATEGORY_COUNT; category++)
        if (strcmp(categories[category].name, name) == 0)
            return category;
    return CATEGORY_UNEXPLAINED;
}

#include "ompi/tools/info/parameters.h"

#include "bml/backoff.h"
#include "ompi/tools/info/json.h"
#include "opal/param/names.h"
#include "opal/param/sources.h"
#include "opal/param/value.h"
#include "opal/util/escape.h"
#include "pml/pml.h"
#include "pml/survey.h"

#include <stdio.h>
#include <string.h>

static const char markdown_opening[] =
    "# Parameters\n\n"
    "[tuning.md](tuning.md) says how to set these. `tern_info` prints the values in force, with "
    "the\n"
    "modules' parameters too, and `tern_info --markdown` prints this page.\n\n"
    "| Name | Default | Allowed | Meaning |\n"
    "|---|---|---|---|\n";

struct text {
    char text[32];
};

static void print_allowed(const struct param *param)
{
    switch (param->type) {
    case PARAM_SIZE:
    case PARAM_SECONDS:
    case PARAM_MICROSECONDS:
        fputs(param_number_in_words(param, param->min).text, stdout);
        if (param->max >= SIZE_MAX / 2)
            fputs(" or more", stdout);
        else
            printf(" to %s", param_number_in_words(param, param->max).text);
        break;
    case PARAM_BOOL:
        fputs("true, false", stdout);
        break;
    case PARAM_CHOICE:
        for (const char *at = param->choices; *at; at++)
            printf(*at == ',' ? "%c " : "%c", *at);
        break;
    case PARAM_TEXT:
        fputs("text", stdout);
        break;
    }
}

static void print_row(const struct param *param)
{
    printf(*param->fallback ? "| `%s` | `%s` | " : "| `%s` | %s | ", param->name, param->fallback);
    print_allowed(param);
    printf(" | %s |\n", param->help);
}

static void complain(const char *line)
{
    fflush(stdout);
    fprintf(stderr, "tern_info: %s\n", ESCAPED(line));
}

static struct text choice_at(const char *choices, int position)
{
    while (position-- > 0)
        choices += strcspn(choices, ",") + 1;
    struct text choice;
    snprintf(choice.text, sizeof choice.text, "%.*s", (int)strcspn(choices, ","), choices);
    return choice;
}

static void print_json(const struct param *param, const char *text, const char *requested,
                       const char *source)
{
    static const char *const types[] = {
        [PARAM_SIZE] = "size", [PARAM_BOOL] = "bool",       [PARAM_CHOICE] = "choice",
        [PARAM_TEXT] = "text", [PARAM_SECONDS] = "seconds", [PARAM_MICROSECONDS] = "microseconds"};
    union param_value value;
    json_open(param->name, '{');
    json_text("type", types[param->type]);
    if (param_in_force(param, &value) != TERN_OK)
        json_null("value");
    else if (param_is_number(param))
        json_number("value", value.number);
    else if (param->type == PARAM_BOOL)
        json_bool("value", value.truth);
    else if (param->type == PARAM_CHOICE)
        json_text("value", choice_at(param->choices, value.choice).text);
    else
        json_text("value", text);
    json_text("text", text);
    json_text("requested", requested);
    json_text("source", source);
    json_text("default", param_default(param));
    if (param_is_number(param)) {
        json_number("min", param->min);
        json_number("max", param->max);
    } else if (param->type == PARAM_CHOICE) {
        json_text("choices", param->choices);
    }
    json_text("help", param->help ? param->help : "");
    json_close('}');
}

/* The user's own words, unless a module has made another number of them. */
static const char *text_in_force(const struct param *param, const char *requested,
                                 struct param_words *words)
{
    union param_value set, used;
    if (!param_is_number(param) || param_parse(param, requested, &set) != TERN_OK ||
        param_in_force(param, &used) != TERN_OK || set.number == used.number)
        return requested;
    *words = param_number_in_words(param, used.number);
    return words->text;
}

/* Returns whether MPI_Init would accept the value. */
static bool print_in_force(const struct param *param, enum form form)
{
    struct param_words words;
    const char *source, *requested = param_text(param, &source);
    const char *text = text_in_force(param, requested, &words);
    if (form == FORM_JSON) {
        print_json(param, text, requested, source);
    } else if (form == FORM_VALUE) {
        puts(text);
    } else {
        printf("  %s = %s (%s)\n", param->name, ESCAPED(text), ESCAPED(source));
        if (text != requested)
            printf("      Adjusted from %s.\n", requested);
        printf("      %s\n      Allowed: ", param->help ? param->help : "");
        print_allowed(param);
        putchar('\n');
    }
    struct param alone = *param;
    alone.offset = 0;
    if (param_read(&(struct param_table){&alone, 1}, &(max_align_t){0}) == TERN_OK)
        return true;
    complain(status_text());
    return false;
}

/* The reference page leaves modules out, so that it does not depend on which were built. */
static const struct param_table *table_at(size_t index, bool with_modules)
{
    size_t built_in = 0;
    while (pml_param_table(built_in))
        built_in++;
    if (index < built_in)
        return pml_param_table(index);
    return with_modules ? pml_module_param_table(index - built_in) : NULL;
}

bool parameters_print(const char *filter, enum form form)
{
    if (form == FORM_MARKDOWN) {
        fputs(markdown_opening, stdout);
    } else if (param_sources_load() != TERN_OK) {
        complain(status_text());
        return false;
    }
    /* Modules adjust their values as they open. Here they do so for a job of two ranks. */
    if (form != FORM_MARKDOWN) {
        backoff_open(&(struct backoff_policy){0}, 2, false);
        survey_open_local_transports();
    }
    struct param_name wanted = param_name_current(filter);
    bool valid = true, found = false;
    const struct param_table *table = NULL;
    for (size_t index = 0; (table = table_at(index, form != FORM_MARKDOWN)); index++)
        for (size_t i = 0; i < table->count; i++) {
            const struct param *param = &table->params[i];
            if (form == FORM_VALUE ? strcmp(param->name, wanted.text) != 0
                                   : !strstr(param->name, wanted.text))
                continue;
            found = true;
            if (form == FORM_MARKDOWN)
                print_row(param);
            else
                valid &= print_in_force(param, form);
        }
    if (!found)
        fprintf(stderr, "tern_info: no parameter's name %s '%s'\n",
                form == FORM_VALUE ? "is" : "holds", ESCAPED(filter));
    if (form != FORM_MARKDOWN)
        param_report_unknown(pml_param_table, pml_module_param_table, complain);
    return found && valid;
}

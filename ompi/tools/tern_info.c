/* tern_info: the version, and each parameter with its value, its source and its help. */
#include "config.h"
#include "pml/pml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const char usage[] = "Usage: tern_info [--markdown | --version | --help | TEXT]\n"
                            "Prints each parameter, or each whose name holds TEXT, with its value "
                            "and that value's source.\n"
                            "--markdown prints the reference page instead, with the defaults.\n";

static const char markdown_opening[] = "# Parameters\n\n"
                                       "Set a parameter with `mpirun --mca NAME VALUE` or the "
                                       "variable `TERN_MCA_NAME`. Failing those,\n"
                                       "`OMPI_MCA_NAME` counts. A number may end in `k`, `m` or "
                                       "`g`. `tern_info` prints the values in\n"
                                       "force, and `tern_info --markdown` prints this page.\n\n"
                                       "| Name | Default | Allowed | Meaning |\n"
                                       "|---|---|---|---|\n";

struct text {
    char text[32];
};

static struct text size_in_words(size_t size)
{
    static const char *const suffixes[] = {"", "k", "m", "g"};
    size_t suffix = 0;
    for (; size && size % 1024 == 0 && suffix + 1 < LENGTH_OF(suffixes); suffix++)
        size /= 1024;
    struct text words;
    snprintf(words.text, sizeof words.text, "%zu%s", size, suffixes[suffix]);
    return words;
}

static void print_allowed(const struct param *param)
{
    switch (param->type) {
    case PARAM_SIZE:
        if (param->max >= SIZE_MAX / 2)
            printf("%s or more", size_in_words(param->min).text);
        else
            printf("%s to %s", size_in_words(param->min).text, size_in_words(param->max).text);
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

/* Returns whether MPI_Init would accept the value. */
static bool print_in_force(const struct param *param)
{
    const char *source = NULL;
    const char *value = param_text(param, &source);
    printf("\n%s = %s (%s)\n    %s\n    Allowed: ", param->name, value, source, param->help);
    print_allowed(param);
    putchar('\n');

    struct param alone = *param;
    alone.offset = 0;
    max_align_t setting;
    if (param_read(&(struct param_table){&alone, 1}, &setting) == TERN_OK)
        return true;
    fflush(stdout);
    fprintf(stderr, "tern_info: %s\n", status_text());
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

static int print_parameters(const char *filter, bool markdown)
{
    bool valid = true, found = false;
    const struct param_table *table = NULL;
    for (size_t index = 0; (table = table_at(index, !markdown)); index++)
        for (const struct param *param = table->params; param < table->params + table->count;
             param++) {
            if (!strstr(param->name, filter))
                continue;
            found = true;
            if (markdown)
                print_row(param);
            else
                valid &= print_in_force(param);
        }
    if (!found)
        fprintf(stderr, "tern_info: no parameter's name holds '%s'\n", filter);
    return found && valid ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *argument = argc > 1 ? argv[1] : "";
    bool version_only = strcmp(argument, "--version") == 0;
    if (argc == 2 && strcmp(argument, "--markdown") == 0) {
        fputs(markdown_opening, stdout);
        return print_parameters("", true);
    }
    if (argc > 2 || (argument[0] == '-' && !version_only)) {
        bool asked = strcmp(argument, "--help") == 0;
        fputs(usage, asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : EXIT_USAGE;
    }
    puts(PACKAGE_STRING);
    return version_only ? EXIT_SUCCESS : print_parameters(argument, false);
}

/* Reading parameters from the environment. */
#include "opal/param/param.h"
#include "opal/util/compiler.h"
#include "test/unit/unit.h"

struct settings {
    size_t size;
    bool flag;
    int choice;
};

static const struct param params[] = {
    {"t_size", PARAM_SIZE, offsetof(struct settings, size), "2k", .min = 1, .max = (size_t)4 << 30},
    {"t_flag", PARAM_BOOL, offsetof(struct settings, flag), "no", .help = ""},
    {"t_choice", PARAM_CHOICE, offsetof(struct settings, choice), "b", .choices = "a,b,bc"},
};
static const struct param_table table = {params, LENGTH_OF(params)};

static enum tern_status read_with(const char *variable, const char *text, struct settings *settings)
{
    setenv(variable, text, 1);
    enum tern_status status = param_read(&table, settings);
    unsetenv(variable);
    return status;
}

static void parameters_parse_and_take_precedence(void **state)
{
    (void)state;
    struct settings settings;
    static const struct {
        const char *text;
        size_t value;
    } sizes[] = {{"010", 10},   {"0x10", 16},      {"8K", 8192},
                 {"1 k", 1024}, {"3MiB", 3 << 20}, {"4g", (size_t)4 << 30}};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        assert_int_equal(read_with("OMPI_MCA_t_size", sizes[i].text, &settings), TERN_OK);
        assert_int_equal(settings.size, sizes[i].value);
    }
    const char *bad[] = {"", "0", "-1", "5g", "1.5k", "k", "1 0k", "17179869185g"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++) {
        assert_int_equal(read_with("TERN_MCA_t_size", bad[i], &settings), TERN_BAD_VALUE);
        assert_non_null(strstr(status_text(), "TERN_MCA_t_size"));
    }
    assert_int_equal(read_with("TERN_MCA_t_flag", "True", &settings), TERN_OK);
    assert_true(settings.flag && settings.size == 2048 && settings.choice == 1);
    setenv("OMPI_MCA_t_choice", "a", 1);
    assert_int_equal(read_with("TERN_MCA_t_choice", "bc", &settings), TERN_OK);
    assert_true(!settings.flag && settings.choice == 2);
    assert_int_equal(read_with("OMPI_MCA_t_choice", "c", &settings), TERN_BAD_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(parameters_parse_and_take_precedence)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

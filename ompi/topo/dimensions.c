/* MPI_Dims_create: the factorisation whose largest and smallest factors are closest, found by a
 * pruned search over divisors. Among equals, the one whose smallest factors are largest wins. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"

/* No int has more divisors, or this many factors above 1. */
enum { MOST_DIVISORS = 1600, MOST_FACTORS = 31 };

struct search {
    int divisors[MOST_DIVISORS], divisor_count; /* ascending */
    int length;
    int trial[MOST_FACTORS], best[MOST_FACTORS]; /* descending */
    int best_spread;
};

static void list_divisors(struct search *search, int number)
{
    int *divisors = search->divisors, count = 0;
    for (int divisor = 1; divisor <= number / divisor; divisor++) {
        if (number % divisor == 0)
            divisors[count++] = divisor;
    }
    for (int i = count - 1; i >= 0; i--) {
        if (number / divisors[i] != divisors[i])
            divisors[count++] = number / divisors[i];
    }
    search->divisor_count = count;
}

/* Exact up to INT_MAX, and otherwise just larger. */
static int64_t power(int base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static int count_prime_factors(const struct search *search, int number)
{
    int count = 0;
    for (int i = 1; i < search->divisor_count; i++) {
        for (; number % search->divisors[i] == 0; number /= search->divisors[i])
            count++;
    }
    return count;
}

static void keep_if_better(struct search *search)
{
    int last = search->length - 1, spread = search->trial[0] - search->trial[last];
    while (last > 0 && search->trial[last] == search->best[last])
        last--;
    if (spread < search->best_spread ||
        (spread == search->best_spread && search->trial[last] > search->best[last])) {
        search->best_spread = spread;
        memcpy(search->best, search->trial, sizeof search->best);
    }
}

/* Tries the ways to write `rest` as the factors from `position` on, none above `limit`. */
static void extend(struct search *search, int position, int rest, int limit)
{
    int left = search->length - position;
    if (left == 0) {
        keep_if_better(search);
        return;
    }
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= limit; i++) {
        int factor = search->divisors[i];
        if (rest % factor || power(factor, left) < rest)
            continue;
        search->trial[position] = factor;
        int least = search->trial[0] - search->best_spread; /* for a later factor to compete */
        if (least > 1 && power(least, left - 1) > rest / factor)
            return; /* a larger factor would leave even less */
        extend(search, position + 1, rest / factor, factor);
    }
}

int api_dims_create(int nnodes, int ndims, int dims[])
{
    if (nnodes < 1)
        return error_fail(MPI_ERR_ARG, "a grid cannot have %d nodes", nnodes);
    if (ndims < 0)
        return error_fail(MPI_ERR_DIMS, "the number of dimensions is negative: %d", ndims);
    int error = argument_check_array("dims", dims, ndims), rest = nnodes, open = 0;
    if (error)
        return error;
    for (int axis = 0; axis < ndims; axis++) {
        if (dims[axis] < 0 || (dims[axis] && rest % dims[axis]))
            return error_fail(MPI_ERR_DIMS,
                              "dimension %d cannot have size %d in a grid of %d nodes", axis,
                              dims[axis], nnodes);
        if (dims[axis])
            rest /= dims[axis];
        else
            open++;
    }
    if (open == 0 && rest != 1)
        return error_fail(MPI_ERR_DIMS, "the dimensions make %d nodes, not %d", nnodes / rest,
                          nnodes);

    struct search search = {.best_spread = INT_MAX};
    list_divisors(&search, rest);
    int primes = count_prime_factors(&search, rest);
    search.length = open < primes ? open : primes; /* any further dimensions are 1 */
    if (search.length)
        extend(&search, 0, rest, rest);
    for (int axis = 0, next = 0; axis < ndims; axis++) {
        if (dims[axis] == 0)
            dims[axis] = next < search.length ? search.best[next++] : 1;
    }
    return MPI_SUCCESS;
}

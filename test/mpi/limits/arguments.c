/* A bad argument gets the right class, and a message that names the call and the value. */
#include "test/support/message.h"

#include <string.h>

#define CHECK_REFUSED(error_class, value, function, ...)                                           \
    check_words(CHECK_CLASS(function(__VA_ARGS__), error_class), #function, value)

static void check_words(int code, const char *function, const char *value)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    CHECK(strstr(text, function) && strstr(text, value), "'%s' should name %s and '%s'", text,
          function, value);
}

struct arguments {
    const char *value;
    void *buffer;
    int error_class, count;
    MPI_Datatype type;
    int rank, tag;
    MPI_Comm comm;
};

static void check_every_call_refuses(const struct arguments *bad)
{
#define BAD bad->buffer, bad->count, bad->type, bad->rank, bad->tag
#define GOOD NULL, 0, MPI_INT, MPI_PROC_NULL, 0
#define REFUSED(...) CHECK_REFUSED(bad->error_class, bad->value, __VA_ARGS__)
    MPI_Request request;
    MPI_Status status;
    REFUSED(MPI_Send, BAD, bad->comm);
    REFUSED(MPI_Send_c, BAD, bad->comm);
    REFUSED(MPI_Ssend, BAD, bad->comm);
    REFUSED(MPI_Bsend, BAD, bad->comm);
    REFUSED(MPI_Rsend, BAD, bad->comm);
    REFUSED(MPI_Recv, BAD, bad->comm, &status);
    REFUSED(MPI_Isend, BAD, bad->comm, &request);
    REFUSED(MPI_Issend, BAD, bad->comm, &request);
    REFUSED(MPI_Ibsend, BAD, bad->comm, &request);
    REFUSED(MPI_Irecv_c, BAD, bad->comm, &request);
    REFUSED(MPI_Send_init, BAD, bad->comm, &request);
    REFUSED(MPI_Recv_init, BAD, bad->comm, &request);
    REFUSED(MPI_Sendrecv, BAD, GOOD, bad->comm, &status);
    REFUSED(MPI_Sendrecv, GOOD, BAD, bad->comm, &status);
    REFUSED(MPI_Isendrecv, BAD, GOOD, bad->comm, &request);
    REFUSED(MPI_Isendrecv, GOOD, BAD, bad->comm, &request);
    REFUSED(MPI_Sendrecv_replace, BAD, MPI_PROC_NULL, 0, bad->comm, &status);
    REFUSED(MPI_Psend_init, bad->buffer, 1, bad->count, bad->type, bad->rank, bad->tag, bad->comm,
            MPI_INFO_NULL, &request);
    REFUSED(MPI_Precv_init, bad->buffer, 1, bad->count, bad->type, bad->rank, bad->tag, bad->comm,
            MPI_INFO_NULL, &request);
}

static void sends_and_receives_refuse_each_bad_argument(void)
{
    int data[4] = {0};
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    const struct arguments cases[] = {
        {"", NULL, MPI_ERR_BUFFER, 1, MPI_INT, 0, 0, WORLD},
        {"-17", data, MPI_ERR_COUNT, -17, MPI_INT, 0, 0, WORLD},
        {"MPI_DATATYPE_NULL", data, MPI_ERR_TYPE, 1, MPI_DATATYPE_NULL, 0, 0, WORLD},
        {"commit", data, MPI_ERR_TYPE, 1, uncommitted, 0, 0, WORLD},
        {"2", data, MPI_ERR_RANK, 1, MPI_INT, 2, 0, WORLD},
        {"-77", data, MPI_ERR_RANK, 1, MPI_INT, -77, 0, WORLD},
        {"-99", data, MPI_ERR_TAG, 1, MPI_INT, 0, -99, WORLD},
        {"MPI_COMM_NULL", data, MPI_ERR_COMM, 1, MPI_INT, 0, 0, MPI_COMM_NULL},
    };
    attach_automatic_buffer();
    for (int i = 0; i < LENGTH(cases); i++) {
        test_context("case %d", i);
        check_every_call_refuses(&cases[i]);
    }
    CHECK_CLASS(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Send_c(data, INT64_MAX / 2, MPI_DOUBLE, 0, 0, WORLD), MPI_ERR_COUNT);
    detach_buffer();
    MPI_Type_free(&uncommitted);
    check_nothing_left();
}

static void probes_refuse_a_bad_source_or_tag(void)
{
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    int found = 0;
    CHECK_REFUSED(MPI_ERR_RANK, "41", MPI_Probe, 41, 0, WORLD, &status);
    CHECK_REFUSED(MPI_ERR_TAG, "-42", MPI_Iprobe, 0, -42, WORLD, &found, &status);
    CHECK_REFUSED(MPI_ERR_RANK, "-43", MPI_Mprobe, -43, 0, WORLD, &message, &status);
    CHECK_REFUSED(MPI_ERR_TAG, "-44", MPI_Improbe, 0, -44, WORLD, &found, &message, &status);
    CHECK_REFUSED(MPI_ERR_ARG, "flag", MPI_Iprobe, 0, 0, WORLD, NULL, &status);
}

static void misused_requests_are_refused(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_REFUSED(MPI_ERR_REQUEST, "", MPI_Start, &request);
    CHECK_REFUSED(MPI_ERR_REQUEST, "", MPI_Cancel, &request);
    CHECK_REFUSED(MPI_ERR_REQUEST, "", MPI_Request_free, &request);
    CHECK_REFUSED(MPI_ERR_COUNT, "-3", MPI_Waitall, -3, &request, MPI_STATUSES_IGNORE);

    struct message message = message_blank(8, CONTIGUOUS);
    for (enum form form = NONBLOCKING; form < FORMS; form++) {
        request = start_receive(&message, form, 0, 0);
        CHECK_REFUSED(MPI_ERR_REQUEST, "", MPI_Start, &request);
        CHECK_REFUSED(MPI_ERR_REQUEST, "", MPI_Pready, 0, request);
        CHECK_REFUSED(MPI_ERR_REQUEST, "", MPI_Grequest_complete, request);
        send_stamped(message.bytes, form, 0, 0);
        finish(&request);
        message_check(&message, form, message.bytes);
    }
    message_free(&message);
}

static void truncation_names_both_sizes(void)
{
    struct message out = message_stamped(1234, CONTIGUOUS, 0);
    struct message in = message_blank(567, CONTIGUOUS);
    MPI_Request send = start_send(&out, STANDARD, NONBLOCKING, 0, 0);
    const int code =
        CHECK_CLASS(MPI_Recv(BUFFER(in), 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    check_words(code, "MPI_Recv", "1234");
    check_words(code, "MPI_Recv", "567");
    finish(&send);
    message_free(&out);
    message_free(&in);
}

static void a_call_that_is_not_offered_names_itself(void)
{
    CHECK_REFUSED(MPI_ERR_UNSUPPORTED_OPERATION, "", MPI_Abi_set_fortran_info, MPI_INFO_NULL);
}

static void a_message_that_ends_inside_an_element_is_an_error(void)
{
    int out[2] = {0}, in[4];
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Irecv(in, 1, strided, 0, 0, WORLD, &request);
    MPI_Send(out, 7, MPI_CHAR, 0, 0, WORLD);
    CHECK_REFUSED(MPI_ERR_TYPE, "7 bytes", MPI_Wait, &request, MPI_STATUS_IGNORE);
    CHECK_REFUSED(MPI_ERR_TYPE, "3 bytes", MPI_Sendrecv, out, 3, MPI_CHAR, 0, 0, in, 1, strided, 0,
                  0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, 0, 0, in, 1, strided, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, 0, 0, in, 1, strided, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
}

const struct test_case test_cases[] = {
    TEST(a_message_that_ends_inside_an_element_is_an_error, 1),
    TEST(sends_and_receives_refuse_each_bad_argument, 2),
    TEST(probes_refuse_a_bad_source_or_tag, 1),
    TEST(misused_requests_are_refused, 1),
    TEST(truncation_names_both_sizes, 1),
    TEST(a_call_that_is_not_offered_names_itself, 1),
    {0},
};

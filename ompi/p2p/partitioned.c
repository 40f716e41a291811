/* Partitioned communication. The sender cuts its buffer into messages, each of one or more
 * partitions, and each leaves as soon as its partitions are ready. */
#include "ompi/comm/raise.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "ompi/p2p/pairing.h"

#include <stdlib.h>

enum { MOST_MESSAGES = 1024 };

struct part {
    struct pml_request pml;
    struct partitioned *whole;
    struct dt_buffer data;
    atomic_int unready; /* sender: partitions not yet marked */
};

struct partitioned {
    struct operation operation;
    struct request *request;
    struct pairing *pairing;
    bool sends;
    int partitions, partitions_per_message;
    struct part *parts;
    struct dt_view view;
    atomic_bool *marked; /* sender: for each partition */
    atomic_int unfinished;
    atomic_bool posted; /* receiver: this round's receives have been posted */
};

/* ---- Parts ---- */

/* A part may begin in the middle of one of the receiver's elements. */
static int cut_into_parts(struct partitioned *whole)
{
    struct dt_buffer data = dt_view(&whole->view, whole->operation.data);
    whole->parts = calloc(whole->pairing->setup.messages, sizeof *whole->parts);
    for (uint32_t i = 0; whole->parts && i < whole->pairing->setup.messages; i++) {
        size_t offset = size_min(i * whole->pairing->setup.message_bytes, data.bytes);
        whole->parts[i].whole = whole;
        whole->parts[i].data = dt_view_part(
            data, offset, size_min(whole->pairing->setup.message_bytes, data.bytes - offset));
    }
    return whole->parts ? MPI_SUCCESS : error_no_memory();
}

static void part_done(struct pml_request *done)
{
    struct partitioned *whole = CONTAINER_OF(done, struct part, pml)->whole;
    if (atomic_fetch_sub(&whole->unfinished, 1) == 1)
        request_finish(whole->request, MPI_SUCCESS);
}

static void launch(struct partitioned *whole, uint32_t index)
{
    struct part *part = &whole->parts[index];
    struct operation operation = whole->operation;
    operation.data = part->data;
    operation.envelope.tag = pairing_tag(whole->pairing, index);
    if (whole->sends)
        operation_start_send(&operation, &part->pml, PML_STANDARD);
    else
        operation_start_receive(&operation, &part->pml);
}

static void follow(struct part *part)
{
    if (!pml_when_done_anywhere(runtime.engine, &part->pml, part_done))
        part_done(&part->pml);
}

static void post_receives(void *argument)
{
    struct partitioned *whole = argument;
    int error = whole->pairing->pml.result.status != TERN_OK
                    ? error_class_of(whole->pairing->pml.result.status)
                : whole->parts ? MPI_SUCCESS
                               : cut_into_parts(whole);
    if (error) {
        request_finish(whole->request, error);
        return;
    }
    uint32_t messages = whole->pairing->setup.messages;
    struct part *parts = whole->parts;
    atomic_store(&whole->unfinished, (int)messages);
    for (uint32_t i = 0; i < messages; i++)
        launch(whole, i);
    atomic_store(&whole->posted, true);
    for (uint32_t i = 0; i < messages; i++)
        follow(&parts[i]);
}

/* ---- The request ---- */

static int start(struct request *request)
{
    struct partitioned *whole = request->state;
    request_begin(request);
    if (whole->sends) {
        int each = whole->partitions_per_message;
        for (int i = 0; i < whole->partitions; i++)
            atomic_init(&whole->marked[i], false);
        for (int i = 0; i < (int)whole->pairing->setup.messages; i++)
            atomic_init(&whole->parts[i].unready,
                        (int)size_min(each, whole->partitions - i * each));
        atomic_store(&whole->unfinished, (int)whole->pairing->setup.messages);
        if (whole->partitions == 0) {
            launch(whole, 0);
            follow(whole->parts);
        }
        return MPI_SUCCESS;
    }
    atomic_store(&whole->posted, false);
    pairing_await(whole->pairing, post_receives, whole);
    return MPI_SUCCESS;
}

static int setup_error(const struct partitioned *whole)
{
    int error = request_read_result(&whole->pairing->pml, NULL, MPI_STATUS_IGNORE);
    return error ? error
                 : error_fail(whole->request->error, "the partitioned receive could not be set up");
}

static int report(struct request *request, MPI_Status *status)
{
    const struct partitioned *whole = request->state;
    if (request->error)
        return setup_error(whole);
    int error = MPI_SUCCESS;
    size_t bytes = 0;
    for (uint32_t i = 0; !error && i < whole->pairing->setup.messages; i++) {
        error = request_read_result(&whole->parts[i].pml, NULL, MPI_STATUS_IGNORE);
        bytes += size_min(whole->parts[i].pml.result.bytes, whole->parts[i].data.bytes);
    }
    const struct pml_result *paired = &whole->pairing->pml.result;
    if (whole->sends)
        status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    else
        status_fill(status, paired->source, paired->tag, bytes, false);
    if (error == MPI_ERR_TRUNCATE)
        return error_fail(error, "the sender's partitions have %llu bytes, the receiver's only %zu",
                          (unsigned long long)whole->pairing->setup.bytes,
                          whole->operation.data.bytes);
    return error;
}

static int destroy(struct request *request)
{
    struct partitioned *whole = request->state;
    pairing_free(whole->pairing);
    free(whole->parts);
    free(whole->marked);
    return request_free_state(request);
}

static const struct request_class partitioned_class = {
    .start = start, .report = report, .destroy = destroy};

static int plan_sending(struct partitioned *whole)
{
    size_t partitions = size_max((size_t)whole->partitions, 1), bytes = whole->operation.data.bytes;
    size_t each = (partitions - 1) / MOST_MESSAGES + 1;
    uint32_t messages = (uint32_t)((partitions - 1) / each + 1);
    whole->partitions_per_message = (int)each;
    whole->pairing =
        pairing_new(true, (struct pairing_setup){.bytes = bytes,
                                                 .message_bytes = bytes / partitions * each,
                                                 .messages = messages,
                                                 .partitions = (uint32_t)partitions,
                                                 .message_partitions = (uint32_t)each});
    whole->marked = calloc(partitions, sizeof *whole->marked);
    return whole->pairing && whole->marked ? cut_into_parts(whole) : error_no_memory();
}

/* A receive from MPI_PROC_NULL gets no setup message, so the default is one empty message. */
static int plan_receiving(struct partitioned *whole)
{
    whole->pairing = pairing_new(
        false, (struct pairing_setup){.messages = 1, .partitions = 1, .message_partitions = 1});
    return whole->pairing ? MPI_SUCCESS : error_no_memory();
}

static int make_request(struct operation *operation, bool sends, int partitions,
                        MPI_Request *handle)
{
    struct request *request;
    operation->envelope.context += CHANNEL_PARTITIONED - CHANNEL_USER;
    int error = operation_keep(operation, &partitioned_class, sizeof(struct partitioned), &request);
    if (error)
        return error;
    struct partitioned *whole = request->state;
    whole->request = request;
    whole->sends = sends;
    whole->partitions = partitions;
    if ((error = sends ? plan_sending(whole) : plan_receiving(whole))) {
        request_destroy(request);
        return error;
    }
    *handle = request_handle(request);
    pairing_start(whole->pairing, *operation);
    return MPI_SUCCESS;
}

static int total_count(int partitions, MPI_Count count, MPI_Info info, MPI_Count *total)
{
    if (partitions < 0)
        return error_fail(MPI_ERR_ARG, "the number of partitions is negative: %d", partitions);
    if (count < 0 || __builtin_mul_overflow(count, partitions, total))
        return error_fail(MPI_ERR_COUNT, "the count is %lld for each of %d partitions",
                          (long long)count, partitions);
    return info_check(info);
}

int api_psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                   int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct operation operation;
    int error = total_count(partitions, count, info, &count);
    if (!error)
        error = operation_check_send(&operation, buf, count, datatype, dest, tag, comm);
    return error ? error : make_request(&operation, true, partitions, request);
}

int api_precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source,
                   int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct operation operation;
    int error = total_count(partitions, count, info, &count);
    if (!error)
        error = operation_check_receive(&operation, buf, count, datatype, source, tag, comm);
    if (!error && (source == MPI_ANY_SOURCE || tag == MPI_ANY_TAG))
        error =
            error_fail(source == MPI_ANY_SOURCE ? MPI_ERR_RANK : MPI_ERR_TAG,
                       "a partitioned receive takes no wildcard (source %d, tag %d)", source, tag);
    return error ? error : make_request(&operation, false, partitions, request);
}

/* ---- Partitions ---- */

static int check_partitions(MPI_Request handle, bool sends, int low, int high,
                            struct partitioned **whole)
{
    struct request *request;
    int error = request_check(handle, &request);
    if (error)
        return error;
    *whole = request->state;
    if (request->class != &partitioned_class || (*whole)->sends != sends ||
        (sends && !request->active))
        error = error_fail(MPI_ERR_REQUEST, "the request is no %s",
                           sends ? "active partitioned send" : "partitioned receive");
    else if (low < 0 || high >= (*whole)->partitions || low > high)
        error = error_fail(MPI_ERR_ARG, "the request has partitions 0 to %d, not %d to %d",
                           (*whole)->partitions - 1, low, high);
    if (error)
        error_blame(request->comm);
    return error;
}

int api_pready_range(int partition_low, int partition_high, MPI_Request request)
{
    struct partitioned *whole;
    int error = check_partitions(request, true, partition_low, partition_high, &whole);
    for (int i = partition_low; !error && i <= partition_high; i++) {
        int index = i / whole->partitions_per_message;
        if (atomic_exchange(&whole->marked[i], true)) {
            error_blame(whole->operation.comm);
            error = error_fail(MPI_ERR_REQUEST, "partition %d was marked ready already", i);
        } else if (atomic_fetch_sub(&whole->parts[index].unready, 1) == 1) {
            launch(whole, (uint32_t)index);
            follow(&whole->parts[index]);
        }
    }
    return error;
}

int api_pready(int partition, MPI_Request request)
{
    return api_pready_range(partition, partition, request);
}

int api_pready_list(int length, const int array_of_partitions[], MPI_Request request)
{
    struct request *found;
    int error = request_check(request, &found);
    if (!error &&
        (error = argument_check_array("array_of_partitions", array_of_partitions, length)))
        error_blame(found->comm);
    for (int i = 0; !error && i < length; i++)
        error = api_pready(array_of_partitions[i], request);
    return error;
}

struct message_range {
    size_t first, last;
};

/* The messages that make up one of the receiver's partitions. Without data, a partition stands for
 * its share of the sender's partitions. */
static struct message_range messages_of(const struct partitioned *whole, size_t partition)
{
    const struct pairing_setup *setup = &whole->pairing->setup;
    size_t partitions = (size_t)whole->partitions, bytes = whole->operation.data.bytes / partitions;
    size_t begin = partition * bytes, end = begin + bytes, each = setup->message_bytes;
    if (!bytes || !each) {
        begin = partition * setup->partitions / partitions;
        end = ((partition + 1) * setup->partitions + partitions - 1) / partitions;
        each = setup->message_partitions;
    }
    size_t last = setup->messages - 1;
    return (struct message_range){size_min(begin / each, last), size_min((end - 1) / each, last)};
}

/* A partition whose message failed is an error, and has not arrived. */
static int check_arrival(const struct partitioned *whole, int partition, int *arrived)
{
    *arrived = !whole->request->active;
    if (*arrived)
        return MPI_SUCCESS;
    if (!atomic_load(&whole->posted))
        return pml_is_done(&whole->request->pml) && whole->request->error ? setup_error(whole)
                                                                          : MPI_SUCCESS;
    struct message_range range = messages_of(whole, (size_t)partition);
    for (size_t i = range.first; i <= range.last; i++) {
        const struct pml_request *part = &whole->parts[i].pml;
        if (!pml_is_done(part))
            return MPI_SUCCESS;
        if (part->result.status != TERN_OK && part->result.status != TERN_TRUNCATED)
            return request_read_result(part, NULL, MPI_STATUS_IGNORE);
    }
    *arrived = true;
    return MPI_SUCCESS;
}

int api_parrived(MPI_Request request, int partition, int *flag)
{
    struct partitioned *whole;
    *flag = true;
    if (request == MPI_REQUEST_NULL)
        return MPI_SUCCESS;
    int error = check_partitions(request, false, partition, partition, &whole);
    if (error)
        return error;
    if (!(error = check_arrival(whole, partition, flag)) && !*flag) {
        pml_poll(runtime.engine);
        error = check_arrival(whole, partition, flag);
    }
    if (error)
        error_blame(whole->operation.comm);
    return error;
}

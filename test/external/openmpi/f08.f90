! Persistent requests, a derived type, a matched probe and a collective. Each rank prints "right".
program f08
    use mpi_f08
    implicit none
    integer, parameter :: n = 300
    double precision, asynchronous :: matrix(n, n), row(n)
    integer :: rank, ranks, left, right, round, column, got, total
    type(MPI_Datatype) :: first_row
    type(MPI_Request) :: requests(2)
    type(MPI_Message) :: message
    type(MPI_Status) :: status

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)

    call MPI_Type_vector(n, 1, n, MPI_DOUBLE_PRECISION, first_row)
    call MPI_Type_commit(first_row)
    call MPI_Recv_init(row, n, MPI_DOUBLE_PRECISION, left, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Ssend_init(matrix, 1, first_row, right, 1, MPI_COMM_WORLD, requests(2))
    call MPI_Type_free(first_row)
    matrix = -1
    do round = 1, 5
        matrix(1, :) = [(column * round + rank, column = 1, n)]
        call MPI_Startall(2, requests)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        if (any(row /= [(column * round + left, column = 1, n)])) error stop "a wrong row"
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))

    call MPI_Isend(rank, 1, MPI_INTEGER, right, 2, MPI_COMM_WORLD, requests(1))
    call MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, message, status)
    call MPI_Mrecv(got, 1, MPI_INTEGER, message, MPI_STATUS_IGNORE)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    if (got /= left .or. status%MPI_SOURCE /= left .or. status%MPI_TAG /= 2) error stop "a wrong message"

    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (total /= ranks * (ranks - 1) / 2) error stop "a wrong sum"
    print "(a)", "right"
    call MPI_Finalize()
end program

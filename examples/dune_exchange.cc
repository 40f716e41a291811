// The ghost exchange of a finite-volume code, with both of DUNE's communicators.
//
//     mpicxx -std=c++17 -O2 -DHAVE_MPI=1 dune_exchange.cc -ldunecommon -o dune_exchange
//     mpirun -n 4 ./dune_exchange [EDGE [ROUNDS]]
//
// Each rank owns a cube of EDGE^3 cells. The cubes stand in a row, and each has a layer of ghosts
// towards its neighbours. Forward sends the owners' values to the ghosts, and backward the reverse.
// The program checks every cell after each, then prints the mean time of ROUNDS of both.
#include <dune/common/enumset.hh>
#include <dune/common/parallel/communicator.hh>
#include <dune/common/parallel/indexset.hh>
#include <dune/common/parallel/interface.hh>
#include <dune/common/parallel/plocalindex.hh>
#include <dune/common/parallel/remoteindices.hh>
#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace
{

enum Role { owner, ghost };
using LocalIndex = Dune::ParallelLocalIndex<Role>;
using IndexSet = Dune::ParallelIndexSet<long, LocalIndex>;
using Field = std::vector<double>;

struct Cell {
    long global;
    Role role;
    bool shared; // Another rank has it too.
};

// This rank's cells, in the order in which a field stores them. An unstructured mesh has no order
// that a stride could describe.
std::vector<Cell> make_cells(int rank, int ranks, long edge, bool structured)
{
    const long begin = rank * edge;
    const long end = begin + edge;
    const bool left = rank > 0;
    const bool right = rank < ranks - 1;
    std::vector<Cell> cells;
    for (long row = 0; row < edge * edge; row++)
        for (long x = begin - left; x < end + right; x++)
            cells.push_back({row * edge * ranks + x, x < begin || x >= end ? ghost : owner,
                             (left && x <= begin) || (right && x >= end - 1)});
    if (!structured)
        std::shuffle(cells.begin(), cells.end(), std::mt19937(rank));
    return cells;
}

// Adds a ghost's contribution to its owner, as when fluxes are summed.
struct Add : Dune::CopyGatherScatter<Field> {
    static void scatter(Field &field, double value, std::size_t i)
    {
        field[i] += value;
    }
};

// Sets owners to their global number plus one and ghosts to twice that, and exchanges. Every shared
// cell of the role `changed` must then hold `factor` times that, and every other be as it was.
template <class Exchange>
void check(const char *name, const std::vector<Cell> &cells, Field &field, Role changed, int factor,
           Exchange exchange)
{
    const auto before = [](const Cell &cell) { return (cell.global + 1.0) * (1 + cell.role); };
    std::transform(cells.begin(), cells.end(), field.begin(), before);
    exchange();
    for (std::size_t i = 0; i < cells.size(); i++) {
        const Cell &cell = cells[i];
        const double expected =
            cell.shared && cell.role == changed ? (cell.global + 1.0) * factor : before(cell);
        if (field[i] != expected) {
            std::fprintf(stderr, "%s: cell %ld is %g, not %g\n", name, cell.global, field[i],
                         expected);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
}

// Microseconds for one direction. The checks come again at the end, as the requests are reused.
template <class Forward, class Backward>
double measure(const std::vector<Cell> &cells, Field &field, int rounds, int backward_factor,
               Forward forward, Backward backward)
{
    double seconds = 0;
    for (const int count : {rounds / 4, rounds, 0}) {
        check("forward", cells, field, ghost, 1, forward);
        check("backward", cells, field, owner, backward_factor, backward);
        std::fill(field.begin(), field.end(), 0);
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int i = 0; i < count; i++) {
            forward();
            backward();
        }
        if (count == rounds)
            seconds = MPI_Wtime() - start;
    }
    return 1e6 * seconds / (2.0 * rounds);
}

void run(int rank, int ranks, long edge, int rounds, bool structured)
{
    const std::vector<Cell> cells = make_cells(rank, ranks, edge, structured);
    Field field(cells.size());

    IndexSet indices;
    indices.beginResize();
    for (std::size_t i = 0; i < cells.size(); i++)
        if (cells[i].shared)
            indices.add(cells[i].global, LocalIndex(i, cells[i].role, true));
    indices.endResize();
    Dune::RemoteIndices<IndexSet> remote(indices, indices, MPI_COMM_WORLD);
    remote.rebuild<false>();
    const Dune::EnumItem<Role, owner> owners;
    const Dune::EnumItem<Role, ghost> ghosts;

    // This one gathers into a buffer of its own, so it can combine what arrives.
    Dune::Interface interface;
    interface.build(remote, owners, ghosts);
    Dune::BufferedCommunicator buffered;
    buffered.build<Field>(interface);
    const double buffered_time = measure(
        cells, field, rounds, 3, [&] { buffered.forward<Dune::CopyGatherScatter<Field>>(field); },
        [&] { buffered.backward<Add>(field); });

    // This one describes the cells to MPI, with a datatype for each neighbour, and overwrites.
    Dune::DatatypeCommunicator<IndexSet> typed;
    typed.build(remote, owners, field, ghosts, field);
    const double typed_time = measure(
        cells, field, rounds, 2, [&] { typed.forward(); }, [&] { typed.backward(); });

    const char *mesh = structured ? "structured" : "unstructured";
    if (rank == 0)
        std::printf("%-12s BufferedCommunicator %10.3f us\n%-12s DatatypeCommunicator %10.3f us\n",
                    mesh, buffered_time, mesh, typed_time);
}

} // namespace

int main(int argc, char **argv)
{
    const long edge = argc > 1 ? std::atol(argv[1]) : 32;
    const int rounds = argc > 2 ? std::atoi(argv[2]) : 100;
    if (argc > 3 || edge < 2 || edge > 1024 || rounds < 1) {
        std::fprintf(stderr, "usage: %s [EDGE from 2 to 1024 [ROUNDS]]\n", argv[0]);
        return 2;
    }

    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    run(rank, ranks, edge, rounds, true);
    run(rank, ranks, edge, rounds, false);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        std::printf("every cell was right on %d ranks\n", ranks);
    MPI_Finalize();
}

// How ranks find each other, through their launcher, before MPI starts.
#pragma once

#include <string>
#include <vector>

namespace tandem::internal {

struct Place {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
};

// Whether mpirun or `srun --mpi=pmix` started this process. It throws if
// another launcher started several, since each would then train alone.
bool was_launched();

// Waits up to `limit` seconds for every rank to come here, and tells Open MPI
// which networks to use, unless the environment does.
Place rendezvous(double limit, bool mpi_has_started);

// Such as "rank 1" or "ranks 1, 3".
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace tandem::internal

// The part of NCCL 2 that Tandem calls. Its header comes only with a library of
// 300 MB, so these few declarations, which NCCL keeps stable, are written out.
#pragma once

#include <cstddef>

#include "cuda/api/driver.h"

namespace tandem::internal::cuda {

struct Nccl {
  struct Communicator;
  struct UniqueId {
    char bytes[128];
  };
  enum Type { kFloat32 = 7, kFloat64 = 8 };
  enum Reduction { kSum = 0 };

  // Each returns 0, or an error's number.
  int (*get_unique_id)(UniqueId* id);
  int (*init_rank)(Communicator** communicator, int ranks, UniqueId id,
                   int rank);
  int (*all_reduce)(const void* from, void* to, size_t count, Type type,
                    Reduction reduction, Communicator* communicator,
                    CUstream stream);

  const char* (*error_string)(int error);
};

}  // namespace tandem::internal::cuda

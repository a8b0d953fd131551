// The part of NCCL 2.14 and later that Tandem calls. Its header comes only with
// a library of 300 MB, so these few declarations, which NCCL keeps stable, are
// written out.
#pragma once

#include <cstddef>

#include "cuda/api/driver.h"

namespace tandem::internal::cuda {

struct Nccl {
  struct Communicator;
  struct UniqueId {
    char bytes[128];
  };
  // The start of ncclConfig_t, which is all that version 2.14 had.
  struct Config {
    size_t size = sizeof(Config);
    unsigned magic = 0xcafebeef;
    unsigned version = 21400;
    int blocking = 0;
  };
  enum Result { kSuccess = 0, kInProgress = 7 };  // The rest are errors.
  enum Type {
    kInt8 = 0,
    kUInt8 = 1,
    kInt32 = 2,
    kInt64 = 4,
    kFloat16 = 6,
    kFloat32 = 7,
    kFloat64 = 8,
    kBFloat16 = 9,
  };

  // Each returns a Result. `reduction` is one of collective.h's.
  int (*get_unique_id)(UniqueId* id);
  int (*init_rank)(Communicator** communicator, int ranks, UniqueId id,
                   int rank, Config* config);
  int (*all_reduce)(const void* from, void* to, size_t count, Type type,
                    int reduction, Communicator* communicator, CUstream stream);
  int (*all_gather)(const void* from, void* to, size_t count, Type type,
                    Communicator* communicator, CUstream stream);
  int (*broadcast)(const void* from, void* to, size_t count, Type type,
                   int root, Communicator* communicator, CUstream stream);
  int (*get_async_error)(Communicator* communicator, int* state);
  int (*abort)(Communicator* communicator);

  const char* (*error_string)(int error);
};

}  // namespace tandem::internal::cuda

// A World's insides, for this folder and the Python bindings.
#pragma once

#include "nn/distributed/communicator.h"
#include "nn/distributed/distributed.h"

namespace tandem::internal {

struct WorldAccess {
  static Communicator& communicator(const distributed::World& world) {
    return *world.communicator_;
  }
  static const distributed::WorldOptions& options(
      const distributed::World& world) {
    return world.options_;
  }
};

}  // namespace tandem::internal

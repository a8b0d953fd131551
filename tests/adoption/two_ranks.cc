// A user's program for mpirun.
#include <iostream>

#if __has_include("tandem/nn/distributed/distributed.h")
#include "tandem/nn/distributed/distributed.h"
#else
#include "nn/distributed/distributed.h"
#endif

int main() {
  const tandem::distributed::World world;
  const tandem::Tensor sum = tandem::full({}, world.rank() + 1);
  world.all_reduce(sum);
  if (world.rank() == 0) {
    std::cout << world.size() << " ranks sum to " << sum.item<int>() << '\n';
  }
}

// Data-parallel training: each process that mpirun starts, a *rank*, holds the
// same model and takes its own part of each batch. This header is not part of
// tandem.h, so that other programs never link MPI: depend on //nn/distributed.
//
//   distributed::World world;
//   world.broadcast(model);
//   data::Batches batches({x, y}, {.batch_size = 64, .shard = world.shard()});
//   ...
//   loss.backward();
//   world.average_gradients(model.parameters());
//   optimizer.step();
//
// Every rank must call the same methods, in the same order, from one thread at
// a time. If they make different calls, each gets an Error. There is no
// timeout: a rank that hangs leaves the others waiting.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "nn/data/sampler.h"
#include "nn/io/checkpoint.h"

namespace tandem {
namespace internal {
class Communicator;
}  // namespace internal

namespace distributed {

struct WorldOptions {
  int64_t bucket_bytes = 25 << 20;  // Of gradients that travel together.
};

class World {
 public:
  // A process makes one at most. Without mpirun it is a world of one rank. If
  // an exception destroys it, the whole job ends when this process does.
  explicit World(WorldOptions options = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  // These four involve no other rank.
  int rank() const;
  int size() const;
  int local_rank() const;  // Among those on this host: the GPU to take.
  data::Shard shard() const { return {rank(), size()}; }

  // Returns the state that rank 0 has, or loads that into `part`.
  [[nodiscard]] StateDict broadcast(const StateDict& state) const;
  template <internal::Stateful T>
  void broadcast(T& part) const {
    part.load_state_dict(broadcast(part.state_dict()));
  }

  // Rank 0 keeps its RNG, and each other rank gets one of its own.
  void split_random_stream() const;

  // Replaces each gradient by its mean over the ranks. One that is undefined on
  // every rank stays so, and one that is undefined on some counts as zero
  // there. In a compiled call this is one graph break. The first time that it
  // sees a parameter, it throws unless every rank has the same values in it.
  void average_gradients(const std::vector<Tensor>& parameters) const;

  // The mean of a floating-point tensor, such as a loss to show. It has no
  // history, and is a graph break too.
  Tensor average(const Tensor& tensor) const;

  bool any(bool flag) const;

  // Only rank 0 touches the file, which also holds the state of every rank's
  // RNG. If rank 0 fails, every rank throws its Error.
  void save(const Checkpoint& checkpoint, const std::string& path) const;
  void load(Checkpoint& checkpoint, const std::string& path) const;

 private:
  WorldOptions options_;
  std::unique_ptr<internal::Communicator> communicator_;
  // The parameters that the ranks have compared.
  mutable std::set<std::weak_ptr<internal::TensorImpl>, std::owner_less<>>
      compared_;
};

}  // namespace distributed
}  // namespace tandem

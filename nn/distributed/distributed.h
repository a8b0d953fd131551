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
  int64_t bucket_bytes = 25 << 20;  // As DDP's bucket_cap_mb, in bytes.
};

class World {
 public:
  // At most one per process. Without mpirun there is a single rank. If an
  // exception unwinds past it, mpirun kills every rank when this process exits.
  explicit World(WorldOptions options = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  // These four do not communicate.
  int rank() const;
  int size() const;
  int local_rank() const;  // The rank within this host, to pick a GPU.
  data::Shard shard() const { return {rank(), size()}; }

  // Returns rank 0's `state` on every rank, or loads rank 0's into `part`.
  [[nodiscard]] StateDict broadcast(const StateDict& state) const;
  template <internal::Stateful T>
  void broadcast(T& part) const {
    part.load_state_dict(broadcast(part.state_dict()));
  }

  // Rank 0 keeps its RNG state. Each other rank derives a distinct one from it.
  void split_random_stream() const;

  // Replaces each gradient by its mean over the ranks. A gradient undefined on
  // every rank stays so; one undefined on only some counts as zero there. In a
  // compiled call this is one graph break. The first call with a parameter
  // throws unless it is float32 or float64, and equal on all ranks.
  void average_gradients(const std::vector<Tensor>& parameters) const;

  // The mean over the ranks of a float32 or float64 tensor, such as a loss to
  // log. The result is detached. In a compiled call this is a graph break.
  Tensor average(const Tensor& tensor) const;

  bool any(bool flag) const;

  // Only rank 0 touches the file, which also holds the state of every rank's
  // RNG. If rank 0 fails, every rank throws its Error.
  void save(const Checkpoint& checkpoint, const std::string& path) const;
  void load(Checkpoint& checkpoint, const std::string& path) const;

 private:
  WorldOptions options_;
  std::unique_ptr<internal::Communicator> communicator_;
  // The parameters already checked to be equal on all ranks.
  mutable std::set<std::weak_ptr<internal::TensorImpl>, std::owner_less<>>
      compared_;
};

}  // namespace distributed
}  // namespace tandem

// Data-parallel training: each process that mpirun starts, a *rank*, holds the
// same model and takes its own part of each batch. This header is not part of
// tandem.h. With Bazel, depend on //nn/distributed.
//
//   distributed::World world;
//   world.broadcast(model);
//   data::Batches batches({x, y}, {.batch_size = 64, .shard = world.shard()});
//   ...
//   world.backward(loss, model.parameters());
//   optimizer.step();
//
// Every rank must call the same methods, in the same order, from one thread at
// a time. If they make different calls, or one does not answer in time, the
// others get an Error. The World is then of no more use, and the process ends
// with a failing status.
//
// In a compiled call, each exchange between ranks is a graph break.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "nn/distributed/reduce_op.h"
#include "tandem.h"

namespace tandem {
namespace internal {
class Communicator;
struct WorldAccess;
}  // namespace internal

namespace distributed {

struct WorldOptions {
  int64_t bucket_bytes = 25 << 20;  // As DDP's bucket_cap_mb, in bytes.
  // The seconds that a rank waits for the others in an exchange. By default it
  // is TANDEM_DISTRIBUTED_TIMEOUT, or else 600.
  std::optional<double> timeout;
  // A type for gradients to travel in, such as kBFloat16 for a slow network. By
  // default each travels in its own.
  std::optional<DType> gradient_dtype;
};

class World {
 public:
  // At most one per process. Without mpirun there is a single rank. If an
  // exception unwinds past it, mpirun kills every rank when this process exits.
  explicit World(WorldOptions options = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  // Waits for the other ranks to end too, for as long as they are running.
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
  // every rank stays so; one undefined on only some counts as zero there. The
  // first call with a parameter throws unless it is equal on all ranks.
  void average_gradients(const Tensors& parameters) const;

  // loss.backward() and then average_gradients(), except that each bucket of
  // gradients leaves as soon as it is complete, while the pass goes on. The
  // last parameters fill the first bucket.
  void backward(const Tensor& loss, const Tensors& parameters,
                const BackwardOptions& options = {}) const;

  // These take tensors of one shape and type on every rank, and pass no
  // gradients. The first two write in place.
  void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::kSum) const;
  void broadcast(const Tensor& tensor, int source) const;
  [[nodiscard]] Tensor all_gather(const Tensor& tensor) const;  // [size(), ...]
  [[nodiscard]] Tensor average(const Tensor& tensor) const;     // As of a loss.

  bool any(bool flag) const;
  void barrier() const;

  // Only rank 0 touches the file, which also holds the state of every rank's
  // RNG, and opens on any number of ranks. If a rank fails, all throw its
  // Error.
  void save(const Checkpoint& checkpoint, const std::string& path) const;
  void load(Checkpoint& checkpoint, const std::string& path) const;

 private:
  friend struct internal::WorldAccess;

  void require_equal(const Tensors& parameters) const;

  WorldOptions options_;
  std::unique_ptr<internal::Communicator> communicator_;
  // The parameters already checked to be equal on all ranks.
  mutable std::set<std::weak_ptr<internal::TensorImpl>, std::owner_less<>>
      compared_;
};

// nn::batch_norm() with the statistics of all ranks' batches together, which
// may differ in size. In training it makes one exchange in each direction.
Tensor sync_batch_norm(const World& world, const Tensor& input,
                       const Tensor& running_mean, const Tensor& running_var,
                       const nn::BatchNormCallOptions& options = {});

// A batch norm of [N, C, ...] over all ranks, with the same keys in its state.
class SyncBatchNorm : public nn::NormBase {
 public:
  SyncBatchNorm(const World& world, int64_t channels,
                const nn::BatchNormOptions& options = {});

  Tensor forward(const Tensor& input) const override;

 private:
  const World* world_;
};

}  // namespace distributed

namespace internal {

std::shared_ptr<const Partition> partition_among(
    const distributed::World& world);

// An optimizer that treats each element on its own.
template <class T, class... Known>
concept OneOf = (std::same_as<T, Known> || ...);
template <class T>
concept ElementwiseOptimizer =
    OneOf<T, optim::SGD, optim::Adam, optim::AdamW, optim::Adamax, optim::NAdam,
          optim::RAdam, optim::RMSprop, optim::Adagrad, optim::Adadelta>;

}  // namespace internal

namespace distributed {

// An optimizer whose state is split evenly among the ranks. Each updates its
// part of every parameter, and sends that to the others:
//
//   ZeroRedundancyOptimizer adam(world, optim::Adam(model.parameters()));
//
// Gradients must have been averaged. step() and state_dict() are exchanges, so
// every rank calls them. The state dict is that of the plain optimizer.
template <internal::ElementwiseOptimizer Base>
class ZeroRedundancyOptimizer : public Base {
 public:
  ZeroRedundancyOptimizer(const World& world, Base optimizer)
      : Base(std::move(optimizer)) {
    this->split_state(internal::partition_among(world));
  }
};

}  // namespace distributed
}  // namespace tandem

// Batches that background threads prepare ahead of their use:
//
//   const data::ImageFolder folder("pictures");
//   data::DataLoader loader(folder.size(), [&](int64_t i) -> Tensors {
//     return {data::random_crop(data::resize(folder.image(i), 72), 64),
//             folder.label(i)};
//   }, {.batch_size = 32, .shuffle = true, .num_workers = 2});
//   for (const Tensors& batch : loader) step(batch[0], batch[1]);
//
// Each example is made under its own RNG, seeded from the loader's seed, the
// epoch and the example's index. So batches depend only on the seed, and not on
// the number of threads or their timing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "autograd/tensor.h"
#include "nn/data/epoch.h"
#include "nn/data/sampler.h"

namespace tandem::data {

// Fields without a comment are those of BatchOptions.
struct DataLoaderOptions {
  int64_t batch_size = 1;
  bool shuffle = false;
  int64_t num_workers = 0;  // Threads. With none, next() does the work itself.
  // Makes a batch of its examples, as by padding them. By default each of their
  // tensors is stacked. Workers call it, under an RNG that is the batch's own.
  std::function<std::vector<Tensor>(const std::vector<std::vector<Tensor>>&)>
      collate_fn;
  // Puts batches in pinned memory, for quicker uploads, if there is a GPU.
  bool pin_memory = false;
  bool drop_last = false;
  int64_t prefetch_factor = 2;  // Batches kept ready, for each worker.
  std::optional<uint64_t> seed;
  Shard shard;
};

class DataLoader {
 public:
  // Dataset.__getitem__. Workers call it concurrently, under no-grad.
  using Example = std::function<std::vector<Tensor>(int64_t index)>;

  DataLoader(int64_t size, Example example,
             const DataLoaderOptions& options = {});
  DataLoader(DataLoader&&) noexcept;
  DataLoader& operator=(DataLoader&&) noexcept;
  ~DataLoader();

  int64_t per_epoch() const { return sampler_.per_epoch(); }
  int64_t steps() const { return sampler_.position; }  // Taken or skipped.

  // Returns the next batch, and runs on across epochs. If making an
  // example threw, this rethrows, and the next call returns the batch after.
  std::vector<Tensor> next();

  // Each range-for runs a new epoch. The first one after load_state_dict()
  // finishes the saved epoch instead.
  internal::EpochIterator<DataLoader> begin() {
    return internal::EpochIterator<DataLoader>(*this);
  }
  internal::EpochEnd end() const { return {}; }

  // The position in the data, for a Checkpoint.
  StateDict state_dict() const { return sampler_.state_dict(); }
  void load_state_dict(const StateDict& state);

 private:
  friend class internal::EpochIterator<DataLoader>;
  class Workers;

  void go_to(int64_t step);

  Example example_;
  internal::Sampler sampler_;
  DataLoaderOptions options_;
  std::unique_ptr<Workers> workers_;  // They start with the first batch.
};

}  // namespace tandem::data

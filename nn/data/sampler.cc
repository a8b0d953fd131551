#include "nn/data/sampler.h"

#include <algorithm>
#include <new>

#include "autograd/factories.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {

Sampler::Sampler(const char* name, int64_t examples,
                 const data::BatchOptions& options)
    : name_(name),
      examples_(examples),
      options_(options),
      seed_(options.seed      ? *options.seed
            : options.shuffle ? take_bits()
                              : 0) {
  const int64_t size = options.batch_size;
  if (size < 1) {
    fail(name, ": batch_size must be positive, but is ", size);
  }
  if (const auto [index, count] = options.shard;
      index < 0 || index >= count || size % count != 0) {
    fail(name, ": there is no shard ", index, " of ", count,
         " equal ones in a batch of ", size);
  }
  if (options.shard.count > 1 && options.shuffle && !options.seed) {
    fail(name, ": shards must all shuffle alike, so give them a seed");
  }
  per_epoch_ =
      examples / size + (examples % size > 0 && !options.drop_last ? 1 : 0);
  if (per_epoch_ < 1) {
    fail(name, ": ", examples, " examples make no batch of ", size);
  }
}

std::vector<int64_t> Sampler::at(int64_t step) try {
  if (step < 0) {
    fail(name_, "::at: step ", step, " is negative");
  }
  if (options_.shuffle && epoch_ != step / per_epoch_) {
    Draws draws = start_of(~seed_);  // Unlike manual_seed(seed_)'s draws.
    draws.counter = static_cast<uint64_t>(step / per_epoch_) * examples_;
    order_ = wrap(permutation(examples_, draws)).to_vector<int64_t>();
    epoch_ = step / per_epoch_;
  }
  const int64_t first = step % per_epoch_ * options_.batch_size;
  const int64_t size = std::min(options_.batch_size, examples_ - first);
  std::vector<int64_t> batch((size - 1) / options_.shard.count + 1);
  for (int64_t i = 0; i < std::ssize(batch); ++i) {
    const int64_t place =
        (first + options_.shard.index * std::ssize(batch) + i) % examples_;
    batch[i] = options_.shuffle ? order_[place] : place;
  }
  return batch;
} catch (const std::bad_alloc&) {
  fail_as<OutOfMemoryError>(name_, ": out of memory for the order of ",
                            examples_, " examples");
}

StateDict Sampler::state_dict() const {
  return {{"step", tensor(position)},
          {"seed", tensor(static_cast<int64_t>(seed_))},
          {"examples", tensor(examples_)},
          {"batch_size", tensor(options_.batch_size)}};
}

void Sampler::load_state_dict(const StateDict& state) {
  require_fit(name_, state_dict(), state);
  const auto get = [&](const char* key) {
    return state.at(key).item<int64_t>();
  };
  if (get("examples") != examples_ ||
      get("batch_size") != options_.batch_size) {
    fail(name_, ": the state is for ", get("examples"),
         " examples in batches of ", get("batch_size"), ", but there are ",
         examples_, " in batches of ", options_.batch_size);
  }
  if (get("step") < 0 || get("step") > INT64_MAX / 2) {
    fail(name_, ": the state's step is out of range: ", get("step"));
  }
  position = get("step");
  is_resuming = true;
  seed_ = static_cast<uint64_t>(get("seed"));
  epoch_ = -1;
}

}  // namespace tandem::internal

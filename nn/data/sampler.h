// Chooses the examples of each step's batch. The choice depends only on the
// seed and the step, so a run can resume from any step.
#pragma once

#include <cstdint>
#include <optional>

#include "nn/state_dict.h"

namespace tandem {
namespace data {

// One of `count` processes that share each batch, in equal parts.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

struct BatchOptions {
  int64_t batch_size = 1;  // Over all shards.
  bool shuffle = false;
  bool drop_last = false;  // Leaves out each epoch's short last batch.
  // By default, one is drawn from the RNG that manual_seed() sets.
  std::optional<uint64_t> seed;
  // Sharding needs a seed. A short last batch that does not split evenly is
  // padded with examples from the start of its epoch.
  Shard shard;
};

}  // namespace data

namespace internal {

class Sampler {
 public:
  // `name` prefixes error messages, and must be a string literal.
  Sampler(const char* name, int64_t examples,
          const data::BatchOptions& options);

  int64_t per_epoch() const { return per_epoch_; }
  uint64_t seed() const { return seed_; }

  // The indices of the examples in batch `step`. Steps keep counting across
  // epochs.
  std::vector<int64_t> at(int64_t step);

  StateDict state_dict() const;
  // Throws if the state is of other data, or of another batch size.
  void load_state_dict(const StateDict& state);

  int64_t position = 0;      // The next step.
  bool is_resuming = false;  // A state was loaded, and no batch taken since.
  int64_t loops = 0;         // How many range-for loops have begun.

 private:
  const char* name_;
  int64_t examples_;
  data::BatchOptions options_;
  uint64_t seed_;
  int64_t per_epoch_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;  // Of that epoch.
};

}  // namespace internal
}  // namespace tandem

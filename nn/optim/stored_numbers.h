// Options and counters in a StateDict. Each is a 0-d tensor under its path, as
// load_weights() gives those of a PyTorch checkpoint.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "nn/optim/param_groups.h"
#include "nn/state_dict.h"

namespace tandem::internal {

void store_numbers(StateDict& state, const std::string& prefix,
                   const Numbers& numbers);

// As "NAME.0", "NAME.1" and so on.
void store_list(StateDict& state, const std::string& name,
                const std::vector<double>& list);

// Takes the numbers out of a state one by one, so that unknown keys are left
// over.
class StoredNumbers {
 public:
  // Throws for an entry that is not one number. `owner` opens error messages,
  // and they put `prefix` before each key.
  StoredNumbers(const char* owner, const StateDict& state,
                std::string prefix = "");

  bool contains(const std::string& key) const { return left_.contains(key); }
  double take(const std::string& key);  // Throws if it is missing.
  // Leaves `value` as it is if the key is missing.
  template <class T>
  void take_into(const std::string& key, T& value) {
    if (contains(key)) {
      value = left_.extract(key).mapped().item<T>();
    }
  }
  void ignore(const std::string& key) { left_.erase(key); }
  int64_t take_count(const std::string& key);  // Whole, and not negative.
  std::vector<double> take_list(const std::string& name);
  Numbers take_starting_with(const std::string& start);

  // Throws if one is left, since an option that is ignored changes results.
  void refuse_the_rest() const;

 private:
  const char* owner_;
  std::string prefix_;
  StateDict left_;
};

// Throws unless `value` is a whole number that leaves room to count on.
int64_t as_whole(const char* owner, const std::string& key, double value);

}  // namespace tandem::internal

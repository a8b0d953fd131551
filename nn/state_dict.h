// Tensors by name: what modules and optimizers save, and what files hold.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

using StateDict = std::map<std::string, Tensor>;

// The entries whose keys start with `prefix`, such as "generator.", without it.
StateDict strip_prefix(const StateDict& state, const std::string& prefix);

struct IncompatibleKeys {
  bool empty() const {
    return missing_keys.empty() && unexpected_keys.empty() &&
           mismatched_keys.empty();
  }

  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
  std::vector<std::string> mismatched_keys;  // Their shapes are wrong.
};

namespace internal {

IncompatibleKeys compare_keys(const StateDict& own, const StateDict& given);

// Unless `keys` is empty, throws an Error that lists them.
void refuse_keys(const char* owner, const IncompatibleKeys& keys,
                 const StateDict& own, const StateDict& given);

// Throws an Error that lists the missing, unexpected and misshapen keys, if
// any. `owner` is a word for the message, such as "module".
void require_fit(const char* owner, const StateDict& own,
                 const StateDict& given);

}  // namespace internal
}  // namespace tandem

#include "nn/state_dict.h"

#include "tensor/fail.h"

namespace tandem {

StateDict strip_prefix(const StateDict& state, const std::string& prefix) {
  StateDict part;
  for (auto entry = state.lower_bound(prefix);
       entry != state.end() && entry->first.starts_with(prefix); ++entry) {
    part[entry->first.substr(prefix.size())] = entry->second;
  }
  return part;
}

namespace internal {

IncompatibleKeys compare_keys(const StateDict& own, const StateDict& given) {
  IncompatibleKeys keys;
  for (const auto& [name, tensor] : own) {
    const auto found = given.find(name);
    if (found == given.end() || !found->second.defined()) {
      keys.missing_keys.push_back(name);
    } else if (found->second.shape() != tensor.shape()) {
      keys.mismatched_keys.push_back(name);
    }
  }
  for (const auto& [name, tensor] : given) {
    if (!own.contains(name)) {
      keys.unexpected_keys.push_back(name);
    }
  }
  return keys;
}

void require_fit(const char* owner, const StateDict& own,
                 const StateDict& given) {
  refuse_keys(owner, compare_keys(own, given), own, given);
}

void refuse_keys(const char* owner, const IncompatibleKeys& keys,
                 const StateDict& own, const StateDict& given) {
  if (keys.empty()) {
    return;
  }
  std::string problems;
  for (const std::string& name : keys.missing_keys) {
    problems += "\n  missing: " + name;
  }
  for (const std::string& name : keys.unexpected_keys) {
    problems += "\n  unexpected: " + name;
  }
  for (const std::string& name : keys.mismatched_keys) {
    problems +=
        concat("\n  wrong shape: ", name, " is ", given.at(name).shape(),
               " but the ", owner, "'s is ", own.at(name).shape());
  }
  fail("load_state_dict: the keys do not fit this ", owner, problems);
}

}  // namespace internal
}  // namespace tandem

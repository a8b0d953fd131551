// Collects the tensors of a weights file. An entry that a tensor cannot hold as
// stored does not fail the load: one warning names all such entries.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "autograd/tensor.h"
#include "nn/state_dict.h"

namespace tandem::internal {

// One tensor or array of a file, as it is loaded.
struct Entry {
  static Entry left_out(std::string cause) {
    return {.remark = std::move(cause)};
  }

  Tensor tensor;       // Undefined if it is left out, or given in parts.
  std::string remark;  // What is odd about it, such as "has no values", or "".
  StateDict parts;     // Each gets the key KEY.PART.
};

std::string join_keys(std::string_view parent, std::string_view part);

class Entries {
 public:
  // Adds nothing and returns false if the key is taken.
  bool add(const std::string& key, const Entry& entry);

  // Adds what `other` has for `key`. False if that is nothing.
  bool copy(const std::string& key, const Entries& other);

  template <class Predicate>
  void erase_if(Predicate of_key_and_tensor) {
    std::erase_if(tensors_, [&](const auto& item) {
      return of_key_and_tensor(item.first, item.second);
    });
  }

  // Warns if any entry has a remark.
  StateDict finish(std::string_view operation, const std::string& path) &&;

 private:
  StateDict tensors_;
  std::map<std::string, Entry> odd_;  // Those with a remark or with parts.
};

}  // namespace tandem::internal

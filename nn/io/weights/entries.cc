#include "nn/io/weights/entries.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "nn/io/file/input_file.h"
#include "tensor/warnings.h"

namespace tandem::internal {

std::string join_keys(std::string_view parent, std::string_view part) {
  return absl::StrCat(parent, parent.empty() ? "" : ".", part);
}

bool Entries::add(const std::string& key, const Entry& entry) {
  const auto part_is_taken = [&](const auto& part) {
    return tensors_.contains(join_keys(key, part.first));
  };
  if (odd_.contains(key) || std::ranges::any_of(entry.parts, part_is_taken) ||
      (entry.tensor.defined() ? !tensors_.emplace(key, entry.tensor).second
                              : tensors_.contains(key))) {
    return false;
  }
  for (const auto& [name, part] : entry.parts) {
    tensors_.emplace(join_keys(key, name), part);
  }
  if (!entry.remark.empty() || !entry.parts.empty()) {
    odd_.emplace(key, entry);
  }
  return true;
}

bool Entries::copy(const std::string& key, const Entries& other) {
  if (const auto odd = other.odd_.find(key); odd != other.odd_.end()) {
    return add(key, odd->second);
  }
  const auto plain = other.tensors_.find(key);
  return plain != other.tensors_.end() && add(key, {plain->second});
}

StateDict Entries::finish(std::string_view operation,
                          const std::string& path) && {
  constexpr int kMaxListed = 20;
  const std::string cause = absl::StrCat(operation, ": in ", path);
  std::string message = cause;
  int64_t count = 0;
  for (const auto& [key, entry] : odd_) {
    if (!entry.remark.empty() && ++count <= kMaxListed) {
      absl::StrAppend(
          &message, count == 1 ? ", " : "; ", in_quotes(key), " ", entry.remark,
          entry.tensor.defined() || !entry.parts.empty() ? ""
                                                         : ", and is left out");
    }
  }
  if (count > kMaxListed) {
    absl::StrAppend(&message, "; and ", count - kMaxListed,
                    " more are changed or left out");
  }
  if (count > 0) {
    warn(cause, message);
  }
  return std::move(tensors_);
}

}  // namespace tandem::internal

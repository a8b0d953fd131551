#include "nn/optim/stored_numbers.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autograd/factories.h"
#include "tensor/fail.h"

namespace tandem::internal {

void store_numbers(StateDict& state, const std::string& prefix,
                   const Numbers& numbers) {
  for (const auto& [key, value] : numbers) {
    state[prefix + key] = tensor(std::vector{value}, {});
  }
}

void store_list(StateDict& state, const std::string& name,
                const std::vector<double>& list) {
  for (size_t i = 0; i < list.size(); ++i) {
    state[absl::StrCat(name, ".", i)] = tensor(std::vector{list[i]}, {});
  }
}

StoredNumbers::StoredNumbers(const char* owner, const StateDict& state,
                             std::string prefix)
    : owner_(owner), prefix_(std::move(prefix)), left_(state) {
  for (const auto& [key, value] : state) {
    if (!value.defined() || value.numel() != 1) {
      fail(owner_, ": wrong shape: ", prefix_, key, " is ",
           value.defined() ? concat(value.shape()) : "undefined",
           ", and not one number");
    }
  }
}

double StoredNumbers::take(const std::string& key) {
  if (!contains(key)) {
    fail(owner_, ": the state does not fit; missing: ", prefix_, key);
  }
  return left_.extract(key).mapped().item<double>();
}

int64_t StoredNumbers::take_count(const std::string& key) {
  const int64_t count = as_whole(owner_, prefix_ + key, take(key));
  if (count < 0) {
    fail(owner_, ": ", prefix_, key, " is out of range: ", count);
  }
  return count;
}

std::vector<double> StoredNumbers::take_list(const std::string& name) {
  std::vector<double> list;
  while (contains(absl::StrCat(name, ".", list.size()))) {
    list.push_back(take(absl::StrCat(name, ".", list.size())));
  }
  return list;
}

Numbers StoredNumbers::take_starting_with(const std::string& start) {
  Numbers taken;
  for (auto entry = left_.lower_bound(start);
       entry != left_.end() && entry->first.starts_with(start);) {
    taken[entry->first] = entry->second.item<double>();
    entry = left_.erase(entry);
  }
  return taken;
}

void StoredNumbers::refuse_the_rest() const {
  if (!left_.empty()) {
    const auto& [key, value] = *left_.begin();
    fail(owner_, ": the state has ", prefix_, key, " = ", value.item<double>(),
         ", and Tandem's ", owner_, " has no such option");
  }
}

int64_t as_whole(const char* owner, const std::string& key, double value) {
  if (!(std::abs(value) < 0x1p62) || value != std::floor(value)) {
    fail(owner, ": ", key, " is out of range: ", value);
  }
  return static_cast<int64_t>(value);
}

}  // namespace tandem::internal

#include "demos/support/metrics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nn/io/file/atomic_file.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

void append_name(std::string* out, std::string_view name) {
  if (name.find_first_of(",\"\r\n") == std::string_view::npos) {
    absl::StrAppend(out, name);
  } else {
    absl::StrAppend(out, "\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}),
                    "\"");
  }
}

void append_value(std::string* out, double number) {
  constexpr double kLargestExactInteger = 0x1p53;
  if (std::abs(number) <= kLargestExactInteger &&
      number == std::trunc(number)) {
    absl::StrAppend(out, static_cast<int64_t>(number));
  } else {
    absl::StrAppend(out, number);
  }
}

}  // namespace

void Metrics::add(const std::vector<Value>& row) {
  if (row.size() != columns_.size()) {
    internal::fail("Metrics::add: the row has ", row.size(),
                   " values but the table has ", columns_.size(), " columns");
  }
  for (const Value value : row) {
    values_.push_back(value.number);
  }
}

std::vector<double> Metrics::column(const std::string& name) const {
  const auto found = std::ranges::find(columns_, name);
  if (found == columns_.end()) {
    internal::fail("Metrics: there is no column ", name);
  }
  std::vector<double> values(rows());
  for (size_t row = 0; row < values.size(); ++row) {
    values[row] = values_[row * columns_.size() + (found - columns_.begin())];
  }
  return values;
}

void Metrics::save(const std::string& path) const {
  std::string text = absl::StrJoin(columns_, ",", append_name) + "\n";
  for (size_t i = 0; i < values_.size(); ++i) {
    append_value(&text, values_[i]);
    text += (i + 1) % columns_.size() == 0 ? '\n' : ',';
  }
  internal::write_file("Metrics::save", path, text);
}

StateDict Metrics::state_dict() const {
  StateDict state;
  for (const std::string& name : columns_) {
    state[name] = tensor(column(name), {rows()});
  }
  return state;
}

void Metrics::load_state_dict(const StateDict& state) {
  Tensors vectors;
  for (const std::string& name : columns_) {
    if (!state.contains(name) || state.at(name).dim() != 1) {
      internal::fail("Metrics: the state has no column ", name);
    }
    vectors.push_back(state.at(name));
  }
  values_ = stack(vectors, 1).to_vector<double>();
}

}  // namespace tandem::demos

#include "demos/support/metrics.h"

#include <cmath>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "nn/io/atomic_file.h"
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

void append_value(std::string* out, Metrics::Value value) {
  constexpr double kLargestExactInteger = 0x1p53;
  const double number = value.number;
  if (std::abs(number) <= kLargestExactInteger &&
      number == std::trunc(number)) {
    absl::StrAppend(out, static_cast<int64_t>(number));
  } else {
    absl::StrAppend(out, number);
  }
}

}  // namespace

Metrics::Metrics(std::initializer_list<std::string_view> columns)
    : columns_(columns.size()),
      text_(absl::StrJoin(columns, ",", append_name) + "\n") {}

void Metrics::add(std::initializer_list<Value> row) {
  if (row.size() != columns_) {
    internal::fail("Metrics::add: the row has ", row.size(),
                   " values but the table has ", columns_, " columns");
  }
  absl::StrAppend(&text_, absl::StrJoin(row, ",", append_value), "\n");
}

void Metrics::save(const std::string& path) const {
  internal::AtomicFile file("Metrics::save", path);
  file.write(text_);
  file.commit();
}

}  // namespace tandem::demos

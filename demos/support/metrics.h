// A table of numbers that a run adds to, and saves as CSV.
//
//   Metrics metrics({"step", "loss"});
//   metrics.add({step, loss});
//   metrics.save("metrics.csv");
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tandem::demos {

class Metrics {
 public:
  // Any number, so that a row's braces may mix counters and losses.
  struct Value {
    template <class Number>
    // NOLINTNEXTLINE(google-explicit-constructor)
    Value(Number number) : number(static_cast<double>(number)) {}
    double number;
  };

  Metrics(std::initializer_list<std::string_view> columns);

  // Adds a row, with one value for each column. A whole number is written as an
  // integer, any other to six digits, and neither depends on the locale.
  void add(std::initializer_list<Value> row);

  // Writes the rows so far. The file appears whole or not at all.
  void save(const std::string& path) const;

 private:
  size_t columns_;
  std::string text_;
};

}  // namespace tandem::demos

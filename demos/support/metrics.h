// A table of numbers that a run adds to, and saves as CSV.
//
//   Metrics metrics({"step", "loss"});
//   metrics.add({step, loss});
//   metrics.save("metrics.csv");
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tandem.h"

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

  explicit Metrics(std::vector<std::string> columns)
      : columns_(std::move(columns)) {}
  Metrics(std::initializer_list<std::string> columns) : columns_(columns) {}

  void add(const std::vector<Value>& row);  // With one value for each column.

  int64_t rows() const { return std::ssize(values_) / std::ssize(columns_); }
  std::vector<double> column(const std::string& name) const;

  // A whole number is written as an integer, any other to six digits, and
  // neither depends on the locale. The file appears whole or not at all.
  void save(const std::string& path) const;

  StateDict state_dict() const;  // A vector for each column.
  void load_state_dict(const StateDict& state);

 private:
  std::vector<std::string> columns_;
  std::vector<double> values_;  // Row by row.
};

}  // namespace tandem::demos

// The arguments of one call, by PyTorch's names, as the types that Tandem
// takes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/pytorch/op_db/wire.h"

namespace tandem::op_db {

// The call cannot be written in Tandem's API.
struct Inexpressible : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Each getter throws Inexpressible if the argument is of another kind. The
// `optional` ones also take None.
class Arguments {
 public:
  void add(const std::string& name, Value value, bool is_default);

  // Throws Inexpressible if an argument that is not its default was never read.
  void check_all_read() const;

  bool is(const std::string& name, const std::string& kind) const;
  void ignore(const std::string& name) { get(name); }

  Tensor input() { return tensor("input"); }
  Tensor tensor(const std::string& name);
  Tensor optional_tensor(const std::string& name);
  Tensors tensors(const std::string& name);
  TensorOrScalar operand(const std::string& name);
  Scalar scalar(const std::string& name);
  std::optional<Scalar> optional_scalar(const std::string& name);
  double real(const std::string& name) { return scalar(name).to<double>(); }
  std::optional<double> optional_real(const std::string& name);
  bool flag(const std::string& name);
  int64_t integer(const std::string& name);  // Or a list of one.
  std::optional<int64_t> optional_integer(const std::string& name);
  std::vector<int64_t> integers(const std::string& name);  // Or one, or None.
  Dims dims(const std::string& name) { return Shape(integers(name)); }
  Size2d size2d(const std::string& name);
  std::optional<Size2d> optional_size2d(const std::string& name);
  nn::Size3d size3d(const std::string& name);
  std::string text(const std::string& name);
  std::optional<DType> optional_dtype(const std::string& name);
  std::vector<TensorIndex> indices(const std::string& name);
  TensorOptions options();  // From dtype and requires_grad.

  // The enumerator at the place that the argument has in `names`.
  template <class Enum>
  Enum choice(const std::string& name, const std::vector<std::string>& names) {
    return static_cast<Enum>(place_in(name, names));
  }

 private:
  const Value& get(const std::string& name);
  const Value& get(const std::string& name, const std::string& kind);
  bool is_absent(const std::string& name);
  std::vector<int64_t> sizes(const std::string& name, size_t count);
  size_t place_in(const std::string& name,
                  const std::vector<std::string>& names);

  std::map<std::string, Value> values_;
  std::set<std::string> unread_;
};

}  // namespace tandem::op_db

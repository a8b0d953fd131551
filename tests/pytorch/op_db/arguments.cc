#include "tests/pytorch/op_db/arguments.h"

#include <algorithm>
#include <utility>

namespace tandem::op_db {
namespace {

void check_kind(const std::string& name, const Value& value,
                const std::string& kind) {
  if (value.kind != kind) {
    throw Inexpressible(name + " of kind " + value.kind);
  }
}

int64_t as_integer(const std::string& name, const Value& value) {
  check_kind(name, value, "int");
  return value.number.to<int64_t>();
}

TensorIndex as_index(const std::string& name, const Value& value) {
  if (value.kind == "none") {
    return kNewAxis;
  }
  if (value.kind == "ellipsis") {
    return kEllipsis;
  }
  if (value.kind == "tensor") {
    return value.tensor;
  }
  if (value.kind == "slice") {
    const auto part = [&](size_t i) -> std::optional<int64_t> {
      return value.items[i].kind == "none"
                 ? std::nullopt
                 : std::optional(as_integer(name, value.items[i]));
    };
    return Slice(part(0), part(1), part(2).value_or(1));
  }
  if (value.kind == "list") {
    std::vector<int64_t> places(value.items.size());
    for (size_t i = 0; i < places.size(); ++i) {
      places[i] = as_integer(name, value.items[i]);
    }
    return tensor(places);
  }
  return as_integer(name, value);
}

}  // namespace

void Arguments::add(const std::string& name, Value value, bool is_default) {
  values_[name] = std::move(value);
  if (!is_default) {
    unread_.insert(name);
  }
}

void Arguments::check_all_read() const {
  if (!unread_.empty()) {
    throw Inexpressible(*unread_.begin());
  }
}

bool Arguments::is(const std::string& name, const std::string& kind) const {
  return values_.at(name).kind == kind;
}

const Value& Arguments::get(const std::string& name) {
  unread_.erase(name);
  return values_.at(name);
}

const Value& Arguments::get(const std::string& name, const std::string& kind) {
  check_kind(name, get(name), kind);
  return get(name);
}

bool Arguments::is_absent(const std::string& name) {
  return get(name).kind == "none";
}

Tensor Arguments::tensor(const std::string& name) {
  return get(name, "tensor").tensor;
}

Tensor Arguments::optional_tensor(const std::string& name) {
  return is_absent(name) ? Tensor() : tensor(name);
}

Tensors Arguments::tensors(const std::string& name) {
  Tensors all;
  for (const Value& item : get(name, "list").items) {
    check_kind(name, item, "tensor");
    all.push_back(item.tensor);
  }
  return all;
}

TensorOrScalar Arguments::operand(const std::string& name) {
  return is(name, "tensor") ? TensorOrScalar(tensor(name)) : scalar(name);
}

Scalar Arguments::scalar(const std::string& name) {
  return is(name, "bool") || is(name, "int") ? get(name).number
                                             : get(name, "real").number;
}

std::optional<Scalar> Arguments::optional_scalar(const std::string& name) {
  return is_absent(name) ? std::nullopt : std::optional(scalar(name));
}

std::optional<double> Arguments::optional_real(const std::string& name) {
  return is_absent(name) ? std::nullopt : std::optional(real(name));
}

bool Arguments::flag(const std::string& name) {
  return !is_absent(name) && scalar(name).to<bool>();
}

int64_t Arguments::integer(const std::string& name) {
  return sizes(name, 1)[0];
}

std::optional<int64_t> Arguments::optional_integer(const std::string& name) {
  return is_absent(name) ? std::nullopt : std::optional(integer(name));
}

std::vector<int64_t> Arguments::integers(const std::string& name) {
  if (!is_absent(name) && !is(name, "list")) {
    return {as_integer(name, get(name))};
  }
  std::vector<int64_t> all;
  for (const Value& item : get(name).items) {
    all.push_back(as_integer(name, item));
  }
  return all;
}

std::vector<int64_t> Arguments::sizes(const std::string& name, size_t count) {
  std::vector<int64_t> all = integers(name);
  if (all.size() != 1 && all.size() != count) {
    throw Inexpressible(name + " of length " + std::to_string(all.size()));
  }
  all.resize(count, all[0]);
  return all;
}

Size2d Arguments::size2d(const std::string& name) {
  const std::vector<int64_t> both = sizes(name, 2);
  return {both[0], both[1]};
}

std::optional<Size2d> Arguments::optional_size2d(const std::string& name) {
  return integers(name).empty() ? std::nullopt : std::optional(size2d(name));
}

nn::Size3d Arguments::size3d(const std::string& name) {
  const std::vector<int64_t> all = sizes(name, 3);
  return {all[0], all[1], all[2]};
}

std::string Arguments::text(const std::string& name) {
  return get(name, "text").text;
}

std::optional<DType> Arguments::optional_dtype(const std::string& name) {
  return is_absent(name) ? std::nullopt
                         : std::optional(dtype_named(get(name, "dtype").text));
}

std::vector<TensorIndex> Arguments::indices(const std::string& name) {
  if (!is(name, "list")) {
    return {as_index(name, get(name))};
  }
  std::vector<TensorIndex> all;
  for (const Value& item : get(name).items) {
    all.push_back(as_index(name, item));
  }
  return all;
}

TensorOptions Arguments::options() {
  return {.dtype = optional_dtype("dtype"),
          .requires_grad = flag("requires_grad")};
}

size_t Arguments::place_in(const std::string& name,
                           const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, text(name));
  if (found == names.end()) {
    throw Inexpressible(name + "=" + text(name));
  }
  return found - names.begin();
}

}  // namespace tandem::op_db

#include "tests/pytorch/op_db/wire.h"

#include <cstdlib>
#include <istream>
#include <ostream>
#include <sstream>
#include <stdexcept>

namespace tandem::op_db {
namespace {

template <class T>
T next(std::istream& in) {
  T word{};
  if (!(in >> word)) {
    throw std::runtime_error("the request ends early");
  }
  return word;
}

// Raw elements, after the one space that ends the word before them.
template <class T>
std::vector<T> read_raw(std::istream& in, int64_t count) {
  std::vector<T> elements(count);
  in.ignore().read(reinterpret_cast<char*>(elements.data()), count * sizeof(T));
  return elements;
}

template <class T>
void write_raw(std::ostream& out, const std::vector<T>& elements) {
  out.write(reinterpret_cast<const char*>(elements.data()),
            elements.size() * sizeof(T));
}

Shape read_shape(std::istream& in) {
  Shape shape = Shape::filled(next<size_t>(in), 0);
  for (int64_t& size : shape) {
    size = next<int64_t>(in);
  }
  return shape;
}

bool is_real(DType dtype) { return dtype >= DType::kFloat16; }

Tensor read_tensor(std::istream& in) {
  const DType dtype = dtype_named(next<std::string>(in));
  const bool requires_grad = next<bool>(in), has_gaps = next<bool>(in);
  const Shape stored = read_shape(in), order = read_shape(in),
              shape = read_shape(in);
  const auto count = next<int64_t>(in);
  Tensor x = is_real(dtype)
                 ? tensor(read_raw<double>(in, count), stored, {dtype})
                 : tensor(read_raw<int64_t>(in, count), stored, {dtype});
  if (has_gaps) {
    x = stack({x, zeros_like(x)}, -1).select(-1, 0);
  }
  return x.permute(order).expand(shape).detach().requires_grad_(requires_grad);
}

}  // namespace

DType dtype_named(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    if ((std::ostringstream() << static_cast<DType>(i)).str() == name) {
      return static_cast<DType>(i);
    }
  }
  throw std::runtime_error("no type is called " + name);
}

Value read_value(std::istream& in, Tensors& variables) {
  Value value{next<std::string>(in)};
  if (value.kind == "bool") {
    value.number = next<bool>(in);
  } else if (value.kind == "int") {
    value.number = next<int64_t>(in);
  } else if (value.kind == "real") {
    value.number = std::strtod(next<std::string>(in).c_str(), nullptr);
  } else if (value.kind == "text" || value.kind == "dtype") {
    const std::vector<char> letters = read_raw<char>(in, next<int64_t>(in));
    value.text.assign(letters.begin(), letters.end());
  } else if (value.kind == "list" || value.kind == "slice") {
    for (auto count = next<int64_t>(in); count > 0; --count) {
      value.items.push_back(read_value(in, variables));
    }
  } else if (value.kind == "tensor") {
    value.tensor = read_tensor(in);
    if (value.tensor.requires_grad()) {
      variables.push_back(value.tensor);
    }
  }
  return value;
}

void write_text(std::ostream& out, const std::string& text) {
  out << "text " << text.size() << '\n' << text;
}

void write_tensors(std::ostream& out, const Tensors& tensors) {
  out << "list " << tensors.size() << '\n';
  for (const Tensor& x : tensors) {
    if (!x.defined()) {
      out << "none\n";
      continue;
    }
    out << "tensor " << x.dtype() << ' ' << x.requires_grad();
    for (const int64_t size : x.shape()) {
      out << ' ' << size;
    }
    out << '\n';
    if (is_real(x.dtype())) {
      write_raw(out, x.to_vector<double>());
    } else {
      write_raw(out, x.to_vector<int64_t>());
    }
  }
}

}  // namespace tandem::op_db

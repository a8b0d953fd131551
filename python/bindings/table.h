// The table of ops, which gives Python its functions, methods and type stubs.
//
//   const Rows kActivations(kBoth, [](Table& t) {
//     t("sigmoid(input)", &Tensor::sigmoid);
//     t("softmax(input, dim)", [](T x, int64_t dim) { return x.softmax(dim);
//     });
//   });
//
// A signature is Python's, with literal defaults, and takes its types from the
// C++ function. `*size` takes integers one by one or as a sequence, and
// `**options` a factory's keywords. Rows of one name are overloads, and the
// first that fits is called. A function whose result is a tensor takes `out=`.
#pragma once

#include <map>
#include <span>

#include "python/bindings/convert.h"

namespace tandem::python {

using T = const Tensor&;

// Where a row appears.
using Places = unsigned;
inline constexpr Places kFunction = 1;    // tandem.NAME
inline constexpr Places kMethod = 2;      // Tensor.NAME(), with `self` first.
inline constexpr Places kProperty = 4;    // Tensor.NAME; a second row sets it.
inline constexpr Places kFunctional = 8;  // tandem.nn.functional.NAME
inline constexpr Places kPrivate = 16;    // tandem._C.NAME
inline constexpr Places kBoth = kFunction | kMethod;

struct Row {
  std::string signature;
  // Takes an object for each parameter. It gives nothing if one does not fit.
  std::function<std::optional<Object>(PyObject* const*)> call;
  std::vector<std::string> (*hints)();  // The result's, then the parameters'.

  std::string name() const { return signature.substr(0, signature.find('(')); }
  // As written, such as "dim=None", with the `*` that ends positional ones.
  std::vector<std::string> parameters() const;
};

// All rows, by place and name.
std::map<std::pair<Places, std::string>, std::vector<Row>> collect_rows();

// Gives `target` the value of `op(target)`.
Tensor in_place(const char* name, T target, const std::function<Tensor(T)>& op,
                bool reads_tracked = false);

class Table {
 public:
  using Entries = std::map<std::pair<Places, std::string>, std::vector<Row>>;
  Table(Places places, Entries& entries) : places_(places), entries_(entries) {}

  template <class F>
  void operator()(const std::string& signature, F function) {
    bind(signature, plain(function), parameters_of(plain(function)));
  }

  // Binds it, and its in-place form NAME_.
  template <class F>
  void with_in_place(const std::string& signature, F function) {
    (*this)(signature, function);
    bind_in_place(signature, plain(function), parameters_of(plain(function)));
  }

 private:
  template <class R, class... A>
  struct Types {};
  template <class R, class... A>
  static Types<R, std::decay_t<A>...> parameters_of(R (*)(A...)) {
    return {};
  }
  template <class R, class... A>
  static Types<R, Tensor, std::decay_t<A>...> parameters_of(R (Tensor::*)(A...)
                                                                const) {
    return {};
  }

  // As pointers, all lambdas of one type share their conversions' code.
  template <class F>
  static auto plain(F function) {
    if constexpr (std::is_class_v<F>) {
      return +function;
    } else {
      return function;
    }
  }

  template <class R, class... A>
  static std::vector<std::string> hints() {
    if constexpr (std::is_void_v<R>) {
      return {"None", Python<A>::hint()...};
    } else {
      return {Python<R>::hint(), Python<A>::hint()...};
    }
  }

  template <class F, class R, class... A>
  void bind(const std::string& signature, F function,
            Types<R, A...> /*types*/) {
    const auto call = [function](PyObject* const* given) {
      auto values = Python<std::tuple<std::conditional_t<
          std::same_as<A, Tensor>, Borrowed, A>...>>::from_each(given);
      std::optional<Object> result;
      if constexpr (std::is_void_v<R>) {
        if (values) {
          std::apply(function, *std::move(values));
          result.emplace();
        }
      } else if (values) {
        result = to_python<R>(std::apply(function, *std::move(values)));
      }
      return result;
    };
    add({signature, call, hints<R, A...>});
  }

  template <class F, class... A>
  void bind_in_place(std::string signature, F function,
                     Types<Tensor, Tensor, A...> types) {
    signature.insert(signature.find('('), "_");
    const auto write = [function, name = intern(signature)](T target,
                                                            const A&... rest) {
      return in_place(
          name, target, [&](T x) { return std::invoke(function, x, rest...); },
          (is_tracked(rest) || ...));
    };
    bind(signature, write, types);
  }

  template <class X>
  static bool is_tracked(const X& value) {
    if constexpr (std::derived_from<X, Tensor>) {
      return value.defined() && value.requires_grad();
    } else if constexpr (std::same_as<X, TensorOrScalar>) {
      return is_tracked(value.tensor());
    } else {  // A container may hold one that is.
      return !std::is_trivially_copyable_v<X>;
    }
  }

  static const char* intern(
      const std::string& signature);  // Its name, for good.
  void add(const Row& row);

  Places places_;
  Entries& entries_;
};

// Adds rows to the table, when it is a constant in any source file.
struct Rows {
  Rows(Places places, void (*add)(Table&)) noexcept;

  Places places;
  void (*add)(Table&);
  const Rows* next;
};

}  // namespace tandem::python

// What a Tensor handle points to.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "autograd/tape/node.h"
#include "autograd/tensor.h"
#include "tensor/core/array.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

struct TensorImpl {
  explicit TensorImpl(Array array) : array(std::move(array)) {}

  Array array;
  Edge history;  // The op that made it; none for a leaf.
  Tensor grad;

  // Of a leaf. The tape owns the accumulator, which writes `grad`.
  bool requires_grad = false;
  std::weak_ptr<Node> accumulator;
  std::shared_ptr<Hooks> hooks;
  std::mutex mutex;  // For `grad` and `accumulator`: threads share parameters.

  // A view points to the tensor that it was cut from, never to another view. A
  // write to either gives the base a new history and counts a rewrite, and each
  // view renews its own history when it finds that its count lags.
  Tensor base;
  int64_t rewrites = 0;
  // A mirror (tensor/core/mirror.h) is the base of its own views, and its
  // `base` is the tensor that it reflects. Rewrites are counted at the root of
  // that chain.
  bool is_mirror = false;
  bool is_data = false;  // It is Python's `.data` of a tensor, or a view of it.
  // replace_data() counts up, which cuts loose the views that were made before.
  int32_t generation = 0;

  // An *alias* shares this root's memory but not its history, so a tracked
  // write to either would leave the other with a wrong gradient. `alias_kind`
  // names it in the error.
  std::weak_ptr<TensorImpl> aliased;
  const char* alias_kind = nullptr;

  void* python_object = nullptr;  // The one that stands for it, while one does.

  bool picked = false;  // It is x[indices]: a copy that looks like a view.
  bool is_parameter =
      false;  // A module has listed it as one, or it was frozen.
};

struct TensorAccess {
  static std::shared_ptr<TensorImpl>& pointer(Tensor& tensor) {
    return tensor.impl_;
  }
  static const std::shared_ptr<TensorImpl>& pointer(const Tensor& tensor) {
    return tensor.impl_;
  }
};

[[noreturn]] void fail_undefined(const char* op);

// Moves a tensor off a storage that has been superseded (tensor/core/mirror.h).
void follow_successor(TensorImpl& self);

// Throws, in the words of `op`, if the tensor is undefined.
inline TensorImpl& impl(const Tensor& tensor, const char* op = "tensor") {
  if (!tensor.defined()) {
    fail_undefined(op);
  }
  TensorImpl& self = *TensorAccess::pointer(tensor);
  if (self.array.storage()->superseded) [[unlikely]] {
    follow_successor(self);
  }
  return self;
}

inline const Array& array_of(const Tensor& tensor, const char* op = "tensor") {
  return impl(tensor, op).array;
}

// A new tensor with no history.
inline Tensor wrap(Array array) {
  Tensor tensor;
  TensorAccess::pointer(tensor) = make_recycled<TensorImpl>(std::move(array));
  return tensor;
}

// Hands the tensor's memory to other code, laid out as its strides()
// say, and returns the first element. `reason`, a literal, names the graph
// break.
void* share_memory(const Tensor& tensor, const char* reason);

// Gives a leaf other elements, of any type and on any device, while it stays
// the same tensor to all who hold it.
void replace_data(const Tensor& leaf, const Tensor& data);

}  // namespace tandem::internal

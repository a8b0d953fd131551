// Tensor: an array and the history of how it was computed.
//
//   Tensor w = randn({3, 2}, {.requires_grad = true});
//   w.square().mean().backward();
//   std::cout << w.grad();
//
// Names, defaults and semantics are PyTorch's. Every misuse throws `Error`.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "autograd/op_options.h"
#include "tensor/device.h"
#include "tensor/dtype.h"
#include "tensor/error.h"
#include "tensor/scalar.h"
#include "tensor/shape.h"

namespace tandem {

class Tensor;
using Tensors = std::vector<Tensor>;

class TensorOrScalar;
struct BackwardOptions;
struct Extrema;
struct TensorIndex;

namespace nn {
class Layer;
}  // namespace nn

namespace internal {
struct Hook;
struct TensorAccess;
struct TensorImpl;
}  // namespace internal

// Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  HookHandle() = default;
  void remove() const;

 private:
  friend class Tensor;
  friend class nn::Layer;
  std::weak_ptr<internal::Hook> hook_;
};

// A shared handle: copies are the same tensor, and `const` applies to the
// handle only. A default-constructed Tensor is undefined, like Python's None.
class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  // A module finds its members by their addresses, so one that is gone, as from
  // a std::optional, must read as undefined. The fence keeps that last store.
  ~Tensor() {
    impl_.reset();
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  // Assigning to a temporary, as in `x[0] = y` or `x.grad() = y`, would do
  // nothing. The compiler's message shows the name of this type.
  template <
      class use_index_put_or_set_grad>  // NOLINT(readability-identifier-naming)
  void operator=(const use_index_put_or_set_grad&) && = delete;

  bool defined() const { return impl_ != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  Shape shape() const;
  Shape strides() const;
  int64_t dim() const;
  int64_t size(int64_t dim) const;
  template <size_t kRank>  // auto [b, t, c] = x.sizes<3>();
  std::array<int64_t, kRank> sizes() const;
  int64_t numel() const;
  DType dtype() const;
  Device device() const;

  // Reading values, converted to T. Inside a compiled call, reading one that
  // the call has computed is a graph break.
  template <class T>
  T item() const {
    return scalar().to<T>();
  }
  template <class T>
  std::vector<T> to_vector() const;  // Row-major, whatever the strides.
  // The first element; the others lie as strides() say. It is valid while the
  // tensor lives. From then on the memory is shared, as by from_blob(). The
  // first call may rearrange that memory, so to other threads it is a write.
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(share(internal::dtype_of<T>()));
  }

  // Gradients.
  bool requires_grad() const;
  Tensor requires_grad_(bool requires_grad = true) const;
  bool is_leaf() const;
  Tensor grad() const;  // Undefined until a gradient arrives.
  void set_grad(Tensor gradient) const;
  void backward() const;
  void backward(const BackwardOptions& options) const;
  Tensor detach() const;     // The same memory, without the history.
  void retain_grad() const;  // Fills grad() although this is not a leaf.

  // Calls `hook` with this tensor's gradient. If it returns a defined tensor,
  // that replaces the gradient.
  template <std::invocable<const Tensor&> F>
  HookHandle register_hook(F hook) const;

  // Copies. contiguous() and to() return this tensor if nothing would change.
  Tensor clone() const;
  Tensor flip(const Dims& dims) const;
  Tensor repeat(const Shape& counts) const;
  // No `dims` means the flattened tensor, and so does no `dim`. A tensor of
  // repeats is read, which is a graph break.
  Tensor roll(const Dims& shifts, const Dims& dims = {}) const;
  Tensor repeat_interleave(const TensorOrScalar& repeats,
                           std::optional<int64_t> dim = {}) const;
  // Windows along `dim`, in a new last dimension. It is a view unless they
  // overlap. Then it refuses writes, and reads once this has been written to.
  Tensor unfold(int64_t dim, int64_t size, int64_t step) const;
  Tensor contiguous() const;
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  Tensor to(Device device, DType dtype) const { return to(dtype).to(device); }
  Tensor to(const Tensor& other) const;  // Its type, and its device.
  Tensor type_as(const Tensor& other) const { return to(other); }
  // A CPU tensor in page-locked memory, which a GPU reads with no copy on the
  // host. It throws if there is no GPU.
  Tensor pin_memory() const;
  bool is_pinned() const;

  // New tensors, by default of this one's type and on its device.
  Tensor new_zeros(const Shape& shape, TensorOptions options = {}) const;
  Tensor new_ones(const Shape& shape, TensorOptions options = {}) const;
  Tensor new_empty(const Shape& shape,
                   TensorOptions options = {}) const;  // Zeros.
  Tensor new_full(const Shape& shape, Scalar value,
                  TensorOptions options = {}) const;
  Tensor new_tensor(const std::vector<double>& values, const Shape& shape,
                    TensorOptions options = {}) const;

  // Pointwise.
  Tensor abs() const;
  Tensor atanh() const;
  Tensor ceil() const;
  Tensor cos() const;
  Tensor erf() const;
  Tensor erfinv() const;
  Tensor exp() const;
  Tensor expm1() const;
  Tensor floor() const;
  Tensor isfinite() const;
  Tensor isinf() const;
  Tensor isnan() const;
  Tensor log() const;
  Tensor log1p() const;
  Tensor log2() const;
  Tensor logical_not() const;
  Tensor neg() const;
  Tensor reciprocal() const;
  Tensor relu() const;
  Tensor round() const;  // A half goes to the even side.
  Tensor rsqrt() const;
  Tensor sigmoid() const;
  Tensor sign() const;
  Tensor sin() const;
  Tensor sqrt() const;
  Tensor square() const;
  Tensor tan() const;
  Tensor tanh() const;
  Tensor lerp(const Tensor& end, const TensorOrScalar& weight) const;
  Tensor nan_to_num(const NanToNumOptions& options = {}) const;
  Tensor pow(const TensorOrScalar& exponent) const;

  // The operators of ops.h, by name.
  Tensor add(const TensorOrScalar& other, AddOptions options = {}) const;
  Tensor sub(const TensorOrScalar& other, AddOptions options = {}) const;
  Tensor mul(const TensorOrScalar& other) const;
  Tensor div(const TensorOrScalar& other) const;
  Tensor floor_divide(const TensorOrScalar& other) const;
  Tensor remainder(const TensorOrScalar& other) const;
  Tensor eq(const TensorOrScalar& other) const;
  Tensor ne(const TensorOrScalar& other) const;
  Tensor lt(const TensorOrScalar& other) const;
  Tensor le(const TensorOrScalar& other) const;
  Tensor gt(const TensorOrScalar& other) const;
  Tensor ge(const TensorOrScalar& other) const;
  // This plus `value` times a b, or a / b.
  Tensor addcmul(const Tensor& a, const Tensor& b,
                 AddcOptions options = {}) const;
  Tensor addcdiv(const Tensor& a, const Tensor& b,
                 AddcOptions options = {}) const;

  // Keeping some elements and replacing the others. A bound may be {}, and an
  // element that lies on one gets no gradient.
  Tensor clamp(std::optional<Scalar> min, std::optional<Scalar> max = {}) const;
  Tensor clip(std::optional<Scalar> min, std::optional<Scalar> max = {}) const {
    return clamp(min, max);
  }
  Tensor clamp_min(Scalar min) const { return clamp(min); }
  Tensor clamp_max(Scalar max) const { return clamp({}, max); }
  Tensor masked_fill(const Tensor& mask, Scalar value) const;
  Tensor tril(int64_t diagonal = 0) const;
  Tensor triu(int64_t diagonal = 0) const;

  // Reductions. No `dims`, or none in the list, means all of them.
  Tensor sum(const Dims& dims = {}, bool keepdim = false) const;
  Tensor mean(const Dims& dims = {}, bool keepdim = false) const;
  Tensor amax(const Dims& dims = {}, bool keepdim = false) const;
  Tensor amin(const Dims& dims = {}, bool keepdim = false) const;
  Tensor var(const Dims& dims = {}, const VarOptions& options = {}) const;
  Tensor std(const Dims& dims = {}, const VarOptions& options = {}) const;
  Tensor norm(double p = 2, const Dims& dims = {}, bool keepdim = false) const;
  Tensor logsumexp(const Dims& dims, bool keepdim = false) const;
  Tensor any(const Dims& dims = {}, bool keepdim = false) const;
  Tensor all(const Dims& dims = {}, bool keepdim = false) const;
  Tensor prod() const;
  Tensor prod(int64_t dim, bool keepdim = false) const;

  // Running sums and products. Of integers and bools, they are int64.
  Tensor cumsum(int64_t dim) const;
  Tensor cumprod(int64_t dim) const;

  // Equal values keep their order, and a NaN is the largest.
  Extrema sort(int64_t dim = -1, SortOptions options = {}) const;
  Tensor argsort(int64_t dim = -1, SortOptions options = {}) const;
  Extrema topk(int64_t k, int64_t dim = -1, TopkOptions options = {}) const;

  // Ties share the gradient of max() and min(), as they do that of amax().
  // Along a dimension, the first of them is taken.
  Tensor max() const;
  Tensor min() const;
  Extrema max(int64_t dim, bool keepdim = false) const;
  Extrema min(int64_t dim, bool keepdim = false) const;
  Tensor max(const Tensor& other) const;  // maximum(*this, other).
  Tensor min(const Tensor& other) const;
  Tensor argmax() const;
  Tensor argmin() const;
  Tensor argmax(int64_t dim, bool keepdim = false) const;
  Tensor argmin(int64_t dim, bool keepdim = false) const;

  Tensor softmax(int64_t dim, SoftmaxOptions options = {}) const;
  Tensor log_softmax(int64_t dim, SoftmaxOptions options = {}) const;

  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;
  // Of each matrix in [..., N, N]. It is meant for small ones, and throws for
  // one that is singular.
  Tensor inverse() const;

  // Indexing. An index out of range throws.
  // index() is Python's x[...], which tensor_index.h spells out. It is a view
  // unless an index is a tensor. A bool one is read, which is a graph break.
  Tensor index(const std::vector<TensorIndex>& indices) const;
  Tensor operator[](int64_t index) const;
  Tensor operator[](const Tensor& indices) const;
  Tensor gather(int64_t dim, const Tensor& index) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor scatter_add(int64_t dim, const Tensor& index,
                     const Tensor& source) const;
  // Of values for one element, the last counts.
  Tensor scatter(int64_t dim, const Tensor& index,
                 const TensorOrScalar& source) const;
  Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source,
                   AddOptions options = {}) const;
  // The shapes of these two depend on data, so each is a graph break.
  Tensor masked_select(const Tensor& mask) const;
  Tensor nonzero() const;  // int64 [count, dim()].

  // Views, which share this tensor's memory. reshape() and flatten() copy if
  // strides() leave no choice.
  Tensor reshape(const Shape& shape) const;  // One -1 is inferred.
  Tensor view(const Shape& shape) const;     // A view, whatever the strides.
  Tensor view_as(const Tensor& other) const { return view(other.shape()); }
  Tensor reshape_as(const Tensor& other) const {
    return reshape(other.shape());
  }
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor unflatten(int64_t dim, const Shape& sizes) const;
  Tensor squeeze() const;
  Tensor squeeze(int64_t dim) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor expand(const Shape& shape) const;  // -1 keeps a size.
  Tensor expand_as(const Tensor& other) const { return expand(other.shape()); }
  Tensor permute(const Dims& dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;  // Of at most two dimensions.
  Tensor diagonal(const DiagonalOptions& options = {}) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor slice(int64_t dim, std::optional<int64_t> start,
               std::optional<int64_t> stop = {}, int64_t step = 1) const;
  std::vector<Tensor> unbind(int64_t dim = 0) const;
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> split(int64_t size, int64_t dim = 0) const;
  std::vector<Tensor> split(const std::vector<int64_t>& sizes,
                            int64_t dim = 0) const;
  std::vector<Tensor> split(std::initializer_list<int64_t> sizes,
                            int64_t dim = 0) const;

  // In place. Each returns this tensor.
  Tensor add_(const TensorOrScalar& other, AddOptions options = {}) const;
  Tensor sub_(const TensorOrScalar& other, AddOptions options = {}) const;
  Tensor addcmul_(const Tensor& a, const Tensor& b,
                  AddcOptions options = {}) const;
  Tensor addcdiv_(const Tensor& a, const Tensor& b,
                  AddcOptions options = {}) const;
  Tensor mul_(const TensorOrScalar& other) const;
  Tensor div_(const TensorOrScalar& other) const;
  Tensor lerp_(const Tensor& end, const TensorOrScalar& weight) const;
  Tensor clamp_(std::optional<Scalar> min,
                std::optional<Scalar> max = {}) const;
  Tensor clip_(std::optional<Scalar> min,
               std::optional<Scalar> max = {}) const {
    return clamp_(min, max);
  }
  Tensor erfinv_() const;
  Tensor masked_fill_(const Tensor& mask, Scalar value) const;
  // Python's x[indices] = value. Of values for one element, the last counts. A
  // mask is read, as by index(), unless it is the only tensor among the indices
  // and all that it selects gets the same value.
  Tensor index_put_(const std::vector<TensorIndex>& indices,
                    const TensorOrScalar& value) const;
  Tensor scatter_(int64_t dim, const Tensor& index,
                  const TensorOrScalar& source) const;
  Tensor scatter_add_(int64_t dim, const Tensor& index,
                      const Tensor& source) const;
  Tensor index_add_(int64_t dim, const Tensor& index, const Tensor& source,
                    AddOptions options = {}) const;
  Tensor copy_(const Tensor& source) const;
  Tensor fill_(Scalar value) const;
  Tensor zero_() const;
  Tensor uniform_(double low = 0, double high = 1) const;
  Tensor normal_(double mean = 0, double std = 1) const;
  Tensor log_normal_(double mean = 1, double std = 2) const;  // Of its log.
  Tensor bernoulli_(const TensorOrScalar& p) const;

  // A real number is no index and no dimension. See maximum() and minimum().
  void operator[](std::floating_point auto) const = delete;
  void max(std::floating_point auto) const = delete;
  void min(std::floating_point auto) const = delete;

 private:
  friend struct internal::TensorAccess;

  Scalar scalar() const;
  void read(DType dtype, void* elements) const;
  void* share(DType dtype) const;
  HookHandle add_hook(std::function<Tensor(const Tensor&)> hook) const;

  std::shared_ptr<internal::TensorImpl> impl_;
};

struct BackwardOptions {
  Tensor gradient;  // May be left out if the tensor has one element.
  bool retain_graph = false;
  bool create_graph = false;  // Implies retain_graph.
};

struct Extrema {
  Tensor values, indices;
};

// A parameter that takes a tensor or a C++ number.
class TensorOrScalar {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  TensorOrScalar(Tensor tensor)
      : tensor_(std::move(tensor)), is_tensor_(true) {}
  template <std::convertible_to<Scalar> T>
  TensorOrScalar(T scalar) : scalar_(scalar) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_tensor() const { return is_tensor_; }
  const Tensor& tensor() const { return tensor_; }
  Scalar scalar() const { return scalar_; }

 private:
  Tensor tensor_;
  Scalar scalar_ = 0;
  bool is_tensor_ = false;
};

// Long dimensions are shortened with "...".
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

namespace internal {
// numel(), but it throws for more than the host could hold.
size_t readable_count(const Tensor& tensor);
[[noreturn]] void fail_to_read(const Tensor& tensor);    // For want of memory.
Shape shape_of_rank(const Tensor& tensor, size_t rank);  // Or else it throws.
}  // namespace internal

template <size_t kRank>
std::array<int64_t, kRank> Tensor::sizes() const {
  std::array<int64_t, kRank> all{};
  const Shape shape = internal::shape_of_rank(*this, kRank);
  std::copy(shape.begin(), shape.end(), all.begin());
  return all;
}

template <class T>
std::vector<T> Tensor::to_vector() const try {
  // std::vector<bool> is packed, so it cannot be read into.
  constexpr bool kBool = std::is_same_v<T, bool>;
  std::vector<std::conditional_t<kBool, uint8_t, T>> values(
      internal::readable_count(*this));
  read(internal::dtype_of<T>(), values.data());
  if constexpr (kBool) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
} catch (const std::bad_alloc&) {
  internal::fail_to_read(*this);
}

template <std::invocable<const Tensor&> F>
HookHandle Tensor::register_hook(F hook) const {
  if constexpr (std::is_void_v<std::invoke_result_t<F&, const Tensor&>>) {
    return add_hook([hook = std::move(hook)](const Tensor& gradient) mutable {
      hook(gradient);
      return Tensor();
    });
  } else {
    return add_hook(std::move(hook));
  }
}

}  // namespace tandem

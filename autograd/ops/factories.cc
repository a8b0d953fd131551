// The functions that make tensors: from values, from a constant, or from the
// RNG.
#include "autograd/factories.h"

#include "autograd/ops/common.h"
#include "tensor/core/shown_layout.h"
#include "tensor/ir/half.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"

namespace tandem {
namespace {

// What a factory is to make, with every default filled in.
struct Request {
  Tensor finish(Array array) const { return finish(wrap(std::move(array))); }
  // It never calls requires_grad_(false), which would keep the tensor frozen
  // when a module makes it a parameter.
  Tensor finish(const Tensor& made) const {
    if (like != nullptr) {
      show_like(array_of(made), *like);
    }
    return requires_grad ? made.requires_grad_() : made;
  }

  const char* op;
  Layout layout;
  DType dtype;
  Device device;
  bool requires_grad;
  GeneratorRef generator;
  const Array* like = nullptr;  // For zeros_like() and its kin.
};

Request request(const char* op, const Shape& shape,
                const TensorOptions& options,
                DType dtype = get_default_dtype()) {
  check_shape(op, shape);
  return {op,
          row_major(shape),
          options.dtype.value_or(dtype),
          options.device.value_or(Device::cpu()),
          options.requires_grad,
          options.generator};
}

Request request(const char* op, const Tensor& like,
                const TensorOptions& options) {
  const Array& array = array_of(like, op);
  return {op,
          dense_like(array.layout()),
          options.dtype.value_or(array.dtype()),
          options.device.value_or(array.device()),
          options.requires_grad,
          options.generator,
          &array};
}

TensorOptions completed(TensorOptions options, const Tensor& like) {
  options.dtype = options.dtype.value_or(like.dtype());
  options.device = options.device.value_or(like.device());
  return options;
}

Tensor filled(const Request& r, Scalar value) {
  return r.finish(internal::full(r.layout, value, r.dtype, r.device));
}

Tensor random(const Request& r, Op op) {
  if (!is_floating(r.dtype)) {
    fail(r.op, ": needs a floating-point type, not ", r.dtype, "; see randint");
  }
  const GeneratorGuard rng(r.generator);
  if (op == Op::kUniform && is_half(r.dtype)) {
    // Rounding to the nearest could give 1.
    const int steps = 1 << internal::traits(r.dtype).digits;
    const Tensor wide =
        wrap(random_array(op, r.layout, DType::kFloat32, r.device));
    return r.finish(((wide * steps).floor() / steps).to(r.dtype));
  }
  return r.finish(random_array(op, r.layout, r.dtype, r.device));
}

// Rounding or wrapping random integers would make some more likely than others.
void check_holds(const Request& r, int64_t first, int64_t last) {
  const internal::DTypeTraits& type = internal::traits(r.dtype);
  const int64_t exact = is_floating(r.dtype) ? int64_t{1} << type.digits : 0;
  if (exact > 0 ? first < -exact || last > exact
                : first < type.lowest || last > type.largest) {
    fail(r.op, ": ", r.dtype, " cannot hold ", first, " to ", last);
  }
}

bool holds(DType dtype, int64_t integer) {
  return internal::visit_stored_dtype(dtype, [&]<class T>(T /*zero*/) {
    return internal::convert<int64_t>(internal::convert<T>(integer)) == integer;
  });
}

}  // namespace

Tensor internal::from_host(const void* values, size_t count, DType dtype,
                           const Shape& shape, TensorOptions options) {
  const Request r = request("tensor", shape, options, dtype);
  if (static_cast<int64_t>(count) != numel(shape)) {
    fail("tensor: shape ", shape, " needs ", numel(shape), " values, but got ",
         count);
  }
  // Values from the host are ready at once, so reading them breaks no graph.
  const RecorderScope eager(nullptr);
  const Array array = Array::upload(values, shape, dtype, r.device);
  return r.finish(r.dtype == dtype ? array : copy(array, r.layout, r.dtype));
}

Tensor tensor(std::initializer_list<Scalar> values, const Shape& shape,
              TensorOptions options) {
  std::vector<double> reals;
  std::vector<int64_t> integers;
  for (const Scalar value : values) {
    reals.push_back(value.to<double>());
    if (!is_floating(value.dtype())) {
      integers.push_back(value.to<int64_t>());
    }
  }
  const bool are_integers = integers.size() == reals.size();
  for (const int64_t integer : integers) {
    if (are_integers && !options.dtype &&
        !holds(get_default_dtype(), integer)) {
      fail("tensor: a list in braces is ", get_default_dtype(),
           ", which cannot hold ", integer,
           "; pass a std::vector<int64_t>, or name a type in the options");
    }
  }
  options.dtype = options.dtype.value_or(get_default_dtype());
  return are_integers ? tensor(integers, shape, options)
                      : tensor(reals, shape, options);
}

Tensor internal::number_on_host(Scalar value, TensorOptions options) {
  if (is_floating(value.dtype())) {
    return tensor({value.to<double>()}, {}, options);
  }
  options.dtype = options.dtype.value_or(value.dtype());
  return tensor(std::vector{value.to<int64_t>()}, {}, options);
}

Tensor internal::from_memory(void* data, DType dtype, const Shape& shape,
                             const std::shared_ptr<void>& owner) {
  check_shape("from_blob", shape);
  const Layout layout = row_major(shape);
  // Unlike Array::blank, this allows a mapped file that is larger than memory.
  const auto storage =
      std::make_shared<Storage>(Device::cpu(), dtype, numel(shape));
  if (storage->size > 0) {
    if (data == nullptr ||
        reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
      fail("from_blob: the data for shape ", shape,
           " is null, or not aligned for ", dtype);
    }
    storage->buffer = std::make_shared<Buffer>(data, storage->bytes(), owner);
  }
  return wrap(Array(storage, layout, 0));
}

Tensor zeros(const Shape& shape, TensorOptions options) {
  return filled(request("zeros", shape, options), 0);
}

Tensor ones(const Shape& shape, TensorOptions options) {
  return filled(request("ones", shape, options), 1);
}

Tensor full(const Shape& shape, Scalar value, TensorOptions options) {
  const DType dtype =
      is_floating(value.dtype()) ? get_default_dtype() : value.dtype();
  return filled(request("full", shape, options, dtype), value);
}

Tensor zeros_like(const Tensor& like, TensorOptions options) {
  return filled(request("zeros_like", like, options), 0);
}

Tensor ones_like(const Tensor& like, TensorOptions options) {
  return filled(request("ones_like", like, options), 1);
}

Tensor full_like(const Tensor& like, Scalar value, TensorOptions options) {
  return filled(request("full_like", like, options), value);
}

Tensor empty(const Shape& shape, TensorOptions options) {
  return filled(request("empty", shape, options), 0);
}

Tensor empty_like(const Tensor& like, TensorOptions options) {
  return filled(request("empty_like", like, options), 0);
}

Tensor Tensor::new_full(const Shape& shape, Scalar value,
                        TensorOptions options) const {
  return full(shape, value, completed(options, *this));
}

Tensor Tensor::new_zeros(const Shape& shape, TensorOptions options) const {
  return new_full(shape, 0, options);
}

Tensor Tensor::new_ones(const Shape& shape, TensorOptions options) const {
  return new_full(shape, 1, options);
}

Tensor Tensor::new_empty(const Shape& shape, TensorOptions options) const {
  return new_full(shape, 0, options);
}

Tensor Tensor::new_tensor(const std::vector<double>& values, const Shape& shape,
                          TensorOptions options) const {
  return tensor(values, shape, completed(options, *this));
}

Tensor arange(int64_t end, TensorOptions options) {
  const Request r = request("arange", Shape{end}, options, DType::kInt64);
  return r.finish(internal::iota({end}, r.dtype, r.device));
}

void manual_seed(uint64_t seed) { internal::set_rng(internal::start_of(seed)); }

Tensor get_rng_state() {
  const internal::Draws next = internal::take_draws(0);
  return tensor(std::vector{static_cast<int64_t>(next.key),
                            static_cast<int64_t>(next.counter)},
                {2});
}

void set_rng_state(const Tensor& state) {
  if (array_of(state, "set_rng_state").shape() != Shape{2} ||
      state.dtype() != DType::kInt64) {
    fail("set_rng_state: the state must be int64 [2], but is ", state.dtype(),
         " ", state.shape());
  }
  const std::vector<int64_t> words = state.to_vector<int64_t>();
  internal::set_rng(
      {static_cast<uint64_t>(words[0]), static_cast<uint64_t>(words[1])});
}

Tensor rand(const Shape& shape, TensorOptions options) {
  return random(request("rand", shape, options), Op::kUniform);
}

Tensor randn(const Shape& shape, TensorOptions options) {
  return random(request("randn", shape, options), Op::kNormal);
}

Tensor rand_like(const Tensor& like, TensorOptions options) {
  return random(request("rand_like", like, options), Op::kUniform);
}

Tensor randn_like(const Tensor& like, TensorOptions options) {
  return random(request("randn_like", like, options), Op::kNormal);
}

Tensor randint(int64_t low, int64_t high, const Shape& shape,
               TensorOptions options) {
  const Request r = request("randint", shape, options, DType::kInt64);
  if (low >= high) {
    fail("randint: low ", low, " must be below high ", high);
  }
  check_holds(r, low, high - 1);
  const uint64_t range =
      static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const GeneratorGuard rng(r.generator);
  const Tensor above_low = wrap(
      random_array(Op::kRandomInt, r.layout, DType::kInt64, r.device, range));
  return r.finish((above_low + low).to(r.dtype));
}

Tensor randperm(int64_t count, TensorOptions options) {
  const Request r = request("randperm", Shape{count}, options, DType::kInt64);
  check_holds(r, 0, count - 1);
  const GeneratorGuard rng(r.generator);
  return r.finish(
      wrap(internal::permutation(count, internal::take_draws(count)))
          .to(r.dtype)
          .to(r.device));
}

}  // namespace tandem

// New tensors, copies, and random numbers.
#include "autograd/op_tools.h"
#include "cuda/control.h"
#include "python/bindings/adapters.h"
#include "python/bindings/host_data.h"

namespace tandem::python {
namespace {

using Options = const TensorOptions&;
using Like = const LikeOptions&;

MemoryFormat format_of(const Object& format) {
  using enum MemoryFormat;
  return choice<MemoryFormat>("memory_format", format.str(),
                              {{"None", kContiguous},
                               {"torch.contiguous_format", kContiguous},
                               {"torch.channels_last", kChannelsLast},
                               {"torch.channels_last_3d", kChannelsLast3d}});
}

Tensor in_format(T x, const Object& format) {
  return format.is_none() || format.str() == "torch.preserve_format"
             ? x
             : contiguous(x, format_of(format));
}

Tensor convert(T x, std::optional<Device> device, std::optional<DType> dtype,
               bool /*non_blocking*/, bool copy, const Object& format) {
  const Tensor y = in_format(
      x.to(device.value_or(x.device()), dtype.value_or(x.dtype())), format);
  return copy && y.is_same(x) ? x.clone() : y;
}

template <Tensor (*kMake)(T, TensorOptions)>
Tensor like(T x, Like options) {
  return kMake(options.memory_format.is_none()
                   ? x
                   : in_format(x.detach(), options.memory_format),
               options);
}

template <DType kType>
Tensor cast(T x, const Object& format) {
  return in_format(x.to(kType), format);
}

Tensor as_tensor(const Object& data, std::optional<DType> dtype,
                 std::optional<Device> device) {
  const Tensor* given = tensor_in(data.get());
  device = device ? device : default_device;
  if (given == nullptr && !is_array(data)) {
    return tensor_from(data, {dtype, device});
  }
  return convert(given != nullptr ? *given : tensor_for(data, dtype), device,
                 dtype, false, false, {});
}

const Rows kFactories(kFunction, [](Table& t) {
  t("tensor(data, **options)", tensor_from);
  t("as_tensor(data, dtype=None, device=None)", as_tensor);
  t("zeros(*size, **options)", zeros);
  t("ones(*size, **options)", ones);
  t("empty(*size, **options)", empty);
  t("rand(*size, **options)",
    [](const Shape& size, Options o) { return rand(size, o); });
  t("randn(*size, **options)", randn);
  t("full(size, fill_value, **options)", full);
  t("zeros_like(input, **options)", like<zeros_like>);
  t("ones_like(input, **options)", like<ones_like>);
  t("empty_like(input, **options)", like<empty_like>);
  t("rand_like(input, **options)", like<rand_like>);
  t("randn_like(input, **options)", like<randn_like>);
  t("full_like(input, fill_value, **options)", [](T x, Scalar value, Like o) {
    return full_like(in_format(x.detach(), o.memory_format), value, o);
  });
  t("arange(end, **options)", [](Scalar end, Options o) {
    return is_floating(end.dtype()) ? internal::progression(0, end, 1, o)
                                    : arange(end.to<int64_t>(), o);
  });
  t("arange(start, end, step=1, **options)", internal::progression);
  t("linspace(start, end, steps, **options)", linspace);
  t("eye(n, m=None, **options)",
    [](int64_t n, std::optional<int64_t> m, Options o) {
      return eye(n, m.value_or(n), o);
    });
  t("randint(high, size, **options)",
    [](int64_t high, const Shape& size, Options o) {
      return randint(high, size, o);
    });
  t("randint(low, high, size, **options)",
    [](int64_t low, int64_t high, const Shape& size, Options o) {
      return randint(low, high, size, o);
    });
  t("randperm(n, **options)", randperm);
  t("normal(mean, std=1.0, *, generator=None)",
    [](const TensorOrScalar& mean, const TensorOrScalar& std,
       GeneratorRef generator) {
      const GeneratorGuard rng(generator);
      return normal(mean, std);
    });
  t("normal(mean, std, size, **options)",
    [](double mean, double std, const Shape& size, Options o) {
      return kDraw<&Tensor::normal_, double, double>(
                 empty(size, {o.dtype, o.device}), mean, std, o.generator)
          .requires_grad_(o.requires_grad);
    });
  t("hann_window(window_length, periodic=True, **options)",
    [](int64_t length, bool periodic, Options o) {
      return hann_window(length, {periodic, o.dtype, o.device})
          .requires_grad_(o.requires_grad);
    });
  t("stft(input, n_fft, hop_length=None, win_length=None, window=None, "
    "center=True, pad_mode='reflect', normalized=False, onesided=None, "
    "return_complex=True)",
    [](T x, int64_t n, std::optional<int64_t> hop,
       std::optional<int64_t> length, const Optional& window, bool center,
       const std::string& mode, bool normalized, std::optional<bool> onesided,
       bool complex) {
      using enum nn::PadMode;
      return stft(x, n,
                  {hop, length, window, center,
                   choice<nn::PadMode>("pad_mode", mode,
                                       {{"reflect", kReflect},
                                        {"constant", kConstant},
                                        {"replicate", kReplicate},
                                        {"circular", kCircular}}),
                   normalized, onesided.value_or(true), complex});
    });
});

const Rows kCopies(kBoth, [](Table& t) {
  t("clone(input, *, memory_format=None)", [](T x, const Object& format) {
    return convert(x, {}, {}, false, true, format);
  });
  t("zero_(input)", &Tensor::zero_);
  t("multinomial(input, num_samples, replacement=False, *, generator=None)",
    [](T x, int64_t count, bool replacement, GeneratorRef generator) {
      return multinomial(x, count, {replacement, generator});
    });
  t("bernoulli(input, *, generator=None)", kDraw<bernoulli>);
});

const Rows kFills(kMethod, [](Table& t) {
  const std::string rest =
      "non_blocking=False, copy=False, *, memory_format=None)";
  t("to(self, device=None, dtype=None, " + rest, convert);
  t("to(self, dtype, " + rest,
    [](T x, DType dtype, bool, bool copy, const Object& format) {
      return convert(x, {}, dtype, false, copy, format);
    });
  t("to(self, other, " + rest,
    [](T x, T y, bool, bool copy, const Object& format) {
      return convert(x, y.device(), y.dtype(), false, copy, format);
    });
  t("type_as(self, other)", &Tensor::type_as);
  t("cpu(self)", [](T x) { return x.to(Device::cpu()); });
  t("cuda(self, device=None, non_blocking=False)",
    [](T x, std::optional<Device> device, bool) {
      return device || !x.device().is_cuda()
                 ? x.to(device.value_or(Device::cuda()))
                 : x;
    });
  for (const auto& [name, to_type] :
       std::map<std::string, Tensor (*)(T, const Object&)>{
           {"bool", cast<DType::kBool>},
           {"byte", cast<DType::kUInt8>},
           {"char", cast<DType::kInt8>},
           {"short", cast<DType::kInt16>},
           {"int", cast<DType::kInt32>},
           {"long", cast<DType::kInt64>},
           {"half", cast<DType::kFloat16>},
           {"bfloat16", cast<DType::kBFloat16>},
           {"float", cast<DType::kFloat32>},
           {"double", cast<DType::kFloat64>}}) {
    t(name + "(self, *, memory_format=None)", to_type);
  }
  t("contiguous(self, memory_format=None)", [](T x, const Object& format) {
    return format.is_none() ? x.contiguous() : in_format(x, format);
  });
  t("is_contiguous(self, memory_format=None)", [](T x, const Object& format) {
    return is_contiguous(x, format_of(format));
  });
  t("pin_memory(self)", [](T x) {  // With no GPU it could change nothing.
    return cuda::device_count() > 0 ? x.pin_memory() : x.clone();
  });
  t("is_pinned(self)", &Tensor::is_pinned);
  t("new_zeros(self, *size, **options)",
    [](T x, const Shape& size, Like o) { return x.new_zeros(size, o); });
  t("new_ones(self, *size, **options)",
    [](T x, const Shape& size, Like o) { return x.new_ones(size, o); });
  t("new_empty(self, *size, **options)",
    [](T x, const Shape& size, Like o) { return x.new_empty(size, o); });
  t("new_full(self, size, fill_value, **options)",
    [](T x, const Shape& size, Scalar value, Like o) {
      return x.new_full(size, value, o);
    });
  t("new_tensor(self, data, **options)", [](T x, const Object& data, Like o) {
    return tensor_from(data, {o.dtype.value_or(x.dtype()),
                              o.device.value_or(x.device()), o.requires_grad});
  });
  t("copy_(self, src, non_blocking=False)",
    [](T x, const TensorOrScalar& y, bool) {
      return y.is_tensor() ? x.copy_(y.tensor()) : x.fill_(y.scalar());
    });
  t("fill_(self, value)", &Tensor::fill_);
  t("fill_(self, value)", [](T x, T value) { return x.copy_(value.view({})); });
  t("uniform_(self, low=0.0, to=1.0, *, generator=None)",
    kDraw<&Tensor::uniform_, double, double>);
  t("normal_(self, mean=0.0, std=1.0, *, generator=None)",
    kDraw<&Tensor::normal_, double, double>);
  t("log_normal_(self, mean=1.0, std=2.0, *, generator=None)",
    kDraw<&Tensor::log_normal_, double, double>);
  t("bernoulli_(self, p=0.5, *, generator=None)",
    kDraw<&Tensor::bernoulli_, const TensorOrScalar&>);
});

}  // namespace
}  // namespace tandem::python

#include "tests/cuda/emulator/convolution.h"

#include <algorithm>

#include "tensor/ir/half.h"
#include "tests/cpu/convolution.h"

namespace tandem::internal::cuda::emulator {
namespace {

struct Names {
  Convolution::Role written;
  std::array<cudnnBackendAttributeName_t, 3> tensors;
  cudnnBackendAttributeName_t convolution, alpha, beta;
};

#define TANDEM_NAME(direction, name) \
  CUDNN_ATTR_OPERATION_CONVOLUTION_##direction##_##name
#define TANDEM_NAMES(written, direction, x, w, y)                         \
  Names {                                                                 \
    Convolution::written,                                                 \
        {TANDEM_NAME(direction, x), TANDEM_NAME(direction, w),            \
         TANDEM_NAME(direction, y)},                                      \
        TANDEM_NAME(direction, CONV_DESC), TANDEM_NAME(direction, ALPHA), \
        TANDEM_NAME(direction, BETA)                                      \
  }

Names names_of(cudnnBackendDescriptorType_t type) {
  return std::map<cudnnBackendDescriptorType_t, Names>{
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       TANDEM_NAMES(kY, FORWARD, X, W, Y)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       TANDEM_NAMES(kX, BWD_DATA, DX, W, DY)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       TANDEM_NAMES(kW, BWD_FILTER, X, DW, DY)}}
      .at(type);
}

Convolution::Tensor read_tensor(const Attributes& tensor,
                                cudnnDataType_t type) {
  const Layout layout{tensor.numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, 4),
                      tensor.numbers(CUDNN_ATTR_TENSOR_STRIDES, 4)};
  require(tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE,
                                      CUDNN_TYPE_DATA_TYPE) == type,
          "tensors must have one type");
  require(std::ranges::min(layout.shape) > 0 &&
              std::ranges::min(layout.strides) > 0,
          "dimensions and strides must be positive");
  require(
      equivalent(layout, channels_last(layout.shape)) && layout.strides[1] == 1,
      "a tensor must be packed and channels-last");
  return {layout, tensor.numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, 1)[0],
          tensor.numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1)[0]};
}

template <class T>
void convolve(const Convolution& c, const Context& context,
              const std::array<void*, 3>& pointers, bool tf32) {
  std::array<std::vector<double>, 3> values;
  std::array<T*, 3> data{};
  for (size_t role = 0; role < 3; ++role) {
    const int64_t count = numel(c.tensors[role].layout.shape);
    data[role] = reinterpret_cast<T*>(context.resolve(
        pointers[role], count * sizeof(T), c.tensors[role].alignment));
    values[role].resize(count);
    for (int64_t i = 0; role != c.written && i < count; ++i) {
      const auto value = convert<double>(data[role][i]);
      values[role][i] = tf32 ? to_tf32(value) : value;
    }
  }
  const auto& [xs, ws, ys] = values;
  values[c.written] = test::convolve_by_definition(
      c.as_spec(), c.written == Convolution::kY ? xs : ys,
      c.written == Convolution::kW ? xs : ws);
  for (size_t i = 0; i < values[c.written].size(); ++i) {
    T& out = data[c.written][i];
    out = convert<T>(c.alpha * values[c.written][i] +
                     (c.beta == 0 ? 0 : c.beta * convert<double>(out)));
  }
}

}  // namespace

Convolution::Convolution(const Attributes& operation) {
  const Names names = names_of(operation.type);
  const Attributes& conv = operation.child(names.convolution);
  const auto type = conv.one<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
                                              CUDNN_TYPE_DATA_TYPE);
  written = names.written;
  const auto stored = operation.child(names.tensors[0])
                          .one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE,
                                                CUDNN_TYPE_DATA_TYPE);
  dtype =
      std::map<cudnnDataType_t, DType>{{CUDNN_DATA_HALF, DType::kFloat16},
                                       {CUDNN_DATA_BFLOAT16, DType::kBFloat16},
                                       {CUDNN_DATA_FLOAT, DType::kFloat32},
                                       {CUDNN_DATA_DOUBLE, DType::kFloat64}}
          .at(stored);
  require(type == (is_half(dtype) ? CUDNN_DATA_FLOAT : stored),
          "halves must be summed as floats, and the others as they are");
  for (size_t role = 0; role < 3; ++role) {
    tensors[role] = read_tensor(operation.child(names.tensors[role]), stored);
  }
  for (size_t role = 0; role < 3; ++role) {
    require(tensors[role].identifier != tensors[(role + 1) % 3].identifier,
            "tensors must have distinct identifiers");
  }
  const auto scale = [&](cudnnBackendAttributeName_t name) -> double {
    return type == CUDNN_DATA_DOUBLE
               ? operation.one<double>(name, CUDNN_TYPE_DOUBLE)
               : operation.one<float>(name, CUDNN_TYPE_FLOAT);
  };
  alpha = scale(names.alpha);
  beta = scale(names.beta);

  const auto pair = [&](cudnnBackendAttributeName_t name) {
    const std::vector<int64_t> both = conv.numbers(
        name, conv.numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1)[0]);
    return Size2d(both.at(0), both.at(1));
  };
  const auto& [x, w, y] =
      std::array{tensors[kX].layout.shape, tensors[kW].layout.shape,
                 tensors[kY].layout.shape};
  window = {{w[2], w[3]},
            pair(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
            pair(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
            pair(CUDNN_ATTR_CONVOLUTION_DILATIONS),
            x[1] / w[1]};
  require(conv.one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                                           CUDNN_TYPE_CONVOLUTION_MODE) ==
              CUDNN_CROSS_CORRELATION,
          "the other mode would flip the filters");
  require(x[1] % w[1] == 0 && w[0] % window.groups == 0 && y[1] == w[0] &&
              y[0] == x[0],
          "channels and batches must agree");
  const Size2d after = pair(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
  for (size_t axis : {0, 1}) {
    const int64_t room = x[2 + axis] + window.padding[axis] + after[axis] -
                         (w[2 + axis] - 1) * window.dilation[axis] - 1;
    require(room >= 0 && y[2 + axis] == room / window.stride[axis] + 1,
            "the output must have a pixel for each window");
  }
}

void Convolution::run(const Context& context,
                      const std::array<void*, 3>& pointers, bool tf32) const {
  (dtype == DType::kFloat16    ? convolve<Float16>
   : dtype == DType::kBFloat16 ? convolve<BFloat16>
   : dtype == DType::kFloat32
       ? convolve<float>
       : convolve<double>)(*this, context, pointers, tf32);
}

std::vector<Operand> Convolution::operands(
    const std::array<void*, 3>& pointers) const {
  std::vector<Operand> all;
  for (const Role role : {kX, kW, kY}) {
    all.push_back({pointers[role],
                   numel(tensors[role].layout.shape) * size_of(dtype),
                   role == written});
  }
  return all;
}

OpSpec Convolution::as_spec() const {
  const auto operand = [&](Role role) {
    return OperandType{dtype, false, tensors[role].layout};
  };
  return {written == kY   ? Op::kConv
          : written == kX ? Op::kConvInputGrad
                          : Op::kConvWeightGrad,
          dtype,
          internal::Attributes::of(ConvAttributes{window}),
          {operand(written == kY ? kX : kY), operand(written == kW ? kX : kW)},
          {operand(written)}};
}

}  // namespace tandem::internal::cuda::emulator

#include "cuda/routines/conv_plan.h"

#include <array>
#include <climits>
#include <optional>
#include <string>

#include "tensor/fail.h"

namespace tandem::internal::cuda {
namespace {

// cuDNN's attribute names for one op. `operands` is in the OpSpec's order.
struct Direction {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name alpha, beta, convolution;
  std::array<Descriptor::Name, 3> operands;
};

Direction direction_of(Op op) {
  if (op == Op::kConv) {
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}};
  }
  if (op == Op::kConvInputGrad) {
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX}};
  }
  return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}};
}

const Shape& operand_shape(const OpSpec& spec, size_t operand) {
  return (operand < 2 ? spec.inputs[operand] : spec.output()).layout.shape;
}

// Dimensions are NCHW whatever the layout, which the strides alone give.
Descriptor describe_operand(const Cudnn& cudnn, const OpSpec& spec,
                            size_t operand, int64_t alignment) {
  const Layout layout = channels_last(operand_shape(spec, operand));
  if (numel(layout.shape) > INT_MAX) {
    fail(info(spec.op).name, ": cuDNN is unreliable beyond ", INT_MAX,
         " elements, but an operand is ", layout.shape, "; split the batch");
  }
  return describe_tensor(cudnn, CudnnGraph::operand_identifier(operand),
                         spec.dtype, layout, alignment)
      .finalize();
}

// cuDNN infers the groups from the numbers of channels.
Descriptor describe_window(const Cudnn& cudnn, const OpSpec& spec) {
  const Window window = spec.attributes.as<ConvAttributes>().window;
  const auto both = [](Size2d size) {
    return std::array{size.height, size.width};
  };
  const cudnnDataType_t compute_type = cudnn_type(widened(spec.dtype));
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  return Descriptor(cudnn, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           &compute_type)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 2)
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both(window.padding))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both(window.padding))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both(window.dilation))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both(window.stride))
      .finalize();
}

CudnnGraph conv_graph(const Cudnn& cudnn, const OpSpec& spec,
                      int64_t alignment) {
  const Direction direction = direction_of(spec.op);
  Descriptor operation(cudnn, direction.type);
  CudnnGraph graph;
  for (size_t i = 0; i < direction.operands.size(); ++i) {
    operation.set(direction.operands[i],
                  describe_operand(cudnn, spec, i, alignment));
    graph.operand_bytes += size_of(spec.dtype) * numel(operand_shape(spec, i));
  }
  operation.set(direction.convolution, describe_window(cudnn, spec));
  const auto scale = [&](Descriptor::Name name, double value) {
    const auto narrow = static_cast<float>(value);
    spec.dtype == DType::kFloat64
        ? operation.set(name, CUDNN_TYPE_DOUBLE, &value)
        : operation.set(name, CUDNN_TYPE_FLOAT, &narrow);
  };
  scale(direction.alpha, 1);
  scale(direction.beta, 0);
  graph.operations.push_back(operation.finalize());
  return graph;
}

bool conv_allows(cudnnBackendNumericalNote_t note, DType dtype,
                 const ConvDemands& demands) {
  const bool may_round = demands.allow_tf32 && dtype == DType::kFloat32;
  switch (note) {
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    // These spread rounding and NaNs beyond a window, so that masks and counts
    // are not exact.
    case CUDNN_NUMERICAL_NOTE_FFT:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
      return false;
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
      return !demands.deterministic;
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
      return may_round || dtype != DType::kFloat32;
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      return may_round;
    default:
      return true;
  }
}

}  // namespace

CudnnPlan plan_conv(const Cudnn& cudnn, const CudnnTarget& target,
                    const OpSpec& spec, const ConvDemands& demands,
                    ConvTrial trial) {
  std::optional<CudnnPlan> best;
  double lowest = 0;
  int contenders = 0;
  std::string failure;
  CudnnPlan::search(
      cudnn, target, conv_graph(cudnn, spec, demands.alignment),
      [&](cudnnBackendNumericalNote_t note) {
        return conv_allows(note, spec.dtype, demands);
      },
      [&](const CudnnPlan& plan) {
        try {
          if (const double cost = trial(plan); !best || cost < lowest) {
            best = plan;
            lowest = cost;
          }
          ++contenders;
        } catch (const Error& error) {
          failure = concat("; the last that was tried gave: ", error.what());
        }
        return contenders < demands.contenders;
      });
  if (!best) {
    const Window window = spec.attributes.as<ConvAttributes>().window;
    fail(info(spec.op).name, ": cuDNN has no ",
         demands.deterministic ? "deterministic " : "", "engine for ",
         spec.dtype, " operands ", spec.inputs[0].layout.shape, " and ",
         spec.inputs[1].layout.shape, " with stride ", window.stride,
         ", padding ", window.padding, ", dilation ", window.dilation, " and ",
         window.groups, " groups", failure);
  }
  return *best;
}

}  // namespace tandem::internal::cuda

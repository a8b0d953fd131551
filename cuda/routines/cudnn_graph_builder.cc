#include "cuda/routines/cudnn_graph_builder.h"

#include <array>
#include <utility>

namespace tandem::internal::cuda {
namespace {

constexpr cudnnDataType_t kComputeType = CUDNN_DATA_FLOAT;
constexpr bool kYes = true;

}  // namespace

CudnnGraphBuilder::Value CudnnGraphBuilder::operand(size_t position,
                                                    DType dtype,
                                                    const Layout& layout) {
  graph_.operand_bytes += size_of(dtype) * numel(layout.shape);
  return {layout,
          describe_tensor(cudnn_, CudnnGraph::operand_identifier(position),
                          dtype, layout, kAlignment)
              .finalize()};
}

CudnnGraphBuilder::Value CudnnGraphBuilder::constant(float value) {
  const int64_t identifier =
      CudnnGraph::constant_identifier(graph_.constants.size());
  graph_.constants.push_back(value);
  const Layout layout = row_major({1, 1, 1, 1});
  return {
      layout,
      describe_tensor(cudnn_, identifier, DType::kFloat32, layout, kAlignment)
          .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &kYes)
          .finalize()};
}

CudnnGraphBuilder::Value CudnnGraphBuilder::temporary(const Layout& layout,
                                                      DType dtype) {
  return {layout,
          describe_tensor(cudnn_, next_temporary_++, dtype, layout, kAlignment)
              .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &kYes)
              .finalize()};
}

CudnnGraphBuilder::Value CudnnGraphBuilder::pointwise(
    cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs,
    const Result& result) {
  Descriptor function = pointwise_function(mode);
  return append_pointwise(
      function, inputs,
      result ? *result : temporary(row_major(inputs.begin()->shape())));
}

CudnnGraphBuilder::Value CudnnGraphBuilder::indices(const Value& like,
                                                    int64_t axis) {
  return append_pointwise(pointwise_function(CUDNN_POINTWISE_GEN_INDEX)
                              .set(CUDNN_ATTR_POINTWISE_AXIS, axis),
                          {like},
                          temporary(row_major(like.shape()), DType::kInt32));
}

Descriptor CudnnGraphBuilder::pointwise_function(
    cudnnPointwiseMode_t mode) const {
  const cudnnDataType_t precision =
      mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : kComputeType;
  return Descriptor(cudnn_, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, &precision);
}

CudnnGraphBuilder::Value CudnnGraphBuilder::append_pointwise(
    Descriptor& function, std::initializer_list<Value> inputs,
    const Value& result) {
  constexpr std::array kInputs{CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  Descriptor operation(cudnn_, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                function.finalize());
  for (size_t i = 0; i < inputs.size(); ++i) {
    operation.set(kInputs.at(i), inputs.begin()[i].descriptor);
  }
  graph_.operations.push_back(
      operation.set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor)
          .finalize());
  return result;
}

CudnnGraphBuilder::Value CudnnGraphBuilder::reduce(cudnnReduceTensorOp_t op,
                                                   const Value& x,
                                                   const Value& result) {
  const Descriptor reduction =
      Descriptor(cudnn_, CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
               &kComputeType)
          .set(CUDNN_ATTR_REDUCTION_OPERATOR,
               CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &op)
          .finalize();
  graph_.operations.push_back(
      Descriptor(cudnn_, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor)
          .finalize());
  return result;
}

CudnnGraphBuilder::Value CudnnGraphBuilder::matmul(const Value& a,
                                                   const Value& b,
                                                   const Result& result) {
  Shape shape = a.shape();
  shape[3] = b.shape()[3];
  Value product = result ? *result : temporary(row_major(shape));
  const Descriptor precision =
      Descriptor(cudnn_, CUDNN_BACKEND_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &kComputeType)
          .finalize();
  graph_.operations.push_back(
      Descriptor(cudnn_, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, product.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, precision)
          .finalize());
  return product;
}

// To cuDNN this is a reshape, which views the same memory by other strides.
CudnnGraphBuilder::Value CudnnGraphBuilder::transpose(const Value& x,
                                                      DType dtype) {
  Value result = temporary(transposed_matrices(x.layout), dtype);
  graph_.operations.push_back(
      Descriptor(cudnn_, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor)
          .finalize());
  return result;
}

CudnnGraphBuilder::Value CudnnGraphBuilder::bernoulli(const Shape& shape,
                                                      double probability,
                                                      const Value& seed,
                                                      const Value& offset) {
  const cudnnRngDistribution_t kind = CUDNN_RNG_DISTRIBUTION_BERNOULLI;
  const Descriptor distribution =
      Descriptor(cudnn_, CUDNN_BACKEND_RNG_DESCRIPTOR)
          .set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION, &kind)
          .set(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, CUDNN_TYPE_DOUBLE,
               &probability)
          .finalize();
  Value result = temporary(row_major(shape));
  graph_.operations.push_back(
      Descriptor(cudnn_, CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RNG_YDESC, result.descriptor)
          .set(CUDNN_ATTR_OPERATION_RNG_SEED, seed.descriptor)
          .set(CUDNN_ATTR_OPERATION_RNG_DESC, distribution)
          .set(CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, offset.descriptor)
          .finalize());
  return result;
}

Layout transposed_matrices(Layout layout) {
  std::swap(layout.shape[2], layout.shape[3]);
  std::swap(layout.strides[2], layout.strides[3]);
  return layout;
}

}  // namespace tandem::internal::cuda

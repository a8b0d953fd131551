// cuBLAS is column-major, so it sees each row-major matrix as its transpose.
// The row-major C = A B is thus its C' = B' A': the operands change places.
#include <algorithm>
#include <array>
#include <climits>

#include "cuda/api/cublas.h"
#include "cuda/control.h"
#include "cuda/executables.h"
#include "cuda/routines/relayout.h"
#include "tensor/fail.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cuda {
namespace {

cublasOperation_t operation_of(const Matrices& matrices) {
  return matrices.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

// By default cuBLAS may round partial sums to a half type.
cublasMath_t math_mode(DType dtype, bool tf32) {
  return is_half(dtype) ? CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
         : tf32         ? CUBLAS_TF32_TENSOR_OP_MATH
                        : CUBLAS_DEFAULT_MATH;
}

struct Product {
  template <class T, class One, class Batched>
  cublasStatus_t enqueue(cublasHandle_t handle, One one, Batched batched,
                         const void* left, const void* right, void* out) const {
    const T alpha = 1;
    const T beta = 0;
    const auto* a_data = static_cast<const T*>(left);
    const auto* b_data = static_cast<const T*>(right);
    auto* c_data = static_cast<T*>(out);
    const auto a_leading = static_cast<int>(a.leading);
    const auto b_leading = static_cast<int>(b.leading);
    const auto c_leading = static_cast<int>(c.leading);
    return batch == 1 ? one(handle, operation_of(b), operation_of(a), n, m, k,
                            &alpha, b_data, b_leading, a_data, a_leading, &beta,
                            c_data, c_leading)
                      : batched(handle, operation_of(b), operation_of(a), n, m,
                                k, &alpha, b_data, b_leading, b.spacing, a_data,
                                a_leading, a.spacing, &beta, c_data, c_leading,
                                c.spacing, batch);
  }

  // Float16 or bfloat16 on tensor cores, accumulating in float32.
  cublasStatus_t enqueue_halves(const Cublas& cublas, cublasHandle_t handle,
                                const void* left, const void* right,
                                void* out) const {
    const float alpha = 1;
    const float beta = 0;
    const cudaDataType type =
        dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
    const auto a_leading = static_cast<int>(a.leading);
    const auto b_leading = static_cast<int>(b.leading);
    const auto c_leading = static_cast<int>(c.leading);
    return batch == 1
               ? cublas.cublasGemmEx(
                     handle, operation_of(b), operation_of(a), n, m, k, &alpha,
                     right, type, b_leading, left, type, a_leading, &beta, out,
                     type, c_leading, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
               : cublas.cublasGemmStridedBatchedEx(
                     handle, operation_of(b), operation_of(a), n, m, k, &alpha,
                     right, type, b_leading, b.spacing, left, type, a_leading,
                     a.spacing, &beta, out, type, c_leading, c.spacing, batch,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  }

  DType dtype;
  int batch, m, k, n;
  Matrices a, b, c;
};

Product product_of(const OpSpec& spec) {
  const Layout& a = spec.inputs[0].layout;
  const Layout& b = spec.inputs[1].layout;
  const auto checked = [&](int64_t size) {
    if (size > INT_MAX) {
      fail("matmul: cuBLAS takes sizes up to ", INT_MAX,
           ", but the operands are ", a.shape, " and ", b.shape);
    }
    return static_cast<int>(size);
  };
  return {spec.dtype,          checked(a.shape[0]),
          checked(a.shape[1]), checked(a.shape[2]),
          checked(b.shape[2]), Matrices(a),
          Matrices(b),         Matrices(spec.output().layout)};
}

class Matmul final : public Executable {
 public:
  Matmul(Gpu& gpu, const OpSpec& spec, bool is_conv)
      : gpu_(gpu),
        product_(product_of(spec)),
        is_conv_(is_conv),
        workspace_(gpu.next_cublas_workspace()) {
    encode(spec, key_);
  }

  void run(std::span<void* const> operands) const override {
    const tandem::cuda::Settings settings = tandem::cuda::settings();
    const bool tf32 =
        is_conv_ ? settings.conv_allow_tf32 : settings.matmul_allow_tf32;
    Key details = key_;
    details.push_back(tf32);
    gpu_.stream.submit(LibraryLaunch{
        LibraryLaunch::Kind::kMatmul,
        std::move(details),
        {{operands[0]},
         {operands[1]},
         written(operands[2]),
         written(workspace_.data())},
        [&cublas = gpu_.libraries.cublas, handle = gpu_.cublas_handle(),
         product = product_, workspace = workspace_, tf32, a = operands[0],
         b = operands[1], c = operands[2]] {
          TANDEM_CALL(cublas, cublasSetWorkspace, handle, workspace.data(),
                      workspace.size());
          TANDEM_CALL(cublas, cublasSetMathMode, handle,
                      math_mode(product.dtype, tf32));
          cublas.check(is_half(product.dtype)
                           ? product.enqueue_halves(cublas, handle, a, b, c)
                       : product.dtype == DType::kFloat32
                           ? product.enqueue<float>(
                                 handle, cublas.cublasSgemm,
                                 cublas.cublasSgemmStridedBatched, a, b, c)
                           : product.enqueue<double>(
                                 handle, cublas.cublasDgemm,
                                 cublas.cublasDgemmStridedBatched, a, b, c),
                       "gemm");
        }});
  }

 private:
  Gpu& gpu_;
  Product product_;
  bool is_conv_;
  std::span<std::byte> workspace_;
  Key key_;
};

// Pads each line of an operand to a multiple of `multiple`, if that is worth a
// copy: its lines are not aligned to 16 bytes, and each element has many
// `uses`.
Layout padded(const OperandType& operand, int64_t multiple, int64_t uses) {
  constexpr int64_t kMinUses = 256;
  const Layout& layout = operand.layout;
  const Matrices given(layout);
  if (multiple == 1 || given.leading * size_of(operand.dtype) % 16 == 0 ||
      uses < kMinUses) {
    return layout;
  }
  const int64_t lines = layout.shape[given.transposed ? 2 : 1];
  const int64_t pitch =
      padded_to(layout.shape[given.transposed ? 1 : 2], multiple);
  return {layout.shape,
          {given.spacing == 0 ? 0 : lines * pitch, given.transposed ? 1 : pitch,
           given.transposed ? pitch : 1}};
}

OpSpec padded(OpSpec spec) {
  const int64_t multiple = leading_multiple(spec);
  OperandType &a = spec.inputs[0], &b = spec.inputs[1], &c = spec.outputs[0];
  a.layout = padded(a, multiple, b.layout.shape[2]);
  b.layout = padded(b, multiple, a.layout.shape[1]);
  c.layout = padded(c, multiple, a.layout.shape[2]);
  return spec;
}

// Multiplies by way of padded copies. In a compiled step the pass `pad_rows`
// spares those of the values that the step keeps to itself.
class PaddedMatmul final : public Executable {
 public:
  PaddedMatmul(Gpu& gpu, const OpSpec& given, const OpSpec& used, bool is_conv)
      : gpu_(gpu),
        result_(used.output()),
        a_(relayout(given.inputs[0], used.inputs[0])),
        b_(relayout(given.inputs[1], used.inputs[1])),
        c_(relayout(used.output(), given.output())),
        product_(gpu, used, is_conv) {}

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    Scratch scratch(gpu_);
    void* c = c_.changes_layout()
                  ? scratch.take(extent(result_.layout), result_.dtype)
                  : operands[2];
    product_.run(std::array{a_.stage(operands[0], scratch),
                            b_.stage(operands[1], scratch), c});
    if (c != operands[2]) {
      c_.copy(c, operands[2]);
    }
  }

 private:
  Relayout relayout(OperandType from, OperandType to) const {
    if (from.layout.strides[0] == 0) {  // The batch repeats one matrix.
      from.layout.shape[0] = to.layout.shape[0] = 1;
    }
    return {gpu_, from.dtype, from.layout, to.layout};
  }

  Gpu& gpu_;
  OperandType result_;
  Relayout a_, b_, c_;
  Matmul product_;
};

}  // namespace

// cuBLAS's fast kernels need each line of a matrix to start at a multiple of 16
// bytes. A small product is over too soon for that to matter.
int64_t leading_multiple(const OpSpec& matmul) {
  constexpr int64_t kLargeProduct = 1 << 28;
  const int64_t columns = matmul.output().layout.shape[2];
  const bool is_large =
      numel(matmul.inputs[0].layout.shape) >= kLargeProduct / columns;
  const auto is_narrow = [](const OperandType& operand) {
    return std::min(operand.layout.shape[1], operand.layout.shape[2]) < 8;
  };
  return is_large && widened(matmul.dtype) == DType::kFloat32 &&
                 std::ranges::none_of(matmul.inputs, is_narrow)
             ? 8
             : 1;
}

std::unique_ptr<Executable> prepare_matmul(Gpu& gpu, const OpSpec& spec,
                                           bool is_conv) {
  const OpSpec used = padded(spec);
  if (used.output().layout == spec.output().layout &&
      std::ranges::equal(used.inputs, spec.inputs, {}, &OperandType::layout,
                         &OperandType::layout)) {
    return std::make_unique<Matmul>(gpu, spec, is_conv);
  }
  return std::make_unique<PaddedMatmul>(gpu, spec, used, is_conv);
}

}  // namespace tandem::internal::cuda

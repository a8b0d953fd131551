// cuBLAS is column-major, so it sees each row-major matrix as its transpose.
// The row-major C = A B is thus its C' = B' A': the operands change places.
#include <algorithm>
#include <array>
#include <climits>
#include <tuple>
#include <utility>
#include <vector>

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
    const T beta = accumulates ? 1 : 0;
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
    const float beta = accumulates ? 1 : 0;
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

  void enqueue(const Cublas& cublas, cublasHandle_t handle,
               std::array<void*, 3> operands) const {
    const auto at = [&](size_t i) {
      return static_cast<std::byte*>(operands[i]) + starts[i] * size_of(dtype);
    };
    void *left = at(0), *right = at(1), *out = at(2);
    cublas.check(
        is_half(dtype) ? enqueue_halves(cublas, handle, left, right, out)
        : dtype == DType::kFloat32
            ? enqueue<float>(handle, cublas.cublasSgemm,
                             cublas.cublasSgemmStridedBatched, left, right, out)
            : enqueue<double>(handle, cublas.cublasDgemm,
                              cublas.cublasDgemmStridedBatched, left, right,
                              out),
        "gemm");
  }

  DType dtype;
  int batch, m, k, n;
  Matrices a, b, c;
  // For a part of a larger product: the elements that come before it in each
  // operand, and whether it adds to what the result holds.
  std::array<int64_t, 3> starts{};
  bool accumulates = false;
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

// cuBLAS's fast kernels also need the lines of the matrices to end at a
// multiple of 16 bytes, and are six times as fast. So the few elements beyond
// that get a product of their own. Operands of 2^31 elements or more stay
// whole: cuBLAS's kernels for such thin products may index in 32 bits.
std::vector<Product> aligned_parts(const OpSpec& spec) {
  constexpr double kMinMultiplyAdds = 1 << 30;  // To pay for another launch.
  const Product whole = product_of(spec);
  const auto& [a, b, c] = std::tie(whole.a, whole.b, whole.c);
  const int multiple = static_cast<int>(leading_multiple(spec));
  if (1.0 * whole.batch * whole.m * whole.k * whole.n < kMinMultiplyAdds ||
      (a.leading | b.leading | c.leading) % multiple != 0 ||
      std::max({extent(spec.inputs[0].layout), extent(spec.inputs[1].layout),
                extent(spec.output().layout)}) > INT_MAX) {
    return {whole};
  }
  // The ends come first, so that it is the few terms of a sum's end that are
  // rounded on their own.
  const auto ranges = [&](int size, bool runs_along_lines) {
    using Ranges = std::vector<std::pair<int, int>>;  // Starts and sizes.
    const int rest = runs_along_lines ? size % multiple : 0;
    return rest == 0 || rest == size
               ? Ranges{{0, size}}
               : Ranges{{size - rest, rest}, {0, size - rest}};
  };
  std::vector<Product> parts;
  for (const auto& [row, m] : ranges(whole.m, a.transposed)) {
    for (const auto& [column, n] : ranges(whole.n, /*runs_along_lines=*/true)) {
      for (const auto& [term, k] :
           ranges(whole.k, !a.transposed || b.transposed)) {
        Product& part = parts.emplace_back(whole);
        std::tie(part.m, part.k, part.n) = std::tie(m, k, n);
        part.starts = {row * a.row_stride() + term * a.column_stride(),
                       term * b.row_stride() + column * b.column_stride(),
                       row * c.row_stride() + column * c.column_stride()};
        part.accumulates = term + k < whole.k;
      }
    }
  }
  return parts;
}

class Matmul final : public Executable {
 public:
  Matmul(Gpu& gpu, const OpSpec& spec, bool is_conv)
      : gpu_(gpu),
        parts_(std::make_shared<std::vector<Product>>(aligned_parts(spec))),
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
         parts = parts_, workspace = workspace_, tf32,
         addresses = std::array{operands[0], operands[1], operands[2]}] {
          TANDEM_CALL(cublas, cublasSetWorkspace, handle, workspace.data(),
                      workspace.size());
          TANDEM_CALL(cublas, cublasSetMathMode, handle,
                      math_mode(parts->front().dtype, tf32));
          for (const Product& part : *parts) {
            part.enqueue(cublas, handle, addresses);
          }
        }});
  }

 private:
  Gpu& gpu_;
  std::shared_ptr<const std::vector<Product>> parts_;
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

// cuBLAS, as column-major loops that check what its manual demands.
#include "cuda/api/cublas.h"

#include <algorithm>
#include <numeric>
#include <type_traits>
#include <vector>

#include "tensor/ir/half.h"
#include "tests/cuda/emulator/machine.h"

namespace emulator = tandem::internal::cuda::emulator;
using emulator::Queue;
using emulator::require;
using tandem::internal::convert;
using tandem::internal::cuda::address_of;

namespace {

struct Handle {
  emulator::Context* context;
  CUstream stream = nullptr;
  void* workspace = nullptr;
  bool tf32 = false;
  bool warm = false;
};

Handle& handle_of(cublasHandle_t handle) {
  auto& state = *reinterpret_cast<Handle*>(handle);
  require(state.context == &emulator::current_context(),
          "a cuBLAS handle's context must be current");
  return state;
}

// A batch of matrices, each `rows` by `columns` after its operation.
template <class T>
struct Matrices {
  Matrices(const T* device, cublasOperation_t operation, int rows, int columns,
           int leading, int64_t spacing, int batch)
      : device(device), spacing(spacing) {
    const bool plain = operation == CUBLAS_OP_N;
    require(leading >= (plain ? rows : columns),
            "a leading dimension must cover a column");
    row_step = plain ? 1 : leading;
    column_step = plain ? leading : 1;
    extent = at(batch - 1, rows - 1, columns - 1) + 1;
    elements = std::min(extent, int64_t{batch} * rows * columns);
  }

  emulator::Operand as_operand(bool is_written = false) const {
    return {device, elements * int64_t{sizeof(T)}, is_written};
  }

  int64_t at(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * spacing + row * row_step + column * column_step;
  }

  const T* device;
  int64_t spacing, row_step, column_step, extent, elements;
};

template <class T, class Scale>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a,
                    cublasOperation_t op_b, int m, int n, int k,
                    const Scale* alpha, const T* a_data, int lda,
                    int64_t stride_a, const T* b_data, int ldb,
                    int64_t stride_b, const Scale* beta, T* c_data, int ldc,
                    int64_t stride_c, int batch) {
  const auto lock = emulator::lock_machine();
  Handle& state = handle_of(handle);
  Queue& queue = Queue::of(state.stream);
  require(m > 0 && n > 0 && k > 0 && batch > 0, "a product must not be empty");
  require(!queue.captured || (state.workspace != nullptr && state.warm),
          "a captured product needs a workspace and a warm-up");
  state.warm = true;
  const Matrices<T> a(a_data, op_a, m, k, lda, stride_a, batch);
  const Matrices<T> b(b_data, op_b, k, n, ldb, stride_b, batch);
  const Matrices<T> c(c_data, CUBLAS_OP_N, m, n, ldc, stride_c, batch);
  require(batch == 1 || stride_c >= int64_t{ldc} * n,
          "the results of a batch must not overlap");
  // The real one picks its kernels by alignment and by math mode.
  const bool aligned = (address_of(a_data) | address_of(b_data)) % 16 == 0;
  queue.push({std::string(aligned ? "" : "unaligned ") +
                  (state.tf32 ? "TF32 gemm" : "gemm"),
              [=, alpha = *alpha, beta = *beta, context = state.context,
               tf32 = state.tf32 && std::is_same_v<T, float>] {
                const T* left = context->resolve<T>(a.device, a.extent);
                const T* right = context->resolve<T>(b.device, b.extent);
                T* out = context->resolve<T>(c.device, c.extent);
                const auto read = [&](T value) -> double {
                  const auto wide = static_cast<Scale>(value);
                  return tf32 ? emulator::to_tf32(wide) : wide;
                };
                // The rows of `a` and the columns of `b`, each dense.
                std::vector<double> rows(int64_t{m} * k), column(k);
                for (int matrix = 0; matrix < batch; ++matrix) {
                  for (int64_t at = 0; at < std::ssize(rows); ++at) {
                    rows[at] = read(left[a.at(matrix, at / k, at % k)]);
                  }
                  for (int j = 0; j < n; ++j) {
                    for (int p = 0; p < k; ++p) {
                      column[p] = read(right[b.at(matrix, p, j)]);
                    }
                    for (int64_t i = 0; i < m; ++i) {
                      const double sum = std::transform_reduce(
                          column.begin(), column.end(), &rows[i * k], 0.0);
                      T& result = out[c.at(matrix, i, j)];
                      result = convert<T>(
                          alpha * sum + (beta == 0 ? 0 : beta * read(result)));
                    }
                  }
                }
              },
              {a.as_operand(),
               b.as_operand(),
               c.as_operand(/*is_written=*/true),
               {c_data, *beta == 0 ? 0 : c.as_operand().bytes},
               {state.workspace, 0, /*is_written=*/true}},
              /*is_misaligned_matmul=*/1.0 * batch * m * n * k > 1e9 &&
                  (lda | ldb | ldc | m | (op_a == CUBLAS_OP_N ? 0 : k) |
                   (op_b == CUBLAS_OP_N ? k : n)) %
                          8 !=
                      0});
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  emulator::require_no_capture();
  *handle = reinterpret_cast<cublasHandle_t>(
      new Handle{&emulator::current_context()});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
  *version = 0;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusName(cublasStatus_t /*status*/) {
  return "a cuBLAS error";
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle_of(handle).stream = stream;
  handle_of(handle).workspace = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace,
                                  size_t bytes) {
  const auto lock = emulator::lock_machine();
  handle_of(handle).context->resolve(workspace, bytes, 256);
  handle_of(handle).workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle_of(handle).tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses, google-runtime-int)
#define TANDEM_GEMMS(T, one, batched)                                          \
  cublasStatus_t one(cublasHandle_t handle, cublasOperation_t op_a,            \
                     cublasOperation_t op_b, int m, int n, int k,              \
                     const T* alpha, const T* a, int lda, const T* b, int ldb, \
                     const T* beta, T* c, int ldc) {                           \
    return gemm(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0,      \
                beta, c, ldc, 0, 1);                                           \
  }                                                                            \
  cublasStatus_t batched(                                                      \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,   \
      int m, int n, int k, const T* alpha, const T* a, int lda,                \
      long long stride_a, const T* b, int ldb, long long stride_b,             \
      const T* beta, T* c, int ldc, long long stride_c, int batch) {           \
    return gemm(handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb,  \
                stride_b, beta, c, ldc, stride_c, batch);                      \
  }
TANDEM_GEMMS(float, cublasSgemm, cublasSgemmStridedBatched)
TANDEM_GEMMS(double, cublasDgemm, cublasDgemmStridedBatched)
// NOLINTEND(bugprone-macro-parentheses, google-runtime-int)

// NOLINTBEGIN(google-runtime-int)
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
    int m, int n, int k, const void* alpha, const void* a, cudaDataType a_type,
    int lda, long long stride_a, const void* b, cudaDataType b_type, int ldb,
    long long stride_b, const void* beta, void* c, cudaDataType c_type, int ldc,
    long long stride_c, int batch, cublasComputeType_t compute_type,
    cublasGemmAlgo_t /*algorithm*/) {
  require((a_type == CUDA_R_16F || a_type == CUDA_R_16BF) && b_type == a_type &&
              c_type == a_type && compute_type == CUBLAS_COMPUTE_32F,
          "the emulator must know a combination of types");
  const auto run = [&]<class T>(T) {
    return gemm(handle, op_a, op_b, m, n, k, static_cast<const float*>(alpha),
                static_cast<const T*>(a), lda, stride_a,
                static_cast<const T*>(b), ldb, stride_b,
                static_cast<const float*>(beta), static_cast<T*>(c), ldc,
                stride_c, batch);
  };
  return a_type == CUDA_R_16F ? run(tandem::internal::Float16{})
                              : run(tandem::internal::BFloat16{});
}
// NOLINTEND(google-runtime-int)

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a,
                            cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta,
                            void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a,
                                    a_type, lda, 0, b, b_type, ldb, 0, beta, c,
                                    c_type, ldc, 0, 1, compute_type, algorithm);
}

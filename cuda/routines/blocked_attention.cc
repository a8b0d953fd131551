// Attention and its gradient in float32 or float64, one block of queries at a
// time, so that memory is linear in the length. cuBLAS makes a block's scores
// for all heads, and a kernel takes their softmax. With P for those weights, G
// for the result's gradient and D for the scores',
//
//   O = P V      dV += P^T G      dK += D^T Q      dQ = D K
//
// A block has whole rows of scores, so the backward pass needs neither the
// forward pass's result nor its statistics.
#include <algorithm>
#include <climits>
#include <optional>

#include "absl/strings/substitute.h"
#include "cuda/api/cublas.h"
#include "cuda/control.h"
#include "cuda/device/sources.h"
#include "cuda/executables.h"
#include "cuda/routines/attention_spec.h"
#include "cuda/routines/relayout.h"
#include "cuda/routines/row_kernel.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kAttentionSoftmaxSource =
#include "cuda/device/attention_softmax.inc"
    ;

// Enough queries for cuBLAS to fill its tiles.
constexpr int64_t kMinBlockQueries = 256;

// With few keys, a block grows until its scores are as many as the elements of
// the query.
int64_t block_queries(const AttentionSpec& spec) {
  return std::min(
      spec.queries,
      std::max(kMinBlockQueries, spec.queries * spec.features / spec.keys));
}

// A batch of row-major matrices, or of their transposes.
struct MatrixBatch {
  MatrixBatch transposed() const {
    return {data, columns, rows, leading, spacing, !is_transposed};
  }

  void* data;
  int64_t rows, columns;
  int64_t leading, spacing;  // From one row in memory, or matrix, to the next.
  bool is_transposed = false;
};

// c = a b, or c += a b. cuBLAS is column-major, so it computes c' = b' a'.
struct BatchedProduct {
  template <class T, class Gemm>
  cublasStatus_t enqueue(cublasHandle_t handle, Gemm gemm) const {
    const auto operation = [](const MatrixBatch& x) {
      return x.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const T alpha = 1;
    const T beta = accumulates ? 1 : 0;
    return gemm(handle, operation(b), operation(a), c.columns, c.rows,
                a.columns, &alpha, static_cast<const T*>(b.data), b.leading,
                b.spacing, static_cast<const T*>(a.data), a.leading, a.spacing,
                &beta, static_cast<T*>(c.data), c.leading, c.spacing, count);
  }

  void submit(Gpu& gpu, DType dtype, std::span<std::byte> workspace) const {
    const bool tf32 = tandem::cuda::settings().matmul_allow_tf32;
    Key details{count, accumulates, tf32, size_of(dtype)};
    for (const MatrixBatch& x : {a, b, c}) {
      details.insert(details.end(), {x.rows, x.columns, x.leading, x.spacing,
                                     x.is_transposed});
    }
    gpu.stream.submit(LibraryLaunch{
        LibraryLaunch::Kind::kMatmul,
        std::move(details),
        {{a.data}, {b.data}, written(c.data), written(workspace.data())},
        [=, *this, &cublas = gpu.libraries.cublas,
         handle = gpu.cublas_handle()] {
          TANDEM_CALL(cublas, cublasSetWorkspace, handle, workspace.data(),
                      workspace.size());
          TANDEM_CALL(cublas, cublasSetMathMode, handle,
                      tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
          cublas.check(
              dtype == DType::kFloat32
                  ? enqueue<float>(handle, cublas.cublasSgemmStridedBatched)
                  : enqueue<double>(handle, cublas.cublasDgemmStridedBatched),
              "gemm");
        }});
  }

  MatrixBatch a, b, c;
  int64_t count;
  bool accumulates;
};

// An operand [B, heads, rows, columns] as a batch of B K matrices, one for each
// head of the keys. Where a group of G heads shares one, their rows interleave,
// so that a block of queries is still one run of rows: [B, K, rows, G,
// columns].
class HeadMatrices {
 public:
  // For an input, which it reads in place if cuBLAS can.
  static HeadMatrices of_input(Gpu& gpu, const AttentionSpec& spec,
                               const Layout& layout) {
    const Layout given = in_groups(layout, spec.key_heads);
    const std::optional<Layout> flat = as_matrices(given);
    const bool fits = flat && !repeats_elements(*flat) &&
                      (flat->shape[2] == 1 || flat->strides[2] == 1) &&
                      flat->strides[1] >= flat->shape[2] &&
                      flat->strides[1] <= INT_MAX;
    const Layout used = fits ? given : row_major(given.shape);
    return {spec.dtype,
            {gpu, spec.dtype, given, used},
            fits ? *flat : packed_matrices(given)};
  }

  static HeadMatrices of_output(Gpu& gpu, const AttentionSpec& spec,
                                const Shape& shape) {
    const Layout wanted = in_groups(with_heads_inside(shape), spec.key_heads);
    return {spec.dtype,
            {gpu, spec.dtype, row_major(wanted.shape), wanted},
            packed_matrices(wanted)};
  }

  void* stage(void* input, Scratch& scratch) const {
    return relayout_.stage(input, scratch);
  }

  // An output is computed in scratch memory, and then stored.
  int64_t bytes() const { return numel(layout_.shape) * size_of(dtype_); }
  void* take(Scratch& scratch) const {
    return scratch.take(numel(layout_.shape), dtype_);
  }
  void store(void* computed, void* output) const {
    relayout_.copy(computed, output);
  }

  MatrixBatch rows(void* data, int64_t first, int64_t count) const {
    return {static_cast<std::byte*>(data) +
                first * layout_.strides[1] * size_of(dtype_),
            count, layout_.shape[2], layout_.strides[1], layout_.strides[0]};
  }

 private:
  HeadMatrices(DType dtype, Relayout relayout, const Layout& layout)
      : dtype_(dtype), relayout_(std::move(relayout)), layout_(layout) {}

  static Layout in_groups(const Layout& layout, int64_t key_heads) {
    const auto& [shape, strides] = layout;
    const int64_t group = shape[1] / key_heads;
    return {
        {shape[0], key_heads, shape[2], group, shape[3]},
        {strides[0], strides[1] * group, strides[2], strides[1], strides[3]}};
  }
  static Layout packed_matrices(const Layout& grouped) {
    const Shape& shape = grouped.shape;
    return row_major({shape[0] * shape[1], shape[2] * shape[3], shape[4]});
  }
  static std::optional<Layout> as_matrices(const Layout& grouped) {
    return reshape(grouped, packed_matrices(grouped).shape);
  }

  DType dtype_;
  Relayout relayout_;
  Layout layout_;  // [B K, rows G, columns]
};

// Some queries, and the keys that any of them can see.
struct QueryBlock {
  int64_t first_query, queries;
  int64_t first_row, rows;  // Of each matrix of HeadMatrices.
  int64_t keys;
};

// What the two directions share.
class BlockedExecutable : public Executable {
 protected:
  BlockedExecutable(Gpu& gpu, const OpSpec& op, const char* row_function)
      : gpu_(gpu),
        spec_(op),
        query_(HeadMatrices::of_input(gpu, spec_, spec_.query)),
        key_(HeadMatrices::of_input(gpu, spec_, spec_.key)),
        value_(HeadMatrices::of_input(gpu, spec_, spec_.value)),
        row_kernel_(
            gpu, kAttentionSoftmaxSource, row_function,
            absl::Substitute(
                "Arguments<$0, $1>", type_name(spec_.dtype),
                type_name(spec_.mask ? spec_.mask->dtype : DType::kBool))),
        workspace_(gpu.next_cublas_workspace()) {}

  void for_each_block(absl::FunctionRef<void(const QueryBlock&)> work) const {
    const int64_t step = block_queries(spec_);
    for (int64_t first = 0; first < spec_.queries; first += step) {
      const int64_t count = std::min(step, spec_.queries - first);
      work({first, count, first * group(), count * group(),
            spec_.is_causal() ? std::min(spec_.keys, first + count)
                              : spec_.keys});
    }
  }

  // Memory for a number for each query of a block and each key.
  void* take_scores(Scratch& scratch) const {
    return scratch.take(
        spec_.batch * spec_.heads * block_queries(spec_) * spec_.keys,
        spec_.dtype);
  }
  static MatrixBatch scores_of(void* data, const QueryBlock& block) {
    return {data, block.rows, block.keys, block.keys, block.rows * block.keys};
  }

  void multiply(const MatrixBatch& a, const MatrixBatch& b,
                const MatrixBatch& c, bool accumulates = false) const {
    BatchedProduct{a, b, c, spec_.batch * spec_.key_heads, accumulates}.submit(
        gpu_, spec_.dtype, workspace_);
  }

  // The arguments are the fields of `Arguments` in attention_softmax.h.
  void run_row_kernel(std::span<void* const> operands, const QueryBlock& block,
                      void* scores, void* slopes, void* statistics) const {
    const auto rng = [&](size_t i) {
      return spec_.has_dropout() ? operands[spec_.rng_position() + i] : nullptr;
    };
    const auto real = [&](double x) { return real_word(x, spec_.dtype); };
    void* mask = spec_.mask ? operands[3] : nullptr;
    const Shape steps =
        spec_.mask ? spec_.mask->layout.strides : Shape{0, 0, 0, 0};
    const AttentionAttributes& attributes = spec_.attributes;
    row_kernel_.submit({word_of(scores),
                        word_of(slopes),
                        word_of(statistics),
                        word_of(rng(0)),
                        word_of(rng(1)),
                        word_of(mask),
                        steps[0],
                        steps[1],
                        steps[2],
                        steps[3],
                        real(attributes.scale),
                        real(attributes.dropout),
                        real(attributes.boost()),
                        attributes.causal,
                        spec_.heads,
                        group(),
                        spec_.queries,
                        spec_.keys,
                        block.first_query,
                        block.queries,
                        block.keys},
                       spec_.batch * spec_.heads * block.queries,
                       {written(scores),
                        written(slopes),
                        written(statistics),
                        {rng(0)},
                        {rng(1)},
                        {mask}});
  }

  Gpu& gpu_;
  const AttentionSpec spec_;
  const HeadMatrices query_, key_, value_;

 private:
  int64_t group() const { return spec_.heads / spec_.key_heads; }

  RowKernel row_kernel_;
  std::span<std::byte> workspace_;
};

class BlockedAttention final : public BlockedExecutable {
 public:
  BlockedAttention(Gpu& gpu, const OpSpec& op)
      : BlockedExecutable(gpu, op, "weigh_keys"),
        result_(HeadMatrices::of_output(gpu, spec_, spec_.result_shape())) {}

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const std::span<void* const> outputs = operands.last(2);
    Scratch scratch(gpu_);
    void* query = query_.stage(operands[0], scratch);
    void* key = key_.stage(operands[1], scratch);
    void* value = value_.stage(operands[2], scratch);
    void* scores = take_scores(scratch);
    void* result = result_.take(scratch);
    for_each_block([&](const QueryBlock& block) {
      const MatrixBatch weights = scores_of(scores, block);
      multiply(query_.rows(query, block.first_row, block.rows),
               key_.rows(key, 0, block.keys).transposed(), weights);
      run_row_kernel(operands, block, scores, nullptr, outputs[1]);
      multiply(weights, value_.rows(value, 0, block.keys),
               result_.rows(result, block.first_row, block.rows));
    });
    result_.store(result, outputs[0]);
  }

 private:
  HeadMatrices result_;
};

class BlockedAttentionGrad final : public BlockedExecutable {
 public:
  BlockedAttentionGrad(Gpu& gpu, const OpSpec& op)
      : BlockedExecutable(gpu, op, "differentiate_weights"),
        gradient_(HeadMatrices::of_input(
            gpu, spec_, op.inputs[spec_.input_count()].layout)),
        query_grad_(HeadMatrices::of_output(gpu, spec_, spec_.query.shape)),
        key_grad_(HeadMatrices::of_output(gpu, spec_, spec_.key.shape)),
        value_grad_(HeadMatrices::of_output(gpu, spec_, spec_.value.shape)) {}

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    Scratch scratch(gpu_);
    void* query = query_.stage(operands[0], scratch);
    void* key = key_.stage(operands[1], scratch);
    void* value = value_.stage(operands[2], scratch);
    void* gradient = gradient_.stage(operands[spec_.input_count()], scratch);
    void* scores = take_scores(scratch);
    void* slopes = take_scores(scratch);
    void* query_grad = query_grad_.take(scratch);
    void* key_grad = key_grad_.take(scratch);
    void* value_grad = value_grad_.take(scratch);
    gpu_.memory.fill(key_grad, 0, key_grad_.bytes());
    gpu_.memory.fill(value_grad, 0, value_grad_.bytes());
    for_each_block([&](const QueryBlock& block) {
      const MatrixBatch q = query_.rows(query, block.first_row, block.rows);
      const MatrixBatch k = key_.rows(key, 0, block.keys);
      const MatrixBatch g =
          gradient_.rows(gradient, block.first_row, block.rows);
      const MatrixBatch p = scores_of(scores, block);
      const MatrixBatch d = scores_of(slopes, block);
      multiply(q, k.transposed(), p);
      multiply(g, value_.rows(value, 0, block.keys).transposed(), d);
      run_row_kernel(operands, block, scores, slopes, nullptr);
      multiply(p.transposed(), g, value_grad_.rows(value_grad, 0, block.keys),
               /*accumulates=*/true);
      multiply(d.transposed(), q, key_grad_.rows(key_grad, 0, block.keys),
               /*accumulates=*/true);
      multiply(d, k, query_grad_.rows(query_grad, block.first_row, block.rows));
    });
    const std::span<void* const> outputs = operands.last(3);
    query_grad_.store(query_grad, outputs[0]);
    key_grad_.store(key_grad, outputs[1]);
    value_grad_.store(value_grad, outputs[2]);
  }

 private:
  HeadMatrices gradient_, query_grad_, key_grad_, value_grad_;
};

}  // namespace

std::unique_ptr<Executable> prepare_blocked_attention(Gpu& gpu,
                                                      const OpSpec& op) {
  // cuBLAS and the kernels count in int, and step a little past the end.
  constexpr int64_t kMaxSize = INT_MAX / 2;
  const AttentionSpec spec(op);
  if (is_half(spec.dtype) ||
      std::max({spec.batch * spec.heads * spec.queries, spec.keys,
                spec.features, spec.value_features}) > kMaxSize) {
    return nullptr;
  }
  if (spec.is_gradient) {
    return std::make_unique<BlockedAttentionGrad>(gpu, op);
  }
  return std::make_unique<BlockedAttention>(gpu, op);
}

}  // namespace tandem::internal::cuda

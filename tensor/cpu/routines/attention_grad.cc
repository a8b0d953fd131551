// kAttentionGrad. Recomputes each tile of weights P from the scores and the
// forward pass's softmax statistics. With G for the gradient of the result O,
// the gradient of Q K^T is D = P * (G V^T - sum(G * O)) * scale, and
//
//   dQ = D K      dK = D^T Q      dV = P^T G
#include <algorithm>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"
#include "tensor/cpu/routines/attention_scores.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

// The operands that follow kAttention's inputs.
enum Operand {
  kGradient,
  kResult,
  kStatistics,
  kQueryGrad,
  kKeyGrad,
  kValueGrad,
  kCount
};

// What one slice adds to the gradient of a head's keys, or of its values.
class KeySums {
 public:
  KeySums(int64_t keys, int64_t features, ScratchCutter& scratch)
      : keys_(keys),
        features_(features),
        stride_(whole_vectors(features)),
        sums_(scratch.floats(keys * stride_)) {}

  float* data() const { return sums_; }
  void clear() { std::fill_n(sums_, keys_ * stride_, 0.0F); }

  // Stores the total of `slices` such sums, which are `spacing` bytes apart.
  void store(int64_t slices, int64_t spacing, const HeadMatrix& to) const {
    store_rows({reinterpret_cast<const std::byte*>(sums_), keys_, features_,
                stride_ * kFloat, slices, spacing},
               to);
  }

 private:
  int64_t keys_, features_, stride_;
  float* sums_;
};

struct SliceSums {
  SliceSums(const AttentionProblem& p, ScratchCutter& scratch)
      : keys(p.keys, p.features, scratch),
        values(p.keys, p.value_features, scratch) {}

  KeySums keys, values;
};

// Computes the gradients of blocks of queries on one thread.
class GradientWorker {
 public:
  GradientWorker(const AttentionProblem& problem, const Layout& gradient,
                 std::span<void* const> operands, ScratchCutter& scratch)
      : problem_(problem),
        gradient_layout_(gradient),
        operands_(operands.last(kCount)),
        scorer_(problem, operands, scratch),
        gradient_{
            scratch.floats(kQueryBlock * whole_vectors(problem.value_features)),
            whole_vectors(problem.value_features)},
        query_grad_(problem.features, scratch),
        slopes_(scratch.floats(kTileKeys * kQueryBlock)) {}

  void run(int64_t head, int64_t block, SliceSums& sums) {
    const AttentionProblem& p = problem_;
    scorer_.start_head(head);
    scorer_.start_block(block);
    load_gradient(head);
    scorer_.for_each_tile([&](const Tile& tile) { add(tile, sums); });
    const Rows rows = query_grad_.transposed(scorer_.queries());
    store_rows({reinterpret_cast<const std::byte*>(rows.data),
                scorer_.queries(), p.features, rows.stride * kFloat},
               p.result_head(operands_[kQueryGrad], p.dtype, p.queries,
                             p.features, head)
                   .from_row(scorer_.first_query()));
  }

 private:
  void load_gradient(int64_t head) {
    const AttentionProblem& p = problem_;
    const int64_t first = scorer_.first_query();
    const int64_t queries = scorer_.queries();
    pack_panel(
        p.head_of(operands_[kGradient], DType::kFloat32, gradient_layout_, head)
            .from_row(first)
            .floats(),
        queries, p.value_features, gradient_.data, gradient_.stride);
    scorer_.values().set_queries({reinterpret_cast<std::byte*>(gradient_.data),
                                  DType::kFloat32, gradient_.stride, 1},
                                 queries);
    std::ranges::fill(peaks_, 0);
    std::ranges::fill(shares_, 0);
    std::ranges::fill(offsets_, 0);
    dot_rows(gradient_, p.result_rows(operands_[kResult], head, first), queries,
             p.value_features, offsets_);
    const float* peaks = static_cast<const float*>(operands_[kStatistics]) +
                         2 * head * p.queries + first;
    const float* shares = peaks + p.queries;
    for (int64_t i = 0; i < queries; ++i) {
      peaks_[i] = peaks[i];
      shares_[i] = shares[i] * p.boost;
      offsets_[i] *= 1 - static_cast<float>(p.attributes.dropout);
    }
  }

  void add(const Tile& tile, SliceSums& sums) {
    const AttentionProblem& p = problem_;
    float* weights = scorer_.scores();
    float* slopes = slopes_;
    const float* kept = scorer_.kept();
    scorer_.values().compare(tile, slopes);
    if (kept != nullptr) {
      keep_only(tile, kept, slopes);
    }
    differentiate_softmax(
        tile,
        {peaks_, shares_, offsets_, static_cast<float>(p.attributes.scale)},
        weights, slopes);
    if (kept != nullptr) {
      keep_only(tile, kept, weights);
    }
    scorer_.values().sum_queries(tile, weights, sums.values.data());
    scorer_.keys().sum_queries(tile, slopes, sums.keys.data());
    scorer_.keys().sum_keys(tile, slopes, query_grad_.columns());
  }

  const AttentionProblem& problem_;
  const Layout& gradient_layout_;
  std::span<void* const> operands_;
  Scorer scorer_;
  Rows gradient_;
  QuerySums query_grad_;
  float* slopes_;
  alignas(kCacheLine) float peaks_[kQueryBlock];
  alignas(kCacheLine) float shares_[kQueryBlock];   // With dropout's boost.
  alignas(kCacheLine) float offsets_[kQueryBlock];  // Without it.
};

class AttentionGrad final : public Executable {
 public:
  explicit AttentionGrad(const OpSpec& spec)
      : problem_(spec.inputs, spec.attributes.as<AttentionAttributes>()),
        gradient_(std::span(spec.inputs).last(3)[kGradient].layout) {}

  void run(std::span<void* const> operands) const override {
    const AttentionProblem& p = problem_;
    const AttentionSplit split = p.split();
    const int64_t slices = split.slices;
    // An unsliced head's sums are stored at once. A sliced head's are kept
    // until all slices finish, and then added in order.
    const Scratches<SliceSums> all_sums(slices == 1 ? split.parts : split.items,
                                        p);
    const Scratches<GradientWorker> workers(split.parts, p, gradient_,
                                            operands);
    const auto store = [&](const SliceSums& first, int64_t head) {
      const auto own = operands.last(kCount);
      first.keys.store(
          slices, all_sums.spacing(),
          p.result_head(own[kKeyGrad], p.dtype, p.keys, p.features, head));
      first.values.store(slices, all_sums.spacing(),
                         p.result_head(own[kValueGrad], p.dtype, p.keys,
                                       p.value_features, head));
    };
    const auto run_items = [&](int part, int64_t begin, int64_t end) {
      GradientWorker worker = workers.make(part, p, gradient_, operands);
      for (int64_t item = begin; item < end; ++item) {
        SliceSums sums = all_sums.make(slices == 1 ? part : item, p);
        sums.keys.clear();
        sums.values.clear();
        for (int64_t block = item % slices; block < p.blocks; block += slices) {
          worker.run(item / slices, block, sums);
        }
        if (slices == 1) {
          store(sums, item);
        }
      }
    };
    const auto add_slices = [&](int, int64_t begin, int64_t end) {
      for (int64_t head = begin; head < end; ++head) {
        store(all_sums.make(head * slices, p), head);
      }
    };
    for_each_part(split.parts, split.items, run_items);
    if (slices > 1) {
      for_each_part(split.parts, p.batch * p.heads, add_slices);
    }
  }

 private:
  AttentionProblem problem_;
  Layout gradient_;
};

bool is_row_major(const OperandType& operand) {
  return equivalent(operand.layout, row_major(operand.layout.shape));
}

}  // namespace

std::unique_ptr<Executable> prepare_attention_grad(const OpSpec& spec) {
  const auto own = std::span(spec.inputs).last(3);
  return AttentionProblem::is_supported(
             spec.inputs, spec.attributes.as<AttentionAttributes>()) &&
                 is_row_major(own[kResult]) && is_row_major(own[kStatistics])
             ? std::make_unique<AttentionGrad>(spec)
             : nullptr;
}

}  // namespace tandem::internal::cpu

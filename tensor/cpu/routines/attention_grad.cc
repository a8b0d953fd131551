// kAttentionGrad. Recomputes each tile of weights P from the scores and the
// forward pass's softmax statistics. With G for the gradient of the result O,
// the scores' gradient is D = P * (G V^T - sum(G * O)), and
//
//   dQ = D K scale      dK = D^T Q scale      dV = P^T G
#include <algorithm>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"
#include "tensor/cpu/routines/attention_scores.h"

namespace tandem::internal::cpu {
namespace {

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

  void clear() { std::fill_n(sums_, keys_ * stride_, 0.0F); }

  // Adds the tile's `weights` times `rows`, which has one row per query.
  void add(const Scorer& scorer, const Tile& tile, const float* weights,
           Rows rows) {
    scorer.multiplier().multiply_wide(
        {.rows = tile.keys,
         .columns = stride_,
         .depth = scorer.queries() - tile.begin,
         .a = {weights + tile.begin, kQueryBlock, 1},
         .panel = rows.data + tile.begin * rows.stride,
         .c = sums_ + tile.first_key * stride_,
         .c_stride = stride_,
         .accumulate = true,
         .panel_stride = rows.stride});
  }

  void store(Rows to, float factor, bool accumulate) const {
    float factors[kTileKeys];
    std::ranges::fill(factors, factor);
    for (int64_t key = 0; key < keys_; key += kTileKeys) {
      const Rows from{sums_ + key * stride_, stride_};
      scale_rows(
          from, factors, std::min(kTileKeys, keys_ - key), features_,
          accumulate ? from : Rows{to.data + key * to.stride, to.stride});
    }
    for (int64_t key = 0; accumulate && key < keys_; ++key) {
#pragma omp simd
      for (int64_t i = 0; i < features_; ++i) {
        to.data[key * to.stride + i] += sums_[key * stride_ + i];
      }
    }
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
        gradient_(problem.value_features, scratch),
        query_grad_(problem.features, scratch),
        slopes_(scratch.floats(kTileKeys * kQueryBlock)) {}

  void run(int64_t head, int64_t block, SliceSums& sums) {
    const AttentionProblem& p = problem_;
    scorer_.start_head(head);
    scorer_.start_block(block);
    load_gradient(head);
    scorer_.for_each_tile([&](const Tile& tile) { add(tile, sums); });
    query_grad_.store_columns(
        scorer_.scales(), scorer_.queries(),
        p.rows_of(operands_[kQueryGrad], p.queries, p.features, head,
                  scorer_.first_query()));
  }

 private:
  void load_gradient(int64_t head) {
    const AttentionProblem& p = problem_;
    const int64_t first = scorer_.first_query();
    const int64_t queries = scorer_.queries();
    gradient_.load(
        p.head_of(operands_[kGradient], gradient_layout_, head).from(first, 0),
        queries);
    std::ranges::fill(peaks_, 0);
    std::ranges::fill(shares_, 0);
    std::ranges::fill(offsets_, 0);
    dot_rows(
        gradient_.rows(),
        p.rows_of(operands_[kResult], p.queries, p.value_features, head, first),
        queries, p.value_features, offsets_);
    const float* peaks = static_cast<const float*>(operands_[kStatistics]) +
                         2 * head * p.queries + first;
    const float* shares = peaks + p.queries;
    for (int64_t i = 0; i < queries; ++i) {
      peaks_[i] = peaks[i];
      shares_[i] = shares[i] * p.boost;
      offsets_[i] *= 1 - static_cast<float>(p.attributes.dropout);
    }
    gradient_.transpose(queries);
  }

  void add(const Tile& tile, SliceSums& sums) {
    const AttentionProblem& p = problem_;
    float* weights = scorer_.scores();
    float* slopes = slopes_;
    const float* kept = scorer_.kept();
    scorer_.multiplier().multiply_columns(tile, scorer_.values(tile), tile.keys,
                                          p.value_features, gradient_.columns(),
                                          slopes, /*accumulate=*/false);
    if (kept != nullptr) {
      keep_only(tile, kept, slopes);
    }
    differentiate_softmax(tile, {peaks_, shares_, offsets_}, weights, slopes);
    if (kept != nullptr) {
      keep_only(tile, kept, weights);
    }
    sums.values.add(scorer_, tile, weights, gradient_.rows());
    sums.keys.add(scorer_, tile, slopes, scorer_.query_rows());
    scorer_.multiplier().multiply_columns(tile, scorer_.keys(tile).transposed(),
                                          p.features, tile.keys, slopes,
                                          query_grad_.columns(),
                                          /*accumulate=*/tile.first_key > 0);
  }

  const AttentionProblem& problem_;
  const Layout& gradient_layout_;
  std::span<void* const> operands_;
  Scorer scorer_;
  QueryPanels gradient_, query_grad_;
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
          store(sums, item, /*accumulate=*/false, operands);
        }
      }
    };
    const auto add_slices = [&](int, int64_t begin, int64_t end) {
      for (int64_t item = begin * slices; item < end * slices; ++item) {
        store(all_sums.make(item, p), item / slices, item % slices > 0,
              operands);
      }
    };
    for_each_part(split.parts, split.items, run_items);
    if (slices > 1) {
      for_each_part(split.parts, p.batch * p.heads, add_slices);
    }
  }

 private:
  void store(const SliceSums& sums, int64_t head, bool accumulate,
             std::span<void* const> operands) const {
    const AttentionProblem& p = problem_;
    const auto own = operands.last(kCount);
    sums.keys.store(p.rows_of(own[kKeyGrad], p.keys, p.features, head, 0),
                    p.rounds ? static_cast<float>(p.attributes.scale) : 1,
                    accumulate);
    sums.values.store(
        p.rows_of(own[kValueGrad], p.keys, p.value_features, head, 0),
        /*factor=*/1, accumulate);
  }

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

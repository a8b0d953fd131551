// kAttention. Each block of queries meets the keys tile by tile, and keeps a
// running softmax and a running sum of the weighted values.
#include <algorithm>
#include <limits>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"
#include "tensor/cpu/routines/attention_scores.h"

namespace tandem::internal::cpu {
namespace {

// Computes blocks of queries on one thread.
class Worker {
 public:
  Worker(const AttentionProblem& problem, std::span<void* const> operands,
         ScratchCutter& scratch)
      : problem_(problem),
        outputs_(operands.last(2)),
        scorer_(problem, operands, scratch),
        sums_(problem.value_features, scratch) {}

  void run(int64_t head, int64_t block) {
    const AttentionProblem& p = problem_;
    scorer_.start_head(head);
    scorer_.start_block(block);
    // A finite initial peak keeps exp(-inf - peak) at 0 if every key is masked.
    std::ranges::fill(peaks_, std::numeric_limits<float>::lowest());
    std::ranges::fill(totals_, 0);
    scorer_.for_each_tile([&](const Tile& tile) { add(tile); });

    const int64_t first = scorer_.first_query();
    float* peaks = static_cast<float*>(outputs_[1]) + 2 * head * p.queries;
    float* inverse_sums = peaks + p.queries;
    float factors[kQueryBlock];
    for (int64_t i = 0; i < scorer_.queries(); ++i) {
      peaks[first + i] = peaks_[i];
      inverse_sums[first + i] = totals_[i] == 0 ? 0 : 1 / totals_[i];
      factors[i] = inverse_sums[first + i] * p.boost;
    }
    scale_rows(sums_.transposed(scorer_.queries()), factors, scorer_.queries(),
               p.value_features, p.result_rows(outputs_[0], head, first));
  }

 private:
  void add(const Tile& tile) {
    const int64_t features = problem_.value_features;
    const bool continues = tile.first_key > 0;
    float* weights = scorer_.scores();
    extend_softmax(tile,
                   {peaks_, totals_, sums_.columns(), continues ? features : 0},
                   weights);
    if (const float* kept = scorer_.kept()) {
      keep_only(tile, kept, weights);
    }
    scorer_.values().sum_keys(tile, weights, sums_.columns());
  }

  const AttentionProblem& problem_;
  std::span<void* const> outputs_;
  Scorer scorer_;
  QuerySums sums_;
  alignas(kCacheLine) float peaks_[kQueryBlock];
  alignas(kCacheLine) float totals_[kQueryBlock];
};

class Attention final : public Executable {
 public:
  explicit Attention(const OpSpec& spec)
      : problem_(spec.inputs, spec.attributes.as<AttentionAttributes>()) {}

  void run(std::span<void* const> operands) const override {
    const AttentionSplit split = problem_.split();
    const Scratches<Worker> workers(split.parts, problem_, operands);
    for_each_part(split.parts, split.items,
                  [&](int part, int64_t begin, int64_t end) {
                    Worker worker = workers.make(part, problem_, operands);
                    for (int64_t item = begin; item < end; ++item) {
                      for (int64_t block = item % split.slices;
                           block < problem_.blocks; block += split.slices) {
                        worker.run(item / split.slices, block);
                      }
                    }
                  });
  }

 private:
  AttentionProblem problem_;
};

}  // namespace

std::unique_ptr<Executable> prepare_attention(const OpSpec& spec) {
  return AttentionProblem::is_supported(
             spec.inputs, spec.attributes.as<AttentionAttributes>())
             ? std::make_unique<Attention>(spec)
             : nullptr;
}

}  // namespace tandem::internal::cpu

// Runs any routine whose `RowCut` is by images, one image at a time.
#include <omp.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "tensor/cpu/kernel/simd.h"
#include "tensor/cpu/row_source.h"

namespace tandem::internal::cpu {
namespace {

OpSpec of_one_image(OpSpec spec, const RowCut& cut) {
  for (int i = 0; i < 3; ++i) {
    if (Layout& layout = (i < 2 ? spec.inputs[i] : spec.outputs[0]).layout;
        cut.steps[i] != 0) {
      Shape shape = layout.shape;
      shape[0] = 1;
      layout = channels_last(shape);
    }
  }
  return spec;
}

// If the cut sums, scratch holds the total in doubles, then one image's result.
class ImageRows final : public RowSource {
 public:
  ImageRows(const OpSpec& routine, const RowCut& cut, Backend& backend)
      : cut_(cut),
        total_size_(cut.sums() ? numel(routine.output().layout.shape) : 0),
        image_(backend.prepare(of_one_image(routine, cut))) {}

  Needs needs() const override {
    return {cut_.rows * std::reduce(cut_.steps.begin(), cut_.steps.end()),
            total_size_ * int64_t{sizeof(double) + sizeof(float)}, 1};
  }

  void start(const void* /*weights*/, void* scratch) const override {
    std::fill_n(static_cast<double*>(scratch), total_size_, 0.0);
  }

  void run(Operands operands, void* scratch, int64_t /*first*/,
           int64_t count) const override {
    const absl::Cleanup restore = [threads = omp_get_max_threads()] {
      omp_set_num_threads(threads);
    };
    omp_set_num_threads(1);
    auto* total = static_cast<double*>(scratch);
    auto* term = reinterpret_cast<float*>(total + total_size_);
    for (int64_t image = 0; image < count; ++image) {
      const auto at = [&](int i) -> void* {
        return static_cast<float*>(operands[i]) + image * cut_.steps[i];
      };
      image_->run(std::array{at(0), at(1), cut_.sums() ? term : at(2)});
      simd_sum_columns(term, 1, total_size_, total);
    }
  }

 private:
  RowCut cut_;
  int64_t total_size_;
  std::unique_ptr<Executable> image_;
};

}  // namespace

std::unique_ptr<RowSource> prepare_image_rows(const OpSpec& routine,
                                              const RowCut& cut,
                                              Backend& backend) {
  return std::make_unique<ImageRows>(routine, cut, backend);
}

}  // namespace tandem::internal::cpu

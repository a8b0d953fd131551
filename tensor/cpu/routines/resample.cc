// kResample. Padding, interpolation and their gradients all make each line of
// the result a weighted sum of a few lines of the input, first down the image
// and then across it. So each element is written once, by one thread.
#include <algorithm>
#include <vector>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/cpu/routines.h"
#include "tensor/cpu/routines/weighted_sums.h"
#include "tensor/ir/resampling.h"

namespace tandem::internal::cpu {
namespace {

// The sums along one axis, whose lines are `length` floats each.
struct AxisSums {
  AxisSums(const ResampleAttributes& attributes, const ResampledAxis& axis,
           int64_t length) {
    struct Entry {
      int64_t line;
      WeightedTerm term;
    };
    const bool transposed = attributes.transposed != 0;
    std::vector<Entry> entries;
    const auto add = [&](int64_t made, int64_t source, double weight) {
      entries.push_back({transposed ? source : made,
                         {(transposed ? made : source) * length,
                          static_cast<float>(weight)}});
    };
    const auto [lower, upper, weights] = line_sources(attributes.mode, axis);
    for (int64_t i = 0; i < axis.to; ++i) {
      if (!upper.empty() && upper[i] != lower[i]) {
        add(i, lower[i], 1 - weights[i]);
        add(i, upper[i], weights[i]);
      } else if (lower[i] >= 0) {
        add(i, lower[i], 1);
      }
    }
    std::ranges::stable_sort(entries, {}, &Entry::line);
    sums.assign(transposed ? axis.from : axis.to, {length, 0, 0});
    for (const auto& [line, term] : entries) {
      if (sums[line].terms++ == 0) {
        sums[line].first_term = std::ssize(terms);
      }
      terms.push_back(term);
    }
  }

  // Merges adjacent sums that read adjacent inputs with equal weights, such as
  // the interior of a padded row.
  void join_runs() {
    std::vector<WeightedSum> runs;
    for (const WeightedSum& sum : sums) {
      if (!runs.empty() && continues(runs.back(), sum)) {
        runs.back().length += sum.length;
      } else {
        runs.push_back(sum);
      }
    }
    sums = std::move(runs);
  }

  bool continues(const WeightedSum& run, const WeightedSum& next) const {
    return std::ranges::equal(
        std::span(terms).subspan(run.first_term, run.terms),
        std::span(terms).subspan(next.first_term, next.terms),
        [&](const WeightedTerm& a, const WeightedTerm& b) {
          return a.weight == b.weight && a.offset + run.length == b.offset;
        });
  }

  size_t bytes() const {
    return sums.capacity() * sizeof(WeightedSum) +
           terms.capacity() * sizeof(WeightedTerm);
  }

  std::vector<WeightedSum> sums;
  std::vector<WeightedTerm> terms;
};

class Resample final : public Executable {
 public:
  Resample(const Shape& in, const Shape& out,
           const ResampleAttributes& attributes)
      : images_(in[0]),
        in_row_(in[2] * in[3]),
        in_image_(in[1] * in_row_),
        out_row_(out[2] * out[3]),
        fill_(attributes.transposed != 0 ? 0
                                         : static_cast<float>(attributes.fill)),
        down_(attributes, attributes.height, in_row_),
        across_(attributes, attributes.width, in[3]) {
    across_.join_runs();
  }

  void run(std::span<void* const> operands) const override {
    const int64_t height = std::ssize(down_.sums);
    const int64_t rows = images_ * height;
    const int parts = count_parts(rows, images_ * in_image_ + rows * out_row_);
    const int64_t room = padded_to(in_row_ * sizeof(float), kCacheLine);
    const Buffer mixed = take_workspace(parts * room);
    for_each_part(parts, rows, [&](int part, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        write_row(
            static_cast<const float*>(operands[0]) + row / height * in_image_,
            down_.sums[row % height],
            reinterpret_cast<float*>(mixed.data() + part * room),
            static_cast<float*>(operands[1]) + row * out_row_);
      }
    });
  }

  size_t bytes() const override { return down_.bytes() + across_.bytes(); }

 private:
  void write_row(const float* image, const WeightedSum& sum, float* mixed,
                 float* to) const {
    const float* row = mixed;
    if (sum.terms == 1 && down_.terms[sum.first_term].weight == 1) {
      row = image + down_.terms[sum.first_term].offset;
    } else {
      write_sums({&sum, 1}, down_.terms.data(), image, fill_, mixed);
    }
    write_sums(across_.sums, across_.terms.data(), row, fill_, to);
  }

  int64_t images_, in_row_, in_image_, out_row_;
  float fill_;
  AxisSums down_, across_;
};

}  // namespace

std::unique_ptr<Executable> prepare_resample(const OpSpec& spec) {
  const Layout& input = spec.inputs[0].layout;
  if (spec.dtype != DType::kFloat32 ||
      !equivalent(input, row_major(input.shape))) {
    return nullptr;
  }
  return std::make_unique<Resample>(input.shape, spec.output().layout.shape,
                                    spec.attributes.as<ResampleAttributes>());
}

}  // namespace tandem::internal::cpu

// Chooses the sizes at which a function is recorded, and checks the general
// graph that they give against recordings at many others.
#include <algorithm>
#include <exception>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "nn/export/onnx/general_graph.h"
#include "nn/export/onnx/steps.h"

namespace tandem::internal::onnx {
namespace {

constexpr size_t kSizesToProbe = 8;  // Of each free size.
constexpr size_t kMinProbes = 4;
constexpr int64_t kEverySizeUpTo = 64;

// The elements of all its nodes, above which a graph's fingerprints are slow to
// take, and too slow.
constexpr double kQuicklyHashed = 1 << 22;
constexpr double kMaxHashed = 1 << 28;

// Sizes for the probes, with those first that no model is likely to have
// elsewhere. The others serve a model that takes only short or round ones.
Integers probe_candidates(int64_t example, bool are_large) {
  Integers sizes = are_large ? Integers{131, 173, 149, 211, 190, 163, 227, 254}
                             : Integers{37, 41, 43, 58, 47, 54, 61, 39};
  for (int64_t size = kEverySizeUpTo; size > 1 && !are_large; --size) {
    sizes.push_back(size);
  }
  for (int64_t times = 3; times < 12; ++times) {
    sizes.insert(sizes.end(), {32 * times, example * (times - 1)});
  }
  return sizes;
}

// Every small size, and then enough to pass any threshold, as in
// x.slice(0, 0, 100).
Integers checked_sizes() {
  Integers sizes(kEverySizeUpTo);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.insert(sizes.end(), {96, 100, 128, 224, 256, 299, 512, 1000});
  for (int64_t size = 1 << 10; size <= 1 << 24; size *= 4) {
    sizes.push_back(size);
  }
  return sizes;
}

double elements_in(const OnnxGraph& graph) {
  double count = 0;
  for (const OnnxNode& node : graph.nodes) {
    count += node.weight.defined() ? 0 : numel(node.result.shape);
  }
  return count;
}

Integers with(Integers point, size_t free, int64_t size) {
  point[free] = size;
  return point;
}

class Generalizer {
 public:
  Generalizer(const FreeSizes& free, Translation record)
      : free_(free), record_(record) {}

  OnnxGraph generalize(bool on_large_sizes) && {
    std::vector<Integers> sizes;
    sizes.reserve(free_.names.size());
    for (size_t i = 0; i < free_.names.size(); ++i) {
      sizes.push_back(sizes_that_work(i, on_large_sizes));
    }
    const std::vector<Integers> others = record_probes(sizes);
    fit();
    // A formula may have fitted by chance. Then the point that shows it becomes
    // a probe, and all are checked again.
    for (size_t known = 0;
         std::exchange(known, probes_.size()) < probes_.size();) {
      for (const Integers& point : others) {
        check(point);
      }
      for (size_t i = 0; i < sizes.size(); ++i) {
        const Integers base = probes_[0].point;
        for (const int64_t size : checked_sizes()) {
          if (!check(with(base, i, size))) {
            break;
          }
        }
      }
    }
    return general_->computing_sizes(free_.names);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_free(const Parts&... cause) const {
    if (free_.names == std::vector<std::string>{"batch"}) {
      refuse("the batch size cannot be left free, because ", cause...,
             "; see batch_dims and dynamic_axes, or pass {.dynamic_batch = "
             "false}");
    }
    refuse("the size", free_.names.size() > 1 ? "s '" : " '",
           absl::StrJoin(free_.names, "', '"),
           "' cannot be left free, because ", cause..., "; see dynamic_axes");
  }

  [[noreturn]] void refuse_difference(const char* op,
                                      const Integers& point) const {
    refuse_free(describe(point), " needs other ops or constants than ",
                describe(probes_[0].point), ", from ", op, " on");
  }

  // Such as "a batch of 37, a length of 41".
  std::string describe(const Integers& point) const {
    std::string text;
    for (size_t i = 0; i < point.size(); ++i) {
      text += concat(i > 0 ? ", a " : "a ", free_.names[i], " of ", point[i]);
    }
    return text;
  }

  // Nothing if the function itself fails, so that there is no result to differ
  // from, or if no memory could hold its tensors.
  std::optional<OnnxGraph> try_to_record(const Integers& point) {
    try {
      OnnxGraph graph = record_(point, whole_weights_);
      graph.point = point;
      return graph;
    } catch (const Refusal& error) {
      refuse_free(describe(point), " fails with '", error.what(), "'");
    } catch (const std::exception& error) {
      is_out_of_memory_ =
          dynamic_cast<const OutOfMemoryError*>(&error) != nullptr;
      if (first_failure_.empty()) {
        first_failure_ =
            concat(describe(point), " fails with '", error.what(), "'");
      }
      return std::nullopt;
    }
  }

  // For one free size, while the others are the example's. It also notes the
  // weights of which they read different parts, as of a table of positions.
  Integers sizes_that_work(size_t free, bool are_large) {
    first_failure_.clear();
    Integers sizes;
    std::optional<WeightParts> first_parts;
    for (const int64_t size :
         probe_candidates(free_.example[free], are_large)) {
      if (sizes.size() == kSizesToProbe ||
          std::ranges::count(sizes, size) > 0) {
        continue;
      }
      if (auto graph = try_to_record(with(free_.example, free, size))) {
        sizes.push_back(size);
        first_parts = first_parts.value_or(graph->weight_parts);
        for (const auto& [weight, parts] : graph->weight_parts) {
          if ((*first_parts)[weight] != parts) {
            whole_weights_.insert(weight);
          }
        }
      }
    }
    if (sizes.size() < kMinProbes) {
      refuse_free(first_failure_);
    }
    return sizes;
  }

  // Keeps the largest set of recordings that are alike. Returns the points of
  // the others, and those at which short cuts meet: the example's, and all of
  // 1, 2 and 3 for up to three free sizes.
  std::vector<Integers> record_probes(const std::vector<Integers>& sizes) {
    std::vector<std::vector<OnnxGraph>> classes;
    std::set<Integers> tried;
    std::minstd_rand draw;  // NOLINT(bugprone-random-generator-seed, cert-msc*)
    const size_t wanted = kSizesToProbe + 4 * (sizes.size() - 1);
    for (size_t n = 0, found = 0; n < 16 * wanted && found < wanted; ++n) {
      Integers point;
      for (const Integers& own : sizes) {
        point.push_back(own[(point.empty() ? n : draw()) % own.size()]);
      }
      const bool differ =
          std::set(point.begin(), point.end()).size() == point.size();
      std::optional<OnnxGraph> graph = differ && tried.insert(point).second
                                           ? try_to_record(point)
                                           : std::nullopt;
      if (graph) {
        const auto alike = std::ranges::find_if(classes, [&](const auto& each) {
          return first_difference(each[0], *graph) == nullptr;
        });
        (alike != classes.end() ? *alike : classes.emplace_back())
            .push_back(*std::move(graph));
        ++found;
      }
    }
    if (classes.empty()) {
      refuse_free(first_failure_);
    }
    std::ranges::stable_sort(classes, std::greater(),
                             &std::vector<OnnxGraph>::size);
    probes_ = std::move(classes[0]);
    if (probes_.size() < kMinProbes) {
      classes.size() > 1
          ? refuse_difference(first_difference(probes_[0], classes[1][0]),
                              classes[1][0].point)
          : refuse_free(first_failure_);
    }
    std::vector<Integers> others{free_.example};
    for (size_t i = 1; i < classes.size(); ++i) {
      others.push_back(classes[i][0].point);
    }
    for (int64_t code = 0; code < 27 && sizes.size() > 1; ++code) {
      const Integers digits{1 + code % 3, 1 + code / 3 % 3, 1 + code / 9};
      Integers& point = others.emplace_back();
      for (size_t i = 0; i < sizes.size(); ++i) {
        point.push_back(digits[i % 3]);
      }
    }
    return others;
  }

  void fit() {
    try {
      general_.emplace(probes_);
    } catch (const Irregularity& odd) {
      refuse_free("a size or a number in ", odd.origin,
                  " follows no simple rule: it is ", odd.values[0], " for ",
                  describe(probes_[0].point), ", and ", odd.values.back(),
                  " for ", describe(probes_.back().point));
    }
    checked_.clear();
  }

  // Throws unless the general graph computes what a recording at `point` does,
  // though perhaps in other steps. False if that is too large to record.
  bool check(const Integers& point) {
    if (!checked_.insert(point).second) {
      return true;
    }
    std::optional<OnnxGraph> recorded = try_to_record(point);
    if (!recorded) {
      return !is_out_of_memory_;
    }
    const OnnxGraph predicted = general_->at(point);
    const char* op = first_inequality(predicted, *recorded);
    if (op == nullptr) {
      return true;
    }
    if (first_difference(predicted, *recorded) == nullptr) {
      probes_.push_back(*std::move(recorded));
      fit();
    } else if (!same_results(predicted, *recorded)) {
      refuse_difference(op, point);
    }
    return true;
  }

  bool same_results(const OnnxGraph& predicted, const OnnxGraph& recorded) {
    const Integers& point = recorded.point;
    if (predicted.outputs.size() != recorded.outputs.size()) {
      return false;
    }
    for (size_t i = 0; i < recorded.outputs.size(); ++i) {
      const OnnxValue& is = recorded.outputs[i].value;
      const OnnxValue& would =
          predicted.nodes[predicted.outputs[i].value.node].result;
      if (is.shape != would.shape || is.dtype != would.dtype) {
        refuse_free("output ", i, " is ", is.dtype, " ", is.shape, " for ",
                    describe(point), ", where other sizes suggest ",
                    would.dtype, " ", would.shape,
                    is.shape.size() < would.shape.size()
                        ? " (give squeeze() a dimension)"
                        : "");
      }
    }
    const double elements =
        std::max(elements_in(predicted), elements_in(recorded));
    if (elements > kQuicklyHashed && is_checked_when_smaller(recorded)) {
      return true;
    }
    if (elements <= kMaxHashed || std::ranges::count(point, 1) > 0) {
      return same_fingerprints(predicted, recorded, weight_hashes_);
    }
    // Otherwise a short cut is taken only where one size happens to equal or to
    // divide another, and it changes no arithmetic.
    Integers next = point;
    for (size_t i = 0; i < next.size(); ++i) {
      next[i] += point[i] != probes_[0].point[i] ? 1 + i : 0;
    }
    const std::optional<OnnxGraph> beside = try_to_record(next);
    return predicted.primitives == recorded.primitives &&
           (!beside ||
            first_inequality(general_->at(next), *beside) == nullptr);
  }

  // Whether the same ops are recorded, and pass the check, with 2 for a size
  // that has only come along from the probes.
  bool is_checked_when_smaller(const OnnxGraph& recorded) {
    for (size_t i = 0; i < recorded.point.size(); ++i) {
      const Integers smaller = with(recorded.point, i, 2);
      if (recorded.point[i] != probes_[0].point[i] ||
          std::ranges::count(recorded.point, recorded.point[i]) > 1) {
        continue;
      }
      if (const std::optional<OnnxGraph> small = try_to_record(smaller);
          small && small->primitives == recorded.primitives &&
          first_difference(*small, probes_[0]) != nullptr) {
        return check(smaller);
      }
    }
    return false;
  }

  const FreeSizes& free_;
  Translation record_;
  WholeWeights whole_weights_;
  WeightHashes weight_hashes_;
  std::vector<OnnxGraph> probes_;
  std::optional<GeneralGraph> general_;
  std::set<Integers> checked_;  // Since the last fit.
  std::string first_failure_;
  bool is_out_of_memory_ = false;  // The reason for the last failure.
};

}  // namespace

OnnxGraph with_free_sizes(const FreeSizes& free, Translation record) {
  try {
    return Generalizer(free, record).generalize(/*on_large_sizes=*/false);
  } catch (const Refusal& refusal) {
    // A deep network shrinks small pictures to one pixel, and takes short cuts.
    try {
      return Generalizer(free, record).generalize(/*on_large_sizes=*/true);
    } catch (const Refusal&) {
      // If one size is to blame, this throws with its name.
      for (size_t i = 0; i < free.names.size() && free.names.size() > 1; ++i) {
        with_free_sizes({{free.names[i]}, {free.example[i]}},
                        [&](const Integers& size, const WholeWeights& whole) {
                          return record(with(free.example, i, size[0]), whole);
                        });
      }
      throw refusal;
    }
  }
}

}  // namespace tandem::internal::onnx

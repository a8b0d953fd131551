// The names in a kernel: loop d has counter `i<d>`; operands with the same
// strides share the offset `at<n>`; input n is loaded to `x<n>`; instruction n
// makes `v<n>`; output n collects in the pack `y<n>`, and if it reduces, that
// in `total<n>`. In each *trip*, or turn of a thread's loop, all loads come
// before the stores, so an output may overwrite an input.
#include "cuda/codegen/print_kernel.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "cuda/codegen/kernel_writer.h"

namespace tandem::internal::cuda {
namespace {

using absl::StrCat;
using absl::Substitute;

// A reduction is unrolled until a thread has this many loads under way.
constexpr int kLoadsInFlight = 4;
constexpr size_t kMaxUnrolledInstructions = 32;

int64_t largest_offset(const Kernel& kernel) {
  int64_t largest = numel(kernel.loops);
  for (const Kernel::Input& input : kernel.inputs) {
    largest = std::max(largest, extent({kernel.loops, input.strides}));
  }
  for (const Kernel::Output& output : kernel.outputs) {
    largest = std::max(largest, extent({kernel.loops, output.strides}));
  }
  return largest;
}

class Printer : KernelWriter {
 public:
  Printer(const Sweep& sweep, const Tiling& tiling, OnChip on_chip = {})
      : KernelWriter(largest_offset(sweep.kernel)),
        sweep_(sweep),
        kernel_(sweep.kernel),
        tiling_(tiling),
        lanes_(tiling.lanes),
        on_chip_(std::move(on_chip)) {}

  PrintedKernel as_kernel(int first_partial, bool combines) && {
    line("const Seat seat = own_seat();");
    line("const Index kept = Index(blockIdx.x) * seat.size_$0 + seat.$0;",
         keeping());
    line("const bool is_inside = kept < $0;",
         size("kept_trips", tiling_.kept_trips));
    line("const unsigned split = blockIdx.y, splits = gridDim.y;");
    sweep();
    write_totals(first_partial);
    if (combines) {
      combine_partials(first_partial);
    }
    return std::move(*this).finish(
        StrCat(combines ? Substitute("__device__ unsigned arrivals[$0];\n\n",
                                     kMaxCombiningBlocks)
                        : "",
               "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
               "kernel(const Given a)"),
        lanes_.width);
  }

  PrintedKernel as_stage(int64_t share) && {
    line("const Seat seat = seat_in_rows_of($0);",
         size("size_x", tiling_.block.x));
    line("const Index first = Index(block) * $0;", size("share", share));
    line("const Index end = op_minimum(first + a.share, $0);",
         size("kept_trips", tiling_.kept_trips));
    line("const unsigned split = 0, splits = 1;");
    line("#pragma unroll 1");
    open("for (Index next = first; next < end; next += seat.size_$0)",
         keeping());
    line("const Index kept = next + seat.$0;", keeping());
    line("const bool is_inside = kept < end;");
    sweep();
    write_totals(/*next_partial=*/-1);
    close();
    return std::move(*this).finish(
        "__device__ inline void run(const Given& a, unsigned block, char* "
        "chip)",
        lanes_.width);
  }

 private:
  const char* keeping() const { return tiling_.along_rows ? "y" : "x"; }
  const char* reducing() const { return tiling_.along_rows ? "x" : "y"; }

  void sweep() {
    declare_totals();
    unravel(tiling_.kept, "kept");
    open("if (is_inside)");
    if (tiling_.reductions == 0) {
      make_trip();
    } else {
      open("const auto make_trip = [&](Index trip)");
      unravel(tiling_.reduced, "trip");
      make_trip();
      close("};");
      line(
          "for_each_trip<$0, Index>(split * seat.size_$1 + seat.$1, $2, splits "
          "* seat.size_$1, make_trip);",
          unrolling(), reducing(),
          size("reduced_trips", tiling_.reduced_trips));
    }
    close();
    declared_offsets_.clear();  // They have gone out of scope.
  }

  void make_trip() {
    load();
    compute();
    store();
  }

  // Loads cannot move above a store, which may alias them, nor above a branch.
  int unrolling() const {
    const bool gains = tiling_.reductions == std::ssize(kernel_.outputs) &&
                       !lanes_.ragged &&
                       kernel_.instructions.size() <= kMaxUnrolledInstructions;
    // Single elements are small, so more of them are loaded ahead.
    const auto [fewest, loads] =
        lanes_.width == 1 ? std::pair(2, 16) : std::pair(1, kLoadsInFlight);
    return gains ? loads /
                       std::clamp(count_streamed_inputs(sweep_), fewest, loads)
                 : 1;
  }

  void open_lanes(const char* count = "kWidth") {
    line("#pragma unroll");
    open("for (int lane = 0; lane < $0; ++lane)", count);
  }

  bool is_innermost(int64_t loop) const {
    return loop + 1 == std::ssize(kernel_.loops);
  }

  // Emits code that unravels the flat index `number` into counters of `loops`.
  void unravel(const Shape& loops, std::string number) {
    for (size_t i = loops.size(); i-- > 0;) {
      const int64_t loop = loops[i];
      const char* scale = is_innermost(loop) ? " * kWidth" : "";
      if (i == 0) {
        line("Index i$0 = $1$2;", loop, number, scale);
        break;
      }
      const std::string trips =
          divisor(StrCat("trips", loop), tiling_.trips[loop]);
      line("Index i$0 = $1 % $2$3;", loop, number, trips, scale);
      line("const Index above$0 = $1 / $2;", loop, number, trips);
      number = StrCat("above", loop);
    }
    if (!lanes_.ragged || loops.empty() || !is_innermost(loops.back())) {
      return;
    }
    if (tiling_.shifts_packs()) {
      const size_t pacing = pacing_operand(sweep_);
      line("i$0 -= phase_of<kWidth>($1);", loops.back(),
           address(pacing, Substitute("($0)", offset(strides_of(pacing)))));
    }
    line("const auto span = Span<kWidth>::at(i$0, $1);", loops.back(),
         size("length", kernel_.loops.back()));
  }

  // Operands are numbered as in `sweep_.operands`.
  const Shape& strides_of(size_t operand) const {
    return operand < kernel_.inputs.size()
               ? kernel_.inputs[operand].strides
               : kernel_.outputs[operand - kernel_.inputs.size()].strides;
  }

  std::string address(size_t index, const std::string& at) {
    const bool is_input = index < kernel_.inputs.size();
    const size_t output = index - kernel_.inputs.size();
    const std::string name =
        is_input ? StrCat("in", index) : StrCat("out", output);
    const std::string type =
        is_input ? StrCat("const ", type_name(kernel_.inputs[index].dtype), "*")
                 : StrCat(type_name(sweep_.stored[output]), "*");
    const auto slice = on_chip_.find(sweep_.operands[index]);
    if (slice == on_chip_.end()) {
      return StrCat(operand(type, name, sweep_.operands[index]), " + ", at);
    }
    const std::string start = size(name + "_start", slice->second.start);
    return Substitute(
        "reinterpret_cast<$0>(chip + $1) + ($2 - Index(block) * $3)", type,
        start, at, size(name + "_elements", slice->second.elements));
  }

  std::string name_of_offset(const Shape& strides) {
    const auto number =
        std::ranges::find(all_strides_, strides) - all_strides_.begin();
    if (number == std::ssize(all_strides_)) {
      all_strides_.push_back(strides);
    }
    return StrCat("at", number);
  }

  // A kernel of packs has in its source which operands are broadcast, so that
  // their loads can leave a loop, and which are dense. No other stride is.
  std::string stride(const Shape& strides, int64_t loop) {
    return lanes_.width > 1 && strides[loop] <= (is_innermost(loop) ? 1 : 0)
               ? StrCat(strides[loop])
               : size(StrCat(name_of_offset(strides), "_stride", loop),
                      strides[loop]);
  }
  std::string lane_stride(const Shape& strides) {
    return lanes_.width > 1 ? stride(strides, std::ssize(strides) - 1) : "1";
  }

  // The offset of lane 0, in the current trip or before any.
  std::string offset(const Shape& strides, bool kept_only = false) {
    std::vector<std::string> terms;
    for (int64_t loop = 0; loop < std::ssize(strides); ++loop) {
      if (!kept_only || std::ranges::count(tiling_.kept, loop) > 0) {
        terms.push_back(StrCat("i", loop, " * ", stride(strides, loop)));
      }
    }
    return terms.empty() ? "0" : absl::StrJoin(terms, " + ");
  }
  std::string declare_offset(const Shape& strides, bool kept_only = false) {
    std::string name = name_of_offset(strides);
    if (declared_offsets_.insert(name).second) {
      line("const Index $0 = $1;", name, offset(strides, kept_only));
    }
    return name;
  }

  // What a load or store takes after the address, unless its pack is aligned.
  std::string unless_aligned(const Shape& strides) {
    const std::string step = lane_stride(strides);
    return lanes_.ragged ? StrCat(", ", step, ", span")
           : step == "1" ? ""
                         : StrCat(", ", step);
  }

  void load() {
    for (size_t i = 0; i < kernel_.inputs.size(); ++i) {
      const auto& [source, dtype, strides] = kernel_.inputs[i];
      if (source == Kernel::Source::kScalar) {
        inputs_.push_back(operand(type_name(dtype), StrCat("in", i),
                                  sweep_.operands[i], size_of(dtype)));
        continue;
      }
      const std::string at = declare_offset(strides);
      if (source == Kernel::Source::kIndex) {
        inputs_.push_back(
            Substitute("Int64($0 + lane * $1)", at, lane_stride(strides)));
        continue;
      }
      const bool repeats = lane_stride(strides) == "0";
      const std::string from = address(i, at);
      line("const auto x$0 = load<$1>($2$3);", i, repeats ? "1" : "kWidth",
           from, repeats ? "" : unless_aligned(strides));
      inputs_.push_back(Substitute("x$0.lanes[$1]", i, repeats ? "0" : "lane"));
    }
  }

  std::string value(Kernel::Ref ref) const {
    return ref.is_input ? inputs_[ref.index] : StrCat("v", ref.index);
  }

  bool reduces(size_t output) const {
    return kernel_.outputs[output].op != Op::kCopy;
  }
  const char* collected_type(size_t output) const {
    const DType stored = sweep_.stored[output];
    return type_name(reduces(output) ? total_dtype(stored) : stored);
  }
  std::string total_type(size_t output) const {
    return StrCat(kernel_.outputs[output].op == Op::kSum ? "Sum<" : "Max<",
                  collected_type(output), ">");
  }

  void compute() {
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      line("Pack<$0, kWidth> y$1;", collected_type(i), i);
    }
    open_lanes();
    for (size_t i = 0; i < kernel_.instructions.size(); ++i) {
      const Kernel::Instruction& instruction = kernel_.instructions[i];
      line("const auto v$0 = op_$1<$2>($3);", i, info(instruction.op).name,
           type_name(instruction.dtype),
           absl::StrJoin(
               instruction.operands, ", ",
               [&](std::string* out, Kernel::Ref ref) { *out += value(ref); }));
    }
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      const std::string result = value(kernel_.outputs[i].value);
      if (reduces(i) && lanes_.ragged) {
        line("y$0.lanes[lane] = span.has(lane) ? $1 : $2::identity();", i,
             result, total_type(i));
      } else {
        line("y$0.lanes[lane] = $1;", i, result);
      }
      if (reduces(i) && !tiling_.along_rows) {
        line("total$0[lane].add(y$0.lanes[lane]);", i);
      }
    }
    close();
  }

  void store() {
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      if (const Shape& strides = kernel_.outputs[i].strides; !reduces(i)) {
        const std::string to =
            address(kernel_.inputs.size() + i, declare_offset(strides));
        line("store($0, y$1$2);", to, i, unless_aligned(strides));
      } else if (tiling_.along_rows) {
        line("total$0[0].add(reduce_lanes<$1>(y$0));", i, total_type(i));
      }
    }
  }

  template <class Visit>
  void for_each_reduction(Visit visit) const {
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      if (reduces(i)) {
        visit(i);
      }
    }
  }

  const char* totals_per_thread() const {
    return tiling_.along_rows ? "1" : "kWidth";
  }

  void declare_totals() {
    for_each_reduction([&](size_t i) {
      line("$0 total$1[$2];", total_type(i), i, totals_per_thread());
    });
  }

  // Opens a loop over the results that this thread has totals for.
  void open_results(std::string_view condition) {
    open_lanes(totals_per_thread());
    open("if ($0$1)", condition,
         lanes_.ragged && !tiling_.along_rows ? " && span.has(lane)" : "");
  }
  void close_results() {
    close();
    close();
  }

  // The offset of lane `lane` of a reduction's result.
  std::string result_offset(size_t output) {
    const Shape& strides = kernel_.outputs[output].strides;
    const std::string at = declare_offset(strides, /*kept_only=*/true);
    return Substitute("($0 + lane * $1)", at, lane_stride(strides));
  }

  // Where the partial results of block `split` start. They are laid out as
  // [splits, results].
  std::string partials(size_t output, int pointer) {
    const std::string start = operand(StrCat(collected_type(output), "*"),
                                      StrCat("partial", output), pointer);
    return Substitute("$0 + split * $1", start,
                      size("results", tiling_.results));
  }

  // Reduces a total over the block, and opens the results of the threads that
  // then have it.
  void open_block_results(size_t output) {
    result_offset(output);  // Declares it outside the loop.
    line(tiling_.along_rows ? "reduce_along_x(total$0[0], seat);"
                            : "reduce_along_y(total$0, seat);",
         output);
    open_results(StrCat("seat.", reducing(), " == 0 && is_inside"));
  }

  void store_total(size_t output) {
    line("*($0) = $1(total$2[lane].value);",
         address(kernel_.inputs.size() + output, result_offset(output)),
         type_name(sweep_.stored[output]), output);
  }

  // `next_partial` is -1 for a stage of a shared launch, which is never split.
  void write_totals(int next_partial) {
    for_each_reduction([&](size_t i) {
      open_block_results(i);
      open("if (splits == 1)");
      store_total(i);
      close();
      if (next_partial >= 0) {
        open("else");
        const std::string start = partials(i, next_partial++);
        line("*($0 + $1) = total$2[lane].value;", start, result_offset(i), i);
        close();
      }
      close_results();
    });
  }

  // The last block to arrive reduces the partial results, in a fixed order.
  void combine_partials(int next_partial) {
    open("if (is_last_to_arrive(arrivals + blockIdx.x))");
    declare_totals();
    open("const auto add_partials = [&](unsigned split)");
    for_each_reduction([&](size_t i) {
      const Shape& strides = kernel_.outputs[i].strides;
      const std::string start = partials(i, next_partial++);
      const std::string rest =
          tiling_.along_rows ? "" : unless_aligned(strides);
      line("const auto part$0 = load<$1>($2 + $3$4);", i, totals_per_thread(),
           start, declare_offset(strides, /*kept_only=*/true), rest);
      open_lanes(totals_per_thread());
      line("total$0[lane].add(part$0.lanes[lane]);", i);
      close();
    });
    close("};");
    open("if (is_inside)");
    line("for_each_trip<$1>(seat.$0, splits, seat.size_$0, add_partials);",
         reducing(), tiling_.reductions > 1 ? 2 : 4);
    close();
    for_each_reduction([&](size_t i) {
      open_block_results(i);
      store_total(i);
      close_results();
    });
    close();
  }

  const Sweep& sweep_;
  const Kernel& kernel_;
  const Tiling& tiling_;
  const Lanes lanes_;
  const OnChip on_chip_;

  std::vector<std::string> inputs_;  // Each input's expression for `lane`.
  std::vector<Shape> all_strides_;   // By the number of their offset.
  std::set<std::string> declared_offsets_;
};

}  // namespace

void PrintedKernel::bind(std::span<void* const> pointers, KernelLaunch& launch,
                         size_t first) const {
  for (const auto& [argument, operand, scalar_bytes, writes] : late_arguments) {
    int64_t& word = launch.arguments[first + argument];
    if (scalar_bytes > 0) {
      std::memcpy(&word, pointers[operand], scalar_bytes);
    } else if (operand < std::ssize(pointers)) {
      word = word_of(pointers[operand]);
      launch.footprint.push_back({pointers[operand], writes});
    }
  }
}

PrintedKernel print_kernel(const Sweep& sweep, const Tiling& tiling,
                           int first_partial, bool combines) {
  return Printer(sweep, tiling).as_kernel(first_partial, combines);
}

PrintedKernel print_stage(const Sweep& sweep, const Tiling& tiling,
                          int64_t share, const OnChip& on_chip) {
  return Printer(sweep, tiling, on_chip).as_stage(share);
}

}  // namespace tandem::internal::cuda

// The names in a kernel: loop d has counter `i<d>`; operands with the same
// strides share the offset `at<n>`; input n is loaded to `x<n>`; instruction n
// makes `v<n>`; and output n collects in `y<n>`. In each *trip*, or turn of a
// thread's loop, all loads come before the stores, so an output may overwrite
// an input.
#include "cuda/codegen/print_kernel.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"

namespace tandem::internal::cuda {
namespace {

using absl::StrCat;
using absl::Substitute;

class Printer {
 public:
  Printer(const Sweep& sweep, const Tiling& tiling)
      : sweep_(sweep), kernel_(sweep.kernel), tiling_(tiling) {}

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
      combine_partials();
    }
    return finish(
        StrCat(combines ? Substitute("__device__ unsigned arrivals[$0];\n\n",
                                     kMaxCombiningBlocks)
                        : "",
               "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
               "kernel(const Given a)"));
  }

  PrintedKernel as_stage(int64_t share) && {
    line("const Seat seat = seat_in_rows_of($0);",
         size("size_x", tiling_.block.x));
    line("const Index first = Index(block) * $0;", size("share", share));
    line("const Index end = op_minimum(first + a.share, $0);",
         size("kept_trips", tiling_.kept_trips));
    line("const unsigned split = 0, splits = 1;");
    open("for (Index next = first; next < end; next += seat.size_$0)",
         keeping());
    line("const Index kept = next + seat.$0;", keeping());
    line("const bool is_inside = kept < end;");
    sweep();
    write_totals(/*first_partial=*/-1);
    close();
    return finish("__device__ inline void run(const Given& a, unsigned block)");
  }

 private:
  const char* keeping() const { return tiling_.along_rows ? "y" : "x"; }
  const char* reducing() const { return tiling_.along_rows ? "x" : "y"; }

  PrintedKernel finish(std::string_view heading) {
    printed_.source = Substitute(
        "using Index = $0;\nconstexpr int kWidth = $1;\n\nstruct Given "
        "{\n$2};\n\n$3 {\n$4}\n",
        index_type(extent_), tiling_.width, fields_, heading, body_);
    return std::move(printed_);
  }

  void sweep() {
    declare_totals();
    unravel(tiling_.kept, "kept");
    if (tiling_.reductions == 0) {
      open("if (is_inside)");
    } else {
      open(
          "for (Index trip = split * seat.size_$0 + seat.$0; is_inside && "
          "trip < $1; trip += splits * seat.size_$0)",
          reducing(), size("reduced_trips", tiling_.reduced_trips));
      unravel(tiling_.reduced, "trip");
    }
    load();
    compute();
    store();
    close();
    places_.clear();  // They went out of scope with the loop.
  }

  template <class... Parts>
  void line(std::string_view format, const Parts&... parts) {
    absl::StrAppend(&body_, std::string(2 * depth_, ' '),
                    Substitute(format, parts...), "\n");
  }
  template <class... Parts>
  void open(std::string_view format, const Parts&... parts) {
    line(StrCat(format, " {"), parts...);
    ++depth_;
  }
  void close() {
    --depth_;
    line("}");
  }
  void open_lanes(const char* count = "kWidth") {
    line("#pragma unroll");
    open("for (int lane = 0; lane < $0; ++lane)", count);
  }

  // Each of these three adds an argument, and returns how to read it.
  std::string field(std::string_view type, std::string_view name,
                    int64_t value) {
    absl::StrAppend(&fields_, "  alignas(8) ", type, " ", name, ";\n");
    printed_.arguments.push_back(value);
    return StrCat("a.", name);
  }
  std::string size(std::string_view name, int64_t value) {
    return field("Index", name, value);
  }
  std::string operand(std::string_view type, std::string_view name, int operand,
                      int64_t scalar_bytes = 0) {
    printed_.late_arguments.push_back({printed_.arguments.size(), operand,
                                       scalar_bytes,
                                       /*writes=*/!type.starts_with("const ")});
    return field(type, name, 0);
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
        line("const Index i$0 = $1$2;", loop, number, scale);
        return;
      }
      const std::string trips =
          size(StrCat("trips", loop),
               kernel_.loops[loop] / (is_innermost(loop) ? tiling_.width : 1));
      line("const Index i$0 = $1 % $2$3;", loop, number, trips, scale);
      line("const Index above$0 = $1 / $2;", loop, number, trips);
      number = StrCat("above", loop);
    }
  }

  // Where an operand's elements are, for the current trip.
  struct Place {
    Shape strides;
    std::string offset;
    std::string lane_stride;  // "0", "1" or an argument.
  };

  Place place(const Shape& strides, const Shape& loops) {
    const auto known = std::ranges::find(places_, strides, &Place::strides);
    if (known != places_.end()) {
      return *known;
    }
    extent_ = std::max(extent_, extent({kernel_.loops, strides}));
    Place place{strides, StrCat("at", place_count_++), "1"};
    std::vector<std::string> terms{"0"};
    for (int64_t loop : loops) {
      const bool has_lanes = is_innermost(loop) && tiling_.width > 1;
      const std::string stride =
          has_lanes && strides[loop] <= 1
              ? StrCat(strides[loop])
              : size(StrCat(place.offset, "_stride", loop), strides[loop]);
      terms.push_back(StrCat("i", loop, " * ", stride));
      place.lane_stride = has_lanes ? stride : place.lane_stride;
    }
    line("const Index $0 = $1;", place.offset,
         absl::StrJoin(terms.begin() + (loops.empty() ? 0 : 1), terms.end(),
                       " + "));
    return places_.emplace_back(place);
  }

  Place place(const Shape& strides) {
    Shape loops = tiling_.kept;
    for (int64_t loop : tiling_.reduced) {
      loops.push_back(loop);
    }
    return place(strides, loops);
  }

  static std::string unless_dense(const Place& place) {
    return place.lane_stride == "1" ? "" : StrCat(", ", place.lane_stride);
  }

  void load() {
    for (size_t i = 0; i < kernel_.inputs.size(); ++i) {
      const Kernel::Input& input = kernel_.inputs[i];
      const std::string name = StrCat("in", i);
      if (input.source == Kernel::Source::kScalar) {
        inputs_.push_back(operand(type_name(input.dtype), name,
                                  sweep_.operands[i], size_of(input.dtype)));
        continue;
      }
      const Place at = place(input.strides);
      if (input.source == Kernel::Source::kIndex) {
        inputs_.push_back(
            Substitute("Int64($0 + lane * $1)", at.offset, at.lane_stride));
        continue;
      }
      const std::string pointer =
          operand(StrCat("const ", type_name(input.dtype), "*"), name,
                  sweep_.operands[i]);
      const bool repeats = at.lane_stride == "0";
      line("const auto x$0 = load<$1>($2 + $3$4);", i, repeats ? "1" : "kWidth",
           pointer, at.offset, repeats ? "" : unless_dense(at));
      inputs_.push_back(Substitute("x$0.lanes[$1]", i, repeats ? "0" : "lane"));
    }
  }

  std::string value(Kernel::Ref ref) const {
    return ref.is_input ? inputs_[ref.index] : StrCat("v", ref.index);
  }

  void compute() {
    for_each_output(/*reduces=*/false, [&](size_t i, const Kernel::Output&) {
      line("Pack<$0, kWidth> y$1;", type_name(sweep_.stored[i]), i);
    });
    open_lanes();
    for (size_t i = 0; i < kernel_.instructions.size(); ++i) {
      const Kernel::Instruction& instruction = kernel_.instructions[i];
      line("const auto v$0 = op_$1<$2>($3);", i, info(instruction.op).name,
           type_name(instruction.dtype),
           absl::StrJoin(
               instruction.operands, ", ",
               [&](std::string* out, Kernel::Ref ref) { *out += value(ref); }));
    }
    for_each_output(/*reduces=*/false,
                    [&](size_t i, const Kernel::Output& output) {
                      line("y$0.lanes[lane] = $1;", i, value(output.value));
                    });
    for_each_output(
        /*reduces=*/true, [&](size_t i, const Kernel::Output& output) {
          line("y$0[$1].add($2);", i, tiling_.along_rows ? "0" : "lane",
               value(output.value));
        });
    close();
  }

  std::string output_pointer(size_t i) {
    return operand(StrCat(type_name(sweep_.stored[i]), "*"), StrCat("out", i),
                   sweep_.operands[kernel_.inputs.size() + i]);
  }

  void store() {
    for_each_output(/*reduces=*/false,
                    [&](size_t i, const Kernel::Output& output) {
                      const Place at = place(output.strides);
                      line("store($0 + $1, y$2$3);", output_pointer(i),
                           at.offset, i, unless_dense(at));
                    });
  }

  const char* totals_per_thread() const {
    return tiling_.along_rows ? "1" : "kWidth";
  }

  void declare_totals() {
    for_each_output(
        /*reduces=*/true, [&](size_t i, const Kernel::Output& output) {
          line("$0<$1> y$2[$3];", output.op == Op::kSum ? "Sum" : "Max",
               type_name(total_dtype(sweep_.stored[i])), i,
               totals_per_thread());
        });
  }

  // Where lane `lane` of a reduction's result goes.
  std::string place_of_total(const Kernel::Output& output) {
    const Place at = place(output.strides, tiling_.kept);
    return Substitute("$0 + lane * $1", at.offset, at.lane_stride);
  }

  // The address of a partial result of output i. They are laid out as [splits,
  // results].
  std::string partial(size_t i, const std::string& at) const {
    return Substitute("a.partial$0 + split * a.kept_trips * $1 + $2", i,
                      totals_per_thread(), at);
  }

  void store_total(size_t i, const std::string& at) {
    line("TANDEM_ACCESS(a.out$0 + $1) = $2(y$0[lane].value);", i, at,
         type_name(sweep_.stored[i]));
  }

  // `first_partial` is -1 for a stage of a shared launch, which is never split.
  void write_totals(int first_partial) {
    for_each_output(
        /*reduces=*/true, [&](size_t i, const Kernel::Output& output) {
          const std::string at = place_of_total(output);
          output_pointer(i);
          open_lanes(totals_per_thread());
          line("reduce_along_$0(y$1[lane], seat);", reducing(), i);
          open("if (seat.$0 == 0 && is_inside && splits == 1)", reducing());
          store_total(i, at);
          close();
          if (first_partial >= 0) {
            operand(StrCat(type_name(total_dtype(sweep_.stored[i])), "*"),
                    StrCat("partial", i), first_partial++);
            open("else if (seat.$0 == 0 && is_inside)", reducing());
            line("TANDEM_ACCESS($0) = y$1[lane].value;", partial(i, at), i);
            close();
          }
          close();
        });
  }

  // The last block to arrive reduces the partial results, in a fixed order.
  void combine_partials() {
    open("if (is_last_to_arrive(arrivals + blockIdx.x))");
    declare_totals();
    open(
        "for (unsigned split = seat.$0; is_inside && split < splits; split += "
        "seat.size_$0)",
        reducing());
    open_lanes(totals_per_thread());
    for_each_output(/*reduces=*/true,
                    [&](size_t i, const Kernel::Output& output) {
                      line("y$0[lane].add(load_fresh($1));", i,
                           partial(i, place_of_total(output)));
                    });
    close();
    close();
    open_lanes(totals_per_thread());
    for_each_output(/*reduces=*/true,
                    [&](size_t i, const Kernel::Output& output) {
                      line("reduce_along_$0(y$1[lane], seat);", reducing(), i);
                      open("if (seat.$0 == 0 && is_inside)", reducing());
                      store_total(i, place_of_total(output));
                      close();
                    });
    close();
    close();
  }

  template <class Visit>
  void for_each_output(bool reduces, Visit visit) const {
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      if ((kernel_.outputs[i].op != Op::kCopy) == reduces) {
        visit(i, kernel_.outputs[i]);
      }
    }
  }

  const Sweep& sweep_;
  const Kernel& kernel_;
  const Tiling& tiling_;
  int64_t extent_ = numel(kernel_.loops);

  PrintedKernel printed_;
  std::string fields_, body_;
  int depth_ = 1;
  std::vector<std::string> inputs_;  // Each input's expression for `lane`.
  std::vector<Place> places_;
  int place_count_ = 0;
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
                          int64_t share) {
  return Printer(sweep, tiling).as_stage(share);
}

}  // namespace tandem::internal::cuda

#include "cuda/routines/attention_tools.h"

#include <array>
#include <utility>

#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kAttentionRowsSource =
#include "cuda/device/attention_rows.inc"
    ;

}  // namespace

Relayout::Relayout(Gpu& gpu, DType dtype, const Layout& from, const Layout& to)
    : dtype_(dtype),
      extent_(extent(to)),
      is_equivalent_(equivalent(from, to)),
      copy_(prepare_kernel(gpu,
                           make_kernel({.op = Op::kCopy,
                                        .dtype = dtype,
                                        .inputs = {{dtype, false, from}},
                                        .outputs = {{dtype, false, to}}}))) {}

void Relayout::copy(void* from, void* to) const {
  copy_->run(std::array{from, to});
}

void* Relayout::stage(void* from, Scratch& scratch, int64_t alignment) const {
  if (is_equivalent_ && word_of(from) % alignment == 0) {
    return from;
  }
  void* to = scratch.take(extent_, dtype_);
  copy(from, to);
  return to;
}

RowKernel::RowKernel(Gpu& gpu, std::string_view source,
                     std::string_view function, std::string_view arguments)
    : stream_(gpu.stream),
      function_(gpu.functions.find(absl::Substitute(
          "$0$1\nusing Given = $2;\n"
          "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
          "kernel(const Given a) { $3(a); }\n",
          kAttentionRowsSource, source, arguments, function))) {}

void RowKernel::submit(KernelArguments arguments, int64_t rows,
                       Footprint footprint) const {
  constexpr unsigned kRowsPerBlock = kMaxThreads / kWarp;
  arguments.push_back(rows);
  stream_.submit(KernelLaunch{
      .function = *function_,
      .grid = {static_cast<unsigned>(divide_up(rows, kRowsPerBlock))},
      .block = {kWarp, kRowsPerBlock},
      .arguments = std::move(arguments),
      .footprint = std::move(footprint)});
}

}  // namespace tandem::internal::cuda

#include "cuda/routines/row_kernel.h"

#include <utility>

#include "absl/strings/substitute.h"
#include "cuda/device/sources.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kAttentionRowsSource =
#include "cuda/device/attention_rows.inc"
    ;

}  // namespace

RowKernel::RowKernel(Gpu& gpu, std::string_view source,
                     std::string_view function, std::string_view arguments)
    : stream_(gpu.stream),
      function_(
          gpu.functions,
          absl::Substitute(
              "$0$1\nusing Given = $2;\n"
              "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
              "kernel(const Given a) { $3(a); }\n",
              kAttentionRowsSource, source, arguments, function)) {}

void RowKernel::submit(KernelArguments arguments, int64_t rows,
                       Footprint footprint) const {
  constexpr unsigned kRowsPerBlock = kMaxThreads / kWarp;
  arguments.push_back(rows);
  stream_.submit(KernelLaunch{
      .function = function_.get(),
      .grid = {static_cast<unsigned>(divide_up(rows, kRowsPerBlock))},
      .block = {kWarp, kRowsPerBlock},
      .arguments = std::move(arguments),
      .footprint = std::move(footprint)});
}

}  // namespace tandem::internal::cuda

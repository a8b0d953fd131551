#include <algorithm>
#include <array>

#include "tensor/core/apply.h"
#include "tensor/core/bounds.h"
#include "tensor/core/shared_memory.h"
#include "tensor/cpu_settings.h"
#include "tensor/fail.h"
#include "tensor/ir/matrices.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {
namespace {

// Keeps the arithmetic on windows far from overflow.
constexpr int64_t kMaxWindowSize = 1 << 24;

void check_size(const char* name, const char* what, Size2d size,
                int64_t least) {
  if (std::min(size.height, size.width) < least ||
      std::max(size.height, size.width) > kMaxWindowSize) {
    fail(name, ": ", what, " must be between ", least, " and ", kMaxWindowSize,
         ", but is ", size);
  }
}

void check_window(const char* name, const Shape& input, const Window& window) {
  check_size(name, "the kernel size", window.kernel, 1);
  check_size(name, "stride", window.stride, 1);
  check_size(name, "padding", window.padding, 0);
  check_size(name, "dilation", window.dilation, 1);
  if (input[1] == 0 || input[2] == 0 || input[3] == 0) {
    fail(name, ": only the batch may be empty, but input is ", input);
  }
  check_size(name, "the image size", {input[2], input[3]}, 1);
}

void check_groups(const char* name, const Shape& weight, int64_t groups) {
  if (groups < 1 || weight[0] % groups != 0 || numel(weight) == 0) {
    fail(name, ": weight ", weight, " cannot be split into ", groups,
         " groups that are not empty");
  }
}

void check_channels(const char* name, const Shape& input, const Shape& weight,
                    int64_t expected) {
  if (input[1] != expected) {
    fail(name, ": input has ", input[1], " channels but weight ", weight,
         " expects ", expected, "; input is ", input);
  }
}

int64_t reach(const Window& window, size_t axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

Shape slid_shape(const char* name, const Shape& input, int64_t channels,
                 const Window& window) {
  Shape shape{input[0], channels};
  for (size_t axis : {0, 1}) {
    const int64_t room =
        input[2 + axis] + 2 * window.padding[axis] - reach(window, axis);
    if (room < 0) {
      fail(name, ": kernel ", window.kernel, " with dilation ", window.dilation,
           " is larger than input ", input, " with padding ", window.padding);
    }
    shape.push_back(room / window.stride[axis] + 1);
  }
  check_shape(name, shape);
  return shape;
}

// The corner of `images` that has the sizes of `shape`.
Array crop(const Array& images, const Shape& shape) {
  return images.slice(2, 0, shape[2]).slice(3, 0, shape[3]);
}

// Adds a batch dimension if there is none, and copies only what a product
// cannot read in place.
Array as_matrices(const Array& array) {
  const size_t rank = array.rank();
  const Shape shape{rank == 3 ? array.shape()[0] : 1, array.shape()[rank - 2],
                    array.shape()[rank - 1]};
  Array batch = array.expand(shape);
  return Matrices::fits(batch.layout()) ? batch
                                        : with_layout(batch, row_major(shape));
}

}  // namespace

Shape conv_shape(const char* name, const Shape& input, const Shape& weight,
                 const Window& window) {
  check_groups(name, weight, window.groups);
  check_channels(name, input, weight, weight[1] * window.groups);
  check_window(name, input, window);
  return slid_shape(name, input, weight[0], window);
}

Shape conv_transpose_shape(const char* name, const Shape& input,
                           const Shape& weight, const Window& window,
                           Size2d output_padding) {
  check_groups(name, weight, window.groups);
  check_channels(name, input, weight, weight[0]);
  check_window(name, input, window);
  check_size(name, "output_padding", output_padding, 0);
  Shape shape{input[0], weight[1] * window.groups};
  for (size_t axis : {0, 1}) {
    if (output_padding[axis] >=
        std::max(window.stride[axis], window.dilation[axis])) {
      fail(name, ": output_padding ", output_padding,
           " must be smaller than stride ", window.stride, " or dilation ",
           window.dilation);
    }
    shape.push_back((input[2 + axis] - 1) * window.stride[axis] +
                    reach(window, axis) + output_padding[axis] -
                    2 * window.padding[axis]);
    if (shape.back() < 1) {
      fail(name, ": padding ", window.padding, " leaves no output for input ",
           input, " and weight ", weight);
    }
  }
  check_shape(name, shape);
  return shape;
}

Shape pool_shape(const char* name, const Shape& input, const Window& window) {
  check_window(name, input, window);
  for (size_t axis : {0, 1}) {
    if (window.padding[axis] > window.kernel[axis] / 2) {
      fail(name, ": padding ", window.padding, " is more than half of kernel ",
           window.kernel);
    }
  }
  return slid_shape(name, input, input[1], window);
}

Array matmul(const Array& a, const Array& b) {
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  check_shape("matmul", shape);
  if (a.numel() == 0 || b.numel() == 0) {
    return full(row_major(shape), 0, a.dtype(), a.device());
  }
  Array result = Array::blank(row_major(shape), a.dtype(), a.device());
  const Array left = as_matrices(a);
  const Array right = as_matrices(b);
  const std::array<Operand, 2> inputs{left, right};
  apply({Op::kMatmul, a.dtype(), inputs, as_matrices(result),
         Attributes::of(MatmulAttributes{
             tandem::cpu::settings().allow_reordered_sums ? 1 : 0})});
  return result;
}

Array conv_or_pool(Op op, const Array& a, const Array& b, const Window& window,
                   const Shape& shape) {
  if (a.numel() == 0 || b.numel() == 0) {
    return full(channels_last(shape), 0, a.dtype(), a.device());
  }
  // A transposed convolution's output_padding can leave room for more windows
  // than it has inputs. No library takes such sizes, so the rest are zeros.
  const bool forward = op == Op::kConv || op == Op::kPoolSelect;
  const Shape& windows = forward ? shape : a.shape();
  const Shape& image = op == Op::kConv            ? a.shape()
                       : op == Op::kConvInputGrad ? shape
                                                  : b.shape();
  if (const Shape all = slid_shape(info(op).name, image, windows[1], window);
      all != windows) {
    if (forward) {
      return copy(crop(conv_or_pool(op, a, b, window, all), shape),
                  channels_last(shape), a.dtype());
    }
    const Array padded = full(channels_last(all), 0, a.dtype(), a.device());
    initialize(crop(padded, windows), a);
    return conv_or_pool(op, padded, b, window, shape);
  }
  Array result = Array::blank(channels_last(shape), a.dtype(), a.device());
  const Array first = with_layout(a, channels_last(a.shape()));
  const Array second = with_layout(b, channels_last(b.shape()));
  const std::array<Operand, 2> inputs{first, second};
  const Attributes attributes =
      op == Op::kPoolSelect || op == Op::kPoolScatter
          ? Attributes::of(window)
          : Attributes::of(ConvAttributes{
                window, tandem::cpu::settings().conv_allow_winograd ? 1 : 0});
  apply({op, a.dtype(), inputs, result, attributes});
  return result;
}

Array gather_or_scatter(Op op, const Array& values, const Array& indices,
                        const Shape& shape) {
  if (values.numel() == 0 || indices.numel() == 0) {
    return full(row_major(shape), 0, values.dtype(), values.device());
  }
  Array result =
      Array::blank(row_major(shape), values.dtype(), values.device());
  const Array dense = with_layout(values, row_major(values.shape()));
  const std::array<Operand, 2> inputs{dense, indices};
  apply({op, values.dtype(), inputs, result});
  return result;
}

void put_rows(const Array& table, const Array& rows, const Array& picks) {
  if (picks.numel() == 0) {
    return;
  }
  const Layout layout = row_major(picks.shape());
  const Array values =
      picks.storage() == table.storage() ||
              overlap_in_shared_memory(*picks.storage(), *table.storage())
          ? copy(picks, layout, picks.dtype())
          : with_layout(picks, layout);
  const Array numbers = with_layout(rows, row_major(rows.shape()));
  const std::array<Operand, 2> inputs{values, numbers};
  apply({Op::kPutRows, table.dtype(), inputs, table});
}

void check_range(const Array& values, const RangeRule& rule) {
  if (values.numel() == 0) {
    return;
  }
  if (is_known_to_keep(values, rule)) {
    note_host_read();
    return;
  }
  const Layout layout = row_major(values.shape());
  const Array flat = is_half(values.dtype())
                         ? copy(values, layout, DType::kFloat32)
                         : with_layout(values, layout);
  const Operand input = flat;
  const Array unused = Array::blank({}, DType::kBool, values.device());
  apply({Op::kCheckRange,
         flat.dtype(),
         {&input, 1},
         unused,
         Attributes::of(rule)});
}

std::optional<RecycledVector<Array>> try_routine(
    Op op, std::span<const Array> inputs, std::span<const ResultType> results,
    const Attributes& attributes) {
  RecycledVector<Array> outputs;
  outputs.reserve(results.size());
  for (const auto& [shape, dtype] : results) {
    outputs.push_back(
        Array::blank(row_major(shape), dtype, inputs[0].device()));
  }
  const RecycledVector<Operand> operands(inputs.begin(), inputs.end());
  const OpCall call{op, inputs[0].dtype(), operands, Outputs(outputs),
                    attributes};
  const auto is_empty = [](const Array& array) { return array.numel() == 0; };
  const auto is_taken = [&] {
    const Recorder* recorder = current_recorder();
    const std::optional<bool> answer =
        recorder != nullptr ? recorder->takes_routine(call) : std::nullopt;
    return answer ? *answer : is_supported(call);
  };
  if (std::ranges::any_of(inputs, is_empty) ||
      std::ranges::any_of(outputs, is_empty) || !is_taken()) {
    return std::nullopt;
  }
  apply(call);
  return outputs;
}

}  // namespace tandem::internal

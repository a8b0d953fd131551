#include <algorithm>
#include <array>
#include <optional>

#include "tensor/core/apply.h"
#include "tensor/core/bounds.h"
#include "tensor/core/mirror.h"
#include "tensor/core/shared_memory.h"
#include "tensor/core/shown_layout.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

Category category(DType dtype) { return traits(dtype).category; }

// PyTorch's promotion: arrays with dimensions decide the type, then 0-d arrays,
// then numbers. A later kind counts only if it is of a higher category.
DType common_dtype(std::span<const Operand> inputs) {
  std::array<std::optional<DType>, 3> by_rank;
  for (const Operand& input : inputs) {
    const Array* array = input.array;
    const DType dtype = array != nullptr ? array->dtype()
                        : is_floating(input.scalar.dtype())
                            ? get_default_dtype()
                            : input.scalar.dtype();
    auto& seen = by_rank[array == nullptr ? 2 : array->rank() == 0 ? 1 : 0];
    seen = promote(seen.value_or(dtype), dtype);
  }
  DType result = DType::kBool;
  for (const std::optional<DType>& dtype : by_rank) {
    if (dtype && category(*dtype) > category(result)) {
      result = *dtype;
    }
  }
  return result;
}

Shape common_shape(const char* name, std::span<const Operand> inputs) {
  Shape shape;
  for (const Operand& input : inputs) {
    if (input.array != nullptr && input.array->shape() != shape) {
      shape = broadcast_shapes(name, shape, input.array->shape());
    }
  }
  check_shape(name, shape);
  return shape;
}

// The input that the result is laid out like, or -1 for none.
int model_among(std::span<const Operand> inputs, const Shape& shape) {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Array* array = inputs[i].array;
    if (array != nullptr && array->shape() == shape &&
        !repeats_elements(array->layout())) {
      return i;
    }
  }
  return -1;
}

struct Inferred {
  InternedLayout layout;  // The result's.
  DType dtype;            // What the inputs are converted to.
  int model;
};

// These follow from the op, its operands' types and layouts, and the default
// type, so each thread remembers recent answers in a direct-mapped cache.
Inferred recall_or_infer(Op op, std::span<const Operand> inputs) {
  using Question = std::array<int32_t, 4>;
  struct Memo {
    Question question;
    int layout;
    DType dtype;
    int model;
  };
  static constinit thread_local std::array<Memo, 256> memos{};

  Question question{static_cast<int>(op) + 1 +
                    static_cast<int>(get_default_dtype()) * 512};
  bool numbered = true;
  uint32_t hash = question[0];
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Array* array = inputs[i].array;
    const int layout = array != nullptr ? array->interned_layout().number() : 0;
    const DType dtype =
        array != nullptr ? array->dtype() : inputs[i].scalar.dtype();
    numbered &= layout != InternedLayout::kUnnumbered;
    question[i + 1] =
        layout * 512 + static_cast<int>(dtype) * 2 + (array != nullptr ? 1 : 0);
    hash = (hash + question[i + 1]) * 0x9e3779b1;
  }
  Memo& memo = memos[hash >> 24];
  if (memo.question == question) {
    return {InternedLayout::numbered(memo.layout), memo.dtype, memo.model};
  }
  const Shape shape = common_shape(info(op).name, inputs);
  const int model = model_among(inputs, shape);
  Inferred answer{
      model < 0 ? row_major(shape) : dense_like(inputs[model].array->layout()),
      compute_dtype(op, inputs), model};
  if (numbered && answer.layout.number() != InternedLayout::kUnnumbered) {
    memo = {question, answer.layout.number(), answer.dtype, model};
  }
  return answer;
}

// Whether writing `target` could change an element of `input` before its turn.
bool clobbers(const Array& target, const Operand& input) {
  const Array* array = input.array;
  if (array != nullptr && array->storage() != target.storage()) {
    return overlap_in_shared_memory(*array->storage(), *target.storage());
  }
  return array != nullptr && !(array->offset() == target.offset() &&
                               equivalent(array->layout(), target.layout()));
}

}  // namespace

DType compute_dtype(Op op, std::span<const Operand> inputs) {
  const OpInfo& about = info(op);
  const DType dtype = common_dtype(inputs.subspan(op == Op::kWhere ? 1 : 0));
  if (op == Op::kWhere && inputs[0].array->dtype() != DType::kBool) {
    fail("where: the condition must be bool, not ", inputs[0].array->dtype());
  }
  if (about.typing == Typing::kNumeric && dtype == DType::kBool) {
    fail(about.name, ": not defined for bool tensors; convert with to() first");
  }
  return about.typing == Typing::kFloating && !is_floating(dtype)
             ? get_default_dtype()
             : dtype;
}

Array pointwise(Op op, std::span<const Operand> inputs) {
  const Inferred inferred = recall_or_infer(op, inputs);
  const Array* any = std::ranges::find_if(inputs, &Operand::array)->array;
  Array result = Array::blank(inferred.layout, result_dtype(op, inferred.dtype),
                              any->device());
  if (inferred.model >= 0) {
    show_like(result, *inputs[inferred.model].array);
  }
  if (op == Op::kAdd || op == Op::kSub) {
    note_shifted(result, op, inputs);
  }
  apply({op, inferred.dtype, inputs, result});
  return result;
}

void check_writable(const char* name, const Array& target, Op op,
                    std::span<const Operand> inputs) {
  const Shape shape = common_shape(name, inputs);
  if (!broadcasts_to(shape, target.shape())) {
    fail(name, ": cannot write a result of shape ", shape,
         " to a tensor of shape ", target.shape());
  }
  if (target.numel() > 0 && repeats_elements(target.layout())) {
    fail(name, ": elements of this expanded tensor of shape ", target.shape(),
         " share memory; clone() it before writing");
  }
  const DType dtype = result_dtype(op, compute_dtype(op, inputs));
  if (op != Op::kCopy && category(dtype) > category(target.dtype())) {
    fail(name, ": cannot write a ", dtype, " result to a tensor of ",
         target.dtype());
  }
}

void pointwise_into(const char* name, const Array& target, Op op,
                    std::span<const Operand> inputs) {
  check_writable(name, target, op, inputs);
  if (std::ranges::any_of(
          inputs, [&](const Operand& in) { return clobbers(target, in); })) {
    initialize(target, pointwise(op, inputs));
  } else {
    apply({op, op == Op::kCopy ? target.dtype() : compute_dtype(op, inputs),
           inputs, target});
  }
  finish_write(target, name);
}

}  // namespace tandem::internal

#include "compiler/record/input_copies.h"

#include <ranges>
#include <utility>
#include <vector>

#include "tensor/copy.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::compiler {

void InputCopies::note(const OpCall& call) {
  if (call.op != Op::kCopy || call.inputs[0].array == nullptr) {
    return;
  }
  const Array& from = *call.inputs[0].array;
  const Array& to = call.output();
  const Storage& source = *from.storage();
  if ((source.pending() && !copies_.contains(source.value)) ||
      !to.covers_storage()) {
    return;
  }
  Array input;
  if (!source.pending()) {
    input = Array::blank(row_major({source.size}), source.dtype, source.device);
    input.storage()->buffer = source.buffer;
  }
  copies_[to.storage()->value] = {source.value,           std::move(input),
                                  from.interned_layout(), from.offset(),
                                  to.interned_layout(),   to.dtype()};
}

std::optional<Array> InputCopies::evaluate(const Array& pending) const {
  if (!copies_.contains(pending.storage()->value)) {
    return std::nullopt;
  }
  std::vector<const Copy*> chain{&copies_.at(pending.storage()->value)};
  while (!chain.back()->input.defined()) {
    chain.push_back(&copies_.at(chain.back()->source));
  }
  const RecorderScope eager(nullptr);
  Array array = chain.back()->input;
  for (const Copy* link : std::views::reverse(chain)) {
    array = copy(array.view(*link->from, link->offset), *link->to, link->dtype);
  }
  return array.view(pending.layout(), pending.offset());
}

}  // namespace tandem::internal::compiler

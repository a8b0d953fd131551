// Trace::evaluate_early. It reads ops back from the key, and runs them eagerly.
// The trace keeps them, so its plan is the same as if this had not happened.
#include <algorithm>
#include <cstring>
#include <vector>

#include "compiler/record/pending_trace.h"
#include "tensor/core/apply.h"
#include "tensor/ir/half.h"
#include "tensor/ops/copy.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// The inverse of scalar_word().
Scalar scalar_of(int64_t word, DType dtype) {
  return visit_stored_dtype(dtype, [&]<class T>(T value) -> Scalar {
    std::memcpy(static_cast<void*>(&value), &word, sizeof value);
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return static_cast<float>(value);
    }
  });
}

}  // namespace

class Trace::Evaluation {
 public:
  Evaluation(const Trace& trace, Device device)
      : trace_(trace), device_(device) {}

  std::shared_ptr<Storage> storage_of(int value, DType dtype, int64_t size) {
    if (!storages_.contains(value)) {
      if (const std::shared_ptr<Buffer>& input = trace_.buffers_[value]) {
        make_storage(value, dtype, size)->buffer = input;
      } else {
        run(trace_.origins_[value]);
      }
    }
    return storages_.at(value);
  }

 private:
  std::shared_ptr<Storage> make_storage(int value, DType dtype, int64_t size) {
    return storages_[value] = make_recycled<Storage>(device_, dtype, size);
  }

  int64_t offset_of(const ValueRef& ref) const {
    return ref.is_whole() ? 0 : trace_.immediates_[ref.immediate];
  }

  void run(const Origin& origin) {
    const int64_t* cursor = trace_.key_.data() + origin.word;
    int immediate = origin.immediate;
    const RecordedOp op = decode_op(cursor, immediate);
    const auto& [spec, input_refs, output_refs, base, settled] = op.node;
    const int64_t* size = op.sizes.data();

    std::vector<Array> outputs;
    for (const OperandType& type : spec.outputs) {
      const ValueRef& ref = output_refs[outputs.size()];
      outputs.emplace_back(make_storage(ref.value, type.dtype, *size),
                           type.layout, offset_of(ref));
      if (base != kNone) {
        const InternedLayout all = row_major({*size});
        const Array before(storage_of(base, type.dtype, *size), all, 0);
        initialize(Array(outputs[0].storage(), all, 0), before);
      }
      ++size;
    }
    std::vector<Array> arrays(spec.inputs.size());
    std::vector<Operand> inputs;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const auto& [dtype, is_scalar, layout] = spec.inputs[i];
      const ValueRef& ref = input_refs[i];
      if (is_scalar) {
        inputs.emplace_back(
            scalar_of(trace_.immediates_[ref.immediate], dtype));
      } else {
        arrays[i] = {storage_of(ref.value, dtype, *size++), layout,
                     offset_of(ref)};
        inputs.emplace_back(arrays[i]);
      }
    }
    apply({spec.op, spec.dtype, inputs, Outputs(outputs), spec.attributes});
  }

  const Trace& trace_;
  Device device_;
  HashMap<int, std::shared_ptr<Storage>> storages_;  // By value.
};

std::optional<Array> Trace::evaluate_early(const Array& array) const {
  const Storage& storage = *array.storage();
  if (!storage.pending()) {
    return array;
  }
  if (origins_[storage.value].cost > kMaxEarlyOps) {
    return std::nullopt;
  }
  const RecorderScope eager(nullptr);
  return Array(Evaluation(*this, storage.device)
                   .storage_of(storage.value, storage.dtype, storage.size),
               array.interned_layout(), array.offset());
}

}  // namespace tandem::internal::compiler

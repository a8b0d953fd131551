#include "compiler/run/executable_cache.h"

#include "tensor/runtime/find_backend.h"

namespace tandem::internal::compiler {
namespace {

void encode_list(const auto& numbers, Key& key) {
  key.push_back(std::ssize(numbers));
  key.insert(key.end(), numbers.begin(), numbers.end());
}

void encode(Kernel::Ref ref, Key& key) {
  key.push_back(ref.is_input ? ~ref.index : ref.index);
}

void encode(const Kernel& kernel, Key& key) {
  encode_list(kernel.loops, key);
  key.push_back(std::ssize(kernel.inputs));
  for (const auto& [source, dtype, strides] : kernel.inputs) {
    key.push_back(Fields::pack(source, dtype, 0));
    encode_list(strides, key);
  }
  key.push_back(std::ssize(kernel.instructions));
  for (const auto& [op, dtype, operands] : kernel.instructions) {
    key.push_back(Fields::pack(op, dtype, std::ssize(operands)));
    for (const Kernel::Ref operand : operands) {
      encode(operand, key);
    }
  }
  key.push_back(std::ssize(kernel.outputs));
  for (const auto& [op, value, strides] : kernel.outputs) {
    key.push_back(static_cast<int64_t>(op));
    encode(value, key);
    encode_list(strides, key);
  }
}

void encode(const KernelGroup& group, Key& key) {
  const auto& [stages, operands, temporaries, rows] = group;
  key.insert(key.end(), {std::ssize(stages), operands, rows});
  encode_list(temporaries, key);
  for (const auto& [kernel, pointers, routine, cut] : stages) {
    // The cut follows from the routine and `rows`.
    key.push_back(routine ? 1 : 0);
    routine ? internal::encode(*routine, key) : encode(kernel, key);
    encode_list(pointers, key);
  }
}

}  // namespace

std::shared_ptr<const Executable> ExecutableCache::prepare(const TaskWork& work,
                                                           Device device) {
  Key key{static_cast<int64_t>(work.index()), device_code(device)};
  return std::visit(
      [&](const auto& any) {
        encode(any, key);
        return cache_.find_or_make(
            key, [&] { return backend(device).prepare(any); });
      },
      work);
}

}  // namespace tandem::internal::compiler

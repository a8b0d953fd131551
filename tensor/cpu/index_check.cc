#include "tensor/cpu/index_check.h"

#include "tensor/fail.h"

namespace tandem::internal::cpu {
namespace {

class IndexCheck final : public Executable {
 public:
  explicit IndexCheck(const Call& call)
      : rule_(call.attributes.indices),
        count_(numel(call.inputs[0].layout.shape)) {}

  void run(std::span<void* const> operands) const override {
    const auto* indices = static_cast<const int64_t*>(operands[0]);
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t index = indices[i];
      if ((index < 0 || index >= rule_.limit) && index != rule_.exempt) {
        fail(rule_.subject, " ", index, " at position ", i,
             " is out of range; expected 0 to ", rule_.limit - 1);
      }
    }
  }

 private:
  IndexRule rule_;
  int64_t count_;
};

}  // namespace

std::unique_ptr<Executable> prepare_index_check(const Call& call) {
  return std::make_unique<IndexCheck>(call);
}

}  // namespace tandem::internal::cpu

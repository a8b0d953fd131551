#include "cuda/routines/range_check.h"

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "cuda/routines/device_routine.h"

namespace tandem::internal::cuda {
namespace {

constexpr std::string_view kSource =
#include "cuda/device/range_check.inc"
    ;

class RangeCheck final : public Executable {
 public:
  RangeCheck(Gpu& gpu, OpSpec spec) : gpu_(gpu), spec_(std::move(spec)) {}

  void run(std::span<void* const> operands) const override {
    std::vector<std::byte> values(count() * size_of(spec_.dtype));
    gpu_.memory.download(operands[0], values.data(), std::ssize(values));
    rule().check(spec_.dtype, values.data(), count());
  }

  void set_flag_if_failed(void* values, void* flag) const {
    const Stream::Lock lock = gpu_.stream.lock();
    if (!kernel_) {
      kernel_.emplace(
          gpu_, spec_, kSource,
          is_floating(spec_.dtype) ? "flag_out_of_range<double>"
                                   : "flag_out_of_range<Int64>",
          count(), KernelArguments{rule().first, rule().last, rule().exempt});
    }
    kernel_->run(std::array{values, flag});
  }

 private:
  RangeRule rule() const { return spec_.attributes.as<RangeRule>(); }
  int64_t count() const { return numel(spec_.inputs[0].layout.shape); }

  Gpu& gpu_;
  OpSpec spec_;
  mutable std::optional<Routine> kernel_;  // Under the stream's lock.
};

class FlagQueue final : public CheckQueue {
 public:
  explicit FlagQueue(Memory& memory)
      : memory_(memory), flag_(memory.allocator(), 1) {}

  void add(const Executable& check, std::span<void* const> operands) override {
    if (!is_cleared_) {
      memory_.fill(flag_.data(), 0, 1);
      is_cleared_ = true;
    }
    static_cast<const RangeCheck&>(check).set_flag_if_failed(operands[0],
                                                             flag_.data());
  }

  bool any_failed() override {
    uint8_t flag = 0;
    memory_.download(flag_.data(), &flag, 1);
    return flag != 0;
  }

 private:
  Memory& memory_;
  Buffer flag_;
  bool is_cleared_ = false;
};

}  // namespace

std::unique_ptr<Executable> prepare_range_check(Gpu& gpu, const OpSpec& spec) {
  return std::make_unique<RangeCheck>(gpu, spec);
}

std::unique_ptr<CheckQueue> make_flag_queue(Gpu& gpu) {
  return std::make_unique<FlagQueue>(gpu.memory);
}

}  // namespace tandem::internal::cuda

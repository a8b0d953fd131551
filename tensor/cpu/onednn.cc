#include "tensor/cpu/onednn.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "tensor/cpu/exit_watch.h"
#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/team.h"
#include "tensor/cpu/variants.h"
#include "tensor/fail.h"
#include "tensor/runtime/fork.h"

namespace tandem::internal::cpu {
namespace {

// Making a primitive takes locks inside oneDNN, which `fork` knows nothing of.
constinit std::mutex making_mutex;

[[gnu::constructor]] void survive_forks() { hold_during_fork(making_mutex); }

class OneDnnRoutine final : public Executable {
 public:
  OneDnnRoutine(Op op, Recipe with_onednn, Recipe without_onednn)
      : op_(op),
        with_onednn_(std::move(with_onednn)),
        without_onednn_(std::move(without_onednn)) {}

  void run(std::span<void* const> operands) const override {
    if (exit_reached_watch()) {
      return without_onednn_()->run(operands);
    }
    try {
      with_certain_team([&](int threads) { run_on(threads, operands); });
    } catch (const dnnl::error& error) {
      fail(info(op_).name, ": oneDNN cannot run this: ", error.what());
    }
  }

 private:
  // A primitive shares out its work when it is made. On fewer threads it leaves
  // some undone, or waits at a barrier for ever.
  void run_on(int threads, std::span<void* const> operands) const {
    if (const Executable* known = variants_.find(threads)) {
      return known->run(operands);
    }
    // oneDNN makes its statics as it first needs them.
    const absl::Cleanup watch = [] {
      const std::lock_guard lock(making_mutex);
      move_exit_watch();
    };
    std::unique_lock lock(making_mutex);
    const Executable* made = variants_.add(threads, with_onednn_());
    lock.unlock();
    made->run(operands);
  }

  Op op_;
  Recipe with_onednn_;
  Recipe without_onednn_;
  mutable Variants variants_;
};

}  // namespace

std::unique_ptr<Executable> prepare_onednn(Op op, Recipe with_onednn,
                                           Recipe without_onednn) {
  return std::make_unique<OneDnnRoutine>(op, std::move(with_onednn),
                                         std::move(without_onednn));
}

const dnnl::engine& engine() {
  static const absl::NoDestructor<dnnl::engine> instance(
      dnnl::engine::kind::cpu, 0);
  return *instance;
}

dnnl::memory::data_type type_of(DType dtype) {
  return dtype == DType::kBFloat16 ? dnnl::memory::data_type::bf16
                                   : dnnl::memory::data_type::f32;
}

dnnl::memory::desc describe(const Layout& layout, DType dtype) {
  return {{layout.shape.begin(), layout.shape.end()},
          type_of(dtype),
          dnnl::memory::dims(layout.strides.begin(), layout.strides.end())};
}

dnnl::primitive_attr primitive_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Primitive::Primitive(const dnnl::primitive_desc_base& description)
    : description_(description), primitive_(description.get()) {}

void Primitive::run(std::initializer_list<Argument> arguments) const {
  std::unordered_map<int, dnnl::memory> memories;
  const auto bind = [&](int name, const void* data) {
    memories.try_emplace(name,
                         description_.query_md(dnnl::query::exec_arg_md, name),
                         engine(), const_cast<void*>(data));
  };
  for (const Argument& argument : arguments) {
    bind(argument.name, argument.data);
  }
  const size_t bytes = description_.scratchpad_desc().get_size();
  const Buffer scratchpad = take_workspace(bytes);
  if (bytes > 0) {
    bind(DNNL_ARG_SCRATCHPAD, scratchpad.data());
  }
  primitive_.execute(dnnl::stream(engine()), memories);
}

}  // namespace tandem::internal::cpu

#include "tensor/cpu/onednn.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/cpu/instructions.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/cpu/process/team.h"
#include "tensor/cpu/variants.h"
#include "tensor/fail.h"
#include "tensor/runtime/fork.h"

namespace tandem::internal::cpu {
namespace {

// Creating a primitive takes locks in oneDNN, so `fork` must wait for it.
constinit std::mutex making_mutex;

[[gnu::constructor]] void survive_forks() { hold_during_fork(making_mutex); }

// oneDNN does not check all of its allocations. One that fails can crash it, or
// leave its code generator broken for the rest of the thread's life. So these
// two make sure beforehand that there is room, or throw std::bad_alloc.
void require_room_for_code() {
  constexpr size_t kRoom = 64 << 20;  // oneDNN maps 256 KiB per kernel.
  const auto has_room = [] {
    void* room = mmap(nullptr, kRoom, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room != MAP_FAILED && munmap(room, kRoom) == 0;
  };
  if (!has_room()) {
    host_allocator().empty_cache();
    if (!has_room()) {
      throw std::bad_alloc();
    }
  }
}

void require_room_for_handles() {
  void* volatile room = std::malloc(32 << 10);  // Volatile, or it is elided.
  if (room == nullptr) {
    throw std::bad_alloc();
  }
  std::free(room);
}

// A primitive may generate more code on its first run.
constinit thread_local bool is_first_run = false;

class OneDnnRoutine final : public Executable {
 public:
  OneDnnRoutine(Op op, DType dtype, Recipe with_onednn, Recipe without_onednn)
      : op_(op),
        dtype_(dtype),
        with_onednn_(std::move(with_onednn)),
        without_onednn_(std::move(without_onednn)) {}

  void run(std::span<void* const> operands) const override {
    if (exit_reached_watch()) {
      return without_onednn_()->run(operands);
    }
    try {
      with_certain_team([&](int threads) { run_on(threads, operands); });
    } catch (const dnnl::error& error) {
      if (error.status == dnnl_out_of_memory) {
        fail_out_of_host_memory(info(op_).name);
      }
      fail(info(op_).name, ": oneDNN cannot run this: ", error.what());
    } catch (const std::bad_alloc&) {
      fail_out_of_host_memory(info(op_).name);
    }
  }

  size_t bytes() const override { return primitive_bytes(dtype_); }

 private:
  // A primitive fixes its thread count when it is created. On fewer threads it
  // leaves work undone, or waits at a barrier for ever.
  void run_on(int threads, std::span<void* const> operands) const {
    if (const Executable* known = variants_.find(threads)) {
      return known->run(operands);
    }
    // oneDNN creates statics lazily, and the exit watch must fire before them.
    const absl::Cleanup watch = [] {
      const std::lock_guard lock(making_mutex);
      move_exit_watch();
    };
    std::unique_lock lock(making_mutex);
    require_room_for_code();
    std::unique_ptr<Executable> made = with_onednn_();
    lock.unlock();
    is_first_run = true;
    const absl::Cleanup end_first_run = [] { is_first_run = false; };
    made->run(operands);
    variants_.add(threads, std::move(made));
  }

  Op op_;
  DType dtype_;
  Recipe with_onednn_;
  Recipe without_onednn_;
  mutable Variants variants_;
};

bool has_instructions(dnnl_cpu_isa_t wanted) {
  static const dnnl_cpu_isa_t kHas = dnnl_get_effective_cpu_isa();
  return (kHas & wanted) == wanted;
}

}  // namespace

bool has_bfloat16_instructions() {
  return has_instructions(dnnl_cpu_isa_avx512_core_bf16);
}

bool has_amx() { return has_instructions(dnnl_cpu_isa_avx512_core_amx); }

std::unique_ptr<Executable> prepare_onednn(Op op, DType dtype,
                                           Recipe with_onednn,
                                           Recipe without_onednn) {
  return std::make_unique<OneDnnRoutine>(op, dtype, std::move(with_onednn),
                                         std::move(without_onednn));
}

const dnnl::engine& engine() {
  static const absl::NoDestructor<dnnl::engine> instance([] {
    // Tandem's caches keep the primitives that are in use, and count their
    // bytes. oneDNN's own would keep 1,024 more, which can be a gigabyte.
    constexpr int kCachedPrimitives = 32;
    dnnl::set_primitive_cache_capacity(
        std::min(dnnl::get_primitive_cache_capacity(), kCachedPrimitives));
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }());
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

void Primitive::run(std::initializer_list<Argument> arguments,
                    bool clear_scratchpad) const {
  require_room_for_handles();
  const size_t bytes = description_.scratchpad_desc().get_size();
  const Buffer scratchpad = take_workspace(bytes);
  if (clear_scratchpad) {
    std::fill_n(scratchpad.data(), bytes, std::byte{});
  }
  is_first_run ? require_room_for_code() : require_room_for_handles();
  std::unordered_map<int, dnnl::memory> memories;
  const auto bind = [&](int name, const void* data) {
    memories.try_emplace(name,
                         description_.query_md(dnnl::query::exec_arg_md, name),
                         engine(), const_cast<void*>(data));
  };
  for (const Argument& argument : arguments) {
    bind(argument.name, argument.data);
  }
  if (bytes > 0) {
    bind(DNNL_ARG_SCRATCHPAD, scratchpad.data());
  }
  primitive_.execute(dnnl::stream(engine()), memories);
}

}  // namespace tandem::internal::cpu

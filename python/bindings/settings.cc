// Modes, threads, random generators and GPUs.
#include "autograd/autocast.h"
#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "cuda/control.h"
#include "python/bindings/table.h"
#include "tensor/memory.h"
#include "tensor/runtime/thread_state.h"
#include "tensor/threads.h"
#include "tensor/version.h"

namespace tandem::python {
namespace {

using internal::this_thread;

bool& cuda_setting(cuda::Settings& all, const std::string& name) {
  return all.*choice<bool cuda::Settings::*>(
                  "setting", name,
                  {{"matmul_allow_tf32", &cuda::Settings::matmul_allow_tf32},
                   {"conv_allow_tf32", &cuda::Settings::conv_allow_tf32},
                   {"deterministic", &cuda::Settings::deterministic},
                   {"conv_benchmark", &cuda::Settings::conv_benchmark}});
}

const Rows kSettings(kFunction, [](Table& t) {
  t("is_grad_enabled()", is_grad_enabled);
  t("get_num_threads()", get_num_threads);
  t("set_num_threads(count)", set_num_threads);
  t("get_default_dtype()", get_default_dtype);
  t("set_default_dtype(d)", set_default_dtype);
  t("get_default_device()",
    [] { return default_device.value_or(Device::cpu()); });
  t("set_default_device(device)",
    [](std::optional<Device> device) { default_device = device; });
});

// Python's `with` blocks need not nest as C++'s guards do, so each `_swap`
// sets a mode and returns the one before.
const Rows kModes(kPrivate, [](Table& t) {
  t("_swap_grad_mode(enabled)",
    [](bool on) { return std::exchange(this_thread.grad_enabled, on); });
  t("_swap_autocast(dtype)", [](DType dtype) {
    static_cast<void>(AutocastGuard(dtype));  // It checks the type.
    return std::exchange(this_thread.autocast, dtype);
  });
  t("_swap_default_device(device)", [](std::optional<Device> device) {
    return std::exchange(default_device, device);
  });
  t("_autocast_dtype()", get_autocast_dtype);
  t("_version()", [] { return std::string(TANDEM_VERSION); });

  t("_generator()", [] { return box<Generator>(); });
  t("_manual_seed(seed, generator)", [](int64_t seed, GeneratorRef generator) {
    const GeneratorGuard rng(generator);
    manual_seed(seed);
  });
  t("_get_rng_state(generator)", [](GeneratorRef generator) {
    const GeneratorGuard rng(generator);
    return get_rng_state();
  });
  t("_set_rng_state(state, generator)", [](T state, GeneratorRef generator) {
    const GeneratorGuard rng(generator);
    set_rng_state(state);
  });

  t("_cuda_device_count()", [] { return int64_t{cuda::device_count()}; });
  t("_cuda_device_name(device)", cuda::get_device_name);
  t("_cuda_capability(device)", cuda::get_device_capability);
  t("_cuda_mem_get_info(device)", cuda::mem_get_info);
  t("_cuda_memory_reserved(device)", cuda::memory_reserved);
  t("_cuda_synchronize(device)", cuda::synchronize);
  t("_cuda_empty_cache(device)", cuda::empty_cache);
  t("_cuda_setting(name, value=None)",
    [](const std::string& name, std::optional<bool> value) {
      cuda::Settings all = cuda::settings();
      if (value) {
        cuda_setting(all, name) = *value;
        cuda::set_settings(all);
      }
      return cuda_setting(all, name);
    });
  t("_memory_stats(device)", [](Device device) {
    const MemoryStats stats = memory_stats(device);
    return std::pair(stats.live_bytes, stats.peak_bytes);
  });
  t("_reset_peak_memory(device)", reset_peak_memory);
});

}  // namespace
}  // namespace tandem::python

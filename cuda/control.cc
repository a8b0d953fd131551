#include "cuda/control.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cuda/backend.h"
#include "tensor/error.h"
#include "tensor/fail.h"

namespace tandem::cuda {

bool is_available() { return device_count() > 0; }

int device_count() {
  try {
    return internal::cuda::count_gpus();
  } catch (const Error&) {
    return 0;
  }
}

std::string get_device_name(Device device) {
  return internal::cuda::gpu(device).stream.properties().name;
}

std::pair<int64_t, int64_t> get_device_capability(Device device) {
  const int architecture =
      internal::cuda::gpu(device).stream.properties().architecture;
  return {architecture / 10, architecture % 10};
}

std::pair<int64_t, int64_t> mem_get_info(Device device) {
  internal::cuda::Stream& stream = internal::cuda::gpu(device).stream;
  return {stream.free_bytes(), stream.properties().memory};
}

int64_t memory_reserved(Device device) {
  return internal::cuda::gpu(device).stream.allocated_bytes();
}

void synchronize(Device device) {
  internal::cuda::gpu(device).stream.synchronize();
}

void empty_cache(Device device) {
  internal::cuda::gpu(device).memory.allocator().empty_cache();
}

namespace {

struct Field {
  std::string_view name;
  bool Settings::* member;
};

constexpr Field kFields[] = {
    {"matmul_allow_tf32", &Settings::matmul_allow_tf32},
    {"conv_allow_tf32", &Settings::conv_allow_tf32},
    {"deterministic", &Settings::deterministic},
    {"graphs", &Settings::graphs},
    {"graph_branches", &Settings::graph_branches},
    {"conv_benchmark", &Settings::conv_benchmark},
    {"conv_as_matmul", &Settings::conv_as_matmul},
    {"shared_launches", &Settings::shared_launches},
    {"row_fusion", &Settings::row_fusion},
    {"single_launch_sums", &Settings::single_launch_sums},
    {"deferred_checks", &Settings::deferred_checks},
    {"half_tensor_cores", &Settings::half_tensor_cores},
    {"fused_attention", &Settings::fused_attention},
};
static_assert(std::size(kFields) == sizeof(Settings));

// A bit for each field, so that all of them load and store at once.
constexpr uint32_t pack(const Settings& settings) {
  uint32_t bits = 0;
  for (size_t i = 0; i < std::size(kFields); ++i) {
    bits |= settings.*kFields[i].member ? 1U << i : 0;
  }
  return bits;
}

uint32_t disabled_by(const char* list) {
  uint32_t bits = 0;
  for (const std::string_view name : absl::StrSplit(
           list != nullptr ? list : "", ',', absl::SkipWhitespace())) {
    const Field* field = std::ranges::find(
        kFields, absl::StripAsciiWhitespace(name), &Field::name);
    if (field == std::end(kFields)) {
      internal::fail(
          "TANDEM_CUDA_DISABLE: '", name, "' is not one of ",
          absl::StrJoin(kFields, ", ", [](std::string* out, Field known) {
            *out += known.name;
          }));
    }
    bits |= 1U << (field - kFields);
  }
  return bits;
}

constinit std::atomic<uint32_t> current = pack({});

}  // namespace

Settings settings() {
  static const uint32_t kDisabled =
      disabled_by(std::getenv("TANDEM_CUDA_DISABLE"));
  const uint32_t bits = current.load() & ~kDisabled;
  Settings settings;
  for (size_t i = 0; i < std::size(kFields); ++i) {
    settings.*kFields[i].member = (bits >> i & 1) != 0;
  }
  return settings;
}

void set_settings(const Settings& settings) { current.store(pack(settings)); }

}  // namespace tandem::cuda

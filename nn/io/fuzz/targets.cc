#include "nn/io/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "nn/io/example_files.h"
#include "tandem.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;

// Touches every element, so that a tensor larger than its memory shows.
void use(const Tensor& tensor) { tensor.to_vector<double>(); }

void load_weights(const std::string& path) {
  for (const auto& [name, tensor] : load_safetensors(path)) {
    use(tensor);
  }
}

void load_checkpoint(const std::string& path) {
  const Tensor weight = zeros({2}, {.requires_grad = true});
  optim::SGD optimizer({weight}, {.momentum = 0.5});
  optim::StepLR schedule(optimizer, 2);
  data::Batches batches({arange(5)}, {.batch_size = 2, .shuffle = true});
  Checkpoint checkpoint;
  checkpoint.add("o", optimizer);
  checkpoint.add("s", schedule);
  checkpoint.add("b", batches);
  checkpoint.load(path);
  weight.set_grad(randn({2}));
  optimizer.step();
  schedule.step();
  use(batches.next()[0]);
}

std::string checkpoint_seed() {
  std::string json = R"({"__metadata__":{"tandem_checkpoint_version":"1"})";
  std::string data;
  const auto add = [&](const std::string& key, const std::string& shape,
                       const std::string& low_bytes) {
    json += ",\"" + key + R"(":{"dtype":"I64","shape":[)" + shape +
            "],\"data_offsets\":[" + std::to_string(data.size()) + ",";
    for (const char byte : low_bytes) {
      data += byte + std::string(7, '\0');
    }
    json += std::to_string(data.size()) + "]}";
  };
  add("random.value", "2", "\1\2");
  add("o.param_groups.0.lr", "", "\1");
  add("o.state.0.step", "", "\3");
  add("o.state.0.momentum_buffer", "2", "\1\2");
  add("s.last_epoch", "", "\3");
  add("s.base_lrs", "1", "\1");
  add("b.step", "", "\3");
  add("b.seed", "", "\7");
  add("b.examples", "", "\5");
  add("b.batch_size", "", "\2");
  return safetensors_file(json + "}", data);
}

}  // namespace

bool FuzzTarget::run(std::string_view bytes) const {
  static const int kFile = memfd_create("input", 0);
  if (ftruncate(kFile, 0) != 0 ||
      pwrite(kFile, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    std::abort();
  }
  try {
    load("/proc/self/fd/" + std::to_string(kFile));
    return true;
  } catch (const Error&) {
    return false;
  }
}

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> kTargets{
      {"idx",
       {[](const std::string& path) { use(load_idx(path)); },
        {idx_header(0x08, {2, 3}) + "abcdef", idx_header(0x0d, {}) + "abcd",
         gzip(idx_header(0x0b, {2}) + "abcd")}}},
      {"npy",
       {[](const std::string& path) { use(load_npy(path)); },
        {npy_file(1,
                  "{'descr': '<f2', 'fortran_order': True, 'shape': (2, 1), }",
                  "abcd"),
         npy_file(3, R"({"shape":(),"descr":">u8","fortran_order":False})",
                  "abcdefgh")}}},
      {"safetensors",
       {load_weights,
        {safetensors_file(
             R"({"a":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]},)"
             R"("b":{"dtype":"BOOL","shape":[],"data_offsets":[0,1]},"__metadata__":null})",
             "abcde"),
         checkpoint_seed()}}},
      {"checkpoint", {load_checkpoint, {checkpoint_seed()}}},
      {"image",
       {[](const std::string& path) {
          load_image(path, {.channels = 1}).sum();
        },
        {png_file(2, {"abcdef", "ghijkl"}, {2}),
         png_file(4, {"a", "b"}, {3, 2, true}),
         png_file(1, {"a\0cd"s}, {4, 16}), jpeg_file(9, 9, {1}),
         jpeg_file(20, 9, {1, 2, 3}, true), jpeg_file(3, 3, {1, 2, 3, 4})}}},
  };
  return kTargets;
}

}  // namespace tandem::test

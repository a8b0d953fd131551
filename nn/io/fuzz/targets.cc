#include "nn/io/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

#include "nn/io/example_files.h"
#include "nn/io/weights/example_pickles.h"
#include "tandem.h"

namespace tandem::test {
namespace {

using std::string_literals::operator""s;

// Reads every element, to expose a tensor that is larger than its storage.
void use(const Tensor& tensor) { tensor.to_vector<double>(); }

// Reads one index of each stride-0 dimension, since those can be huge.
void use_all(const StateDict& state) {
  for (const auto& [name, tensor] : state) {
    Tensor part = tensor;
    for (int64_t d = 0; d < tensor.dim(); ++d) {
      part = tensor.strides()[d] == 0 ? part.slice(d, 0, 1) : part;
    }
    use(part);
  }
}

// 0, 1, 2 and 3 in float16.
const std::string kHalves = "\0\0\0\x3c\0\x40\0\x42"s;

// Every opcode that Python writes, and every form of a tensor.
std::string pickle_seed() {
  using namespace pickled;  // NOLINT(google-build-using-namespace)
  const std::string halves = storage("Half", 4);
  const std::string parts =
      tuple({"h\7", "K\1", "K\2K\2\x86", "K\1M\1\0\x86"s});
  const std::string pair = view("h\7", 0, {2}, {1});
  return dict(
      {{"a", view(halves + "q\7", 0, {2, 2}, {1, 2})},
       {"b", call("torch._utils\n_rebuild_parameter",
                  {view("j\7\0\0\0"s, 1, {3}, {1})})},
       {"c", call("torch._tensor\n_rebuild_from_type_v2",
                  {"ctorch._utils\n_rebuild_tensor\n", "N", parts})},
       {"d", call("torch\nHalfTensor", {}) + parts + "b"},
       {"e", call("collections\nOrderedDict", {"]U\1kN\x86"
                                               "a"}) +
                 "\x8a\1\5\x88s"},
       {"g", numpy_array(numpy_dtype("c8"), {1, 1}, bytes("abcdefgh"), true)},
       {"h", call("numpy.core.numeric\n_frombuffer",
                  {bytes("ab"), numpy_dtype("u1"), integers({1, 2}), text("K"),
                   integers({1, 0})})},
       {"i", object("m\nNet", dict({{"_parameters", dict({{"w", pair}})},
                                    {"_modules", "}"},
                                    {"o", object("m\nO", tuple({pair}))}}))},
       {"j", dict({{"param_groups", integers({1})}})},
       {"k",
        call("torch._utils\n_rebuild_sparse_tensor",
             {call("m\nlayout", {text("coo")}),
              tuple({view("h\7", 0, {1, 2}, {2, 1}), pair, integers({3})})})},
       {"l", call("torch._utils\n_rebuild_qtensor",
                  {"h\7", "K\1", integers({2}), integers({1}),
                   tuple({"N", pair, pair, "K\0"s})})},
       {"f",
        "\x8c\1m\x94\x8c\1n\x93)\x81](G12345678I12\nC\1x\x8f(N\x90(N\x91"
        "e\x86"}});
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

std::string picture_seed(const std::string& extension) {
  std::ifstream file("nn/io/testdata/six." + extension, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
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
       {[](const std::string& path) { use_all(load_safetensors(path)); },
        {safetensors_file(
             R"({"a":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]},)"
             R"("b":{"dtype":"BOOL","shape":[],"data_offsets":[0,1]},"__metadata__":null})",
             "abcde"),
         checkpoint_seed()}}},
      // torch.save's legacy format: no checksum rejects a mutated pickle.
      {"pickle",
       {[](const std::string& path) { use_all(load_weights(path)); },
        {pickled::torch_stream(pickle_seed(), 4, kHalves)}}},
      {"zip",
       {[](const std::string& path) { use_all(load_weights(path)); },
        {pickled::torch_zip(pickle_seed(), kHalves),
         zip_file(
             {{"a.npy",
               npy_file(1, "{'descr':'<i2','fortran_order':False,'shape':()}",
                        "ab")}},
             true)}}},
      {"checkpoint", {load_checkpoint, {checkpoint_seed()}}},
      {"image",
       {[](const std::string& path) {
          load_image(path, {.channels = 1, .apply_exif_orientation = true})
              .sum();
        },
        {png_file(2, {"abcdef", "ghijkl"}, {2}),
         png_file(4, {"a", "b"}, {3, 2, true}),
         png_file(1, {"a\0cd"s}, {4, 16}), jpeg_file(9, 9, {1}),
         jpeg_file(20, 9, {1, 2, 3}, true), jpeg_file(3, 3, {1, 2, 3, 4}),
         picture_seed("bmp"), picture_seed("gif"), picture_seed("jpg"),
         picture_seed("ppm"), picture_seed("tif"), picture_seed("webp"),
         "P4 3 2\nab"}}},
  };
  return kTargets;
}

}  // namespace tandem::test

// The two forms of torch.save. Both keep the storages' bytes apart from the
// pickle that describes the tensors.
#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "autograd/factories.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/io/pickled_tensors.h"
#include "nn/io/weight_formats.h"

namespace tandem::internal {
namespace {

// Views that overlap themselves, as unfold() gives, are the only ones copied.
constexpr int64_t kMaxCopiedElements = 1 << 26;

// Each stride must clear all that the smaller ones reach.
bool overlaps_itself(const Layout& layout) {
  const Shape order = memory_order(layout);
  int64_t reach = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t size = layout.shape[order[i]],
                  stride = layout.strides[order[i]];
    if (size > 1 && stride != 0 && stride < reach) {
      return true;
    }
    reach += (size - 1) * stride;
  }
  return false;
}

Tensor copy_of(const Array& storage, const Layout& layout, int64_t offset) {
  const int64_t count = numel(layout.shape), width = size_of(storage.dtype());
  const char* from = static_cast<const char*>(storage.data());
  std::vector<char> to(count * width);
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = offset, rest = i;
    for (size_t d = layout.shape.size(); d-- > 0; rest /= layout.shape[d]) {
      place += rest % layout.shape[d] * layout.strides[d];
    }
    std::memcpy(&to[i * width], from + place * width, width);
  }
  return from_host(to.data(), count, storage.dtype(), layout.shape, {});
}

// A pickle's tensors, which wait for their storages to be read.
class PendingTensors {
 public:
  PendingTensors(const InputFile& file, const Pickle& pickle)
      : file_(file), tensors_(find_tensors(file, pickle)) {
    for (const PickledTensor& tensor : tensors_) {
      const PickledStorage& first =
          needed.emplace(tensor.storage.key, tensor.storage).first->second;
      if (first.type != tensor.storage.type ||
          first.length != tensor.storage.length) {
        file.fail(absl::StrCat("gives two types or lengths to the storage of ",
                               in_quotes(tensor.name)));
      }
    }
  }

  void read_storage(const std::string& key, InputFile& from, bool big_endian) {
    const PickledStorage& storage = needed.at(key);
    read_[key] = StoredArray(from, storage.type, {storage.length})
                     .read(from, big_endian);
  }

  StateDict finish() {
    StateDict state;
    for (const PickledTensor& tensor : tensors_) {
      if (!state.emplace(tensor.name, view_of_storage(tensor)).second) {
        file_.fail(absl::StrCat("has two tensors with the key ",
                                in_quotes(tensor.name)));
      }
    }
    return state;
  }

  std::map<std::string, PickledStorage> needed;

 private:
  Tensor view_of_storage(const PickledTensor& tensor) {
    const std::string where = absl::StrCat(" for ", in_quotes(tensor.name));
    if (!read_.contains(tensor.storage.key)) {
      file_.fail("lacks the storage" + where);
    }
    const Array& storage = array_of(read_.at(tensor.storage.key));
    Layout layout = row_major(
        StoredArray(file_, tensor.storage.type, tensor.sizes, where).shape);
    if (numel(layout.shape) == 0) {
      return from_host(nullptr, 0, storage.dtype(), layout.shape, {});
    }
    const uint64_t length = tensor.storage.length;
    bool inside = tensor.offset < length;
    uint64_t last = tensor.offset;
    for (size_t d = 0; inside && d < tensor.sizes.size(); ++d) {
      if (const uint64_t steps = tensor.sizes[d] - 1; steps > 0) {
        inside = tensor.strides[d] <= (length - 1 - last) / steps;
        last += tensor.strides[d] * steps;
        layout.strides[d] = static_cast<int64_t>(tensor.strides[d]);
      }
    }
    if (!inside) {
      file_.fail(absl::StrCat(
          "has the shape [", absl::StrJoin(tensor.sizes, ", "), "], strides [",
          absl::StrJoin(tensor.strides, ", "), "] and offset ", tensor.offset,
          where, ", which reach outside its storage of ", length));
    }
    if (!overlaps_itself(layout)) {
      return wrap(storage.view(layout, tensor.offset));
    }
    copied_ += numel(layout.shape);
    if (copied_ > kMaxCopiedElements) {
      file_.fail(absl::StrCat(
          "has views that overlap themselves, with over the limit of ",
          kMaxCopiedElements, " elements"));
    }
    return copy_of(storage, layout, tensor.offset);
  }

  const InputFile& file_;
  std::vector<PickledTensor> tensors_;
  StateDict read_;  // The storages, by key.
  int64_t copied_ = 0;
};

}  // namespace

// The members are data.pkl, data/KEY for each storage, and a few of one word.
StateDict read_torch_zip(const InputFile& file, const ZipArchive& archive,
                         const std::string& folder) {
  if (archive.contains(folder + "constants.pkl")) {
    file.fail(
        "is a TorchScript archive, which holds code; save "
        "torch.jit.load(path).state_dict() instead");
  }
  const bool big_endian =
      archive.contains(folder + "byteorder") &&
      std::ranges::equal(archive.open(folder + "byteorder")->read(4),
                         std::string_view("big"));
  const std::unique_ptr<InputFile> pickled = archive.open(folder + "data.pkl");
  PendingTensors tensors(file, Pickle(*pickled));
  pickled->expect_end();
  for (const auto& [key, storage] : tensors.needed) {
    const std::unique_ptr<InputFile> member =
        archive.open(absl::StrCat(folder, "data/", key));
    tensors.read_storage(key, *member, big_endian);
    member->expect_end();
  }
  return tensors.finish();
}

// Five pickles come in a row: a magic number, a version, facts about the
// machine, the object, and the keys of its storages. Each of those follows, as
// its length in eight bytes and its elements.
StateDict read_torch_stream(InputFile& file) {
  constexpr int64_t kVersion = 1001;
  const Pickle magic(file);
  if (const int64_t version = Pickle(file).root->integer; version != kVersion) {
    file.fail(absl::StrCat("has version ", version,
                           " of PyTorch's old format, not ", kVersion));
  }
  const Pickle machine(file);
  const Pickle object(file);
  PendingTensors tensors(file, object);
  const std::map<std::string, PickledStorage> all = find_storages(file, object);
  const Pickle keys(file);
  for (const PickledValue* key : keys.root->items) {
    const uint64_t length = little_endian(file.read_promised(8));
    const auto found = all.find(key->text);
    if (found == all.end() || found->second.length != length) {
      file.fail(absl::StrCat("has ", length, " elements for the storage ",
                             in_quotes(key->text), ", unlike its pickle"));
    }
    const uint64_t bytes =
        StoredArray(file, found->second.type, {length}).bytes;
    const auto needed = tensors.needed.find(key->text);
    if (needed == tensors.needed.end()) {
      file.skip(bytes);
    } else if (StoredArray(file, needed->second.type, {needed->second.length})
                   .bytes == bytes) {
      tensors.read_storage(key->text, file, /*big_endian=*/false);
    } else {
      file.fail(absl::StrCat("gives two lengths to the storage ",
                             in_quotes(key->text)));
    }
  }
  return tensors.finish();
}

}  // namespace tandem::internal

// The two forms of torch.save. Both keep the storages' bytes apart from the
// pickle that describes the tensors.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "nn/io/weights/pickled_tensors.h"
#include "nn/io/weights/weight_formats.h"

namespace tandem::internal {

// The archive has data.pkl, data/KEY for each storage, and small files such as
// byteorder. A TorchScript archive also has constants.pkl, constants/KEY and
// its code, which is never read.
Entries read_torch_zip(const InputFile& file, const ZipArchive& archive,
                       const std::string& folder) {
  const bool big_endian =
      archive.contains(folder + "byteorder") &&
      std::ranges::equal(archive.open(folder + "byteorder")->read(4),
                         std::string_view("big"));
  Entries entries;
  const auto list = [&](const std::string& stem, const std::string& root) {
    const std::unique_ptr<InputFile> pickled = archive.open(stem + ".pkl");
    const Pickle pickle(*pickled, file.regular_size());
    pickled->expect_end();
    const auto read = [&](const PickledStorage& storage) {
      const std::unique_ptr<InputFile> member =
          archive.open(absl::StrCat(stem, "/", storage.key));
      std::vector<uint8_t> bytes = member->read_promised(storage.bytes);
      member->expect_end();
      return bytes;
    };
    list_pickle(file, pickle, {read, big_endian}, root, entries);
  };
  list(folder + "data", "");
  if (archive.contains(folder + "constants.pkl")) {
    list(folder + "constants", "CONSTANTS");
    // Drop the 0-d constants that tracing makes of plain Python numbers.
    entries.erase_if([](const std::string& key, const Tensor& tensor) {
      return key.starts_with("CONSTANTS.") && tensor.dim() == 0 &&
             (tensor.dtype() == DType::kFloat64 ||
              tensor.dtype() == DType::kInt64);
    });
  }
  return entries;
}

// Five pickles come in a row: a magic number, a version, facts about the
// machine, the object, and the keys of its storages. Each of those follows, as
// its length in eight bytes and its elements.
Entries read_torch_stream(InputFile& file) {
  constexpr int64_t kVersion = 1001;
  const uint64_t size = file.regular_size();
  const Pickle magic(file, size);
  if (const int64_t version = Pickle(file, size).root->integer;
      version != kVersion) {
    file.fail("has version ", version, " of PyTorch's old format, not ",
              kVersion);
  }
  const Pickle machine(file, size);
  const Pickle object(file, size);
  const Pickle keys(file, size);

  absl::flat_hash_map<std::string, PickledStorage> storages;
  for (const PickledValue& value : object.values) {
    if (is_storage(value)) {
      const PickledStorage storage(file, value);
      storages.emplace(storage.key, storage);
    }
  }
  absl::flat_hash_map<std::string, uint64_t> starts;
  for (const PickledValue* key : keys.root->items) {
    const uint64_t length = little_endian(file.read_promised(8));
    const auto found = storages.find(key->text);
    if (found == storages.end() || found->second.length != length) {
      file.fail("has ", length, " elements for the storage ",
                in_quotes(key->text), ", unlike its pickle");
    }
    starts[key->text] = file.position();
    file.expect_at_least(found->second.bytes);
    file.seek(file.position() + found->second.bytes);
  }

  const auto read = [&](const PickledStorage& storage) {
    if (!starts.contains(storage.key)) {
      file.fail("lacks the storage ", in_quotes(storage.key));
    }
    if (storages.at(storage.key).bytes != storage.bytes) {
      file.fail("gives two lengths to the storage ", in_quotes(storage.key));
    }
    file.seek(starts.at(storage.key));
    return file.read_promised(storage.bytes);
  };
  Entries entries;
  list_pickle(file, object, {read}, "", entries);
  return entries;
}

}  // namespace tandem::internal

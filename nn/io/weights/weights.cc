#include "nn/io/weights.h"

#include <filesystem>
#include <new>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "nn/io/safetensors.h"
#include "nn/io/weights/weight_formats.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::Entries;
using internal::in_quotes;
using internal::InputFile;
using internal::ZipArchive;

constexpr const char* kOperation = "load_weights";

enum class Format { kSafetensors, kZip, kTorchStream, kIndex };

Format format_of(const std::string& path) {
  // The pickled magic number that starts torch.save's legacy format.
  constexpr std::string_view kTorchMagic =
      "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr size_t kTarMagicOffset = 257;

  InputFile file(kOperation, path);
  file.regular_size();  // It is read twice, which a pipe cannot be.
  const std::vector<uint8_t> bytes = file.read(512);
  const std::string head(bytes.begin(), bytes.end());
  // Try safetensors first: its header length can match any other signature.
  if (head.size() > 8 && head.substr(4, 4) == std::string(4, '\0') &&
      (head[8] == '{' || absl::ascii_isspace(head[8]))) {
    return Format::kSafetensors;
  }
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) {
    return Format::kZip;
  }
  if (head.starts_with('\x80') &&
      absl::StrContains(head.substr(0, 24), kTorchMagic)) {
    return Format::kTorchStream;
  }
  if (absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, kByteOrderMark))
          .starts_with('{')) {
    return Format::kIndex;
  }
  if (head.size() > kTarMagicOffset &&
      head.substr(kTarMagicOffset).starts_with("ustar")) {
    file.fail(
        "is a tar archive: unpack it or, if the earliest PyTorch wrote it, "
        "load and save it with a later one");
  }
  file.fail_as_not("a PyTorch, safetensors or .npz file, or an index of shards",
                   bytes);
}

Entries read_zip(const InputFile& file, const std::string& path) {
  const ZipArchive archive(file, path);
  const std::vector<std::string>& names = archive.names();
  for (const std::string& name : names) {
    const std::string folder = name.substr(0, name.find('/') + 1);
    if (name == folder + "data.pkl") {
      return read_torch_zip(file, archive, folder);
    }
  }
  Entries entries;
  bool has_arrays = false;
  for (const std::string& name : names) {
    std::string_view key = name;
    if (absl::ConsumeSuffix(&key, ".npy") && !key.starts_with("__MACOSX/")) {
      has_arrays = true;
      read_npz_member(file, *archive.open(name), std::string(key), entries);
    }
  }
  if (!has_arrays && !names.empty()) {
    file.fail(
        "is a ZIP archive that neither torch.save nor NumPy "
        "wrote: it starts with ",
        in_quotes(names[0]));
  }
  return entries;
}

Entries read_single(const std::string& path, Format format) {
  InputFile file(kOperation, path);
  if (format == Format::kSafetensors) {
    SafetensorsMetadata unused;
    return read_safetensors(file, unused);
  }
  if (format == Format::kIndex) {
    file.fail("is JSON, but an index names it as a shard");
  }
  return format == Format::kZip ? read_zip(file, path)
                                : read_torch_stream(file);
}

Entries read_shards(const std::string& path) {
  InputFile index(kOperation, path);
  std::map<std::string, std::vector<std::string>> keys_of_shard;
  for (const auto& [key, name] : read_shard_index(index)) {
    // Links are followed, since Hugging Face's cache is made of them.
    if (name.empty() || name == "." || name == ".." ||
        name.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
      index.fail("names the shard ", in_quotes(name),
                 ", which is not a file in its own folder");
    }
    keys_of_shard[name].push_back(key);
  }
  Entries entries;
  for (const auto& [name, keys] : keys_of_shard) {
    const std::string shard_path =
        std::filesystem::path(path).replace_filename(name);
    const Entries shard = read_single(shard_path, format_of(shard_path));
    for (const std::string& key : keys) {
      if (!entries.copy(key, shard)) {
        index.fail("places ", in_quotes(key), " in ", in_quotes(name),
                   ", which lacks it");
      }
    }
  }
  return entries;
}

}  // namespace

StateDict load_weights(const std::string& path) try {
  const Format format = format_of(path);
  return (format == Format::kIndex ? read_shards(path)
                                   : read_single(path, format))
      .finish(kOperation, path);
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(kOperation, ": out of memory for ", path);
}

}  // namespace tandem

#include "nn/io/weights/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <new>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace tandem::internal {
namespace {

constexpr int64_t kMaxMembers = 1 << 20;

// An archive may unpack to the larger of these. Weights hardly compress, but
// an array of zeros shrinks a thousandfold.
constexpr uint64_t kMinUnpackLimit = uint64_t{1} << 30;
constexpr uint64_t kMaxRatio = 100;

[[noreturn]] void fail_with(const InputFile& file, std::string_view where,
                            zip_error_t* error) {
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) {
    throw std::bad_alloc();
  }
  const bool may_be_short = zip_error_code_zip(error) == ZIP_ER_INCONS;
  file.fail(
      may_be_short ? "is cut off or corrupt" : "is corrupt or unsupported",
      " as a ZIP archive", where, ": ", zip_error_strerror(error));
}

zip_t* open_archive(const InputFile& file, const std::string& path) {
  int code = ZIP_ER_OK;
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (archive == nullptr) {
    if (code == ZIP_ER_NOZIP || code == ZIP_ER_TRUNCATED_ZIP) {
      file.fail("is cut off: the ZIP archive lacks the directory at its end");
    }
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> owner(
        &error, zip_error_fini);
    fail_with(file, "", &error);
  }
  return archive;
}

}  // namespace

ZipArchive::ZipArchive(const InputFile& file, const std::string& path)
    : file_(file), zip_(open_archive(file, path), zip_discard) {
  const int64_t count = zip_get_num_entries(zip_.get(), 0);
  if (count > kMaxMembers) {
    file.fail("has ", count, " members, which is over the limit of ",
              kMaxMembers);
  }
  const uint64_t limit =
      std::max(kMinUnpackLimit, kMaxRatio * file.regular_size());
  uint64_t unpacked = 0, packed = 0;
  absl::flat_hash_set<std::string_view> seen;
  for (int64_t i = 0; i < count; ++i) {
    zip_stat_t member;
    if (zip_stat_index(zip_.get(), i, 0, &member) != 0) {
      fail_with(file, "", zip_get_error(zip_.get()));
    }
    if (member.size > limit - unpacked) {
      file.fail("would unpack to over the limit of ", limit, " bytes");
    }
    if (member.comp_size > file.regular_size() - packed ||
        member.size >
            member.comp_size *
                (member.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio)) {
      file.fail("is a corrupt ZIP archive: it cannot hold the ", member.size,
                " bytes that it claims for ", in_quotes(member.name));
    }
    if (!seen.insert(member.name).second) {
      file.fail("has two members named ", in_quotes(member.name));
    }
    unpacked += member.size;
    packed += member.comp_size;
    names_.emplace_back(member.name);
  }
}

bool ZipArchive::contains(const std::string& name) const {
  return zip_name_locate(zip_.get(), name.c_str(), 0) >= 0;
}

std::unique_ptr<InputFile> ZipArchive::open(const std::string& name) const {
  const std::string where = absl::StrCat(", in ", in_quotes(name));
  zip_stat_t member;
  if (zip_stat(zip_.get(), name.c_str(), 0, &member) != 0) {
    file_.fail("lacks its member ", in_quotes(name));
  }
  zip_file_t* opened = zip_fopen_index(zip_.get(), member.index, 0);
  if (opened == nullptr) {
    fail_with(file_, where, zip_get_error(zip_.get()));
  }
  const std::shared_ptr<zip_file_t> stream(opened, zip_fclose);
  auto read = [this, stream, where, left = member.size,
               crc = member.crc](std::span<uint8_t> out) mutable -> size_t {
    // torch.save can be told to skip checksums, and then writes 0.
    if (left == 0 && crc == 0) {
      return 0;
    }
    const size_t wanted = std::clamp<uint64_t>(left, 1, out.size());
    const int64_t count = zip_fread(stream.get(), out.data(), wanted);
    if (count < 0) {
      fail_with(file_, where, zip_file_get_error(stream.get()));
    }
    if (static_cast<uint64_t>(count) > left) {
      file_.fail("is a corrupt ZIP archive", where,
                 ": it unpacks to more than it claims");
    }
    left -= count;
    return count;
  };
  return std::make_unique<InputFile>(file_, name, member.size, std::move(read));
}

}  // namespace tandem::internal

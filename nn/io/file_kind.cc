#include "nn/io/file_kind.h"

#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tandem::internal {
namespace {

constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
    {"version https://git-lfs",
     "is a Git LFS pointer (`git lfs pull` fetches the data)"},
    {"PK\x03\x04",
     "is a zip archive (as is the pickle that torch.save writes)"},
    {"\x93NUMPY", "is a NumPy .npy file"},
    {"\x89PNG", "is a PNG image"},
    {"\xff\xd8\xff", "is a JPEG image"},
    {"\x1f\x8b", "is gzipped twice"},
};

bool is_pickle(std::span<const uint8_t> head) {
  constexpr uint8_t kProtocolOpcode = 0x80;
  return head.size() >= 2 && head[0] == kProtocolOpcode && head[1] >= 2 &&
         head[1] <= 5;
}

bool is_web_page(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  text = absl::StripLeadingAsciiWhitespace(
      absl::StripPrefix(text, kByteOrderMark));
  for (const std::string_view tag :
       {"<!", "<?xml", "<html", "<head", "<body"}) {
    if (absl::StartsWithIgnoreCase(text, tag)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string describe_file(std::span<const uint8_t> head) {
  const std::string_view text(reinterpret_cast<const char*>(head.data()),
                              head.size());
  for (const auto& [signature, description] : kSignatures) {
    if (text.starts_with(signature)) {
      return std::string(description);
    }
  }
  if (is_pickle(head)) {
    return "is a Python pickle";
  }
  if (is_web_page(text)) {
    return "is an HTML or XML page (perhaps a failed download)";
  }
  std::string description = "starts with the bytes";
  for (const uint8_t byte : text.substr(0, 4)) {
    absl::StrAppend(&description, " ", absl::Hex(byte, absl::kZeroPad2));
  }
  return description;
}

}  // namespace tandem::internal

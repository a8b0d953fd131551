#include "nn/io/file/file_kind.h"

#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tandem::internal {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xff\xd8\xff";

constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
    {"version https://git-lfs",
     "is a Git LFS pointer (`git lfs pull` fetches the data)"},
    {"PK\x03\x04",
     "is a zip archive (as are .npz files, and the pickles that torch.save "
     "writes as .pt or .pth, which load_weights reads)"},
    {"\x93NUMPY", "is a NumPy .npy file"},
    {kPngSignature, "is a PNG image"},
    {kJpegSignature, "is a JPEG image"},
    {"\x1f\x8b", "is gzipped"},
    {"GIF8", "is a GIF image"},
    {"BM", "is a BMP image"},
    {"RIFF", "is a WebP image or another RIFF file"},
    {"II*", "is a TIFF image"},
    {"GGUF", "is a GGUF model"},
    {"\x89HDF", "is an HDF5 file"},
};

std::string_view as_text(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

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

PictureFormat picture_format(std::span<const uint8_t> head) {
  using std::string_view_literals::operator""sv;
  const std::string_view text = as_text(head);
  const auto has = [&](size_t offset, std::string_view signature) {
    return offset <= text.size() && text.substr(offset).starts_with(signature);
  };
  if (has(0, kPngSignature)) {
    return PictureFormat::kPng;
  }
  if (has(0, kJpegSignature)) {
    return PictureFormat::kJpeg;
  }
  if (has(0, "GIF87a") || has(0, "GIF89a")) {
    return PictureFormat::kGif;
  }
  if (has(0, "RIFF") && has(8, "WEBP")) {
    return PictureFormat::kWebp;
  }
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) ||
      has(0, "MM\0+"sv)) {
    return PictureFormat::kTiff;
  }
  // Plain text may start with "BM" or "P1 " too, so check more than the magic.
  if (has(0, "BM") && has(15, "\0\0\0"sv)) {
    return PictureFormat::kBmp;
  }
  if (text.size() > 3 && text[0] == 'P' && text[1] >= '1' && text[1] <= '6' &&
      absl::ascii_isspace(text[2]) &&
      absl::StripLeadingAsciiWhitespace(text.substr(2))
              .find_first_of("#0123456789") == 0) {
    return text[1] == '1' || text[1] == '4' ? PictureFormat::kPbm
                                            : PictureFormat::kPgmOrPpm;
  }
  return PictureFormat::kNone;
}

std::string describe_file(std::span<const uint8_t> head) {
  const std::string_view text = as_text(head);
  if (text.size() > 8 &&
      text.substr(4).starts_with(std::string_view("\0\0\0\0{", 5))) {
    return "is a safetensors file";
  }
  if (text.size() > 8 && text.substr(4).starts_with("ftyp")) {
    return "is a HEIC or AVIF image, or a video";
  }
  for (const auto& [signature, description] : kSignatures) {
    if (text.starts_with(signature)) {
      return std::string(description);
    }
  }
  if (is_pickle(head)) {
    return "is a Python pickle (of which load_weights reads those that "
           "torch.save wrote)";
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

#include "nn/data/image_folder.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "autograd/factories.h"
#include "nn/io/file_kind.h"
#include "tensor/fail.h"

namespace tandem::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPictureExtensions[] = {
    ".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpe",  ".jpeg",
    ".jpg",  ".pgm", ".png", ".ppm",  ".tif",  ".tiff", ".webp"};

bool is_picture(const fs::directory_entry& entry) {
  if (std::ranges::count(
          kPictureExtensions,
          absl::AsciiStrToLower(entry.path().extension().string())) > 0) {
    return true;
  }
  std::error_code unreadable;
  uint8_t head[8] = {};
  if (entry.is_regular_file(unreadable)) {
    std::ifstream(entry.path(), std::ios::binary)
        .read(reinterpret_cast<char*>(head), sizeof head);
  }
  return internal::is_png(head) || internal::is_jpeg(head);
}

// What lies directly in a folder, sorted.
struct Listing {
  explicit Listing(const fs::path& folder) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      std::error_code dangling;
      if (name.starts_with('.') || name == "__MACOSX") {
        continue;
      }
      if (entry.is_directory(dangling)) {
        folders.push_back(entry.path());
      } else if (is_picture(entry)) {
        pictures.push_back(entry.path());
      }
    }
    std::ranges::sort(folders);
    std::ranges::sort(pictures);
  }

  std::vector<std::string> folders, pictures;
};

// Links are followed, but no folder is entered twice.
void collect(const fs::path& folder, std::set<fs::path>& seen,
             std::vector<std::string>& pictures) {
  if (!seen.insert(fs::canonical(folder)).second) {
    return;
  }
  const Listing listing(folder);
  pictures.insert(pictures.end(), listing.pictures.begin(),
                  listing.pictures.end());
  for (const std::string& inner : listing.folders) {
    collect(inner, seen, pictures);
  }
}

}  // namespace

ImageFolder::ImageFolder(const std::string& root, LoadImageOptions options)
    : options_(options) {
  try {
    const Listing top(root);
    for (const std::string& folder : top.folders) {
      std::set<fs::path> seen{fs::canonical(root)};
      std::vector<std::string> pictures;
      collect(folder, seen, pictures);
      add_class(fs::path(folder).filename(), std::move(pictures));
    }
    if (!top.pictures.empty()) {
      add_class(".", top.pictures);
    }
  } catch (const fs::filesystem_error& error) {
    internal::fail("ImageFolder: cannot list ",
                   error.path1().empty() ? root : error.path1().string(), ": ",
                   error.code().message());
  }
  if (samples_.empty()) {
    internal::fail("ImageFolder: found no pictures in ", root);
  }
}

void ImageFolder::add_class(const std::string& name,
                            std::vector<std::string> paths) {
  for (std::string& path : paths) {
    samples_.push_back({std::move(path), std::ssize(classes_)});
  }
  classes_.push_back(name);
}

const ImageFolder::Sample& ImageFolder::sample(int64_t index) const {
  if (index < 0 || index >= size()) {
    internal::fail("ImageFolder: index ", index, " is out of range for ",
                   size(), " pictures");
  }
  return samples_[index];
}

Tensor ImageFolder::image(int64_t index) const {
  return load_image(sample(index).path, options_);
}

Tensor ImageFolder::label(int64_t index) const {
  return tensor(std::vector{sample(index).label}, {});
}

}  // namespace tandem::data

#include "demos/support/fashion_mnist.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <system_error>
#include <vector>

#include "absl/strings/str_replace.h"
#include "demos/support/dataset_cache.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSide = 28;
constexpr int64_t kClasses = 10;

Dataset published_dataset() {
  return {
      .name = "fashion-mnist",
      .debian_package = "dataset-fashion-mnist",
      .installed_folder = "/usr/share/datasets/fashion-mnist",
      .upstream_url =
          "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
      .files =
          {
              {"train-images-idx3-ubyte.gz",
               "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d88"
               "8"},
              {"train-labels-idx1-ubyte.gz",
               "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d"
               "9"},
              {"t10k-images-idx3-ubyte.gz",
               "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37"
               "b"},
              {"t10k-labels-idx1-ubyte.gz",
               "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c3"
               "4"},
          },
  };
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  internal::fail("load_fashion_mnist: ", parts...);
}

std::optional<std::string> find_file(const fs::path& folder,
                                     const std::string& name) {
  const std::string dotted = absl::StrReplaceAll(name, {{"-idx", ".idx"}});
  for (const std::string& form : {name, name + ".gz", dotted, dotted + ".gz"}) {
    std::error_code unreadable;
    if (fs::is_regular_file(folder / form, unreadable)) {
      return folder / form;
    }
  }
  return std::nullopt;
}

std::vector<fs::path> folders_in(const fs::path& root) {
  return {root, root / "raw", root / "FashionMNIST/raw", root / "MNIST/raw"};
}

struct Paths {
  std::string images;
  std::string labels;
};

// The labels come from the images' own folder: torchvision's root may hold
// several data sets whose files have the same names.
Paths find_split(const fs::path& root, Split split) {
  const std::string prefix = split == Split::kTrain ? "train" : "t10k";
  const std::string images_name = prefix + "-images-idx3-ubyte";
  const std::string labels_name = prefix + "-labels-idx1-ubyte";
  for (const fs::path& folder : folders_in(root)) {
    if (const std::optional<std::string> images =
            find_file(folder, images_name)) {
      const std::optional<std::string> labels = find_file(folder, labels_name);
      if (!labels) {
        fail("found no ", labels_name, " or ", labels_name, ".gz beside ",
             *images);
      }
      return {*images, *labels};
    }
  }
  fail("found no ", images_name, " or ", images_name, ".gz in ", root.string());
}

Tensor load_images(const std::string& path) {
  const Tensor images = load_idx(path);
  const Shape shape = images.shape();
  if (images.dtype() != DType::kUInt8 || shape.size() != 3 ||
      shape[1] != kSide || shape[2] != kSide) {
    fail(path, " should hold uint8 images [N, 28, 28], but holds ",
         images.dtype(), " ", shape);
  }
  if (shape[0] == 0) {
    fail(path, " holds no images");
  }
  return images.reshape({shape[0], 1, kSide, kSide});
}

Tensor load_labels(const std::string& path) {
  const Tensor stored = load_idx(path);
  const bool is_integer = !is_floating(stored.dtype());
  if (!is_integer || stored.dim() != 1) {
    fail(path, " should hold integer labels [N], but holds ", stored.dtype(),
         " ", stored.shape());
  }
  Tensor labels = stored.to(DType::kInt64);
  const std::vector<int64_t> values = labels.to_vector<int64_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 || values[i] >= kClasses) {
      fail(path, " has the label ", values[i], " at index ", i,
           ", but labels go from 0 to ", kClasses - 1);
    }
  }
  return labels;
}

}  // namespace

bool has_idx_files(const std::string& directory) {
  return std::ranges::any_of(folders_in(directory), [](const fs::path& folder) {
    return find_file(folder, "train-images-idx3-ubyte").has_value();
  });
}

LabelledImages load_fashion_mnist(Split split, const std::string& directory) {
  const Paths paths = find_split(
      directory.empty() ? find_or_fetch(published_dataset()) : directory,
      split);
  LabelledImages data = {load_images(paths.images), load_labels(paths.labels)};
  if (data.images.size(0) != data.labels.numel()) {
    fail(paths.images, " holds ", data.images.size(0), " images, but ",
         paths.labels, " holds ", data.labels.numel(), " labels");
  }
  return data;
}

}  // namespace tandem::demos

#include "demos/support/pictures.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>
#include <thread>

#include "tensor/fail.h"

namespace tandem::demos {
namespace {

constexpr int64_t kHoldOutEvery = 10;

std::optional<std::string> test_folder(const std::string& root) {
  std::error_code unreadable;
  for (const char* name : {"/val", "/valid", "/validation", "/test"}) {
    if (std::filesystem::is_directory(root + "/train", unreadable) &&
        std::filesystem::is_directory(root + name, unreadable)) {
      return root + name;
    }
  }
  return std::nullopt;
}

data::ImageFolder list_pictures(const std::string& root) {
  try {
    return data::ImageFolder(root);
  } catch (const Error& error) {
    internal::fail(error.what(),
                   "; --data takes a folder of PNG or JPEG files, ",
                   "or one with train-images-idx3-ubyte");
  }
}

}  // namespace

Pictures::Pictures(const std::string& data, Split split) {
  open(data, split, /*holds_out=*/true);
}

Pictures::Pictures(const std::string& data) {
  open(data, Split::kTrain, /*holds_out=*/false);
}

void Pictures::open(const std::string& data, Split split, bool holds_out) {
  if (!data.empty() && !has_idx_files(data)) {
    return open_folder(data, split, holds_out);
  }
  const LabelledImages stored = load_fashion_mnist(split, data);
  pixels_ = stored.images;
  labels_ = stored.labels;
  classes_ = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
}

void Pictures::open_folder(const std::string& root, Split split,
                           bool holds_out) {
  const std::optional<std::string> tests = test_folder(root);
  data::ImageFolder training = list_pictures(tests ? root + "/train" : root);
  if (training.classes() == std::vector<std::string>{"train"}) {
    training = list_pictures(root + "/train");
  }
  const data::ImageFolder folder =
      tests && split == Split::kTest ? list_pictures(*tests) : training;
  classes_ = training.classes();
  if (holds_out && classes_.size() < 2) {
    internal::fail(
        "--data: a classifier needs a subfolder for each of two or more ",
        "classes, but ", root, " has only \"", classes_[0], "\"");
  }
  if (holds_out && folder.size() < 2 && !tests) {
    internal::fail("--data: ", root,
                   " has one picture, so none can be held out for testing");
  }
  std::vector<int64_t> labels;
  for (int64_t i = 0; i < folder.size(); ++i) {
    const bool held_out = (folder.size() - 1 - i) % kHoldOutEvery == 0;
    if (holds_out && !tests && held_out != (split == Split::kTest)) {
      continue;
    }
    const auto& [path, label] = folder.samples()[i];
    const auto known = std::ranges::find(classes_, folder.classes()[label]);
    if (known == classes_.end()) {
      internal::fail("--data: ", path, " is of a class that ", root,
                     "/train lacks");
    }
    paths_.push_back(path);
    labels.push_back(known - classes_.begin());
  }
  labels_ = tensor(labels, {std::ssize(labels)});
}

Tensor Pictures::image(int64_t index) const {
  return is_folder() ? load_image(paths_.at(index)) : pixels_[index];
}

Tensor Pictures::squares(int64_t side) const {
  if (!is_folder() && pixels_.size(-1) == side) {
    return pixels_;
  }
  std::cout << "Reading " << size() << " pictures at " << side << " by " << side
            << '\n';
  data::DataLoader loader(
      size(),
      [&](int64_t i) -> Tensors {
        return {data::center_crop(data::resize(image(i), side), side)};
      },
      {.batch_size = 16,
       .num_workers =
           std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, 16),
       .seed = 0});
  const Tensor all =
      zeros({size(), is_folder() ? 3 : 1, side, side}, {DType::kUInt8});
  bool grey = true;
  for (int64_t done = 0; done < size();) {
    const Tensor batch = loader.next()[0];
    grey = grey && !(batch != batch.narrow(1, 0, 1)).amax().item<bool>();
    all.narrow(0, done, batch.size(0)).copy_(batch);
    done += batch.size(0);
  }
  return grey ? all.narrow(1, 0, 1).contiguous() : all;
}

}  // namespace tandem::demos

#include "nn/sequential.h"

#include <algorithm>

#include "tensor/fail.h"

namespace tandem::nn {

Tensor Sequential::forward(const Tensor& input) const {
  return forward_slice(input, 0, size());
}

Tensor Sequential::forward_slice(const Tensor& input, size_t start,
                                 size_t stop) const {
  if (start > stop || stop > size()) {
    internal::fail("Sequential: the slice from ", start, " to ", stop,
                   " is out of range for ", size(), " layers");
  }
  Tensor x = input;
  for (size_t i = start; i < stop; ++i) {
    x = (*stages_[i].module)(x);
  }
  return x;
}

void Sequential::start_empty() { set_constructor<Sequential>(); }

void Sequential::catch_up_with(const Module& original) {
  const std::vector<Stage>& all =
      static_cast<const Sequential&>(original).stages_;
  while (size() < all.size()) {
    const auto& [key, module] = all[size()];
    stages_.push_back({key, &internal::add_element_like(*this, key, *module)});
  }
}

bool Sequential::repoint(const Module& old, Module& now) {
  const auto found = std::ranges::find(stages_, &old, &Stage::module);
  if (found != stages_.end()) {
    found->module = &now;
  }
  return found != stages_.end();
}

const Sequential::Stage& Sequential::stage(size_t index) const {
  internal::check_position("Sequential", index, size());
  return stages_[index];
}

}  // namespace tandem::nn

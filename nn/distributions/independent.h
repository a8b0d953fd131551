// Treats the last dimensions of a batch as one event, whose log_prob() and
// entropy() are sums over them. A Gaussian policy over vectors is
//
//   distributions::Independent(distributions::Normal(mean, stddev), 1)
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <utility>

#include "nn/distributions/distribution.h"

namespace tandem::distributions {

class Independent : public Distribution {
 public:
  template <std::derived_from<Distribution> Base>
  Independent(Base base, int64_t reinterpreted_batch_ndims)
      : Independent(std::make_shared<const Base>(std::move(base)),
                    reinterpreted_batch_ndims) {}
  Independent(std::shared_ptr<const Distribution> base,
              int64_t reinterpreted_batch_ndims);

  const Distribution& base_dist() const { return *base_; }
  int64_t reinterpreted_batch_ndims() const { return dims_; }

  bool has_rsample() const override { return base_->has_rsample(); }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor mean() const override { return base_->mean(); }
  Tensor mode() const override { return base_->mode(); }
  Tensor variance() const override { return base_->variance(); }

 private:
  Tensor draw(const Shape& shape) const override;

  std::shared_ptr<const Distribution> base_;
  int64_t dims_;
};

}  // namespace tandem::distributions

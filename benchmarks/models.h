// The workloads that are common models, as in peers/models.py.
#pragma once

#include "benchmarks/gpt.h"
#include "benchmarks/workloads.h"

namespace tandem::benchmarks {

Step train_gpt(Device device, const GptSizes& sizes);

// Trains `net`, which gives pictures of `width` channels, and a head for it.
Step classify(Device device, nn::Sequential net, int64_t width,
              const Shape& shape);

Step gpt(Device device);
Step gpt_long(Device device);
Step lstm(Device device);
Step lstm_layer(Device device);
Step resnet(Device device);
Step mobilenet(Device device);
Step pix2pix(Device device);

}  // namespace tandem::benchmarks

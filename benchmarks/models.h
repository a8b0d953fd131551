// The workloads that are common models, as in peers/models.py.
#pragma once

#include "benchmarks/workloads.h"

namespace tandem::benchmarks {

Step gpt(Device device);
Step gpt_long(Device device);
Step lstm(Device device);
Step lstm_layer(Device device);
Step resnet(Device device);
Step mobilenet(Device device);
Step pix2pix(Device device);

}  // namespace tandem::benchmarks

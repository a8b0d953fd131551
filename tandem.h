// Tandem: tensors, autograd, modules and a compiler that never changes what a
// program means.
//
// This is the public header, with nn/io/dlpack.h and
// nn/distributed/distributed.h to opt into. What they declare outside
// `tandem::internal` keeps working from release to release.
#pragma once

// IWYU pragma: begin_exports
#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/tensor.h"
#include "autograd/tensor_index.h"
#include "compiler/compile.h"
#include "cuda/control.h"
#include "nn/activations.h"
#include "nn/attention.h"
#include "nn/batch_norm.h"
#include "nn/conv.h"
#include "nn/data/batches.h"
#include "nn/data/image_folder.h"
#include "nn/data/loader.h"
#include "nn/data/transforms.h"
#include "nn/dropout.h"
#include "nn/embedding.h"
#include "nn/init.h"
#include "nn/io/checkpoint.h"
#include "nn/io/idx.h"
#include "nn/io/image.h"
#include "nn/io/npy.h"
#include "nn/io/safetensors.h"
#include "nn/linear.h"
#include "nn/losses.h"
#include "nn/module.h"
#include "nn/module_list.h"
#include "nn/normalization.h"
#include "nn/optim/adam.h"
#include "nn/optim/clipping.h"
#include "nn/optim/moving_average.h"
#include "nn/optim/rmsprop.h"
#include "nn/optim/schedules.h"
#include "nn/optim/sgd.h"
#include "nn/pooling.h"
#include "nn/resampling.h"
#include "nn/sequential.h"
#include "nn/spectral_norm.h"
#include "nn/state_dict.h"
#include "tensor/anomaly.h"
#include "tensor/memory.h"
#include "tensor/profiler.h"
// IWYU pragma: end_exports

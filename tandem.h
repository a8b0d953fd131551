// Tandem: tensors, autograd, modules and a compiler that never changes what a
// program means.
//
// This is the only public header. What it declares outside `tandem::internal`
// keeps working from release to release.
#pragma once

// IWYU pragma: begin_exports
#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/tensor.h"
#include "compiler/compile.h"
#include "cuda/control.h"
#include "nn/activations.h"
#include "nn/batch_norm.h"
#include "nn/conv.h"
#include "nn/data/batches.h"
#include "nn/io/idx.h"
#include "nn/io/image.h"
#include "nn/io/npy.h"
#include "nn/linear.h"
#include "nn/losses.h"
#include "nn/module.h"
#include "nn/optim/adam.h"
#include "nn/optim/sgd.h"
#include "nn/sequential.h"
#include "tensor/anomaly.h"
#include "tensor/memory.h"
#include "tensor/profiler.h"
// IWYU pragma: end_exports

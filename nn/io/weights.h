// Reads weights in any of the forms in which they are published.
//
//   model.load_state_dict(load_weights("resnet18.pth"));
//   StateDict net = strip_prefix(load_weights("last.ckpt"), "state_dict.");
#pragma once

#include <string>

#include "nn/state_dict.h"

namespace tandem {

// Tells the format by the contents: a file of torch.save or torch.jit.save, a
// safetensors file, an .npz, and a JSON index of shards in its own folder.
// Tensors keep their types and strides, and are on the CPU.
//
// Every tensor and NumPy array is loaded, whatever object holds it, under a
// dotted key such as "optimizer.state.0.exp_avg". So are the numbers in the
// state of an optimizer or a scheduler. An entry that a tensor cannot represent
// as stored raises a warning; docs/files.md lists the cases.
//
// A pickle is read as data: nothing that it names is ever run. Any other file,
// or a damaged one, is a FileError that names it and the cause.
StateDict load_weights(const std::string& path);

}  // namespace tandem

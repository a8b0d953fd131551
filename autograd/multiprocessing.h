// Tensors that several processes on one host read and write, as Hogwild and A3C
// do with their weights. Nothing orders the processes' accesses.
#pragma once

#include "autograd/tensor.h"

namespace tandem {

// Moves the memory of a tensor on the CPU, with all its views, to where forked
// processes share it. It then keeps a file open. Pointers into the old memory,
// as from data_ptr(), stay valid but no longer see the tensor.
Tensor share_memory_(const Tensor& x);
bool is_shared(const Tensor& x);

namespace internal {

// The descriptor of the file that holds a shared tensor's memory, or else -1.
int shared_file_of(const Tensor& x);

// All of such a file, as a vector. It takes the descriptor over.
Tensor map_shared_file(int file, DType dtype);

}  // namespace internal
}  // namespace tandem

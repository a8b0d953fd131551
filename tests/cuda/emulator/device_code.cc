// Shows the code of cuda/device to the compiler's warnings and to the linter.
#include "tests/cuda/emulator/cuda_builtins.h"
// The others need the built-ins.
#include "tensor/ir/pointwise_bodies.h"
// And the rest need those.
#include "cuda/device/prelude.h"
// Loads and stores.
#include "cuda/device/packs.h"
// Sums and maxima.
#include "cuda/device/reductions.h"

template void reduce_along_y(Sum<float> (&)[8], Seat);

namespace losses {
#include "cuda/device/cross_entropy.h"
template void cross_entropy<true>(const Arguments<BFloat16, int>&);
}  // namespace losses

namespace loss_gradients {
#include "cuda/device/cross_entropy_grad.h"
template void cross_entropy_grad<4>(const Arguments<Float16, int>&);
}  // namespace loss_gradients

namespace attending {
#include "cuda/device/attention_rows.h"
namespace bias {
#include "cuda/device/attention_bias.h"
template void make_bias(const Arguments<Float16, float>&);
}  // namespace bias
namespace blind {
#include "cuda/device/attention_blind.h"
}  // namespace blind
namespace softmax {
#include "cuda/device/attention_softmax.h"
template void weigh_keys(const Arguments<float, bool>&);
template void differentiate_weights(const Arguments<float, float>&);
}  // namespace softmax
}  // namespace attending

namespace indexing {
#include "cuda/device/indexing.h"
template void gather(const Arguments<float, int>&);
template void scatter_atomically(const Arguments<float, int>&);
template void scatter_in_order(const Arguments<float, int>&);
}  // namespace indexing

namespace products {
#include "cuda/device/matmul.h"
template void matmul(const Arguments<int, int>&);
}  // namespace products

namespace pooling {
#include "cuda/device/pool.h"
template void pool_select<4>(const Arguments<float, int>&);
template void note_peaks<4, UInt8>(const Arguments<float, int>&);
template void pool_scatter<4, UInt8>(const Arguments<float, int>&);
}  // namespace pooling

namespace putting {
#include "cuda/device/put_rows.h"
template void claim_rows(const Arguments<float, int>&);
template void put_rows(const Arguments<float, int>&);
}  // namespace putting

namespace checking {
#include "cuda/device/range_check.h"
template void flag_out_of_range(const Arguments<float, int>&);
}  // namespace checking

namespace scanning {
#include "cuda/device/scan.h"
template void scan<Addition, false>(const Arguments<float, int>&);
template void scan<Recurrence, true>(const Arguments<int, int>&);
}  // namespace scanning

namespace sorting {
#include "cuda/device/sort.h"
template void merge_runs(const Arguments<float, int>&);
}  // namespace sorting

// The CPU's routines, other than the products of matmul/ and conv/.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_argsort(const OpSpec& spec);
std::unique_ptr<Executable> prepare_attention(const OpSpec& spec);
std::unique_ptr<Executable> prepare_attention_grad(const OpSpec& spec);
std::unique_ptr<Executable> prepare_extremum(const OpSpec& spec);
// kGather, kScatterAdd, kPutRows and kCheckRange.
std::unique_ptr<Executable> prepare_indexing(const OpSpec& spec);
// kPoolSelect and kPoolScatter.
std::unique_ptr<Executable> prepare_pool(const OpSpec& spec);
std::unique_ptr<Executable> prepare_resample(const OpSpec& spec);
std::unique_ptr<Executable> prepare_scan(const OpSpec& spec);

}  // namespace tandem::internal::cpu

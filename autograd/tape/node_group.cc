#include "autograd/tape/node_group.h"

#include <utility>

#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

TapeWatcher* current_watcher() { return this_thread.watcher; }

WatcherScope::WatcherScope(TapeWatcher* watcher)
    : previous_(std::exchange(this_thread.watcher, watcher)) {}

WatcherScope::~WatcherScope() { this_thread.watcher = previous_; }

}  // namespace tandem::internal

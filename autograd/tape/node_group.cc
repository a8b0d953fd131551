#include "autograd/tape/node_group.h"

#include <utility>

namespace tandem::internal {
namespace {

thread_local TapeWatcher* this_threads_watcher = nullptr;

}  // namespace

TapeWatcher* current_watcher() { return this_threads_watcher; }

WatcherScope::WatcherScope(TapeWatcher* watcher)
    : previous_(std::exchange(this_threads_watcher, watcher)) {}

WatcherScope::~WatcherScope() { this_threads_watcher = previous_; }

}  // namespace tandem::internal

// Tells when `exit` is about to destroy a library's statics. It destroys them
// newest first, so the destructor of a user's older object may run an op after
// they are gone.
#pragma once

namespace tandem::internal::cpu {

// Puts the watch ahead of every static that exists now.
void move_exit_watch();

bool exit_reached_watch();

}  // namespace tandem::internal::cpu

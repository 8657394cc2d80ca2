#include "base/platform.h"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace pumice {

void after_fork_in_child([[maybe_unused]] void (*call)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, call);
#endif
}

}  // namespace pumice

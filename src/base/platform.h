#pragma once

// What the standard library lacks. No other file calls the operating system.

namespace pumice {

/// Does nothing where there is no `fork`.
void after_fork_in_child(void (*call)());

}  // namespace pumice

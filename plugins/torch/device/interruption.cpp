// Apart from the rest, because only this needs PyTorch's Python headers.

#include <torch/csrc/Exceptions.h>

#include "bridge.h"

namespace pumice::pytorch {

void raise_from_signal_handler() {
  python_error error;
  error.persist();
  throw std::move(error);
}

}  // namespace pumice::pytorch

#pragma once

#include "backend/adapter.h"
#include "cpu/launch.h"

namespace pumice::cpu {

/// The processor that Pumice itself runs on.
class Adapter final : public backend::Adapter {
 public:
  /// By default it has a thread for each core. Throws InvalidArgument if PUMICE_INSTRUCTIONS names a set that
  /// the processor lacks.
  explicit Adapter(std::optional<int> threads);

  backend::Capabilities capabilities() const override { return capabilities_; }
  std::unique_ptr<backend::Device> open() const override;

 private:
  Processor processor_;
  backend::Capabilities capabilities_;
};

/// The float32 operations that `threads` of its cores do in a second, when nothing but multiply-adds holds
/// them up.
double measure_multiply_add_peak(int threads);

}  // namespace pumice::cpu

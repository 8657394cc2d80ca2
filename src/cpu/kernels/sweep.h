#pragma once

#include <memory>

#include "cpu/launch.h"
#include "cpu/workers.h"

namespace pumice::cpu {

/// The tasks of one Sweep that a thread takes in a row, numbered from 0.
class Stint {
 public:
  explicit Stint(Share& share) : share_(share) {}

  std::optional<int64_t> next();
  Scratch& scratch() { return share_.scratch(); }

 private:
  friend class Sweep;
  friend class Sweeps;

  /// The job's next task, which stays to be taken.
  std::optional<int64_t> peek();

  Share& share_;
  /// The job's tasks that are this sweep's.
  Range own_;
  std::optional<int64_t> held_;
};

/// A kernel that is one round of independent tasks. Several can be one job, so that threads meet only once.
class Sweep : public Kernel {
 public:
  void run(const Launch& launch) const override;

  /// Whether it is likely to gain more by sharing a job than it loses by running early.
  virtual bool likes_company() const = 0;
  virtual int64_t tasks() const = 0;
  virtual int64_t cycles() const = 0;
  /// Called before the job opens, and free to run one of its own.
  virtual void begin(const Launch& /*launch*/) const {}
  /// Takes tasks until there are none.
  virtual void work(const Launch& launch, Stint& stint) const = 0;
};

/// Independent sweeps, as one job. Its uses and its scalars are theirs in turn.
class Sweeps final : public Kernel {
 public:
  void add(std::shared_ptr<const Sweep> sweep, size_t first_use, size_t first_scalar);
  void run(const Launch& launch) const override;

 private:
  struct Member {
    std::shared_ptr<const Sweep> sweep;
    Range tasks;
    size_t first_use;
    size_t first_scalar;

    Launch part_of(const Launch& whole) const {
      return {whole.addresses + first_use, whole.scalars + first_scalar, whole.fault_flag, nullptr,
              whole.workers};
    }
  };

  std::vector<Member> members_;
  int64_t tasks_ = 0;
  int64_t cycles_ = 0;
};

}  // namespace pumice::cpu

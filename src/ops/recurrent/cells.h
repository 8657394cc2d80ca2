#pragma once

#include <array>
#include <functional>
#include <optional>

// One step of a recurrent layer, after its products. `T` is a Value, or a framework's own tensor, whose
// automatic differentiation then sees each part.
namespace pumice::ops {

/// Usually the sigmoid, and then tanh twice.
template <class T>
struct CellFunctions {
  std::function<T(const T&)> gate;
  std::function<T(const T&)> candidate;
  std::function<T(const T&)> memory;
};

template <class T>
struct LstmCell {
  /// What the input and the hidden state give each gate together.
  T input;
  T output;
  T forget;
  T candidate;
  /// The memory's weight in each of the first three.
  std::optional<std::array<T, 3>> peepholes;
  /// Whether it forgets as much as it takes in.
  bool is_coupled = false;

  /// The next hidden state and the next memory.
  std::array<T, 2> step(const CellFunctions<T>& functions, const T& memory) const {
    const auto opening = [&](const T& sum, int number, const T& seen) {
      return functions.gate(peepholes ? sum + (*peepholes)[number] * seen : sum);
    };
    const T taken = opening(input, 0, memory);
    const T kept = (is_coupled ? 1 - taken : opening(forget, 2, memory)) * memory;
    const T next = kept + taken * functions.candidate(candidate);
    const T shown = opening(output, 1, next);
    return {shown * functions.memory(next), next};
  }
};

/// What a GRU's `reset` gate lets through of its hidden state, or of that state's product.
template <class T>
T gru_remembered(const CellFunctions<T>& functions, const T& reset, const T& past) {
  return functions.gate(reset) * past;
}

/// The next hidden state. `fresh` and `remembered` are the input's and the state's shares of the candidate.
template <class T>
T gru_step(const CellFunctions<T>& functions, const T& update, const T& fresh, const T& remembered,
           const T& hidden) {
  const T candidate = functions.candidate(fresh + remembered);
  const T kept = functions.gate(update);
  return candidate + kept * (hidden - candidate);
}

}  // namespace pumice::ops

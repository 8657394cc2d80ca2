#include "backend/tuning.h"

#include <algorithm>

namespace pumice::backend {

size_t Tuning::choose(const Choice& choice) const {
  if (survey) survey->push_back(choice);
  const auto winner = winners.find(choice.problem);
  if (winner == winners.end()) return 0;
  const auto found = std::ranges::find(choice.candidates, winner->second);
  return found != choice.candidates.end() ? found - choice.candidates.begin() : 0;
}

}  // namespace pumice::backend

#include "runtime/listing.h"

#include "base/error.h"

namespace pumice::runtime {

std::vector<std::string> list_kernels(Stream& stream, const std::function<std::vector<graph::View>()>& work) {
  const auto sources = std::make_shared<std::vector<std::string>>();
  const auto list_into = [&](const std::shared_ptr<std::vector<std::string>>& listing) {
    backend::Tuning tuning = stream.tuning();
    tuning.listing = listing;
    stream.set_tuning(std::move(tuning));
  };
  list_into(sources);
  try {
    // Held while the work is planned, which would otherwise drop it.
    const std::vector<graph::View> outputs = work();
    list_into(nullptr);
  } catch (const Error&) {
    list_into(nullptr);
    throw;
  }
  return *sources;
}

}  // namespace pumice::runtime

#include "device/generator.h"

#include <map>

#include "bridge.h"
#include "device/guard.h"

namespace pumice::pytorch {
namespace {

/// Its state is 16 bytes, the seed and then the offset, as that of CUDA's generator is.
class Generator final : public c10::GeneratorImpl {
 public:
  explicit Generator(c10::DeviceIndex device)
      : GeneratorImpl({kDeviceType, device}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  static c10::DeviceType device_type() { return kDeviceType; }

  ops::Draw advance() {
    const ops::Draw draw = next_;
    next_.offset += ops::Draw::kAdvance;
    return draw;
  }

  void set_current_seed(uint64_t seed) override { next_ = {seed, 0}; }
  uint64_t current_seed() const override { return next_.seed; }
  void set_offset(uint64_t offset) override { next_.offset = offset; }
  uint64_t get_offset() const override { return next_.offset; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return next_.seed;
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == sizeof next_, "Expected a generator state of ", sizeof next_,
                " bytes, but got ", state.numel());
    std::memcpy(&next_, state.data(), sizeof next_);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const Tensor state = at::empty({sizeof next_}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), &next_, sizeof next_);
    return state.getIntrusivePtr();
  }

 private:
  Generator* clone_impl() const override {
    auto* copy = new Generator(device().index());
    copy->next_ = next_;
    return copy;
  }

  ops::Draw next_{c10::default_rng_seed_val, 0};
};

std::mutex defaults_mutex;
std::map<c10::DeviceIndex, at::Generator> defaults;
/// For the default generators that do not exist yet.
std::optional<uint64_t> common_seed;

}  // namespace

at::Generator make_generator(c10::DeviceIndex device) {
  return at::make_generator<Generator>(device < 0 ? current_device() : device);
}

const at::Generator& default_generator(c10::DeviceIndex device) {
  const std::scoped_lock lock(defaults_mutex);
  at::Generator& generator = defaults[device < 0 ? current_device() : device];
  if (!generator.defined()) {
    generator = make_generator(device);
    generator.set_current_seed(common_seed ? *common_seed : generator.seed());
  }
  return generator;
}

void seed_all(uint64_t seed) {
  const std::scoped_lock lock(defaults_mutex);
  common_seed = seed;
  for (auto& [device, generator] : defaults) {
    const std::scoped_lock own(generator.mutex());
    generator.set_current_seed(seed);
  }
}

ops::Draw next_draw(const std::optional<at::Generator>& generator) {
  auto* const chosen = at::get_generator_or_default<Generator>(generator, default_generator(-1));
  const std::scoped_lock lock(chosen->mutex_);
  return chosen->advance();
}

}  // namespace pumice::pytorch

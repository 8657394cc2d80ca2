#include "base/free_list.h"
#include "base/host.h"
#include "devices/adapters.h"
#include "helpers.h"
#include "vulkan/device/adapter.h"
#include "vulkan/device/emulation.h"

namespace pumice::tests {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using vulkan::Kind;
using vulkan::Traits;

TEST(FreeList, TakesTheTightestGapAndMergesWhatComesBack) {
  constexpr int64_t kSize = 64;
  // The model has a character for each byte, and a wall on each side of a block.
  const std::string block = std::string(kSize, '.') + "|";
  std::string model = "|" + block + block;
  const auto place = [&](const FreeList::Stretch& at) { return 1 + at.block * (kSize + 1) + at.offset; };
  const auto gap_at = [&](size_t start) { return model.find_first_not_of('.', start) - start; };

  FreeList list;
  list.give({0, 0, kSize});
  list.give({1, 0, kSize});
  Random random(1);
  std::vector<FreeList::Stretch> held;
  for (int step = 0; step < 3000; ++step) {
    if (!held.empty() && random.below(5) < 2) {
      std::swap(held.back(), held[random.below(std::ssize(held))]);
      list.give(held.back());
      std::fill_n(model.begin() + place(held.back()), held.back().size, '.');
      held.pop_back();
      continue;
    }
    const size_t size = 1 + random.below(20);
    size_t best = std::string::npos;
    for (size_t start = 1; start < model.size(); ++start) {
      const bool fits = model[start] == '.' && model[start - 1] != '.' && gap_at(start) >= size;
      if (fits && (best == std::string::npos || gap_at(start) < gap_at(best))) best = start;
    }
    const auto taken = list.take(size);
    ASSERT_EQ(taken ? place(*taken) : std::string::npos, best) << size << " bytes from " << model;
    if (!taken) continue;
    model.replace(best, size, size, '#');
    held.push_back(*taken);
  }

  EXPECT_FALSE(list.remove_if_whole(held.at(0).block, kSize));
  for (const auto& stretch : held) list.give(stretch);
  EXPECT_TRUE(list.remove_if_whole(0, kSize));
  EXPECT_TRUE(list.remove_if_whole(1, kSize));
  EXPECT_FALSE(list.take(1).has_value());
}

class Choice : public ::testing::Test {
 protected:
  std::vector<size_t> chosen(const std::vector<std::string>& wanted = {}) const {
    std::vector<size_t> indices;
    for (const auto& adapter : devices::choose(adapters, wanted)) indices.push_back(adapter->index);
    return indices;
  }

  void add(const char* name, Kind kind, uint32_t driver_version = 0, const char* problem = "") {
    vulkan::Adapter adapter;
    adapter.index = adapters.size();
    adapter.traits = {name, kind};
    adapter.driver_version = driver_version;
    adapter.problem = problem;
    adapters.push_back(std::make_shared<vulkan::Adapter>(adapter));
  }

  void SetUp() override {
    add("GeForce GT 420", Kind::Discrete, 0, "it lacks Vulkan 1.2");
    add("llvmpipe (LLVM 15)", Kind::Software, 22);
    add("llvmpipe (LLVM 20)", Kind::Software, 25);
    add("Intel UHD 620", Kind::Integrated);
    add("Radeon RX 580", Kind::Discrete);
  }

  std::vector<backend::AdapterRef> adapters;
  const std::string unusable = "0: GeForce GT 420 (cannot be used: it lacks Vulkan 1.2)";
};

TEST_F(Choice, TakesEveryUsableGpuBestFirstOrElseTheNewestSoftwareDriver) {
  EXPECT_THAT(chosen(), ElementsAre(4, 3));
  adapters.resize(3);
  EXPECT_THAT(chosen(), ElementsAre(2));
  adapters.resize(1);
  EXPECT_THAT(chosen(), IsEmpty());
}

TEST_F(Choice, TakesTheCpuOnlyWithNoGpuOrWhenAsked) {
  add("CPU (Intel Core i5)", Kind::Cpu);
  EXPECT_THAT(chosen(), ElementsAre(4, 3));
  EXPECT_THAT(chosen({"radeon", "Cpu"}), ElementsAre(4, 5));
  EXPECT_THAT(chosen({"5"}), ElementsAre(5));
  adapters.erase(adapters.begin() + 3, adapters.begin() + 5);
  EXPECT_THAT(chosen(), ElementsAre(5));
  EXPECT_EQ(devices::choose_vulkan(adapters).at(0)->index, 2);
  EXPECT_THAT([&] { chosen({"intel"}); }, throws("'intel'"));
}

TEST_F(Choice, TakesDevicesByIndexOrPartOfTheName) {
  EXPECT_THAT(chosen({"1", "INTEL", "580"}), ElementsAre(1, 3, 4));
  EXPECT_THAT(chosen({"llvmpipe", "llvmpipe"}), ElementsAre(2, 1));
}

TEST_F(Choice, ListsTheDevicesWhenANameMatchesNoUsableOne) {
  for (const char* name : {"0", "geforce", "9", "tpu"}) {
    EXPECT_THAT([&] { chosen({name}); }, throws("PUMICE_DEVICE", name, unusable, "4: Radeon RX 580"));
  }
  EXPECT_THAT([&] { chosen({"4", "radeon"}); }, throws("'radeon'", "already chosen"));
}

TEST_F(Choice, ExplainsWhyThereIsNoDeviceAndWhatToInstall) {
  const auto says = [](const std::string& cause) {
    const bool is_windows = std::string_view(kSystemName) == "windows";
    return AllOf(HasSubstr(cause), HasSubstr(is_windows ? "graphics driver" : "mesa-vulkan-drivers"));
  };
  EXPECT_THAT(devices::explain_absence({{adapters[0]}}), says(unusable));
  EXPECT_THAT(devices::explain_absence({}), says("Devices: none"));
  EXPECT_THAT(devices::explain_absence({.problem = "The loader is missing"}), says("The loader is missing."));
}

TEST(Emulation, NeverExceedsTheRealDevice) {
  using C = Traits;
  const C weak{.memory_bytes = 1 << 28,
               .max_allocation_bytes = 1 << 27,
               .shared_memory_bytes = 1 << 14,
               .max_group_threads = 128};
  for (const std::string_view profile : vulkan::emulation_profiles()) {
    for (const C& real : {weak, large_gpu()}) {
      const C emulated = vulkan::emulate(profile, real);
      for (const auto limit :
           {&C::memory_bytes, &C::max_allocation_bytes, &C::shared_memory_bytes, &C::max_group_threads}) {
        EXPECT_GT(emulated.*limit, 0) << profile;
        EXPECT_LE(emulated.*limit, real.*limit) << profile;
      }
      for (const auto feature :
           {&C::unified_memory, &C::storage_8bit, &C::storage_16bit, &C::float64, &C::divides_exactly}) {
        EXPECT_LE(emulated.*feature, real.*feature) << profile;
      }
      EXPECT_EQ(emulated.keeps_nan & ~real.keeps_nan, 0U) << profile;
    }
  }
}

TEST(Emulation, TakesTheLimitsOfTheNamedCard) {
  const Traits card = vulkan::emulate("GTX1060", large_gpu());
  EXPECT_EQ(card.name, "Large GPU as gtx1060");
  EXPECT_EQ(card.memory_bytes, int64_t{6} << 30);
  EXPECT_FALSE(card.unified_memory);
  EXPECT_FALSE(vulkan::emulate("wsl2", large_gpu()).storage_8bit);
  const Traits dozen = vulkan::emulate("dozen", large_gpu());
  EXPECT_TRUE(dozen.float64 && dozen.storage_16bit && !dozen.storage_8bit && dozen.imitates_unfused_fma);
  EXPECT_EQ(vulkan::emulate("native", large_gpu()).name, "Large GPU");
  EXPECT_THAT([] { vulkan::emulate("voodoo2", large_gpu()); },
              throws("PUMICE_EMULATE=voodoo2", "native", "rx580"));
}

}  // namespace
}  // namespace pumice::tests

#include "base/settings.h"

#include <map>

#include "helpers.h"

namespace pumice::tests {
namespace {

Settings parse(const std::map<std::string, std::string>& environment, const Settings& defaults = {}) {
  const auto lookup = [&](const char* variable) {
    return environment.contains(variable) ? environment.at(variable).c_str() : nullptr;
  };
  return Settings::parse(lookup, defaults);
}

void expect_refused(const std::string& variable, std::initializer_list<std::string> values,
                    const char* forms) {
  for (const std::string& value : values) {
    const std::string complaint = std::string(variable).append("=").append(value).append(" is not valid");
    EXPECT_THAT([&] { parse({{variable, value}}); }, throws(complaint, forms));
  }
}

TEST(Settings, ReadsListsLevelsAndFoldersDespiteStrayWhitespace) {
  const Settings parsed = parse({{"PUMICE_DEVICE", " 1, RX 580 ,\r"},
                                 {"PUMICE_EMULATE", "wsl2,native\r\n"},
                                 {"PUMICE_DEBUG", "\t3\r"},
                                 {"PUMICE_DUMP", "my kernels\r"},
                                 {"PUMICE_CACHE_DIR", " cache "}});
  EXPECT_THAT(parsed.devices, ElementsAre("1", "RX 580"));
  EXPECT_THAT(parsed.emulate, ElementsAre("wsl2", "native"));
  EXPECT_EQ(parsed.debug, DebugLevel::Fusion);
  EXPECT_EQ(parsed.dump_dir, std::filesystem::current_path() / "my kernels");
  EXPECT_EQ(parsed.cache_dir, std::filesystem::current_path() / "cache");
}

TEST(Settings, ReadsEachFlagInEverySpelling) {
  const std::map<std::string, bool Settings::*> flags{{"PUMICE_STRICT", &Settings::strict},
                                                      {"PUMICE_FUSION", &Settings::fusion},
                                                      {"PUMICE_WINOGRAD", &Settings::winograd},
                                                      {"PUMICE_VALIDATE", &Settings::validate},
                                                      {"PUMICE_POISON", &Settings::poison}};
  for (const auto& [variable, flag] : flags) {
    SCOPED_TRACE(variable);
    for (const char* on : {"1", "True", "ON", " yes\r"}) EXPECT_TRUE(parse({{variable, on}}).*flag) << on;
    for (const char* off : {"0\r", "false", "Off", "NO"}) EXPECT_FALSE(parse({{variable, off}}).*flag) << off;
    expect_refused(variable, {"2", "maybe", "yes please"}, "1 or 0");
  }
}

TEST(Settings, ReadsSizesAsPeopleWriteThem) {
  const auto bytes = [](const char* text) { return parse({{"PUMICE_MEMORY_LIMIT", text}}).memory_limit; };
  for (const char* text : {"4g", "4G", "4GB", "4 GiB", " 4gb\r", "4096M", "4294967296"}) {
    EXPECT_EQ(bytes(text), int64_t{4} << 30) << text;
  }
  EXPECT_EQ(bytes("1.5G"), 1536 << 20);
  EXPECT_EQ(bytes("0.25 k"), 256);
  EXPECT_EQ(bytes("100 B"), 100);
  EXPECT_EQ(bytes("2T"), int64_t{2} << 40);
}

TEST(Settings, KeepsTheDefaultOfAnUnsetOrBlankVariable) {
  const Settings parsed = parse(
      {{"PUMICE_FUSION", ""}, {"PUMICE_DEVICE", " "}, {"PUMICE_CACHE_DIR", "\r"}, {"PUMICE_STRICT", "0"}},
      {.devices = {"1"}, .strict = true, .memory_limit = 64, .cache_dir = "cache"});
  EXPECT_TRUE(parsed.fusion);
  EXPECT_THAT(parsed.devices, ElementsAre("1"));
  EXPECT_EQ(parsed.cache_dir, "cache");
  EXPECT_EQ(parsed.memory_limit, 64);
  EXPECT_FALSE(parsed.strict);
}

TEST(Settings, RefusesAMalformedValueWithTheValidForms) {
  expect_refused("PUMICE_MEMORY_LIMIT", {"lots", "0", "-1G", "1,5G", "4X", "G", "1e9", "999999999T"},
                 "512M, 4G");
  expect_refused("PUMICE_DEBUG", {"5", "-1", "12", "on"}, "from 0 to 4");
  expect_refused("PUMICE_DEVICE", {", ,"}, "indices or parts of names");
  expect_refused("PUMICE_EMULATE", {","}, "names of devices");
}

}  // namespace
}  // namespace pumice::tests

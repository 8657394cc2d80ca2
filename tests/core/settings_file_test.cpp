#include "base/settings_file.h"

#include <fstream>

#include "base/files.h"
#include "base/settings.h"
#include "helpers.h"

namespace pumice::tests {
namespace {

class SettingsFile : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  void write(std::string_view text) const {
    std::filesystem::create_directories(folder);
    std::ofstream(file, std::ios::binary) << text;
  }
  std::string contents() const {
    std::ifstream stream(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }
  Settings load(const char* device = nullptr) const {
    const auto lookup = [&](std::string_view variable) {
      return variable == "PUMICE_DEVICE" ? device : nullptr;
    };
    return Settings::parse(lookup, {.settings_file = file});
  }

  std::filesystem::path folder =
      ::testing::TempDir() / from_utf8("Zoë's 设置 " + std::to_string(std::random_device()()));
  std::filesystem::path file = folder / "settings.json";
};

TEST_F(SettingsFile, LoadsAsPeopleEditIt) {
  write(
      "\xEF\xBB\xBF// Mine.\r\n{\r\n"
      "\t\"device\": [1, \"llvmpipe (LLVM 21, 256 bits)\",],  # both\r\n"
      "\t\"memory_limit\": \"4 GB\", /* \"debug\": 4, */ \"fusion\": false, \"strict\": \"yes\", "
      "\"emulate\": null,\r\n"
      "\t\"cache_dir\": \"a//b#c\", \"from_a_later_release\": {\"x\": [1]},\r\n"
      "\t// \"poison\": true\r\n}\r\n");
  const Settings loaded = load();
  EXPECT_THAT(loaded.devices, ElementsAre("1", "llvmpipe (LLVM 21, 256 bits)"));
  EXPECT_EQ(loaded.memory_limit, int64_t{4} << 30);
  EXPECT_EQ(loaded.debug, DebugLevel::Off);
  EXPECT_TRUE(loaded.strict && !loaded.fusion && !loaded.poison);
  EXPECT_EQ(loaded.cache_dir, folder / "a//b#c");
}

TEST_F(SettingsFile, NamesFoldersInAnyAlphabet) {
  write(R"({"cache_dir": "ядра и ü"})");
  EXPECT_EQ(load().cache_dir, folder / u8"ядра и ü");
}

TEST_F(SettingsFile, IsSavedWhileAReaderKeepsItOpen) {
  write("{}");
  const std::ifstream reader(file);
  save_setting(file, "device", "A");
  EXPECT_THAT(load().devices, ElementsAre("A"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST_F(SettingsFile, MayBeMissingOrBlankAndYieldsToTheEnvironment) {
  EXPECT_THAT(load().devices, IsEmpty());
  write(" // Nothing yet.");
  EXPECT_THAT(load().devices, IsEmpty());
  write(R"({"device": "RX 580"})");
  EXPECT_EQ(load().devices_origin, "the settings file " + in_utf8(file));
  EXPECT_THAT(load("0").devices, ElementsAre("0"));
  EXPECT_EQ(load("0").devices_origin, "PUMICE_DEVICE");
}

TEST_F(SettingsFile, ABrokenOneGivesItsPathAndTheCauseAndIsNotOverwritten) {
  const std::pair<std::string, std::string> cases[] = {
      {"{\n  \"device\": RX 580\n}", "line 2, column 13"},
      {R"({"device": "1")", "unexpected end of input"},
      {"[1]", "expected an object"},
      {"{} /* and", "never ends"},
      {std::string("\xFF\xFE{\0}\0", 6), "not saved as UTF-8"},
      {std::string(1000, '['), "nests more than 16 deep"},
      {std::string(100'000, ' '), "larger than 64 KiB"},
  };
  for (const auto& [text, cause] : cases) {
    write(text);
    EXPECT_THAT([&] { load(); }, throws(in_utf8(file), cause));
    EXPECT_THAT([&] { save_setting(file, "device", "0"); }, throws(in_utf8(file), cause));
    EXPECT_EQ(contents(), text);
  }
  write(R"({"memory_limit": "lots"})");
  EXPECT_THAT([&] { load(); }, throws(in_utf8(file), "\"memory_limit\" cannot be lots", "512M, 4G"));
}

TEST_F(SettingsFile, SavingChangesOneValueAndKeepsTheRest) {
  save_setting(file, "device", "A");
  EXPECT_EQ(contents(), "{\n  \"device\": \"A\"\n}\n");
  const std::pair<std::string, std::string> cases[] = {
      {R"({"x": {"device": 1}, /* "device": 2 */ "device" : [3, "]"] ,} // end)",
       R"({"x": {"device": 1}, /* "device": 2 */ "device" : "A" ,} // end)"},
      {R"({"dump": "device", "device":0})", R"({"dump": "device", "device":"A"})"},
      {"{\r\n  \"strict\": true\r\n}", "{\r\n  \"device\": \"A\",\r\n  \"strict\": true\r\n}"},
      {R"({"device": 1, "device": -2.5e3 , "x": 4})", R"({"device": 1, "device": "A" , "x": 4})"},
      {R"({"\u0064evice": {"a": [1]}, "x": null})", R"({"\u0064evice": "A", "x": null})"},
      {R"({"device":null})", R"({"device":"A"})"},
      {"{}", "{\n  \"device\": \"A\"\n}"},
      {"// {", "// {\n{\n  \"device\": \"A\"\n}\n"},
  };
  for (const auto& [before, after] : cases) {
    write(before);
    save_setting(file, "device", "A");
    EXPECT_EQ(contents(), after);
    EXPECT_THAT(load().devices, ElementsAre("A"));
  }
}

}  // namespace
}  // namespace pumice::tests

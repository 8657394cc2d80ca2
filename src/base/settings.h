#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace pumice {

/// What PUMICE_DEBUG prints. Each level includes those before it.
enum class DebugLevel : uint8_t { Off, Devices, Kernels, Fusion, Source };

/// Everything that users can set. docs/settings.md describes each one.
struct Settings {
  std::vector<std::string> devices;
  std::vector<std::string> emulate;
  std::optional<int> threads;
  std::string instructions;
  bool strict = false;
  bool fusion = true;
  bool winograd = true;
  std::optional<bool> tf32;
  bool validate = false;
  bool poison = false;
  std::optional<int64_t> memory_limit;
  std::optional<int64_t> wide_index_from;
  DebugLevel debug = DebugLevel::Off;
  std::filesystem::path dump_dir;
  std::filesystem::path cache_dir;
  std::filesystem::path tuning_file;
  std::filesystem::path settings_file;
  /// What an error about `devices` blames.
  std::string devices_origin = "PUMICE_DEVICE";

  using Lookup = std::function<const char*(const char* variable)>;

  /// `defaults`, overridden by the settings file, and then by each variable that `lookup` finds set and not
  /// blank. Throws InvalidArgument for a broken file, and with the valid forms for a malformed value.
  static Settings parse(const Lookup& lookup, Settings defaults);
};

/// Lets the embedding program supply defaults, such as its platform's cache folder.
/// Has no effect once `settings()` has been read.
void set_default_settings(Settings defaults);

/// The settings file that `settings()` reads, even if it is broken. Empty if there is to be none.
std::filesystem::path settings_file();

/// The process's settings, read at the first call.
const Settings& settings();

}  // namespace pumice

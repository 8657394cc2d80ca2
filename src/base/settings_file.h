#pragma once

#include <filesystem>
#include <map>
#include <string>

/// The settings file: a JSON object, with comments and trailing commas allowed. Every later release must read
/// what this one does. Both functions throw InvalidArgument, with the path and the cause.
namespace pumice {

/// Each value as its variable would hold it. Empty if there is no such file.
std::map<std::string, std::string> read_settings_file(const std::filesystem::path& file);

/// Changes or adds one value, and leaves the rest of the file as it was written.
void save_setting(const std::filesystem::path& file, const std::string& name, const std::string& value);

}  // namespace pumice

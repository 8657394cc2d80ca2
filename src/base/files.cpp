#include "base/files.h"

#include <fmt/format.h>

#include <fstream>
#include <random>

namespace pumice {

std::error_code replace_file(const std::filesystem::path& path, std::string_view contents) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  // The draft keeps the extension, so that a cache can trim one that a crash left behind.
  std::filesystem::path draft = path;
  draft.replace_extension(fmt::format("{:x}{}", std::random_device()(), path.extension().string()));

  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) std::filesystem::rename(draft, path, error);
  std::filesystem::remove(draft, ignored);
  return error;
}

}  // namespace pumice

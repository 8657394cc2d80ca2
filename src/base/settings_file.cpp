#include "base/settings_file.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/check.h"
#include "base/files.h"

namespace pumice {
namespace {

using nlohmann::json;

constexpr uintmax_t kLargestSettingsFile = 64 << 10;
constexpr int kDeepestSetting = 16;
constexpr std::string_view kJsonSpace = " \t\r\n";

/// `text` as strict JSON, with blanks in place of comments, trailing commas and a byte-order mark. So each
/// position means the same in both.
std::string strict_json(std::string text) {
  const auto blank = [&](size_t from, size_t to) {
    for (size_t at = from; at < std::min(to, text.size()); ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
  };
  if (text.starts_with("\xEF\xBB\xBF")) blank(0, 3);
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with('"')) {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (rest.starts_with("//") || rest.starts_with('#')) {
      blank(at, text.find_first_of("\r\n", at));
    } else if (rest.starts_with("/*")) {
      const size_t close = text.find("*/", at + 2);
      require(close != std::string::npos, "a comment that starts with /* never ends");
      blank(at, close + 2);
    } else if ((rest.starts_with('}') || rest.starts_with(']')) && at > 0) {
      const size_t previous = text.find_last_not_of(kJsonSpace, at - 1);
      if (previous != std::string::npos && text[previous] == ',') blank(previous, previous + 1);
    }
  }
  return text;
}

std::string text_of_file(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return {};
  require(std::filesystem::file_size(file) <= kLargestSettingsFile, "it is larger than 64 KiB");
  std::ifstream stream = open_to_read(file);
  std::string text{std::istreambuf_iterator<char>(stream), {}};
  require(text.find('\0') == std::string::npos, "it is not saved as UTF-8");
  return text;
}

struct Document {
  json object = json::object();
  /// Where each member's value begins and ends in the text.
  std::map<std::string, std::pair<size_t, size_t>> spans;
};

Document parse_settings(const std::string& strict) {
  Document document;
  if (strict.find_first_not_of(kJsonSpace) == std::string::npos) return document;
  std::istringstream stream(strict);
  std::pair<size_t, size_t>* span = nullptr;
  document.object = json::parse(stream, [&](int depth, json::parse_event_t event, const json& parsed) {
    require(depth <= kDeepestSetting, "it nests more than {} deep", kDeepestSetting);
    if (depth != 1) return true;
    // The parser has read just as far as this event, but for one character that shows where a number ends.
    const size_t here = static_cast<size_t>(stream.tellg()) - (parsed.is_number() ? 1 : 0);
    if (event == json::parse_event_t::key) {
      span = &document.spans[parsed];
      span->first = strict.find_first_not_of(": \t\r\n", here);
    }
    if (span != nullptr) span->second = here;
    return true;
  });
  require(document.object.is_object(), R"(expected an object, such as {{"device": "1"}})");
  return document;
}

std::string as_variable(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  std::string list;
  for (const json& item : value) list += (list.empty() ? "" : ",") + as_variable(item);
  return list;
}

std::string with_setting(std::string text, const std::string& name, const std::string& value) {
  const std::string strict = strict_json(text);
  const auto spans = parse_settings(strict).spans;
  if (spans.contains(name)) {
    const auto [begin, end] = spans.at(name);
    return text.replace(begin, end - begin, json(value).dump());
  }
  const std::string_view line_end = text.find("\r\n") != std::string::npos ? "\r\n" : "\n";
  const std::string member = fmt::format("{}  {}: {}{}", line_end, json(name).dump(), json(value).dump(),
                                         spans.empty() ? line_end : ",");
  if (const size_t open = strict.find('{'); open != std::string::npos) return text.insert(open + 1, member);
  return fmt::format("{}{}{{{}}}{}", text, text.empty() ? "" : line_end, member, line_end);
}

template <class Read>
auto reading(const std::filesystem::path& file, Read read) {
  try {
    return read(text_of_file(file));
  } catch (const std::exception& error) {
    // The parser starts with its own code for the error, and ends by quoting bytes that need not be text.
    std::string_view cause = error.what();
    if (cause.starts_with("[json")) cause.remove_prefix(cause.find("] ") + 2);
    fail("the settings file {} cannot be read: {}. Mend it, or delete it to start again", in_utf8(file),
         cause.substr(0, cause.find("; last read")));
  }
}

}  // namespace

std::map<std::string, std::string> read_settings_file(const std::filesystem::path& file) {
  const json object =
      reading(file, [](const std::string& text) { return parse_settings(strict_json(text)).object; });
  std::map<std::string, std::string> values;
  for (const auto& [name, value] : object.items()) values[name] = as_variable(value);
  return values;
}

void save_setting(const std::filesystem::path& file, const std::string& name, const std::string& value) {
  const std::string text =
      reading(file, [&](const std::string& old) { return with_setting(old, name, value); });
  // Through a link, such as one into a repository of dotfiles.
  const std::error_code error = replace_file(std::filesystem::weakly_canonical(file), text);
  require(!error, "the settings file {} cannot be written: {}", in_utf8(file), error.message());
}

}  // namespace pumice

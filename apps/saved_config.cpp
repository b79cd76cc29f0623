#include "odeon/apps/saved_config.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>

namespace odeon {
namespace {

namespace fs = std::filesystem;

using SettingTexts = std::map<std::string, std::string>;

/// The order of states, parameters, observations and the like is that of the model's tensors.
bool order_counts(const std::string& name) {
  const bool lists_physics = name.starts_with("physics.") && std::ranges::count(name, '.') == 1;
  return lists_physics || name == "data.observe" || name == "data.columns";
}

void add_texts(const Setting& setting, SettingTexts& texts) {
  if (setting.is_list()) {
    for (const auto& item : setting.items()) add_texts(item, texts);
  } else if (setting.is_map()) {
    if (order_counts(setting.name()))
      texts[setting.name()] = fmt::format("keys {}", fmt::join(setting.keys(), ", "));
    for (const auto& [key, entry] : setting.entries()) add_texts(entry, texts);
  } else if (setting.given()) {
    texts[setting.name()] = setting.as<std::string>();
  }
}

/// Every single value by its dotted name. It reads a copy, since reading marks a key as known.
SettingTexts texts_of(const Setting& setting) {
  SettingTexts texts;
  add_texts(Setting::parse(setting.yaml()), texts);
  return texts;
}

/// A saved configuration's paths are absolute, whichever module reads them.
bool is_saved_path(const std::string& text) { return text.starts_with('/'); }

bool names_a_file(const fs::path& path) {
  std::error_code absent;
  const auto pattern = path.filename().string();
  if (!pattern.contains('*')) return fs::is_regular_file(path, absent);
  return std::ranges::any_of(
      fs::directory_iterator(path.parent_path(), absent), [&](const fs::directory_entry& entry) {
        return fnmatch(pattern.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0;
      });
}

std::string yaml_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted.append(letter == '\'' ? 2 : 1, letter);
  return quoted + "'";
}

fs::path location_of(const RunFolder& folder) {
  return (fs::absolute(folder.path()) / "").lexically_normal();
}

/// One name for a file, through whichever links and `..` it was reached.
std::string comparable_text(const std::string& text) {
  if (!is_saved_path(text)) return text;
  std::error_code error;
  const auto resolved = fs::weakly_canonical(text, error);
  return error ? text : resolved.string();
}

/// Points the saved data at the files given now, of which the fingerprint is the judge.
void adopt_data_paths(const Setting& saved, const SettingTexts& given) {
  std::vector<std::string> files;
  for (size_t i = 0; given.contains(fmt::format("data.file.{}", i)); ++i)
    files.push_back(yaml_quoted(given.at(fmt::format("data.file.{}", i))));
  const auto data = saved["data"];
  if (data["file"].given() && !files.empty())
    data["file"].replace(fmt::format("[{}]", fmt::join(files, ", ")));
  if (data["file"].given() && given.contains("data.file"))
    data["file"].replace(yaml_quoted(given.at("data.file")));
  if (data["split"]["file"].given() && given.contains("data.split.file"))
    data["split"]["file"].replace(yaml_quoted(given.at("data.split.file")));
}

/// A grid that was saved without `detail` was classical, had no outputs of its own, and let its
/// learned terms act at rest.
void upgrade_grid(const Setting& saved) {
  const auto texts = texts_of(saved);
  const auto module = texts.find("physics.module");
  if (module == texts.end() || module->second != "grid" || texts.contains("physics.detail")) return;
  for (const auto* former : {"detail=classical", "pmu=false", "keep_equilibrium=false"})
    saved.assign(fmt::format("physics.{}", former));
}

}  // namespace

void record_location(const RunFolder& folder, Archive& origin) {
  origin.texts["folder"] = {location_of(folder).string()};
}

Setting load_saved_config(const RunFolder& folder, const Archive& origin) {
  auto setting = Setting::load(folder.config());
  upgrade_grid(setting);
  if (!origin.texts.contains("folder")) return setting;
  const fs::path then = origin.texts.at("folder").at(0);
  const auto now = location_of(folder);
  if (now == then) return setting;
  for (const auto& [name, text] : texts_of(setting)) {
    if (!is_saved_path(text)) continue;
    const auto route = fs::path(text).lexically_normal().lexically_relative(then);
    // The folder may be named through a link.
    for (const auto& start : {now, fs::canonical(now)}) {
      const auto moved = (start / route).lexically_normal();
      if (!names_a_file(moved)) continue;
      if (moved != text) setting.assign(fmt::format("{}={}", name, yaml_quoted(moved.string())));
      break;
    }
  }
  return setting;
}

std::string first_difference(const Setting& saved, const Config& given, bool with_data_paths) {
  auto now = texts_of(given.source);
  if (!with_data_paths) adopt_data_paths(saved, now);
  auto then = texts_of(Config(saved, given.own).source);
  if (!with_data_paths && !given.source["time"]["origin"].given()) {
    now.erase("time.origin");
    then.erase("time.origin");
  }
  for (const auto& [name, text] : now) {
    if (!then.contains(name) || comparable_text(then.at(name)) != comparable_text(text))
      return name;
  }
  for (const auto& [name, text] : then) {
    if (!now.contains(name)) return name;
  }
  return "";
}

}  // namespace odeon

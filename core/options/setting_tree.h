#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

/// The storage behind Setting: YAML with its traps removed and each entry's origin kept.
struct SettingTree {
  enum class Kind : uint8_t { Absent, Scalar, List, Map };

  Kind kind = Kind::Absent;
  std::string key;
  std::string name;
  std::string text;
  Place place;
  std::shared_ptr<const std::filesystem::path> folder;  ///< What a relative path counts from.
  bool asked = false;

  bool recorded = false;  ///< A default, which the user did not write.
  std::vector<std::shared_ptr<SettingTree>> children;
  std::map<std::string, size_t> positions;

  /// The child called `child_key`, added as absent if there is none.
  std::shared_ptr<SettingTree> child(const std::string& child_key);
};

/// Fills `tree` from YAML text. Refuses repeated keys, formulas that YAML cut at a comma and
/// runaway aliases; expands `<<`. With `numbered`, places are `origin:line`.
void parse_yaml(const std::string& text, const std::string& origin, bool numbered,
                SettingTree& tree);

std::string write_yaml(const SettingTree& tree);

}  // namespace odeon

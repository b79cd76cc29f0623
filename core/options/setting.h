#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

struct SettingTree;

/// A handle to one entry of a configuration, which may be absent.
///
/// Reading is strict, and every error names the file and line. The tree remembers which keys were
/// asked for, so `reject_unknown` needs no second list of names, and which defaults were used, so
/// `yaml` gives a configuration with all of them filled in.
class Setting {
 public:
  static Setting load(const std::filesystem::path& file);
  /// `name` stands for the file in messages; relative paths count from its folder.
  static Setting parse(const std::string& text, const std::filesystem::path& name = "config");

  /// Applies `key.path=value`, where a number in the path indexes a list. A list, a map or text in
  /// quotes is YAML, and any other value is taken as typed. Without one, it removes the entry.
  void assign(const std::string& assignment) const;

  /// Replaces this entry by a piece of YAML.
  void replace(const std::string& text) const;

  bool given() const;
  bool is_map() const;
  bool is_list() const;
  Place place() const;
  /// The dotted path from the top, such as `solver.rtol`.
  const std::string& name() const;

  Setting operator[](const std::string& key) const;
  std::vector<std::string> keys() const;
  /// Whether this is a map that gives the key. Asking does not make it a known one.
  bool has(const std::string& key) const;
  /// The entries of a map whose keys the user chooses; none if absent.
  std::vector<std::pair<std::string, Setting>> entries() const;
  /// The items of a list; a single value counts as a list of one.
  std::vector<Setting> items() const;

  /// Each throws if the entry is absent. A number may be a formula of constants, such as `1/12`.
  void get(double& value) const;
  void get(int64_t& value) const;
  void get(bool& value) const;
  void get(std::string& value) const;
  void get(std::filesystem::path& value) const;
  /// The rows of a matrix are laid end to end.
  void get(std::vector<double>& values) const;
  template <class T>
  void get(std::vector<T>& values) const {
    values.clear();
    for (const auto& item : items()) item.get(values.emplace_back());
  }
  template <class T>
  T as() const {
    T value{};
    get(value);
    return value;
  }

  /// Overwrites `field` if the entry is given, and otherwise records the field as its default.
  template <class T>
  void read(T& field) const {
    given() ? get(field) : record(field);
  }
  template <class T>
  void read(std::optional<T>& field) const {
    if (given()) field = as<T>();
  }
  /// Reads an enumeration whose values are numbered like `names`.
  template <class Enum>
  void read(Enum& field, const std::vector<std::string>& names) const {
    field = static_cast<Enum>(choose(static_cast<size_t>(field), names));
  }

  /// Writes a value into the configuration.
  template <class T>
  void record(const T& value) const {
    record_text(fmt::format("{}", value));
  }
  template <class T>
  void record(const std::vector<T>& values) const {
    for (size_t i = 0; const auto& item : record_list(values.size())) item.record(values[i++]);
  }
  std::vector<Setting> record_list(size_t size) const;

  /// Throws for the first key, at any depth, that nothing has asked for.
  void reject_unknown() const;
  std::string yaml() const;

 private:
  explicit Setting(std::shared_ptr<SettingTree> tree, std::shared_ptr<SettingTree> parent = {});
  const std::string& scalar(std::string_view expected) const;
  [[noreturn]] void fail_missing() const;
  size_t choose(size_t fallback, const std::vector<std::string>& names) const;
  void record_text(std::string text) const;

  std::shared_ptr<SettingTree> tree_;
  std::shared_ptr<SettingTree> parent_;
};

}  // namespace odeon

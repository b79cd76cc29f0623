#include "odeon/core/options/setting.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "odeon/core/files.h"
#include "odeon/core/formula/formula.h"
#include "odeon/core/options/setting_tree.h"
#include "odeon/core/options/yaml_advice.h"

namespace odeon {
namespace {

constexpr uintmax_t kLargestConfiguration = 16 << 20;

std::shared_ptr<const std::filesystem::path> shared_folder(const std::filesystem::path& folder) {
  return std::make_shared<const std::filesystem::path>(folder);
}

void place_by_keys(SettingTree& tree) {
  for (const auto& child : tree.children) {
    child->place = {child->name};
    place_by_keys(*child);
  }
}

}  // namespace

Setting::Setting(std::shared_ptr<SettingTree> tree, std::shared_ptr<SettingTree> parent)
    : tree_(std::move(tree)), parent_(std::move(parent)) {}

Setting Setting::load(const std::filesystem::path& file) {
  auto text = read_file(file, kLargestConfiguration);
  // YAML allows lines to end in a return alone, but the parser does not.
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  return parse(text, file);
}

Setting Setting::parse(const std::string& text, const std::filesystem::path& name) {
  auto tree = std::make_shared<SettingTree>();
  tree->folder = shared_folder(name.parent_path());
  parse_yaml(text, name.string(), !name.empty(), *tree);
  // Text without a name was written by a program, so its lines would mean nothing to the user.
  if (name.empty()) place_by_keys(*tree);
  return Setting(tree);
}

void Setting::assign(const std::string& assignment) const {
  const Place origin{"--set " + excerpt(assignment)};
  const auto equals = assignment.find('=');
  origin.require(equals != std::string::npos && equals > 0, "expected key.path=value");
  auto tree = tree_;
  for (const auto part : std::views::split(std::string_view(assignment).substr(0, equals), '.')) {
    const std::string key(part.begin(), part.end());
    if (tree->kind == SettingTree::Kind::List) {
      origin.require(tree->positions.contains(key), "'{}' is a list of {}, counted from 0",
                     tree->name, tree->children.size());
    } else {
      tree->kind = SettingTree::Kind::Map;
    }
    const bool added = !tree->positions.contains(key);
    tree = tree->child(key);
    if (added) tree->place = origin;
  }

  tree->place = origin;
  tree->folder = shared_folder({});
  auto value = assignment.substr(equals + 1);
  value.erase(0, value.find_first_not_of(" \t"));
  value.erase(value.find_last_not_of(" \t\r\n") + 1);
  if (is_yaml_value(value)) {
    Setting(tree).replace(value.contains('\n') ? assignment.substr(equals + 1) : value);
    origin.require(Setting(tree).given() || !value.contains('\n'),
                   "YAML finds no value in these lines; put them in quotes");
    return;
  }
  Setting(tree).replace("''");
  tree->text = value;
}

void Setting::replace(const std::string& text) const {
  const auto origin = place();
  *tree_ = SettingTree{
      .key = tree_->key, .name = tree_->name, .folder = tree_->folder, .asked = tree_->asked};
  parse_yaml(text, origin.text, false, *tree_);
}

std::vector<std::string> Setting::keys() const {
  std::vector<std::string> all;
  for (const auto& child : tree_->children) all.push_back(child->key);
  return all;
}

bool Setting::has(const std::string& key) const {
  return is_map() && tree_->positions.contains(key) && Setting(tree_->child(key)).given();
}

bool Setting::given() const { return tree_->kind != SettingTree::Kind::Absent && !tree_->recorded; }
bool Setting::is_map() const { return tree_->kind == SettingTree::Kind::Map; }
bool Setting::is_list() const { return tree_->kind == SettingTree::Kind::List; }
Place Setting::place() const { return tree_->place; }
const std::string& Setting::name() const { return tree_->name; }

Setting Setting::operator[](const std::string& key) const {
  place().require(!given() || is_map(), "{} must hold keys, such as '{}:'",
                  name().empty() ? "the file" : "'" + name() + "'", key);
  auto child = tree_->child(key);
  child->asked = true;
  return Setting(child, tree_);
}

std::vector<std::pair<std::string, Setting>> Setting::entries() const {
  place().require(!given() || is_map(), "'{}' must hold 'name: value' pairs", name());
  std::vector<std::pair<std::string, Setting>> entries;
  for (const auto& child : tree_->children) {
    child->asked = true;
    if (child->kind != SettingTree::Kind::Absent) entries.emplace_back(child->key, Setting(child));
  }
  return entries;
}

std::vector<Setting> Setting::items() const {
  if (!given()) fail_missing();
  if (!is_list()) return {*this};
  std::vector<Setting> items;
  for (const auto& child : tree_->children) {
    child->asked = true;
    items.push_back(Setting(child));
  }
  return items;
}

void Setting::fail_missing() const {
  if (parent_) {
    for (const auto& sibling : parent_->children) {
      sibling->place.require(sibling->asked || !resembles(sibling->key, tree_->key),
                             "unknown key '{}'; did you mean '{}'?", sibling->name, tree_->key);
    }
  }
  place().fail("'{}' needs a value", name());
}

const std::string& Setting::scalar(std::string_view expected) const {
  if (!given()) fail_missing();
  place().require(tree_->kind == SettingTree::Kind::Scalar, "'{}' must be {}, not a {}{}", name(),
                  expected, is_list() ? "list" : "map",
                  expected == "text" ? "; put text with brackets or ': ' in quotes" : "");
  return tree_->text;
}

void Setting::get(double& value) const {
  const auto& text = scalar("a number");
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) {
    value = constant_formula(text).value_or(NAN);
  }
  place().require(std::isfinite(value), "'{}' must be a finite number, got '{}'", name(),
                  excerpt(text));
}

void Setting::get(int64_t& value) const {
  const auto number = as<double>();
  place().require(number == std::floor(number) && std::abs(number) < 0x1p53,
                  "'{}' must be a whole number, got {}", name(), number);
  value = static_cast<int64_t>(number);
}

void Setting::get(bool& value) const {
  const auto word = lower_case(scalar("true or false"));
  value = word == "true" || word == "yes" || word == "on";
  place().require(value || word == "false" || word == "no" || word == "off",
                  "'{}' must be true or false, got '{}'", name(), excerpt(word));
}

void Setting::get(std::vector<double>& values) const {
  values.clear();
  for (const auto& item : items()) {
    std::ranges::copy(
        item.is_list() ? item.as<std::vector<double>>() : std::vector{item.as<double>()},
        std::back_inserter(values));
  }
}

void Setting::get(std::string& value) const { value = scalar("text"); }

void Setting::get(std::filesystem::path& value) const {
  value = *tree_->folder / scalar("a path");
  // A run's copy of the configuration lives in another folder.
  tree_->text = std::filesystem::absolute(value).string();
}

size_t Setting::choose(size_t fallback, const std::vector<std::string>& names) const {
  auto word = names.at(fallback);
  read(word);
  const auto found = std::ranges::find(names, lower_case(word));
  if (found == names.end()) {
    place().fail("'{}' cannot be '{}'; {}", name(), excerpt(word), suggest(word, names));
  }
  return found - names.begin();
}

void Setting::record_text(std::string text) const {
  tree_->kind = SettingTree::Kind::Scalar;
  tree_->text = std::move(text);
  tree_->recorded = true;
}

std::vector<Setting> Setting::record_list(size_t size) const {
  tree_->kind = SettingTree::Kind::List;
  tree_->recorded = true;
  std::vector<Setting> items;
  for (size_t i = 0; i < size; ++i) {
    items.push_back(Setting(tree_->child(std::to_string(i))));
    items.back().tree_->asked = true;
  }
  return items;
}

void Setting::reject_unknown() const {
  for (const auto& child : tree_->children) {
    if (!child->asked) {
      std::vector<std::string> known;
      for (const auto& other : tree_->children) {
        if (other->asked) known.push_back(other->key);
      }
      child->place.fail("unknown key '{}'; {}", excerpt(child->name), suggest(child->key, known));
    }
    Setting(child).reject_unknown();
  }
}

std::string Setting::yaml() const { return write_yaml(*tree_); }

}  // namespace odeon

#include "odeon/core/options/setting_tree.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "odeon/core/options/yaml_advice.h"

namespace odeon {
namespace {

using Kind = SettingTree::Kind;

constexpr int kDeepestNesting = 64;
constexpr size_t kEntriesFromAliases = 100'000;

class YamlReader {
 public:
  YamlReader(std::string origin, bool numbered, size_t text_size)
      : origin_(std::move(origin)), numbered_(numbered), budget_(text_size + kEntriesFromAliases) {}

  Place place(const YAML::Mark& mark) const {
    return {numbered_ && !mark.is_null() ? fmt::format("{}:{}", origin_, mark.line + 1) : origin_};
  }

  void copy(const YAML::Node& node, SettingTree& tree, int depth) {
    tree.place.require(depth <= kDeepestNesting, "nested more than {} deep", kDeepestNesting);
    tree.place.require(budget_-- > 0, "aliases expand to more than {} entries",
                       kEntriesFromAliases);
    tree.place.require(node.Tag().size() <= 1 || !node.Tag().starts_with('!'),
                       "YAML takes '{}' for a tag; put a value that starts with ! in quotes",
                       excerpt(node.Tag()));
    if (node.IsScalar()) {
      tree.kind = Kind::Scalar;
      tree.text = node.Scalar();
    } else if (node.IsSequence()) {
      tree.kind = Kind::List;
      for (const auto& item : node) {
        add(node, item, item, *tree.child(std::to_string(tree.children.size())), depth);
      }
    } else if (node.IsMap()) {
      tree.kind = Kind::Map;
      copy_entries(node, tree, depth, false);
    }
  }

 private:
  void add(const YAML::Node& parent, const YAML::Node& key, const YAML::Node& value,
           SettingTree& child, int depth) {
    child.place = place(key.Mark());
    const bool cut =
        parent.Style() == YAML::EmitterStyle::Flow && value.IsScalar() && value.Tag() == "?" &&
        std::ranges::count(value.Scalar(), '(') > std::ranges::count(value.Scalar(), ')');
    if (cut) {
      child.place.fail("YAML ends '{}' at the comma; put the formula in quotes",
                       excerpt(value.Scalar()));
    }
    copy(value, child, depth + 1);
  }

  void copy_entries(const YAML::Node& map, SettingTree& tree, int depth, bool merging) {
    tree.place.require(depth <= kDeepestNesting && budget_-- > 0, "'<<' is nested without end");
    std::vector<YAML::Node> merged;
    for (const auto& entry : map) {
      const auto where = place(entry.first.Mark());
      where.require(entry.first.IsScalar(), "a key must be a plain name");
      const auto& key = entry.first.Scalar();
      if (key == "<<" && entry.second.IsSequence()) {
        for (const auto& item : entry.second) merged.push_back(item);
      } else if (key == "<<") {
        merged.push_back(entry.second);
      } else if (!tree.positions.contains(key)) {
        add(map, entry.first, entry.second, *tree.child(key), depth);
      } else if (!merging) {
        where.fail("repeated key '{}', first given at {}", excerpt(tree.child(key)->name),
                   tree.child(key)->place.text);
      }
    }
    for (const auto& source : merged) {
      place(source.Mark()).require(source.IsMap(), "'<<' takes a map or a list of maps");
      copy_entries(source, tree, depth + 1, true);
    }
  }

  std::string origin_;
  bool numbered_;
  size_t budget_;
};

bool holds_value(const SettingTree& tree) {
  return tree.kind != Kind::Absent ||
         std::ranges::any_of(tree.children, [](const auto& child) { return holds_value(*child); });
}

void emit_tree(const SettingTree& tree, YAML::Emitter& out) {
  if (tree.kind == Kind::Scalar) {
    // Without quotes, these could be taken for slips when they are read again.
    const bool needs_quotes =
        std::ranges::count(tree.text, '(') > std::ranges::count(tree.text, ')') ||
        tree.text.contains("\u00A0") || tree.text.contains("\u202F") || tree.text.contains('?');
    if (needs_quotes) out << YAML::DoubleQuoted;
    out << tree.text;
  } else if (tree.kind == Kind::List) {
    if (tree.children.empty() || tree.children.front()->kind == Kind::Scalar ||
        tree.children.front()->kind == Kind::List) {
      out << YAML::Flow;
    }
    out << YAML::BeginSeq;
    for (const auto& child : tree.children) emit_tree(*child, out);
    out << YAML::EndSeq;
  } else {
    out << YAML::BeginMap;
    for (const auto& child : tree.children) {
      if (!holds_value(*child)) continue;
      out << YAML::Key << child->key << YAML::Value;
      emit_tree(*child, out);
    }
    out << YAML::EndMap;
  }
}

}  // namespace

std::shared_ptr<SettingTree> SettingTree::child(const std::string& child_key) {
  const auto [position, added] = positions.try_emplace(child_key, children.size());
  if (added) {
    children.push_back(std::make_shared<SettingTree>(
        SettingTree{.key = child_key,
                    .name = name.empty() ? child_key : name + "." + child_key,
                    .place = place,
                    .folder = folder}));
  }
  return children[position->second];
}

void parse_yaml(const std::string& text, const std::string& origin, bool numbered,
                SettingTree& tree) {
  YamlReader reader(origin, numbered, text.size());
  tree.place = {origin};
  if (const auto fault = find_spacing_fault(text)) {
    YAML::Mark mark;
    mark.line = static_cast<int>(fault->line);
    reader.place(mark).fail("{}", fault->message);
  }
  try {
    const auto documents = YAML::LoadAll(text);
    for (size_t i = 1; i < documents.size(); ++i) {
      reader.place(documents[i].Mark())
          .require(documents[i].IsNull(), "a second YAML document starts here; remove the '---'");
    }
    if (!documents.empty()) reader.copy(documents.front(), tree, 0);
  } catch (const YAML::Exception& error) {
    reader.place(error.mark)
        .fail("not valid YAML: {}{}", error.msg, syntax_advice(text, std::max(error.mark.line, 0)));
  }
}

std::string write_yaml(const SettingTree& tree) {
  YAML::Emitter out;
  emit_tree(tree, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace odeon

#include "odeon/models/archive.h"

#include <c10/util/hash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "odeon/core/files.h"

namespace odeon {
namespace {

using nlohmann::json;

constexpr int kArchiveFormat = 1;
static_assert(std::endian::native == std::endian::little);

std::string digest_of(const std::vector<uint8_t>& bytes) {
  return c10::sha1(std::string(bytes.begin(), bytes.end())).str();
}

Tensor decode_tensor(const json& entry) {
  const auto& bytes = entry.at("float64").get_binary();
  auto flat = at::empty({std::ssize(bytes) / 8}, at::kDouble);
  std::copy_n(bytes.data(), flat.nbytes(), static_cast<uint8_t*>(flat.data_ptr()));
  return flat.view(entry.at("shape").get<std::vector<int64_t>>());
}

template <class Map>
Map with_prefix_removed(const Map& all, const std::string& prefix) {
  Map part;
  for (const auto& [name, value] : all) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = value;
  }
  return part;
}

}  // namespace

Archive Archive::read(const std::filesystem::path& file) {
  Archive archive{.place = {file.string()}};
  try {
    const auto outer = json::from_cbor(read_file(file));
    archive.place.require(outer.at("format") <= kArchiveFormat,
                          "has format {}, from a later Odeon; this one reads up to {}",
                          outer.at("format").dump(), kArchiveFormat);
    const auto& bytes = outer.at("content").get_binary();
    archive.place.require(outer.at("sha1") == digest_of(bytes),
                          "is damaged: its checksum does not match");
    const auto content = json::from_cbor(bytes);
    for (const auto& [name, entry] : content.at("tensors").items())
      archive.tensors[name] = decode_tensor(entry);
    content.at("texts").get_to(archive.texts);
  } catch (const json::exception& error) {
    archive.place.fail("is damaged: {}", error.what());
  }
  return archive;
}

void Archive::write(const std::filesystem::path& file) const {
  json content{{"tensors", json::object()}, {"texts", texts}};
  for (const auto& [name, tensor] : tensors) {
    const auto values = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
    const auto* bytes = static_cast<const uint8_t*>(values.const_data_ptr());
    content["tensors"][name] = {
        {"shape", values.sizes().vec()},
        {"float64", json::binary(std::vector(bytes, bytes + values.nbytes()))}};
  }
  const auto bytes = json::to_cbor(content);
  std::string encoded;
  json::to_cbor(
      {{"format", kArchiveFormat}, {"sha1", digest_of(bytes)}, {"content", json::binary(bytes)}},
      encoded);
  write_file(file, encoded);
}

const Tensor& Archive::at(const std::string& name) const {
  place.require(tensors.contains(name),
                "holds no '{}'; the configuration differs from the one that was trained", name);
  return tensors.at(name);
}

void Archive::insert(const std::string& prefix, const Archive& part) {
  const auto is_replaced = [&](const auto& entry) { return entry.first.starts_with(prefix + "/"); };
  std::erase_if(tensors, is_replaced);
  std::erase_if(texts, is_replaced);
  for (const auto& [name, tensor] : part.tensors)
    tensors[fmt::format("{}/{}", prefix, name)] = tensor;
  for (const auto& [name, text] : part.texts) texts[fmt::format("{}/{}", prefix, name)] = text;
}

Archive Archive::part(const std::string& prefix) const {
  return {with_prefix_removed(tensors, prefix + "/"), with_prefix_removed(texts, prefix + "/"),
          place};
}

}  // namespace odeon

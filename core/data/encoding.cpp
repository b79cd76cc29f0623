#include "odeon/core/data/encoding.h"

#include <algorithm>
#include <cstdint>

#include "odeon/core/error.h"
#include "odeon/core/files.h"

// The C library's own. Conda's <iconv.h> hides them behind those of a further library.
extern "C" {
void* iconv_open(const char* to, const char* from);
size_t iconv(void* converter, char** in, size_t* in_left, char** out, size_t* out_left);
int iconv_close(void* converter);
}

namespace odeon {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kLongestUtf8Character = 4;

bool is_utf8(const std::string& encoding) {
  const auto name = lower_case(encoding);
  return name.empty() || name == "utf-8" || name == "utf8";
}

/// Converts `bytes` up to the first that is not valid, and tells whether all were.
bool convert_to_utf8(std::string& bytes, const std::string& encoding, std::string& text) {
  text.resize(bytes.size() * (is_utf8(encoding) ? 1 : kLongestUtf8Character));
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  void* converter = iconv_open("UTF-8", encoding.c_str());
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return in_left == 0;
}

std::string encoding_advice(std::string_view bytes, const std::string& encoding) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    return "it is a workbook or an archive, so save its table as CSV";
  if (encoding.empty()) return "save it as CSV in UTF-8";
  const bool has_mark = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  if (has_mark && !lower_case(encoding).contains("16"))
    return "it starts with the byte-order mark of UTF-16, so set data.encoding: UTF-16";
  return fmt::format("set data.encoding to the one that it was saved in, such as {}",
                     !is_utf8(encoding)     ? "UTF-8"
                     : bytes.contains('\0') ? "UTF-16LE"
                                            : "windows-1252");
}

}  // namespace

bool is_encoding(const std::string& name) {
  // A suffix such as //IGNORE would drop what cannot be read.
  if (name.empty() || name.contains('/')) return false;
  void* converter = iconv_open("UTF-8", name.c_str());
  return reinterpret_cast<intptr_t>(converter) != -1 && iconv_close(converter) == 0;
}

std::string read_text(const std::filesystem::path& path, const std::string& encoding) {
  auto bytes = read_file(path);
  const auto is_ascii = [](char byte) { return byte != 0 && (byte & 0x80) == 0; };
  if (is_utf8(encoding) && std::ranges::all_of(bytes, is_ascii)) return bytes;

  const Place place{path.string()};
  const auto name = is_utf8(encoding) ? "UTF-8" : encoding;
  place.require(is_encoding(name), "cannot be read as '{}', which iconv does not know", name);
  place.require(is_utf8(encoding) || !bytes.starts_with(kByteOrderMark),
                "starts with the byte-order mark of UTF-8, but data.encoding is {}", name);
  std::string text;
  const bool is_complete = convert_to_utf8(bytes, name, text);
  // Nearly any bytes are valid UTF-16, but those of another encoding give no line ends.
  const bool keeps_lines = text.contains('\n') || !bytes.contains('\n');
  if (!is_complete || !keeps_lines || text.contains('\0')) {
    const auto valid = std::string_view(text).substr(0, text.find('\0'));
    Place{fmt::format("{}:{}", place.text, std::ranges::count(valid, '\n') + 1)}.fail(
        "is not {} text; {}", name, encoding_advice(bytes, encoding));
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace odeon

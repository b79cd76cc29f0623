#pragma once

#include <filesystem>
#include <string>

namespace odeon {

/// The text of a file in UTF-8, without a byte-order mark. `encoding` is the value of
/// `data.encoding`, or empty for a file that no such key governs, which must be UTF-8.
/// Bytes that are not valid in it are an InputError that names the line.
std::string read_text(const std::filesystem::path& path, const std::string& encoding);

/// Whether iconv knows this name.
bool is_encoding(const std::string& name);

}  // namespace odeon

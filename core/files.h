#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace odeon {

/// The bytes of a file. Throws InputError if it cannot be read or is larger than `limit` bytes.
std::string read_file(const std::filesystem::path& path, uintmax_t limit = uintmax_t{1} << 33);

/// Replaces a file in one step: a reader, or a kill at any moment, finds the old or the new whole.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A name beside `path` that no other thread or process is using.
std::filesystem::path scratch_name(const std::filesystem::path& path);

}  // namespace odeon

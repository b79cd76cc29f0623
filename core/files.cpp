#include "odeon/core/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <random>
#include <system_error>

#include "odeon/core/error.h"

namespace odeon {

std::string read_file(const std::filesystem::path& path, uintmax_t limit) {
  const Place place{path.string()};
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  place.require(!error, "cannot be read: {}", error.message());
  place.require(size <= limit, "has {} bytes, and the limit is {}", size, limit);
  std::string bytes(size, '\0');
  std::ifstream stream(path, std::ios::binary);
  stream.read(bytes.data(), static_cast<std::streamsize>(size));
  place.require(stream.good(), "cannot be read: {}", std::generic_category().message(errno));
  return bytes;
}

std::filesystem::path scratch_name(const std::filesystem::path& path) {
  return fmt::format("{}.{}-{:x}.part", path.string(), getpid(), std::random_device{}());
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const auto scratch = scratch_name(path);
  std::FILE* file = std::fopen(scratch.c_str(), "wb");
  bool written = file != nullptr &&
                 std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                 std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const std::error_code cause(errno, std::generic_category());
  if (file != nullptr && std::fclose(file) != 0) written = false;
  if (!written) {
    std::error_code ignored;
    std::filesystem::remove(scratch, ignored);
    throw std::system_error(cause, path.string() + ": cannot be written");
  }
  std::filesystem::rename(scratch, path);
}

}  // namespace odeon
